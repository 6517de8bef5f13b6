"""Submitted fields, in the shapes that `BoardCourt` takes. It is the court that validates them."""

from dataclasses import fields
from itertools import zip_longest
from typing import Any

from starlette.datastructures import ImmutableMultiDict

from contract_court.court.board.results import ORIGIN, Decision
from contract_court.files.validation import validated

Fields = ImmutableMultiDict[str, Any]

_FREEZE_FIELDS = ("start", "end", "reason")


def decision_from(form: Fields) -> Decision:
    stated = {field.name: form[field.name] for field in fields(Decision) if form.get(field.name)}
    return validated(Decision, {"shown": "", **stated}, ORIGIN)


def needs_from(form: Fields) -> dict[str, object]:
    """As under `teams.<team>` in court.yml. A blank field states nothing, and a blank row is no freeze."""
    rows = zip_longest(*(form.getlist(f"freeze_{name}") for name in _FREEZE_FIELDS), fillvalue="")
    freezes = [
        dict(zip(_FREEZE_FIELDS, (" ".join(cell.split()) for cell in row), strict=True)) for row in rows
    ]
    stated = {
        name: form.get(name, "").strip() or None for name in ("notice_days", "overlap_days", "approval")
    }
    return {**stated, "freezes": [freeze for freeze in freezes if any(freeze.values())]}
