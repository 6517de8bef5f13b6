"""The use cases, which the command line, Dagster and Python users all call.

    migration -> measurement -> talks -> contract -> gate

What lies beyond the measurement is imported where it is used, so that `simulate` starts quickly.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import UTC, date, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from contract_court.errors import CourtError
from contract_court.files.validation import validated
from contract_court.migrations.folder import change_name, discover
from contract_court.project.layout import PROJECT_FILE, read_layout
from contract_court.project.load import manifest_path
from contract_court.project.manifest import read_manifest
from contract_court.project.profile import read_profile
from contract_court.settings.load import load_settings, settings_file
from contract_court.settings.schema import Settings
from contract_court.settings.talks import OwnerSettings
from contract_court.simulation.query_runner import silence
from contract_court.simulation.simulator import Simulator

if TYPE_CHECKING:
    from contract_court.contracts.drafter import ContractDrafter
    from contract_court.contracts.format.document import Contract
    from contract_court.contracts.format.store import Register
    from contract_court.contracts.results import Case, Drift, GateResult, Settlement, Survey
    from contract_court.migrations.change import Change
    from contract_court.negotiation.overrides import Overrides
    from contract_court.negotiation.transcript import Talks
    from contract_court.project.graph import Project
    from contract_court.simulation.results import Measurement
    from contract_court.simulation.run import SimulationRun


class Court:
    """One dbt project at one instant. It reads the manifest once, so open another after dbt has run."""

    def __init__(
        self, settings: Settings, instant: datetime | None = None, progress: Callable[[str], None] = silence
    ) -> None:
        self.settings = settings
        self.instant = instant or datetime.now(UTC)
        self.progress = progress

    @classmethod
    def open(cls, project_dir: Path | str | None = None, **flags: object) -> Court:
        """`flags` are settings by name, and beat the environment and court.yml."""
        return cls(load_settings(Path(project_dir) if project_dir else None, **flags))

    @property
    def today(self) -> date:
        return self.settings.today or self.instant.date()

    @cached_property
    def simulator(self) -> Simulator:
        return Simulator(self.settings, self.instant, self.progress)

    @property
    def project(self) -> Project:
        """The dbt project, as its manifest describes it."""
        return self.simulator.project

    @property
    def migrations_folder(self) -> Path | None:
        """The folder that the settings name, or else the one that was found, if any."""
        return self.simulator.migrations_folder

    def require_migrations_folder(self) -> Path:
        """The migrations folder. Raises `CourtError` if there is none."""
        if self.migrations_folder is None:
            raise CourtError(
                "No migrations folder was found",
                file=self.settings.project_dir,
                remedy="Set `migrations` in court.yml.",
            )
        return self.migrations_folder

    def migrations(self) -> dict[str, Path]:
        """Every migration's file by its name, in the order in which they run. Opens no database."""
        return {change_name(path): path for path in discover(self.require_migrations_folder())}

    def pending(self) -> list[str]:
        """The names of the migrations that have not been applied, in order."""
        files = self.migrations()
        pending = set(self.simulator.history().pending)
        return [name for name, path in files.items() if path in pending]

    def manifest_path(self) -> Path:
        """Where dbt's manifest is, or will be. Raises `CourtError` if this is no dbt project."""
        return manifest_path(self.settings)

    def readable_manifest(self) -> Path:
        """The manifest's path. Raises `CourtError` if it can't be read; it may be stale."""
        path = self.manifest_path()
        read_manifest(path)
        return path

    def input_files(self) -> list[Path]:
        """What a measurement depends on, besides the migration and the data: the manifests and court.yml."""
        deployed = self.settings.state / "manifest.json" if self.settings.state else None
        files = (self.manifest_path(), deployed, settings_file(self.settings.project_dir))
        return [path for path in files if path]

    def code_files(self) -> list[Path]:
        """dbt_project.yml, then the folders of models and macros. An edit there makes the manifest stale."""
        root = self.settings.project_dir
        layout = read_layout(root)
        return [root / name for name in (PROJECT_FILE, *layout.model_folders, *layout.macro_folders)]

    def decision_files(self) -> list[Path]:
        """The files of contracts and waivers, which the gate's answers depend on."""
        return sorted(self.settings.contracts.rglob("[!.]*.y*ml"))

    def profile_source(self) -> str | None:
        """The `source` setting, or else the database in dbt's profile. Needs no manifest."""
        settings = self.settings
        return settings.source or read_profile(read_layout(settings.project_dir), settings).source

    def start(self, migration: Path | str) -> AbstractContextManager[SimulationRun]:
        """Apply a migration in a sandbox, to run the simulation's stages one at a time."""
        return self.simulator.start(self.simulator.read(self._locate(migration)))

    def simulate(self, migration: Path | str) -> Measurement:
        """Measure what a migration would do to every model."""
        return self.simulator.measure(self.simulator.read(self._locate(migration)))

    def replay(self, migration: Path | str) -> Measurement:
        """Measure what a migration that has already shipped did."""
        return self.simulator.replay(self.simulator.read(self._locate(migration)))

    def negotiate(
        self,
        migration: Path | str,
        *,
        max_notice: int | None = None,
        max_overlap: int | None = None,
        pull_request: str = "",
    ) -> Case:
        """Measure, bargain, and write the contract."""
        from contract_court.contracts.results import Case

        self._register().readable()
        measurement = self.simulate(migration)
        talks = self.hold_talks(
            measurement, max_notice=max_notice, max_overlap=max_overlap, pull_request=pull_request
        )
        return Case(measurement, talks, self.settle(measurement, talks))

    def hold_talks(
        self,
        measurement: Measurement,
        *,
        max_notice: int | None = None,
        max_overlap: int | None = None,
        pull_request: str = "",
        overrides: Overrides | None = None,
    ) -> Talks:
        """Bargain, and write nothing."""
        from contract_court.negotiation.overrides import overridden, with_origin

        if overrides:
            settings = overridden(self.settings, overrides, measurement.change, self.project)
            talks = Court(settings, self.instant, self.progress).hold_talks(
                measurement, max_notice=max_notice, max_overlap=max_overlap, pull_request=pull_request
            )
            return replace(
                talks,
                needs=tuple(with_origin(need, overrides) for need in talks.needs),
                exposures=tuple(with_origin(need, overrides) for need in talks.exposures),
            )
        stated = {"max_notice_days": max_notice, "max_overlap_days": max_overlap}
        flags = validated(OwnerSettings, stated, "--max-notice or --max-overlap")
        self.progress("Holding the talks")
        return self._drafter.talks(
            self._drafter.brief(measurement, self._change(measurement), flags, pull_request)
        )

    def settle(self, measurement: Measurement, talks: Talks) -> Settlement:
        """Write the contract that the talks agreed on, with its proven plan, unless it is on file already."""
        from contract_court.negotiation.needs import needs_of
        from contract_court.negotiation.overrides import require_configured_needs

        affected = [report.name for report in measurement.affected_reports]
        require_configured_needs(talks, needs_of(affected, self.project, self.settings))
        return self._drafter.settle(measurement, self._change(measurement), talks)

    def require_current(self, talks: Talks) -> None:
        """Refuse talks of another day: terms that cleared every freeze and deadline then may not today."""
        if talks.held_on != self.today and not talks.replayed:
            raise CourtError(f"These talks were held on {talks.held_on}", remedy="Hold the talks again.")

    def sign(
        self, contract: Path | str, *, team: str, by: str, accept_numbers: bool = False, reason: str = ""
    ) -> Settlement:
        """Record a person's signature for a team and, if asked, their consent to its changed numbers."""
        return self._drafter.sign(contract, team, _stated(by, "--by"), accept_numbers, reason)

    def rule(
        self,
        migration: Path | str,
        *,
        by: str,
        reason: str,
        notice_days: int | None = None,
        overlap_days: int | None = None,
        reject: bool = False,
    ) -> Settlement:
        """Record a person's decision: terms that override the needs and limits, or a rejection."""
        from contract_court.negotiation.terms import Terms

        by, reason = _stated(by, "--by"), _stated(reason, "--reason")
        if (notice_days is None, overlap_days is None) != (reject, reject):
            raise CourtError(
                "A ruling imposes terms or rejects", remedy="Give --notice and --overlap, or --reject."
            )
        stated = {"notice_days": notice_days, "overlap_days": overlap_days}
        terms = None if reject else validated(Terms, stated, "--notice or --overlap")
        change = self.simulator.read(self._locate(migration))
        brief = self._drafter.brief(self.simulator.measure(change), change, OwnerSettings())
        return self._drafter.rule(brief, change, terms, by, reason)

    def check(
        self,
        migrations: Sequence[Path | str] = (),
        *,
        base: str | None = None,
        new_only: bool = False,
        warn_only: bool = False,
    ) -> GateResult:
        """The gate, on these migrations or on all that are pending.

        The contracts and needs of the git ref `base` bind them too. `new_only` leaves out what it has.
        """
        from contract_court.contracts.base.branch import BaseBranch, Comparison
        from contract_court.contracts.gate.checking import Checker, on_contracts
        from contract_court.contracts.results import GateResult

        branch = None if base is None else BaseBranch(base, self.settings)
        if new_only and not branch:
            raise CourtError("--new needs a ref to compare with", remedy="Add --base REF.")
        court, binding = self, Comparison(self._register())
        if branch:
            court = Court(branch.strict_settings, self.instant, self.progress)
            binding = branch.compare(
                binding.register, court.simulator.project, court.simulator.state, court.today
            )
        checker = Checker(court.simulator, binding.register.records, court.today)
        paths = (
            checker.named([self._locate(each) for each in migrations]) if migrations else checker.pending()
        )
        if branch and new_only:
            paths = [path for path in paths if branch.is_new(path)]
        judgements = on_contracts(binding.register, binding.violations, binding.warnings)
        judgements += checker.check(paths)
        return GateResult(court.today, tuple(judgements), warn_only)

    def gate(self, measurement: Measurement) -> GateResult:
        """The gate, on a change that has been measured already."""
        from contract_court.contracts.gate.checking import Checker, on_contracts
        from contract_court.contracts.results import GateResult

        register = self._register()
        checker = Checker(self.simulator, register.records, self.today)
        judgement = checker.weigh(measurement, [self._change(measurement)])
        return GateResult(self.today, (*on_contracts(register), judgement))

    def drift(self) -> tuple[Drift, ...]:
        """Each protected column against its successor, wherever the source has both."""
        from contract_court.contracts.gate.evidence_reader import EvidenceReader

        evidence_reader = EvidenceReader(self.simulator)
        records = self._register().readable()
        return tuple(
            filter(None, (evidence_reader.drift(r, promise) for r in records for promise in r.promises))
        )

    def contracts(self) -> tuple[Contract, ...]:
        """The latest version of each contract."""
        return tuple(record.contract for record in self._register().readable())

    def transcript(self, contract: Path | str) -> Talks:
        """The saved talks behind a contract. No language model is called."""
        from contract_court.contracts.format.store import read_transcript

        return read_transcript(self._register().find(contract))

    def export(self, contract: Path | str | None = None) -> str:
        """One contract, or all, as YAML in the Open Data Contract Standard."""
        from contract_court.contracts.format.odcs import to_odcs

        register = self._register()
        records = [register.find(contract)] if contract else register.readable()
        for record in records:
            record.require_intact()
        contracts = [record.contract for record in records if not record.contract.rejected]
        if not contracts:
            raise CourtError(
                "There is no contract to export", file=self.settings.contracts, remedy="Run negotiate."
            )
        return to_odcs(contracts, self.settings.project_dir.name)

    def sweep(self, tables: Sequence[str] = (), *, negotiate_top: int = 0) -> Survey:
        """Try each kind of change on every column, and preview the talks for the worst. Nothing is signed."""
        from contract_court.contracts.results import Preview, Survey
        from contract_court.negotiation.talks import hold_talks
        from contract_court.simulation.sweep.trials import sweep, trial_change

        found = sweep(self.simulator, tables)
        previews = []
        harmful = [trial for trial in found.trials if trial.broken or trial.changed]
        for trial in harmful[: max(0, negotiate_top)]:
            change = trial_change(trial)
            brief = self._drafter.brief(self.simulator.measure(change, after=()), change, OwnerSettings())
            previews.append(Preview(trial, hold_talks(brief, self.settings.llm)))
        return Survey(found, tuple(previews))

    @cached_property
    def _drafter(self) -> ContractDrafter:
        from contract_court.contracts.drafter import ContractDrafter

        return ContractDrafter(self.simulator, self.today)

    def _register(self) -> Register:
        from contract_court.contracts.format.store import read_register

        return read_register(self.settings.contracts)

    def _locate(self, migration: Path | str) -> Path:
        """A path from here or from the project, or a change's name. What is none of these stays as given."""
        for path in (Path(migration), self.settings.project_dir / migration):
            if path.is_file():
                return path.absolute()
        folder = self.simulator.migrations_folder
        known = discover(folder) if folder else []
        return next(
            (path for path in known if str(migration) in (change_name(path), path.name)), Path(migration)
        )

    def _change(self, measurement: Measurement) -> Change:
        return self.simulator.read(self.settings.project_dir / measurement.file)


def _stated(text: str, flag: str) -> str:
    if not text.strip():
        raise CourtError(f"{flag} is empty", remedy="It goes on the record, so fill it in.")
    return " ".join(text.split())
