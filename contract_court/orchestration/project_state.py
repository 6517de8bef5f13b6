"""A project's changes by name, and digests of all that their answers depend on."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Literal

from contract_court.contracts.results import GateResult
from contract_court.court import Court
from contract_court.errors import CourtError
from contract_court.migrations.folder import change_name, discover
from contract_court.orchestration import fingerprints
from contract_court.orchestration.fingerprints import digest
from contract_court.orchestration.state import MEASURING, StageStore, state_dir
from contract_court.project.layout import PROJECT_FILE, read_layout
from contract_court.project.load import manifest_path
from contract_court.settings.load import load_settings, settings_file
from contract_court.simulation.results import Measurement
from contract_court.simulation.run import SimulationRun


@dataclass(frozen=True)
class RecordedAnswer:
    """A run got an answer on a change. It stands for as long as `grounds` come out the same."""

    run_id: str
    answer: Literal["allowed", "blocked", "refused"]
    grounds: str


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
        self._trials: dict[str, SimulationRun] = {}
        self._worked: set[tuple[str, str]] = set()
        self._sandboxes = ExitStack()

    @cached_property
    def court(self) -> Court:
        settings = load_settings(self.project_dir, **self.flags)
        if self.source and not settings.source:
            settings = replace(settings, source=str(self.source))
        return Court(settings)

    @cached_property
    def stages(self) -> StageStore:
        return StageStore(state_dir(self.project_dir) / "stages")

    @cached_property
    def files(self) -> Mapping[str, Path]:
        """Every migration by its change's name, in the order that they are applied."""
        return {change_name(path): path for path in discover(migrations_folder(self.court))}

    def pending(self) -> list[str]:
        paths = set(self.court.simulator.history().pending)
        return [name for name, path in self.files.items() if path in paths]

    def path(self, name: str) -> Path:
        if name not in self.files:
            raise CourtError(
                f"No migration is called {name!r}",
                file=self.court.simulator.migrations_folder,
                remedy="Choose another partition; the sensor adds one for each pending file.",
            )
        return self.files[name]

    def trial(self, name: str, stage: str) -> SimulationRun:
        """Stages that run in one process share a sandbox, so the source is copied and migrated once."""
        self._worked.add((name, stage))
        if name not in self._trials:
            # Taken first: an edit from now on, to an earlier file too, makes this run's results stale.
            self.inputs(name)
            for path in self.files.values():
                self._content(path)
            simulator = self.court.simulator
            self._trials[name] = self._sandboxes.enter_context(
                simulator.start(simulator.read(self.path(name)))
            )
        return self._trials[name]

    def close_trials(self) -> None:
        self._trials.clear()
        self._sandboxes.close()

    def answer(self, name: str, measurement: Measurement) -> GateResult:
        """The gate's answer. Stages kept from an earlier run may predate the data, so they don't count."""
        if all((name, stage) in self._worked for stage in MEASURING):
            return self.court.gate(measurement)
        return self.court.check([self.path(name)])

    def inputs(self, name: str) -> str:
        """What a change's stages are worked out from: its file, the project, the settings and the data."""
        return digest([*map(self._content, (self.path(name), *self._project_files)), self._circumstances])

    def record_answer(self, name: str, run_id: str, measurement: Measurement, answer: GateResult) -> None:
        grounds = self._grounds(measurement, answer)
        hearing = RecordedAnswer(run_id, "allowed" if answer.allowed else "blocked", grounds)
        self.stages.save(name, "hearing", self.inputs(name), hearing)

    def record_refusal(self, name: str, run_id: str) -> None:
        """The file cannot be applied. Other inputs may mend that, and so may a file that runs before it."""
        self.stages.forget(name)
        self.stages.save(
            name, "hearing", self.inputs(name), RecordedAnswer(run_id, "refused", self._earlier(name))
        )

    def hearing(self, name: str) -> RecordedAnswer | None:
        """None if no run has got that far on the present inputs."""
        return self.stages.load(name, "hearing", self.inputs(name), RecordedAnswer)

    def upholds(self, name: str, hearing: RecordedAnswer) -> bool:
        """Whether a new run would end as that one did."""
        if hearing.answer == "refused":
            return hearing.grounds == self._earlier(name)
        measurement = self.stages.load(name, "mart_diff", self.inputs(name), Measurement)
        if measurement is None:
            return False
        return hearing.grounds == self._grounds(measurement, self.court.gate(measurement))

    def _earlier(self, name: str) -> str:
        earlier = takewhile(lambda other: other != name, self.pending())
        return digest(self._content(self.files[other]) for other in earlier)

    def _grounds(self, measurement: Measurement, answer: GateResult) -> str:
        tables = {effect.table.encode() for effect in measurement.effects}
        contracts = [text for text in self._contract_texts() if any(table in text for table in tables)]
        first = [self._content(self.files[other]) for other in measurement.after if other in self.pending()]
        # Messages may count the days that are left, which is no reason to run again.
        violations = [(found.rule, found.subject, found.reports, found.until) for found in answer.violations]
        return digest([contracts, first, violations, len(answer.warnings)])

    @cached_property
    def contracts(self) -> str:
        """Every contract, and which of their dates have come."""
        try:
            days = [day for held in self.court.contracts() for day in (held.starts_on, held.ends_on) if day]
        except CourtError:
            days = []  # An unreadable contract blocks on every day, until its text changes.
        return digest([self._contract_texts(), [day <= self.court.today for day in days]])

    @cached_property
    def world(self) -> str:
        """Moves whenever any answer might. It is cheap, and opens no database that dbt may be writing."""
        # A run may have read an edit that is undone by the next tick, so the times of writing count too.
        watched = (*self._project_files, *self.files.values(), *self._contract_files())
        writes = [fingerprints.of_last_write(path) for path in (*watched, self.project_dir / PROJECT_FILE)]
        migrations = [(name, self._content(path)) for name, path in self.files.items()]
        # The gate refuses a manifest that is older than the models.
        layout = read_layout(self.project_dir)
        folders = (*layout.model_folders, *layout.macro_folders)
        models = [fingerprints.of_code_under(self.project_dir / folder) for folder in folders]
        return digest(
            [self.court.today, self._circumstances, migrations, writes, models, self._contract_texts()]
        )

    @cached_property
    def _circumstances(self) -> str:
        """The settings, and the age of the data. A source that is not one file is taken to change daily."""
        settings = self.court.settings
        data: object = self.court.today
        if settings.source and Path(settings.source).is_absolute() and not Path(settings.source).is_dir():
            data = [fingerprints.of_last_write(settings.source + suffix) for suffix in ("", ".wal")]
        return digest([replace(settings, today=None), settings.source, data])

    @cached_property
    def _project_files(self) -> list[Path]:
        settings = self.court.settings
        deployed = settings.state / "manifest.json" if settings.state else None
        return [path for path in (manifest_path(settings), deployed, settings_file(self.project_dir)) if path]

    def _contract_files(self) -> list[Path]:
        return sorted(self.court.settings.contracts.rglob("[!.]*.y*ml"))

    def _contract_texts(self) -> list[bytes]:
        """Read afresh each time, because a run signs contracts as it goes."""
        return [_bytes(path) for path in self._contract_files()]

    def _content(self, path: Path) -> str:
        if path not in self._digests:
            self._digests[path] = fingerprints.of_content(path)
        return self._digests[path]


def migrations_folder(court: Court) -> Path:
    folder = court.simulator.migrations_folder
    if folder is None:
        raise CourtError(
            "No migrations folder was found",
            file=court.settings.project_dir,
            remedy="Set `migrations` in court.yml.",
        )
    return folder


def _bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""
