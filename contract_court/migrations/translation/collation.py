"""Comparisons of text in the dialects whose default collation ignores letter case."""

from sqlglot import exp

from contract_court.migrations.translation.arithmetic import Types, type_of
from contract_court.sql.datatypes import Type, is_text

IGNORES_CASE = frozenset({"mysql", "tsql"})
COMPARISONS = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.In, exp.Case, exp.Like, exp.RegexpLike)


def ignoring_case(node: exp.Expr, types: Types) -> exp.Expr:
    """`WHERE status = 'PAID'` finds the rows with 'paid', unless a side is BINARY or names a collation."""
    is_assignment = node.arg_key == "expressions" and isinstance(node.parent, exp.Update | exp.OnConflict)
    sides = [side for side in (node.this, node.args.get("expression")) if side]
    if is_assignment or not node.this or any(side.find(exp.Collate) or _is_binary(side) for side in sides):
        return node
    if not is_text(type_of(node.this, types)) or any(side.is_number for side in sides):
        return node
    if isinstance(node, exp.Like):
        return exp.ILike(**node.copy().args)
    if isinstance(node, exp.RegexpLike):
        node.set("flag", node.args.get("flag") or exp.Literal.string("i"))
    else:
        node.set("this", exp.Collate(this=exp.paren(node.this), expression=exp.var("NOCASE")))
    return node


def _is_binary(side: exp.Expr) -> bool:
    return isinstance(side, exp.Cast) and side.to.this in (Type.BINARY, Type.VARBINARY)
