"""One instant and one sequence of random values for every query, so that runs repeat.

Postgres's clock can't be set, and CURRENT_DATE and its like are keywords. So the calls are pointed at
functions of ours with the same names, which also leaves the names of result columns alone.
"""

import re
from contextlib import suppress
from datetime import datetime

import psycopg

from contract_court.engines.postgres.catalog import STORE, CatalogRelation
from contract_court.engines.postgres.connections import Connection
from contract_court.sql.lexer import tokenize
from contract_court.sql.relations import literal, quote

_KEYWORDS = {
    "current_timestamp": "timestamptz",
    "localtimestamp": "timestamp",
    "current_date": "date",
    "current_time": "timetz",
    "localtime": "time",
}
_CLOCKS = ("now", "transaction_timestamp", "statement_timestamp", "clock_timestamp")
_UUIDS = ("gen_random_uuid", "uuid_generate_v1", "uuid_generate_v1mc", "uuid_generate_v4", "uuidv4", "uuidv7")
_UNSTEADY = "|".join((*_KEYWORDS, *_CLOCKS, *_UUIDS))


def with_stopped_clock(sql: str) -> str:
    """The SQL with each reading of the clock, and each random UUID, pointed at our function."""
    if not re.search(_UNSTEADY, sql, re.IGNORECASE):
        return sql
    tokens = [token for token in tokenize(sql, "postgres") if token.kind != "comment"]
    words = [token.text.lower() for token in tokens] + ["", ""]
    for place, token in reversed(list(enumerate(tokens))):
        word, start, is_qualified = words[place], token.start, words[place - 1] == "."
        if word in _KEYWORDS and not is_qualified and words[place - 1] != "as":
            call = f"{STORE}.{quote(word)}" + ("" if words[place + 1] == "(" else "()")
        elif word in (*_CLOCKS, *_UUIDS) and words[place + 1 : place + 3] == ["(", ")"]:
            if is_qualified and word in _CLOCKS and words[place - 2] != "pg_catalog":
                continue
            call, start = f"{STORE}.{word}", tokens[place - 2].start if is_qualified else start
        elif word == "'now'" and words[place + 1] == "::":
            call = f"{STORE}.now()"
        else:
            continue
        sql = sql[:start] + call + sql[token.end :]
    return sql


def clock_functions(instant: datetime) -> list[str]:
    """The statements that make our functions."""
    now = f"{literal(instant.isoformat())}::timestamptz"
    ours = [
        f"{quote(word)}(int = 6) RETURNS {type_} STABLE RETURN {now}::{type_}"
        for word, type_ in _KEYWORDS.items()
    ]
    ours += [f"{name}() RETURNS timestamptz STABLE RETURN {now}" for name in _CLOCKS]
    ours += [f"{name}() RETURNS uuid RETURN md5(random()::text)::uuid" for name in _UUIDS]
    return [f"CREATE FUNCTION {STORE}.{each}" for each in ours]


def stamped_columns(
    connection: Connection, table: CatalogRelation, start: datetime, end: datetime
) -> set[str]:
    """The timestamp columns that hold a value from between these two moments."""
    names = [
        a.name for a in table.attributes if a.type.base in ("timestamp", "timestamptz") and not a.is_generated
    ]
    if not names:
        return set()
    tests = ", ".join(f"bool_or({_between(name, start, end)})" for name in names)
    [hits] = connection.execute(f"SELECT {tests} FROM ONLY {table.name.sql}").fetchall()
    return {name for name, hit in zip(names, hits, strict=True) if hit}


def restamp(
    connection: Connection,
    table: CatalogRelation,
    column: str,
    span: tuple[datetime, datetime],
    instant: datetime,
) -> None:
    """Set what a migration took from the real clock to the instant that the models see.

    Otherwise a filter such as `created_at <= now()` would hide the rows that it wrote.
    """
    # A unique key or a check may need the values as they are.
    with suppress(psycopg.IntegrityError), connection.transaction():
        connection.execute(
            f"SET LOCAL session_replication_role = replica; UPDATE ONLY {table.name.sql} "
            f"SET {quote(column)} = {literal(instant.isoformat())}::timestamptz "
            f"WHERE {_between(column, *span)}"
        )


def _between(column: str, start: datetime, end: datetime) -> str:
    """A column may round its values to the millisecond or to the second."""
    low, high = (f"{literal(moment.isoformat())}::timestamptz" for moment in (start, end))
    return f"{quote(column)} BETWEEN {low} - interval '0.5 s' AND {high} + interval '0.5 s'"
