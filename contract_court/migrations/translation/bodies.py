"""What SQL that can't be run may write and call: a function's body, a DO block, a statement left out.

Only its tokens are read, so every branch counts as taken. The answer may be too wide, never too narrow.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from contract_court.errors import MigrationError
from contract_court.migrations.change import OriginalStatement
from contract_court.migrations.translation.cursor import Cursor
from contract_court.migrations.words import words
from contract_court.sql.dialects import traits

DDL = "DDL"

_WRITES = frozenset({"INSERT", "UPDATE", "DELETE", "MERGE", "REPLACE", "EXECUTE", "EXEC"})
_DEFINES = frozenset(
    {"CREATE", "ALTER", "DROP", "TRUNCATE", "REFRESH", "COPY", "RENAME", "REVOKE", "PREPARE"}
)
# After these a verb names an event or a privilege, as in FOR UPDATE and ON DELETE.
_BEFORE_AN_EVENT = frozenset({"FOR", "ON", "OR", "KEY", "BEFORE", "AFTER", "OF", "GRANT", "REVOKE", ",", "."})
_BEFORE_A_STATEMENT = frozenset({"", ";", "BEGIN", "THEN", "ELSE", "LOOP", "ATOMIC", "ROW"})
# After these a name with brackets is being defined or listed, not called.
_BEFORE_A_DEFINITION = frozenset(
    {"TABLE", "INTO", "INDEX", "KEY", "REFERENCES", "VIEW", "TYPE", "::", "FUNCTION", "PROCEDURE"}
)
_LISTS_TABLES = (
    *("DROP TABLE", "DROP VIEW", "DROP MATERIALIZED VIEW", "DROP FOREIGN TABLE"),
    *("TRUNCATE TABLE", "TRUNCATE"),
)
_NAMES_A_TABLE = (
    *("ALTER TABLE", "ALTER VIEW", "ALTER MATERIALIZED VIEW", "REFRESH MATERIALIZED VIEW"),
    *("CREATE TABLE", "CREATE VIEW", "CREATE MATERIALIZED VIEW", "CREATE UNLOGGED TABLE"),
    *("CREATE OR REPLACE VIEW", "CREATE OR REPLACE TABLE"),
)
_NAMES_ANOTHER_TABLE = ("PARTITION OF", "INHERITS (", "INHERIT", "RENAME TO")
_NAMES_A_FUNCTION = tuple(
    f"{verb} {kind}"
    for verb in ("CREATE", "CREATE OR REPLACE", "ALTER", "DROP")
    for kind in ("FUNCTION", "PROCEDURE")
)
_CHANGES_NO_ROWS = (
    r"(CREATE|ALTER|DROP) (UNIQUE )?(INDEX|SEQUENCE|ROLE|USER|PUBLICATION|STATISTICS|DEFAULT PRIVILEGES)"
    r"|CREATE (TYPE|DOMAIN|SCHEMA|EXTENSION|TEMP|TEMPORARY)|GRANT|COMMENT ON|ANALYZE|REINDEX|NOTIFY"
    r"|ALTER TYPE (\S+ \. )?\S+ ADD VALUE|SELECT SETVAL"
)
_ALTERS_NO_ROWS = (
    r"(ALTER TABLE (ONLY )?(\S+ \. )?(% )?\S+ )?((ADD|DROP|RENAME|VALIDATE) CONSTRAINT|OWNER TO)"
)


class Write(NamedTuple):
    """`event` is INSERT, UPDATE, DELETE, TRUNCATE or DDL. Only an UPDATE has `columns`, if they are known."""

    table: tuple[str, ...]
    event: str
    columns: frozenset[str] = frozenset()


@dataclass
class Body:
    """All names are in lower case.

    Attributes:
        words: Every name and keyword, and `*`.
        calls: The names that stand before a bracket, some of which may be keywords or types.
        procedures: Those of the calls that follow CALL.
        redefines: The functions that it creates, alters or drops.
        sets: The columns of NEW that a trigger assigns.
        replaces_row: Whether a trigger may cancel the write, or set NEW as a whole.
        unbounded: Whether it builds SQL as it runs, or does something else whose reach can't be told.
    """

    words: set[str] = field(default_factory=set)
    writes: list[Write] = field(default_factory=list)
    calls: set[str] = field(default_factory=set)
    procedures: set[str] = field(default_factory=set)
    redefines: set[str] = field(default_factory=set)
    sets: set[str] = field(default_factory=set)
    replaces_row: bool = False
    unbounded: bool = False


def read_body(sql: str, dialect: str) -> Body:
    body = Body()
    _read(sql, dialect, body)
    return body


def words_of(sql: str) -> set[str]:
    """Its words, with `*` among them if it has a star other than that of `count(*)`."""
    return {*words(sql), *re.findall(r"\*", re.sub(r"\(\s*\*\s*\)", "", sql))}


def _read(sql: str, dialect: str, body: Body) -> None:
    body.words |= words_of(sql)
    try:
        tokens = Cursor.over(OriginalStatement(sql, 1), dialect).ahead
        keys, before_name = ["", *(token.key for token in tokens), ""], ""
        for index, token in enumerate(tokens):
            previous, following = keys[index], keys[index + 2]
            before_name = before_name if "." in (previous, token.key) else previous
            if token.kind in ("word", "quoted") and following == "(":
                if before_name not in _BEFORE_A_DEFINITION:
                    body.calls.add(token.content.lower())
                if before_name == "CALL":
                    body.procedures.add(token.content.lower())
            # T-SQL needs no semicolon before a statement.
            opens = previous in _BEFORE_A_STATEMENT or following in ("TABLE", "VIEW", "SCHEMA")
            if token.key in _DEFINES and opens:
                _read_statement(Cursor(sql, tokens[index:], dialect), body)
            elif token.key in _WRITES and previous not in _BEFORE_AN_EVENT:
                _read_write(Cursor(sql, tokens[index:], dialect), body)
            elif token.key in ("NEW", "RETURN"):
                _read_trigger_row(Cursor(sql, tokens[index:], dialect), previous, body)
    except MigrationError:
        body.unbounded = True


def _read_write(cursor: Cursor, body: Body) -> None:
    if cursor.matches(r"UPDATE SET|INSERT (\(|VALUES|DEFAULT)|DELETE (WHEN|;)|DELETE$"):
        return  # An action of a MERGE or an upsert, whose target has been read.
    if cursor.accept("UPDATE"):
        body.writes.append(_update(cursor, body))
    elif verb := cursor.accept("INSERT", "MERGE", "REPLACE INTO"):
        cursor.accept("IGNORE")
        cursor.accept("INTO")
        table = _table(cursor)
        replaces = verb != "INSERT" or not body.words.isdisjoint(("conflict", "duplicate"))
        events = ("INSERT", *["UPDATE"] * replaces, *["DELETE"] * (verb != "INSERT"))
        body.writes += (Write(table, event) for event in events)
    elif cursor.accept("DELETE"):
        cursor.expect("FROM")
        body.writes.append(Write(_table(cursor), "DELETE"))
    elif cursor.accept("EXECUTE", "EXEC") and not cursor.at("FUNCTION", "PROCEDURE"):
        _read_dynamic(cursor, body)


def _update(cursor: Cursor, body: Body) -> Write:
    table = _table(cursor)
    alias = cursor.until("SET", ";")
    # With a join, or with T-SQL's FROM, the target may be another table than the first that is named.
    body.unbounded |= any(token.key in ("JOIN", ",") for token in alias.ahead)
    cursor.expect("SET")
    assignments = cursor.until(";", ")", "WHERE", "RETURNING").items()
    if traits(cursor.dialect).family == "tsql" and "from" in body.words:
        body.unbounded = True
    if not all(assignment.matches(r"\S+ =(?= )") for assignment in assignments):
        return Write(table, "UPDATE")
    return Write(table, "UPDATE", frozenset(assignment.name().lower() for assignment in assignments))


def _changes_no_rows(cursor: Cursor) -> bool:
    if not cursor.at("ALTER TABLE"):
        return cursor.matches(_CHANGES_NO_ROWS)
    return all(action.matches(_ALTERS_NO_ROWS) for action in cursor.restarted().until(";").items())


def _read_statement(cursor: Cursor, body: Body) -> None:
    if _changes_no_rows(cursor):
        return
    if verb := cursor.accept(*_LISTS_TABLES):
        event = "TRUNCATE" if verb.startswith("TRUNCATE") else DDL
        body.writes += (Write(_table(item), event) for item in cursor.until(";").items())
    elif cursor.accept(*_NAMES_A_TABLE):
        body.writes.append(Write(_table(cursor), DDL))
        rest = cursor.until(";")
        rest.until(*_NAMES_ANOTHER_TABLE)
        if rest.accept(*_NAMES_ANOTHER_TABLE):
            body.writes.append(Write(_table(rest), DDL))
    elif cursor.accept(*_NAMES_A_FUNCTION):
        body.redefines.update(_table(item)[-1].lower() for item in cursor.until(";", "RETURNS").items())
    elif cursor.matches(r"(CREATE|ALTER|DROP) POLICY"):
        cursor.until("ON")
        cursor.expect("ON")
        body.writes.append(Write(_table(cursor), DDL))
    elif cursor.matches(r"DROP (TYPE|DOMAIN|TRIGGER)"):
        body.unbounded |= cursor.until(";").ahead[-1].key == "CASCADE"
    elif cursor.at("CREATE", "ALTER", "DROP", "RENAME", "REVOKE", "PREPARE", "COPY"):
        body.unbounded = True


def _read_dynamic(cursor: Cursor, body: Body) -> None:
    """EXECUTE. SQL that is put together as it runs is bounded only if its first words are harmless."""
    formats = cursor.accept("FORMAT (")
    if cursor.done or cursor.ahead[0].kind != "string":
        body.unbounded = True
        return
    sql = cursor.string()
    if not formats and (cursor.done or cursor.at(";", "USING", "INTO")):
        _read(sql, cursor.dialect, body)
    else:
        opening = Cursor.over(OriginalStatement(sql.replace("'", "").replace('"', ""), 1), cursor.dialect)
        awaits_an_action = opening.at("ALTER TABLE") and opening.ahead[-1].key == ","
        body.unbounded |= ";" in sql.rstrip("; \n") or bool(awaits_an_action) or not _changes_no_rows(opening)


def _read_trigger_row(cursor: Cursor, previous: str, body: Body) -> None:
    is_target = previous in (*_BEFORE_A_STATEMENT, "SET", "INTO", "STRICT")
    if cursor.accept("RETURN"):
        body.replaces_row |= not cursor.at("NEW ;")
    elif is_target and not cursor.at("NEW ."):
        body.replaces_row = True
    while is_target and cursor.accept("NEW .", ", NEW ."):
        body.sets.add(cursor.name().lower())
        if previous in ("INTO", "STRICT", "SET"):
            cursor.until(", NEW .", ";", "FROM")


def _table(cursor: Cursor) -> tuple[str, ...]:
    cursor.accept("CONCURRENTLY")
    cursor.accept("IF EXISTS", "IF NOT EXISTS")
    cursor.accept("ONLY")
    return tuple(cursor.dotted())
