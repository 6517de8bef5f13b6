"""INSERT. The sandbox's tables have no keys to conflict with, so an upsert becomes a MERGE."""

from collections.abc import Sequence

from sqlglot import exp

from contract_court.errors import MigrationError, UntranslatableError
from contract_court.migrations.translation import columns, constraints, copies, expressions, rows
from contract_court.migrations.translation.expressions import spell
from contract_court.migrations.translation.state import TranslationState
from contract_court.migrations.translation.tracked import TrackedColumn, TrackedTable
from contract_court.sql.datatypes import Type
from contract_court.sql.relations import quote
from contract_court.sql.translation import arithmetic


def insert(tree: exp.Insert, state: TranslationState) -> None:
    expressions.translate(tree, state)
    node = tree.this.this if isinstance(tree.this, exp.Schema) else tree.this
    table = expressions.tracked(node, state)
    if table is None or node.args.get("partition") or tree.args.get("partition") or tree.args.get("where"):
        raise UntranslatableError("This form of INSERT can't be simulated")
    name = table.relation.sql()
    if tree.args.get("default"):
        _record_unfilled(state, table, [])
        rows.write(state, table, f"INSERT INTO {name} DEFAULT VALUES", "INSERT")
        return
    query = _query(tree)
    listed = tree.this.expressions if isinstance(tree.this, exp.Schema) else node.alias_column_names
    targets = [table.column(getattr(column, "name", column)) for column in listed]
    by_name = bool(tree.args.get("by_name"))
    if not by_name and not table.opaque:
        targets = targets or _positional(table, query, state)
        _narrow(query, targets, state)
    _record_unfilled(state, table, targets)
    copies.follow_insert(state, table, None if by_name else targets, query)
    names = f" ({', '.join(quote(column.name) for column in targets)})" if targets else " BY NAME" * by_name
    if tree.args.get("overwrite"):
        _overwrite(state, table, names, query)
    elif tree.args.get("conflict") or tree.args.get("ignore") or tree.args.get("alternative"):
        sql = _upsert(tree, query, table, node.alias_or_name, targets, state)
        rows.write(state, table, sql, "INSERT", updated=_updated_on_conflict(tree, table, targets))
    else:
        rows.write(state, table, f"INSERT INTO {name}{names} {spell(query)}", "INSERT")


def _record_unfilled(state: TranslationState, table: TrackedTable, targets: Sequence[TrackedColumn]) -> None:
    """The new rows hold NULL where production would draw on a sequence or call a function."""
    unevaluated = state.names.source.constraints(table.origin).unevaluated if table.origin else ()
    for column in table.columns:
        if column not in targets and (
            column.unfilled or (column.origin in unevaluated and column.default is None)
        ):
            columns.mark_unknown(state, table, column, "its default was not computed for the new rows.")


def _query(tree: exp.Insert) -> exp.Expr:
    query = tree.expression
    if not isinstance(query, exp.Query | exp.Values):
        raise MigrationError("This INSERT has no rows to insert", remedy="Give it VALUES or a query.")
    if not (ctes := tree.args.get("with_")):
        return query
    if not isinstance(query, exp.Select) or query.args.get("with_"):
        query = expressions.all_of(query, "inserted")
    query.set("with_", ctes)
    return query


def _positional(table: TrackedTable, query: exp.Expr, state: TranslationState) -> list[TrackedColumn]:
    """The columns that an INSERT without a list fills. Postgres lets it stop short of the last."""
    stored = [column for column in table.columns if not column.generated]
    if state.dialect == "postgres" and isinstance(query, exp.Values):
        return stored[: len(query.expressions[0].expressions)]
    return stored


def _narrow(query: exp.Expr, targets: Sequence[TrackedColumn], state: TranslationState) -> None:
    if not isinstance(query, exp.Select) or query.is_star:
        return
    read = filter(None, (expressions.tracked(node, state) for node in query.find_all(exp.Table)))
    types = expressions.column_types(*read)
    for target, projection in zip(targets, list(query.expressions), strict=False):
        value = projection.unalias()
        if (fitted := arithmetic.narrowed(value, target.type, state.dialect, types)) is not value:
            value.replace(fitted)


def _overwrite(state: TranslationState, table: TrackedTable, names: str, query: exp.Expr) -> None:
    """The query may read the table that it replaces, so its rows are set aside first."""
    aside = TrackedTable(state.names.place([f"{table.relation.name}__overwrite"], beside=table.relation), [])
    state.run(f"CREATE TABLE {aside.relation.sql()} AS {spell(query)}", aside)
    state.run(f"DELETE FROM {table.relation.sql()}", table)
    rows.write(
        state,
        table,
        f"INSERT INTO {table.relation.sql()}{names} SELECT * FROM {aside.relation.sql()}",
        "INSERT",
    )
    state.run(f"DROP TABLE {aside.relation.sql()}")


