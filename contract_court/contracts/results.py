"""What the talks and the gate come to, as plain values that can be stored and shown."""

from dataclasses import dataclass, replace
from datetime import date
from enum import StrEnum
from pathlib import Path

from contract_court.blind_spots import BlindSpot, Caution
from contract_court.contracts.format.clauses import is_renamed_by_plan
from contract_court.contracts.format.document import Contract
from contract_court.contracts.format.waiver import Waiver
from contract_court.negotiation.transcript import Talks
from contract_court.simulation.results import Measurement, Sweep, SweepTrial


class TalksOutcome(StrEnum):
    SIGNED = "signed"
    AWAITING_SIGNATURES = "awaiting_signatures"
    ESCALATED = "escalated"
    NO_IMPACT = "no_impact"
    REJECTED = "rejected"  # Only `rule` ends this way.
    WAIVED = "waived"  # Only `rule --waive` ends this way.


@dataclass(frozen=True)
class Settlement:
    """The contract that a case has now. Paths are absolute; `written` is false if it was there already.

    `awaiting` names the teams whose person has yet to sign. `unaccepted` names the reports whose numbers
    move with no person's consent: the gate blocks on those whatever the date.
    """

    outcome: TalksOutcome
    contract: Contract | None = None
    path: Path | None = None
    expand: Path | None = None
    retire: Path | None = None
    written: bool = False
    awaiting: tuple[str, ...] = ()
    unaccepted: tuple[str, ...] = ()
    remedy: Path | None = None
    waiver: Waiver | None = None

    @property
    def exit_status(self) -> int:
        """0 if nothing more is needed from a person, and otherwise 1."""
        return 0 if self.outcome in (TalksOutcome.SIGNED, TalksOutcome.NO_IMPACT, TalksOutcome.WAIVED) else 1

    @property
    def plan_files(self) -> dict[str, Path]:
        """The plan's files that exist, in the order in which they are used."""
        files = {"expand": self.expand, "remedy": self.remedy, "retire": self.retire}
        return {label: path for label, path in files.items() if path}


@dataclass(frozen=True)
class Case:
    """One change, from its measurement to its contract."""

    measurement: Measurement
    talks: Talks
    settlement: Settlement

    def __post_init__(self) -> None:
        contract = self.settlement.contract
        if contract and any(is_renamed_by_plan(promise, contract.effects) for promise in contract.successors):
            # The measurement's remedy reads a column which the plan leaves as it was. The plan has its own.
            object.__setattr__(self, "measurement", replace(self.measurement, remedy=None))

    @property
    def exit_status(self) -> int:
        if self.talks.escalation and self.talks.escalation.inconclusive:
            return 2
        return self.settlement.exit_status


@dataclass(frozen=True)
class Preview:
    """The talks that a sweep's trial would lead to. Nothing is signed."""

    trial: SweepTrial
    talks: Talks


@dataclass(frozen=True)
class Survey:
    sweep: Sweep
    previews: tuple[Preview, ...] = ()


class Rule(StrEnum):
    UNCHECKED = "unchecked"
    INVALID_CONTRACT = "invalid-contract"
    TOO_EARLY = "too-early"
    NO_OVERLAP = "no-overlap"
    NO_CONTRACT = "no-contract"
    SILENT_CHANGE = "silent-change"


@dataclass(frozen=True)
class Violation:
    """`message` holds no row values or totals, bar a database's own error. `remedy` says what to do.

    `until` is the first day on which the rule stops blocking, where a date can clear it.
    `bad_input` marks a file that could not be read.
    """

    rule: Rule
    message: str
    remedy: str = ""
    subject: str = ""
    reports: tuple[str, ...] = ()
    contract: str | None = None
    until: date | None = None
    file: str = ""
    line: int | None = None
    bad_input: bool = False
    blind_spot: BlindSpot | None = None


@dataclass(frozen=True)
class Judgement:
    """The gate's answer on one change, on a sequence, on edits to models, or on the contracts themselves."""

    change: str
    file: str = ""
    violations: tuple[Violation, ...] = ()
    warnings: tuple[str, ...] = ()
    measurement: Measurement | None = None
    blind_spots: tuple[BlindSpot, ...] = ()
    cautions: tuple[Caution, ...] = ()
    waivers: tuple[Waiver, ...] = ()

    @property
    def allowed(self) -> bool:
        return not self.violations


@dataclass(frozen=True)
class GateResult:
    """No judgements means that nothing was pending. `warn_only` alters the exit status and nothing else."""

    today: date
    judgements: tuple[Judgement, ...] = ()
    warn_only: bool = False

    @property
    def violations(self) -> tuple[Violation, ...]:
        return tuple(violation for judgement in self.judgements for violation in judgement.violations)

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(text for judgement in self.judgements for text in judgement.warnings))

    @property
    def allowed(self) -> bool:
        return not self.violations

    @property
    def exit_status(self) -> int:
        if self.allowed or self.warn_only:
            return 0
        undecided = any(found.rule is Rule.UNCHECKED or found.bad_input for found in self.violations)
        return 2 if undecided else 1


@dataclass(frozen=True)
class Drift:
    """A protected column against its successor. `rows` is how many disagree; None if that is unknown."""

    contract: str
    subject: str
    successor: str
    rows: int | None
    reason: str = ""

    @property
    def in_step(self) -> bool:
        return self.rows == 0
