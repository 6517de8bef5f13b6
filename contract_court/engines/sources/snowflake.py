"""Snowflake, through its own connector."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow
from snowflake import connector
from snowflake.connector import errors

from contract_court.engines.sources import snowflake_types
from contract_court.engines.sources.snowflake_sign_in import SECRET_KEYS, account_of, connection_arguments
from contract_court.engines.sources.warehouse import (
    READS_NOTHING,
    Fault,
    Output,
    Read,
    StoredColumn,
    StoredFunction,
    StoredRelation,
)
from contract_court.sql.relations import Relation, literal, quote

Row = dict[str, Any]

# Left alone, the connector sends a statement again without end.
_ATTEMPTS = 3
_MEASURED_ROWS = 1000
_BIGINT_DIGITS = 18
_BIGINT = range(-(2**63), 2**63)
# Snowflake's error numbers: no such object or no right to it, and too few privileges.
_DENIED = (2003, 2043, 3001)
_SESSION_ENDED = (390111, 390112, 390114)
_SIGN_IN = range(390000, 400000)
# A function in one of these has no session to query with.
_SANDBOXED = ("JAVASCRIPT", "PYTHON", "JAVA", "SCALA")
# The connector files these under a failed sign-in, or a row that it can't convert.
_NETWORK = re.compile("HTTP request failed|Failed to communicate with Snowflake")


def open_warehouse(output: Output) -> "Snowflake":
    return Snowflake(output)


class Snowflake:
    grants = "The role needs USAGE on its database, its schema and the warehouse, and SELECT on it."

    def __init__(self, output: Output) -> None:
        self.address = f"snowflake://{account_of(output)}/{output.get('database') or ''}"
        self.secrets = {str(output[key]) for key in SECRET_KEYS if output.get(key)}
        self._output = output
        self._connection: connector.SnowflakeConnection | None = None
        self._answers: dict[str, list[Row]] = {}

    def connect(self) -> None:
        # Else it asks three clouds' metadata services where it runs. dbt turns that off too, by an
        # argument that this release of the connector ignores.
        os.environ.setdefault("SNOWFLAKE_DISABLE_PLATFORM_DETECTION", "true")
        arguments = connection_arguments(self._output)
        self.secrets.add(arguments.get("token", ""))
        self._connection = connector.connect(
            **arguments,
            application="ContractCourt",
            arrow_number_to_decimal=True,
            force_microsecond_precision=True,
            retry_max_attempts=_ATTEMPTS,
            enable_server_session_keep_alive_auto_detection=False,
            session_parameters={
                "CLIENT_TELEMETRY_ENABLED": False,
                "QUOTED_IDENTIFIERS_IGNORE_CASE": False,
                "JSON_INDENT": 2,
            },
        )

    def relations(self, database: str, schemas: Collection[str]) -> Sequence[StoredRelation]:
        databases = {row["name"]: row for row in self._remembered("SHOW DATABASES")}
        # dbt doesn't quote names unless told to, so the one in upper case comes first.
        found = databases.get(database.upper()) or databases.get(database)
        if found is None:
            return []
        catalog = f"{quote(found['name'])}.information_schema"
        within = f"UPPER(table_schema) IN ({', '.join(_text(schema.upper()) for schema in schemas)})"
        rows = self._rows(
            f"SELECT table_schema, table_name, table_type, is_dynamic FROM {catalog}.tables "
            f"WHERE {within} AND table_type <> 'VIEW' UNION ALL "
            f"SELECT table_schema, table_name, 'VIEW', 'NO' FROM {catalog}.views WHERE {within}"
        )
        # What another account shares can't read a table that a migration here changes.
        is_shared = bool(found.get("origin"))
        stored = {}
        for row in rows:
            relation = Relation(found["name"], row["table_schema"], row["table_name"])
            kind = "DYNAMIC TABLES" if row["is_dynamic"] == "YES" else "VIEWS"
            is_view = (kind != "VIEWS" or row["table_type"].endswith("VIEW")) and not is_shared
            stored[relation.parts] = StoredRelation(
                relation, is_view, partial(self._definition, relation, kind)
            )
        return [stored[parts] for parts in sorted(stored)]

    def _definition(self, view: Relation, kind: str) -> StoredRelation:
        """INFORMATION_SCHEMA shows it only to the view's owner. SHOW hides only that of a secure view."""
        rows = self._remembered(f"SHOW {kind} IN SCHEMA {quote(view.database)}.{quote(view.schema)}")
        text = next((row["text"] for row in rows if row["name"] == view.name), None)
        width = self._width(view) if kind == "VIEWS" and "*" in (text or "") else 0
        return StoredRelation(view, is_view=True, definition=text or "", fixed_width=width)

    def _width(self, view: Relation) -> int:
        """A view keeps the columns that it was made with, and fails if its query gives more or fewer."""
        rows = self._remembered(
            f"SELECT table_name, COUNT(*) AS width FROM {quote(view.database)}.information_schema.columns "
            f"WHERE table_schema = {_text(view.schema)} GROUP BY table_name"
        )
        return next((int(row["width"]) for row in rows if row["table_name"] == view.name), 0)

    def functions(self, database: str, schema: str) -> Sequence[StoredFunction]:
        """Snowflake's own, and those that another account shares, read no table that a migration changes."""
        shared = {
            "SNOWFLAKE",
            *(row["name"] for row in self._remembered("SHOW DATABASES") if row.get("origin")),
        }
        rows = self._remembered("SHOW USER FUNCTIONS IN ACCOUNT")
        names = {(row["catalog_name"], row["schema_name"], row["name"]) for row in rows}
        own = (
            Relation(*name) for name in sorted(name for name in names if name[0] and name[0] not in shared)
        )
        return [StoredFunction(name, partial(self._body, name)) for name in own]

    def _body(self, function: Relation) -> str:
        """Overloads are joined into one expression. A secure function shows its text only to its owner."""
        rows = self._remembered(
            "SELECT function_language, function_definition "
            f"FROM {quote(function.database)}.information_schema.functions "
            f"WHERE function_schema = {_text(function.schema)} AND function_name = {_text(function.name)} "
            "ORDER BY argument_signature"
        )
        bodies = list(map(_function_text, rows))
        return ", ".join(f"({body}\n)" for body in bodies) if all(bodies) else ""

    def columns(self, relation: Relation) -> Sequence[StoredColumn]:
        rows = self._rows(
            f"SELECT * FROM {quote(relation.database)}.information_schema.columns "
            f"WHERE table_schema = {_text(relation.schema)} AND table_name = {_text(relation.name)} "
            "ORDER BY ordinal_position"
        )
        columns = [_column(row) for row in rows]
        digits = {row["column_name"]: row["numeric_precision"] for row in rows}
        wide = [c.name for c in columns if c.type == "BIGINT" and digits[c.name] > _BIGINT_DIGITS]
        huge = self._beyond_bigint(relation, wide) if wide else []
        return [replace(c, type=f"DECIMAL({digits[c.name]},0)") if c.name in huge else c for c in columns]

    def _beyond_bigint(self, relation: Relation, names: Sequence[str]) -> list[str]:
        """Every INT has room for 38 digits. A table's metadata has the least and the greatest value."""
        ends = (
            f"{end}({quote(name)}) AS {end}_{n}" for n, name in enumerate(names) for end in ("min", "max")
        )
        [row] = self._rows(f"SELECT {', '.join(ends)} FROM {relation.sql()}")
        return [
            name
            for n, name in enumerate(names)
            if any(int(row[f"{end}_{n}"] or 0) not in _BIGINT for end in ("min", "max"))
        ]

    def size(self, read: Read) -> int | None:
        """Snowflake has no size for a column, so the widths of the first rows stand for all."""
        table = read.relation.sql()
        width = " + ".join(f"COALESCE({snowflake_types.width(column)}, 0)" for column in read.columns)
        [row] = self._rows(
            f"SELECT (SELECT COUNT(*) FROM {table}) AS total, AVG(width) AS width "
            f"FROM (SELECT {width} AS width FROM {table} LIMIT {_MEASURED_ROWS})"
        )
        return round(int(row["total"]) * float(row["width"] or 0))

    def batches(self, read: Read) -> Iterator[pyarrow.Table]:
        listed = ", ".join(f"{snowflake_types.sent(c)} AS {quote(c.name)}" for c in read.columns)
        query = f"SELECT {listed} FROM {read.relation.sql()}"
        if read.draw:
            query += f" WHERE MD5(CAST({quote(read.draw.key.name)} AS VARCHAR)) < {_text(read.draw.below)}"
        assert self._connection is not None
        with self._connection.cursor() as cursor:
            cursor.execute(query)
            yield from cursor.fetch_arrow_batches()

    def time_zone(self) -> str:
        return str(self._remembered("SHOW PARAMETERS LIKE 'TIMEZONE'")[0]["value"])

    def fault(self, error: Exception) -> Fault | None:
        if not isinstance(error, errors.Error):
            return "lost" if isinstance(error, OSError) else None
        is_cut_off = isinstance(error, errors.OperationalError) or _NETWORK.search(str(error))
        if is_cut_off or error.errno in _SESSION_ENDED:
            return "lost"
        if error.errno in _DENIED:
            return "denied"
        return "sign-in" if error.errno in _SIGN_IN else "other"

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            with suppress(errors.Error):
                connection.close(retry=False)

    def _remembered(self, query: str) -> list[Row]:
        if query not in self._answers:
            self._answers[query] = self._rows(query)
        return self._answers[query]

    def _rows(self, query: str) -> list[Row]:
        assert self._connection is not None
        with self._connection.cursor() as cursor:
            cursor.execute(query)
            names = [column.name.lower() for column in cursor.description or ()]
            return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]


def _column(row: Row) -> StoredColumn:
    declared = row["data_type"]
    type_ = snowflake_types.duckdb_type(declared, row["numeric_precision"], row["numeric_scale"])
    formula = row.get("expression") or ""
    return StoredColumn(
        row["column_name"],
        type_,
        declared,
        nullable=row["is_nullable"] == "YES",
        default=formula or row["column_default"] or "",
        length=snowflake_types.bounded_length(declared, row["character_maximum_length"]),
        collation=row["collation_name"] or "",
        is_computed=bool(formula) or row["is_identity"] == "YES",
        received=snowflake_types.received(type_),
    )


def _function_text(row: Row) -> str:
    if row["function_language"] == "SQL":
        return str(row["function_definition"] or "").rstrip().rstrip(";")
    return READS_NOTHING if row["function_language"] in _SANDBOXED else ""


def _text(value: str) -> str:
    return literal(value.replace("\\", "\\\\"))
