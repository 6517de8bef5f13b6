"""The way into the simulation: from settings and a change to a trial."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import Path

from contract_court.engines.choice import choose_engine
from contract_court.engines.protocol import Failure, Session
from contract_court.errors import CourtError, MigrationError
from contract_court.migrations.change import Change, Script
from contract_court.migrations.folder import discover, find_folder
from contract_court.migrations.history import HISTORY_TABLES, History, read_history
from contract_court.migrations.read import read_change
from contract_court.project.graph import Project
from contract_court.project.load import load_project, load_state
from contract_court.settings.load import load_settings
from contract_court.settings.schema import Settings
from contract_court.simulation.applied_change import AppliedChange, apply, prepare
from contract_court.simulation.cache import Cache
from contract_court.simulation.query_runner import Progress, QueryRunner, silence
from contract_court.simulation.replay import doubting_the_undo, for_todays_models
from contract_court.simulation.results import Measurement
from contract_court.simulation.run import SimulationRun
from contract_court.simulation.source_catalog import SourceCatalog
from contract_court.sql.relations import Column, Table

_PROBE_ROWS = 1000


class Simulator:
    def __init__(self, settings: Settings, instant: datetime, progress: Progress = silence) -> None:
        self.settings = settings
        self.instant = instant
        self.progress = progress
        self._history: History | None = None

    @property
    def project(self) -> Project:
        return self._projects[0]

    @property
    def state(self) -> Project | None:
        return self._projects[1]

    @cached_property
    def _projects(self) -> tuple[Project, Project | None]:
        project = load_project(self.settings)
        state = load_state(self.settings, project)
        if not self.settings.with_dbt:
            return project, state
        from contract_court.simulation.real_dbt import handed_to_dbt

        return handed_to_dbt(project, state, self.settings.engine)

    @cached_property
    def migrations_folder(self) -> Path | None:
        return self.settings.migrations or find_folder(self.settings.project_dir)

    @cached_property
    def session(self) -> Session:
        project, state = self.project, self.state or self.project
        read = [source.relation for source in project.sources]
        read += [relation for model in project.models.values() for relation in model.inputs]
        return Session(
            self.instant,
            project.database,
            project.schema,
            project.dialect,
            settings=project.settings,
            preamble=project.preamble,
            attachments=project.attachments,
            external={**state.external, **project.external},
            seeds={**state.seeds, **project.seeds},
            memory_limit=self.settings.memory_limit,
            query_seconds=self.settings.query_seconds,
            databases=tuple(sorted({relation.database for relation in read if relation.database})),
        )

    def read(self, path: Path) -> Change:
        return read_change(path, self.settings.dialect, self.settings.placeholders, self.project.dialect)

    @contextmanager
    def runner(self, brief: bool = False) -> Iterator[tuple[QueryRunner, SourceCatalog]]:
        """A new sandbox, with nothing loaded yet."""
        project = self.project
        location = self.settings.source or project.source
        if location is None and project.source_problem and self.settings.engine == "duckdb":
            raise project.source_problem
        sandbox = choose_engine(self.settings, location)(self.session)
        if self.settings.with_dbt:
            from contract_court.simulation.real_dbt import DbtQueryRunner

            runner: QueryRunner = DbtQueryRunner(sandbox, project, self.session, brief)
        else:
            runner = QueryRunner(sandbox, project.dialect, brief)
        try:
            yield runner, SourceCatalog(runner.sandbox, project)
        finally:
            runner.close()

    def cache(self, runner: QueryRunner) -> Cache | None:
        settings = self.settings
        # What dbt builds depends on files that the cache's keys don't cover.
        if not settings.cache or settings.with_dbt:
            return None
        return Cache(settings.cache_dir, settings.cache_megabytes, runner.sandbox, self.session)

    def history(self) -> History:
        """Which of the folder's migrations have been applied. It is read once."""
        if self._history is None:
            self._history = self._read_history(self.settings.applied_through)
        return self._history

    def _read_history(self, applied_through: str | None) -> History:
        paths = discover(self.migrations_folder) if self.migrations_folder else []
        found: dict[str, list[dict[str, object]]] = {}
        with self.runner() as (runner, source):
            for relation, table in source.load(
                [r for r in source.catalog if r.name.lower() in HISTORY_TABLES]
            ).items():
                names = [column.name.lower() for column in table.columns]
                rows = runner.sandbox.fetch(table, table.rows)
                found.setdefault(relation.name.lower(), []).extend(
                    dict(zip(names, row, strict=True)) for row in rows
                )
        return read_history(paths, applied_through, found)

    def measure(self, *changes: Change, after: Sequence[Change] | None = None) -> Measurement:
        with self.trial(*changes, after=after) as trial:
            return trial.measure()

    @contextmanager
    def trial(self, *changes: Change, after: Sequence[Change] | None = None) -> Iterator[SimulationRun]:
        """Several changes are judged as one, and none as the models' edits against the state.

        The baseline stands on the changes in `after`. Without that argument, a change that can't be applied
        alone is judged together with the earlier pending ones that it needs.
        """
        with ExitStack() as stack:
            try:
                runner, applied = stack.enter_context(self._applied(changes, after or ()))
            except MigrationError:
                needed = self._needed_first(changes[0]) if after is None and len(changes) == 1 else []
                if not needed:
                    raise
                runner, applied = stack.enter_context(self._applied([*needed, *changes], ()))
                applied = replace(applied, changes=changes, earlier=tuple(change.name for change in needed))
            yield self._trial(runner, applied)

    def _trial(self, runner: QueryRunner, applied: AppliedChange) -> SimulationRun:
        return SimulationRun(runner, applied, self.settings, self.cache(runner), self.progress)

    @contextmanager
    def _applied(
        self, changes: Sequence[Change], after: Sequence[Change]
    ) -> Iterator[tuple[QueryRunner, AppliedChange]]:
        self.progress("Applying the migration to a copy of the source")
        with self.runner() as (runner, source):
            if self.settings.applied_through or any(r.name.lower() in HISTORY_TABLES for r in source.catalog):
                changes = [self._unapplied(change) for change in changes]
            applied = self._prepare(runner, source, changes, source.bind(after))
            yield runner, replace(applied, earlier=tuple(change.name for change in after))

    def _prepare(
        self, runner: QueryRunner, source: SourceCatalog, changes: Sequence[Change], prelude: Script
    ) -> AppliedChange:
        return prepare(
            runner, source, self.project, self.state, changes, prelude, self.settings.sampled_share
        )

    def _unapplied(self, change: Change) -> Change:
        if change.name in self.history().applied:
            raise CourtError(
                f"It has already been applied, according to {self.history().basis}, and must not run twice",
                file=change.path,
                remedy=f"To see what it moved, run: contract-court replay {change.path}",
            )
        return self.history().remaining(change)

    def _needed_first(self, change: Change) -> list[Change]:
        """As few of the earlier pending changes as let this one apply; none if they don't help."""
        if not self.migrations_folder or not change.path.resolve().is_relative_to(
            self.migrations_folder.resolve()
        ):
            return []
        needed: list[Change] = []
        for path in self.history().pending:
            if path.resolve() == change.path.resolve():
                break
            try:
                earlier = self.history().remaining(self.read(path))
            except CourtError:
                continue
            if self._applies([*needed, earlier]):
                needed.append(earlier)
        if not needed or not self._applies([*needed, change]):
            return []
        for candidate in reversed(list(needed)):
            fewer = [other for other in needed if other is not candidate]
            if fewer and self._applies([*fewer, change]):
                needed = fewer
        return needed

    def _applies(self, changes: Sequence[Change]) -> bool:
        try:
            with self._migrated(None, changes):
                return True
        except MigrationError:
            return False

    @contextmanager
    def _migrated(
        self, name: str | None, changes: Sequence[Change]
    ) -> Iterator[tuple[QueryRunner, Table | None]]:
        """One source table as the changes leave it, if it is there."""
        with self.runner() as (runner, source):
            script = source.bind(changes)
            relation = source.find(name, script.writes) if name else None
            tables = source.load(script.reads | script.writes | ({relation} if relation else set()))
            migrated = apply(runner, script, tables)
            yield runner, migrated.get(relation) if relation else None

    def columns(self, table: str, after: Sequence[Change] = ()) -> tuple[Column, ...] | None:
        if after:
            with self._migrated(table, after) as (_, found):
                return found.columns if found else None
        with self.runner() as (_, source):
            relation = source.find(table)
            return source.columns(relation) if relation else None

    def probe(
        self, table: str, select: Callable[[str], str], after: Sequence[Change] = ()
    ) -> list[tuple[object, ...]]:
        """The first rows of a DuckDB query over one source table, whose name `select` is given."""
        with self._migrated(table, after) as (runner, found):
            if found is None:
                raise CourtError(f"The source has no table {table}")
            result = runner.derive(select, found)
            if isinstance(result, Failure):
                raise CourtError(f"{table} could not be checked: {result.message}")
            return runner.sandbox.fetch(result, _PROBE_ROWS)

    def replay(self, change: Change) -> Measurement:
        """What a shipped change moved: from an earlier copy of the source, or else by undoing it."""
        undo = not self._is_earlier_copy(change)
        if undo and not change.down:
            raise CourtError(
                "It has no down section, so the old values can't be made again",
                file=change.path,
                remedy="Pass a copy of the source from before it ran as --source.",
            )
        with self.runner() as (runner, source):
            applied = self._prepare(
                runner, source, [change], source.bind([change] if undo else [], down=True)
            )
            if undo:
                applied = doubting_the_undo(runner, applied)
            else:
                applied = replace(
                    applied, notes=("The old values come from the earlier copy of the source.",)
                )
            if self.state is None and applied.migrated.renames_anything:
                applied = for_todays_models(runner, applied)
            return replace(self._trial(runner, applied).measure(), remedy=None)

    def _is_earlier_copy(self, change: Change) -> bool:
        """The project's standing source is today's. Another is earlier unless it shows the change applied."""
        standing = (None, self.project.source, load_settings(self.settings.project_dir).source)
        if self.settings.source in standing and self.settings.source_version is None:
            return False
        return change.name not in self._read_history(None).applied and (
            not change.down or self._applies([change])
        )
