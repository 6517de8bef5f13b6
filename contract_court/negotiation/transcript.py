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
    An `inconclusive` case had too little measured to bargain over.
    """

    reason: str
    blockers: tuple[str, ...] = ()
    concession: str = ""
    terms: Terms | None = None
    alternative: str = ""
    inconclusive: bool = False


@dataclass(frozen=True)
class Talks:
    """They end in `terms`, in an `escalation`, or in neither when no report is affected.

    `needs` are the reports' and `exposures` the other consumers'. `replayed` talks are the saved ones
    of a contract that still stands.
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

    @property
    def parties(self) -> tuple[Need, ...]:
        return self.needs + self.exposures
