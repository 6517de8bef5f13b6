"""Which sandbox a piece of work runs in, and how long sandboxes stay open."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar

from contract_court.engines.postgres.errors import PostgresUnavailableError
from contract_court.engines.protocol import SandboxConfig
from contract_court.migrations.change import Change
from contract_court.project.graph import Project
from contract_court.settings.schema import Settings
from contract_court.simulation.postgres_choice import PostgresChoice
from contract_court.simulation.query_runner import QueryRunner
from contract_court.simulation.source_catalog import SourceCatalog, SourceClosedError
from contract_court.sql.relations import Relation

if TYPE_CHECKING:
    from contract_court.simulation.application.route import ApplicationRoute

Result = TypeVar("Result")
Work = Callable[[QueryRunner, SourceCatalog], Result]


class KeptSandboxes:
    """Opens each sandbox when work first needs it, and closes them all as the outermost `reusing` ends.

    Args:
        settings: They choose the engine, and say whether migrations run on an application's database.
        project: Gives the project and the config of its sandboxes.
        open_sandbox: Opens one on DuckDB or Spark.
        open_route: Given the warehouse's catalog, opens the way through the application's database.
    """

    def __init__(
        self,
        settings: Settings,
        project: Callable[[], tuple[Project, SandboxConfig]],
        open_sandbox: Callable[[], AbstractContextManager[tuple[QueryRunner, SourceCatalog]]],
        open_route: Callable[[Mapping[Relation, str | None]], ApplicationRoute],
    ) -> None:
        self.postgres = PostgresChoice(settings)
        self._project = project
        self._open_sandbox = open_sandbox
        self._open_route = open_route
        self._has_application = settings.application.is_set
        self._route: ApplicationRoute | None = None
        self._kept: ExitStack | None = None
        self._latest: tuple[QueryRunner, SourceCatalog] | None = None
        self._holders = 0
        self._known: dict[str, Any] = {}

    @contextmanager
    def reusing(self) -> Iterator[None]:
        if self._kept is not None:
            yield
            return
        with closing(self.postgres), ExitStack() as self._kept:
            try:
                yield
            finally:
                route, self._route, self._kept, self._latest = self._route, None, None, None
                self._known.clear()
                if route:
                    route.close()

    def once(self, name: str, find: Callable[[], Result]) -> Result:
        """What `find` gives, kept as long as the sandboxes are. Files and data may change after that."""
        if self._kept is None:
            return find()
        if name not in self._known:
            self._known[name] = find()
        found: Result = self._known[name]
        return found

    @contextmanager
    def holding(self) -> Iterator[None]:
        """In this block a new sandbox leaves the earlier ones open, as their tables are still in use."""
        self._holders += 1
        try:
            yield
        finally:
            self._holders -= 1

    @contextmanager
    def translating(self) -> Iterator[None]:
        was, self._has_application = self._has_application, False
        try:
            with self.postgres.turned_off():
                yield
        finally:
            self._has_application = was

    def in_warehouse(self, work: Work[Result]) -> Result:
        """On Postgres if it can be, or else in the latest sandbox, or in a new one if that lacks a table."""
        with self.reusing():
            assert self._kept is not None
            if not self._holders:
                self.postgres.drop_rehearsals()
            try:
                if opened := self.postgres.sandbox(*self._project()):
                    with self.holding():
                        return work(*opened)
            except PostgresUnavailableError as error:
                self.postgres.fall_back(error)
            if self._latest is not None:
                with suppress(SourceClosedError):
                    return work(*self._latest)
            if not self._holders:
                self._kept.close()
            self._latest = self._kept.enter_context(self._open_sandbox())
            return work(*self._latest)

    def application(self) -> ApplicationRoute | None:
        """None where the migrations run on the warehouse itself. Call it inside `reusing`."""
        if not self._has_application:
            return None
        if self._route is None:
            self._route = self._open_route(self.in_warehouse(lambda _, source: source.catalog))
        return self._route

    def where_migrations_run(self, work: Work[Result], changes: Sequence[Change] | None) -> Result:
        with self.reusing():
            route = self.application()
            return route.ask(work, changes) if route else self.in_warehouse(work)
