"""The FROM clause: tables, subqueries, table functions, joins and pivots."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from contract_court.lineage.binding import JoinKey, Pairing, Role, UsingJoin, Walk
from contract_court.lineage.expressions import bind_column, bind_expression
from contract_court.lineage.scope import TODAY, Field, Origin, Rows, Scan, Scope, Source, numbered
from contract_court.lineage.text import UnsureError
from contract_court.sql.relations import matching

# Any other function that sqlglot does not know may be a macro or query_table(), which read what they like.
_READS_ONLY_ARGUMENTS = re.compile(
    r"read_\w+|\w+_scan|jsonb?_\w+|\w+_to_table|glob|range|repeat|generate_\w+|generator|unnest|stack", re.I
)


def bind_from(first: exp.Expr, joins: Sequence[exp.Join], outer: Scope | None, walk: Walk) -> Scope:
    """The scope that a FROM item and the joins after it give to the rest of the query."""
    scope = _bind_item(first, outer, walk)
    since_comma = 0
    for join in [*(first.args.get("joins") or ()), *joins]:
        if join.args.get("pivots"):
            raise UnsureError("a pivot of a join")
        # DuckDB lets any item read those to its left, with or without LATERAL.
        right = bind_from(join.this, [], replace(scope, outer=outer), walk)
        if not any(value for key, value in join.args.items() if key != "this"):
            since_comma = len(scope.sources)
        left = Scope(scope.sources[since_comma:], scope.merged, scope.keys)
        copies = _merge_keys(join, left, replace(right, outer=None), walk)
        both = Scope(
            scope.sources + right.sources,
            scope.merged.union(right.merged, copies.values()),
            scope.keys.union(right.keys, copies),
            outer=outer,
        )
        for child in join.iter_expressions():
            if child.arg_key not in ("this", "using"):
                bind_expression(child, both, walk)
        if join.kind not in ("SEMI", "ANTI"):
            scope = both
    return replace(scope, outer=outer)


def bind_lateral_view(view: exp.Expr, scope: Scope, walk: Walk) -> Scope:
    return replace(scope, sources=scope.sources + _bind_item(view, scope, walk).sources)


def bind_pivot(pivot: exp.Pivot, scope: Scope, walk: Walk) -> Rows:
    """The columns that a PIVOT or an UNPIVOT keeps. Those that it makes depend on the data."""
    binding, rows = walk.binding, scope.star()
    binding.use_all(rows)
    already = len(binding.references)
    made: tuple[Field, ...] = ()
    if pivot.unpivot:
        made = _bind_unpivot(pivot, scope, walk)
    else:
        _bind_aggregates(pivot, scope, walk)
    spent = {field for reference in binding.references[already:] for field in reference.match.fields}
    if group := pivot.args.get("group"):
        bind_expression(group, scope, walk, "fixed")
        return Rows(tuple(Field(column.name) for column in group.expressions), partial=True)
    kept = tuple(field for field in rows.fields if field not in spent)
    return _as_table(Rows(kept + made, rows.starred, partial=True), walk)


def with_column_names(rows: Rows, alias: exp.Expr | None, walk: Walk) -> Rows:
    """Apply the list in `t(x, y)`, which names columns by position."""
    names = alias.columns if isinstance(alias, exp.TableAlias) else []
    if not names:
        return rows
    walk.binding.use_all(rows)
    return replace(rows, fields=tuple(Field(name.name) for name in names) + rows.fields[len(names) :])


def _bind_aggregates(pivot: exp.Pivot, scope: Scope, walk: Walk) -> None:
    aggregates = pivot.args.get("using") or ([] if pivot.this else pivot.expressions)
    for aggregate in aggregates:
        # With several aggregates, the text of each becomes part of its columns' names.
        shows = len(aggregates) > 1 and not isinstance(aggregate, exp.Alias)
        bind_expression(aggregate, scope, walk, "fixed" if shows else "value")
    for key in pivot.expressions if pivot.this else pivot.fields:
        bind_expression(key.this if isinstance(key, exp.In) else key, scope, walk, "name")
        if query := key.args.get("query"):
            bind_expression(query, scope, walk)


def _bind_unpivot(pivot: exp.Pivot, scope: Scope, walk: Walk) -> tuple[Field, ...]:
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
            bind_column(item, scope, walk, role)
        else:
            bind_expression(item, scope, walk, "name" if item.alias or item.find(exp.Columns) else "fixed")
    return tuple(Field(name.name) for node in made for name in node.find_all(exp.Identifier))


def _bind_item(node: exp.Expr, outer: Scope | None, walk: Walk) -> Scope:
    alias = node.args.get("alias")
    if _is_bracketed_join(node):
        inner = bind_from(node.this, [], outer, walk)
        scope = _as_scope(inner.star(), alias, walk) if alias else inner
    elif isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
        scope = _bind_table(node, walk)
    elif isinstance(node, exp.Subquery):
        scope = _as_scope(walk.query(node.this, outer, walk), alias, walk)
    elif isinstance(node, exp.Lateral) and isinstance(node.this, exp.Subquery):
        scope = _as_scope(walk.query(node.this, outer, walk), alias or node.this.args.get("alias"), walk)
    else:
        scope = _as_scope(_bind_function(node, outer or Scope(), walk), alias, walk)

    for pivot in node.args.get("pivots") or ():
        scope = _as_scope(bind_pivot(pivot, scope, walk), pivot.args.get("alias"), walk)
    for view in node.args.get("laterals") or ():
        scope = bind_lateral_view(view, scope, walk)
    return scope


def _is_bracketed_join(node: exp.Expr) -> bool:
    inner = node.this
    return isinstance(node, exp.Subquery) and (
        isinstance(inner, exp.Table) or (isinstance(inner, exp.Subquery) and bool(inner.args.get("joins")))
    )


def _bind_table(table: exp.Table, walk: Walk) -> Scope:
    binding, alias = walk.binding, table.args.get("alias")
    path = tuple(part.name.lower() for part in table.parts)
    relations = matching(path, binding.inputs)
    if len(path) == 1 and (cte := walk.ctes.get(path[0])) is not None:
        rows = cte
    elif len(relations) == 1:
        scan = Scan(relations[0], table)
        binding.scans[scan] = tuple(Origin(scan, name) for name in binding.inputs[scan.relation])
        rows = Rows(tuple(Field(o.name, o) for o in binding.scans[scan]), frozenset(relations))
        path = tuple(part for part in scan.relation.key if part)
    elif relations or (len(path) == 1 and path[0] in walk.ctes):
        raise UnsureError(f"{table.name} could be more than one table")
    else:
        binding.reads_elsewhere = True
        rows = Rows(partial=True)
    if alias:
        return _as_scope(rows, alias, walk)
    return Scope((_source(path, table.this, rows, walk),))


def _bind_function(node: exp.Expr, scope: Scope, walk: Walk) -> Rows:
    call = node.this
    is_unknown = isinstance(call, exp.Anonymous | exp.Dot)
    if is_unknown and not _READS_ONLY_ARGUMENTS.fullmatch(call.name):
        raise UnsureError(f"{call.name} may read any table")
    if isinstance(node, exp.Table) and not isinstance(call, exp.GenerateSeries):
        walk.binding.reads_elsewhere = True
    for child in node.iter_expressions():
        if child.arg_key not in ("alias", "offset", "joins", "pivots", "laterals"):
            bind_expression(child, scope, walk)
    alias = node.args.get("alias")
    # BigQuery's UNNEST also brings in the members of a struct.
    is_listed = alias and alias.columns and not is_unknown and walk.dialect != "bigquery"
    return Rows(partial=not is_listed or bool(node.args.get("offset")))


def _as_scope(rows: Rows, alias: exp.Expr | None, walk: Walk) -> Scope:
    name = alias.this if alias else None
    path = (name.name.lower(),) if name else ()
    return Scope((_source(path, name, with_column_names(rows, alias, walk), walk),))


def _source(path: tuple[str, ...], qualifier: exp.Identifier | None, rows: Rows, walk: Walk) -> Source:
    rows = _as_table(rows, walk)
    return Source(path, replace(rows, fields=tuple(Field(f.name, f.origin, qualifier) for f in rows.fields)))


def _as_table(rows: Rows, walk: Walk) -> Rows:
    """Number the names that occur twice. Each of those columns then has a say in the other's name."""
    counts = Counter(field.name.lower() for field in rows.fields)
    walk.binding.expose(Rows(tuple(field for field in rows.fields if counts[field.name.lower()] > 1)))
    walk.binding.tables.append(rows.fields)
    names = numbered(field.name for field in rows.fields)
    fields = (f if f.name == name else Field(name) for f, name in zip(rows.fields, names, strict=True))
    return replace(rows, fields=tuple(fields))


