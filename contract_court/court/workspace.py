"""The project that a `Court` works on: its settings, its manifest and its migration files."""

from collections.abc import Callable
from datetime import UTC, date, datetime
from functools import cached_property
from pathlib import Path

from contract_court.errors import CourtError
from contract_court.migrations.folder import change_name, discover, require_one_folder
from contract_court.project.graph import Project
from contract_court.project.layout import PROJECT_FILE, read_layout
from contract_court.project.load import manifest_path
from contract_court.project.manifest import read_manifest
from contract_court.project.profile import read_profile
from contract_court.settings.load import settings_file
from contract_court.settings.schema import Settings
from contract_court.simulation.query_runner import silence
from contract_court.simulation.simulator import Simulator


class Workspace:
    """The part of `Court` that says where things are. Nothing is read until it is asked for."""

    def __init__(
        self, settings: Settings, instant: datetime | None = None, progress: Callable[[str], None] = silence
    ) -> None:
        self.settings = settings
        self.instant = instant or datetime.now(UTC)
        self.progress = progress

    @property
    def today(self) -> date:
        """The day that contracts are signed and checked on: the `today` setting, or the instant's date."""
        return self.settings.today or self.instant.date()

    @property
    def commands_folder(self) -> Path:
        """The folder in which the commands of a plan are to be run."""
        return Path.cwd()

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
        pending = set(self.pending_files())
        return [name for name, path in files.items() if path in pending]

    def pending_files(self) -> list[Path]:
        """Their files. Raises `CourtError` if a second folder holds migrations that would be left out."""
        if self.settings.migrations is None:
            require_one_folder(self.settings.project_dir)
        return list(self.simulator.history().pending)

    def manifest_path(self) -> Path:
        """Where dbt's manifest is, or will be. Raises `CourtError` if this is no dbt project."""
        return manifest_path(self.settings)

    def readable_manifest(self) -> Path:
        """The manifest's path. Raises `CourtError` if it can't be read; it may be stale."""
        path = self.manifest_path()
        read_manifest(path)
        return path

    def input_files(self) -> list[Path]:
        """What a measurement reads besides the migration and the data: manifests, court.yml and readers."""
        from contract_court.project.reader_files import reader_paths

        root = self.settings.project_dir
        readers = [root / path for pattern in self.settings.readers for path in reader_paths(root, pattern)]
        deployed = self.settings.state / "manifest.json" if self.settings.state else None
        files = (self.manifest_path(), deployed, settings_file(root), *readers)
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

    def relative(self, file: Path | str) -> str:
        """A file's path as results give it: from the project's folder, if it lies inside."""
        path, root = Path(file), self.settings.project_dir
        return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
