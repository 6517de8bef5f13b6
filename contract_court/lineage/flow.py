"""Where some input columns end up in a query's result. When that is uncertain, the answer is everywhere."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.scope import Scope, traverse_scope

from contract_court.lineage.text import parse
from contract_court.sql.relations import Column, Relation, matching

_NOT_FOLLOWED = (exp.Pivot, exp.Columns, exp.TableColumn, exp.PositionalColumn, exp.Lambda)
# Functions that give several rows from a select list, and for which sqlglot has no common class.
_GIVES_ROWS = re.compile(
    r"(exploding_)?generate_(series|subscripts)|\w+_to_table|regexp_matches|inline(_outer)?|stack|unnest"
    r"|jsonb?_((array_elements|each)(_text)?|(object_)?keys|path_query(_tz)?|\w+_recordset)",
    re.IGNORECASE,
)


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
    parsed = parse(sql, dialect)
    tables = {stand_ins[relation]: names for relation, names in marked.items() if relation in stand_ins}
    if parsed is None or len(tables) < len(marked):
        return EVERYWHERE
    try:
        tree = _with_stand_ins(parsed.tree.copy(), stand_ins)
        unaliased = _unaliased(tree)
        scopes = traverse_scope(qualify(tree, dialect="duckdb", schema=dict(schema), identify=False))
        return _through_scopes(tree, scopes, tables, parsed.unparsed_arguments, unaliased)
    except (sqlglot.errors.SqlglotError, ValueError, RecursionError):
        return EVERYWHERE


def _through_scopes(
    tree: exp.Expr,
    scopes: Sequence[Scope],
    tables: Mapping[str, Collection[str]],
    unparsed: frozenset[str],
    unaliased: Collection[str],
) -> Flow:
    """`tables` holds the marked columns by stand-in. Any of the `unparsed` words may be a column."""
    scanned = {table.name for table in tree.find_all(exp.Table)}
    if not scopes or not scanned >= tables.keys() or _is_opaque(tree):
        return EVERYWHERE
    flows: dict[int, Flow] = {}
    for scope in scopes:
        flows[id(scope)] = _through(scope, tables, flows)
        missed = unparsed | _unresolved_names(scope, flows[id(scope)])
        if flows[id(scope)] is EVERYWHERE or not missed.isdisjoint(_marked_names(scope, tables, flows)):
            return EVERYWHERE
    columns, query = flows[id(scopes[-1])].columns, scopes[-1].expression
    names = query.named_selects if isinstance(query, exp.Query) else []
    # The engine makes up the name of an expression with no alias, and of the second of two namesakes.
    if any(name.startswith("_col_") or name in unaliased or names.count(name) > 1 for name in columns):
        return EVERYWHERE
    return Flow(columns, any(f.rows for f in flows.values()), any(f.computed for f in flows.values()))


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


def _unaliased(tree: exp.Expr) -> set[str]:
    """The names that sqlglot gives to expressions with no alias, as `a` to `cast(a as int)`."""
    selects = (select for select in tree.find_all(exp.Select) if select.arg_key != "expression")
    items = (item for select in selects for item in select.expressions)
    return {item.output_name for item in items if not isinstance(item, exp.Alias | exp.Column)}


def _unresolved_names(scope: Scope, found: Flow) -> set[str]:
    """The names that `qualify` tied to no table, as the `a` of `a.lower()` or of a table function."""
    chained = (name for name in scope.find_all(exp.Identifier) if isinstance(name.parent, exp.Dot))
    bare = {column.name for column in scope.find_all(exp.Column) if not column.table}
    return {name.name for name in chained} | (bare - found.columns)


def _marked_names(
    scope: Scope | None, tables: Mapping[str, Collection[str]], flows: Mapping[int, Flow]
) -> set[str]:
    """Those of the marked columns that this query could name."""
    names: set[str] = set()
    while scope is not None:
        for _, source in scope.selected_sources.values():
            names.update(_marked_in(source, tables, flows))
        scope = scope.parent if scope.can_be_correlated else None
    return names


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
    # An ORDER BY or a QUALIFY may name a result column.
    named_again = any(not column.table and column.name in names for column in scope.find_all(exp.Column))
    spreads = any(_gives_rows(outputs[id(column)]) for column in shown)
    rows = len(shown) < len(used) or named_again or spreads or bool(names and _any_output_picks_rows(query))
    return Flow(names, rows, rows or any(outputs[id(column)].unalias() is not column for column in shown))


def _any_output_picks_rows(query: exp.Select) -> bool:
    """Whether result columns decide the rows without being named, as under DISTINCT or GROUP BY ALL."""
    group, order = query.args.get("group"), query.args.get("order")
    sets = group.find_all(exp.Rollup, exp.Cube, exp.GroupingSets) if group else ()
    return bool(
        query.args.get("distinct")
        or (group and group.args.get("all"))
        or any(each.find(exp.Literal) for each in sets)
        or (order and any(isinstance(key.this, exp.Var) for key in order.expressions))
        or query.find(exp.Explode)
    )


def _gives_rows(output: exp.Expr) -> bool:
    return any(
        _GIVES_ROWS.fullmatch(call.name if isinstance(call, exp.Anonymous) else call.sql_name())
        for call in output.find_all(exp.Func)
    )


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
    return scope is not None and column.name in _marked_in(scope.sources[column.table], tables, flows)


def _marked_in(
    source: exp.Table | Scope, tables: Mapping[str, Collection[str]], flows: Mapping[int, Flow]
) -> Collection[str]:
    if isinstance(source, exp.Table):
        return tables.get(source.name, ())
    return flows.get(id(source), Flow()).columns
