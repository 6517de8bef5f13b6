"""Creating, renaming and dropping tables, views and schemas."""

from collections.abc import Sequence

from sqlglot import exp

from contract_court.errors import MigrationError
from contract_court.migrations.translation import (
    columns,
    constraints,
    copies,
    expressions,
    partitions,
    screening,
    views,
)
from contract_court.migrations.translation.added_constraints import AddedForeignKey
from contract_court.migrations.translation.bodies import words_of
from contract_court.migrations.translation.cursor import Cursor
from contract_court.migrations.translation.definitions import (
    EXCLUSION,
    INDEX,
    TABLE_CONSTRAINT,
    column_definition,
    constraint,
)
from contract_court.migrations.translation.gaps import Reach
from contract_court.migrations.translation.namespace import DEFAULT_SCHEMAS, TEMPORARY_SCHEMA
from contract_court.migrations.translation.passed_over import OUR_LIMIT
from contract_court.migrations.translation.state import TranslationState
from contract_court.migrations.translation.tracked import EMPTY, TrackedColumn, TrackedTable
from contract_court.sql.dialects import traits
from contract_court.sql.relations import Relation, quote

_CLONES = ("CLONE", "DEEP CLONE", "SHALLOW CLONE", "COPY")


def create(cursor: Cursor, state: TranslationState, *, replace: bool, temporary: bool, is_view: bool) -> None:
    optional, name = cursor.accept("IF NOT EXISTS"), cursor.dotted()
    relation = state.names.place([TEMPORARY_SCHEMA, name[-1]] if temporary else name)
    existing = state.names.if_exists(name, state.line) if (optional or replace) and not temporary else None
    if optional and (existing or relation in state.names.relations):
        return
    table = TrackedTable(existing.relation if existing else relation, [], is_view=is_view)
    cursor.accept("COPY GRANTS")
    if cursor.accept("PARTITION OF"):
        parent = state.names.table(cursor.dotted())
        _create_like(state, table, parent, replace, with_rows=False)
        partitions.link(state, table, parent)
        return
    if kind := cursor.accept("LIKE", "( LIKE", *_CLONES):
        _create_like(state, table, state.names.table(cursor.dotted()), replace, with_rows=kind in _CLONES)
        cursor.until(",", "AT", "BEFORE", "VERSION", "TIMESTAMP", "FOR", ")")
        cursor.accept(")")
        cursor.finish()
        return
    listed = cursor.group().items() if cursor.at("(") and not cursor.at("( SELECT") else []
    parents = _parents(cursor.until("AS", "SELECT", "( SELECT"), state)
    if parents:
        _create_like(state, table, parents[0], replace, with_rows=False)
        for parent in parents:
            partitions.link(state, table, parent)
        for item in (item for item in listed if not item.done and not item.matches(TABLE_CONSTRAINT)):
            if not table.find((written := column_definition(item)).name):
                columns.add(state, table, written)
    elif cursor.done:
        _create_empty(state, table, listed, replace)
    else:
        cursor.accept("AS")
        sql = cursor.until("WITH NO DATA", "WITH DATA", "WITH NO SCHEMA").text()
        tree = expressions.parse(sql, state.dialect)
        screening.require_translatable(sql, tree, state)
        for blind_spot_kind, reason in dict.fromkeys(screening.approximations(sql, tree, state)):
            state.add_gap(blind_spot_kind, str(table.relation), reason, Reach({table.relation}))
        with views.reading_fresh_views(state, set() if is_view else words_of(sql)):
            _create_from_query(cursor, state, table, expressions.query(sql, state), listed, replace)
        if is_view:
            state.names.views[table.relation] = sql
            views.record_stale_reads(state, table.relation, words_of(sql))


def _create_from_query(
    cursor: Cursor,
    state: TranslationState,
    table: TrackedTable,
    query: exp.Expr,
    listed: list[Cursor],
    replace: bool,
) -> None:
    table.from_query = True
    if cursor.accept("WITH NO DATA", "WITH DATA", "WITH NO SCHEMA BINDING") == "WITH NO DATA":
        query = expressions.all_of(query, "empty").limit(0)
    cursor.finish()
    if listed and len(listed[0].ahead) > 1 and not table.is_view:
        _create_empty(state, table, listed, replace)
        copies.follow_insert(state, table, table.columns, query)
        state.run(f"INSERT INTO {table.relation.sql()} {expressions.spell(query)}", table)
        state.unverified[table] = state.line
    else:
        create_as(state, table, query, replace, [item.name() for item in listed])


