"""The application's database, as a sandbox to rehearse in.

With `application.url` it is a copy of the real one. Without, its schema comes from replaying the applied
migrations on a scratch Postgres, and its rows from the landed tables. Where Postgres can't serve, as for
MySQL, the migration is translated and runs on the landed rows alone.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, cast

from contract_court.engines.choice import is_postgres_url, source_reader
from contract_court.engines.duck.sandbox import DuckSandbox
from contract_court.engines.extras import needing
from contract_court.engines.postgres.errors import PostgresUnavailableError
from contract_court.engines.protocol import Sandbox, SandboxConfig
from contract_court.engines.sources.read_tally import ReadTally
from contract_court.errors import CourtError, MigrationError
from contract_court.landing.landed_reader import LandedReader, LandedTables
from contract_court.landing.loaders import LOADERS, letters
from contract_court.landing.statements import StatementWords, retired_columns
from contract_court.landing.table_map import DATABASE, TableMap, default_schema
from contract_court.migrations.change import Change
from contract_court.migrations.dialects import dialect_named
from contract_court.migrations.history import HISTORY_TABLES
from contract_court.project.graph import Model, Project, SourceTable
from contract_court.settings.schema import Settings
from contract_court.simulation.application.copied_rows import LandedRows
from contract_court.simulation.query_runner import QueryRunner
from contract_court.simulation.source_catalog import SourceCatalog
from contract_court.sql.dialects import grammar_of
from contract_court.sql.relations import Relation

if TYPE_CHECKING:
    from contract_court.engines.postgres.sandbox import PostgresSandbox

Result = TypeVar("Result")

# A sample would orphan rows, hide duplicates, and alter what a backfill computes from other rows.
_READ_LESS = (
    "Raise that in court.yml, or set application.url. "
    "Landed tables that stand for the application's are read whole, even with --sample."
)


@dataclass(frozen=True)
class OpenApplication:
    """A sandbox with the application's tables. `landed` gives the warehouse's copy of those that have one.

    `has_own_rows` is false if the rows are the landed ones, and `has_own_schema` if the columns are too.
    `keys` gives a table's declared keys, the primary one first.
    """

    runner: QueryRunner
    source: SourceCatalog
    landed: Mapping[Relation, Relation]
    has_own_rows: bool
    has_own_schema: bool
    keys: Callable[[Relation], Sequence[Sequence[str]]]
    notes: tuple[str, ...] = ()


@dataclass
class Application:
    """`warehouse` lists the warehouse's relations, and `applied` the files that have run, for `read`."""

    settings: Settings
    projects: Sequence[Project]
    config: SandboxConfig
    warehouse: Mapping[Relation, str | None]
    applied: Callable[[], Sequence[Path]]
    read: Callable[[Path], Change]
    _on_postgres: OpenApplication | None = None
    _why_translated: str = ""
    _is_working: bool = False
    _opened: ExitStack = field(default_factory=ExitStack)
    _tally: ReadTally = field(default_factory=lambda: ReadTally(_READ_LESS))

    @cached_property
    def dialect(self) -> str:
        return grammar_of(dialect_named(self.settings.dialect or "postgres"))

    @cached_property
    def table_map(self) -> TableMap:
        given, project = self.settings.application, self.projects[0]
        loaded = self.warehouse.keys() - project.producers.keys()
        found = TableMap(
            given.tables, LOADERS[given.loader], loaded, project.database, default_schema(self.dialect)
        )
        found.require_matches()
        return found

    @cached_property
    def read_tables(self) -> frozenset[Relation]:
        """The warehouse's tables that a model or a test may read, with those that don't exist yet."""
        models = [model for project in self.projects for model in project.models.values()]
        read = {r for model in models for r in model.inputs}
        read.update(r for test in self.projects[0].tests for r in test.inputs)
        views = [
            query
            for view, query in self.warehouse.items()
            if query and view not in self.projects[0].producers
        ]
        in_views = StatementWords(" ".join(views), self.projects[0].dialect).names
        patterns = [each for model in models for each in model.unrecorded_reads]
        return frozenset(read).union(
            r for r in self.warehouse if letters(r.name) in in_views or any(p.matches(r) for p in patterns)
        )

    @cached_property
    def applied_statements(self) -> list[StatementWords]:
        """Those of the files that can be read."""
        found = []
        for path in self.applied():
            with suppress(CourtError):
                change = self.read(path)
                found += [StatementWords(each.text, change.dialect) for each in change.up]
        return found

    def ask(self, work: Callable[[OpenApplication], Result], changes: Sequence[Change] = ()) -> Result:
        """Do the work on Postgres if that can be had, and otherwise in a new sandbox that translates."""
        why = ""
        if {self.dialect, *(change.dialect for change in changes)} == {"postgres"}:
            try:
                if opened := self._postgres():
                    return self._work_on_postgres(work, opened)
            except CourtError as error:
                # The landed rows may not fit the schema that the migrations give.
                is_of_the_copy = not (self._url or isinstance(error, MigrationError))
                if not (is_of_the_copy or isinstance(error, PostgresUnavailableError)):
                    raise
                why = error.cause
        with self._translating(changes) as opened:
            return work(replace(opened, notes=self._notes(why or self._why_translated)))

    def _work_on_postgres(self, work: Callable[[OpenApplication], Result], opened: OpenApplication) -> Result:
        """Work gives plain values, so the clones of earlier work can go, unless this is a part of it."""
        if self._is_working:
            return work(opened)
        cast("PostgresSandbox", opened.runner.sandbox).drop_clones()
        self._is_working = True
        try:
            return work(opened)
        finally:
            self._is_working = False

    def ask_history(self, work: Callable[[OpenApplication], Result]) -> Result:
        """As `ask`, for the history table, which says what a replay would have to run."""
        if self._url:
            return self.ask(work)
        with self._landed_sandbox() as opened:
            return work(opened)

    def close(self) -> None:
        self._on_postgres = None
        self._opened.close()

    @property
    def _url(self) -> str | None:
        url = self.settings.application.url
        if url and not is_postgres_url(url):
            raise CourtError(
                "application.url is no postgresql:// URL, and only Postgres can be read",
                remedy="Leave it out. The application's rows are then taken from the landed tables.",
            )
        return url

    @property
    def _warehouse_location(self) -> str | None:
        return self.settings.source or self.projects[0].source

    def _notes(self, why: str) -> tuple[str, ...]:
        if not why:
            return ()
        remedy = "Install PostgreSQL, or give --scratch-url." if self._url else "Set application.url."
        return (f"It was translated to DuckDB, and not rehearsed on Postgres. {why.rstrip('.')}. {remedy}",)

    def _own_config(self, dialect: str) -> SandboxConfig:
        config = self.config
        return SandboxConfig(
            config.instant,
            DATABASE,
            self.table_map.home,
            dialect,
            settings=config.settings,
            memory_limit=config.memory_limit,
            query_seconds=config.query_seconds,
        )

    def _postgres(self) -> OpenApplication | None:
        if self._on_postgres is None and not self._why_translated:
            try:
                self._on_postgres = self._copied(self._url) if self._url else self._replayed()
            except CourtError as error:
                is_unavailable = isinstance(error, PostgresUnavailableError)
                if self._url and (self.settings.scratch_url or not is_unavailable):
                    raise CourtError(error.cause, file=error.file, remedy=error.remedy) from None
                is_of_a_file = isinstance(error, MigrationError) and error.file
                place = f"{Path(str(error.file)).name} can't be replayed: " if is_of_a_file else ""
                self._why_translated = place + error.cause
        return self._on_postgres

    def _copied(self, url: str) -> OpenApplication:
        with needing("postgres"):
            from contract_court.engines.postgres.sandbox import open_sandbox
            from contract_court.simulation.application.postgres_keys import keys_of
        sandbox = open_sandbox(self._own_config("postgres"), url, self.settings.scratch_url)
        opened = self._opened.enter_context(self._using(sandbox, "postgres"))
        self.table_map.require_matches(opened.source.catalog)
        return replace(opened, keys=partial(keys_of, sandbox))

    def _replayed(self) -> OpenApplication:
        changes = [self.read(path) for path in self.applied()]
        if not changes or any(change.dialect != "postgres" for change in changes):
            raise PostgresUnavailableError("There are no applied Postgres migrations to make its schema from")
        with needing("postgres"):
            from contract_court.engines.postgres.replayed import open_replayed
            from contract_court.simulation.application.postgres_keys import keys_of
            from contract_court.simulation.postgres_transactions import batches_of
        location = self._warehouse_location
        with self._landed_sandbox() as landed:
            columns = {copy: landed.source.columns(table) for table, copy in landed.landed.items()}
        sandbox = open_replayed(
            self._own_config("postgres"),
            [batches_of(change) for change in changes],
            LandedRows(self.table_map, columns, self._landed_sandbox),
            self.settings.scratch_url,
            location if location and is_postgres_url(location) else None,
        )
        opened = self._opened.enter_context(self._using(sandbox, "postgres"))
        made = {name for each in self.applied_statements for name in each.names}
        for table, copy in self.table_map.origins().items():
            if (
                copy in self.read_tables
                and copy not in opened.landed.values()
                and letters(table.name) not in made
            ):
                raise PostgresUnavailableError(f"The applied migrations don't create {table}")
        return replace(opened, has_own_rows=False, keys=partial(keys_of, sandbox))

    @contextmanager
    def _translating(self, changes: Sequence[Change]) -> Iterator[OpenApplication]:
        if self._url:
            sandbox = DuckSandbox(self._own_config("postgres"), source_reader(self._url, None))
            with self._using(sandbox, "postgres") as opened:
                self.table_map.require_matches(opened.source.catalog)
                yield replace(opened, keys=lambda table: sandbox.constraints(table).unique)
            return
        statements = [StatementWords(s.text, c.dialect) for c in changes for s in (*c.up, *c.down)]
        words = {word for each in statements or self.applied_statements for word in each.spelt}
        with self._landed_sandbox(words, retired_columns(self.applied_statements)) as opened:
            yield opened

    @contextmanager
    def _landed_sandbox(
        self, words: Collection[str] = (), retired: Collection[tuple[str, str]] = ()
    ) -> Iterator[OpenApplication]:
        location, table_map = self._warehouse_location, self.table_map
        if location is None and not (self.config.external or self.config.seeds):
            raise CourtError(
                "The application's rows can't be taken from a Spark catalog",
                remedy="Set application.url, or give the landed tables as --source.",
            )
        tables = table_map.origins()
        schemas = {copy.key[:2] for copy in tables.values()}
        histories = (r for r in self.warehouse if r.key[:2] in schemas and r.key[2] in HISTORY_TABLES)
        tables |= {
            Relation(DATABASE, table_map.home, r.name): r for r in histories if r not in tables.values()
        }
        limit = self.settings.read_limit_megabytes
        reader = source_reader(location, self.settings.source_version, limit) if location else None
        landed = LandedTables(self.config, reader, table_map.loader, tables, words, retired, self._tally)
        sandbox = DuckSandbox(self._own_config("duckdb"), partial(LandedReader, landed=landed))
        with self._using(sandbox, "duckdb") as opened:
            yield replace(opened, has_own_rows=False, has_own_schema=False)

    @contextmanager
    def _using(self, sandbox: Sandbox, dialect: str) -> Iterator[OpenApplication]:
        """To the rehearsal, the loader is a project with one model for each table that it copies."""
        with closing(QueryRunner(sandbox, dialect)) as runner:
            found = {table: self.table_map.landed(table) for table in sandbox.catalog()}
            landed = {table: copy for table, copy in found.items() if copy}
            models = {
                str(table): Model(
                    str(table),
                    str(copy),
                    Relation("", "loader", str(table)),
                    f"SELECT * FROM {table.sql()}",
                    (table,),
                )
                for table, copy in landed.items()
            }
            sources = tuple(SourceTable(str(table), table) for table in landed)
            dbt = self.projects[0]
            project = Project(
                dbt.name, dbt.root, dbt.manifest, dialect, DATABASE, self.table_map.home, models, sources
            )
            yield OpenApplication(runner, SourceCatalog(sandbox, project), landed, True, True, lambda _: ())
