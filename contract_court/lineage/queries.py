"""Resolve every name in a model's SQL, in one walk from the outermost query inwards.

sqlglot's `qualify` could resolve them too, but it rewrites the tree, loses the offsets that an edit
needs, and is too slow to run on every model for every change.
"""

from dataclasses import replace
from functools import lru_cache

from sqlglot import exp

from contract_court.lineage.binding import Binding, Pairing, Schemas, Walk
from contract_court.lineage.expressions import (
    bind_column,
    bind_expression,
    expand_columns,
    expand_star,
    is_star,
)
from contract_court.lineage.scope import TODAY, Field, Precedence, Rows, Scope, Source
from contract_court.lineage.tables import bind_from, bind_lateral_view, bind_pivot, with_column_names
from contract_court.lineage.text import UnsureError, parse
from contract_court.sql.dialects import traits
from contract_court.sql.relations import Relation

_NOT_FOLLOWED = ("match", "connect", "exclude", "pivots", "into")
_NOT_EXPRESSIONS = ("with_", "from_", "joins", "laterals", "expressions", "hint", "alias")


def bind(sql: str, dialect: str, schemas: Schemas) -> Binding | None:
    """None when the SQL does not parse, or a name in it cannot be resolved for certain."""
    inputs = tuple((relation, tuple(c.name for c in columns)) for relation, columns in schemas.items())
    return _bind(sql, dialect, inputs)


@lru_cache(maxsize=4096)
def _bind(sql: str, dialect: str, inputs: tuple[tuple[Relation, tuple[str, ...]], ...]) -> Binding | None:
    parsed = parse(sql, dialect)
    # Engines disagree on whether "Ä" and "ä" are one name.
    if parsed is None or any(len({name.lower() for name in names}) < len(names) for _, names in inputs):
        return None
    binding = Binding(parsed, dict(inputs))
    try:
        binding.output = _bind_query(parsed.tree, None, Walk(binding, {}, _bind_query))
    except (UnsureError, RecursionError):
        return None
    binding.use_all(binding.output)
    return binding


def _bind_query(node: exp.Expr, outer: Scope | None, walk: Walk) -> Rows:
    walk = _bind_ctes(node, outer, walk)
    if isinstance(node, exp.Select):
        return _bind_select(node, outer, walk)
    if isinstance(node, exp.SetOperation):
        return _bind_set_operation(node, _bind_query(node.this, outer, walk), outer, walk)
    if isinstance(node, exp.Subquery) and not node.args.get("pivots") and not node.args.get("joins"):
        rows = _bind_query(node.this, outer, walk)
    elif isinstance(node, exp.Pivot):
        rows = bind_pivot(node, bind_from(node.this, [], outer, walk), walk)
    elif isinstance(node, exp.Values | exp.Table):
        return bind_from(node, [], outer, walk).star()
    else:
        raise UnsureError(f"{node.key} is not a query")
    _bind_ordering(node, [rows], outer, walk)
    return rows


def _bind_ctes(node: exp.Expr, outer: Scope | None, walk: Walk) -> Walk:
    clause = node.args.get("with_")
    if clause is None:
        return walk
    ctes = {cte.alias.lower(): None for cte in clause.expressions} | dict(walk.ctes)
    walk = replace(walk, ctes=ctes)
    for cte in clause.expressions:
        name, alias, body = cte.alias.lower(), cte.args["alias"], cte.this
        if cte.args.get("key_expressions") or clause.args.get("search"):
            raise UnsureError(f"{name} names its own columns outside its query")
        if clause.recursive and isinstance(body, exp.Union) and not body.args.get("with_"):
            anchor = _bind_query(body.this, outer, walk)
            ctes[name] = with_column_names(anchor, alias, walk)
            rows = _bind_set_operation(body, anchor, outer, walk)
        else:
            rows = _bind_query(body, outer, walk)
        ctes[name] = with_column_names(rows, alias, walk)
    return walk


def _bind_set_operation(node: exp.SetOperation, left: Rows, outer: Scope | None, walk: Walk) -> Rows:
    if node.args.get("on") or node.args.get("side") or node.args.get("kind"):
        raise UnsureError("a set operation that picks its columns")
    right = _bind_query(node.expression, outer, walk)
    # Even under UNION ALL, a column that nobody reads must find a partner of a compatible type.
    walk.binding.use_all(left + right)
    if not node.args.get("by_name"):
        _bind_ordering(node, [left, right], outer, walk)
        return left
    walk.binding.pairings.append(Pairing(left.fields, right.fields))
    walk.binding.tables += [left.fields, right.fields]
    extra = tuple(field for field in right.fields if not TODAY.first(field.name.lower(), left.fields))
    rows = left + replace(right, fields=extra)
    _bind_ordering(node, [rows], outer, walk)
    return rows


