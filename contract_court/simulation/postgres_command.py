"""A rehearsal of migrations in code: `migrate_command` applies them, and the scratch history must agree."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from psycopg.rows import dict_row

from contract_court.engines.postgres.catalog import Catalog, CatalogRelation, read_catalog
from contract_court.engines.postgres.command import run_program
from contract_court.engines.postgres.database import QueryTimeoutError, ScratchDatabase
from contract_court.engines.postgres.rehearsal import Migrated
from contract_court.engines.postgres.sandbox import PostgresSandbox
from contract_court.engines.postgres.script import run_batches
from contract_court.engines.protocol import Sandbox, Statement
from contract_court.errors import CourtError, MigrationError
from contract_court.migrations.change import Change, MigrateCommand
from contract_court.migrations.command import PLACEHOLDER, command_words, may_write_rows, tables_named_in
from contract_court.migrations.folder import change_name, discover, tool_of
from contract_court.migrations.history import read_history
from contract_court.migrations.history_tables import FORMATS
from contract_court.simulation.postgres_mentions import mentions
from contract_court.simulation.postgres_rehearsal import observed, search_path, searched_schemas
from contract_court.simulation.postgres_transactions import batches_of
from contract_court.simulation.rehearsal import Rehearsal, RehearsalRequest
from contract_court.simulation.source_catalog import SourceCatalog

_USE_THE_VARIABLES = (
    "Make the tool connect by DATABASE_URL or the PG* variables, which name the scratch database."
)
_ERROR_LINE = re.compile(
    r"^\W*([\w.:]*(Error|Exception|Violation)\b|error\b|failed\b|[\w.]+\.[A-Z]\w+: )", re.I
)


@dataclass(frozen=True)
class Tool:
    """The command, and the files that its history can record."""

    command: MigrateCommand
    paths: Sequence[Path]

    def history_tables(self, catalog: Catalog) -> list[CatalogRelation]:
        tables = [each for each in catalog.relations.values() if each.kind == "r"]
        stated = (self.command.history_table or "none").lower().replace('"', "").split(".")[-2:]
        if stated != ["none"]:
            return [t for t in tables if [part.lower() for part in t.name][-len(stated) :] == stated]
        tools = set(map(tool_of, self.paths))
        usual = {each.table for each in FORMATS if tools.intersection(each.tools)}
        return [table for table in tables if table.name.name.lower() in usual]

    def applied(self, database: ScratchDatabase) -> list[Path]:
        """The files that this database's history records. The tool may have just made the table."""
        cursor = database.connection.cursor(row_factory=dict_row)
        tables = {
            str(table.name): [
                {name.lower(): value for name, value in row.items()}
                for row in cursor.execute(f"TABLE {table.name.sql}")
            ]
            for table in self.history_tables(read_catalog(database.connection))
        }
        pending = read_history(self.paths, None, tables).pending
        return [path for path in self.paths if path not in pending]

    def apply(self, database: ScratchDatabase, path: Path, schemas: Sequence[str]) -> list[Path]:
        """Run the command for one file. Gives all that the history then records."""
        words = command_words(self.command, path)
        try:
            done = run_program(database, words, self.command.directory, search_path(database, schemas))
        except QueryTimeoutError:
            raise MigrationError(
                f"migrate_command ran longer than {database.site.config.query_seconds:g} s",
                file=path,
                remedy="If it needs that long, raise query_seconds in court.yml.",
            ) from None
        except OSError as error:
            raise CourtError(
                f"migrate_command can't start {words[0]}: {error.strerror}",
                remedy="Install it on the PATH, or give its path from the project's folder in court.yml.",
            ) from None
        if done.status:
            raise _failure(done.output, done.status, path, database.site.server.role)
        applied = self.applied(database)
        if path.resolve() not in applied:
            raise MigrationError(
                "migrate_command ended, and the scratch database's history does not record this migration",
                file=path,
                remedy=f"{_USE_THE_VARIABLES} If its history table has a name of its own, set history_table.",
            )
        return applied


@dataclass
class ToolMigration:
    """Changes as one migration of a scratch database. Running it fills in the last two fields.

    `others` are the files that the command applied without being asked to.
    """

    tool: Tool
    changes: Sequence[Change]
    schemas: Sequence[str]
    others: list[Path] = field(default_factory=list)
    passed_over: list[Statement] = field(default_factory=list)

    def __call__(self, database: ScratchDatabase) -> None:
        self.passed_over = []
        applied = before = self.tool.applied(database)
        for change in self.changes:
            if not change.command:
                path = search_path(database, self.schemas)
                self.passed_over += run_batches(database, batches_of(change), path)
            elif change.path.resolve() in before:
                raise MigrationError(
                    "The scratch database's history records it before its turn, so it can't be measured",
                    file=change.path,
                    remedy=f"Put {PLACEHOLDER} in migrate_command, so that it stops at each migration.",
                )
            elif change.path.resolve() not in applied:
                applied = self.tool.apply(database, change.path, self.schemas)
        asked = {change.path.resolve() for change in self.changes}
        self.others = [path for path in applied if path not in before and path not in asked]


