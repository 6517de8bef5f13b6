"""Connections to Postgres, and its errors as sentences."""

from collections.abc import Mapping
from typing import Any

import psycopg
from psycopg.conninfo import make_conninfo

from contract_court.engines.postgres.errors import with_kind

Connection = psycopg.Connection[tuple[Any, ...]]
Rows = list[tuple[Any, ...]]

# Under these, every server writes a value in a way that every other reads back as it was.
EXACT_TEXT = {
    "DateStyle": "ISO, YMD",
    "IntervalStyle": "postgres",
    "TimeZone": "UTC",
    "bytea_output": "hex",
    "extra_float_digits": "3",
    "lc_monetary": "C",
    "search_path": "pg_catalog",
    "standard_conforming_strings": "on",
    "xmloption": "content",
}
# Under these, each reading gives the rows in the same order, and nothing times out but by our own clock.
REPEATABLE = {
    "max_parallel_workers_per_gather": "0",
    "synchronize_seqscans": "off",
    "jit": "off",
    "statement_timeout": "0",
    "idle_in_transaction_session_timeout": "0",
}


def connect(conninfo: str, **overrides: str) -> Connection:
    """In autocommit. Nothing is prepared, as the same name stands for other tables from query to query."""
    full = make_conninfo(conninfo, client_encoding="UTF8", **overrides)
    return psycopg.connect(full, autocommit=True, prepare_threshold=None)


def configure(connection: Connection, settings: Mapping[str, str], local: bool = False) -> None:
    """Set these for the session or, with `local`, for the open transaction."""
    connection.execute(
        "SELECT pg_catalog.set_config(name, value, %s) FROM unnest(%s::text[], %s::text[]) s (name, value)",
        (local, list(settings), list(settings.values())),
    )


def describe(error: psycopg.Error) -> str:
    """Postgres's own message on one line, without the excerpt of SQL."""
    # RAISE can give its message any SQLSTATE.
    state = "P0001" if error.diag.source_function == "exec_stmt_raise" else error.sqlstate
    is_in_the_sql = error.diag.statement_position is not None
    return with_kind(" ".join((error.diag.message_primary or str(error)).split()), state, is_in_the_sql)
