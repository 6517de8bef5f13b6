"""What the gate answers."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum

from contract_court.blind_spots import BlindSpot, Caution
from contract_court.contracts.format.waiver import Waiver
from contract_court.contracts.results.talks import PlanStep
from contract_court.simulation.results import Measurement


class Rule(StrEnum):
    """A rule of the gate, in the order in which violations are listed. docs/contracts.md explains each.

    Example:
        >>> court.check().violations[0].rule is Rule.NO_CONTRACT
        True
    """

    UNCHECKED = "unchecked"
    INVALID_CONTRACT = "invalid-contract"
    TOO_EARLY = "too-early"
    NO_OVERLAP = "no-overlap"
    NO_CONTRACT = "no-contract"
    SILENT_CHANGE = "silent-change"


@dataclass(frozen=True)
class Violation:
    """One reason why a change may not ship.

    Attributes:
        rule: The rule that it breaks.
        message: What is wrong. It holds no row values or totals, except in a database's own error.
        remedy: What to do about it.
        subject: The table, column or file concerned.
        reports: The reports concerned.
        contract: The name of the contract concerned.
        until: The first day on which the rule stops blocking, where waiting is enough.
        file: The file that has a fault.
        line: The fault's line.
        bad_input: Whether a contract's file could not be read.
        blind_spot: What could not be measured. Only a violation that has one can be waived.

    Example:
        >>> print(court.check().violations[0].remedy)
        Run: contract-court negotiate migrations/001_rename.sql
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
    """The gate's answer on one change, on a sequence, on edits to models, or on the contracts themselves.

    Attributes:
        change: The migration's name, or a few words for what else was judged.
        file: Its path in the project.
        violations: Why it may not ship.
        warnings: What a reviewer should know. They block nothing.
        measurement: None for a file that could not be applied, or that was passed over.
        blind_spots: What could not be measured, whether waived or not.
        cautions: Risks to future rows.
        waivers: Those that cleared a blind spot here.
        steps: The plan of the contract that the change belongs to, if any.
        waits_for: The pending changes that it needs, where all the harm is theirs.
    """

    change: str
    file: str = ""
    violations: tuple[Violation, ...] = ()
    warnings: tuple[str, ...] = ()
    measurement: Measurement | None = None
    blind_spots: tuple[BlindSpot, ...] = ()
    cautions: tuple[Caution, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    steps: tuple[PlanStep, ...] = ()
    waits_for: tuple[str, ...] = ()

    @property
    def allowed(self) -> bool:
        return not self.violations


@dataclass(frozen=True)
class GateResult:
    """What `Court.check` and `Court.gate` return.

    Attributes:
        today: The day that the answer is for.
        judgements: One for each thing that was judged; none if nothing was pending.
        warn_only: Makes `exit_status` 0, and alters nothing else.

    Example:
        >>> result = court.check(warn_only=True)
        >>> result.allowed, result.exit_status
        (False, 0)
    """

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
    """A protected column, compared with its successor. `Court.drift` returns these.

    Attributes:
        contract: The contract's name.
        subject: The column, as `schema.table.column`.
        successor: The name of the column that takes its place.
        rows: In how many rows the two disagree; None if they could not be compared.
        reason: Why they could not.
        unfilled: In how many of those rows the successor is NULL.

    Example:
        >>> Drift("raw-plans-cents-renamed", "raw.plans.cents", "price", rows=3).in_step
        False
    """

    contract: str
    subject: str
    successor: str
    rows: int | None
    reason: str = ""
    unfilled: int = 0

    @property
    def in_step(self) -> bool:
        return self.rows == 0
