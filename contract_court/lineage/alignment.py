"""Which part of a model's file printed each part of its compiled SQL.

Of all the paths through the template that could have printed the SQL, the one that explains the most
characters is taken. Whitespace between lines and tags is ignored, as Jinja may trim it.
"""

import heapq
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TypeVar

from contract_court.lineage.template import INJECTED_PREFIX, TemplatePart, read_template

_Key = TypeVar("_Key")
_QUALIFIERS = r"""(?<![\w."`])(?:(?:"[^"\n]+"|`[^`\n]+`|\w+)\.){1,2}"""


@dataclass(frozen=True)
class Stretch:
    """A stretch of compiled SQL.

    It is `recognised` as the text of one part or as the table that one tag names. Otherwise it is
    whatever lay between two such stretches, and `parts` are tags that could have printed it.
    """

    start: int
    end: int
    parts: tuple[TemplatePart, ...]
    recognised: bool

    @property
    def is_text(self) -> bool:
        return self.parts[0].kind == "text"


@dataclass(frozen=True)
class Alignment:
    """`idle` are the parts that printed nothing this time, as in a branch that was not taken."""

    stretches: tuple[Stretch, ...]
    idle: tuple[TemplatePart, ...]


@dataclass(frozen=True)
class _Path:
    """A way to print the SQL up to `end`, where `part` ends. `tags` printed what stands just before it."""

    explained: int
    part: TemplatePart
    start: int
    end: int
    tags: tuple[TemplatePart, ...] = ()
    before: "_Path | None" = None


_Lead = tuple[_Path, tuple[TemplatePart, ...]]


@lru_cache(maxsize=256)
def align(raw: str, sql: str) -> Alignment | None:
    """None if no path through the file prints this SQL."""
    parts = read_template(raw, has_injected_ctes=INJECTED_PREFIX in sql)
    path = _best_path(parts, raw, sql) if parts else None
    if parts is None or path is None:
        return None
    stretches = []
    while path.before is not None:
        if path.start < path.end:
            stretches.append(Stretch(path.start, path.end, (path.part,), recognised=True))
        start = _skip_space(sql, path.before.end)
        if between := sql[start : path.start].rstrip():
            stretches.append(Stretch(start, start + len(between), path.tags, recognised=False))
        path = path.before
    printed = {part for stretch in stretches for part in stretch.parts}
    idle = tuple(part for part in parts if part.kind != "silent" and part not in printed)
    return Alignment(tuple(reversed(stretches)), idle)


def _best_path(parts: Sequence[TemplatePart], raw: str, sql: str) -> _Path | None:
    """One sweep over the places where each part may have printed, extending the best path that gets there."""
    onward = cache(_onward)
    adjacent: dict[tuple[TemplatePart, int], _Lead] = {}
    after_tags: dict[TemplatePart, _Lead] = {}
    unfinished = [(0, -1, _Path(0, parts[0], 0, 0))]
    complete = []
    for turn, (start, end, index) in enumerate(sorted(_occurrences(parts, raw, sql))):
        while unfinished and unfinished[0][0] <= start:
            path = heapq.heappop(unfinished)[2]
            for target, tags in onward(path.part, path.before is None):
                if tags:
                    _offer(after_tags, target, (path, tags))
                else:
                    _offer(adjacent, (target, _skip_space(sql, path.end)), (path, tags))
        part = parts[index]
        if leads := [lead for lead in (adjacent.get((part, start)), after_tags.get(part)) if lead]:
            before, tags = max(leads, key=lambda lead: lead[0].explained)
            path = _Path(before.explained + end - start, part, start, end, tags, before)
            heapq.heappush(unfinished, (end, turn, path))
            if part is parts[-1]:
                complete.append(path)
    return max(complete, key=lambda path: path.explained, default=None)


def _offer(leads: dict[_Key, _Lead], key: _Key, lead: _Lead) -> None:
    held = leads.get(key)
    if held is None or lead[0].explained > held[0].explained:
        leads[key] = lead


def _occurrences(parts: Sequence[TemplatePart], raw: str, sql: str) -> Iterator[tuple[int, int, int]]:
    for index, part in enumerate(parts):
        if part.kind == "text":
            text, start = raw[part.start : part.end], -1
            while (start := sql.find(text, start + 1)) >= 0:
                yield start, start + len(text), index
        elif part.names:
            table = rf"""{_QUALIFIERS}(["`]?){re.escape(part.names)}\1(?![\w.])"""
            yield from ((*found.span(), index) for found in re.finditer(table, sql, re.IGNORECASE))
    for end in {len(sql.rstrip().removesuffix(";")), len(sql)}:
        yield end, end, len(parts) - 1


def _onward(origin: TemplatePart, is_first: bool) -> list[tuple[TemplatePart, tuple[TemplatePart, ...]]]:
    """The parts that could be recognised next, and the end, each with the tags that print on the way."""
    found, seen = [], set()
    passed: tuple[TemplatePart, ...] = (origin,) if is_first and origin.kind == "output" else ()
    pending = [(part, passed) for part in origin.following]
    while pending:
        part, tags = pending.pop()
        if (part, bool(tags)) in seen:
            continue
        seen.add((part, bool(tags)))
        if part.kind == "text" or part.names or not part.following:
            found.append((part, tags))
        # A ref may print another name than its own: the model may have an alias, or be ephemeral.
        if part.kind != "text":
            passed = (*tags, part) if part.kind == "output" else tags
            pending += [(following, passed) for following in part.following]
    return found


def _skip_space(sql: str, position: int) -> int:
    while position < len(sql) and sql[position].isspace():
        position += 1
    return position
