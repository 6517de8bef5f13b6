"""`check --base`: a pull request can't choose, by its own settings, what it is judged on."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory

from contract_court import limits
from contract_court.contracts.base.repositories import BaseRefs
from contract_court.contracts.results import Rule, Violation
from contract_court.errors import CourtError
from contract_court.files.text import read_text
from contract_court.migrations.folder import change_name, discover, find_folder
from contract_court.migrations.history import read_history
from contract_court.negotiation.terms import listed
from contract_court.settings.load import FILE_NAMES, parse_settings, settings_file
from contract_court.settings.schema import BasePattern, ReportSettings, Settings

# The base's value of these always works, so it is used.
_TAKEN_FROM_BASE = (
    "today",
    "default_team",
    "data",
    "what_if_share",
    "history_table",
    "dbt",
    "engine",
    "scratch_url",
    "migrate_command",
    "spark_scratch_schema",
    "mlflow",
)
# The base's value of these may name what is gone, so they have to change in a pull request of their own.
_CHANGED_APART = (
    "source",
    "source_version",
    "profiles_dir",
    "target",
    "manifest",
    "state",
    "dialect",
    "placeholders",
    "spark_remote",
    "application.url",
    "application.loader",
    "application.tables",
)
_PROFILE_KEYS = (
    "(target|type|path|host|port|account|role|dbname|database|catalog|project|schema|dataset)[\"' ]*:"
)


class SettingsEdits:
    """`head` are the pull request's settings, with the job's flags and variables."""

    def __init__(self, refs: BaseRefs, head: Settings) -> None:
        self._ref = refs.project
        self._migrations = refs.migrations
        self._head = head
        self._root = head.project_dir

    @cached_property
    def base(self) -> Settings:
        found = [path for name in FILE_NAMES for path in self._ref.files(self._root / name)]
        if not found:
            return parse_settings("", "", self._root)
        text = self._ref.read(found[0], limits.YAML_BYTES)
        return parse_settings(text, f"{found[0]} on {self._ref.ref}", self._root)

    @cached_property
    def strict(self) -> Settings:
        """The pull request's settings, less those that would hide a report or a migration, or skip days."""
        head, base = self._head.reports, self.base.reports
        reports = ReportSettings(
            include=_with_base_patterns(head.include, base.include),
            exclude=tuple(pattern for pattern in head.exclude if pattern in base.exclude),
        )
        readers = _with_base_patterns(self._head.readers, self.base.readers)
        kept = {name: getattr(self.base, name) for name in self._ignored}
        passed_over = set(self._through(self._head)) - set(self._through(self.base))
        if any(map(self._is_brought, passed_over)):
            kept["applied_through"] = self.base.applied_through
        return replace(self._head, reports=reports, readers=readers, **kept)

    def warnings(self) -> list[str]:
        ref = self._ref.ref
        changed = [f"changes {what} from what {ref} has. Review that" for what in self._changed_inputs]
        ignored = [f"changes the setting {name}, which counts once it is on {ref}" for name in self._ignored]
        return [f"The pull request {what}." for what in (*changed, *ignored)]

    def violations(self) -> Iterator[Violation]:
        if self._changed_inputs and (brought := self._brought_sql()):
            yield Violation(
                Rule.UNCHECKED,
                f"The pull request changes {listed(self._changed_inputs)}, "
                f"and so what {brought.name} is judged on.",
                "Merge that change in a pull request with no migration or model in it, then check again.",
            )
        for path in filter(self._is_added, self._through(self.strict)):
            yield Violation(
                Rule.UNCHECKED,
                f"{change_name(path)} is new, but applied_through counts it as applied.",
                f"Give it a version after {self.strict.applied_through}, so that it is judged.",
            )

    @cached_property
    def _stated(self) -> Settings:
        file = settings_file(self._root)
        return parse_settings(read_text(file, limits.YAML_BYTES) if file else "", str(file), self._root)

    def _is_edited(self, name: str) -> bool:
        """Whether the pull request's court.yml differs on it, and has the last word."""
        head, stated, base = (_value(each, name) for each in (self._head, self._stated, self.base))
        return head == stated != base

    @cached_property
    def _ignored(self) -> list[str]:
        """The edited settings for which the base's value is used. `data: fixture` only tightens the gate."""
        edited = [name for name in _TAKEN_FROM_BASE if self._is_edited(name)]
        return [name for name in edited if (name, self._head.data) != ("data", "fixture")]

    @cached_property
    def _changed_inputs(self) -> list[str]:
        """What the pull request changes of the things that say what is measured."""
        found = [f"the setting {name}" for name in _CHANGED_APART if self._is_edited(name)]
        if self._head.migrations == self._stated.migrations and self._base_folder not in (None, self._folder):
            found.append("the migrations folder")
        profiles = (self._head.profiles_dir or self._root) / "profiles.yml"
        if self._head.source is None and self._ref.edited(profiles, _PROFILE_KEYS, untracked=False):
            found.append("the warehouse in profiles.yml")
        return found

    @cached_property
    def _folder(self) -> Path | None:
        return self._head.migrations or find_folder(self._root)

    @cached_property
    def _base_folder(self) -> Path | None:
        """A new folder with a usual name can take the place of the one that was found before."""
        if self.base.migrations:
            return self.base.migrations
        with TemporaryDirectory() as outline:
            for folder in {path.parent for path in self._ref.files(self._root)}:
                (outline / folder.relative_to(self._root)).mkdir(parents=True, exist_ok=True)
            found = find_folder(Path(outline))
        return found and self._root / found.relative_to(outline)

    @cached_property
    def _base_files(self) -> set[Path]:
        folders = filter(None, (self._folder, self._base_folder))
        return {path for folder in folders for path in self._migrations.files(folder)}

    def _through(self, settings: Settings) -> list[Path]:
        """The repository's migrations that `applied_through` passes over."""
        if not (settings.applied_through and self._folder and self._migrations.holds(self._folder)):
            return []
        paths = discover(self._folder)
        try:
            pending = set(read_history(paths, settings.applied_through, {}).pending)
        except CourtError:
            return []  # It names no file, which is reported if this is the value that gets used.
        return [path for path in paths if path not in pending]

    def _is_brought(self, path: Path) -> bool:
        """Whether the pull request adds or edits this file. To move a migration is neither."""
        namesakes = [other for other in self._base_files if other.name == path.name]
        return not any(self._migrations.is_same(other, path) for other in namesakes)

    def _is_added(self, path: Path) -> bool:
        return path not in self._base_files and bool(self._migrations.edited(path)) and self._is_brought(path)

    def _brought_sql(self) -> Path | None:
        folders = [folder for folder in (self._folder, self._base_folder) if folder]
        migrations = {path for folder in folders if folder.is_dir() for path in discover(folder)}
        edited = [
            path
            for path in self._ref.edited(self._ref.root)
            if path.suffix.lower() == ".sql"
            or path in migrations
            or (path.suffix == ".py" and any(map(path.is_relative_to, folders)))
            if path.is_file() and not path.is_relative_to(self._head.contracts)
        ]
        return next(filter(self._is_brought, edited), None)


def _with_base_patterns(head: tuple[str, ...], base: tuple[str, ...]) -> tuple[str, ...]:
    return (*head, *(BasePattern(pattern) for pattern in base if pattern not in head))


def _value(settings: Settings, name: str) -> object:
    """`engine: duckdb` differs from no engine, which lets the project's warehouse decide."""
    return attrgetter(name)(settings), name == "engine" and settings.engine_is_set
