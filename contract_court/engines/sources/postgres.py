"""A Postgres database as a source, read in one read-only, repeatable-read transaction."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import duckdb
from adbc_driver_manager import Error as DriverError
from adbc_driver_postgresql import dbapi
from duckdb import DuckDBPyConnection
from sqlglot import exp

from contract_court.engines.postgres.errors import with_kind
from contract_court.engines.protocol import Failure, SandboxConfig
from contract_court.engines.sources import postgres_catalog
from contract_court.engines.sources.postgres_objects import read_objects
from contract_court.engines.sources.postgres_types import (
    PostgresColumn,
    declared_decimal,
    fitted_decimal,
    plain_type,
)
from contract_court.engines.sources.postgres_url import PostgresUrl
from contract_court.engines.sources.reader import Constraints
from contract_court.engines.sources.schema_objects import SchemaObjects
from contract_court.engines.transpile import parse_query, transpile, transpile_query
from contract_court.errors import CourtError
from contract_court.sql.relations import Column, Relation, quote

_STREAM = "court_postgres_stream"
_SETTINGS = {
    # Values must be spelt alike on every server, and names in full.
    "DateStyle": "ISO, YMD",
    "IntervalStyle": "postgres",
    "TimeZone": "UTC",
    "extra_float_digits": "3",
    "search_path": "pg_catalog",
    # Each reading gives the rows in the same order.
    "max_parallel_workers_per_gather": "0",
    "synchronize_seqscans": "off",
    # A table that a running migration has locked is an error, not an endless wait.
    "lock_timeout": "30s",
}


def _in_dialect(view: str, dialect: str) -> str:
    """A view's query is run as one of the project's models, so it must be spelt like them."""
    carried = transpile(view, "postgres", dialect, {}) if dialect == "duckdb" else view
    return view if isinstance(carried, Failure) else carried


class PostgresReader:
    def __init__(self, connection: DuckDBPyConnection, config: SandboxConfig, url: str) -> None:
        self.connection = connection
        self._url = PostgresUrl.parse(url)
        self._described: dict[Relation, list[PostgresColumn]] = {}
        self._streaming = False
        with self._explained("Postgres can't be reached", "Check the URL or the profile, and the server."):
            self._server = dbapi.connect(self._url.full, autocommit=True)
            self._cursor = self._server.cursor()
            self._cursor.executescript("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            [[self._time_zone]] = self._rows("SELECT pg_catalog.current_setting('TimeZone')")
            for name, value in _SETTINGS.items():
                self._cursor.executescript(f"SET LOCAL {name} = '{value}'")
        self._stored: dict[Relation, list[tuple[int, Relation]]] = {}
        self._views: dict[Relation, str | None] = {}
        for oid, schema, name, view in self._rows(postgres_catalog.RELATIONS):
            relation = Relation(config.database, schema, name)
            self._stored.setdefault(relation, []).append((oid, Relation("", schema, name)))
            self._views[relation] = view and _in_dialect(view.strip().removesuffix(";"), config.dialect)

    def catalog(self) -> Mapping[Relation, str | None]:
        return self._views

    def columns(self, relation: Relation) -> tuple[Column, ...]:
        return tuple(Column(column.name, column.full_type) for column in self._describe(relation))

    def constraints(self, relation: Relation) -> Constraints:
        """Those that DuckDB can evaluate. A column that Postgres would fill by itself may stay NULL."""
        not_null: list[str] = []
        defaults: dict[str, str] = {}
        generated: dict[str, str] = {}
        rules = self._rules(postgres_catalog.COLUMN_RULES, relation)
        for name, required, identity, computed, sql, _ in rules:
            value = self._expression(sql, relation) if sql else None
            if value:
                (generated if computed else defaults)[name] = value
            if required and not (identity or computed) and (value or not sql):
                not_null.append(name)
        checks = (self._expression(sql, relation) for [sql] in self._rules(postgres_catalog.CHECKS, relation))
        return Constraints(
            not_null=tuple(not_null),
            defaults=defaults,
            unique=tuple(tuple(key) for [key] in self._rules(postgres_catalog.UNIQUE_KEYS, relation)),
            checks=tuple(check for check in checks if check),
            generated=generated,
            unevaluated=tuple(
                name
                for name, _, identity, _, sql, _ in rules
                if (identity or sql) and name not in defaults and name not in generated
            ),
            lengths={name: length for name, *_, length in rules if length > 0},
        )

    def schema_objects(self, called: Collection[str]) -> SchemaObjects:
        relations = {oid: relation for relation, found in self._stored.items() for oid, _ in found}
        return read_objects(self._rows, relations, self._time_zone)

    def enums(self) -> Mapping[str, tuple[str, ...]]:
        return {name: tuple(labels) for name, labels in self._rows(postgres_catalog.ENUMS)}

    def select(self, relation: Relation) -> str:
        columns = self._describe(relation)
        sent = ", ".join(f"{column.sent()} AS {quote(column.name)}" for column in columns)
        with self._explained(
            f"{relation} can't be read", "The role needs USAGE on its schema and SELECT on it."
        ):
            self._cursor.execute(f"SELECT {sent} FROM {self._find(relation)[1].sql()}")
            self.connection.register(_STREAM, self._cursor.fetch_record_batch())
        self._streaming = True
        received = ", ".join(f"{column.received()} AS {quote(column.name)}" for column in columns)
        return f"SELECT {received} FROM {_STREAM}"

    def close(self) -> None:
        if self._streaming:
            self.connection.unregister(_STREAM)
            self._streaming = False
        # A connection that is already lost has nothing left to release.
        with suppress(DriverError):
            self._cursor.close()
        with suppress(DriverError):
            self._server.close()

    def _find(self, relation: Relation) -> tuple[int, Relation]:
        found = self._stored[relation]
        if len(found) > 1:
            names = " and ".join(stored.sql() for _, stored in found)
            raise CourtError(
                f"{names} differ only in letter case", file=self._url.shown, remedy="Rename one."
            )
        return found[0]

    def _describe(self, relation: Relation) -> list[PostgresColumn]:
        if relation not in self._described:
            # Asked of the catalog, because a refused query would end the transaction.
            if not self._rules(postgres_catalog.READABLE, relation)[0][0]:
                raise CourtError(
                    f"{relation} can't be read: permission denied",
                    file=self._url.shown,
                    remedy="The role needs USAGE on its schema and SELECT on it.",
                )
            rows = self._rules(postgres_catalog.COLUMNS, relation)
            self._described[relation] = [self._column(relation, *row) for row in rows]
        return self._described[relation]

    def _column(
        self, relation: Relation, name: str, base: str, modifier: int, is_array: bool, labels: list[str]
    ) -> PostgresColumn:
        """Postgres declares neither an array's depth nor a bare NUMERIC's digits, so the values are asked."""
        table, column = self._find(relation)[1].sql(), quote(name)
        dimensions = 0
        if is_array:
            [[dimensions]] = self._rows(f"SELECT coalesce(max(array_ndims({column})), 1) FROM {table}")
        if base != "numeric":
            return PostgresColumn(name, base, plain_type(base, labels, dimensions), dimensions)
        [[whole_digits, scale, finite]] = self._rows(
            "SELECT coalesce(length(trunc(max(abs(v)))::text), 0), coalesce(max(min_scale(v)), 0), "
            "coalesce(max(abs(v))::text !~ '[NI]', true) "
            f"FROM (SELECT {f'unnest({column})' if is_array else column}::numeric FROM {table}) AS t (v)"
        )
        type_ = (declared_decimal(modifier) or fitted_decimal(whole_digits, scale)) if finite else "DOUBLE"
        return PostgresColumn(name, base, type_, dimensions)

    def _expression(self, sql: str, relation: Relation) -> str | None:
        """A default, a check or a generated value in DuckDB's spelling, if DuckDB can evaluate it."""
        query = parse_query(f"SELECT {sql}", "postgres")
        if isinstance(query, Failure) or "nextval(" in sql:
            return None
        for cast in list(query.find_all(exp.Cast)):
            if cast.to.this in {exp.DataType.Type.USERDEFINED, exp.DataType.Type.BPCHAR}:
                cast.set("to", exp.DataType.build("TEXT"))
        select = transpile_query(query, "postgres", "duckdb", {})
        if isinstance(select, Failure):
            return None
        row = ", ".join(f"CAST(NULL AS {c.type}) AS {quote(c.name)}" for c in self.columns(relation))
        try:
            self.connection.execute(f"DESCRIBE {select} FROM (SELECT {row})").fetchall()
        except duckdb.Error:
            return None
        return select.removeprefix("SELECT ")

    def _rules(self, query: str, relation: Relation) -> list[tuple[Any, ...]]:
        return self._rows(query.replace("$1", str(self._find(relation)[0])))

    def _rows(self, query: str) -> list[tuple[Any, ...]]:
        with self._explained(
            "Postgres can't be read", "The role needs USAGE on schemas and SELECT on tables."
        ):
            self._cursor.execute(query)
            return list(self._cursor.fetchall())

    @contextmanager
    def _explained(self, what: str, remedy: str) -> Iterator[None]:
        try:
            yield
        except (DriverError, OSError) as error:
            cause = str(error).partition("\n")[0].rpartition("[libpq] ")[2].rpartition("ERROR:")[2].strip()
            cause = with_kind(cause, getattr(error, "sqlstate", None))
            # The driver's own error is not chained, as it may quote the password.
            raise CourtError(
                f"{what}: {self._url.scrub(cause)}", file=self._url.shown, remedy=remedy
            ) from None
