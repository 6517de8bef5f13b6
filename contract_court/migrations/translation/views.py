"""The source's views: what a migration reads through them, and the changes that Postgres refuses for them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from contract_court.blind_spots import BlindSpotKind
from contract_court.errors import MigrationError, UntranslatableError
from contract_court.migrations.translation import expressions
from contract_court.migrations.translation.bodies import words_of
from contract_court.migrations.translation.cursor import Cursor
from contract_court.migrations.translation.gaps import Reach
from contract_court.migrations.translation.state import TranslationState
from contract_court.migrations.translation.tracked import TrackedColumn, TrackedTable
from contract_court.sql.relations import Relation

_FRESH_SCHEMA = "court_views"


def words_through_views(state: TranslationState, words: set[str]) -> set[str]:
    """The words, with those of every view that they name."""
    found, unread = set(words), dict(state.names.views)
    while named := [view for view in unread if view.key[2] in found]:
        for view in named:
            found |= words_of(unread.pop(view))
    return found


def tables_under(state: TranslationState, view: Relation) -> list[Relation]:
    """The tables and views that a view's query could be naming. A table has none."""
    words = words_of(state.names.views.get(view, ""))
    return (
        [other for other in state.names.relations if other != view and other.key[2] in words] if words else []
    )


@contextmanager
def reading_fresh_views(state: TranslationState, words: set[str]) -> Iterator[None]:
    """The sandbox holds a source view as the rows that it had, so one whose tables changed is run again."""
    fresh: dict[Relation, Relation] = {}
    for view in [view for view in state.names.views if view.key[2] in words]:
        _refresh(state, view, fresh, set())
    start = len(state.statements)
    yield
    _redirect(state, start, fresh)
    for copy in fresh.values():
        state.run(f"DROP TABLE {copy.sql()}")


def record_stale_reads(state: TranslationState, view: Relation, words: set[str]) -> None:
    """A view that the script makes over one of the source's sees that one's rows from before the script."""
    for inner in state.names.source.views:
        if inner.key[2] in words and inner != view and _is_stale(state, inner):
            reason = f"{view} reads the view {inner}, which was not run again after its tables changed."
            state.add_gap(BlindSpotKind.UNTRANSLATED_STATEMENT, str(view), reason, Reach({view}))


def _is_stale(state: TranslationState, view: Relation) -> bool:
    source = state.names.source
    if view in state.writes or view not in source.views:
        return False
    words = words_through_views(state, words_of(source.views[view]))
    return any(relation.key[2] in words for relation in (*state.writes, *source.written_earlier))


def _refresh(
    state: TranslationState, view: Relation, fresh: dict[Relation, Relation], seen: set[Relation]
) -> None:
    source = state.names.source
    if view in seen or view in fresh or not _is_stale(state, view):
        return
    seen.add(view)
    for inner in tables_under(state, view):
        _refresh(state, inner, fresh, seen)
    dialect, state.dialect = state.dialect, source.models_dialect or state.dialect
    try:
        query = expressions.spell(expressions.query(source.views[view], state))
    except MigrationError as error:
        raise UntranslatableError(
            f"The view {view} reads a table that the migration has changed, and could not be run again"
        ) from error
    finally:
        state.dialect = dialect
    copy = Relation(view.database, f"{_FRESH_SCHEMA}_{view.schema}", view.name)
    state.run(f"CREATE OR REPLACE TABLE {copy.sql()} AS {query}", TrackedTable(copy, []))
    _redirect(state, len(state.statements) - 1, fresh)
    fresh[view] = copy


def _redirect(state: TranslationState, start: int, fresh: dict[Relation, Relation]) -> None:
    for view, copy in fresh.items():
        if view not in state.writes:
            state.statements[start:] = [
                replace(statement, sql=statement.sql.replace(view.sql(), copy.sql()))
                for statement in state.statements[start:]
            ]


def refresh_materialized(cursor: Cursor, state: TranslationState) -> None:
    cursor.accept("CONCURRENTLY")
    view = state.names.table(cursor.dotted()).relation
    reason = f"It refreshes the materialized view {view}, which kept the rows that it had."
    state.add_gap(BlindSpotKind.MATERIALIZED_VIEW, str(view), reason, Reach({view}))


def require_unread(
    state: TranslationState, table: TrackedTable, column: TrackedColumn | None, verb: str
) -> None:
    """Postgres refuses to retype or drop what a view depends on. Without `column` it is the table."""
    if readers := _readers(state, table.relation, column):
        subject = f"{table.relation}.{column.name}" if column else table.relation
        cascade = ", or add CASCADE" if verb == "drop" else ""
        raise MigrationError(
            f"Postgres refuses to {verb} {subject}, because the view {readers[0]} depends on it",
            remedy=f"Have the migration drop that view first{cascade}. "
            "dbt's next run makes its own views again.",
        )


def drop_readers(state: TranslationState, relation: Relation, column: TrackedColumn | None = None) -> None:
    """CASCADE drops the views too. dbt makes its own again, but nothing brings back the source's."""
    for view in _readers(state, relation, column):
        state.forget(view)
        drop_readers(state, view)
        if view not in state.names.source.built_by_dbt:
            state.add_gap(
                BlindSpotKind.CASCADE,
                str(view),
                f"CASCADE drops the view {view}, which depends on {relation}.",
                Reach({view}),
            )


def _readers(state: TranslationState, relation: Relation, column: TrackedColumn | None) -> list[Relation]:
    if state.dialect != "postgres" or (column and not column.origin):
        return []
    name = (column.origin or "").lower() if column else None
    reads = state.objects.view_reads
    return list(dict.fromkeys(r.view for r in reads if r.table == relation and name in (None, r.column)))
