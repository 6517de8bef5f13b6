"""SQL text as tokens, by each dialect's rules for quotes and comments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Literal, NamedTuple, cast

from contract_court import limits
from contract_court.errors import MigrationError

Kind = Literal["comment", "string", "quoted", "number", "word", "symbol"]

_NESTED_COMMENTS = frozenset({"duckdb", "postgres", "redshift", "databricks", "tsql"})
_BACKSLASH_ESCAPES = frozenset({"mysql", "bigquery", "databricks", "snowflake", "redshift"})
_DOUBLE_QUOTED_STRINGS = frozenset({"mysql", "bigquery", "databricks"})
_LINE_COMMENTS = {"mysql": "--|#", "bigquery": "--|#", "snowflake": "--|//"}
_CLOSERS = {"(": ")", "[": "]", "{": "}", "CASE": "END"}
_GENERIC_TYPES = frozenset({"STRUCT", "MAP", "ARRAY"})
_BREAKS = frozenset({",", ";", "AND", "OR", "WHEN", "UNION", "GO", "TABLE", "SET"})
_LONGEST_RUN = 3000
_COMMENT_EDGE = re.compile(r"/\*|\*/")


class Token(NamedTuple):
    kind: Kind
    text: str
    start: int
    line: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def key(self) -> str:
        """The text to match keywords against. Quotes stay on, so a quoted name is never a keyword."""
        return self.text.upper()

    @property
    def content(self) -> str:
        """A name or a string without its quotes."""
        if self.kind not in ("quoted", "string"):
            return self.text
        if self.text.startswith("$"):
            tag = self.text.index("$", 1) + 1
            return self.text[tag:-tag]
        mark = self.text[-1]
        return self.text.lstrip("eEnN")[1:-1].replace(mark * 2, mark)


def tokenize(sql: str, dialect: str, line: int = 1) -> Iterator[Token]:
    """Every token, comments included. `line` is the number of the text's first line."""
    pattern, position, nesting = _pattern(dialect), 0, _Nesting()
    while found := pattern.search(sql, position):
        kind, start, end = found.lastgroup, found.start(), found.end()
        line += sql.count("\n", position, start)
        if kind == "block":
            kind, end = "comment", _comment_end(sql, end, dialect in _NESTED_COMMENTS)
        elif kind == "dollar":
            close = sql.find(found[0], end)
            kind, end = "string", close + len(found[0]) if close >= 0 else -1
        if kind == "unclosed" or end < 0:
            raise MigrationError(
                f"The {found[0]} that opens here is never closed",
                line=line,
                remedy=f"Close it, or pass --dialect if the file is not written for {dialect}.",
            )
        text = sql[start:end]
        if kind != "comment":
            nesting.see(text.upper() if kind == "word" else text, line)
        yield Token(cast(Kind, kind), text, start, line)
        line += text.count("\n")
        position = end


def closer_of(key: str, previous: str) -> str:
    """What closes the bracket that this token opens; an empty string if it opens none."""
    if key == "<" and previous in _GENERIC_TYPES:
        return ">"
    return "" if (previous, key) == ("END", "CASE") else _CLOSERS.get(key, "")


@dataclass
class _Nesting:
    """Bounds how deep a parser can be sent: by brackets, or by a chain of operators without any."""

    closers: list[str] = field(default_factory=list)
    previous: str = ""
    run: int = 0

    def see(self, key: str, line: int) -> None:
        if closer := closer_of(key, self.previous):
            self.closers.append(closer)
        elif key == ";":
            self.closers.clear()
        elif self.closers and key == self.closers[-1]:
            self.closers.pop()
        self.previous, self.run = key, 0 if key in _BREAKS else self.run + 1
        if len(self.closers) > limits.MIGRATION_NESTING:
            cause = f"The statement nests deeper than the limit of {limits.MIGRATION_NESTING}"
        elif self.run > _LONGEST_RUN:
            cause = f"An expression is longer than the limit of {_LONGEST_RUN} tokens"
        else:
            return
        raise MigrationError(cause, line=line, remedy="Simplify it.")


def _comment_end(sql: str, position: int, nested: bool) -> int:
    depth = 1
    for edge in _COMMENT_EDGE.finditer(sql, position):
        depth += -1 if edge[0] == "*/" else nested
        if not depth:
            return edge.end()
    return -1


def _enclosed(mark: str, backslashes: bool) -> str:
    escape = r"|\\." if backslashes else ""
    excluded = mark + r"\\" * backslashes
    return f"{mark}(?:[^{excluded}]++|{mark}{mark}{escape})*+{mark}"


@cache
def _pattern(dialect: str) -> re.Pattern[str]:
    strings = ["[eE]" + _enclosed("'", True), "[nN]?" + _enclosed("'", dialect in _BACKSLASH_ESCAPES)]
    names = [_enclosed('"', dialect in _DOUBLE_QUOTED_STRINGS), _enclosed("`", False)]
    if dialect == "bigquery":
        strings[:0] = ["'''.*?'''", '""".*?"""']
    if dialect == "tsql":
        names.append(r"\[(?:[^\]\n]|\]\]){0,128}+\]")
    groups = {
        "comment": rf"(?:{_LINE_COMMENTS.get(dialect, '--')})[^\n]*",
        "block": r"/\*",
        "string": "|".join(strings),
        "quoted": "|".join(names),
        # In MySQL, $$ is the customary DELIMITER.
        "dollar": "(?!)" if dialect == "mysql" else r"\$(?:[^\W\d]\w*)?\$",
        "unclosed": "['\"`]",
        "number": r"[0-9]+(?:\.[0-9]*)?(?![\w.])",
        "word": r"\w+" if dialect == "mysql" else r"\w[\w$]*",
        "symbol": r"::|\S",
    }
    return re.compile("|".join(f"(?P<{kind}>{form})" for kind, form in groups.items()), re.DOTALL)
