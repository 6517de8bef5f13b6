"""Whether a run takes place on Postgres, and what happens when it can't."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, cast

from contract_court.engines.choice import is_postgres_url
from contract_court.engines.extras import needing
from contract_court.engines.postgres.errors import PostgresUnavailableError
from contract_court.engines.protocol import SandboxConfig
from contract_court.errors import CourtError
from contract_court.project.graph import Project
from contract_court.settings.schema import Settings
from contract_court.simulation.query_runner import QueryRunner
from contract_court.simulation.source_catalog import SourceCatalog

if TYPE_CHECKING:
    from contract_court.engines.postgres.sandbox import PostgresSandbox


class PostgresChoice:
    """A dbt-postgres project with a Postgres source runs on Postgres, unless `engine` names another.

    One sandbox serves all rehearsals until `close`.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._opened: tuple[QueryRunner, SourceCatalog] | None = None
        self._is_off = self._has_no_server = False
        self._why_translated = ""

    def sandbox(self, project: Project, config: SandboxConfig) -> tuple[QueryRunner, SourceCatalog] | None:
        """None if the run is to be translated. Raises PostgresUnavailableError."""
        if self._is_off:
            return None
        if self._opened is None and not self._has_no_server and (source := self._source(project)):
            with needing("postgres"):
                from contract_court.engines.postgres.sandbox import open_sandbox
            with_functions = replace(config, preamble=(*config.preamble, *project.functions))
            try:
                sandbox = open_sandbox(with_functions, source, self._settings.scratch_url)
            except PostgresUnavailableError as error:
                if self._settings.scratch_url or self._settings.engine_is_set:
                    raise CourtError(error.cause, file=error.file, remedy=error.remedy) from None
                self._has_no_server = True
                raise
            self._opened = QueryRunner(sandbox, project.dialect), SourceCatalog(sandbox, project)
        return self._opened

    def _source(self, project: Project) -> str | None:
        settings = self._settings
        source = settings.source or project.source or ""
        is_fit = project.dialect == "postgres" and is_postgres_url(source)
        if not settings.engine_is_set:
            return source if is_fit and settings.sampled_share is None else None
        if settings.engine != "postgres":
            return None
        if not source and project.source_problem:
            raise project.source_problem
        if not is_fit or settings.sampled_share is not None:
            raise CourtError(
                "--engine postgres is for a dbt-postgres project, with all rows of a postgresql:// source",
                remedy="Leave out --engine, or else --sample and a --source of another kind.",
            )
        return source

    @contextmanager
    def turned_off(self) -> Iterator[None]:
        self._is_off = True
        try:
            yield
        finally:
            self._is_off = False

    def fall_back(self, error: PostgresUnavailableError) -> None:
        """Let the work at hand be translated instead, unless Postgres was asked for by name."""
        if self._settings.engine_is_set:
            raise error
        self._why_translated = f"It was translated to DuckDB, and not rehearsed on Postgres. {error}"

    def notes_for(self, runner: QueryRunner) -> tuple[str, ...]:
        return (
            (self._why_translated,)
            if self._why_translated and not self._is_off and runner.sandbox.dialect != "postgres"
            else ()
        )

    def drop_rehearsals(self) -> None:
        """Call it only while none of their tables is in use."""
        if self._opened:
            cast("PostgresSandbox", self._opened[0].sandbox).drop_clones()

    def close(self) -> None:
        if self._opened:
            (runner, _), self._opened = self._opened, None
            runner.close()
