"""Division and rounding, where dialects disagree and DuckDB's defaults would give other numbers.

DuckDB's `/` always divides exactly and gives infinity for zero. Its `//` truncates only when both sides
are integers, and fails on zero, as every other warehouse does in a statement that writes.
"""

from collections.abc import Mapping

from sqlglot import exp

from contract_court.migrations.binding.datatypes import Type, is_integer
from contract_court.migrations.dialects import INTEGER_DIVISION

_TRUNCATES_ON_CAST = frozenset({"tsql", "databricks"})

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

    DuckDB's quotients are doubles, whose halves round to even. Exact ones round away from zero.
    """
    if dialect == "duckdb" or not is_integer(target):
        return value
    truncates = dialect in _TRUNCATES_ON_CAST
    if not (truncates or value.find(exp.Div, exp.IntDiv)) or not _is_fractional(value, types):
        return value
    return exp.Trunc(this=value.copy()) if truncates else exp.Round(this=value.copy())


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
