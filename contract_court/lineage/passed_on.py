"""Which names a query needs when only some of its columns are read, as with a staging model."""

from collections.abc import Collection

from sqlglot import exp

from contract_court.lineage.resolved import ResolvedQuery

_CLAUSES = frozenset({"with_", "expressions", "from_", "where"})
_NOT_FOLLOWED = (exp.Columns, exp.PositionalColumn, exp.Pivot, exp.Join, exp.Lateral, exp.SetOperation)


def names_needed_for(resolved: ResolvedQuery, outputs: Collection[str]) -> set[str] | None:
    """Every lower-case name that can decide these result columns or the rows, or make the query fail.

    Any other column is at most handed on as it is. None unless each SELECT in the query only picks rows and
    columns from one table.
    """
    tree = resolved.parsed.tree
    if not _only_picks(resolved) or may_name_a_row(tree):
        return None
    handed_on = [
        item
        for select in tree.find_all(exp.Select)
        for item in select.expressions
        if isinstance(item.unalias(), exp.Column) and not item.is_star
    ]
    idle = {id(name) for item in handed_on for name in item.find_all(exp.Identifier)}
    needed = {name.name.lower() for name in tree.find_all(exp.Identifier) if id(name) not in idle}
    needed.update(outputs, resolved.parsed.unparsed_words)
    # An alias can be read by the query around its own, and by the items beside it.
    while more := {
        name.name.lower()
        for item in handed_on
        if item.alias_or_name.lower() in needed
        for name in item.find_all(exp.Identifier)
    }.difference(needed):
        needed |= more
    return needed


def may_name_a_row(tree: exp.Expr) -> bool:
    """Whether a name that stands alone is also a table's, and so could mean all of its columns."""
    tables = {node.alias_or_name.lower() for node in tree.find_all(exp.Table, exp.Subquery, exp.CTE)}
    return any(
        name.name.lower() in tables
        and not isinstance(name.parent, exp.Table | exp.TableAlias | exp.Alias)
        and name.arg_key != "table"
        for name in tree.find_all(exp.Identifier)
    )


def _only_picks(resolved: ResolvedQuery) -> bool:
    tree = resolved.parsed.tree
    lists = [
        [field.name.lower() for field in each] for each in (*resolved.column_lists, resolved.output.fields)
    ]
    return (
        isinstance(tree, exp.Select)
        # The engine makes up a name for the second of two that are alike.
        and all(len(set(names)) == len(names) for names in lists)
        and all(map(_is_followed, tree.walk()))
    )


def _is_followed(node: exp.Expr) -> bool:
    filled = {key for key, value in node.args.items() if value}
    match node:
        case exp.Select():
            is_table = node.parent is None or isinstance(node.parent, exp.CTE | exp.Subquery)
            return is_table and filled <= _CLAUSES
        case exp.Subquery():
            return isinstance(node.parent, exp.From) and filled <= {"this", "alias"}
        case exp.Star():
            item = node.parent if isinstance(node.parent, exp.Column) else node
            return isinstance(item.parent, exp.Select) and not filled
        case exp.Table():
            return isinstance(node.this, exp.Identifier) and filled <= {"this", "db", "catalog", "alias"}
        case exp.TableAlias():
            return filled <= {"this"}
        case exp.With():
            return filled <= {"expressions"}
    return not isinstance(node, _NOT_FOLLOWED)
