"""The rewrites that Spark needs where DuckDB needs others, or none. They rely on inferred types."""

from sqlglot import exp
from sqlglot.errors import UnsupportedError

from contract_court.sql.datatypes import Type, is_integer
from contract_court.sql.dialects import traits
from contract_court.sql.translation.arithmetic import EXACT, filled, is_interval, round_exactly, to_integer

_STAND_INS = {
    **dict.fromkeys((Type.INT128, Type.UBIGINT), "DECIMAL(38, 0)"),
    **dict.fromkeys((Type.JSON, Type.JSONB), "TEXT"),
}
_TO_INTEGER = {
    "half-up": "ROUND(x)",
    "half-even": "IF(TYPEOF(value) IN ('double', 'float'), BROUND(x), ROUND(x))",
}
_INTEGERS, _REALS = exp.DataType.INTEGER_TYPES, exp.DataType.REAL_TYPES


def datatype(node: exp.DataType) -> exp.DataType:
    """Spark's type for one of DuckDB's."""
    return exp.DataType.build(_STAND_INS[node.this]) if node.this in _STAND_INS else node


def operator(node: exp.Expr, read: str) -> exp.Expr | None:
    """The node's replacement, or None to keep it."""
    match node:
        case exp.Div():
            return _division(node, read)
        case exp.IntDiv():
            return _integer_division(node, read)
        case exp.Cast() if is_integer(node.to):
            _round_before_cast(node, read)
        case exp.DateDiff() if node.unit is not None:
            # The others count the boundaries between two times, where Spark counts whole units.
            for side in (node.this, node.expression):
                side.replace(exp.TimestampTrunc(this=side.copy(), unit=exp.var(node.unit.name.upper())))
    return None


def days_between(node: exp.Sub) -> exp.Expr | None:
    """One date minus another is a number of days, where Spark gives an interval."""
    are_dates = node.left.is_type(Type.DATE) and node.right.is_type(Type.DATE)
    return exp.DateDiff(this=node.left, expression=node.right) if are_dates else None


def _division(node: exp.Div, read: str) -> exp.Expr | None:
    a, b = node.left, node.right
    node.set("typed", False)
    if is_interval(a, {}) or node.args.get("safe"):
        return None
    if traits(read).divides_integers:
        return _integer_division(node, read)
    if traits(read).division_by_zero != "infinity" or (b.is_number and b.to_py() != 0):
        return filled("CAST(a AS DOUBLE) / b", "databricks", a=a, b=b)
    return filled("IF(b = 0, a * CAST('inf' AS DOUBLE), CAST(a AS DOUBLE) / b)", "databricks", a=a, b=b)


def _integer_division(node: exp.Div | exp.IntDiv, read: str) -> exp.Expr:
    """DuckDB's `//` and a `/` truncate only integers. The others' DIV truncates any number."""
    a, b = node.left, node.right
    always_truncates = isinstance(node, exp.IntDiv) and read != "duckdb"
    if always_truncates or all(side.is_type(*_INTEGERS) for side in (a, b)):
        return filled("a DIV b", "databricks", a=a, b=b)
    if any(side.is_type(*_REALS) for side in (a, b)):
        return filled("CAST(a AS DOUBLE) / b", "databricks", a=a, b=b)
    raise UnsupportedError(f"it is not known whether {a.sql(read)} and {b.sql(read)} are integers")


def _round_before_cast(node: exp.Cast, read: str) -> None:
    """Spark truncates on the way to an integer, where most warehouses round."""
    value = node.this
    is_no_number = value.is_type(
        *exp.DataType.TEXT_TYPES, *exp.DataType.TEMPORAL_TYPES, Type.JSON, Type.JSONB
    )
    if value.is_type(*_INTEGERS, Type.BOOLEAN) or isinstance(value, exp.Null):
        return
    rounding = "half-even" if read == "duckdb" else to_integer(value, read)
    if rounding == "truncate":
        round_exactly(node, {}, keep_plain=True)
    elif read == "duckdb" or not is_no_number:
        exact = type(node)(this=value.copy(), to=exp.DataType.build(EXACT))
        value.replace(filled(_TO_INTEGER[rounding], "databricks", x=exact, value=value))
