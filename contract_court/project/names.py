"""The little of SQL's spelling that loading needs. A parser is too slow to run on every model."""

import re

from contract_court.sql.relations import Relation

PART = r'(?:"(?:[^"]|"")+"|`[^`]+`|[^\W\d][\w$]*+)'
NAME = rf"{PART}(?:\s*\.\s*{PART})*+"

_PART = re.compile(PART)
_NAME = re.compile(NAME)
_OPAQUE = re.compile(r"""("[^"]*"|`[^`]*`)|'[^']*'|\$(\w*)\$.*?\$\2\$|(--[^\n]*|/\*.*?\*/)""", re.DOTALL)
_QUOTED_NAME = re.compile(r'"([^"\n]+)"|`([^`\n]+)`|\[([^\]\n]+)\]')
_LIST_MARK = re.compile(rf"{_OPAQUE.pattern}|[()\[\],]", re.DOTALL)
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


def words(sql: str) -> frozenset[str]:
    """Every word and quoted name in the text, in lower case."""
    lower = sql.lower()
    quoted = (name for groups in _QUOTED_NAME.findall(lower) for name in groups if name)
    return frozenset((*re.findall(r"[\w$]+", lower), *quoted))


def arguments_at(sql: str, start: int) -> tuple[list[str], int]:
    """The items of the list whose parenthesis opens just before `start`, and its end; 0 if it has none."""
    depth, found = 1, []
    for mark in _LIST_MARK.finditer(sql, start):
        depth += (mark[0] in ("(", "[")) - (mark[0] in (")", "]"))
        if depth == 0 or (depth == 1 and mark[0] == ","):
            found.append(sql[start : mark.start()].strip())
            start = mark.end()
        if depth == 0:
            return [item for item in found if item], start
    return [], 0


def pieces(sql: str) -> list[str]:
    """A script's statements as they are written, with their comments."""
    marked = _SEPARATOR.sub(lambda found: "\0" if found[0] == ";" else found[0], sql)
    return [piece.strip() for piece in marked.split("\0") if code_only(piece).strip()]


def statements(sql: str) -> list[str]:
    """A script's statements, without its comments."""
    marked = _SEPARATOR.sub(lambda found: "\0" if found[0] == ";" else " " if found[3] else found[0], sql)
    return [statement.strip() for statement in marked.split("\0") if statement.strip()]
