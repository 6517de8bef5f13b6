"""A migration, rehearsed on the application, as plain values that outlive its sandbox."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from contract_court.errors import CourtError, MigrationError
from contract_court.landing.columns import stored_columns
from contract_court.landing.loaders import letters
from contract_court.landing.statements import StatementWords
from contract_court.landing.transfer import LandingError
from contract_court.landing.written_rows import TableChange, WrittenRows, written_rows
from contract_court.migrations.change import Change, Script
from contract_court.simulation.application.database import Application, OpenApplication
from contract_court.simulation.application.gaps import unseen
from contract_court.simulation.effects import observe
from contract_court.simulation.rehearsal import Rehearsal, RehearsalRequest, rehearse
from contract_court.simulation.results import Effect, SourceSummary
from contract_court.simulation.source_catalog import SourceCatalog
from contract_court.sql.relations import Relation


@dataclass(frozen=True)
class RehearsedTable:
    """A table that the migration wrote, and whose copy is read. `change` is None if it was dropped."""

    change: TableChange | None
    written: WrittenRows | None = None


@dataclass(frozen=True)
class ApplicationRehearsal:
    """All in the application's names, but for the values of `landed`."""

    script: Script
    engine: str
    effects: Sequence[Effect]
    summaries: Mapping[Relation, SourceSummary]
    tables: Mapping[Relation, RehearsedTable]
    landed: Mapping[Relation, Relation]


def rehearse_on_application(
    application: Application, warehouse: SourceCatalog, request: RehearsalRequest
) -> ApplicationRehearsal:
    """A statement that can't be run is left out if it changes no table that the models read."""
    left_out: list[StatementWords] = []
    notes: list[str] = []
    while True:
        work = partial(_rehearsed, application, warehouse, request, left_out)
        try:
            done = application.ask(work, (*request.earlier, *request.changes))
        except MigrationError as error:
            changes = [_without_failed(change, error, application, left_out) for change in request.changes]
            if changes == list(request.changes) or _needs(changes, left_out, application):
                raise
            notes.append(
                f"The statement on line {error.line} could not be rehearsed. "
                "It was left out, as it changes no table that a model reads."
            )
            request = replace(request, changes=changes)
        else:
            return replace(done, script=replace(done.script, notes=(*done.script.notes, *notes)))


def _read_names(application: Application) -> set[str]:
    """The `letters` of the application's names for the tables that the models read."""
    origins = map(
        application.table_map.origin, application.read_tables - application.projects[0].producers.keys()
    )
    return {letters(origin.name) for origin in origins if origin}


def _without_failed(
    change: Change, error: MigrationError, application: Application, left_out: list[StatementWords]
) -> Change:
    """The statements that it leaves out are added to `left_out`."""
    if str(change.path) != str(error.file) or not error.line or change.command:
        return change
    read, kept = _read_names(application), []
    for statement in change.up:
        words = StatementWords(statement.text, change.dialect)
        has_failed = statement.line <= error.line <= statement.line + statement.text.count("\n")
        # The real schema may carry a write on to other tables, by triggers and keys that only a run shows.
        may_spread = words.writes_rows and bool(application.settings.application.url)
        if (
            has_failed
            and not may_spread
            and words.may_change is not None
            and read.isdisjoint(words.may_change)
        ):
            left_out.append(words)
        else:
            kept.append(statement)
    return replace(change, up=tuple(kept))


def _needs(changes: Sequence[Change], left_out: Sequence[StatementWords], application: Application) -> bool:
    """Whether a statement that may change what the models read uses a table of one that was left out."""
    read, skipped = _read_names(application), {each.table for each in left_out if each.table}
    statements = (StatementWords(each.text, change.dialect) for change in changes for each in change.up)
    return any(
        each.uses_rows and not skipped.isdisjoint(each.names)
        for each in statements
        if each.may_change is None or not read.isdisjoint(each.may_change)
    )


