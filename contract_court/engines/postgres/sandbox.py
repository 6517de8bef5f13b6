"""The sandbox protocol on a scratch Postgres, where nothing is translated.

It starts with one database that has the source's schema. Each rehearsal adds clones of it. A query runs in
the most migrated database that holds one of its inputs, with that database's functions, types and settings.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial

import psycopg
from sqlglot.errors import SqlglotError

from contract_court.engines.comparison import compare_tables
from contract_court.engines.differences import TableDiff
from contract_court.engines.pairing import pair_columns
from contract_court.engines.postgres import builds
from contract_court.engines.postgres.catalog import Catalog, CatalogRelation, Name
from contract_court.engines.postgres.clock import with_stopped_clock
from contract_court.engines.postgres.compare import PostgresDiffQueries
from contract_court.engines.postgres.connections import Rows, configure, describe
from contract_court.engines.postgres.database import QueryTimeoutError, ScratchDatabase
from contract_court.engines.postgres.errors import PostgresUnavailableError
from contract_court.engines.postgres.opening import open_database
from contract_court.engines.postgres.query_text import from_duckdb
from contract_court.engines.postgres.rehearsal import Migrate, Migrated, rehearse
from contract_court.engines.postgres.store import Store, column_definitions, type_names
from contract_court.engines.protocol import Failure, Sample, SandboxConfig
from contract_court.errors import CourtError
from contract_court.sql.relations import Column, Relation, Table, quote

# Classes of SQLSTATE: the server's resources, or an operator, ended the query.
_EXHAUSTED = ("53", "54", "57", "58", "XX")
_VIEWS_ON = """
    SELECT attname, ev_class FROM pg_depend JOIN pg_rewrite r ON r.oid = objid
    JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
    WHERE classid = 'pg_rewrite'::regclass AND refclassid = 'pg_class'::regclass AND refobjid = %s::oid
