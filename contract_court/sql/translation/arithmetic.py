"""Division and rounding, where dialects disagree and DuckDB's defaults would give other numbers.

DuckDB's `/` always divides exactly and gives infinity for zero. Its `//` truncates only when both sides
are integers, and fails on zero. Both give a double where the warehouses give an exact decimal.
"""

from sqlglot import exp, parse_one

from contract_court.sql.datatypes import Type, is_integer, scale_of
from contract_court.sql.dialects import traits
from contract_court.sql.translation.inference import Types, type_of

# A type that holds any number on its way to an integer.
EXACT = "DECIMAL(38, 15)"

_MICROSECOND_DIGITS = 6
_FROM_MICROSECONDS = {
    Type.TIMESTAMP: "make_timestamp",
    Type.TIMESTAMPNTZ: "make_timestamp",
    Type.TIMESTAMPTZ: "make_timestamptz",
}
_PLACES_A_DOUBLE_KEEPS = 4
_PLACES_BEFORE_ROUNDING = 12


def filled(template: str, dialect: str = "duckdb", /, **operands: exp.Expr) -> exp.Expr:
    """The template, with a copy of each operand in place of the column of its name."""
    tree = exp.Paren(this=parse_one(template, read=dialect))
    for column in list(tree.find_all(exp.Column)):
        operand = operands[column.name].copy()
        column.replace(exp.Paren(this=operand) if isinstance(operand, exp.Binary | exp.Unary) else operand)
    return tree


def division(node: exp.Div | exp.IntDiv, dialect: str, types: Types, zero_fails: bool) -> exp.Expr:
    """The division in DuckDB. With `zero_fails`, a dialect whose queries give NULL for zero fails too."""
    left, right = node.left, node.right
    if isinstance(node, exp.IntDiv):
        return exp.cast(exp.Trunc(this=exp.IntDiv(this=left, expression=right)), Type.BIGINT, copy=False)
    never_zero = right.is_number and right.to_py() != 0
    plain = exp.Div(this=left.copy(), expression=right.copy(), safe=node.args.get("safe") and not zero_fails)
    if traits(dialect).divides_integers:
        if isinstance(left, exp.IntDiv):
            return exp.IntDiv(this=left, expression=right)
        is_plain = never_zero and (not right.is_int or _is_fractional(left, types))
        return plain if is_plain or is_interval(left, types) else exp.IntDiv(this=left, expression=right)
    if never_zero or plain.args["safe"] or is_interval(left, types):
        return plain
    return exp.IntDiv(this=exp.cast(left, Type.DOUBLE, copy=False), expression=right)


def is_interval(node: exp.Expr, types: Types) -> bool:
    inner = node.unnest()
    if isinstance(inner, exp.Sub) and type_of(inner.left, types).this in _FROM_MICROSECONDS:
        return True
    return bool(type_of(node, types).this == Type.INTERVAL)


def narrowed(value: exp.Expr, target: exp.DataType, dialect: str, types: Types) -> exp.Expr:
    """`value`, ready for DuckDB to turn into `target` as the dialect would.

    DuckDB's quotients are doubles: 2.5 rounds to 2, and 1.005 to 1.00. Exact ones round away from zero.
    """
    if dialect == "duckdb":
        return value
    if is_integer(target):
        rounding = to_integer(value, dialect)
        if rounding == "half-even" or not _is_fractional(value, types):
            return value
        whole = (exp.Trunc if rounding == "truncate" else exp.Round)(this=value.copy())
        round_exactly(whole, types, keep_plain=True)
        return whole
    if target.this == Type.DECIMAL and divides(value) and not _lands_exactly(value, target, types):
        # A double's text is the shortest decimal that it could stand for.
        return exp.cast(exp.cast(value.copy(), Type.TEXT), target.copy())
    return value


def to_integer(value: exp.Expr, dialect: str) -> str:
    """How the value is rounded if our engine holds it as a double. A quotient stands for a decimal."""
    return traits(dialect).decimal_to_integer if divides(value) else traits(dialect).float_to_integer


def round_exactly(node: exp.Expr, types: Types, keep_plain: bool) -> None:
    """Make the quotient that is being rounded a decimal. As a double, 19.99 / 0.01 is just under 1999.

    With `keep_plain`, leave alone a quotient that can't be off by enough to matter, as in `cents / 100`.
    """
    quotient, places = node.this.unnest(), node.args.get("decimals") or exp.Literal.number(0)
    if not isinstance(quotient, exp.Div | exp.IntDiv) or not places.is_int:
        return
    digits = int(places.to_py())
    divisor = quotient.right.to_py() if quotient.right.is_number else None
    is_whole = divisor is not None and divisor % 1 == 0 and is_integer(type_of(quotient.left, types))
    is_near_enough = is_whole and (digits == 0 or divisor in (10**n for n in range(min(digits, 18) + 1)))
    if digits < _PLACES_BEFORE_ROUNDING and not (keep_plain and is_near_enough):
        node.set("this", exp.cast(node.this, f"DECIMAL(38, {_PLACES_BEFORE_ROUNDING})"))


def truncate_average(average: exp.Expr) -> None:
    while isinstance(average.parent, exp.Window | exp.Filter) and average.arg_key == "this":
        average = average.parent
    average.replace(filled("CAST(x - x % 1 AS BIGINT)", x=average))


def numeric_extract(node: exp.Extract) -> exp.Expr:
    """In Postgres `extract(year from d) / 10` has a fraction."""
    if node.name.lower() == "second":
        node.set("this", exp.var("microseconds"))
        return filled("CAST(x AS DECIMAL(18, 0)) * 0.000001", x=node)
    return exp.cast(node.copy(), "DECIMAL(24, 6)" if node.name.lower() == "epoch" else "DECIMAL(18, 0)")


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


def divides(value: exp.Expr) -> bool:
    return value.find(exp.Div, exp.IntDiv, exp.Avg) is not None


def _is_fractional(value: exp.Expr, types: Types) -> bool:
    return type_of(value, types).this in exp.DataType.REAL_TYPES
