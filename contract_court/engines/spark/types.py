"""Spark's types in DuckDB's spelling, which is the one that results and contracts use."""

import re

from pyspark.sql import types

from contract_court.sql.relations import Column, quote

_NAMES = {
    "binary": "BLOB",
    "byte": "TINYINT",
    "long": "BIGINT",
    "short": "SMALLINT",
    "string": "VARCHAR",
    "char": "VARCHAR",
    "timestamp": "TIMESTAMP WITH TIME ZONE",
    "timestamp_ntz": "TIMESTAMP",
    "void": "INTEGER",
}


def columns_of(schema: types.StructType) -> tuple[Column, ...]:
    return tuple(Column(field.name, duck_type(field.dataType)) for field in schema.fields)


def duck_type(type_: types.DataType) -> str:
    match type_:
        case types.DecimalType():
            return f"DECIMAL({type_.precision},{type_.scale})"
        case types.ArrayType():
            return f"{duck_type(type_.elementType)}[]"
        case types.MapType():
            return f"MAP({duck_type(type_.keyType)}, {duck_type(type_.valueType)})"
        case types.StructType():
            return "STRUCT({})".format(", ".join(f"{_field(c.name)} {c.type}" for c in columns_of(type_)))
    name = type_.typeName()
    return "INTERVAL" if "interval" in name else _NAMES.get(name, name.upper())


def _field(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z_]\w*", name) else quote(name)
