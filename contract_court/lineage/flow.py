"""Where some input columns end up in a query's result. When that is uncertain, the answer is everywhere."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.scope import Scope, traverse_scope

from contract_court.sql.relations import Column, Relation, matching

_NOT_FOLLOWED = (exp.Pivot, exp.Columns, exp.TableColumn, exp.PositionalColumn, exp.Lambda)


@dataclass(frozen=True)
class Flow:
    """`columns` are the result's columns that take their values from the marked ones, in lower case.

    With `rows`, they decide which rows there are, as in a filter, a join or a grouping. With `computed`,
    the query does more with them than pass them on, so their types matter.
    """

    columns: frozenset[str] = frozenset()
    rows: bool = False
    computed: bool = False


EVERYWHERE = Flow(rows=True, computed=True)


def flow(
    sql: str,
    dialect: str,
    schemas: Mapping[Relation, Sequence[Column]],
    marked: Mapping[Relation, Collection[str]],
) -> Flow:
    """Follow the `marked` columns of the inputs, named in lower case, through the query."""
    # It is slow to load, and a run with no blind spot never gets here.
    from sqlglot.optimizer.qualify import qualify

    stand_ins = {relation: f"input {number}" for number, relation in enumerate(schemas)}
    schema = {stand_ins[r]: {c.name.lower(): "UNKNOWN" for c in columns} for r, columns in schemas.items()}
    try:
        tree = _with_stand_ins(sqlglot.parse_one(sql, read=dialect), stand_ins)
        scopes = traverse_scope(qualify(tree, dialect="duckdb", schema=dict(schema), identify=False))
    except (sqlglot.errors.SqlglotError, ValueError, RecursionError):
        return EVERYWHERE
    tables = {stand_ins[relation]: names for relation, names in marked.items() if relation in stand_ins}
    scanned = {table.name for table in tree.find_all(exp.Table)}
    if not scopes or len(tables) < len(marked) or not scanned >= tables.keys() or _is_opaque(tree):
        return EVERYWHERE
    flows: dict[int, Flow] = {}
    for scope in scopes:
        flows[id(scope)] = _through(scope, tables, flows)
        if flows[id(scope)] is EVERYWHERE:
            return EVERYWHERE
    return Flow(
        flows[id(scopes[-1])].columns,
        any(each.rows for each in flows.values()),
        any(each.computed for each in flows.values()),
    )


def _with_stand_ins(tree: exp.Expr, stand_ins: Mapping[Relation, str]) -> exp.Expr:
    """The query with one-part names for its inputs, whatever their databases and schemas."""
    for identifier in tree.find_all(exp.Identifier):
        identifier.set("this", identifier.name.lower())
    ctes = {cte.alias for cte in tree.find_all(exp.CTE)}
    for table in list(tree.find_all(exp.Table)):
        found = matching([part.name for part in table.parts], stand_ins) if table.name else []
        if len(found) == 1 and (table.db or table.name not in ctes):
            if not table.alias:
                table.set("alias", exp.TableAlias(this=exp.to_identifier(table.name)))
            table.set("this", exp.to_identifier(stand_ins[found[0]]))
            table.set("db", None)
            table.set("catalog", None)
    return tree


def _is_opaque(tree: exp.Expr) -> bool:
    return (
        tree.find(*_NOT_FOLLOWED) is not None
        or any(not isinstance(star.parent, exp.Count) for star in tree.find_all(exp.Star))
        or any(clause.recursive for clause in tree.find_all(exp.With))
        or any(table.alias_column_names for table in tree.find_all(exp.Table))
        or any(join.method for join in tree.find_all(exp.Join))
        or any(operation.args.get("by_name") for operation in tree.find_all(exp.SetOperation))
    )


def _through(scope: Scope, tables: Mapping[str, Collection[str]], flows: Mapping[int, Flow]) -> Flow:
    query = scope.expression
    if isinstance(query, exp.SetOperation):
        return _through_set_operation(query, scope, flows)
    used = [c for c in scope.find_all(exp.Column) if _is_marked(c, scope, tables, flows)]
    if any(flows[id(inner)].columns for inner in scope.subquery_scopes):
        return EVERYWHERE
    if not isinstance(query, exp.Select):
        return EVERYWHERE if used or any(flows[id(inner)].columns for inner in scope.table_scopes) else Flow()
    outputs = {id(column): output for output in query.selects for column in output.find_all(exp.Column)}
    shown = [column for column in used if id(column) in outputs]
    names = frozenset(outputs[id(column)].alias_or_name for column in shown)
    # An ORDER BY or a QUALIFY may name a result column, and GROUP BY ALL names none.
    named_again = any(not column.table and column.name in names for column in scope.find_all(exp.Column))
    group = query.args.get("group")
    reshapes = query.args.get("distinct") or (group and group.args.get("all")) or query.find(exp.Explode)
    rows = len(shown) < len(used) or named_again or bool(names and reshapes)
    return Flow(names, rows, rows or any(outputs[id(column)].unalias() is not column for column in shown))


def _through_set_operation(operation: exp.SetOperation, scope: Scope, flows: Mapping[int, Flow]) -> Flow:
    sides = [(side.expression, flows[id(side)].columns) for side in scope.set_operation_scopes]
    if not any(columns for _, columns in sides):
        return Flow()
    rows = not isinstance(operation, exp.Union) or any(map(operation.args.get, ("distinct", "order")))
    names = frozenset(
        name
        for side, columns in sides
        if isinstance(side, exp.Query)
        for name, theirs in zip(operation.named_selects, side.named_selects, strict=False)
        if theirs in columns
    )
    return Flow(names, rows, computed=True) if names else EVERYWHERE


def _is_marked(
    column: exp.Column, scope: Scope | None, tables: Mapping[str, Collection[str]], flows: Mapping[int, Flow]
) -> bool:
    while scope is not None and column.table not in scope.sources:
        scope = scope.parent
    source = scope.sources[column.table] if scope else None
    if isinstance(source, exp.Table):
        return column.name in tables.get(source.name, ())
    return source is not None and column.name in flows.get(id(source), Flow()).columns
