"""The tags in Jinja text. Nothing is parsed or rendered.

Jinja's own lexer doesn't serve: it gives no offsets, drops the white space that `{%-` trims, refuses
text that is cut short, and would have to be imported on every start.
"""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

_OPENING = re.compile(r"\{[{%#]")
_STRING = r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'"""
_MARK = re.compile(rf"{_STRING}|%\}}|[{{}}]", re.DOTALL)
_KEYWORD = re.compile(r"\w*")
_END_OF_RAW = re.compile(r"\{%[-+]?\s*endraw\s*[-+]?%\}")


class Tag(NamedTuple):
    """`body` lacks the delimiters and the white space inside them. `keyword` is a statement's first word."""

    kind: Literal["expression", "statement", "comment"]
    start: int
    end: int
    body: str = ""
    keyword: str = ""


@lru_cache(maxsize=4096)
def tags(jinja: str) -> tuple[Tag, ...]:
    """Every tag, in order. One that is never closed runs to the end of the text.

    >>> [(tag.kind, tag.body) for tag in tags("{%- if a %}{{ f('}}') }}{# b #}")]
    [('statement', 'if a'), ('expression', "f('}}')"), ('comment', '')]
    """
    return tuple(_tags(jinja))


def with_tags_replaced(jinja: str, replacement: Callable[[Tag], str]) -> str:
    pieces, position = [], 0
    for tag in tags(jinja):
        pieces += [jinja[position : tag.start], replacement(tag)]
        position = tag.end
    return "".join(pieces) + jinja[position:]


def without_comments(jinja: str) -> str:
    return with_tags_replaced(jinja, lambda tag: " " if tag.kind == "comment" else jinja[tag.start : tag.end])


def _tags(jinja: str) -> Iterator[Tag]:
    position = 0
    while opening := _OPENING.search(jinja, position):
        if opening[0] == "{#":
            close = jinja.find("#}", opening.end())
            position = close + 2 if close >= 0 else len(jinja)
            yield Tag("comment", opening.start(), position)
            continue
        position = _end_of_tag(jinja, opening)
        body = jinja[opening.end() : position - 2].strip("-+").strip()
        if opening[0] == "{{":
            yield Tag("expression", opening.start(), position, body)
            continue
        keyword = _KEYWORD.findall(body[:32])[0]
        yield Tag("statement", opening.start(), position, body, keyword)
        if keyword == "raw" and (closing := _END_OF_RAW.search(jinja, position)):
            position = closing.start()


def _end_of_tag(jinja: str, opening: re.Match[str]) -> int:
    """Strings and dictionaries inside a tag may hold what looks like its end."""
    depth = 2 if opening[0] == "{{" else 1
    for mark in _MARK.finditer(jinja, opening.end()):
        depth += {"{": 1, "}": -1, "%}": -1}.get(mark[0], 0)
        if depth == 0:
            return mark.end()
    return len(jinja)
