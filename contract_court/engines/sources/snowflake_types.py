"""Snowflake's types as DuckDB's, and the SQL that sends each in a form that Arrow keeps."""

from contract_court.engines.sources.warehouse import StoredColumn
from contract_court.sql.relations import quote

# By the names in INFORMATION_SCHEMA.COLUMNS. Any other type is read as its text.
_TYPES = {
    "TEXT": "VARCHAR",
    "FLOAT": "DOUBLE",
    "DECFLOAT": "DOUBLE",
    "BINARY": "BLOB",
    "BOOLEAN": "BOOLEAN",
    "DATE": "DATE",
    "TIME": "TIME",
    "TIMESTAMP_NTZ": "TIMESTAMP",
    "TIMESTAMP_LTZ": "TIMESTAMP WITH TIME ZONE",
    "TIMESTAMP_TZ": "TIMESTAMP WITH TIME ZONE",
    **dict.fromkeys(("VARIANT", "OBJECT", "ARRAY", "MAP", "VECTOR"), "JSON"),
}
_SENT = {
    "DECFLOAT": "CAST({} AS FLOAT)",
    "OBJECT": "CAST({} AS VARIANT)",
    "ARRAY": "CAST({} AS VARIANT)",
    "MAP": "CAST({} AS VARIANT)",
    "VECTOR": "CAST({} AS ARRAY)",
    "GEOGRAPHY": "ST_ASWKT({})",
    "GEOMETRY": "ST_ASWKT({})",
}
# JSON arrives with one element to a line, and with `undefined` for an SQL NULL in an array.
_COMPACT_JSON = r"json(regexp_replace(value, '(?m)^\s*undefined(,?)$', 'null\1', 'g'))"
# A VARCHAR with no length shows one of these, by the account's age.
_UNBOUNDED = (16_777_216, 134_217_728)


def duckdb_type(declared: str, precision: int | None, scale: int | None) -> str:
    """A whole number is a BIGINT, as INT is in a translated migration, until its values prove too large."""
    if declared == "NUMBER":
        return f"DECIMAL({precision},{scale})" if scale else "BIGINT"
    return _TYPES.get(declared, "VARCHAR")


def received(type_: str) -> str:
    return _COMPACT_JSON if type_ == "JSON" else "value"


def bounded_length(declared: str, length: int | None) -> int:
    return int(length) if length and declared == "TEXT" and length not in _UNBOUNDED else 0


def sent(column: StoredColumn) -> str:
    is_known = column.declared == "NUMBER" or column.declared in _TYPES
    return _SENT.get(column.declared, "{}" if is_known else "TO_VARCHAR({})").format(quote(column.name))


def width(column: StoredColumn) -> str:
    """SQL for the bytes of one value."""
    if column.type == "JSON":
        return f"LENGTH(TO_JSON({sent(column)}))"
    if column.type == "VARCHAR":
        return f"LENGTH({sent(column)})"
    return f"OCTET_LENGTH({sent(column)})" if column.type == "BLOB" else "8"
