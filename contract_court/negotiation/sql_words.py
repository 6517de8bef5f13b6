"""A migration's SQL as bare words, the same in any dialect, layout or letter case."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise

_TOKEN = re.compile(
    r"""(?P<comment>--[^\n]*|/\*.*?(?:\*/|\Z))
    |(?P<text>'(?:[^'\\]|''|\\.?)*(?:'|\Z)|\$\$.*?(?:\$\$|\Z))
    |(?P<quoted>"(?:[^"]|"")*"|`[^`]*`)
    |\d+\.\d+|\w+|\S""",
    re.VERBOSE | re.DOTALL,
)
_BEFORE_CONSTANT = ("/", "*")

Words = tuple[str, ...]


def statements(sql: str) -> list[Words]:
    """Each statement's tokens, less comments. Names are unquoted, in lower case; strings are as written."""
    found: list[list[str]] = [[]]
    for token in _TOKEN.finditer(sql):
        if token[0] == ";":
            found.append([])
        elif token.lastgroup == "quoted":
            found[-1].append(token[0][1:-1].replace('""', '"').lower())
        elif token.lastgroup != "comment":
            found[-1].append(token[0] if token.lastgroup == "text" else token[0].lower())
    return [tuple(words) for words in found if words]


def mentions(sql: str, name: str) -> int:
    return sum(words.count(name.lower()) for words in statements(sql))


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


def without_values(sql: str, names: Collection[str]) -> str:
    """The SQL with `?` for every constant that could be a row's value. A factor, as in `/ 100`, stays.

    Some dialects put strings in double quotes, so of quoted words only the known `names` are kept.
    """
    known = {f'"{name.lower()}"' for name in names}
    sql = _TOKEN.sub(
        lambda token: "?" if token[0][0] == '"' and token[0].lower() not in known else token[0], sql
    )
    return ";\n".join(" ".join(_masked(words)) for words in statements(sql))


def _masked(words: Sequence[str]) -> list[str]:
    masked: list[str] = []
    for before, word in zip(("", *words), words, strict=False):
        if word == "values":
            return [*masked, "values (?)"]
        is_number = word[0].isdigit() and before not in _BEFORE_CONSTANT
        masked.append("?" if is_number or word.startswith(("'", "$$")) else word)
    return masked
