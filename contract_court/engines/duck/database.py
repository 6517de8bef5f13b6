"""One in-memory DuckDB that can be cut off from the world, and the threads that query it."""

import os
import re
import secrets
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from typing import Any

import duckdb

from contract_court.engines.duck.clock import stopped_clock
from contract_court.engines.protocol import Failure, SandboxConfig
from contract_court.engines.scratch import Scratch
from contract_court.engines.watchdog import Watchdog
from contract_court.errors import CourtError
from contract_court.sql.relations import Column, Relation, Table, literal, quote

Rows = list[tuple[Any, ...]]

# The profile's settings that alter results. The others name files, hosts or resources, and are ours to set.
_MEANINGFUL_SETTINGS = (
    "timezone",
    "calendar",
    "default_collation",
    "default_null_order",
    "null_order",
    "default_order",
    "integer_division",
    "ieee_floating_point_ops",
    "error_on_division_by_zero",
    "old_implicit_casting",
    "order_by_non_integer_literal",
    "preserve_identifier_case",
    "scalar_subquery_error_on_multiple_rows",
    "lambda_syntax",
    "pivot_limit",
    "max_expression_depth",
)
_COLLATED = re.compile(
    r'(?:\(|, )(?:(?P<bare>[^\s"(]+)|"(?P<quoted>(?:[^"]|"")*)") VARCHAR COLLATE (?P<collation>[\w."]+)'
)
_OUT_OF_REACH = (duckdb.PermissionException, duckdb.InternalException, duckdb.FatalException)
_EXHAUSTED = (duckdb.OutOfMemoryException, duckdb.IOException)


