"""The little of SQL's spelling that loading needs. A parser is too slow to run on every model."""

import re

from contract_court.sql.relations import Relation

PART = r'(?:"(?:[^"]|"")+"|`[^`]+`|[^\W\d][\w$]*+)'
NAME = rf"{PART}(?:\s*\.\s*{PART})*+"

_PART = re.compile(PART)
_NAME = re.compile(NAME)
_OPAQUE = re.compile(r"""("[^"]*"|`[^`]*`)|'[^']*'|\$(\w*)\$.*?\$\2\$|(--[^\n]*|/\*.*?\*/)""", re.DOTALL)
_SEPARATOR = re.compile(rf"{_OPAQUE.pattern}|;", re.DOTALL)


def name_parts(name: str) -> tuple[str, ...]:
    """`"db".raw."My Table"` as its parts, unquoted; empty if the text is not a name."""
    if not _NAME.fullmatch(name):
        return ()
    return tuple(part[1:-1].replace('""', '"') if part[0] in '"`' else part for part in _PART.findall(name))


def relation_named(parts: tuple[str, ...]) -> Relation:
    return Relation(*("", "", *parts)[-3:])


def code_only(sql: str) -> str:
    """The SQL with its comments removed and its strings emptied."""
    if "'" not in sql and "--" not in sql and "/*" not in sql and "$" not in sql:
        return sql
    return _OPAQUE.sub(lambda found: found[1] or (" " if found[3] else "''"), sql)


def statements(sql: str) -> list[str]:
    """A script's statements, without its comments."""
    marked = _SEPARATOR.sub(lambda found: "\0" if found[0] == ";" else " " if found[3] else found[0], sql)
    return [statement.strip() for statement in marked.split("\0") if statement.strip()]
