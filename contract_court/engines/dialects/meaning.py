"""Rewrites that keep a dialect's arithmetic. A rule returns its node's replacement, or None to keep it."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sqlglot import exp, parse_one
from sqlglot.errors import UnsupportedError

from contract_court.engines.dialects.text import TEXT_NODES, text_meaning

Rules = dict[type[exp.Expr], Callable[[Any], exp.Expr | None]]
Type = exp.DataType.Type

_INTEGERS = (*exp.DataType.INTEGER_TYPES,)
_DIVIDES_INTEGERS = {"postgres", "redshift"}
# What a bare NUMERIC means. Postgres's has no limit; nine places leave room to multiply three of them.
BARE_DECIMAL = {
    "bigquery": "DECIMAL(38, 9)",
    "databricks": "DECIMAL(10, 0)",
    "duckdb": "DECIMAL(18, 3)",
    "mysql": "DECIMAL(10, 0)",
    "postgres": "DECIMAL(38, 9)",
    "redshift": "DECIMAL(18, 0)",
    "snowflake": "DECIMAL(38, 0)",
    "tsql": "DECIMAL(18, 0)",
}


def stages(read: str, write: str) -> list[Rules]:
    """Types are inferred afresh for each stage, as the earlier ones change them."""
    types: Rules = {exp.DataType: partial(_type, read, write)}
    operands: Rules = {exp.Avg: partial(_average, read)}
    operators: Rules = {
        exp.Div: partial(_divide, read, write),
        exp.Cast: partial(_cast, read, write),
        exp.TryCast: partial(_cast, read, write),
    }
    if read == "postgres":
        types[exp.Extract] = numeric_extract
        operands[exp.Sum] = _numeric_sum
    if write == "duckdb":
        types |= dict.fromkeys(TEXT_NODES, partial(text_meaning, read))
    if write == "spark":
        operators[exp.IntDiv] = partial(_spark_integer_division, read)
        operands[exp.Sub] = _spark_days_between
        operators[exp.DateDiff] = _spark_boundaries_between
    return [types, operands, operators]


def _sql(template: str, dialect: str, **operands: exp.Expr) -> exp.Expr:
    """The template, with a copy of each operand in place of the column of its name."""
    tree = exp.Paren(this=parse_one(template, read=dialect))
    for column in list(tree.find_all(exp.Column)):
        operand = operands[column.name].copy()
        column.replace(exp.Paren(this=operand) if isinstance(operand, exp.Binary | exp.Unary) else operand)
    return tree


def _is(node: exp.Expr, *types: exp.DType) -> bool:
    return node.type is not None and node.type.this in types


def _type(read: str, write: str, node: exp.DataType) -> exp.Expr | None:
    if node.this == Type.DECIMAL and not node.expressions and read in BARE_DECIMAL:
        return exp.DataType.build(BARE_DECIMAL[read])
    if node.this == Type.BIGDECIMAL and not node.expressions:
        return exp.DataType.build("DECIMAL(38, 18)")
    if node.this in _INTEGERS and read in {"snowflake", "bigquery"}:
        return exp.DataType.build("BIGINT")
    if write == "spark" and node.this in {Type.INT128, Type.UBIGINT}:
        return exp.DataType.build("DECIMAL(38, 0)")
    if write == "spark" and node.this in {Type.JSON, Type.JSONB}:
        return exp.DataType.build("TEXT")
    return None


def numeric_extract(node: exp.Extract) -> exp.Expr:
    """In Postgres `extract(year from d) / 10` has a fraction."""
    if node.name.lower() == "second":
        node.set("this", exp.var("microseconds"))
        return _sql("CAST(x AS DECIMAL(18, 0)) * 0.000001", "duckdb", x=node)
    return exp.cast(node.copy(), "DECIMAL(24, 6)" if node.name.lower() == "epoch" else "DECIMAL(18, 0)")


def _numeric_sum(node: exp.Sum) -> None:
    """In Postgres a sum of INTEGERs is a BIGINT, but a sum of BIGINTs is NUMERIC and divides as one."""
    value = _aggregated(node)
    if _is(value, Type.BIGINT):
        value.replace(_sql("x * CAST(1 AS DECIMAL(19, 0))", "duckdb", x=value))


def _average(read: str, node: exp.Avg) -> None:
    """Redshift truncates an average of integers. Spark would round one of decimals."""
    value = _aggregated(node)
    if read == "redshift" and _is(value, *_INTEGERS):
        whole: exp.Expr = node
        while isinstance(whole.parent, exp.Window | exp.Filter) and whole.arg_key == "this":
            whole = whole.parent
        whole.replace(_sql("CAST(x - x % 1 AS BIGINT)", "duckdb", x=whole))
    elif read != "databricks" and _is(value, Type.DECIMAL):
        value.replace(exp.cast(value.copy(), Type.DOUBLE))


def _aggregated(node: exp.AggFunc) -> exp.Expr:
    value: exp.Expr = node.this.expressions[0] if isinstance(node.this, exp.Distinct) else node.this
    return value


def _divide(read: str, write: str, node: exp.Div) -> exp.Expr | None:
    """Only DuckDB divides by zero without an error. Its `//` raises one, and truncates only integers."""
    a, b = node.left, node.right
    node.set("typed", False)
    if _is_interval(a) or node.args.get("safe"):
        return None
    if write == "duckdb":
        return _sql("a // b" if read in _DIVIDES_INTEGERS else "CAST(a AS DOUBLE) // b", write, a=a, b=b)
    if read in _DIVIDES_INTEGERS:
        return _spark_integer_division(read, node)
    if read != "duckdb" or (b.is_number and b.to_py() != 0):
        return _sql("CAST(a AS DOUBLE) / b", "databricks", a=a, b=b)
    return _sql("IF(b = 0, a * CAST('inf' AS DOUBLE), CAST(a AS DOUBLE) / b)", "databricks", a=a, b=b)


def _is_interval(node: exp.Expr) -> bool:
    node = node.unnest()
    if isinstance(node, exp.Sub) and _is(node.left, Type.TIMESTAMP, Type.TIMESTAMPNTZ, Type.TIMESTAMPTZ):
        return True
    return isinstance(node, exp.Interval) or _is(node, Type.INTERVAL)


def _spark_integer_division(read: str, node: exp.Div | exp.IntDiv) -> exp.Expr:
    a, b = node.left, node.right
    if any(_is(side, *exp.DataType.REAL_TYPES) for side in (a, b)) and read != "bigquery":
        return _sql("CAST(a AS DOUBLE) / b", "databricks", a=a, b=b)
    if all(_is(side, *_INTEGERS) for side in (a, b)) or read == "bigquery":
        return _sql("a DIV b", "databricks", a=a, b=b)
    raise UnsupportedError(f"it is not known whether {a.sql(read)} and {b.sql(read)} are integers")


def _cast(read: str, write: str, node: exp.Cast) -> None:
    """To an integer, Spark truncates. The others round, and DuckDB rounds a float's half to even."""
    value = node.this
    if read in _DIVIDES_INTEGERS and node.to.this == Type.VARCHAR and node.to.expressions:
        length = node.to.expressions[0].this
        if length.is_int:
            value.replace(_sql("LEFT(CAST(x AS TEXT), n)", "duckdb", x=value, n=length))
    if node.to.this not in _INTEGERS or _is(value, *_INTEGERS, Type.BOOLEAN) or isinstance(value, exp.Null):
        return
    cast = "TRY_CAST" if isinstance(node, exp.TryCast) else "CAST"
    exact = f"{cast}(x AS DECIMAL(38, 15))"
    if read == "duckdb":
        template = f"IF(TYPEOF(x) IN ('double', 'float'), BROUND({exact}), ROUND({exact}))"
    elif _is(value, *exp.DataType.TEXT_TYPES, *exp.DataType.TEMPORAL_TYPES, Type.JSON, Type.JSONB):
        return
    else:
        template = f"TRUNC({exact})" if read == "databricks" else f"ROUND({exact})"
    value.replace(_sql(template, "databricks" if write == "spark" else write, x=value))


def _spark_days_between(node: exp.Sub) -> exp.Expr | None:
    """One date minus another is a number of days, where Spark gives an interval."""
    if _is(node.left, Type.DATE) and _is(node.right, Type.DATE):
        return exp.DateDiff(this=node.left, expression=node.right)
    return None


def _spark_boundaries_between(node: exp.DateDiff) -> None:
    """The others count the boundaries between two times, where Spark counts whole units."""
    if node.unit is not None:
        for side in (node.this, node.expression):
            side.replace(exp.TimestampTrunc(this=side.copy(), unit=exp.var(node.unit.name.upper())))
