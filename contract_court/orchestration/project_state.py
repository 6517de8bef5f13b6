"""A project's changes by name, and digests of all that their answers depend on."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from contract_court.contracts.results import GateResult
from contract_court.court import Court
from contract_court.errors import CourtError
from contract_court.files import fingerprints
from contract_court.files.fingerprints import digest
from contract_court.orchestration.state import ANSWER, RecordedAnswer, StageStore, state_dir
from contract_court.reporting.dagster_texts import unknown_partition
from contract_court.simulation.pipeline import Stage, stages
from contract_court.simulation.results import Measurement
from contract_court.simulation.run import SimulationRun

if TYPE_CHECKING:
    from contract_court.court.tracking import TrackedRun


class _ServedCourt(Court):
    @property
    def commands_folder(self) -> Path:
        """Whoever reads a run or a notice doesn't know where Dagster was started."""
        return self.settings.project_dir


class ProjectState:
    """The project as one run or one sensor tick sees it.

    Nothing is read until it is needed, so that a bad setting fails a step, with its remedy, and not the
    code location. `source` stands in for the profile's; `flags` override settings.
    """

    def __init__(
        self, project_dir: Path, source: Path | None = None, flags: Mapping[str, object] | None = None
    ) -> None:
        self.project_dir = project_dir
        self.source = source
        self.flags = flags or {}
        self._digests: dict[Path, str] = {}
        self._simulations: dict[str, SimulationRun] = {}
        self._tracked: dict[str, TrackedRun] = {}
        self._stages_run: set[tuple[str, str]] = set()
        self._sandboxes = ExitStack()

    @cached_property
    def court(self) -> Court:
        court = _ServedCourt.open(self.project_dir, **self.flags)
        if self.source and not court.settings.source:
            return _ServedCourt(replace(court.settings, source=str(self.source)))
        return court

    @cached_property
    def store(self) -> StageStore:
        return StageStore(state_dir(self.project_dir) / "stages")

    @cached_property
    def files(self) -> Mapping[str, Path]:
        """Every migration by its change's name, in the order that they are applied."""
        return self.court.migrations()

    @cached_property
    def pending(self) -> list[str]:
        return [name for name in self.court.pending() if name in self.files]

    def path(self, name: str) -> Path:
        if name not in self.files:
            raise unknown_partition(name)
        return self.files[name]

    def run_stage(self, name: str, stage: Stage, results: Mapping[str, object]) -> object:
        """Stages that run in one process share a sandbox, so the source is copied and migrated once."""
        self._stages_run.add((name, stage.name))
        if name not in self._simulations:
            # Taken first: an edit from now on, to an earlier file too, makes this run's results stale.
            self.inputs(name)
            for path in self.files.values():
                self._content(path)
            if self.court.settings.mlflow.url:
                from contract_court.court.tracking import TrackedRun

                self._tracked[name] = TrackedRun(self.court.settings)
            self._simulations[name] = self._sandboxes.enter_context(self.court.start(self.path(name)))
        result = stage.function(self._simulations[name], *(results[each] for each in stage.inputs))
        if tracked := self._tracked.get(name):
            tracked.end_stage(stage.name)
            if isinstance(result, Measurement):
                tracked.log(result)
        return result

    def close_simulations(self) -> None:
        self._simulations.clear()
        self._sandboxes.close()

    def check(self, name: str, measurement: Measurement | None = None) -> GateResult:
        """The gate's answer. A measurement is used only if this run made all of it: the data may be newer."""
        if measurement and all((name, stage.name) in self._stages_run for stage in stages()):
            return self.court.gate(measurement)
        return self.court.check([self.path(name)])

    def inputs(self, name: str) -> str:
        """A digest of what a change's stages read: its file, the project, the settings and the data."""
        files = (self.path(name), *self._input_files)
        return digest([*map(self._content, files), self._settings_and_data])

    def content(self, name: str) -> str:
        """A digest of a change's file."""
        return self._content(self.path(name))

    def record_answer(self, name: str, run_id: str, measurement: Measurement, answer: GateResult) -> None:
        depends_on = self._answer_digest(measurement, answer)
        recorded = RecordedAnswer(run_id, "allowed" if answer.allowed else "blocked", depends_on)
        self.store.save(name, ANSWER, self.inputs(name), recorded)

    def record_unmeasured(self, name: str, run_id: str, answer: GateResult) -> None:
        """Record the answer on a file that can't be applied, and drop the stages that it once had."""
        recorded = RecordedAnswer(run_id, "waived" if answer.allowed else "refused", self._unmeasured(name))
        self.store.forget(name)
        self.store.save(name, ANSWER, self.inputs(name), recorded)

    def recorded_answer(self, name: str) -> RecordedAnswer | None:
        """None if no run has got that far on the present inputs."""
        return self.store.load(name, ANSWER, self.inputs(name), RecordedAnswer)

    def is_current(self, name: str, recorded: RecordedAnswer) -> bool:
        """Whether a new run would end as that one did."""
        if recorded.answer in ("refused", "waived"):
            return recorded.depends_on == self._unmeasured(name)
        measurement = self.store.load(name, "mart_diff", self.inputs(name), Measurement)
        if measurement is None:
            return False
        return recorded.depends_on == self._answer_digest(measurement, self.court.gate(measurement))

    @cached_property
    def contracts(self) -> str:
        """A digest of every contract and waiver, and of which of the contracts' dates have come."""
        try:
            days = [day for each in self.court.contracts() for day in (each.starts_on, each.ends_on) if day]
        except CourtError:
            days = []  # An unreadable contract blocks on every day, until its text changes.
        return digest([self._decisions(), [day <= self.court.today for day in days]])

    @cached_property
    def fingerprint(self) -> str:
        """A digest of all that any answer depends on. It opens no database, since dbt may be writing."""
        # A run may have read an edit that is undone by the next tick, so the times of writing count too.
        watched = (*self._input_files, *self.files.values(), *self.court.decision_files())
        writes = [fingerprints.of_last_write(path) for path in watched]
        migrations = [(name, self._content(path)) for name, path in self.files.items()]
        # The gate refuses a manifest that is older than the models.
        code = [fingerprints.of_code(path) for path in self.court.code_files()]
        return digest(
            [self.court.today, self._settings_and_data, migrations, writes, code, self._decisions()]
        )

    def _unmeasured(self, name: str) -> str:
        """What can alter the answer on a file that can't be applied: a file before it, or a waiver."""
        earlier = takewhile(lambda other: other != name, self.pending)
        return digest([*(self._content(self.files[other]) for other in earlier), *self._decisions(name)])

    def _answer_digest(self, measurement: Measurement, answer: GateResult) -> str:
        contracts = [self._decisions(table) for table in sorted({each.table for each in measurement.effects})]
        first = [self._content(self.files[other]) for other in measurement.after if other in self.pending]
        # Messages may count the days that are left, which is no reason to run again.
        violations = [(found.rule, found.subject, found.reports, found.until) for found in answer.violations]
        return digest([contracts, first, violations, len(answer.warnings)])

    @cached_property
    def _settings_and_data(self) -> str:
        """The settings, and the age of the data. A source that is not one file is taken to change daily."""
        settings = self.court.settings
        data: object = self.court.today
        if file := source_file(settings.source):
            data = [fingerprints.of_last_write(f"{file}{suffix}") for suffix in ("", ".wal")]
        return digest([replace(settings, today=None), settings.engine_is_set, settings.source, data])

    @cached_property
    def _input_files(self) -> list[Path]:
        return self.court.input_files()

    def _decisions(self, naming: str = "") -> list[bytes]:
        """The contracts and waivers that hold a name. They are read afresh, as a run signs some."""
        return [text for text in map(_bytes, self.court.decision_files()) if naming.encode() in text]

    def _content(self, path: Path) -> str:
        if path not in self._digests:
            self._digests[path] = fingerprints.of_content(path)
        return self._digests[path]


def source_file(source: str | None) -> Path | None:
    """The source if it is a DuckDB file, and not a folder or a URL."""
    return Path(source) if source and Path(source).is_absolute() and not Path(source).is_dir() else None


def _bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""