def _rehearsed(
    application: Application,
    warehouse: SourceCatalog,
    request: RehearsalRequest,
    left_out: Sequence[StatementWords],
    opened: OpenApplication,
) -> ApplicationRehearsal:
    models = list(opened.source.project.models.values())
    done = rehearse(
        opened.runner,
        opened.source,
        replace(request, needs=lambda _: (), columns=lambda _: {}, sample=None, models=models),
    )
    script, effects, summaries, tables = done.script, list[Effect](), {}, {}
    targets = {table: application.table_map.target(table) for table in script.writes}
    landed = {**opened.landed, **{t: copy for t, copy in targets.items() if copy in application.read_tables}}
    for table in sorted(script.writes, key=lambda relation: relation.key):
        is_read = landed.get(table) in application.read_tables
        with suppress(*() if is_read else (MigrationError,)):
            seen = observe(opened.runner, replace(script, writes=frozenset({table})), done.before, done.after)
            effects += seen.effects
            if before := done.before.get(table):
                summaries[table] = SourceSummary(
                    str(table), "", before.columns, before.rows, seen.diffs.get(table)
                )
            state = seen.moved.get(table) or seen.states.get(table)
            if is_read and state:
                copied = frozenset(effect.predecessor for effect in seen.effects if effect.predecessor)
                change = _change(opened, done, table, state.renames, copied)
                tables[table] = _with_written_rows(application, opened, warehouse, table, change)
    _require_own_copies(tables, opened.landed)
    statements = [
        StatementWords(each.text, change.dialect) for change in request.changes for each in change.up
    ]
    gaps = unseen(application, opened, warehouse, done, effects, statements, left_out)
    notes = (*opened.notes, *_notes(application, script, landed), *script.notes)
    script = replace(script, untranslated=(*script.untranslated, *gaps), notes=notes)
    known = {table: copy for table, copy in landed.items() if copy}
    return ApplicationRehearsal(script, done.engine, effects, summaries, tables, known)


def _change(
    opened: OpenApplication,
    done: Rehearsal,
    table: Relation,
    renames: Mapping[str, str],
    copied: frozenset[str],
) -> TableChange | None:
    after = done.after.get(table) or done.after.get(done.script.table_renames.get(table, table))
    keys = opened.keys(table) if table in opened.source.catalog else ()
    return TableChange(done.before.get(table), after, renames, keys, copied) if after else None


def _with_written_rows(
    application: Application,
    opened: OpenApplication,
    warehouse: SourceCatalog,
    table: Relation,
    change: TableChange | None,
) -> RehearsedTable:
    if change is None:
        return RehearsedTable(None)
    copy, pairs = opened.landed.get(table), change.pairs()
    stored = stored_columns(pairs, warehouse.columns(copy) if copy else (), application.table_map.loader)
    try:
        return RehearsedTable(
            change, written_rows(opened.runner, change, [p for p in pairs if p.number in stored])
        )
    except LandingError as error:
        raise MigrationError(
            f"The rows that it writes in {table} could not be found: {error}",
            remedy="Raise memory_limit or query_seconds.",
        ) from error


def _require_own_copies(written: Mapping[Relation, object], landed: Mapping[Relation, Relation]) -> None:
    for table in written.keys() & landed.keys():
        if others := [each for each, copy in landed.items() if copy == landed[table] and each != table]:
            raise CourtError(
                f"By application.tables, both {table} and {others[0]} land in {landed[table]}",
                remedy="Name the one schema that is replicated there.",
            )


def _notes(
    application: Application, script: Script, landed: Mapping[Relation, Relation | None]
) -> Iterator[str]:
    title = application.table_map.loader.title
    for table in sorted(script.writes - script.indirect_reads.keys(), key=lambda relation: relation.key):
        if (copy := landed.get(table)) is None:
            yield f"{table} is not replicated."
        elif copy in application.read_tables:
            yield f"{table} lands in {copy}, through {title}."
        else:
            yield f"{table} lands in {copy}, which no model reads."
