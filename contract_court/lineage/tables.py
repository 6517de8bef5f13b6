"""The FROM clause: tables, subqueries, table functions, joins and pivots."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from contract_court.lineage.expressions import resolve_column, resolve_expression
from contract_court.lineage.resolved import JoinKey, PairedByName, Role, UsingJoin, WalkState
from contract_court.lineage.scope import (
    NO_RENAMES,
    ColumnList,
    Field,
    FromItem,
    NameScope,
    Origin,
    TableScan,
    numbered,
)
from contract_court.lineage.text import UnresolvedError
from contract_court.sql.relations import matching

# Any other function that sqlglot does not know may be a macro or query_table(), which read what they like.
_READS_ONLY_ARGUMENTS = re.compile(
    r"read_\w+|\w+_scan|jsonb?_\w+|\w+_to_table|glob|range|repeat|generate_\w+|generator|unnest|stack", re.I
)


def resolve_from(
    first: exp.Expr, joins: Sequence[exp.Join], outer: NameScope | None, walk: WalkState
) -> NameScope:
    """The scope that a FROM item and the joins after it give to the rest of the query."""
    scope = _resolve_item(first, outer, walk)
    since_comma = 0
    for join in [*(first.args.get("joins") or ()), *joins]:
        if join.args.get("pivots"):
            raise UnresolvedError("a pivot of a join")
        # DuckDB lets any item read those to its left, with or without LATERAL.
        right = resolve_from(join.this, [], replace(scope, outer=outer), walk)
        if not any(value for key, value in join.args.items() if key != "this"):
            since_comma = len(scope.from_items)
        left = NameScope(scope.from_items[since_comma:], scope.hidden_keys, scope.keys)
        copies = _merge_keys(join, left, replace(right, outer=None), walk)
        both = NameScope(
            scope.from_items + right.from_items,
            scope.hidden_keys.union(right.hidden_keys, copies.values()),
            scope.keys.union(right.keys, copies),
            outer=outer,
        )
        for child in join.iter_expressions():
            if child.arg_key not in ("this", "using"):
                resolve_expression(child, both, walk)
        if join.kind not in ("SEMI", "ANTI"):
            scope = both
    return replace(scope, outer=outer)


def resolve_lateral_view(view: exp.Expr, scope: NameScope, walk: WalkState) -> NameScope:
    return replace(scope, from_items=scope.from_items + _resolve_item(view, scope, walk).from_items)


def resolve_pivot(pivot: exp.Pivot, scope: NameScope, walk: WalkState) -> ColumnList:
    """The columns that a PIVOT or an UNPIVOT keeps. Those that it makes depend on the data."""
    resolved, columns = walk.resolved, scope.star()
    resolved.use_all(columns)
    already = len(resolved.references)
    made: tuple[Field, ...] = ()
    if pivot.unpivot:
        made = _resolve_unpivot(pivot, scope, walk)
    else:
        _resolve_aggregates(pivot, scope, walk)
    spent = {field for reference in resolved.references[already:] for field in reference.match.fields}
    if group := pivot.args.get("group"):
        resolve_expression(group, scope, walk, "fixed")
        return ColumnList(tuple(Field(column.name) for column in group.expressions), may_have_more=True)
    kept = tuple(field for field in columns.fields if field not in spent)
    return _as_table(ColumnList(kept + made, columns.starred, may_have_more=True), walk)


def with_column_names(columns: ColumnList, alias: exp.Expr | None, walk: WalkState) -> ColumnList:
    """Apply the list in `t(x, y)`, which names columns by position."""
    names = alias.columns if isinstance(alias, exp.TableAlias) else []
    if not names:
        return columns
    walk.resolved.use_all(columns)
    return replace(columns, fields=tuple(Field(name.name) for name in names) + columns.fields[len(names) :])


def _resolve_aggregates(pivot: exp.Pivot, scope: NameScope, walk: WalkState) -> None:
    aggregates = pivot.args.get("using") or ([] if pivot.this else pivot.expressions)
    for aggregate in aggregates:
        # With several aggregates, the text of each becomes part of its columns' names.
        shows = len(aggregates) > 1 and not isinstance(aggregate, exp.Alias)
        resolve_expression(aggregate, scope, walk, "fixed" if shows else "value")
    for key in pivot.expressions if pivot.this else pivot.fields:
        resolve_expression(key.this if isinstance(key, exp.In) else key, scope, walk, "name")
        if query := key.args.get("query"):
            resolve_expression(query, scope, walk)


def _resolve_unpivot(pivot: exp.Pivot, scope: NameScope, walk: WalkState) -> tuple[Field, ...]:
    if pivot.this:
        into = pivot.args.get("into")
        items, made = pivot.expressions, [into] if into else [exp.column("name"), exp.column("value")]
    else:
        items = [item for field in pivot.fields for item in field.expressions]
        made = [*pivot.expressions, *(field.this for field in pivot.fields)]
    # A column's name becomes a value. Only DuckDB can be told to keep the old one, with an alias.
    role: Role = "output" if walk.dialect == "duckdb" else "fixed"
    for item in items:
        if isinstance(item, exp.Column):
            resolve_column(item, scope, walk, role)
        else:
            resolve_expression(item, scope, walk, "name" if item.alias or item.find(exp.Columns) else "fixed")
    return tuple(Field(name.name) for node in made for name in node.find_all(exp.Identifier))


def _resolve_item(node: exp.Expr, outer: NameScope | None, walk: WalkState) -> NameScope:
    alias = node.args.get("alias")
    if _is_bracketed_join(node):
        inner = resolve_from(node.this, [], outer, walk)
        scope = _as_scope(inner.star(), alias, walk) if alias else inner
    elif isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
        scope = _resolve_table(node, walk)
    elif isinstance(node, exp.Subquery):
        scope = _as_scope(walk.query(node.this, outer, walk), alias, walk)
    elif isinstance(node, exp.Lateral) and isinstance(node.this, exp.Subquery):
        scope = _as_scope(walk.query(node.this, outer, walk), alias or node.this.args.get("alias"), walk)
    else:
        scope = _as_scope(_resolve_function(node, outer or NameScope(), walk), alias, walk)

    for pivot in node.args.get("pivots") or ():
        scope = _as_scope(resolve_pivot(pivot, scope, walk), pivot.args.get("alias"), walk)
    for view in node.args.get("laterals") or ():
        scope = resolve_lateral_view(view, scope, walk)
    return scope


def _is_bracketed_join(node: exp.Expr) -> bool:
    inner = node.this
    return isinstance(node, exp.Subquery) and (
        isinstance(inner, exp.Table) or (isinstance(inner, exp.Subquery) and bool(inner.args.get("joins")))
    )


def _resolve_table(table: exp.Table, walk: WalkState) -> NameScope:
    resolved, alias = walk.resolved, table.args.get("alias")
    path = tuple(part.name.lower() for part in table.parts)
    relations = matching(path, resolved.inputs)
    if len(path) == 1 and (cte := walk.ctes.get(path[0])) is not None:
        columns = cte
    elif len(relations) == 1:
        scan = TableScan(relations[0], table)
        resolved.scans[scan] = tuple(Origin(scan, name) for name in resolved.inputs[scan.relation])
        columns = ColumnList(tuple(Field(o.name, o) for o in resolved.scans[scan]), frozenset(relations))
        path = tuple(part for part in scan.relation.key if part)
    elif relations or (len(path) == 1 and path[0] in walk.ctes):
        raise UnresolvedError(f"{table.name} could be more than one table")
    else:
        resolved.reads_elsewhere = True
        columns = ColumnList(may_have_more=True)
    if alias:
        return _as_scope(columns, alias, walk)
    return NameScope((_from_item(path, table.this, columns, walk),))


def _resolve_function(node: exp.Expr, scope: NameScope, walk: WalkState) -> ColumnList:
    call = node.this
    is_unknown = isinstance(call, exp.Anonymous | exp.Dot)
    if is_unknown and not _READS_ONLY_ARGUMENTS.fullmatch(call.name):
        raise UnresolvedError(f"{call.name} may read any table")
    if isinstance(node, exp.Table) and not isinstance(call, exp.GenerateSeries):
        walk.resolved.reads_elsewhere = True
    for child in node.iter_expressions():
        if child.arg_key not in ("alias", "offset", "joins", "pivots", "laterals"):
            resolve_expression(child, scope, walk)
    alias = node.args.get("alias")
    # BigQuery's UNNEST also brings in the members of a struct.
    is_listed = alias and alias.columns and not is_unknown and walk.dialect != "bigquery"
    return ColumnList(may_have_more=not is_listed or bool(node.args.get("offset")))


def _as_scope(columns: ColumnList, alias: exp.Expr | None, walk: WalkState) -> NameScope:
    name = alias.this if alias else None
    path = (name.name.lower(),) if name else ()
    return NameScope((_from_item(path, name, with_column_names(columns, alias, walk), walk),))


def _from_item(
    path: tuple[str, ...], qualifier: exp.Identifier | None, columns: ColumnList, walk: WalkState
) -> FromItem:
    columns = _as_table(columns, walk)
    return FromItem(
        path, replace(columns, fields=tuple(Field(f.name, f.origin, qualifier) for f in columns.fields))
    )


def _as_table(columns: ColumnList, walk: WalkState) -> ColumnList:
    """Number the names that occur twice. Renaming one such column would then rename the other too."""
    counts = Counter(field.name.lower() for field in columns.fields)
    walk.resolved.use_names(
        ColumnList(tuple(field for field in columns.fields if counts[field.name.lower()] > 1))
    )
    walk.resolved.column_lists.append(columns.fields)
    names = numbered(field.name for field in columns.fields)
    fields = (f if f.name == name else Field(name) for f, name in zip(columns.fields, names, strict=True))
    return replace(columns, fields=tuple(fields))


def _merge_keys(join: exp.Join, left: NameScope, right: NameScope, walk: WalkState) -> dict[Field, Field]:
    """Record a USING or a NATURAL join. For each key, give the copy that it keeps and the one it hides."""
    resolved = walk.resolved
    if join.method == "NATURAL":
        ours, theirs = left.star(), right.star()
        resolved.use_all(ours + theirs)
        resolved.pairings.append(PairedByName(ours.fields, theirs.fields))
        pairs = [(f, twin) for f in ours.fields if (twin := NO_RENAMES.first(f.name.lower(), theirs.fields))]
    elif using := join.args.get("using"):
        keys = tuple(_join_key(node, left, right) for node in using)
        resolved.using_joins.append(UsingJoin(join, left, right, keys))
        pairs = [(key.left, key.right) for key in keys]
    else:
        return {}
    if join.method == "NATURAL" or join.side == "FULL":
        resolved.selects_needing_using.add(id(join.parent_select))
    return dict((pair[1], pair[0]) if join.side == "RIGHT" else pair for pair in pairs)


def _join_key(node: exp.Expr, left: NameScope, right: NameScope) -> JoinKey:
    ours, theirs = (side.lookup([node.name.lower()]).fields for side in (left, right))
    identifier = node.find(exp.Identifier)
    if identifier is None or len(ours) != 1 or len(theirs) != 1:
        raise UnresolvedError(f"{node.name} is not one column on each side of its join")
    return JoinKey(identifier, ours[0], theirs[0])