def meaningful_settings(config: SandboxConfig) -> dict[str, str]:
    return {name: value for name, value in config.settings.items() if name.lower() in _MEANINGFUL_SETTINGS}


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Database:
    def __init__(self, config: SandboxConfig) -> None:
        self.config = config
        self.home = config.database or "memory"
        self.scratch = Scratch()
        self.spill = self.scratch.path / "spill"
        self.spill.mkdir()
        # No SQL of the user's can name a stored table, so none can alter the baseline.
        self._store = f"store_{secrets.token_hex(8)}"
        self._serial = count()
        self._local = threading.local()
        self._watchdog = Watchdog(config.query_seconds)
        self._pool = ThreadPoolExecutor(cores())
        self.connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "allow_persistent_secrets": False,
                "python_enable_replacements": False,
                "temp_directory": str(self.spill),
            }
        )
        try:
            self._configure()
        except duckdb.Error as error:
            self.close()
            raise CourtError(
                f"DuckDB refused a setting: {self.describe(error)}",
                remedy="Check memory_limit (such as 4GB) and the settings in profiles.yml.",
            ) from error

    def _configure(self) -> None:
        settings = meaningful_settings(self.config)
        if self.config.memory_limit:
            settings["memory_limit"] = self.config.memory_limit
        for name, value in settings.items():
            self.connection.execute(f"SET GLOBAL {name} = {literal(value)}")
        self.connection.execute(
            f"CREATE SCHEMA memory.{self._store};"
            f"ATTACH IF NOT EXISTS ':memory:' AS {quote(self.home)}; USE {quote(self.home)}.main"
        )

    def seal(self) -> None:
        """Stop the clock, and shut out files, the network and any further change of settings.

        One thread per query makes ties and float sums repeat; the cores are used by running several queries.
        """
        self.connection.execute(
            stopped_clock(self.config.instant)
            + "SET threads = 1; SET enable_external_access = false; SET lock_configuration = true"
        )

    @property
    def cursor(self) -> duckdb.DuckDBPyConnection:
        cursor: duckdb.DuckDBPyConnection | None = getattr(self._local, "cursor", None)
        if cursor is None:
            cursor = self._local.cursor = self.connection.cursor()
            cursor.execute(f"USE {quote(self.home)}.main")
        return cursor

    @contextmanager
    def searching(self, schemas: Sequence[str]) -> Iterator[None]:
        """Look for bare table names in these schemas. `main` stays on the path, for the stopped clock."""
        if not schemas:
            yield
            return
        path = ",".join(f"{quote(self.home)}.{quote(schema)}" for schema in (*schemas, "main"))
        self.cursor.execute(f"SET search_path = {literal(path)}")
        try:
            yield
        finally:
            self.cursor.execute(f"USE {quote(self.home)}.main")

    def run(self, sql: str | duckdb.Statement) -> Rows:
        """Run a statement that may take long, within the time limit."""
        cursor = self.cursor
        with self._watchdog.watching(cursor.interrupt):
            if self._watchdog.stopped:
                raise duckdb.InterruptException("The sandbox is closing")
            return cursor.execute(sql).fetchall()

    def run_together(self, queries: Sequence[str]) -> list[Rows]:
        return list(self._pool.map(self.run, queries))

    def parse(self, sql: str) -> duckdb.Statement:
        """Exactly one statement, by DuckDB's own parser, so that none can ride along with another."""
        statements = self.cursor.extract_statements(sql)
        if len(statements) != 1:
            raise duckdb.PermissionException(f"expected one statement and found {len(statements)}")
        return statements[0]

    def new_name(self) -> str:
        return f"{self._store}_{next(self._serial)}"

    def new_handle(self) -> str:
        return f"memory.{self._store}.{self.new_name()}"

    def store(self, query: str, collated: bool = True) -> Table:
        handle = self.new_handle()
        counted = self.run(self.parse(f"CREATE TABLE {handle} AS\n{query}"))
        # A PIVOT that finds its columns in the data runs as several statements, and gives no count.
        ((rows,),) = counted or self.run(f"SELECT count(*) FROM {handle}")
        return self.table(handle, rows, collated)

    def adopt(self, relation: Relation, collated: bool = True) -> Table:
        """Store a table that is there already, by giving it a name that only we know."""
        hidden = replace(relation, name=self.new_name())
        ((rows,),) = self.run(f"SELECT count(*) FROM {relation.sql()}")
        self.run(f"ALTER TABLE {relation.sql()} RENAME TO {hidden.name}")
        return self.table(hidden.sql(), rows, collated)

    def table(self, handle: str, rows: int, collated: bool = True) -> Table:
        """Pass `collated=False` where no column can have a collation, as looking for them takes longer."""
        collations = self._collations(handle) if collated else {}
        description = self.cursor.execute(f"FROM {handle} LIMIT 0").description
        columns = (Column(name, str(type_), collations.get(name, "")) for name, type_, *_ in description)
        return Table(handle, tuple(columns), rows)

    def _collations(self, handle: str) -> dict[str, str]:
        """DuckDB shows them in a table's definition alone."""
        name = literal(handle.rpartition(".")[2].strip('"'))
        return {
            match["bare"] or match["quoted"].replace('""', '"'): match["collation"].replace('"', "").lower()
            for (definition,) in self.run(f"SELECT sql FROM duckdb_tables() WHERE table_name = {name}")
            for match in _COLLATED.finditer(definition)
        }

    def describe(self, error: duckdb.Error) -> str:
        """The error without its excerpt of SQL, and without names that mean nothing to the user."""
        if isinstance(error, duckdb.InterruptException):
            return f"the query ran longer than {self.config.query_seconds:g} s (query_seconds)"
        text = re.split(
            r"\n+(?:LINE \d+:|Did you mean|Possible solutions|\tCandidate functions)", str(error)
        )[0]
        return " ".join(re.sub(rf"(memory\.)?{self._store}[\w.]*", "sandbox", text).split())

    def failure(self, error: duckdb.Error) -> Failure:
        if isinstance(error, (duckdb.InterruptException, *_EXHAUSTED)):
            return Failure("limit", self.describe(error))
        return Failure("unsupported" if isinstance(error, _OUT_OF_REACH) else "error", self.describe(error))

    def close(self) -> None:
        self._watchdog.stop()
        self._pool.shutdown(cancel_futures=True)
        while True:
            try:
                self.connection.close()
                break
            except duckdb.ResourceInUseException:
                # Another thread is in a short call that the watchdog doesn't watch, such as dropping a view.
                time.sleep(0.005)
        self.scratch.close()
