"""What the talks come to: a settlement with its plan, notices, and a sweep's previews."""

from dataclasses import dataclass, replace
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import Literal

from contract_court.contracts.format.clauses import is_renamed_by_plan
from contract_court.contracts.format.document import PLAN_STEPS, Contract
from contract_court.contracts.format.waiver import Waiver
from contract_court.negotiation.transcript import Talks
from contract_court.simulation.results import Measurement, Sweep, SweepTrial


class TalksOutcome(StrEnum):
    """How `negotiate`, `sign` or `rule` ended.

    Example:
        >>> court.negotiate("001_rename", max_notice=3).settlement.outcome is TalksOutcome.ESCALATED
        True
    """

    SIGNED = "signed"
    AWAITING_SIGNATURES = "awaiting_signatures"
    ESCALATED = "escalated"
    NO_IMPACT = "no_impact"
    REJECTED = "rejected"  # Only `rule` ends this way.
    WAIVED = "waived"  # Only `rule --waive` ends this way.
    WITHDRAWN = "withdrawn"  # Only `rule --withdraw` ends this way.


@dataclass(frozen=True)
class PlanStep:
    """One step of a contract's plan.

    Attributes:
        kind: Which step it is. A plan has those that it needs, in the order of this type's values.
        who: The team, or the teams, that take it.
        what: What to do, in whole sentences.
        by: The last day for it, if it has one.
        not_before: The first day for it, if it has one.
        file: The file that it uses.
        command: A shell command that does it, or prepares it for the deploy. It writes to no database.
        lines: The places, as `path:line` in the dbt project, that a person must edit.
        done: Whether the contract, the source, the migrations or the models show it done.

    Example:
        >>> steps = court.negotiate("001_rename").settlement.steps
        >>> [step.kind for step in steps]
        ['replace', 'expand', 'readers', 'retire']
        >>> steps[2].command
        'git apply contracts/raw-plans-cents-renamed.v1.remedy.diff'
    """

    kind: Literal["sign", "replace", "hold", "expand", "consent", "readers", "retire", "convert", "refresh"]
    who: str
    what: str
    by: date | None = None
    not_before: date | None = None
    file: Path | None = None
    command: str = ""
    lines: tuple[str, ...] = ()
    done: bool = False


@dataclass(frozen=True)
class Settlement:
    """What is on file after `negotiate`, `sign` or `rule`. Paths are absolute.

    Attributes:
        outcome: How it ended.
        contract: The latest version; None if there is no deal or no impact, and for a waiver.
        path: The file of the contract, or of the waiver.
        expand: The migration that adds the successors, if the plan has one.
        retire: The migration that completes the change.
        written: False if the file was there already.
        awaiting: The teams whose person has yet to sign.
        unaccepted: The reports whose numbers move without a person's consent. No date unblocks those.
        remedy: The readers' patch, for `git apply` in the dbt project.
        waiver: What `rule(waive=True)` recorded.
        convert: SQL that converts the stored rows of incremental models and snapshots.
        refresh: A note of the incremental models that need a full refresh, where there is no conversion.
        steps: The plan, in order.
        withdrawn: The other contracts that this run found abandoned, and withdrew.

    Example:
        >>> settlement = court.negotiate("001_rename").settlement
        >>> settlement.written, list(settlement.plan_files)
        (True, ['expand', 'remedy', 'retire'])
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
    convert: Path | None = None
    refresh: Path | None = None
    steps: tuple[PlanStep, ...] = ()
    withdrawn: tuple[str, ...] = ()

    @property
    def exit_status(self) -> int:
        """0 if nothing more is needed from a person, and otherwise 1."""
        settled = (TalksOutcome.SIGNED, TalksOutcome.NO_IMPACT, TalksOutcome.WAIVED, TalksOutcome.WITHDRAWN)
        return 0 if self.outcome in settled else 1

    @property
    def plan_files(self) -> dict[str, Path]:
        """The plan's files that exist, in the order in which they are used."""
        return {step: path for step in PLAN_STEPS if (path := getattr(self, step))}


@dataclass(frozen=True)
class Case:
    """One change, from its measurement to its contract. `Court.negotiate` returns it.

    Attributes:
        measurement: What the change does.
        talks: The bargaining over it.
        settlement: What is on file as a result.

    Example:
        >>> case = court.negotiate("001_rename")
        >>> print(case.measurement.verdict, case.settlement.outcome, case.exit_status)
        breaks signed 0
    """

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


NoticeKind = Literal["signed", "signature", "consent", "reminder", "escalated"]


@dataclass(frozen=True)
class Notice:
    """Something that a team must be told. `Court.notices` returns these.

    Attributes:
        key: The same for as long as it is the same news.
        kind: A deal was signed; a signature or consent is awaited; the end is near; or the talks escalated.
        team: Who is told.
        variables: The names of the variables that hold the addresses which have yet to get it.
        change: The migration's name.
        contract: The contract, unless the talks escalated.
        steps: Its plan.
        talks: The talks, if they escalated.
    """

    key: str
    kind: NoticeKind
    team: str
    variables: tuple[str, ...]
    change: str
    contract: Contract | None = None
    steps: tuple[PlanStep, ...] = ()
    talks: Talks | None = None


@dataclass(frozen=True)
class Preview:
    """The talks that a sweep's trial would lead to. Nothing is signed."""

    trial: SweepTrial
    talks: Talks


@dataclass(frozen=True)
class Survey:
    """What `Court.sweep` returns.

    Attributes:
        sweep: Each change that was tried, worst first.
        previews: The talks that the worst would lead to.

    Example:
        >>> [trial.column for trial in court.sweep().sweep.trials if trial.broken and trial.kind == "drop"]
        ['cents', 'id', 'region']
    """

    sweep: Sweep
    previews: tuple[Preview, ...] = ()
