"""One database on the scratch server: the source's schema, and the rows that were needed so far."""

import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial

import psycopg

from contract_court.engines.postgres.catalog import (
    STORE,
    USER_SCHEMA,
    Catalog,
    CatalogRelation,
    Name,
    read_catalog,
)
from contract_court.engines.postgres.clock import clock_functions, with_stopped_clock
from contract_court.engines.postgres.connections import (
    EXACT_TEXT,
    REPEATABLE,
    Connection,
    configure,
    connect,
    describe,
)
from contract_court.engines.postgres.errors import PostgresUnavailableError
from contract_court.engines.postgres.query_text import without_database
from contract_court.engines.postgres.schema import SchemaGaps
from contract_court.engines.postgres.scratch_server import ScratchServer
from contract_court.engines.postgres.source import PostgresSource
from contract_court.engines.protocol import SandboxConfig
from contract_court.engines.watchdog import Watchdog
from contract_court.errors import CourtError
from contract_court.sql.lexer import statements
from contract_court.sql.relations import quote

# A trigger that always fires, or a check that old rows may break, is lifted while the rows are loaded.
_HINDRANCES = """
    SELECT format('DISABLE TRIGGER %%I', tgname),
        format('ENABLE %%s TRIGGER %%I', CASE tgenabled WHEN 'A' THEN 'ALWAYS' ELSE 'REPLICA' END, tgname)
    FROM pg_trigger WHERE tgrelid = %(table)s AND tgenabled IN ('A', 'R')
    UNION ALL
    SELECT format('DROP CONSTRAINT %%I', conname),
        format('ADD CONSTRAINT %%I %%s', conname, pg_get_constraintdef(oid))
    FROM pg_constraint WHERE conrelid = %(table)s AND contype = 'c' AND NOT convalidated AND coninhcount = 0
"""
_SEQUENCES = """
    SELECT s.seqrelid, attname FROM pg_attribute
    LEFT JOIN pg_attrdef d ON adrelid = attrelid AND adnum = attnum
    JOIN pg_sequence s ON s.seqincrement > 0 AND (
        s.seqrelid = pg_get_serial_sequence(attrelid::regclass::text, attname)::regclass OR s.seqrelid IN (
            SELECT refobjid FROM pg_depend WHERE classid = 'pg_attrdef'::regclass AND objid = d.oid))
    WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped AND atttypid = ANY ('{int2,int4,int8}'::regtype[])
"""
_FUNCTIONS = f"""
    SELECT pg_get_functiondef(p.oid), prosrc FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
    JOIN pg_language l ON l.oid = prolang
    WHERE lanname IN ('sql', 'plpgsql') AND prorettype <> 'trigger'::regtype AND {USER_SCHEMA}
      AND pg_has_role(proowner, 'USAGE')
"""
_UNCHECKED = "SET LOCAL check_function_bodies = off"
_CREATES_FUNCTION = re.compile(r"CREATE\s+(OR\s+REPLACE\s+)?(FUNCTION|AGGREGATE|SCHEMA)\b", re.IGNORECASE)


class QueryTimeoutError(Exception):
    """A statement ran longer than `query_seconds`, and its session was ended."""


@dataclass(frozen=True)
class Site:
    """What all databases of one sandbox share."""

    source: PostgresSource
    server: ScratchServer
    watchdog: Watchdog
    config: SandboxConfig
    sorts_otherwise: bool = False  # than the source, whose locale the server lacks

    @contextmanager
    def time_limit(self, connection: Connection) -> Iterator[None]:
        began = time.monotonic()
        with self.watchdog.watching(partial(self.server.terminate, connection.info.backend_pid)):
            try:
                if self.watchdog.stopped:
                    raise QueryTimeoutError
                yield
            except psycopg.OperationalError as error:
                if connection.broken and time.monotonic() - began >= self.config.query_seconds:
                    raise QueryTimeoutError from error
                raise