def _merge_keys(join: exp.Join, left: Scope, right: Scope, walk: Walk) -> dict[Field, Field]:
    """Record a USING or a NATURAL join. For each key, give the copy that it keeps and the one it hides."""
    binding = walk.binding
    if join.method == "NATURAL":
        ours, theirs = left.star(), right.star()
        binding.use_all(ours + theirs)
        binding.pairings.append(Pairing(ours.fields, theirs.fields))
        pairs = [(f, twin) for f in ours.fields if (twin := TODAY.first(f.name.lower(), theirs.fields))]
    elif using := join.args.get("using"):
        keys = tuple(_join_key(node, left, right) for node in using)
        binding.using_joins.append(UsingJoin(join, left, right, keys))
        pairs = [(key.left, key.right) for key in keys]
    else:
        return {}
    if join.method == "NATURAL" or join.side == "FULL":
        binding.merging.add(id(join.parent_select))
    return dict((pair[1], pair[0]) if join.side == "RIGHT" else pair for pair in pairs)


def _join_key(node: exp.Expr, left: Scope, right: Scope) -> JoinKey:
    ours, theirs = (side.lookup([node.name.lower()]).fields for side in (left, right))
    identifier = node.find(exp.Identifier)
    if identifier is None or len(ours) != 1 or len(theirs) != 1:
        raise UnsureError(f"{node.name} is not one column on each side of its join")
    return JoinKey(identifier, ours[0], theirs[0])