def _bind_ordering(node: exp.Expr, branches: list[Rows], outer: Scope | None, walk: Walk) -> None:
    """The clauses that follow a finished query, which see only its output."""
    scope = Scope(tuple(Source((), rows) for rows in branches), outer=outer)
    for key in ("order", "sort", "cluster", "distribute", "where", "limit", "offset"):
        if clause := node.args.get(key):
            walk.binding.use_all(branches[0])
            bind_expression(clause, scope, walk, "name")


def _bind_select(select: exp.Select, outer: Scope | None, walk: Walk) -> Rows:
    if any(select.args.get(key) for key in _NOT_FOLLOWED):
        raise UnsureError("a clause that makes or hides columns")
    scope = Scope(outer=outer)
    if start := select.args.get("from_"):
        scope = bind_from(start.this, select.args.get("joins") or [], outer, walk)
    for view in select.args.get("laterals") or ():
        scope = bind_lateral_view(view, scope, walk)

    rows, names_show = Rows(), _names_show(select)
    for item in select.expressions:
        if is_star(item):
            rows += expand_star(item, scope, walk)
        else:
            made = _bind_projection(item, scope, names_show, walk)
            rows += made
            scope = replace(scope, aliases=scope.aliases + tuple(f for f in made.fields if not f.origin))

    for clause in select.iter_expressions():
        if clause.arg_key not in _NOT_EXPRESSIONS:
            _bind_clause(clause, scope, rows, walk)
    if select.args.get("kind"):  # SELECT AS STRUCT, SELECT AS VALUE
        walk.binding.expose(rows)
        return replace(rows, partial=True)
    return rows


def _bind_projection(item: exp.Expr, scope: Scope, names_show: bool, walk: Walk) -> Rows:
    if isinstance(item, exp.Column):
        meant = bind_column(item, scope, walk, "output").fields
        echoed = next((field for field in meant if field.name.lower() == item.name.lower()), None)
        return Rows((Field(echoed.name if echoed else item.name, echoes=echoed),))
    if isinstance(item, exp.Alias) and isinstance(item.this, exp.Column) and not is_star(item.this):
        meant = bind_column(item.this, scope, walk, "value").fields
        is_echo = meant and item.alias.lower() == item.this.name.lower()
        return Rows((Field(item.alias, echoes=meant[0] if is_echo else None),))
    if isinstance(item, exp.Columns):
        return expand_columns(item, scope, walk)
    if isinstance(item, exp.Binary | exp.Not) and is_star(item.this):  # * LIKE 'a%'
        rows = expand_star(item.this, scope, walk)
        walk.binding.use_all(rows)
        return replace(rows, partial=True)

    # The engine names an expression without an alias after its text.
    bind_expression(item, scope, walk, "fixed" if names_show and not item.alias else "value")
    spreads = (exp.Columns, exp.Explode, exp.Unnest)
    if spread := next((n for n in item.walk(prune=_is_query) if isinstance(n, spreads)), None):
        if isinstance(spread, exp.Columns) and not item.alias and not spread.args.get("unpack"):
            return expand_columns(spread, scope, walk)
        return Rows((Field(item.alias),), partial=True)
    return Rows((Field(item.alias),), partial=not item.alias)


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


def _bind_clause(clause: exp.Expr, scope: Scope, output: Rows, walk: Walk) -> None:
    if isinstance(clause, exp.Distinct) and not clause.args.get("on"):
        walk.binding.use_all(output)
    elif isinstance(clause, exp.Order | exp.Cluster | exp.Distribute | exp.Distinct):
        for key in (clause.args["on"] if isinstance(clause, exp.Distinct) else clause).iter_expressions():
            _bind_sort_key(key, scope, output, walk)
    else:
        if isinstance(clause, exp.Group):
            walk.binding.use_all(output)
        bind_expression(clause, replace(scope, precedence=_precedence(clause, walk)), walk)


def _bind_sort_key(key: exp.Expr, scope: Scope, output: Rows, walk: Walk) -> None:
    bare = key
    while isinstance(bare, exp.Ordered | exp.Paren | exp.Collate):
        bare = bare.this
    if isinstance(bare, exp.Literal | exp.Var | exp.PositionalColumn):  # ORDER BY 2, ORDER BY ALL
        walk.binding.use_all(output)
    if isinstance(bare, exp.Column) and not bare.table:
        bind_expression(key, replace(scope, aliases=output.fields, precedence="aliases"), walk)
    else:
        bind_expression(key, replace(scope, precedence=_precedence(key, walk)), walk)


def _precedence(clause: exp.Expr, walk: Walk) -> Precedence:
    # In HAVING it depends on whether the column is grouped.
    if isinstance(clause, exp.Having):
        return "either"
    columns_win = isinstance(clause, exp.Where) or traits(walk.dialect).columns_hide_aliases
    return "columns" if columns_win else "either"
