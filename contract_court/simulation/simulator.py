"""The way into the simulation: from settings and a change to a measurement."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from contract_court.engines.choice import choose_engine
from contract_court.engines.protocol import CachingSandbox, Failure, Sandbox, SandboxConfig
from contract_court.engines.sources.warehouse_source import WarehouseSource
from contract_court.errors import CourtError, MigrationError
from contract_court.migrations.change import Change, MigrateCommand
from contract_court.migrations.folder import discover, find_folder
from contract_court.migrations.history import History
from contract_court.migrations.read import read_change
from contract_court.project.graph import Project
from contract_court.project.load import load_project, load_state
from contract_court.settings.load import load_settings
from contract_court.settings.schema import Settings
from contract_court.simulation.cache import Cache
from contract_court.simulation.history import history_relations, read_source_history
from contract_court.simulation.kept_sandboxes import KeptSandboxes, Result, Work
from contract_court.simulation.preloading import preloading
from contract_court.simulation.prerequisites import Prerequisites
from contract_court.simulation.query_runner import Progress, QueryRunner, silence
from contract_court.simulation.rehearsal import RehearsalRequest, rehearse
from contract_court.simulation.results import Measurement
from contract_court.simulation.sandbox_config import sandbox_config
from contract_court.simulation.source_catalog import SourceCatalog
from contract_court.sql.relations import Column, Relation, Table

if TYPE_CHECKING:
    from contract_court.simulation.application.route import ApplicationRoute
    from contract_court.simulation.applied_change import AppliedChange
    from contract_court.simulation.run import SimulationRun

# These load while the sandbox opens.
_REHEARSAL = (
    "contract_court.migrations.translation.script",
    "contract_court.simulation.applied_change",
    "sqlglot.dialects.duckdb",
)
_PROBE_ROWS = 1000


class Simulator:
    def __init__(self, settings: Settings, instant: datetime, progress: Progress = silence) -> None:
        self.settings = settings
        self.instant = instant
        self.progress = progress
        self._history: History | None = None
        self._sharers = 0
        self._read_paths: set[Path] = set()
        self._sandboxes = KeptSandboxes(
            settings,
            project=lambda: (self.project, self.session),
            open_sandbox=lambda: self.open_sandbox(),
            open_route=self._open_route,
        )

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
    def session(self) -> SandboxConfig:
        return sandbox_config(self.project, self.state, self.settings, self.instant)

    def read(self, path: Path) -> Change:
        self._read_paths.add(path)
        settings, command = self.settings, None
        if text := (settings.migrate_command or "").strip():
            command = MigrateCommand(
                text, settings.project_dir, self.migrations_folder, settings.history_table
            )
        usual = "postgres" if settings.application.is_set else self.project.dialect
        change = read_change(path, settings.dialect, settings.placeholders, usual, command)
        if settings.application.is_set:
            return replace(change, is_tried_on_a_copy=not settings.application.url)
        # A folder that holds the warehouse's tables is an export. os.path takes any URL for no folder.
        is_export = os.path.isdir(settings.source or "")  # noqa: PTH112
        is_native = change.dialect == self.project.dialect
        return replace(change, is_tried_on_a_copy=is_export, runs_on_the_warehouse=is_native)

    @contextmanager
    def open_sandbox(self, brief: bool = False) -> Iterator[tuple[QueryRunner, SourceCatalog]]:
        """A new sandbox on DuckDB or Spark, with nothing loaded yet."""
        project = self.project
        location = self.settings.source or project.source
        if location is None and project.source_problem and self.settings.engine != "spark":
            raise project.source_problem
        engine, config = choose_engine(self.settings, location, self.progress), self.session
        if isinstance(location, WarehouseSource):
            from contract_court.simulation.named_schemas import with_named_schemas

            config = with_named_schemas(
                config, {*self._paths, *self._read_paths}, self.settings.history_table
            )
        with ExitStack() as stack:
            with preloading(_REHEARSAL):
                runner = stack.enter_context(closing(self._runner(engine(config), brief)))
                source = SourceCatalog(runner.sandbox, project)
            yield runner, source

    def _runner(self, sandbox: Sandbox, brief: bool) -> QueryRunner:
        if not self.settings.with_dbt:
            return QueryRunner(sandbox, self.project.dialect, brief)
        from contract_court.simulation.real_dbt import DbtQueryRunner

        assert isinstance(sandbox, CachingSandbox)
        return DbtQueryRunner(sandbox, self.project, self.session, brief, self.settings.dbt)

    def _open_route(self, warehouse: Mapping[Relation, str | None]) -> ApplicationRoute:
        from contract_court.simulation.application.route import ApplicationRoute

        return ApplicationRoute(
            self.settings, self._projects, self.session, warehouse, self._applied_paths, self.read
        )

    @contextmanager
    def reusing_sandbox(self) -> Iterator[None]:
        """Calls made in this block share one sandbox, and with it the loaded tables and the baseline.

        A call that needs a table which the sandbox didn't load before it was sealed gets a new one.
        """
        self._sharers += 1
        try:
            with self._sandboxes.reusing():
                yield
        finally:
            self._sharers -= 1

    def translating(self) -> AbstractContextManager[None]:
        """Calls in this block stay off Postgres and on the warehouse's tables, as a sweep's trials do."""
        return self._sandboxes.translating()

    def where_migrations_run(self, work: Work[Result], changes: Sequence[Change] | None = None) -> Result:
        """In the application's sandbox, if there is one. `changes` are None for work on the history."""
        return self._sandboxes.where_migrations_run(work, changes)

    def landed_name(self, table: str, column: str) -> tuple[str, str]:
        """The warehouse's names for a table and a column of the database that the migrations run on."""
        with self.reusing_sandbox():
            route = self._sandboxes.application()
            if route is None:
                return table, column
            return self._sandboxes.in_warehouse(lambda _, source: route.landed_name(source, table, column))

    def warehouse_columns(self, table: str) -> tuple[Column, ...]:
        """Those of a table as the models find it. There are none if there is no such table."""
        return self._sandboxes.in_warehouse(
            lambda _, source: source.columns(found) if (found := source.find(table)) else ()
        )

    def cache(self, runner: QueryRunner) -> Cache | None:
        settings = self.settings
        if not (settings.cache and isinstance(runner.sandbox, CachingSandbox)):
            return None
        return Cache(settings.cache_dir, settings.cache_megabytes, runner.sandbox, self.session)

    def history(self) -> History:
        """Which of the folder's migrations have been applied. It is read once."""
        if self._history is None:
            self._history = self._read_history(self.settings.applied_through)
        return self._history

    def _read_history(self, applied_through: str | None) -> History:
        settings = replace(self.settings, applied_through=applied_through)
        return self.where_migrations_run(
            lambda runner, source: read_source_history(runner, source, self._paths, settings)
        )

    @property
    def _paths(self) -> Sequence[Path]:
        folder = self.migrations_folder
        return self._sandboxes.once("paths", lambda: discover(folder)) if folder else []

    def _applied_paths(self) -> list[Path]:
        pending = set(self.history().pending)
        return [path for path in self._paths if path not in pending]

    def measure(self, *changes: Change, after: Sequence[Change] | None = None) -> Measurement:
        with self.start(*changes, after=after) as run:
            return _run_stages(run)

    @contextmanager
    def start(self, *changes: Change, after: Sequence[Change] | None = None) -> Iterator[SimulationRun]:
        """Rehearse the changes, and keep their sandbox open for the stages of the pipeline.

        Several changes are judged as one, and none as the models' edits against the deployed manifest.
        The baseline stands on the changes in `after`. Without that argument, a change that can't be applied
        alone is judged together with the earlier pending ones that it needs.
        """
        self.progress("Applying the migration to a copy of the source")
        with self.reusing_sandbox():
            changes = self._unapplied(changes)
            try:
                runner, applied = self._apply(changes, after or ())
                earlier = after or ()
            except MigrationError:
                earlier = self._needed_first(changes[0]) if after is None and len(changes) == 1 else []
                if not earlier:
                    raise
                runner, applied = self._apply([*earlier, *changes])
            applied = replace(applied, changes=changes, earlier=tuple(change.name for change in earlier))
            with self._sandboxes.holding():
                yield self._run(runner, applied)

    def _run(self, runner: QueryRunner, applied: AppliedChange) -> SimulationRun:
        applied = replace(applied, notes=(*applied.notes, *self._sandboxes.postgres.notes_for(runner)))
        from contract_court.simulation.run import SimulationRun

        return SimulationRun(runner, applied, self.settings, self.cache(runner), self.progress, self.instant)

    def _apply(
        self, changes: Sequence[Change], earlier: Sequence[Change] = (), undo_earlier: bool = False
    ) -> tuple[QueryRunner, AppliedChange]:
        from contract_court.simulation.applied_change import apply_change

        route = self._sandboxes.application()
        land = route.land if route else None
        is_shared = self._sharers > 1

        def apply(runner: QueryRunner, source: SourceCatalog) -> tuple[QueryRunner, AppliedChange]:
            return runner, apply_change(
                runner, source, self._projects, self.settings, changes, earlier, undo_earlier, land, is_shared
            )

        return self._sandboxes.in_warehouse(apply)

    def _unapplied(self, changes: Sequence[Change]) -> tuple[Change, ...]:
        """The changes less their applied changesets. One that was applied whole is an error."""
        if not self.settings.applied_through and not self.where_migrations_run(
            lambda _, source: history_relations(source, self._paths, self.settings)
        ):
            return tuple(changes)
        history = self.history()
        for change in changes:
            if change.name in history.applied:
                raise CourtError(
                    f"It has already been applied, according to {history.basis}, and must not run twice",
                    file=change.path,
                    remedy=f"To see what it moved, run: contract-court replay {change.path}",
                )
        return tuple(map(history.remaining, changes))

    def _needed_first(self, change: Change) -> list[Change]:
        folder = self.migrations_folder
        if not folder or not change.path.resolve().is_relative_to(folder.resolve()):
            return []
        return self._sandboxes.once("prerequisites", self._prerequisites).needed_first(change)

    def _prerequisites(self) -> Prerequisites:
        history = self.history()
        return Prerequisites(history.pending, lambda path: history.remaining(self.read(path)), self._applies)

    def _applies(self, changes: Sequence[Change]) -> bool:
        try:
            self.where_migrations_run(
                lambda runner, source: rehearse(runner, source, RehearsalRequest(changes, lambda _: ())),
                changes,
            )
        except MigrationError:
            return False
        return True

    def columns(self, table: str, after: Sequence[Change] = ()) -> tuple[Column, ...] | None:
        """A source table's columns once the changes in `after` have run. None if there is no such table."""

        def look(runner: QueryRunner, source: SourceCatalog) -> tuple[Column, ...] | None:
            if after:
                found = _migrated_table(runner, source, table, after)
                return found.columns if found else None
            relation = source.find(table)
            return source.columns(relation) if relation else None

        return self.where_migrations_run(look, after)

    def probe(
        self, table: str, select: Callable[[str], str], after: Sequence[Change] = ()
    ) -> list[tuple[object, ...]]:
        """The first rows of a DuckDB query over one source table, whose name `select` is given."""

        def ask(runner: QueryRunner, source: SourceCatalog) -> list[tuple[object, ...]]:
            found = _migrated_table(runner, source, table, after)
            if found is None:
                raise CourtError(f"The source has no table {table}")
            result = runner.derive(select, found)
            if isinstance(result, Failure):
                raise CourtError(f"{table} could not be checked: {result.message}")
            return runner.sandbox.fetch(result, _PROBE_ROWS)

        return self.where_migrations_run(ask, after)

    def replay(self, change: Change) -> Measurement:
        """What a shipped change moved: from an earlier copy of the source, or else by undoing it."""
        from contract_court.simulation.replay import for_todays_models, with_lost_values

        undo = not self._is_earlier_copy(change)
        if undo and not change.down:
            raise CourtError(
                "It has no down section, so the old values can't be made again",
                file=change.path,
                remedy="Pass a copy of the source from before it ran as --source.",
            )
        with self.reusing_sandbox():
            runner, applied = self._apply([change], [change] if undo else [], undo_earlier=True)
            if undo:
                # The stored tables are from after the change, and undoing it leaves them as they are.
                applied = with_lost_values(runner, replace(applied, stored={}))
            else:
                applied = replace(
                    applied, notes=("The old values come from the earlier copy of the source.",)
                )
            if self.state is None and applied.migrated.renames_anything:
                applied = for_todays_models(runner, applied)
            return replace(_run_stages(self._run(runner, applied)), remedy=None)

    def _is_earlier_copy(self, change: Change) -> bool:
        """The project's standing source is today's. Another is earlier unless it shows the change applied."""
        standing = (None, self.project.source, load_settings(self.settings.project_dir).source)
        if self.settings.source in standing and self.settings.source_version is None:
            return False
        return change.name not in self._read_history(None).applied and (
            not change.down or self._applies([change])
        )


def _migrated_table(
    runner: QueryRunner, source: SourceCatalog, name: str, changes: Sequence[Change]
) -> Table | None:
    """One source table as the changes leave it, if it is there."""
    known = source.find(name)
    done = rehearse(runner, source, RehearsalRequest(changes, lambda _: [known] if known else []))
    relation = source.find(name, done.script.writes)
    return done.after.get(relation) if relation else None


def _run_stages(run: SimulationRun) -> Measurement:
    from contract_court.simulation.pipeline import run_stages

    return run_stages(run)
