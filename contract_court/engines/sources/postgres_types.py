"""How a Postgres column travels to DuckDB: natively where Arrow is exact, and otherwise as text."""

from dataclasses import dataclass

from contract_court.sql.relations import quote

_DIGITS = 38
_LEAST_SCALE = 9
_NATIVE = {
    "bool": "BOOLEAN",
    "bytea": "BLOB",
    "float4": "FLOAT",
    "float8": "DOUBLE",
    "int2": "SMALLINT",
    "int4": "INTEGER",
    "int8": "BIGINT",
}
_AS_TEXT = {
    "date": "DATE",
    "interval": "INTERVAL",
    "json": "JSON",
    "jsonb": "JSON",
    "oid": "BIGINT",
    "time": "TIME",
    "timestamp": "TIMESTAMP",
    "timestamptz": "TIMESTAMP WITH TIME ZONE",
    "timetz": "TIME WITH TIME ZONE",
    "uuid": "UUID",
}


@dataclass(frozen=True)
class PostgresColumn:
    """`base` is the type under any domains and arrays, and `type` what DuckDB calls that."""

    name: str
    base: str
    type: str
    dimensions: int = 0

    @property
    def full_type(self) -> str:
        return self.type + "[]" * self.dimensions

    def sent(self) -> str:
        """The Postgres expression that is streamed."""
        name, array = quote(self.name), "[]" if self.dimensions else ""
        if self.base == "composite":
            return f"to_jsonb({name})::text"
        if self.base in _NATIVE and not array:
            return f"{name}::{self.base}"
        text = f"{name}::numeric{array}::text{array}" if self.base == "money" else f"{name}::text{array}"
        return f"to_json({text})::text" if array else text

    def received(self) -> str:
        """The DuckDB expression that makes the value again."""
        name = quote(self.name)
        if self.base in {"date", "timestamp", "timestamptz"}:
            name = rf"regexp_replace({name}, '(\d+-\d\d-\d\d)([^\x22]*) BC', '\1 (BC)\2', 'g')"
        if self.base == "interval":
            name = f"replace({name}, '+', '')"
        if self.dimensions:
            name = f"CAST(CAST({name} AS JSON) AS VARCHAR{'[]' * self.dimensions})"
        return f"CAST({name} AS {self.full_type})"


def plain_type(base: str, labels: list[str], dimensions: int) -> str:
    """DuckDB's name for any type but NUMERIC. What it has no type for, such as `inet`, stays text."""
    if labels:
        return "ENUM({})".format(", ".join(quote(label, "'") for label in labels))
    if base == "bytea" and dimensions:
        return "VARCHAR"
    return {**_NATIVE, **_AS_TEXT, "money": "DECIMAL(19,2)", "composite": "JSON"}.get(base, "VARCHAR")


def declared_decimal(modifier: int) -> str | None:
    """The type of a NUMERIC(p, s), if DuckDB has one like it."""
    precision, scale = (modifier - 4) >> 16, (modifier - 4) & 0xFFFF
    return f"DECIMAL({precision},{scale})" if modifier >= 4 and scale <= precision <= _DIGITS else None


def fitted_decimal(whole_digits: int, scale: int) -> str:
    """The type that holds these values exactly, with room to divide them. Past 38 digits there is none."""
    if whole_digits + scale > _DIGITS:
        return "DOUBLE"
    return f"DECIMAL({_DIGITS},{min(max(scale, _LEAST_SCALE), _DIGITS - whole_digits)})"
