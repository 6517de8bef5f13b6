"""What the app shows and takes, as plain values."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from contract_court.contracts.format.document import Withdrawal
from contract_court.contracts.results import GateResult, Judgement, Settlement, Survey
from contract_court.negotiation.transcript import Talks
from contract_court.settings.talks import NeedSettings
from contract_court.simulation.results import Measurement

# Where typed values come from, in errors and in the talks.
ORIGIN = "the app"


class Action(StrEnum):
    """What a person can do about a change. `record` puts the agents' deal on file, as `negotiate` does."""

    RECORD = "record"
    SIGN = "sign"
    ACCEPT = "accept"
    IMPOSE = "impose"
    REJECT = "reject"
    WAIVE = "waive"
    WITHDRAW = "withdraw"


@dataclass(frozen=True)
class Offer:
    """An action that is open. A signature and an acceptance are given for a `team`."""

    action: Action
    team: str = ""


@dataclass(frozen=True)
class Decision:
    """A person's action on a pending `change`, on a `contract`, or on all the changes `together`.

    `shown` is the version that they saw.
    """

    action: Action
    shown: str
    change: str = ""
    contract: str = ""
    team: str = ""
    by: str = ""
    reason: str = ""
    notice_days: int | None = None
    overlap_days: int | None = None
    together: bool = False


@dataclass(frozen=True, eq=False)
class CaseRecord:
    """All that is known of one pending change, as of one state of the project.

    Attributes:
        change, file: The migration's name, and its path in the project.
        fingerprint: That of the project when this was worked out.
        inputs: A digest of the part of that which the measurement depends on.
        gate: The gate's answer on this change alone.
        measured_at: None for a file that could not be applied.
        talks: The saved talks of an up-to-date contract, or else those that today's needs lead to.
        settlement: The contract on file.
        withdrawal: What ended an earlier contract for the change, if there is none now.
        offers: What a person can do.
        version: A digest of the file, the measurement, the deal, the contract and the waivers.
        error: Why there are no talks, or no answer at all.
    """

    change: str
    file: str
    fingerprint: str
    inputs: str
    gate: GateResult | None = None
    measured_at: datetime | None = None
    talks: Talks | None = None
    settlement: Settlement | None = None
    withdrawal: Withdrawal | None = None
    offers: tuple[Offer, ...] = ()
    version: str = ""
    error: str = ""

    @property
    def measurement(self) -> Measurement | None:
        judgements = self.gate.judgements if self.gate else ()
        return next((each.measurement for each in judgements if each.change == self.change), None)

    @property
    def allowed(self) -> bool:
        return self.gate is not None and self.gate.allowed

    @property
    def has_unknown_reach(self) -> bool:
        """Whether it could not be measured at all, waived or not. It may then reach any report."""
        judgements = self.gate.judgements if self.gate else ()
        return self.measurement is None and (not self.allowed or any(each.waivers for each in judgements))


@dataclass(frozen=True)
class ContractRecord:
    """A contract by itself, since its migration may have shipped or been replaced."""

    settlement: Settlement
    offers: tuple[Offer, ...]
    version: str
    faults: tuple[str, ...] = ()


@dataclass(frozen=True)
class SharedWaiver:
    """A waiver that is open on the shared judgement named `judgement`. It would be stored for `file`."""

    judgement: str
    file: str
    version: str


@dataclass(frozen=True)
class Outline:
    """What the board needs besides its cases.

    Attributes:
        fingerprint: That of the project when this was read.
        pending: The changes' names, in order.
        teams: Those that own a report or an exposure.
        columns: The names of each source table's columns.
        shared: The gate's answers on the changes together and on the contracts; None until it gets that far.
        waiver: The one that would clear the blind spots among those answers.
    """

    fingerprint: str = ""
    pending: tuple[str, ...] = ()
    teams: tuple[str, ...] = ()
    columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    shared: tuple[Judgement, ...] | None = None
    waiver: SharedWaiver | None = None

    @property
    def is_blocked_together(self) -> bool:
        return not all(each.allowed for each in self.shared or ())

    def is_judged_for(self, fingerprint: str) -> bool:
        return self.fingerprint == fingerprint and self.shared is not None


@dataclass(frozen=True)
class Board:
    """The results on disk, beside the project's present `fingerprint`. A new change has no case yet."""

    fingerprint: str
    outline: Outline
    cases: Mapping[str, CaseRecord]

    def is_current(self, change: str) -> bool:
        return change in self.cases and self.cases[change].fingerprint == self.fingerprint

    @property
    def is_complete(self) -> bool:
        outline = self.outline
        return outline.is_judged_for(self.fingerprint) and all(map(self.is_current, outline.pending))


@dataclass(frozen=True)
class StandingNeeds:
    """What the settings state under `teams.<team>`. `version` changes when that does."""

    team: str
    needs: NeedSettings
    version: str


@dataclass(frozen=True)
class TeamRecord:
    """One team's share of the board: the changes that reach its reports, and the contracts that name it."""

    standing: StandingNeeds
    cases: tuple[CaseRecord, ...]
    contracts: tuple[ContractRecord, ...]


@dataclass(frozen=True)
class TriedChange:
    """What a change that nobody has written would do, and the deal that it would lead to."""

    measurement: Measurement
    talks: Talks


@dataclass(frozen=True)
class SweepRecord:
    """The last sweep. `inputs` is the digest of the models, settings and data that it was made on."""

    survey: Survey
    inputs: str
    measured_at: datetime
