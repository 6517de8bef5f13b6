"""What a change's author says that it does, set against what it was measured to do."""

import re
from collections.abc import Sequence
from dataclasses import replace

from contract_court.negotiation.terms import listed
from contract_court.negotiation.transcript import Intent
from contract_court.simulation.results import Effect, EffectKind, Measurement, Status

_KEEPS_VALUES = re.compile(
    r"""\b(?<!not\ )(?<!n't\ )(?<!not\ a\ )(?<!n't\ a\ )(?<!than\ )(?:
        rename[\s-]only | (?:only|just|pure|simple|plain)\s+(?:an?\s+)?renam\w+ | cosmetic
        | no\s+(?:data|values?|numbers?|functional|behaviou?r(?:al)?|semantic)\s+(?:is\s+|are\s+)?chang\w+
        | no\s+changes?\s+(?:to|in)\s+(?:the\s+)?(?:data|values|numbers)
        | (?:data|values|numbers)\s+(?:is|are|stays?|remains?)\s+(?:unchanged|the\s+same)
        | (?:doesn't|does\s+not|won't)\s+(?:change|affect)\s+(?:any\s+|the\s+)?(?:data|values|numbers)
    )\b""",
    re.IGNORECASE | re.VERBOSE,
)
_SUMMARY_LENGTH = 240
_MOVES = {
    EffectKind.REWRITTEN: "values of {subject} were rewritten",
    EffectKind.RESCALED: "every value of {subject} was multiplied by {factor:g}",
    EffectKind.DROPPED: "the values of {subject} are gone",
    EffectKind.ROWS_ADDED: "rows were added to {subject}",
    EffectKind.ROWS_REMOVED: "rows were removed from {subject}",
    EffectKind.TABLE_DROPPED: "{subject} is gone",
}


def read_intent(change: str, comments: str, pull_request: str) -> Intent:
    """The author's own first words, or else the file's name."""
    stated = " ".join((comments.strip() or pull_request).split())
    title = " ".join(re.sub(r"^[VR]?[\d._]*_", "", change).split("_")).strip()
    summary = stated or title
    if len(summary) > _SUMMARY_LENGTH:
        summary = summary[: _SUMMARY_LENGTH - 1].rstrip() + "…"
    text = " ".join(f"{title}. {comments}. {pull_request}".split())
    return Intent(summary, keeps_values=_KEEPS_VALUES.search(text) is not None)


def with_contradictions(intent: Intent, measurement: Measurement) -> Intent:
    """The intent, with each point on which the measurement contradicts it."""
    if not intent.keeps_values:
        return intent
    facts = _moves(measurement.effects)
    moved = [report.name for report in measurement.reports if report.has(Status.CHANGED)]
    if moved:
        facts.append(f"the results of {listed(moved)} changed")
    return replace(
        intent, contradictions=tuple(f"The change claims to keep every value, yet {fact}." for fact in facts)
    )


def _moves(effects: Sequence[Effect]) -> list[str]:
    return [
        _MOVES[effect.kind].format(subject=effect.subject, factor=effect.factor or 0)
        for effect in effects
        if effect.kind in _MOVES
    ]
