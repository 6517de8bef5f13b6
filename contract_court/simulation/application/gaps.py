"""What a rehearsal lacks of the application: rows that never landed, and a schema that wasn't at hand.

The blind spots are in the application's names.
"""

from collections.abc import Iterator, Sequence

from contract_court.blind_spots import BlindSpot, BlindSpotKind
from contract_court.landing.columns import find_column
from contract_court.landing.loaders import letters
from contract_court.landing.publications import unpublished
from contract_court.landing.statements import StatementWords, likely_reference, standing_triggers
from contract_court.migrations.change import Script, Untranslated
from contract_court.simulation.application.database import Application, OpenApplication
from contract_court.simulation.rehearsal import Rehearsal
from contract_court.simulation.results import Effect, EffectKind
from contract_court.simulation.source_catalog import SourceCatalog
from contract_court.sql.relations import Relation

_BY_HAND = "Check it on a copy of the application's database, and waive it."


def unseen(
    application: Application,
    opened: OpenApplication,
    warehouse: SourceCatalog,
    done: Rehearsal,
    effects: Sequence[Effect],
    statements: Sequence[StatementWords],
    left_out: Sequence[StatementWords],
) -> Iterator[Untranslated]:
    """`statements` were run, and `left_out` were not."""
    yield from _of_empty_tables(opened, done)
    yield from _of_views(opened, effects)
    yield from _of_publications(opened, (*left_out, *statements))
    if not opened.has_own_rows:
        yield from _of_unlanded_rows(application, opened, warehouse, done.script, statements)
        yield from _of_cascades(application, opened, warehouse, left_out)
        yield from _of_triggers(
            application, opened, (*left_out, *(() if opened.has_own_schema else statements))
        )


def _on_what_is_written(spot: BlindSpot, script: Script, only: Relation | None = None) -> Untranslated:
    tables = frozenset(table for table in script.row_writes if only in (None, table))
    return Untranslated(
        spot, tables, frozenset(each for each in script.value_writes if only in (None, each[0]))
    )


def _of_empty_tables(opened: OpenApplication, done: Rehearsal) -> Iterator[Untranslated]:
    for table in done.script.writes & opened.landed.keys() & done.before.keys():
        if not done.before[table].rows:
            reason = f"The application's {table} has no rows to show the effect on."
            spot = BlindSpot(
                BlindSpotKind.NO_ROWS, str(table), reason, "Give an application.url that has data."
            )
            part = _on_what_is_written(spot, done.script, table)
            derived = {
                (table, hint.old)
                for hint in done.script.successors
                if hint.table == table and hint.expression
            }
            yield Untranslated(spot, part.tables, part.columns | derived)


def _of_views(opened: OpenApplication, effects: Sequence[Effect]) -> Iterator[Untranslated]:
    """A loader can copy a view, whose rows change with the tables beneath it."""
    changed = {letters(each.table.partition(".")[2]) for each in effects if each.kind is not EffectKind.ADDED}
    views = {
        view: StatementWords(query, "postgres").names
        for view, query in opened.source.catalog.items()
        if query
    }
    while reached := [view for view, names in views.items() if not changed.isdisjoint(names)]:
        for view in reached:
            del views[view]
            changed.add(letters(view.name))
            reason = f"The view {view} is replicated, and was not built again on the migrated tables."
            yield Untranslated(
                BlindSpot(BlindSpotKind.LOADER, str(view), reason, _BY_HAND), frozenset({view})
            )


def _of_publications(opened: OpenApplication, statements: Sequence[StatementWords]) -> Iterator[Untranslated]:
    for name, tables in unpublished(statements, opened.landed.keys()):
        reason = f"The publication {name} may publish less, and a loader that reads it would miss changes."
        remedy = "Check which publication the loader reads, and waive it."
        yield Untranslated(BlindSpot(BlindSpotKind.LOADER, name, reason, remedy), tables)


def _of_unlanded_rows(
    application: Application,
    opened: OpenApplication,
    warehouse: SourceCatalog,
    script: Script,
    statements: Sequence[StatementWords],
) -> Iterator[Untranslated]:
    """A replayed schema has the tables and columns that the loader leaves out, but not their values."""
    used = {name for each in statements if each.uses_rows for name in each.names}
    lacking = []
    for table in opened.source.catalog if opened.has_own_schema else ():
        if letters(table.name) not in used:
            continue
        if (copy := opened.landed.get(table)) is None:
            lacking.append(str(table))
            continue
        names = (column.name for column in opened.source.columns(table) if letters(column.name) in used)
        loader = application.table_map.loader
        lacking += [
            f"{table}.{name}" for name in names if not find_column(name, warehouse.columns(copy), loader)
        ]
    for subject in lacking:
        reason = f"The migration uses {subject}, which is not replicated, so its values are unknown."
        yield _on_what_is_written(
            BlindSpot(BlindSpotKind.NO_ROWS, subject, reason, "Set application.url."), script
        )


def _of_cascades(
    application: Application,
    opened: OpenApplication,
    warehouse: SourceCatalog,
    left_out: Sequence[StatementWords],
) -> Iterator[Untranslated]:
    """A column that is named after the table is taken for a foreign key."""
    removing = [each for each in left_out if each.removes_rows]
    parents = [name for each in removing for name in sorted(each.may_change or ()) if len(name) > 2]
    children = dict(opened.landed) if parents else {}
    for parent in parents:
        reference = likely_reference(parent)
        for child, copy in list(children.items()):
            if any(reference.fullmatch(letters(column.name)) for column in warehouse.columns(copy)):
                del children[child]
                parents.append(letters(child.name))
                reason = (
                    f"Removing rows from {parent} may cascade to {child}. The copy shows no foreign keys."
                )
                yield Untranslated(
                    BlindSpot(BlindSpotKind.CASCADE, str(child), reason, _BY_HAND), frozenset({child})
                )


def _of_triggers(
    application: Application, opened: OpenApplication, statements: Sequence[StatementWords]
) -> Iterator[Untranslated]:
    """The triggers that the applied migrations made, on the tables that these statements write."""
    written = {name for each in statements if each.writes_rows for name in each.may_change or each.names}
    for statement in standing_triggers(application.applied_statements) if written else ():
        name, table = statement.trigger or ("", "")
        if table in written:
            calls_on = not statement.names.isdisjoint(("call", "exec", "execute"))
            named = frozenset(each for each in opened.landed if letters(each.name) in statement.names)
            reason = f"The write to {table} may fire its trigger {name}, which was not run."
            yield Untranslated(
                BlindSpot(BlindSpotKind.TRIGGER, name, reason, _BY_HAND), named, everything=calls_on
            )
