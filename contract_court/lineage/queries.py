"""Resolve every name in a model's SQL, in one walk from the outermost query inwards.

sqlglot's `qualify` could resolve them too, but it rewrites the tree, loses the offsets that an edit
needs, and is too slow to run on every model for every change.
"""

from dataclasses import replace
from functools import lru_cache

from sqlglot import exp

from contract_court.lineage.expressions import (
    expand_columns,
    expand_star,
    is_star,
    resolve_column,
    resolve_expression,
)
from contract_court.lineage.resolved import PairedByName, ResolvedQuery, Schemas, WalkState
from contract_court.lineage.scope import NO_RENAMES, ColumnList, Field, FromItem, NameScope, Precedence
from contract_court.lineage.tables import resolve_from, resolve_lateral_view, resolve_pivot, with_column_names
from contract_court.lineage.text import UnresolvedError, parse
from contract_court.sql.dialects import traits
from contract_court.sql.relations import Relation

_NOT_FOLLOWED = ("match", "connect", "exclude", "pivots", "into")
_NOT_EXPRESSIONS = ("with_", "from_", "joins", "laterals", "expressions", "hint", "alias")


def resolve(sql: str, dialect: str, schemas: Schemas) -> ResolvedQuery | None:
    """None when the SQL does not parse, or a name in it cannot be resolved for certain."""
    inputs = tuple((relation, tuple(c.name for c in columns)) for relation, columns in schemas.items())
    return _resolve(sql, dialect, inputs)


@lru_cache(maxsize=4096)
def _resolve(
    sql: str, dialect: str, inputs: tuple[tuple[Relation, tuple[str, ...]], ...]
) -> ResolvedQuery | None:
    parsed = parse(sql, dialect)
    # Engines disagree on whether "Ä" and "ä" are one name.
    if parsed is None or any(len({name.lower() for name in names}) < len(names) for _, names in inputs):
        return None
    resolved = ResolvedQuery(parsed, dict(inputs))
    try:
        resolved.output = _resolve_query(parsed.tree, None, WalkState(resolved, {}, _resolve_query))
    except (UnresolvedError, RecursionError):
        return None
    resolved.use_all(resolved.output)
    return resolved


def _resolve_query(node: exp.Expr, outer: NameScope | None, walk: WalkState) -> ColumnList:
    walk = _resolve_ctes(node, outer, walk)
    if isinstance(node, exp.Select):
        return _resolve_select(node, outer, walk)
    if isinstance(node, exp.SetOperation):
        return _resolve_set_operation(node, _resolve_query(node.this, outer, walk), outer, walk)
    if isinstance(node, exp.Subquery) and not node.args.get("pivots") and not node.args.get("joins"):
        columns = _resolve_query(node.this, outer, walk)
    elif isinstance(node, exp.Pivot):
        columns = resolve_pivot(node, resolve_from(node.this, [], outer, walk), walk)
    elif isinstance(node, exp.Values | exp.Table):
        return resolve_from(node, [], outer, walk).star()
    else:
        raise UnresolvedError(f"{node.key} is not a query")
    _resolve_ordering(node, [columns], outer, walk)
    return columns


def _resolve_ctes(node: exp.Expr, outer: NameScope | None, walk: WalkState) -> WalkState:
    clause = node.args.get("with_")
    if clause is None:
        return walk
    ctes = {cte.alias.lower(): None for cte in clause.expressions} | dict(walk.ctes)
    walk = replace(walk, ctes=ctes)
    for cte in clause.expressions:
        name, alias, body = cte.alias.lower(), cte.args["alias"], cte.this
        if cte.args.get("key_expressions") or clause.args.get("search"):
            raise UnresolvedError(f"{name} names its own columns outside its query")
        if clause.recursive and isinstance(body, exp.Union) and not body.args.get("with_"):
            anchor = _resolve_query(body.this, outer, walk)
            ctes[name] = with_column_names(anchor, alias, walk)
            columns = _resolve_set_operation(body, anchor, outer, walk)
        else:
            columns = _resolve_query(body, outer, walk)
        ctes[name] = with_column_names(columns, alias, walk)
    return walk


def _resolve_set_operation(
    node: exp.SetOperation, left: ColumnList, outer: NameScope | None, walk: WalkState
) -> ColumnList:
    if node.args.get("on") or node.args.get("side") or node.args.get("kind"):
        raise UnresolvedError("a set operation that picks its columns")
    right = _resolve_query(node.expression, outer, walk)
    # Even under UNION ALL, a column that nobody reads must find a partner of a compatible type.
    walk.resolved.use_all(left + right)
    if not node.args.get("by_name"):
        _resolve_ordering(node, [left, right], outer, walk)
        return left
    walk.resolved.pairings.append(PairedByName(left.fields, right.fields))
    walk.resolved.column_lists += [left.fields, right.fields]
    extra = tuple(field for field in right.fields if not NO_RENAMES.first(field.name.lower(), left.fields))
    columns = left + replace(right, fields=extra)
    _resolve_ordering(node, [columns], outer, walk)
    return columns


def _resolve_ordering(
    node: exp.Expr, branches: list[ColumnList], outer: NameScope | None, walk: WalkState
) -> None:
    """The clauses that follow a finished query, which see only its output."""
    scope = NameScope(tuple(FromItem((), columns) for columns in branches), outer=outer)
    for key in ("order", "sort", "cluster", "distribute", "where", "limit", "offset"):
        if clause := node.args.get(key):
            walk.resolved.use_all(branches[0])
            resolve_expression(clause, scope, walk, "name")


