"""A query's result in a form that a table can hold, and back. Delta refuses many names and some types."""

from pyspark.sql import DataFrame, types

from contract_court.sql.relations import quote


def storable(frame: DataFrame) -> DataFrame:
    """Columns and fields are named by their places."""
    names = [f"c{place}" for place in range(len(frame.schema))]
    columns = (
        f"CAST({name} AS {_spelt(field.dataType, stored=True)}) AS {name}"
        for name, field in zip(names, frame.schema, strict=True)
    )
    return frame.toDF(*names).selectExpr(*columns)


def restored(stored: DataFrame, schema: types.StructType) -> DataFrame:
    """With the names and the types of `schema` again."""
    columns = (
        "NULL"
        if isinstance(field.dataType, types.NullType)
        else f"CAST(c{place} AS {_spelt(field.dataType, stored=False)})"
        for place, field in enumerate(schema)
    )
    return stored.selectExpr(*columns).toDF(*schema.names)


def _spelt(type_: types.DataType, stored: bool) -> str:
    match type_:
        case types.StructType():
            fields = (
                f"{quote(f'c{place}' if stored else field.name, '`')}: {_spelt(field.dataType, stored)}"
                for place, field in enumerate(type_)
            )
            return f"STRUCT<{', '.join(fields)}>"
        case types.ArrayType():
            return f"ARRAY<{_spelt(type_.elementType, stored)}>"
        case types.MapType():
            return f"MAP<{_spelt(type_.keyType, stored)}, {_spelt(type_.valueType, stored)}>"
        case types.NullType():
            # Nothing can be cast to VOID, so inside another type it stays what results call it.
            return "INT"
        case types.DayTimeIntervalType() | types.YearMonthIntervalType() if stored:
            return "STRING"
    return type_.simpleString()
