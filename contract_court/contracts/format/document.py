"""A contract, format 1.

Users keep these for ever. A field may be added, with a default; no name, meaning or default may change.
"""

from dataclasses import dataclass
from datetime import date
from typing import Literal

from contract_court.negotiation.terms import PartyKind, Terms
from contract_court.settings.talks import Approval, Freeze
from contract_court.simulation.results import EffectKind

FORMAT = 1


@dataclass(frozen=True)
class Clause:
    """An effect, less all that a data refresh can move.

    For changes to values and rows, `statements` is a digest of the SQL.
    """

    kind: EffectKind
    table: str
    column: str | None = None
    new_name: str | None = None
    old_type: str | None = None
    new_type: str | None = None
    factor: float | None = None
    statements: str | None = None

    @property
    def subject(self) -> str:
        return f"{self.table}.{self.column}" if self.column else self.table


@dataclass(frozen=True)
class Promise:
    """Column `successor` will stand beside `column` for the overlap, holding `expression` (DuckDB's SQL)."""

    table: str
    column: str
    successor: str
    type: str
    expression: str | None = None

    @property
    def subject(self) -> str:
        return f"{self.table}.{self.column}"


@dataclass(frozen=True)
class Party:
    """A report or an exposure, with its needs as they stood at the talks."""

    name: str
    team: str
    notice_days: int
    overlap_days: int
    kind: PartyKind = "report"
    freezes: tuple[Freeze, ...] = ()
    approval: Approval = "agent"
    numbers_move: bool = False


@dataclass(frozen=True)
class Signature:
    """`covers` is the digest of the effects, the terms and the reports."""

    side: Literal["owner", "consumer"]
    team: str
    signer: Literal["agent", "person"]
    by: str
    signed_on: date
    covers: str


@dataclass(frozen=True)
class Acceptance:
    """A person accepts that these reports' numbers change. `covers` is the digest of the effects."""

    team: str
    by: str
    reports: tuple[str, ...]
    signed_on: date
    covers: str
    reason: str = ""


@dataclass(frozen=True)
class Ruling:
    """A person's decision. One that imposes terms stands in for every signature."""

    decision: Literal["impose", "reject"]
    by: str
    reason: str
    signed_on: date
    covers: str


@dataclass(frozen=True)
class Plan:
    """The migrations that carry a contract out, as names of files beside it.

    `proof` says what the simulation showed, or why it is not `proven`. `remedy` is a patch that moves the
    models to a successor that the plan had to name otherwise than the migration does.
    """

    retire: str
    expand: str | None = None
    dialect: str = "duckdb"
    in_step: str = ""
    proven: bool = False
    proof: str = ""
    remedy: str | None = None


@dataclass(frozen=True, kw_only=True)
class Contract:
    """One version. `digest` is over all the rest, and the next version names it as its `parent`.

    `starts_on` and `ends_on` are set by the last signature. `change` is only where the talks began.
    `repeats` names the migrations that had run the same SQL before the talks.
    """

    format: int = FORMAT
    name: str
    version: int
    parent: str | None = None
    change: str
    owner: str
    effects: tuple[Clause, ...]
    repeats: tuple[str, ...] = ()
    successors: tuple[Promise, ...] = ()
    reports: tuple[Party, ...]
    terms: Terms
    deadline: date | None = None
    starts_on: date | None = None
    ends_on: date | None = None
    plan: Plan | None = None
    transcript: str | None = None
    signatures: tuple[Signature, ...] = ()
    acceptances: tuple[Acceptance, ...] = ()
    ruling: Ruling | None = None
    digest: str = ""

    @property
    def subjects(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(clause.subject for clause in self.effects))

    @property
    def rejected(self) -> bool:
        return self.ruling is not None and self.ruling.decision == "reject"
