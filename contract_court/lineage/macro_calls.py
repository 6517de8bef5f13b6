"""Edits to a column's name where a macro prints it, as in `{{ cents_to_dollars('amount_cents') }}`.

Nothing is rendered. An edit is offered only where its effect on the compiled SQL can be told from the text.
"""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

from contract_court.lineage.alignment import align
from contract_court.lineage.places import edit_file
from contract_court.lineage.text import Splice, UnresolvedError
from contract_court.project.graph import Model


@dataclass(frozen=True)
class MacroCall:
    """A tag of the model's file, and the part of the compiled SQL that it printed."""

    tag: str
    start: int
    end: int

    def holds(self, splice: Splice) -> bool:
        return self.start <= splice.start < splice.end <= self.end


def edit_with_calls(
    model: Model, splices: Collection[Splice], shortcut: Callable[[str], str | None]
) -> tuple[list[Splice], str]:
    """The splices as they can be made, and the model's file with them.

    `shortcut` is given what a call printed, and may give SQL to take the whole call's place. Otherwise
    the call's argument is edited. Raises `UnresolvedError` if neither can be done.
    """
    calls = [call for call in _calls(model) if any(map(call.holds, splices))]
    made = [splice for splice in splices if not any(call.holds(splice) for call in calls)]
    raw_sql = edit_file(model, made)
    if raw_sql is None:
        raise UnresolvedError("no edit of the file gives this SQL")
    tags: dict[str, str] = {}
    for call in calls:
        printed, inside = model.sql[call.start : call.end], list(filter(call.holds, splices))
        if (whole := shortcut(printed)) is not None:
            tag, inside = whole, [Splice(call.start, call.end, whole)]
        else:
            tag = _with_argument(call, model.sql, inside)
        made += inside
        if tags.setdefault(call.tag, tag) != tag:
            raise UnresolvedError("one call would need two edits")
    for old, new in tags.items():
        if raw_sql.count(old) != sum(call.tag == old for call in calls):
            raise UnresolvedError("the same call stands in a place that is not edited")
        raw_sql = raw_sql.replace(old, new)
    return made, raw_sql


def _calls(model: Model) -> list[MacroCall]:
    alignment = align(model.raw_sql, model.sql)
    found = []
    for stretch in alignment.stretches if alignment else ():
        if len(stretch.parts) == 1 and not stretch.is_text and not stretch.recognised:
            printed, part = model.sql[stretch.start : stretch.end], stretch.parts[0]
            start = stretch.start + len(printed) - len(printed.lstrip())
            found.append(MacroCall(model.raw_sql[part.start : part.end], start, start + len(printed.strip())))
    return found


def _with_argument(call: MacroCall, sql: str, splices: Collection[Splice]) -> str:
    """The macro must print the argument as it is, and nowhere but in the places that are edited."""
    edits = {(sql[splice.start : splice.end], splice.text) for splice in splices}
    (old, new), *others = edits
    arguments = list(re.finditer(rf"""(['"]){re.escape(old)}\1""", call.tag))
    is_verbatim = sql[call.start : call.end].lower().count(old.lower()) == len(splices)
    if others or len(arguments) != 1 or not is_verbatim or re.search(r"(?i) as \S+(?<!\))$|\\", new):
        raise UnresolvedError("the macro does more with its argument than print it")
    mark = next((mark for mark in (arguments[0][1], "'", '"') if mark not in new), None)
    if mark is None:
        raise UnresolvedError("the argument can't be quoted")
    return f"{call.tag[: arguments[0].start()]}{mark}{new}{mark}{call.tag[arguments[0].end() :]}"