def create_as(
    state: TranslationState,
    table: TrackedTable,
    query: exp.Expr,
    replace: bool = False,
    names: Sequence[str] = (),
) -> None:
    table.from_query = True
    copies.follow_creation(state, table, query)
    for column, name in zip(table.columns, names, strict=False):
        column.name = name
    listed = f" ({', '.join(map(quote, names))})" if names else ""
    state.run(f"{_register(state, table, replace)}{listed} AS {expressions.spell(query)}", table)


def drop_listed(cursor: Cursor, state: TranslationState, is_view: bool) -> None:
    optional = cursor.accept("IF EXISTS")
    cascades, dropped = False, []
    for item in cursor.items():
        name = item.dotted()
        cascades = item.accept("CASCADE", "RESTRICT", "PURGE") == "CASCADE"
        item.finish()
        if table := state.names.if_exists(name, state.line) if optional else state.names.table(name):
            table.is_view |= is_view
            dropped.append(table)
        else:
            state.note(f"the source has no {'.'.join(name)}, so IF EXISTS leaves it out.")
    for table in dropped:
        state.forget(table.relation)
    for table in dict.fromkeys(dropped):
        if cascades:
            views.drop_readers(state, table.relation)
        views.require_unread(state, table, None, "drop")
        if is_view and table.relation in state.names.source.built_by_dbt:
            state.note(
                f"dbt's next run makes the view {table.relation} again, so dropping it is passed over."
            )
        else:
            drop(state, table)


def drop(state: TranslationState, table: TrackedTable) -> None:
    state.run(f"DROP {table.kind} {table.relation.sql()}", table)
    state.forget(table.relation)
    _forget(state, table)


def drop_temporary(state: TranslationState) -> None:
    for table in state.names.tracked:
        if table.relation.schema == TEMPORARY_SCHEMA:
            drop(state, table)


def rename_listed(cursor: Cursor, state: TranslationState) -> None:
    """MySQL's `RENAME TABLE a TO b, c TO a`."""
    for item in cursor.items():
        table = state.names.table(item.dotted())
        item.expect("TO")
        rename(state, table, item.dotted())
        item.finish()


def rename(state: TranslationState, table: TrackedTable, name: Sequence[str]) -> None:
    _move(state, table, state.names.place(name, beside=table.relation))


def swap(state: TranslationState, one: TrackedTable, other: TrackedTable) -> None:
    first, second = one.relation, other.relation
    _move(state, one, Relation(first.database, first.schema, f"{first.name}__swapped"))
    _move(state, other, first)
    _move(state, one, second)


def drop_schema(cursor: Cursor, state: TranslationState) -> None:
    optional = cursor.accept("IF EXISTS")
    name = cursor.dotted()
    cascades = cursor.accept("CASCADE", "RESTRICT") == "CASCADE" or traits(state.dialect).drop_schema_cascades
    cursor.finish()
    for table in _tables_in(state, name, required=cascades and not optional):
        if not cascades:
            raise MigrationError(
                f"The schema {name[-1]} still holds {table.relation}", remedy="Drop it first."
            )
        drop(state, table)


def replace_schema(cursor: Cursor, state: TranslationState) -> None:
    """CREATE OR REPLACE SCHEMA drops all that the old one held."""
    cursor.expect("SCHEMA")
    name = cursor.dotted()
    cursor.finish()
    for table in _tables_in(state, name, required=False):
        drop(state, table)
    state.names.new_schemas.add(name[-1].lower())


def rename_schema(cursor: Cursor, state: TranslationState) -> None:
    optional = cursor.accept("IF EXISTS")
    old = cursor.dotted()
    cursor.expect("RENAME TO")
    name = cursor.dotted()[-1]
    cursor.finish()
    for table in _tables_in(state, old, required=not optional):
        rename(state, table, [name, table.relation.name])


def restore_column_order(state: TranslationState) -> None:
    """Honour FIRST and AFTER. It comes last because copying a table sheds its defaults."""
    for table in state.names.tracked:
        if table.reordered and not table.opaque:
            name, order = table.relation.sql(), ", ".join(quote(column.name) for column in table.columns)
            state.run(f"CREATE OR REPLACE TABLE {name} AS SELECT {order} FROM {name}", table)


