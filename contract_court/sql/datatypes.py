"""Each dialect's types as the DuckDB types that hold the same values."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from sqlglot import exp
from sqlglot.errors import SqlglotError

from contract_court.errors import MigrationError
from contract_court.sql.dialects import grammar_of, traits

Type = exp.DataType.Type

_EVERYWHERE = {
    Type.SERIAL: "INTEGER",
    Type.SMALLSERIAL: "SMALLINT",
    Type.BIGSERIAL: "BIGINT",
    Type.MEDIUMINT: "INTEGER",
    Type.UMEDIUMINT: "UINTEGER",
    Type.YEAR: "SMALLINT",
    Type.SMALLMONEY: "DECIMAL(10, 4)",
    Type.MONEY: "DECIMAL(19, 2)",
    Type.SUPER: "JSON",
    Type.OBJECT: "JSON",
    **dict.fromkeys((Type.INET, Type.XML, Type.SET, Type.HSTORE, Type.VECTOR), "TEXT"),
    **dict.fromkeys((Type.POINT, Type.GEOMETRY, Type.GEOGRAPHY, Type.INT4RANGE, Type.INT8RANGE), "TEXT"),
    **dict.fromkeys((Type.NUMRANGE, Type.DATERANGE, Type.TSRANGE, Type.TSTZRANGE), "TEXT"),
    Type.TIMESTAMPNTZ: "TIMESTAMP",
    Type.DATETIME: "TIMESTAMP",
    Type.DATETIME2: "TIMESTAMP",
}
_BY_FAMILY: Mapping[str, Mapping[exp.DType, str]] = {
    "snowflake": {Type.FLOAT: "DOUBLE", Type.VARIANT: "JSON"},
    "tsql": {Type.BIT: "BOOLEAN", Type.MONEY: "DECIMAL(19, 4)"},
}
_WIDEST_DECIMAL = 38
_WIDEST_REAL = 24
_DOUBLE_BYTES = 8
_TEXT = exp.DataType.TEXT_TYPES | {Type.BPCHAR, Type.LONGTEXT, Type.MEDIUMTEXT, Type.TINYTEXT}
_FAMILIES = {
    "text": _TEXT,
    "number": exp.DataType.NUMERIC_TYPES,
    "boolean": {Type.BOOLEAN},
    "time": exp.DataType.TEMPORAL_TYPES,
}
SERIALS = (Type.SERIAL, Type.SMALLSERIAL, Type.BIGSERIAL)


def parse_type(text: str, dialect: str) -> exp.DataType:
    if is_double(text, dialect):
        text = "DOUBLE PRECISION"
    try:
        return exp.DataType.build(text, dialect=grammar_of(dialect), udt=True)
    except (SqlglotError, ValueError) as error:
        raise MigrationError(
            f"{text[:80]} is not a type in {dialect}", remedy="Mend it, or pass the right --dialect."
        ) from error


def is_double(type_name: str, dialect: str) -> bool:
    """Whether the name is FLOAT or REAL, and has eight bytes in this dialect."""
    sizes = {"FLOAT": traits(dialect).float_bytes, "REAL": traits(dialect).real_bytes}
    return sizes.get(type_name.upper()) == _DOUBLE_BYTES


@cache
def source_type(text: str) -> exp.DataType:
    """A type in DuckDB's spelling. The result is shared, so copy it before putting it in a tree."""
    try:
        return parse_type(text, "duckdb")
    except MigrationError:
        return exp.DataType.build("unknown")


def for_duckdb(written: exp.DataType, dialect: str) -> exp.DataType:
    """The outermost type only; the types inside a list or a struct are translated one by one."""
    kind, sizes = written.this, _sizes(written)
    if dialect == "duckdb" and kind not in (*SERIALS, Type.MEDIUMINT, Type.BIGDECIMAL):
        return written
    stand_ins = {**_EVERYWHERE, **_BY_FAMILY.get(traits(dialect).family, {})}
    if kind in (Type.DECIMAL, Type.UDECIMAL, Type.BIGDECIMAL):
        spelling = _decimal(sizes or ((38, 18) if kind == Type.BIGDECIMAL else traits(dialect).bare_decimal))
    elif kind in (Type.TINYINT, Type.SMALLINT, Type.INT) and traits(dialect).all_integers_are_wide:
        spelling = "BIGINT"
    elif kind in stand_ins:
        spelling = stand_ins[kind]
    elif kind in (Type.FLOAT, Type.DOUBLE) and len(sizes) == 1:
        spelling = "REAL" if sizes[0] <= _WIDEST_REAL else "DOUBLE"
    elif kind == Type.ARRAY and not written.expressions:
        spelling = "JSON"
    elif kind in _TEXT:
        spelling = "TEXT"
    elif kind == Type.BIT and sizes in ([], [1]):
        spelling = "BOOLEAN"
    else:
        # A display width, such as INT(11), bounds no value.
        return exp.DataType(this=kind) if sizes else written
    return source_type(spelling).copy()


def length_limit(written: exp.DataType, dialect: str) -> int | None:
    """The n of VARCHAR(n), in the dialects that enforce it."""
    sizes = _sizes(written)
    return sizes[0] if traits(dialect).enforces_text_length and written.this in _TEXT and sizes else None


def float_places(written: exp.DataType) -> int | None:
    """The d of MySQL's DOUBLE(m, d), to which it rounds."""
    sizes = _sizes(written)
    return sizes[1] if written.this in (Type.FLOAT, Type.DOUBLE) and sizes[1:] else None


def second_digits(written: exp.DataType, dialect: str) -> int | None:
    """The n of TIMESTAMP(n) in the dialects that round to it. DuckDB's own types see to themselves."""
    if not traits(dialect).rounds_seconds:
        return None
    return next(iter(_sizes(written)), 0 if traits(dialect).family == "mysql" else None)


def user_type_name(written: exp.DataType) -> str:
    """The bare name of a type that is not built in, in lower case; otherwise an empty string."""
    if written.this != Type.USERDEFINED:
        return ""
    kind = written.args.get("kind")
    return (kind.name if isinstance(kind, exp.Expr) else str(kind).split(".")[-1].strip('"')).lower()


def enum_of(labels: Iterable[str]) -> exp.DataType:
    return exp.DataType(this=Type.ENUM, expressions=[exp.Literal.string(label) for label in labels])


def labels_of(datatype: exp.DataType) -> tuple[str, ...]:
    return tuple(label.name for label in datatype.expressions) if datatype.this == Type.ENUM else ()


def scale_of(decimal: exp.DataType) -> int:
    return (*_sizes(decimal), 0, 0)[1]


def family_of(datatype: exp.DataType) -> str:
    """text, number, boolean or time; an empty string for any other type."""
    return next((family for family, kinds in _FAMILIES.items() if datatype.this in kinds), "")


def is_text(datatype: exp.DataType) -> bool:
    return datatype.this in _TEXT


def is_integer(datatype: exp.DataType) -> bool:
    return datatype.this in exp.DataType.INTEGER_TYPES


def _decimal(sizes: Sequence[int]) -> str:
    precision, scale = (*sizes, 0)[:2]
    if precision > _WIDEST_DECIMAL:
        precision, scale = _WIDEST_DECIMAL, min(scale, 18)
    return f"DECIMAL({precision}, {scale})"


def _sizes(written: exp.DataType) -> list[int]:
    sizes = (part.name for part in written.expressions if isinstance(part, exp.DataTypeParam))
    return [int(size[:9]) for size in sizes if size.isdecimal()]
