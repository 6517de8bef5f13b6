"""Division and rounding, where dialects disagree and DuckDB's defaults would give other numbers.

DuckDB's `/` always divides exactly and gives infinity for zero. Its `//` truncates only when both sides
are integers, and fails on zero, as every other warehouse does in a statement that writes.
"""

from collections.abc import Mapping

from sqlglot import exp

from contract_court.engines.dialects.meaning import numeric_extract
from contract_court.migrations.dialects import INTEGER_DIVISION
from contract_court.sql.datatypes import Type, is_integer, scale_of

_TRUNCATES_ON_CAST = frozenset({"tsql", "databricks"})
_ROUNDS_FLOATS_UP = frozenset({"snowflake", "bigquery"})
_MICROSECOND_DIGITS = 6
_FROM_MICROSECONDS = {
    Type.TIMESTAMP: "make_timestamp",
    Type.TIMESTAMPNTZ: "make_timestamp",
    Type.TIMESTAMPTZ: "make_timestamptz",
}
_PLACES_A_DOUBLE_KEEPS = 4

Types = Mapping[str, exp.DataType]


def division(node: exp.Div | exp.IntDiv, dialect: str, types: Types) -> exp.Expr:
    if dialect == "duckdb":
        return node
    left, right = node.this, node.expression
    if isinstance(node, exp.IntDiv):
        return exp.cast(exp.Trunc(this=exp.IntDiv(this=left, expression=right)), Type.BIGINT, copy=False)
    never_zero = right.is_number and right.to_py() != 0
    if dialect in INTEGER_DIVISION:
        if isinstance(left, exp.IntDiv):
            return exp.IntDiv(this=left, expression=right)
        inexact = never_zero and (not right.is_int or _is_fractional(left, types))
        if not inexact and type_of(left, types).this != Type.INTERVAL:
            return exp.IntDiv(this=left, expression=right)
    elif not never_zero:
        return exp.IntDiv(this=exp.cast(left, Type.DOUBLE, copy=False), expression=right)
    return exp.Div(this=left, expression=right)


def narrowed(value: exp.Expr, target: exp.DataType, dialect: str, types: Types) -> exp.Expr:
    """`value`, ready to become `target` as it would in the dialect.

    DuckDB's quotients are doubles: 2.5 rounds to 2, and 1.005 to 1.00. Exact ones round away from zero.
    """
    if dialect == "duckdb":
        return value
    divides = value.find(exp.Div, exp.IntDiv) is not None
    if is_integer(target) and dialect in _TRUNCATES_ON_CAST and _is_fractional(value, types):
        return exp.Trunc(this=value.copy())
    if is_integer(target) and (divides or dialect in _ROUNDS_FLOATS_UP) and _is_fractional(value, types):
        return exp.Round(this=value.copy())
    if target.this == Type.DECIMAL and divides and not _lands_exactly(value, target, types):
        # A double's text is the shortest decimal that it could stand for.
        return exp.cast(exp.cast(value.copy(), Type.TEXT), target.copy())
    return value


def rounding_exactly(node: exp.Round | exp.Floor | exp.Ceil | exp.Trunc, types: Types) -> None:
    """As a double, 19.99 / 0.01 is just under 1999 and 1005 / 1000.0 just under 1.005."""
    quotient = node.this.unnest()
    if not isinstance(quotient, exp.Div | exp.IntDiv):
        return
    places = node.args.get("decimals")
    digits = 0 if places is None else int(places.name) if places.is_int and places.name.isdecimal() else -1
    divisor = quotient.right.to_py() if quotient.right.is_number else None
    is_whole = is_integer(type_of(quotient.left, types)) and divisor is not None and divisor % 1 == 0
    if not (is_whole and (digits == 0 or divisor in (10**n for n in range(min(digits, 18) + 1)))):
        node.set("this", exp.cast(node.this, "DECIMAL(38, 12)"))


def postgres_numeric(node: exp.Extract | exp.Sum, types: Types) -> exp.Expr:
    """These are NUMERIC in Postgres and integers in DuckDB, which matters once they are divided."""
    if isinstance(node, exp.Extract):
        return numeric_extract(node)
    if type_of(node.this, types).this == Type.BIGINT:
        node.set("this", exp.cast(node.this, "DECIMAL(19, 0)"))
    return node


def rounded_time(value: exp.Expr, target: exp.DataType, digits: int | None) -> exp.Expr:
    """A timestamp with only so many digits of its seconds."""
    maker = _FROM_MICROSECONDS.get(target.this)
    if maker is None or digits is None or digits >= _MICROSECOND_DIGITS:
        return value
    microseconds = exp.Anonymous(this="epoch_us", expressions=[exp.cast(value.copy(), target.copy())])
    rounded = exp.Round(this=microseconds, decimals=exp.Literal.number(digits - _MICROSECOND_DIGITS))
    return exp.Anonymous(this=maker, expressions=[rounded])


def _lands_exactly(value: exp.Expr, target: exp.DataType, types: Types) -> bool:
    """Whether nothing is left to round, as in cents / 100.0 to two places. The plain form reads better."""
    value = value.unnest()
    if not _is_fractional(value, types) and type_of(value, types).this != Type.UNKNOWN:
        return True
    if not isinstance(value, exp.Div) or not value.right.is_number:
        return False
    places, divisor = scale_of(target), value.right.to_py()
    is_whole = is_integer(type_of(value.left, types))
    return is_whole and places <= _PLACES_A_DOUBLE_KEEPS and divisor in (10**n for n in range(places + 1))


def _is_fractional(value: exp.Expr, types: Types) -> bool:
    return type_of(value, types).this in exp.DataType.REAL_TYPES


def type_of(value: exp.Expr, types: Types) -> exp.DataType:
    if isinstance(value, exp.Column):
        return types.get(value.name.lower()) or exp.DataType.build("unknown")
    # Imported here because few migrations need it, and start-up time counts.
    from sqlglot.optimizer.annotate_types import annotate_types

    def typed(node: exp.Expr) -> exp.Expr:
        known = types.get(node.name.lower()) if isinstance(node, exp.Column) else None
        return exp.Cast(this=exp.Null(), to=known.copy()) if known else node

    return annotate_types(value.transform(typed), dialect="duckdb").type or exp.DataType.build("unknown")
