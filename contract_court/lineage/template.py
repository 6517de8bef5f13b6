"""A model's file as the paths that Jinja can take through it. Nothing is rendered or evaluated."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

INJECTED_PREFIX = "__dbt__cte__"

_OPENING = re.compile(r"\{[{%#]")
_INSIDE = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|%\}|[{}]""", re.DOTALL)
_END_OF_RAW = re.compile(r"\{%[-+]?\s*endraw\s*[-+]?%\}")
_LINE = re.compile(r"\S(?:[^\r\n]*\S)?")
_WITH = re.compile(r"\bwith(?:\s+recursive)?\b", re.IGNORECASE)
_SILENT = re.compile(r"(config|log|print)\s*\(")
_RELATION = re.compile(r"""(?:ref|source)\s*\([^()]*['"]([^'"()]+)['"][^'"()]*\)""")


@dataclass(eq=False)
class Step:
    """`start` and `end` are offsets in the file.

    text: a line of SQL or a part of one, printed as it stands. output: prints something that cannot be
    foreseen, which is likely to be the table `names` if that is set. silent: prints nothing.
    `under` is the `if`, `elif` or `else` on which the step depends.
    """

    kind: Literal["text", "output", "silent"]
    start: int = 0
    end: int = 0
    names: str = ""
    under: "Step | None" = None
    following: list["Step"] = field(default_factory=list)


@dataclass(frozen=True)
class _Tag:
    """`keyword` is empty for `{{ ... }}` and for a comment, whose `body` is empty too."""

    start: int
    end: int
    keyword: str = ""
    body: str = ""

    @property
    def captures(self) -> bool:
        """Whether it opens a block whose text is not printed where it stands."""
        return self.keyword in ("macro", "call", "filter") or (self.keyword == "set" and "=" not in self.body)


@dataclass
class _Block:
    """An open `if` or `for`. `exits` are the ends of its finished branches."""

    opening: Step
    repeats: bool
    exits: list[Step] = field(default_factory=list)
    has_else: bool = False


def read_template(raw: str, *, has_injected_ctes: bool) -> tuple[Step, ...] | None:
    """The steps from first to last, or None if the blocks do not nest.

    dbt injects ephemeral models at the start, or after the first WITH. Outputs of no length mark both.
    """
    steps = [Step("output" if has_injected_ctes else "silent")]
    blocks: list[_Block] = []
    under: Step | None = None
    for keyword, step in _pieces(raw, has_injected_ctes):
        tip, step.under = steps[-1], under
        steps.append(step)
        if keyword in ("", "if", "for"):
            tip.following.append(step)
        elif not blocks:
            return None
        else:
            _end_branch(blocks[-1], tip, keyword, step)

        if keyword in ("if", "for"):
            blocks.append(_Block(step, repeats=keyword == "for"))
        if keyword in ("if", "elif", "else"):
            under = step
        elif keyword in ("endif", "endfor"):
            under = blocks.pop().opening.under
    steps[-1].following.append(last := Step("silent", len(raw), len(raw)))
    return None if blocks else (*steps, last)


def _end_branch(block: _Block, tip: Step, keyword: str, step: Step) -> None:
    block.exits.append(tip)
    if block.repeats and not block.has_else:
        tip.following.append(block.opening)
    if keyword in ("elif", "else"):
        block.opening.following.append(step)
        block.has_else = keyword == "else"
    else:
        for end in block.exits if block.has_else else [*block.exits, block.opening]:
            end.following.append(step)


def _pieces(raw: str, split_at_with: bool) -> Iterator[tuple[str, Step]]:
    """Each step, with its keyword if it opens, divides or closes an `if` or a `for`."""
    position, tags = 0, _tags(raw)
    for tag in tags:
        yield from _lines(raw, position, tag.start, split_at_with)
        position = tag.end
        if tag.keyword in ("if", "elif", "else", "endif", "for", "endfor"):
            yield tag.keyword, Step("silent", tag.start, tag.end)
        elif tag.captures:
            position = _end_of_block(tag.keyword, tags, len(raw))
            yield "", Step("output" if tag.keyword in ("call", "filter") else "silent", tag.start, position)
        elif tag.body and not tag.keyword and not _SILENT.match(tag.body):
            relation = _RELATION.fullmatch(tag.body)
            yield "", Step("output", tag.start, tag.end, relation[1] if relation else "")
    # Whoever runs the compiled SQL drops its last semicolon.
    yield from _lines(raw, position, len(raw.rstrip().removesuffix(";")), split_at_with)


def _tags(raw: str) -> Iterator[_Tag]:
    position = 0
    while opening := _OPENING.search(raw, position):
        if opening[0] == "{#":
            position = raw.find("#}", opening.end()) + 2 if "#}" in raw[opening.end() :] else len(raw)
            yield _Tag(opening.start(), position)
            continue
        position = _end_of_tag(raw, opening)
        body = raw[opening.end() : position - 2].strip("-+").strip()
        keyword = re.split(r"\W", body)[0] if opening[0] == "{%" else ""
        yield _Tag(opening.start(), position, keyword, body)
        if keyword == "raw" and (closing := _END_OF_RAW.search(raw, position)):
            position = closing.start()


def _end_of_tag(raw: str, opening: re.Match[str]) -> int:
    """Strings and dictionaries inside a tag may hold what looks like its end."""
    depth = 2 if opening[0] == "{{" else 1
    for mark in _INSIDE.finditer(raw, opening.end()):
        depth += {"{": 1, "}": -1, "%}": -1}.get(mark[0], 0)
        if depth == 0:
            return mark.end()
    return len(raw)


def _end_of_block(keyword: str, tags: Iterator[_Tag], end_of_file: int) -> int:
    depth = 1
    for tag in tags:
        depth += (tag.keyword == keyword and tag.captures) - (tag.keyword == f"end{keyword}")
        if depth == 0:
            return tag.end
    return end_of_file


def _lines(raw: str, start: int, end: int, split_at_with: bool) -> Iterator[tuple[str, Step]]:
    if split_at_with:
        for keyword in _WITH.finditer(raw, start, end):
            yield from _lines(raw, start, keyword.end(), split_at_with=False)
            yield "", Step("output", keyword.end(), keyword.end())
            start = keyword.end()
    for line in _LINE.finditer(raw, start, end):
        yield "", Step("text", *line.span())