def _resolve_select(select: exp.Select, outer: NameScope | None, walk: WalkState) -> ColumnList:
    if any(select.args.get(key) for key in _NOT_FOLLOWED):
        raise UnresolvedError("a clause that makes or hides columns")
    scope = NameScope(outer=outer)
    if start := select.args.get("from_"):
        scope = resolve_from(start.this, select.args.get("joins") or [], outer, walk)
    for view in select.args.get("laterals") or ():
        scope = resolve_lateral_view(view, scope, walk)

    columns, names_show = ColumnList(), _names_show(select)
    for item in select.expressions:
        if is_star(item):
            columns += expand_star(item, scope, walk)
        else:
            made = _resolve_projection(item, scope, names_show, walk)
            columns += made
            scope = replace(scope, aliases=scope.aliases + tuple(f for f in made.fields if not f.origin))

    for clause in select.iter_expressions():
        if clause.arg_key not in _NOT_EXPRESSIONS:
            _resolve_clause(clause, scope, columns, walk)
    if select.args.get("kind"):  # SELECT AS STRUCT, SELECT AS VALUE
        walk.resolved.use_names(columns)
        return replace(columns, may_have_more=True)
    return columns


def _resolve_projection(item: exp.Expr, scope: NameScope, names_show: bool, walk: WalkState) -> ColumnList:
    if isinstance(item, exp.Column):
        meant = resolve_column(item, scope, walk, "output").fields
        passed_on = next((field for field in meant if field.name.lower() == item.name.lower()), None)
        return ColumnList((Field(passed_on.name if passed_on else item.name, passes_on=passed_on),))
    if isinstance(item, exp.Alias) and isinstance(item.this, exp.Column) and not is_star(item.this):
        meant = resolve_column(item.this, scope, walk, "value").fields
        keeps_name = meant and item.alias.lower() == item.this.name.lower()
        return ColumnList((Field(item.alias, passes_on=meant[0] if keeps_name else None),))
    if isinstance(item, exp.Columns):
        return expand_columns(item, scope, walk)
    if isinstance(item, exp.Binary | exp.Not) and is_star(item.this):  # * LIKE 'a%'
        columns = expand_star(item.this, scope, walk)
        walk.resolved.use_all(columns)
        return replace(columns, may_have_more=True)

    # The engine names an expression without an alias after its text.
    resolve_expression(item, scope, walk, "fixed" if names_show and not item.alias else "value")
    spreads = (exp.Columns, exp.Explode, exp.Unnest)
    if spread := next((n for n in item.walk(prune=_is_query) if isinstance(n, spreads)), None):
        if isinstance(spread, exp.Columns) and not item.alias and not spread.args.get("unpack"):
            return expand_columns(spread, scope, walk)
        return ColumnList((Field(item.alias),), may_have_more=True)
    return ColumnList((Field(item.alias),), may_have_more=not item.alias)


def _is_query(node: exp.Expr) -> bool:
    return isinstance(node, exp.Query)


def _names_show(select: exp.Select) -> bool:
    """False where only values leave the select: in a scalar subquery, or to the right of a UNION."""
    node: exp.Expr = select
    while isinstance(node.parent, exp.Subquery | exp.SetOperation):
        if node.arg_key == "expression" and not node.parent.args.get("by_name"):
            return False
        node = node.parent
    is_table = isinstance(node.parent, exp.CTE | exp.From | exp.Join | exp.Lateral | exp.Pivot)
    return node.parent is None or (is_table and node.arg_key == "this")


def _resolve_clause(clause: exp.Expr, scope: NameScope, output: ColumnList, walk: WalkState) -> None:
    if isinstance(clause, exp.Distinct) and not clause.args.get("on"):
        walk.resolved.use_all(output)
    elif isinstance(clause, exp.Order | exp.Cluster | exp.Distribute | exp.Distinct):
        for key in (clause.args["on"] if isinstance(clause, exp.Distinct) else clause).iter_expressions():
            _resolve_sort_key(key, scope, output, walk)
    else:
        if isinstance(clause, exp.Group):
            walk.resolved.use_all(output)
        resolve_expression(clause, replace(scope, precedence=_precedence(clause, walk)), walk)


def _resolve_sort_key(key: exp.Expr, scope: NameScope, output: ColumnList, walk: WalkState) -> None:
    bare = key
    while isinstance(bare, exp.Ordered | exp.Paren | exp.Collate):
        bare = bare.this
    if isinstance(bare, exp.Literal | exp.Var | exp.PositionalColumn):  # ORDER BY 2, ORDER BY ALL
        walk.resolved.use_all(output)
    if isinstance(bare, exp.Column) and not bare.table:
        resolve_expression(key, replace(scope, aliases=output.fields, precedence="aliases"), walk)
    else:
        resolve_expression(key, replace(scope, precedence=_precedence(key, walk)), walk)


def _precedence(clause: exp.Expr, walk: WalkState) -> Precedence:
    # In HAVING it depends on whether the column is grouped.
    if isinstance(clause, exp.Having):
        return "either"
    columns_win = isinstance(clause, exp.Where) or traits(walk.dialect).columns_hide_aliases
    return "columns" if columns_win else "either"