def _create_empty(state: TranslationState, table: TrackedTable, items: list[Cursor], replace: bool) -> None:
    written, keys = [], []
    for item in items:
        if item.matches(EXCLUSION):
            continue
        if item.matches(TABLE_CONSTRAINT):
            keys.append(constraint(item))
            item.finish()
        elif not item.matches(INDEX):
            written.append(column_definition(item))
    if not written:
        raise MigrationError(f"{table.relation} has no columns", remedy="List them, or add AS and a query.")
    declarations = [columns.declare(state, table, column) for column in written]
    state.run(f"{_register(state, table, replace)} ({', '.join(declarations)})", table)
    for column in written:
        columns.complete(state, table, column)
    for key in keys:
        constraints.add(state, table, key)


def _create_like(
    state: TranslationState, table: TrackedTable, model: TrackedTable, replace: bool, with_rows: bool
) -> None:
    table.from_query = with_rows
    table.opaque, table.copy_of = model.opaque, model.source if with_rows else None
    table.columns = [
        TrackedColumn(column.name, column.type, derivation=column.derivation if with_rows else EMPTY)
        for column in model.columns
    ]
    order = "*" if model.opaque else ", ".join(quote(column.name) for column in model.columns)
    rows = f"SELECT {order} FROM {model.relation.sql()}{'' if with_rows else ' WHERE FALSE'}"
    state.run(f"{_register(state, table, replace)} AS {rows}", table)


def _register(state: TranslationState, table: TrackedTable, replace: bool) -> str:
    """Track a new table, and give the opening words of the statement that creates it."""
    if replace and table.relation in state.names.relations:
        _forget(state, state.names.at(table.relation))
    state.names.add(table)
    return f"CREATE {'OR REPLACE ' * replace}{table.kind} {table.relation.sql()}"


def _parents(options: Cursor, state: TranslationState) -> list[TrackedTable]:
    """The tables that a new one inherits from. Storage options change no values, but a location does."""
    options.until("INHERITS", "LOCATION")
    if options.at("LOCATION"):
        raise MigrationError(
            "A table with LOCATION holds rows from elsewhere, which can't be simulated", remedy=OUR_LIMIT
        )
    listed = options.group().items() if options.accept("INHERITS") else []
    return [state.names.table(item.dotted()) for item in listed]


def _move(state: TranslationState, table: TrackedTable, target: Relation) -> None:
    old = table.relation
    if old.parts == target.parts:
        raise MigrationError(f"{old} would keep its name", remedy="Check that the source has the new schema.")
    state.writes.add(old)
    state.names.remove(table)
    table.relation = target
    state.names.add(table)
    state.objects = state.objects.renamed({old: target})
    for reach in (state.changed, *(gap.reach for gap in state.gaps)):
        reach.copy_table(old, target)
    state.moved.add(old)
    if old.key[:2] == target.key[:2]:
        state.run(f"ALTER {table.kind} {old.sql()} RENAME TO {quote(target.name)}", table)
    else:
        # DuckDB can't move a table between schemas.
        state.run(f"CREATE TABLE {target.sql()} AS SELECT * FROM {old.sql()}", table)
        state.run(f"DROP {table.kind} {old.sql()}")
        table.is_view = False


def _forget(state: TranslationState, table: TrackedTable) -> None:
    state.names.remove(table)
    if table.origin or table.gains_or_loses_rows:
        state.changed.add(table.relation)
    for other in state.names.tracked:
        other.constraints = [
            added
            for added in other.constraints
            if not (isinstance(added, AddedForeignKey) and added.parent is table)
        ]


def _tables_in(state: TranslationState, name: Sequence[str], required: bool) -> list[TrackedTable]:
    """A schema that the source lacks may be production's name for one that it has."""
    names, schema = state.names, name[-1].lower()
    if schema not in names.new_schemas and all(
        relation.key[1] != schema for relation in names.source.catalog
    ):
        if required or schema in DEFAULT_SCHEMAS:
            raise MigrationError(
                f"The source has no schema {name[-1]}", remedy="Check that --source is right."
            )
        state.note(f"the source has no tables in a schema {name[-1]}.")
    inside = [relation for relation in names.relations if relation.key[1] == schema]
    database = names.place([*name, "_"]).key[0]
    return [names.at(relation) for relation in [r for r in inside if r.key[0] == database] or inside]