def _upsert(
    tree: exp.Insert,
    query: exp.Expr,
    table: TrackedTable,
    alias: str,
    targets: list[TrackedColumn],
    state: TranslationState,
) -> str:
    conflict = tree.args.get("conflict") or exp.OnConflict()
    written = [key.this for key in conflict.args.get("conflict_keys") or ()]
    if conflict.args.get("index_predicate") or not all(isinstance(key, exp.Column) for key in written):
        raise UntranslatableError("Its conflicts are those of an index on an expression or on some rows")
    replaces_rows = state.family == "mysql" and str(tree.args.get("alternative")).upper() == "REPLACE"
    if replaces_rows and any(column not in targets and not column.generated for column in table.columns):
        raise UntranslatableError("REPLACE gives the columns that it leaves out their defaults again")
    stated = tuple(table.column(key.name) for key in written)
    keys = [
        key for key in ([stated] if stated else constraints.unique_keys(state, table)) if {*key} <= {*targets}
    ]
    if not keys:
        raise UntranslatableError(
            f"The source declares no key of {table.relation} that these rows could conflict on"
        )
    names = [quote(column.name) for column in targets]
    typed = ", ".join(f"{_as_stored(column)} AS {quote(column.name)}" for column in targets)
    incoming = f"SELECT {typed} FROM ({spell(query)}) AS incoming({', '.join(names)})"
    matched = _when_matched(tree, conflict, table, alias, targets, state)
    if not matched:
        incoming += " QUALIFY " + " AND ".join(map(_is_first_of_its_key, keys))
    same = " OR ".join(
        " AND ".join(f"{quote(alias)}.{quote(part.name)} = excluded.{quote(part.name)}" for part in key)
        for key in keys
    )
    values = ", ".join(f"excluded.{name}" for name in names)
    return (
        f"MERGE INTO {table.relation.sql()} AS {quote(alias)} USING ({incoming}) AS excluded ON {same}"
        f"{matched} WHEN NOT MATCHED THEN INSERT ({', '.join(names)}) VALUES ({values})"
    )


def _updated_on_conflict(
    tree: exp.Insert, table: TrackedTable, targets: list[TrackedColumn]
) -> list[TrackedColumn]:
    if str(tree.args.get("alternative")).upper() == "REPLACE":
        return targets
    pairs = tree.args["conflict"].expressions if tree.args.get("conflict") else ()
    return [table.column(column.name) for pair in pairs for column in pair.this.find_all(exp.Column)]


def _when_matched(
    tree: exp.Insert,
    conflict: exp.Expr,
    table: TrackedTable,
    alias: str,
    targets: list[TrackedColumn],
    state: TranslationState,
) -> str:
    def qualified(node: exp.Expr) -> exp.Expr:
        if isinstance(node, exp.Anonymous) and node.name.upper() == "VALUES" and node.expressions:
            return exp.column(node.expressions[0].name, "excluded", quoted=True)
        if isinstance(node, exp.Column) and not node.table and not node.parent_select:
            return exp.column(node.name, alias, quoted=True)
        return node

    values: rows.Assignments
    if conflict.expressions:
        values = rows.assignments(conflict.expressions, table, state, alias, in_turn=False)
    elif str(tree.args.get("alternative")).upper() == "REPLACE":
        values = {column: exp.column(column.name, "excluded", quoted=True) for column in targets}
    else:
        return ""
    where = conflict.args.get("where")
    guard = f" AND ({spell(where.this.transform(qualified))})" if where else ""
    pairs = (spell(rows.assignment(column, value.transform(qualified))) for column, value in values.items())
    return f" WHEN MATCHED{guard} THEN UPDATE SET {', '.join(pairs)}"


def _as_stored(column: TrackedColumn) -> str:
    known = column.type.this != Type.UNKNOWN
    return f"CAST({quote(column.name)} AS {spell(column.type)})" if known else quote(column.name)


def _is_first_of_its_key(key: Sequence[TrackedColumn]) -> str:
    names = [quote(column.name) for column in key]
    missing = " OR ".join(f"{name} IS NULL" for name in names)
    return f"({missing} OR row_number() OVER (PARTITION BY {', '.join(names)}) = 1)"
