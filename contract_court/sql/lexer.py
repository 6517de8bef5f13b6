"""SQL text as tokens, by each dialect's rules for quotes and comments. It is far quicker than a parser.

It accepts any text: a quote or a comment that is never closed is a token of the kind `unclosed`.
With no dialect it takes standard SQL, with backticks and dollar quotes.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Literal, NamedTuple, cast

from contract_court.sql.dialects import Traits, traits

Kind = Literal["comment", "string", "quoted", "number", "word", "symbol", "unclosed"]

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


def tokenize(sql: str, dialect: str = "", line: int = 1) -> Iterator[Token]:
    """Every token, comments included. `line` is the number of the text's first line."""
    counted = 0
    for kind, start, end in _spans(sql, traits(dialect), words=True):
        line += sql.count("\n", counted, start)
        counted = start
        yield Token(kind, sql[start:end], start, line)


def code_only(sql: str, dialect: str = "") -> str:
    """The SQL with its comments removed and its strings emptied.

    >>> code_only("select 'from a' from b -- from c").strip()
    "select '' from b"
    """
    return masked(sql, traits(dialect), lambda kind, text: {"comment": " ", "string": "''"}.get(kind, text))


def statements(sql: str, dialect: str = "") -> list[str]:
    """The text between semicolons, without comments."""
    marked = masked(sql, traits(dialect), lambda kind, text: {"comment": " ", "symbol": "\0"}.get(kind, text))
    return [statement.strip() for statement in marked.split("\0") if statement.strip()]


def masked(sql: str, dialect: Traits, replacement: Callable[[Kind, str], str]) -> str:
    """The SQL with a replacement for each comment, string, quoted name and semicolon."""
    pieces, position = [], 0
    for kind, start, end in _spans(sql, dialect, words=False):
        pieces += [sql[position:start], replacement(kind, sql[start:end])]
        position = end
    return "".join(pieces) + sql[position:]


def _spans(sql: str, dialect: Traits, words: bool) -> Iterator[tuple[Kind, int, int]]:
    pattern, end = _pattern(dialect, words), 0
    while found := pattern.search(sql, end):
        kind, end = found.lastgroup, found.end()
        if kind == "block":
            close = _comment_end(sql, end, dialect.nested_comments)
            kind, end = ("comment", close) if close else ("unclosed", end)
        elif kind == "dollar":
            close = sql.find(found[0], end)
            kind, end = ("string", close + len(found[0])) if close >= 0 else ("unclosed", end)
        yield cast(Kind, kind), found.start(), end


def _comment_end(sql: str, position: int, nested: bool) -> int | None:
    depth = 1
    for edge in _COMMENT_EDGE.finditer(sql, position):
        depth += -1 if edge[0] == "*/" else nested
        if not depth:
            return edge.end()
    return None


def _enclosed(mark: str, backslashes: bool) -> str:
    escape = r"|\\." if backslashes else ""
    excluded = mark + r"\\" * backslashes
    return f"{mark}(?:[^{excluded}]++|{mark}{mark}{escape})*+{mark}"


@cache
def _pattern(dialect: Traits, words: bool) -> re.Pattern[str]:
    """Without `words` it passes over words, numbers and operators, which is several times quicker."""
    escaped, plain = _enclosed("'", True), _enclosed("'", dialect.backslash_escapes)
    strings = [f"[eE]{escaped}", f"[nN]?{plain}"] if words else [rf"(?<=\b[eE]){escaped}", plain]
    names = [_enclosed('"', dialect.double_quoted_strings), _enclosed("`", False)]
    if dialect.family == "bigquery":
        strings[:0] = ["'''.*?'''", '""".*?"""']
    if dialect.family == "tsql":
        names.append(r"\[(?:[^\]\n]|\]\]){0,128}+\]")
    groups = {
        "comment": rf"(?:{'|'.join(dialect.line_comments)})[^\n]*",
        "block": r"/\*",
        "string": "|".join(strings),
        "quoted": "|".join(names),
        "dollar": r"(?<![^\W\d])\$(?:[^\W\d]\w*)?\$" if dialect.dollar_quotes else "(?!)",
        "unclosed": "['\"`]",
    }
    if words:
        groups["number"] = r"[0-9]+(?:\.[0-9]*)?(?![\w.])"
        groups["word"] = r"\w[\w$]*" if dialect.dollar_quotes else r"\w+"
    groups["symbol"] = r"::|\S" if words else ";"
    forms = "|".join(f"(?P<{kind}>{form})" for kind, form in groups.items())
    return re.compile(forms if words else rf"(?=[-#/'\"`\[$;])(?:{forms})", re.DOTALL)
