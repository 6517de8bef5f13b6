"""Names, lists and statements in SQL text, found without a parser, which is too slow for every model."""

import re

from contract_court.sql.dialects import traits
from contract_court.sql.lexer import code_only, masked, tokenize
from contract_court.sql.relations import Relation

PART = r'(?:"(?:[^"]|"")+"|`[^`]+`|[^\W\d][\w$]*+)'
NAME = rf"{PART}(?:\s*\.\s*{PART})*+"

_PART = re.compile(PART)
_NAME = re.compile(NAME)


def name_parts(name: str) -> tuple[str, ...]:
    """`"db".raw."My Table"` as its parts, unquoted; empty if the text is not a name."""
    if not _NAME.fullmatch(name):
        return ()
    return tuple(part[1:-1].replace('""', '"') if part[0] in '"`' else part for part in _PART.findall(name))


def relation_named(parts: tuple[str, ...]) -> Relation:
    return Relation(*("", "", *parts)[-3:])


def arguments_at(sql: str, start: int, dialect: str) -> tuple[list[str], int]:
    """The items of the list whose parenthesis opens just before `start`, and its end; 0 if it has none."""
    rest, depth, found, position = sql[start:], 1, [], 0
    for token in tokenize(rest, dialect):
        depth += (token.text in ("(", "[")) - (token.text in (")", "]"))
        if depth == 0 or (depth == 1 and token.text == ","):
            found.append(rest[position : token.start].strip())
            position = token.end
        if depth == 0:
            return [item for item in found if item], start + position
    return [], 0


def statements_as_written(sql: str, dialect: str) -> list[str]:
    """A script's statements, with their comments."""
    marked = masked(sql, traits(dialect), lambda kind, text: "\0" if kind == "symbol" else text)
    return [piece.strip() for piece in marked.split("\0") if code_only(piece, dialect).strip()]
