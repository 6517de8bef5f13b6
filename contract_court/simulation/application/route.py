"""The way of a migration that runs on an application: its rehearsal there, and then its landing."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from contract_court.engines.protocol import SandboxConfig
from contract_court.landing.columns import find_column
from contract_court.landing.table_map import DATABASE
from contract_court.migrations.change import Change
from contract_court.project.graph import Project
from contract_court.settings.schema import Settings
from contract_court.simulation.application.database import Application, OpenApplication
from contract_court.simulation.application.landing import LandedChange, land
from contract_court.simulation.application.rehearsal import ApplicationRehearsal, rehearse_on_application
from contract_court.simulation.query_runner import QueryRunner
from contract_court.simulation.rehearsal import RehearsalRequest
from contract_court.simulation.source_catalog import SourceCatalog
from contract_court.sql.relations import Relation

Result = TypeVar("Result")


class ApplicationRoute:
    """`warehouse` lists the warehouse's relations, and `applied` the files that have run, for `read`."""

    def __init__(
        self,
        settings: Settings,
        projects: tuple[Project, Project | None],
        config: SandboxConfig,
        warehouse: Mapping[Relation, str | None],
        applied: Callable[[], Sequence[Path]],
        read: Callable[[Path], Change],
    ) -> None:
        both = [project for project in projects if project]
        self._application = Application(settings, both, config, warehouse, applied, read)
        self._latest: tuple[object, ApplicationRehearsal] | None = None

    def land(self, runner: QueryRunner, source: SourceCatalog, request: RehearsalRequest) -> LandedChange:
        """`runner` and `source` are the warehouse's."""
        earlier = None
        if request.earlier:
            undone = [replace(change, up=change.down) for change in reversed(request.earlier)]
            first = undone if request.undo_earlier else request.earlier
            earlier = self._rehearse(source, replace(request, changes=first, earlier=(), undo_earlier=False))
        rehearsed = self._rehearse(source, request)
        return land(self._application, runner, source, request, earlier, rehearsed)

    def _rehearse(self, source: SourceCatalog, request: RehearsalRequest) -> ApplicationRehearsal:
        """A landing starts again if the warehouse's sandbox lacks a table. The rehearsal need not."""
        key = (tuple(request.changes), tuple(request.earlier), request.undo_earlier)
        if self._latest is None or self._latest[0] != key:
            self._latest = key, rehearse_on_application(self._application, source, request)
        return self._latest[1]

    def ask(
        self, work: Callable[[QueryRunner, SourceCatalog], Result], changes: Sequence[Change] | None
    ) -> Result:
        """Do work on the application's tables. `changes` are those that it runs; None for the history."""

        def in_sandbox(opened: OpenApplication) -> Result:
            return work(opened.runner, opened.source)

        if changes is None:
            return self._application.ask_history(in_sandbox)
        return self._application.ask(in_sandbox, changes)

    def landed_name(self, source: SourceCatalog, table: str, column: str) -> tuple[str, str]:
        """A table that is not replicated keeps its names."""
        table_map = self._application.table_map
        schema, _, name = table.partition(".")
        copy = table_map.landed(Relation(DATABASE, schema, name))
        if copy is None:
            return table, column
        found = find_column(column, source.columns(copy), table_map.loader)
        return str(copy), found.name if found else table_map.loader.spelt(column)

    def close(self) -> None:
        self._application.close()
