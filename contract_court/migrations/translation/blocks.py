"""Postgres's DO blocks, where they only wrap plain statements."""

import re

from contract_court.migrations.change import OriginalStatement
from contract_court.migrations.sections import split
from contract_court.migrations.translation.cursor import Cursor

# The handler is the usual way to write CREATE TYPE or ADD CONSTRAINT "if not exists".
_HANDLER = re.compile(r"EXCEPTION\s+WHEN\s+duplicate_(object|table)\s+THEN\s+null", re.IGNORECASE)
_PLAIN = ("ALTER", "CREATE", "DROP", "UPDATE", "DELETE", "INSERT", "COMMENT", "GRANT", "REVOKE")


def unwrapped(cursor: Cursor) -> list[OriginalStatement] | None:
    """The statements of `DO $$ BEGIN ... END $$`. None if it has variables, conditions or loops."""
    cursor.expect("DO")
    cursor.accept("LANGUAGE PLPGSQL")
    body = cursor.take("a block")
    cursor.accept("LANGUAGE PLPGSQL")
    if body.kind != "string" or not cursor.done:
        return None
    block = Cursor.over(OriginalStatement(body.content, body.line), cursor.dialect)
    if not block.accept("BEGIN") or block.done:
        return None
    line = block.ahead[0].line
    passages = list(split(block.text(), cursor.dialect, line).up)
    if not passages or passages.pop().text.upper() != "END":
        return None
    # A caught error undoes the whole block, so beside others it is not known which statements take effect.
    if len(passages) == 2 and _HANDLER.fullmatch(passages[1].text):
        passages.pop()
    is_plain = all(Cursor.over(passage, cursor.dialect).at(*_PLAIN) for passage in passages)
    return passages if is_plain else None
