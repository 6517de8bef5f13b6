"""A project's changes by name, and digests of all that their answers depend on."""

import hashlib
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from contract_court.contracts.results import GateResult
from contract_court.court import Court
from contract_court.errors import CourtError
from contract_court.migrations.folder import change_name, discover
from contract_court.orchestration.state import StageStore, state_dir
from contract_court.project.load import manifest_path
from contract_court.settings.load import load_settings, settings_file
from contract_court.simulation.results import Measurement
from contract_court.simulation.trial import Trial


@dataclass(frozen=True)
class Hearing:
    """A run got an answer on a change. It stands for as long as `grounds` come out the same."""

    grounds: str
    measured: bool


class Docket:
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
        self._trials: dict[str, Trial] = {}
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

    def trial(self, name: str) -> Trial:
        """Stages that run in one process share a sandbox, so the source is copied and migrated once."""
        if name not in self._trials:
            self.inputs(name)  # Taken first: an edit from now on makes this run's results stale, not current.
            simulator = self.court.simulator
            self._trials[name] = self._sandboxes.enter_context(
                simulator.trial(simulator.read(self.path(name)))
            )
        return self._trials[name]

    def close_trials(self) -> None:
        self._trials.clear()
        self._sandboxes.close()

    def inputs(self, name: str) -> str:
        """The files that a change's stages are worked out from."""
        return _digest(self._content(path) for path in (self.path(name), *self._project_files))

    def record_answer(self, name: str, measurement: Measurement, answer: GateResult) -> None:
        hearing = Hearing(self._grounds(measurement, answer), measured=True)
        self.stages.save(name, "hearing", self.inputs(name), hearing)

    def record_refusal(self, name: str) -> None:
        """The file cannot be applied. Only an edit to it, or to one that runs before it, can mend that."""
        self.stages.forget(name)
        self.stages.save(name, "hearing", self.inputs(name), Hearing(self._earlier(name), measured=False))

    def was_answered(self, name: str) -> bool:
        return self.stages.load(name, "hearing", self.inputs(name), Hearing) is not None

    def answer_stands(self, name: str) -> bool | None:
        """Whether a new run would end as the last one did. None if no run has got that far."""
        hearing = self.stages.load(name, "hearing", self.inputs(name), Hearing)
        if hearing is None:
            return None
        if not hearing.measured:
            return hearing.grounds == self._earlier(name)
        measurement = self.stages.load(name, "mart_diff", self.inputs(name), Measurement)
        if measurement is None:
            return None
        return hearing.grounds == self._grounds(measurement, self.court.gate(measurement))

    def _earlier(self, name: str) -> str:
        earlier = takewhile(lambda other: other != name, self.pending())
        return _digest(self._content(self.files[other]) for other in earlier)

    def _grounds(self, measurement: Measurement, answer: GateResult) -> str:
        tables = {effect.table.encode() for effect in measurement.effects}
        contracts = [text for text in self._contract_texts() if any(table in text for table in tables)]
        first = [self._content(self.files[other]) for other in measurement.after if other in self.pending()]
        # Messages may count the days that are left, which is no reason to run again.
        violations = [(found.rule, found.subject, found.reports, found.until) for found in answer.violations]
        return _digest([contracts, first, violations, len(answer.warnings)])

    @cached_property
    def contracts(self) -> str:
        """Every contract, and which of their dates have come."""
        try:
            days = [day for held in self.court.contracts() for day in (held.starts_on, held.ends_on) if day]
        except CourtError:
            days = []  # An unreadable contract blocks on every day, until its text changes.
        return _digest([self._contract_texts(), [day <= self.court.today for day in days]])

    @cached_property
    def world(self) -> str:
        """Moves whenever any answer might. It is cheap, and opens no database that dbt may be writing."""
        settings = self.court.settings
        sources = [Path(f"{settings.source}{suffix}") for suffix in ("", ".wal") if settings.source]
        stats = [_stat(path) for path in (*self._project_files, *sources)]
        migrations = [(name, self._content(path)) for name, path in self.files.items()]
        return _digest([self.court.today, migrations, stats, self._contract_texts()])

    @cached_property
    def _project_files(self) -> list[Path]:
        settings = self.court.settings
        deployed = settings.state / "manifest.json" if settings.state else None
        return [path for path in (manifest_path(settings), deployed, settings_file(self.project_dir)) if path]

    def _contract_texts(self) -> list[bytes]:
        """Read afresh each time, because a run signs contracts as it goes."""
        return [_bytes(path) for path in sorted(self.court.settings.contracts.rglob("[!.]*.y*ml"))]

    def _content(self, path: Path) -> str:
        if path not in self._digests:
            try:
                with path.open("rb") as file:
                    self._digests[path] = hashlib.file_digest(file, "sha256").hexdigest()
            except OSError as error:
                # The run that is launched for it will say what is wrong.
                self._digests[path] = f"unreadable: {error.errno}"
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


def _digest(parts: Iterable[object]) -> str:
    return hashlib.sha256(repr(list(parts)).encode()).hexdigest()[:16]


def _bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""


def _stat(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
