"""SQL as bare words, the same in any layout or letter case."""

import re
from collections.abc import Collection
from itertools import pairwise

from contract_court.sql.lexer import tokenize

# Contracts of format 1 store digests of these tokens, so this must not follow `sql.lexer` or any dialect.
_FORMAT_1_TOKEN = re.compile(
    r"""(?P<comment>--[^\n]*|/\*.*?(?:\*/|\Z))
    |(?P<text>'(?:[^'\\]|''|\\.?)*(?:'|\Z)|\$\$.*?(?:\$\$|\Z))
    |(?P<quoted>"(?:[^"]|"")*"|`[^`]*`)
    |\d+\.\d+|\w+|\S""",
    re.VERBOSE | re.DOTALL,
)
_BEFORE_CONSTANT = ("/", "*")
_ROWS = "values (?)"

Words = tuple[str, ...]


def statements(sql: str) -> list[Words]:
    """Each statement's tokens, less comments. Names are unquoted, in lower case; strings are as written."""
    found: list[list[str]] = [[]]
    for token in _FORMAT_1_TOKEN.finditer(sql):
        if token[0] == ";":
            found.append([])
        elif token.lastgroup == "quoted":
            found[-1].append(token[0][1:-1].replace('""', '"').lower())
        elif token.lastgroup != "comment":
            found[-1].append(token[0] if token.lastgroup == "text" else token[0].lower())
    return [tuple(words) for words in found if words]


def mentions(sql: str, name: str, dialect: str = "") -> int:
    names = (token.content for token in tokenize(sql, dialect) if token.kind in ("word", "quoted"))
    return sum(found.lower() == name.lower() for found in names)


def assigned(words: Words) -> set[str]:
    """The columns that an UPDATE sets, and perhaps more. Empty for other statements, and for `SET (a, b)`."""
    if words[0] != "update" or "set" not in words:
        return set()
    names, depth, awaited = set(), 0, True
    for before, word in pairwise(words[words.index("set") :]):
        depth += (word == "(") - (word == ")")
        if not depth and word == ",":
            awaited = True
        elif not depth and word == "=" and awaited:
            names.add(before)
            awaited = False
    return names if all(name.isidentifier() for name in names) else set()


def without_values(sql: str, names: Collection[str], dialect: str = "") -> str:
    """The SQL with `?` for every constant that could be a row's value. A factor, as in `/ 100`, stays.

    Some dialects put strings in double quotes, so of such words only the known `names` are kept.
    """
    known = {name.lower() for name in names}
    found: list[list[str]] = [[]]
    for token in tokenize(sql, dialect):
        words, word = found[-1], token.content.lower()
        if token.kind == "unclosed":
            break
        if token.text == ";":
            found.append([])
        elif token.kind != "comment" and _ROWS not in words[-1:]:
            is_text = token.kind == "string" or (token.text[0] == '"' and word not in known)
            is_number = token.text[0].isdigit() and not (words and words[-1] in _BEFORE_CONSTANT)
            words.append("?" if is_text or is_number else _ROWS if word == "values" else word)
    return ";\n".join(" ".join(words) for words in found if words)
