"""One query, stored as a table, while its inputs stand under the names that it uses."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import psycopg

from contract_court.engines.postgres.catalog import STORE, Name
from contract_court.engines.postgres.connections import Connection, configure
from contract_court.engines.postgres.database import ScratchDatabase
from contract_court.sql.relations import quote

_SCANNED = """
    SELECT t FROM unnest(%s::oid[]) AS t WHERE pg_stat_get_xact_numscans(t) > 0
    UNION SELECT indrelid FROM pg_index
    WHERE indrelid = ANY (%s::oid[]) AND pg_stat_get_xact_numscans(indexrelid) > 0
"""
_WRITTEN = """
    SELECT FROM pg_locks WHERE pid = pg_backend_pid() AND relation = ANY (%s::oid[])
    AND mode NOT IN ('AccessShareLock', 'RowShareLock')
"""
# Tables have no statistics here, as those are sampled at random and would make plans and ties differ between
# passes. Without them a nested loop can be chosen for two large tables.
_PLANNING = {"enable_nestloop": "off"}
# From this many rows on, sparing a comparison is worth asking for the query's plan.
_MANY_ROWS = 10_000


class Built(NamedTuple):
    """If the query only scanned a table for some of its columns, `scanned` is that one, with `columns`."""

    rows: int
    scanned: Name | None = None
    columns: Sequence[str] = ()


class QueryRefusedError(Exception):
    """The query ran, and its result is not to be trusted. The message says why."""


def build(
    database: ScratchDatabase,
    result: Name,
    sql: str,
    inputs: Mapping[Name, Name],
    settings: Mapping[str, str],
    guarded: Sequence[int],
) -> Built:
    """`inputs` maps the names that the query uses to the tables that they mean.

    A function may read further tables; these are loaded, and the query is run again. None of the
    `guarded` tables may be written. Raises psycopg.Error, QueryTimeoutError or QueryRefusedError.
    """
    create = f"CREATE UNLOGGED TABLE {result.sql} WITH (autovacuum_enabled = off) AS (\n{sql}\n)"
    closed = database.unreadable_tables()
    while True:
        connection = database.connection
        unloaded = list(database.catalog.relations.keys() - database.loaded | closed.keys())
        if closed:
            # A transaction's counts include those that earlier ones have yet to hand in.
            connection.execute("SELECT pg_stat_force_next_flush()")
        with database.site.time_limit(connection), connection.transaction():
            displaced, put_back = _put_in_place(database, inputs)
            error = None
            try:
                with connection.transaction():
                    connection.execute("SELECT setseed(0.5)")
                    configure(connection, {**settings, **_PLANNING}, local=True)
                    # With binary results Postgres takes one statement only.
                    built = Built(connection.execute(create, binary=True).rowcount)
                    if len(inputs) == 1 and built.rows >= _MANY_ROWS:
                        built = _with_scan(connection, sql, built)
                    connection.execute("SET LOCAL search_path = pg_catalog")
            except psycopg.Error as refusal:
                if connection.broken:
                    raise
                error = refusal
            lacking = [oid for (oid,) in connection.execute(_SCANNED, (unloaded, unloaded))]
            for oid in closed.keys() & lacking:
                raise QueryRefusedError(f"it reads {closed[oid]}, which the source's role can't")
            if lacking:
                raise psycopg.Rollback
            if error:
                raise error
            if connection.execute(_WRITTEN, (list(set(guarded) - displaced),)).fetchall():
                raise QueryRefusedError("it writes to a table, and a model must only read")
            _run_all(connection, put_back)
            return built
        database.load(lacking)


def _with_scan(connection: Connection, sql: str, built: Built) -> Built:
    [([explained],)] = connection.execute(f"EXPLAIN (VERBOSE, FORMAT JSON) (\n{sql}\n)", binary=True)
    plan = explained["Plan"]
    if plan["Node Type"] != "Seq Scan" or plan.keys() & {"Filter", "Plans"}:
        return built
    own = rf"(?:{re.escape(plan['Alias'])}|{re.escape(quote(plan['Alias']))})\."
    found = [re.fullmatch(rf'(?:{own})?(?:"([^"]+)"|([a-z_]\w*))', each) for each in plan.get("Output", ())]
    columns = [each[1] or each[2] for each in found if each]
    scanned = Name(plan["Schema"], plan["Relation Name"])
    return Built(built.rows, scanned, columns) if len(columns) == len(found) else built


def _put_in_place(database: ScratchDatabase, inputs: Mapping[Name, Name]) -> tuple[set[int], list[str]]:
    """Make a view under each name, and move aside what has it. Gives those relations, and the way back."""
    connection = database.connection
    moved = {name: table for name, table in inputs.items() if name != table}
    if not moved:
        return set(), []
    schemas = {name for (name,) in connection.execute("SELECT nspname FROM pg_namespace")}
    new_schemas = [quote(schema) for schema in {name.schema for name in moved} - schemas]
    first = [f"CREATE SCHEMA {schema}" for schema in new_schemas]
    back = [f"DROP SCHEMA {schema}" for schema in new_schemas]
    then: list[str] = []
    displaced = set()
    for number, (name, table) in enumerate(moved.items()):
        view, aside = (Name(name.schema, f"{STORE}_{role}_{number}") for role in ("view", "aside"))
        # All views are made before anything moves, as two tables may have swapped their names.
        first.append(f"CREATE VIEW {view.sql} AS TABLE {table.sql}")
        if holder := database.catalog.by_name.get(name):
            displaced.add(holder.oid)
            then.append(f"ALTER TABLE {name.sql} RENAME TO {aside.name}")
            back.append(f"ALTER TABLE {aside.sql} RENAME TO {quote(name.name)}")
        then.append(f"ALTER VIEW {view.sql} RENAME TO {quote(name.name)}")
        back.append(f"DROP VIEW {name.sql}")
    _run_all(connection, first + then)
    return displaced, back[::-1]


def _run_all(connection: Connection, statements: Sequence[str]) -> None:
    if statements:
        connection.execute(";".join(statements))