def rehearse_with_command(sandbox: Sandbox, source: SourceCatalog, request: RehearsalRequest) -> Rehearsal:
    """Pending migrations that the tool runs first become part of the baseline, if it can stop at each."""
    assert isinstance(sandbox, PostgresSandbox)
    every = [*request.earlier, *request.changes]
    command = next(change.command for change in every if change.command)
    paths = _known_files(command, [change.path for change in every if change.command])
    tool, schemas = Tool(command, paths), searched_schemas(source)
    every = _handed_to(tool, every)
    earlier, changes = every[: len(request.earlier)], every[len(request.earlier) :]
    migration = ToolMigration(tool, changes, schemas)

    def run(first: Sequence[Change]) -> list[Migrated]:
        steps = [ToolMigration(tool, first, schemas)] if first else []
        expected = _likely_tables(tool, [*first, *changes], sandbox.original.catalog)
        return sandbox.rehearse([*steps, migration], expected, named=False)

    *prepared, done = run(earlier)
    notes = []
    start = min((paths.index(change.path.resolve()) for change in changes if change.command), default=0)
    first = [path for path in migration.others if paths.index(path) < start]
    if first and PLACEHOLDER in command.text:
        stand_ins = [Change(change_name(path), path, "postgres", (), command=command) for path in first]
        *prepared, done = run([*earlier, *stand_ins])
        notes.append(f"It was measured on top of the pending {_names(first)}, which its tool runs first.")
    if migration.others:
        advice = "" if PLACEHOLDER in command.text else f" Put {PLACEHOLDER} in it to measure each alone."
        notes.append(f"migrate_command also applied {_names(migration.others)}, which counts here.{advice}")

    read = {relation for model in request.models for relation in model.inputs}
    history = {
        table.oid
        for catalog in (done.before.catalog, done.after.catalog)
        for table in tool.history_tables(catalog)
        if source.known_as(sandbox.relation(table.name)) not in read
    }
    *prepared, done = (
        replace(step, changed=step.changed - history, touched=step.touched - history)
        for step in (*prepared, done)
    )
    unread = [*(change.path for change in changes if change.up_fault), *migration.others]
    statements = [Statement(s.text, str(change.path), s.line) for change in changes for s in change.up]
    may_write = set(_may_write(done, [path for path in unread if may_write_rows(path)]))
    result = observed(sandbox, source, request, prepared, done, statements, migration.passed_over, may_write)
    return replace(result, script=replace(result.script, notes=(*result.script.notes, *notes)))


def _known_files(command: MigrateCommand, asked: Sequence[Path]) -> list[Path]:
    """For a copy that lies elsewhere, the tool would run the folder's file of the same version."""
    paths = [path.resolve() for path in (discover(command.migrations) if command.migrations else asked)]
    if stray := next((path for path in asked if path.resolve() not in paths), None):
        raise MigrationError(
            f"It is not among the migrations in {command.migrations}, so migrate_command would not run it",
            file=stray,
            remedy="Move it there, or correct `migrations` in court.yml.",
        )
    return paths


def _handed_to(tool: Tool, changes: Sequence[Change]) -> list[Change]:
    """The tool must record the SQL files that come before one of its own, or it would run them again."""
    last = max(place for place, change in enumerate(changes) if change.command)
    return [
        replace(change, command=tool.command)
        if place < last and change.path.resolve() in tool.paths
        else change
        for place, change in enumerate(changes)
    ]


def _likely_tables(tool: Tool, changes: Sequence[Change], catalog: Catalog) -> set[int]:
    """A table that this misses costs another run of the command."""
    found = mentions([each.text for change in changes for each in change.up], catalog).named
    found.update(_named(catalog, [change.path for change in changes if change.command and not change.up]))
    found.update(table.oid for table in tool.history_tables(catalog))
    kept_by_django = ("django_content_type", "auth_permission")
    return found | {table.oid for name, table in catalog.by_name.items() if name.name in kept_by_django}


def _named(catalog: Catalog, paths: Collection[Path]) -> Iterator[int]:
    tables = [table for table in catalog.relations.values() if not table.is_view]
    names = {name for path in paths for name in tables_named_in(path, [t.name.name for t in tables])}
    return (table.oid for table in tables if table.name.name in names)


def _may_write(done: Migrated, code: Collection[Path]) -> Iterator[int]:
    """With other rows than the source has, code could write to any table that it touched or names."""
    old = done.before.catalog
    if code:
        yield from (oid for oid in done.touched & old.relations.keys() if not old.relations[oid].is_view)
        yield from _named(old, code)


def _names(paths: Sequence[Path]) -> str:
    return ", ".join(map(change_name, paths))


def _failure(output: str, status: int, path: Path, role: str) -> MigrationError:
    """One line of the output. The lines after Postgres's message quote rows."""
    if f'role "{role}" does not exist' in output:
        return MigrationError(
            "migrate_command tried another server than the scratch one, which refused it",
            file=path,
            remedy=_USE_THE_VARIABLES,
        )
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    said = next(filter(_ERROR_LINE.match, reversed(lines)), lines[-1] if lines else "it wrote nothing")
    places = re.findall(rf'{re.escape(path.name)}(?:", line |:)(\d+)', output)
    return MigrationError(
        f"migrate_command ended with status {status}: {said[:300]}",
        file=path,
        line=int(places[-1]) if places else None,
        remedy=f"Mend the migration, or the command in court.yml. {_USE_THE_VARIABLES}",
    )