@dataclass(eq=False)
class ScratchDatabase:
    """`settings` are those that the source gives a session, as the migrations so far have left them.

    `loaded` holds the oids of the tables that have their rows. Any other is as the source has it, but empty.
    `depth` counts the clones between this database and the first.
    """

    site: Site
    name: str
    settings: Mapping[str, str]
    catalog: Catalog = field(default_factory=Catalog)
    gaps: SchemaGaps = field(default_factory=SchemaGaps)
    loaded: set[int] = field(default_factory=set)
    depth: int = 0
    _connection: Connection | None = None
    _undo_edits: str | None = None

    @property
    def conninfo(self) -> str:
        return self.site.server.conninfo(self.name)

    @property
    def connection(self) -> Connection:
        """Our own session, in which values are written exactly and names in full."""
        if self._connection is None or self._connection.closed:
            self._connection = connect(self.conninfo)
            ours = {"default_transaction_read_only": "off", "idle_session_timeout": "0", "work_mem": "64MB"}
            configure(self._connection, EXACT_TEXT | REPEATABLE | ours)
        return self._connection

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def refresh_catalog(self) -> None:
        self.catalog = read_catalog(self.connection)

    def model_settings(self) -> dict[str, str]:
        path = ", ".join(map(quote, self.site.config.search_path))
        return {**self.settings, **({"search_path": path} if path else {})}

    def localised(self, sql: str, names: Iterable[Name] = ()) -> str:
        """The SQL without the name of the source's database. `names` are further tables that it may read."""
        config = self.site.config
        databases = {name.lower() for name in (config.database, self.site.source.database, *config.databases)}
        if not any(name in sql.lower() for name in databases):
            return sql
        known = (*names, *self.catalog.by_name, *self.catalog.functions, *self.site.source.relations)
        return without_database(sql, databases, {name.schema.lower() for name in known})

    def create_project_functions(self) -> None:
        """As dbt does before it builds. One that can't be made shows as the error of its caller."""
        for sql in (each for text in self.site.config.preamble for each in statements(text, "postgres")):
            if _CREATES_FUNCTION.match(sql):
                qualified = re.match(r'(?i)[A-Z ]+"[^"]+"\."([^"]+)"\.', sql)
                homes = [Name(qualified[1] if qualified else self.site.config.schema, "")]
                with suppress(psycopg.ProgrammingError), self.connection.transaction():
                    self.connection.execute(
                        f"CREATE SCHEMA IF NOT EXISTS {quote(homes[0].schema)}; {_UNCHECKED}"
                    )
                    configure(self.connection, self.model_settings(), local=True)
                    self.connection.execute(self.localised(sql, homes), binary=True)

    def open_store(self) -> None:
        """Make room for built tables, and give the stored functions the edits that a model's SQL gets."""
        if self._undo_edits is not None:
            return
        if self.depth:
            self.create_project_functions()
        stored = self.connection.execute(_FUNCTIONS).fetchall()
        edits = {
            whole: with_stopped_clock(self.localised(body)).join(whole.rsplit(body, 1))
            for whole, body in stored
            if body
        }
        edits = {whole: edited for whole, edited in edits.items() if edited != whole}
        ours = [f"CREATE SCHEMA {STORE}", *clock_functions(self.site.config.instant)]
        self.connection.execute(";".join([_UNCHECKED, *ours, *edits.values()]))
        self._undo_edits = ";".join([_UNCHECKED, *edits])

    def clone(self) -> "ScratchDatabase":
        """A copy without anything of ours, whose counts of reads and writes are at zero."""
        self.close()
        name = self.site.server.clone_database(self.name)
        copy = ScratchDatabase(
            self.site, name, self.settings, self.catalog, self.gaps, set(self.loaded), self.depth + 1
        )
        if self._undo_edits is not None:
            copy.connection.execute(f"{self._undo_edits}; DROP SCHEMA {STORE} CASCADE")
        return copy

    def load(self, oids: Iterable[int]) -> None:
        """Give these relations, and all beneath them, the source's rows. An unreadable one stays empty."""
        for oid in (oid for oid in sorted(oids) if oid not in self.loaded):
            relation = self.catalog.relations[oid]
            if problem := self.gaps.untyped.get(relation.name):
                raise PostgresUnavailableError(
                    f"{relation.name} can't be copied to the scratch server: {problem}. "
                    f"{self.gaps.about_extensions()}".strip(),
                    remedy="Give a server that has what it needs as --scratch-url, or use --engine duckdb.",
                )
            self.load(self.catalog.children.get(oid, ()))
            if relation.kind == "m":
                self.load(self.catalog.beneath([oid]) - {oid})
                self.refresh(relation)
            elif relation.kind == "r" and self.is_readable(relation):
                self._copy_in(relation)
            self.loaded.add(oid)

    def is_readable(self, relation: CatalogRelation) -> bool:
        source = self.site.source
        return relation.name in source.relations and source.is_readable(relation.name)

    def unreadable_tables(self) -> dict[int, Name]:
        """The source's tables that stay empty here."""
        theirs = self.site.source.relations
        tables = (r for r in self.catalog.relations.values() if r.kind == "r" and r.name in theirs)
        return {table.oid: table.name for table in tables if not self.is_readable(table)}

    def refresh(self, view: CatalogRelation) -> None:
        """A materialized view that can't be filled shows as the error of whatever reads it."""
        connection = self.connection
        with (
            suppress(psycopg.Error, QueryTimeoutError),
            self.site.time_limit(connection),
            connection.transaction(),
        ):
            configure(connection, self.settings, local=True)
            connection.execute(f"REFRESH MATERIALIZED VIEW {view.name.sql}")

    def _copy_in(self, table: CatalogRelation) -> None:
        connection, name = self.connection, table.name.sql
        columns = [each.name for each in table.attributes if not each.is_generated]
        if not columns:
            return
        try:
            # After a migration, a check or an index may call its code.
            with self.site.time_limit(connection) if self.depth else nullcontext(), connection.transaction():
                # Checks and indexes may call functions that count on the search path.
                loading = {"session_replication_role": "replica", "search_path": self.settings["search_path"]}
                hindrances = connection.execute(_HINDRANCES, {"table": table.oid}).fetchall()
                for lift, _ in hindrances:
                    connection.execute(f"ALTER TABLE {name} {lift}")
                # An extension may have filled a table of its own.
                if connection.execute(f"SELECT FROM ONLY {name} LIMIT 1").fetchall():
                    raise psycopg.Rollback
                configure(connection, loading, local=True)
                with closing(self.site.source.copy_out(table.name, columns)) as rows:
                    copy_in(connection, f"{name} ({', '.join(map(quote, columns))})", rows)
                for _, put_back in hindrances:
                    connection.execute(f"ALTER TABLE {name} {put_back}")
                self._advance_sequences(table)
        except psycopg.Error as error:
            raise CourtError(
                f"The rows of {table.name} can't be loaded on the scratch server: {describe(error)}",
                remedy="Check the scratch server's disk, or use --engine duckdb.",
            ) from error

    def _advance_sequences(self, table: CatalogRelation) -> None:
        """A role with only SELECT on tables can't see where a sequence stands, but the rows show it."""
        for sequence, column in self.connection.execute(_SEQUENCES, (table.oid,)).fetchall():
            self.connection.execute(
                "SELECT setval(seqrelid, top) FROM pg_sequence, "
                f"(SELECT max({quote(column)}) FROM {table.name.sql}) AS t (top) WHERE seqrelid = {sequence} "
                "AND top BETWEEN coalesce(pg_sequence_last_value(seqrelid), seqstart) AND seqmax"
            )


def copy_in(connection: Connection, target: str, blocks: Iterable[bytes]) -> int:
    """Fill a table from COPY's text format. Gives the number of rows."""
    cursor = connection.cursor()
    with cursor.copy(f"COPY {target} FROM STDIN") as copy:
        for block in blocks:
            copy.write(block)
    return cursor.rowcount