"""


def open_sandbox(config: SandboxConfig, source_url: str, scratch_url: str | None) -> "PostgresSandbox":
    """Raises PostgresUnavailableError if no fit server can be had."""
    with ExitStack() as opened:
        original, notes = opened.enter_context(open_database(config, source_url, scratch_url))
        return PostgresSandbox(config, original, notes, opened.pop_all())


class PostgresSandbox:
    """`original` is the database as the source has it. `notes` say where it is not quite the same."""

    dialect = "postgres"
    workers = 1

    def __init__(
        self, config: SandboxConfig, original: ScratchDatabase, notes: tuple[str, ...], opened: ExitStack
    ) -> None:
        self.original = original
        self.notes = notes
        self._config = config
        self._opened = opened
        self._store = Store()
        self._databases = [original]
        self._diffs: dict[object, TableDiff] = {}

    @property
    def engine(self) -> str:
        return f"postgres {self.original.site.server.version}"

    def relation(self, name: Name) -> Relation:
        return Relation(self._config.database, name.schema, name.name)

    def catalog(self) -> Mapping[Relation, str | None]:
        listed = self.original.catalog.relations.values()
        return dict.fromkeys(self._config.seeds) | {self.relation(r.name): r.query or None for r in listed}

    def columns(self, relation: Relation) -> tuple[Column, ...]:
        return tuple(each.column for each in self._readable(relation).attributes)

    def find(self, catalog: Catalog, relation: Relation) -> CatalogRelation | None:
        """Letter case counts only where it tells two relations apart."""
        if exact := catalog.by_name.get(Name(relation.schema, relation.name)):
            return exact
        wanted = relation.key[1:]
        return next(
            (r for n, r in catalog.by_name.items() if (n.schema.lower(), n.name.lower()) == wanted), None
        )

    def _readable(self, relation: Relation) -> CatalogRelation:
        found = self.find(self.original.catalog, relation)
        if found is None:
            raise PostgresUnavailableError(
                f"The seed {relation} is not in the source",
                remedy="Use --engine duckdb, which reads its file.",
            )
        if not self.original.is_readable(found):
            raise CourtError(
                f"{relation} can't be read: permission denied",
                file=self.original.site.source.url.shown,
                remedy="The role needs USAGE on its schema and SELECT on it.",
            )
        return found

    def load(self, relations: Collection[Relation], sample: Sample | None = None) -> Mapping[Relation, Table]:
        if sample:
            raise PostgresUnavailableError(
                "A sample would break foreign keys on Postgres",
                remedy="Leave out --sample, or use --engine duckdb.",
            )
        return {relation: self._load(self._readable(relation)) for relation in relations}

    def _load(self, found: CatalogRelation) -> Table:
        """A view is taken as it stands, since the role may be unable to read the tables beneath it."""
        if not found.is_view:
            return self.table(self.original, found)
        names = [each.name for each in found.attributes]
        with (
            self._reaching_the_server(),
            closing(self.original.site.source.copy_out(found.name, names)) as rows,
        ):
            columns = column_definitions(self.original, found.attributes)
            return self._store.add(self.original, *self._store.fill(self.original, columns, rows))

    def table(self, database: ScratchDatabase, found: CatalogRelation) -> Table:
        """A relation's rows as one of the databases has them."""
        with self._reaching_the_server():
            if not found.is_view:
                return self._store.own_table(database, found)
            listed = ", ".join(quote(each.name) for each in found.attributes)
            built = self.build_in(database, f"SELECT * FROM ({found.query}) AS view ({listed})", {})
        if isinstance(built, Failure):
            raise CourtError(f"The view {found.name} can't be read: {built.message}", remedy="Mend the view.")
        return built

    def beside(self, table: Table, others: Collection[Table]) -> Table:
        """A source table as the others' database has it, where its enums may have other labels."""
        stored, database = self._store[table], self._most_migrated((table, *others))
        found = database.catalog.relations.get(stored.oid)
        is_own = found and found.name == stored.name
        return (
            self.table(database, found)
            if found and is_own and found.attributes != stored.attributes
            else table
        )

    def views_on(self, table: Table) -> dict[str, set[Relation]]:
        """For each column of a source table, the views that Postgres would have to drop along with it."""
        stored, found = self._store[table], dict[str, set[Relation]]()
        with self._reaching_the_server():
            rows = stored.database.connection.execute(_VIEWS_ON, (stored.oid,)).fetchall()
        for column, oid in rows:
            if view := stored.database.catalog.relations.get(oid):
                found.setdefault(column, set()).add(self.relation(view.name))
        return found

    def rehearse(
        self, migrations: Sequence[Migrate], expected: Collection[int], named: bool
    ) -> list[Migrated]:
        """See `rehearsal.rehearse`. The original stays as it is, so there can be any number of these."""
        with self._reaching_the_server():
            for database in self._databases:
                database.close()
            done = rehearse(self.original, migrations, expected, named)
        for step in done:
            self._databases.append(step.after)
            self._store.note_clone(step.after, step.before, step.changed)
        return done

    def drop_clones(self) -> None:
        """Give up what the rehearsals so far have made. Each clone is as large as all the loaded rows."""
        clones, self._databases = self._databases[1:], [self.original]
        self._store.forget(clones)
        with self._reaching_the_server():
            for clone in clones:
                clone.close()
                self.original.site.server.drop_database(clone.name)

    def build(
        self, sql: str, inputs: Mapping[Relation, Table], dialect: str | None = None
    ) -> Table | Failure:
        database = self._most_migrated(inputs.values())
        if (dialect or self._config.dialect) != self.dialect:
            columns = [each for table in inputs.values() for each in self._store[table].attributes]
            try:
                sql = from_duckdb(sql, columns, type_names(database, columns))
            except SqlglotError as error:
                return Failure("unsupported", f"it has no Postgres spelling: {error}")
        return self.build_in(database, sql, inputs)

    def build_in(
        self, database: ScratchDatabase, sql: str, inputs: Mapping[Relation, Table]
    ) -> Table | Failure:
        try:
            result = self._store.new_name(database)
            tables = {relation: self._store.name_in(database, table) for relation, table in inputs.items()}
            places = {_place(relation, table, sql): table for relation, table in tables.items()}
            guarded = self._store.oids_in(database)
            query = with_stopped_clock(database.localised(sql.rstrip().removesuffix(";"), places))
            built = builds.build(database, result, query, places, database.model_settings(), guarded)
            made = self._store.add(database, result, built.rows)
            for relation, table in inputs.items():
                if built.scanned == tables[relation] and built.columns == [c.name for c in table.columns]:
                    self._store.note_copy(made, table)
            return made
        except builds.QueryRefusedError as error:
            return Failure("unsupported", str(error))
        except (psycopg.Error, QueryTimeoutError) as error:
            return self._failure(error)

    def assign(self, table: Table, types_of: Table) -> Table | Failure:
        database = self._most_migrated((table, types_of))
        try:
            return self._store.assign(database, table, types_of, database.model_settings())
        except (psycopg.Error, QueryTimeoutError) as error:
            return self._failure(error)

    def compare(
        self, before: Table, after: Table, renames: Mapping[str, str] | None = None, brief: bool = False
    ) -> TableDiff | Failure:
        """A model that only passes its source on differs as that does, so it is not compared again."""
        before, after = self._store.origin(before), self._store.origin(after)
        key = (before.handle, after.handle, frozenset((renames or {}).items()), brief)
        diff = self._diffs.get(key) or self._compare(before, after, renames, brief)
        if isinstance(diff, TableDiff):
            self._diffs[key] = diff
        return diff

    def _compare(
        self, before: Table, after: Table, renames: Mapping[str, str] | None, brief: bool
    ) -> TableDiff | Failure:
        pairs, shape = pair_columns(before, after, renames)
        if before.handle == after.handle and all(pair.before == pair.after for pair in pairs):
            return shape
        both = before, after
        database = self._most_migrated(both)
        try:
            names = [self._store.name_in(database, table).sql for table in both]
            queries = PostgresDiffQueries(
                partial(self._rows, database), pairs, [self._store[t] for t in both], names
            )
            shape = replace(shape, retyped=(*shape.retyped, *queries.retypes(pairs)))
            diff = compare_tables(pairs, shape, queries, brief=brief)
            differing = {column.name for column in diff.columns}
            return replace(
                diff, noisy=(*diff.noisy, *queries.rescaled([p for p in pairs if p.name not in differing]))
            )
        except (psycopg.Error, QueryTimeoutError) as error:
            # The queries are ours, so whatever went wrong says nothing about the model.
            failure = self._failure(error)
            return failure if failure.kind == "limit" else replace(failure, kind="unsupported")

    def _rows(self, database: ScratchDatabase, sql: str) -> Rows:
        """A timestamp without a zone is compared with one that has a zone as the database would."""
        connection = database.connection
        with database.site.time_limit(connection), connection.transaction():
            configure(connection, {"TimeZone": database.settings.get("TimeZone", "UTC")}, local=True)
            return connection.execute(sql).fetchall()

    def fetch(self, table: Table, limit: int) -> list[tuple[object, ...]]:
        stored = self._store[table]
        with self._reaching_the_server():
            return stored.database.connection.execute(f"TABLE {stored.name.sql} LIMIT {limit:d}").fetchall()

    def batches(self, table: Table, size: int) -> Iterator[list[tuple[object, ...]]]:
        stored = self._store[table]
        connection = stored.database.connection
        with self._reaching_the_server(), connection.transaction(), connection.cursor("batches") as rows:
            rows.execute(f"TABLE {stored.name.sql}")
            while batch := rows.fetchmany(size):
                yield batch

    def drop(self, tables: Collection[Table]) -> None:
        with self._reaching_the_server():
            for table in tables:
                self._store.drop(table)

    def close(self) -> None:
        with self._opened:
            self.original.site.watchdog.stop()
            for database in self._databases:
                database.close()

    def _most_migrated(self, tables: Collection[Table]) -> ScratchDatabase:
        homes = (self._store[table].database for table in tables)
        return max(homes, key=lambda database: database.depth, default=self.original)

    def _failure(self, error: psycopg.Error | QueryTimeoutError) -> Failure:
        if isinstance(error, QueryTimeoutError):
            return Failure(
                "limit", f"the query ran longer than {self._config.query_seconds:g} s (query_seconds)"
            )
        if error.sqlstate is None or error.sqlstate.startswith(_EXHAUSTED):
            return Failure("limit", describe(error))
        return Failure("unsupported" if error.sqlstate in ("42501", "2BP01") else "error", describe(error))

    @contextmanager
    def _reaching_the_server(self) -> Iterator[None]:
        try:
            yield
        except (psycopg.Error, QueryTimeoutError) as error:
            raise CourtError(
                f"The scratch server failed: {self._failure(error).message}",
                remedy="Check its disk and memory, and run this again.",
            ) from error


def _place(relation: Relation, table: Name, sql: str) -> Name:
    """The name by which the query asks for an input. Postgres folds one that has no quotes to lower case."""
    if relation.key[1:] == (table.schema.lower(), table.name.lower()):
        return table
    return Name(*(part if quote(part) in sql else part.lower() for part in (relation.schema, relation.name)))
