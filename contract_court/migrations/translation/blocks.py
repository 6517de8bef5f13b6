"""Postgres's DO blocks: the plain statements in them, and whether each is sure to run once."""

import re
from typing import NamedTuple

from contract_court.errors import MigrationError
from contract_court.migrations.change import OriginalStatement
from contract_court.migrations.sections import split
from contract_court.migrations.translation.cursor import Cursor
from contract_court.migrations.translation.passed_over import OUR_LIMIT

# The handler is the usual way to write CREATE TYPE or ADD CONSTRAINT "if not exists".
_HANDLER = re.compile(r"EXCEPTION\s+WHEN\s+duplicate_(object|table)\s+THEN\s+null", re.IGNORECASE)
_PLAIN = ("ALTER", "CREATE", "DROP", "UPDATE", "DELETE", "INSERT", "COMMENT", "GRANT", "REVOKE")
# Not running one of these changes no report, so running it shows the worst that it can do.
_ONLY_ADDS = (
    r"CREATE (UNIQUE )?(INDEX|TYPE|DOMAIN|SEQUENCE|SCHEMA|EXTENSION|ROLE|TRIGGER|POLICY)"
    r"|CREATE TABLE (IF NOT EXISTS )?(\S+ \. )?\S+ \((?= )|ALTER TYPE (\S+ \. )?\S+ ADD VALUE|REVOKE"
)


class BlockStep(NamedTuple):
    """`certain` steps run exactly once. Of the others, those that `only_add` can be run all the same."""

    statement: OriginalStatement
    certain: bool
    only_adds: bool = False


def steps(cursor: Cursor) -> list[BlockStep]:
    """What `DO $$ ... $$` holds. A condition, or the head of a loop, is a step of its own."""
    cursor.expect("DO")
    cursor.accept("LANGUAGE PLPGSQL")
    body = cursor.take("a block")
    cursor.accept("LANGUAGE PLPGSQL")
    if body.kind != "string" or not cursor.done:
        raise MigrationError("DO runs procedural code that is not one block of PL/pgSQL", remedy=OUR_LIMIT)
    if (plain := _plain(body.content, body.line, cursor.dialect)) is not None:
        return [BlockStep(statement, certain=True) for statement in plain]
    found = []
    for piece in split(body.content, cursor.dialect, body.line).up:
        rest = Cursor.over(piece, cursor.dialect)
        while (head := _head(rest)) is not None:
            found += [] if head.done else [BlockStep(_statement(head), certain=False)]
        if not rest.done:
            statement = _statement(rest)
            found.append(BlockStep(statement, False, _only_adds(Cursor.over(statement, cursor.dialect))))
    return found


def _plain(sql: str, line: int, dialect: str) -> list[OriginalStatement] | None:
    """The statements of `BEGIN ... END`. None if it has variables, conditions or loops."""
    block = Cursor.over(OriginalStatement(sql, line), dialect)
    if not block.accept("BEGIN") or block.done:
        return None
    line = block.ahead[0].line
    statements = list(split(block.text(), dialect, line).up)
    if not statements or statements.pop().text.upper() != "END":
        return None
    # A caught error undoes the whole block, so beside others it is not known which statements take effect.
    if len(statements) == 2 and _HANDLER.fullmatch(statements[1].text):
        statements.pop()
    is_plain = all(Cursor.over(statement, dialect).at(*_PLAIN) for statement in statements)
    return statements if is_plain else None


def _head(cursor: Cursor) -> Cursor | None:
    """Take the words that open a branch or a loop, and give the expression among them."""
    if cursor.accept("BEGIN", "DECLARE", "ELSE", "LOOP", "EXCEPTION"):
        return Cursor("", (), cursor.dialect)
    closer = "THEN" if cursor.accept("IF", "ELSIF", "WHEN") else "LOOP" if cursor.at("FOR", "WHILE") else ""
    if not closer:
        return None
    head = cursor.until(closer)
    cursor.expect(closer)
    return head


def _statement(cursor: Cursor) -> OriginalStatement:
    line = cursor.ahead[0].line
    return OriginalStatement(cursor.text(), line)


def _only_adds(cursor: Cursor) -> bool:
    if not cursor.accept("ALTER TABLE"):
        return cursor.matches(_ONLY_ADDS)
    cursor.accept("IF EXISTS")
    cursor.accept("ONLY")
    cursor.dotted()
    return all(
        action.matches(r"ADD|DROP CONSTRAINT|ALTER (COLUMN )?\S+ (SET|DROP) (NOT NULL|DEFAULT)")
        for action in cursor.items()
    )
