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
PLAN_STEPS = ("expand", "remedy", "retire", "convert", "refresh")


@dataclass(frozen=True)
class Clause:
    """An effect as a contract records it: without row counts or anything else that new data can alter.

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
    """A report or an exposure, with its needs as they were at the talks."""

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
    reason: str = ""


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
class Withdrawal:
    """The end of a contract that will not be carried out. It then binds nobody, and permits nothing."""

    signer: Literal["agent", "person"]
    by: str
    reason: str
    signed_on: date


@dataclass(frozen=True)
class Plan:
    """The migrations that carry a contract out, as names of files beside it.

    `proof` says what the simulation showed, or why it is not `proven`. `remedy` is the readers' patch, and
    `by_hand` are the lines that it can't mend. `moved_reports` are those whose numbers differ once the plan
    is done; None if that was not simulated. `convert` is SQL that converts the stored rows of incremental
    models and snapshots; `refresh` names those to rebuild instead. `migration` is the original's path,
    and `migration_digest` is of its content.
    """

    retire: str
    expand: str | None = None
    dialect: str = "duckdb"
    in_step: str = ""
    proven: bool = False
    proof: str = ""
    remedy: str | None = None
    convert: str | None = None
    refresh: str | None = None
    migration: str = ""
    migration_digest: str = ""
    by_hand: tuple[str, ...] = ()
    moved_reports: tuple[str, ...] | None = None

    @property
    def files(self) -> dict[str, str]:
        """The names of the files that it has, by step, in the order in which they are used."""
        return {step: name for step in PLAN_STEPS if (name := getattr(self, step)) is not None}


@dataclass(frozen=True, kw_only=True)
class Contract:
    """One version of a contract, as its file holds it.

    Attributes:
        format: The version of the file format.
        name: What every version of this contract is called.
        version: From 1. A signature, a ruling or an amendment makes the next.
        parent: The digest of the version before.
        change: The migration that the talks began with. The contract binds effects, not that file.
        owner: Who owns the table.
        effects: What the change does that affects a report.
        repeats: The migrations that had run the same SQL before the talks.
        successors: The columns that will stand beside the old ones during the overlap.
        reports: The parties, with their needs at the time.
        terms: The days of notice and of overlap.
        deadline: The owner's last day.
        starts_on: The first day of the overlap; None until the last signature.
        ends_on: The first day on which the old column may go.
        plan: The files that carry it out.
        transcript: The name of the file that holds the talks.
        signatures: Who agreed to the terms.
        acceptances: Who agreed to changed numbers.
        ruling: A person's decision, which stands in for the signatures.
        digest: The digest of all the other values.
        terms_set_by: The person behind these terms or behind their floor, or where a person typed them.
        withdrawal: Who ended the contract, and why.

    Example:
        >>> _ = court.negotiate("001_rename")
        >>> [(contract.version, contract.subjects) for contract in court.contracts()]
        [(1, ('raw.plans.cents',))]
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
    terms_set_by: str = ""
    withdrawal: Withdrawal | None = None

    @property
    def subjects(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(clause.subject for clause in self.effects))

    @property
    def rejected(self) -> bool:
        return self.ruling is not None and self.ruling.decision == "reject"

    @property
    def is_void(self) -> bool:
        """Whether it was rejected or withdrawn."""
        return self.rejected or self.withdrawal is not None
