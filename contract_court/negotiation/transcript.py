"""The record of the talks, as plain values that can be stored and shown."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from contract_court.negotiation.terms import Limits, Need, Terms

Voice = Literal["rules", "model", "fallback"]
Action = Literal["offer", "sign", "counter", "accept", "escalate"]


@dataclass(frozen=True)
class Turn:
    """One party's move. Within a round the owner comes first, then the agents by team, then the referee.

    `fallback_reason` says why the rules spoke although a language model is configured.
    """

    round: int
    role: Literal["owner", "agent", "referee"]
    speaker: str
    team: str
    action: Action
    line: str
    terms: Terms | None = None
    voice: Voice = "rules"
    fallback_reason: str = ""


@dataclass(frozen=True)
class Intent:
    """What the author says that the change does. `contradictions` are where the measurement disagrees."""

    summary: str = ""
    keeps_values: bool = False
    contradictions: tuple[str, ...] = ()
    voice: Voice = "rules"
    fallback_reason: str = ""


@dataclass(frozen=True)
class Escalation:
    """Why a person must decide. `concession` is the least that the owner could give, to reach `terms`.

    `blockers` name the reports and exposures in the way; `alternative` is what they could give instead.
    An `inconclusive` case had too little measured to bargain over. A `rejected` one has been decided.
    """

    reason: str
    blockers: tuple[str, ...] = ()
    concession: str = ""
    terms: Terms | None = None
    alternative: str = ""
    inconclusive: bool = False
    rejected: bool = False


@dataclass(frozen=True)
class Talks:
    """The record of the talks. They end in `terms`, in an `escalation`, or in neither if nobody is affected.

    Attributes:
        change: The migration's name.
        held_on: The day from which the terms were counted.
        intent: What the author says that the change does.
        needs: Those of the affected reports.
        exposures: Those of the exposures that read them.
        limits: The most that the table's owner gives.
        turns: Every move, in order.
        terms: The deal.
        escalation: Why a person must decide.
        model: The language model that worded the turns, if any.
        replayed: Whether these are the saved talks of a contract that is up to date.
        notes: Blind spots, waivers, rulings, and settings that match nothing.
        edited_in: Where a person typed other needs or limits for these talks, if anywhere.

    Example:
        >>> talks = court.hold_talks(court.simulate("001_rename"))
        >>> print(talks.turns[0].line)
        We offer 1 day of notice and 1 day of overlap, from 2026-03-03 until 2026-03-04.
    """

    change: str
    held_on: date
    intent: Intent = Intent()
    needs: tuple[Need, ...] = ()
    exposures: tuple[Need, ...] = ()
    limits: Limits = field(default_factory=Limits)
    turns: tuple[Turn, ...] = ()
    terms: Terms | None = None
    escalation: Escalation | None = None
    model: str | None = None
    replayed: bool = False
    notes: tuple[str, ...] = ()
    edited_in: str = ""

    @property
    def parties(self) -> tuple[Need, ...]:
        return self.needs + self.exposures
