"""`Court`: one method for each use case.

What lies beyond the measurement is imported where it is used, so that `simulate` starts quickly.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from contract_court.court.workspace import Workspace
from contract_court.errors import CourtError
from contract_court.files.validation import validated
from contract_court.settings.load import load_settings
from contract_court.settings.talks import OwnerSettings

if TYPE_CHECKING:
    from contract_court.contracts.format.document import Contract
    from contract_court.contracts.format.store import ContractFolder
    from contract_court.contracts.format.waiver import Waiver
    from contract_court.contracts.results import Case, Drift, GateResult, Notice, PlanStep, Settlement, Survey
    from contract_court.court.checking import Checker
    from contract_court.court.negotiating import Negotiator
    from contract_court.court.tracking import Result
    from contract_court.migrations.change import Change
    from contract_court.negotiation.overrides import Overrides
    from contract_court.negotiation.transcript import Talks
    from contract_court.simulation.results import Measurement
    from contract_court.simulation.run import SimulationRun


class Court(Workspace):
    """One dbt project at one instant. It reads the manifest once, so open another after dbt has run.

    A `migration` is a file's path, from the current folder or from the project, or the file's name. A
    `contract` is a contract's name, one of its files, or its migration. Bad input raises `CourtError`.

    The examples run in a project where finance's report `mrr` reads `raw.plans.cents`, and the pending
    migration `001_rename` renames that column.

    Args:
        settings: Every setting. `Court.open` reads them for you.
        instant: What the clock shows to models and migrations. The default is now.
        progress: Called with a few words as each stage starts.
    """

    @classmethod
    def open(cls, project_dir: Path | str | None = None, **flags: object) -> Court:
        """Open a project with its court.yml and the CONTRACT_COURT_* variables.

        Args:
            project_dir: The folder that holds dbt_project.yml. The default is the current one.
            **flags: Settings by name. They beat the variables and court.yml.

        Example:
            >>> Court.open(".", today="2026-03-02").pending()
            ['001_rename']
        """
        return cls(load_settings(Path(project_dir) if project_dir else None, **flags))

    def simulate(self, migration: Path | str) -> Measurement:
        """Measure what a migration would do to every model, on a copy of the source.

        Example:
            >>> measurement = court.simulate("001_rename")
            >>> print(measurement.verdict, [report.name for report in measurement.affected_reports])
            breaks ['mrr']
        """
        return self._tracked(lambda: self.simulator.measure(self._read(migration)))

    def start(self, migration: Path | str) -> AbstractContextManager[SimulationRun]:
        """Apply a migration in a sandbox, for a caller that runs the simulation's stages one at a time."""
        return self.simulator.start(self._read(migration))

    def replay(self, migration: Path | str) -> Measurement:
        """Measure what a shipped migration did, from its down section or an earlier copy of the source."""
        return self.simulator.replay(self._read(migration))

    def negotiate(
        self,
        migration: Path | str,
        *,
        max_notice: int | None = None,
        max_overlap: int | None = None,
        pull_request: str = "",
    ) -> Case:
        """Measure a migration, hold the talks, and write the contract if they end in a deal.

        Args:
            migration: The change to negotiate.
            max_notice: The most days of notice that the table's owner gives, in place of the setting.
            max_overlap: The same for the days for which the old column stays.
            pull_request: The author's description, from which the intent is read.

        Example:
            >>> contract = court.negotiate("001_rename").settlement.contract
            >>> print(contract.terms, "until", contract.ends_on)
            14 days of notice and 21 days of overlap until 2026-04-06
        """
        flags = _owner_flags(max_notice, max_overlap)
        self._folder().readable()
        with self.simulator.reusing_sandbox():
            negotiator = self._negotiator()
            return self._tracked(lambda: negotiator.negotiate(self._read(migration), flags, pull_request))

    def hold_talks(
        self,
        measurement: Measurement,
        *,
        max_notice: int | None = None,
        max_overlap: int | None = None,
        pull_request: str = "",
        overrides: Overrides | None = None,
    ) -> Talks:
        """The middle step of `negotiate`, with the same arguments. It writes no file.

        Args:
            measurement: What `simulate` returned.
            overrides: Other needs and limits, to try in these talks only.

        Example:
            >>> court.hold_talks(court.simulate("001_rename"), max_notice=3).escalation.blockers
            ('mrr',)
        """
        flags = _owner_flags(max_notice, max_overlap)
        with self.simulator.reusing_sandbox():
            change, negotiator = self._measured_change(measurement), self._negotiator()
            return self._tracked(
                lambda: negotiator.hold_talks(measurement, change, flags, pull_request, overrides)
            )

    def settle(self, measurement: Measurement, talks: Talks, *, unattended: bool = False) -> Settlement:
        """The last step of `negotiate`: write the agreed contract and its plan, unless they are on file.

        Args:
            measurement: What `simulate` returned.
            talks: What `hold_talks` returned for it. Terms below the configured needs are refused.
            unattended: Nobody asked for this, so a contract that a person withdrew is not signed again.

        Example:
            >>> measurement = court.simulate("001_rename")
            >>> court.settle(measurement, court.hold_talks(measurement)).expand.name
            'raw-plans-cents-renamed.v1.expand.sql'
        """
        with self.simulator.reusing_sandbox():
            return self._negotiator().settle(
                measurement, self._measured_change(measurement), talks, unattended
            )

    def require_current(self, talks: Talks) -> None:
        """Refuse talks of another day: terms that cleared every freeze and deadline then may not today."""
        if talks.held_on != self.today and not talks.replayed:
            raise CourtError(f"These talks were held on {talks.held_on}", remedy="Hold the talks again.")

    def sign(
        self, contract: Path | str, *, team: str, by: str, accept_numbers: bool = False, reason: str = ""
    ) -> Settlement:
        """Record a person's signature for a team whose `approval` is `human`.

        Args:
            contract: The contract to sign.
            team: The team that the person signs for.
            by: The person's name.
            accept_numbers: Also accept that the numbers of the team's reports change.
            reason: Why, for the record.

        Example:
            >>> _ = Path("court.yml").write_text("teams: {finance: {approval: human}}")
            >>> court = Court.open(".")
            >>> court.negotiate("001_rename").settlement.awaiting
            ('finance',)
            >>> print(court.sign("001_rename", team="finance", by="the controller").outcome)
            signed
        """
        return self._negotiator().sign(contract, team, _stated(by, "--by"), accept_numbers, reason)

    def rule(
        self,
        migration: Path | str,
        *,
        by: str,
        reason: str,
        notice_days: int | None = None,
        overlap_days: int | None = None,
        reject: bool = False,
        waive: bool = False,
        withdraw: bool = False,
    ) -> Settlement:
        """Record a person's decision: to impose terms, reject a change, waive blind spots or withdraw.

        Args:
            migration: The change that is decided on. To be waived, it need not be readable.
            by: The person's name.
            reason: Why.
            notice_days: With `overlap_days`, terms that override every need and limit.
            overlap_days: The days for which the old column stays.
            reject: Refuse the change.
            waive: Accept the risk of what could not be measured. It clears `unchecked` and no other rule.
            withdraw: End the change's contract. `migration` may then be the contract's name.

        Example:
            >>> _ = Path("migrations/002_vendor.sql").write_text("FROBNICATE raw.plans")
            >>> waiver = court.rule("002_vendor", by="the CTO", reason="Tried on staging", waive=True).waiver
            >>> print(*waiver.blind_spots)
            unread-migration (migrations/002_vendor.sql)
            >>> court.check(["002_vendor"]).allowed
            True
        """
        from contract_court.court.waiving import record_waiver
        from contract_court.negotiation.terms import Terms

        by, reason = _stated(by, "--by"), _stated(reason, "--reason")
        imposes = notice_days is not None
        if imposes + reject + waive + withdraw != 1 or imposes != (overlap_days is not None):
            raise CourtError(
                "A ruling imposes terms or rejects, or it waives blind spots, or withdraws a contract",
                remedy="Give --notice and --overlap, or --reject, or --waive, or --withdraw.",
            )
        if withdraw:
            return self._negotiator().withdraw(migration, by, reason)
        stated = {"notice_days": notice_days, "overlap_days": overlap_days}
        terms = validated(Terms, stated, "--notice or --overlap") if imposes else None
        with self.simulator.reusing_sandbox():
            if waive:
                return record_waiver(self, self._checker(self._folder()), self._locate(migration), by, reason)
            return self._negotiator().rule(self._read(migration), terms, by, reason)

    def check(
        self,
        migrations: Sequence[Path | str] = (),
        *,
        base: str | None = None,
        new_only: bool = False,
        warn_only: bool = False,
    ) -> GateResult:
        """The gate: whether migrations may be deployed today.

        Args:
            migrations: Those to judge. The default is all that are pending.
            base: A git ref whose contracts, needs and settings bind them too.
            new_only: Leave out the migrations that `base` has already.
            warn_only: Give exit status 0 whatever the violations.

        Example:
            >>> result = court.check()
            >>> result.exit_status, [violation.rule.value for violation in result.violations]
            (1, ['no-contract'])
        """
        from contract_court.court.checking import check

        if new_only and base is None:
            raise CourtError("--new needs a ref to compare with", remedy="Add --base REF.")
        return check(self, [self._locate(each) for each in migrations], base, new_only, warn_only)

    def gate(self, measurement: Measurement) -> GateResult:
        """The gate, on a change that `simulate` has measured already.

        Example:
            >>> court.gate(court.simulate("001_rename")).allowed
            False
        """
        with self.simulator.reusing_sandbox():
            return self._checker(self._folder()).gate(measurement, self._measured_change(measurement))

    def drift(self) -> tuple[Drift, ...]:
        """Compare each protected column with its successor, wherever the source has both."""
        from contract_court.court.evidence import EvidenceReader

        with self.simulator.reusing_sandbox():
            return EvidenceReader(self.simulator).drifts(self._folder().readable())

    def contracts(self) -> tuple[Contract, ...]:
        """The latest version of each contract."""
        return tuple(record.contract for record in self._folder().readable())

    def steps(self, contract: Path | str) -> tuple[PlanStep, ...]:
        """A contract's plan, in order, with the steps that are done marked.

        Example:
            >>> _ = court.negotiate("001_rename")
            >>> [(step.who, step.done) for step in court.steps("001_rename") if step.kind == "readers"]
            [('finance', False)]
        """
        return self._negotiator().steps(self._folder().find(contract))

    def notices(
        self,
        talks: Sequence[Talks] = (),
        *,
        was_sent: Callable[[str, str], bool] = lambda key, variable: False,
    ) -> list[Notice]:
        """What the teams that have `notify` are to be told today. Nothing is sent.

        Args:
            talks: The latest talks on each pending change, for their escalations.
            was_sent: Says, of a notice's key and a variable's name, that the notice has gone there.
        """
        from contract_court.court.noticing import NoticeReader

        return NoticeReader(self, was_sent).due(talks)

    def withdraw_abandoned(self) -> tuple[str, ...]:
        """Withdraw the contracts that only agents signed and whose change was given up, and name them."""
        with self.simulator.reusing_sandbox():
            return self._negotiator().withdraw_abandoned()

    def waivers(self) -> tuple[Waiver, ...]:
        """Every waiver whose own file is intact, whether or not its migration has been edited since."""
        return tuple(self._folder().waivers.values())

    def transcript(self, contract: Path | str) -> Talks:
        """The saved talks behind a contract. No language model is called."""
        from contract_court.contracts.format.store import read_transcript

        return read_transcript(self._folder().find(contract))

    def export(self, contract: Path | str | None = None) -> str:
        """One contract, or all, as YAML in the Open Data Contract Standard. Waivers are left out.

        Example:
            >>> _ = court.negotiate("001_rename")
            >>> court.export().splitlines()[:2]
            ['apiVersion: v3.2.0', 'kind: DataContract']
        """
        from contract_court.contracts.format.odcs import to_odcs

        folder = self._folder()
        records = [folder.find(contract)] if contract else folder.readable()
        for record in records:
            record.require_intact()
        contracts = [record.contract for record in records if not record.contract.is_void]
        if not contracts:
            raise CourtError(
                "There is no contract to export", file=self.settings.contracts, remedy="Run negotiate."
            )
        return to_odcs(contracts, self.settings.project_dir.name)

    def sweep(self, tables: Sequence[str] = (), *, negotiate_top: int = 0) -> Survey:
        """Try each kind of change on every source column, and rank the harm. Nothing is signed.

        Args:
            tables: The source tables to try, as `schema.table`. The default is all.
            negotiate_top: Preview the talks for this many of the worst changes.

        Example:
            >>> court.sweep(["raw.plans"], negotiate_top=1).previews[0].talks.terms.notice_days
            14
        """
        return self._tracked(lambda: self._survey(tables, negotiate_top))

    def _survey(self, tables: Sequence[str], negotiate_top: int) -> Survey:
        from contract_court.contracts.results import Survey
        from contract_court.simulation.sweep.trials import sweep

        found = sweep(self.simulator, tables)
        worst = [trial for trial in found.trials if trial.broken or trial.changed][: max(0, negotiate_top)]
        with self.simulator.reusing_sandbox():
            return Survey(found, tuple(self._negotiator().preview(trial) for trial in worst))

    def _tracked(self, work: Callable[[], Result]) -> Result:
        """The work's result, which is also logged if `mlflow` is set."""
        if not self.settings.mlflow.url:
            return work()
        from contract_court.court.tracking import TrackedRun

        return TrackedRun(self.settings).of(work)

    def _negotiator(self) -> Negotiator:
        from contract_court.court.negotiating import Negotiator

        return Negotiator(self)

    def _checker(self, folder: ContractFolder) -> Checker:
        from contract_court.court.checking import Checker

        return Checker(self, folder)

    def _folder(self) -> ContractFolder:
        from contract_court.contracts.format.store import read_folder

        return read_folder(self.settings.contracts)

    def _read(self, migration: Path | str) -> Change:
        return self.simulator.read(self._locate(migration))

    def _measured_change(self, measurement: Measurement) -> Change:
        return self.simulator.read(self.settings.project_dir / measurement.file)


def _owner_flags(max_notice: int | None, max_overlap: int | None) -> OwnerSettings:
    stated = {"max_notice_days": max_notice, "max_overlap_days": max_overlap}
    return validated(OwnerSettings, stated, "--max-notice or --max-overlap")


def _stated(text: str, flag: str) -> str:
    if not text.strip():
        raise CourtError(f"{flag} is empty", remedy="It goes on the record, so fill it in.")
    return " ".join(text.split())
