"""A model's file as the paths that Jinja can take through it. Nothing is rendered or evaluated."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from contract_court.sql.jinja import Tag, tags

INJECTED_PREFIX = "__dbt__cte__"

_LINE = re.compile(r"\S(?:[^\r\n]*\S)?")
_WITH = re.compile(r"\bwith(?:\s+recursive)?\b", re.IGNORECASE)
_SILENT = re.compile(r"(config|log|print)\s*\(")
_RELATION = re.compile(r"""(?:ref|source)\s*\([^()]*['"]([^'"()]+)['"][^'"()]*\)""")


@dataclass(eq=False)
class TemplatePart:
    """`start` and `end` are offsets in the file.

    text: a line of SQL or a part of one, printed as it stands. output: prints something that cannot be
    foreseen, which is likely to be the table `names` if that is set. silent: prints nothing.
    `under` is the `if`, `elif` or `else` on which the part depends.
    """

    kind: Literal["text", "output", "silent"]
    start: int = 0
    end: int = 0
    names: str = ""
    under: "TemplatePart | None" = None
    following: list["TemplatePart"] = field(default_factory=list)


@dataclass
class _Block:
    """An open `if` or `for`. `exits` are the ends of its finished branches."""

    opening: TemplatePart
    repeats: bool
    exits: list[TemplatePart] = field(default_factory=list)
    has_else: bool = False


def read_template(raw: str, *, has_injected_ctes: bool) -> tuple[TemplatePart, ...] | None:
    """The parts from first to last, or None if the blocks do not nest.

    dbt injects ephemeral models at the start, or after the first WITH. Outputs of no length mark both.
    """
    parts = [TemplatePart("output" if has_injected_ctes else "silent")]
    blocks: list[_Block] = []
    under: TemplatePart | None = None
    for keyword, part in _pieces(raw, has_injected_ctes):
        tip, part.under = parts[-1], under
        parts.append(part)
        if keyword in ("", "if", "for"):
            tip.following.append(part)
        elif not blocks:
            return None
        else:
            _end_branch(blocks[-1], tip, keyword, part)

        if keyword in ("if", "for"):
            blocks.append(_Block(part, repeats=keyword == "for"))
        if keyword in ("if", "elif", "else"):
            under = part
        elif keyword in ("endif", "endfor"):
            under = blocks.pop().opening.under
    parts[-1].following.append(last := TemplatePart("silent", len(raw), len(raw)))
    return None if blocks else (*parts, last)


def _end_branch(block: _Block, tip: TemplatePart, keyword: str, part: TemplatePart) -> None:
    block.exits.append(tip)
    if block.repeats and not block.has_else:
        tip.following.append(block.opening)
    if keyword in ("elif", "else"):
        block.opening.following.append(part)
        block.has_else = keyword == "else"
    else:
        for end in block.exits if block.has_else else [*block.exits, block.opening]:
            end.following.append(part)


def _pieces(raw: str, split_at_with: bool) -> Iterator[tuple[str, TemplatePart]]:
    """Each part, with its keyword if it opens, divides or closes an `if` or a `for`."""
    position, remaining = 0, iter(tags(raw))
    for tag in remaining:
        yield from _lines(raw, position, tag.start, split_at_with)
        position = tag.end
        if tag.keyword in ("if", "elif", "else", "endif", "for", "endfor"):
            yield tag.keyword, TemplatePart("silent", tag.start, tag.end)
        elif _captures(tag):
            position = _end_of_block(tag.keyword, remaining, len(raw))
            yield (
                "",
                TemplatePart(
                    "output" if tag.keyword in ("call", "filter") else "silent", tag.start, position
                ),
            )
        elif tag.kind == "expression" and tag.body and not _SILENT.match(tag.body):
            relation = _RELATION.fullmatch(tag.body)
            yield "", TemplatePart("output", tag.start, tag.end, relation[1] if relation else "")
    # Whoever runs the compiled SQL drops its last semicolon.
    yield from _lines(raw, position, len(raw.rstrip().removesuffix(";")), split_at_with)


def _captures(tag: Tag) -> bool:
    """Whether it opens a block whose text is not printed where it stands."""
    return tag.keyword in ("macro", "call", "filter") or (tag.keyword == "set" and "=" not in tag.body)


def _end_of_block(keyword: str, remaining: Iterator[Tag], end_of_file: int) -> int:
    depth = 1
    for tag in remaining:
        depth += (tag.keyword == keyword and _captures(tag)) - (tag.keyword == f"end{keyword}")
        if depth == 0:
            return tag.end
    return end_of_file


def _lines(raw: str, start: int, end: int, split_at_with: bool) -> Iterator[tuple[str, TemplatePart]]:
    if split_at_with:
        for keyword in _WITH.finditer(raw, start, end):
            yield from _lines(raw, start, keyword.end(), split_at_with=False)
            yield "", TemplatePart("output", keyword.end(), keyword.end())
            start = keyword.end()
    for line in _LINE.finditer(raw, start, end):
        yield "", TemplatePart("text", *line.span())
