"""Statements that are not run, or whose input is unknown. Each becomes a gap as wide as what it may write."""

from collections.abc import Iterator
from contextlib import contextmanager

from contract_court.blind_spots import BlindSpotKind
from contract_court.errors import MigrationError
from contract_court.migrations.translation import side_effects, views
from contract_court.migrations.translation.bodies import DDL, read_body, words_of
from contract_court.migrations.translation.gaps import Gap
from contract_court.migrations.translation.passed_over import OUR_LIMIT
from contract_court.migrations.translation.state import TranslationState


def leave_out(sql: str, state: TranslationState, cause: str) -> None:
    """Raises MigrationError if there is no telling what the statement may write."""
    reach, body = side_effects.reach_of(sql, state), read_body(sql, state.dialect)
    if reach.everything:
        raise MigrationError(f"{cause}, and what it may write can't be told", remedy=OUR_LIMIT)
    calls = sorted(body.calls & state.objects.own_functions)
    texts = (sql, *(state.objects.functions[name] for name in calls))
    defines = any(write.event == DDL for text in texts for write in read_body(text, state.dialect).writes)
    # A table that it would have made is known only by its name.
    for write in (write for write in body.writes if write.event == DDL):
        reach.add(state.names.place(write.table))
    state.add_gap(
        BlindSpotKind.FUNCTION if calls else BlindSpotKind.UNTRANSLATED_STATEMENT,
        ", ".join(calls or sorted(map(str, reach.relations))),
        f"{cause}, so the statement was not run.",
        reach,
        alters_schema=defines,
    )


def gaps_read_by(sql: str, state: TranslationState) -> list[Gap]:
    """The earlier gaps that leave this statement's input in doubt."""
    gaps = [gap for gap in state.gaps if gap.alters_rows]
    words = views.words_through_views(state, words_of(sql)) if gaps else set()
    return [gap for gap in gaps if gap.reach.is_named_in(words)]


def extend(gaps: list[Gap], sql: str, state: TranslationState) -> None:
    """Leave out a statement whose input is unknown. What it may write is then unknown too."""
    reach = side_effects.reach_of(sql, state)
    for write in read_body(sql, state.dialect).writes:
        if write.event == DDL:
            reach.add(state.names.place(write.table))
    for gap in gaps:
        gap.reach.update(reach)


@contextmanager
def spreading(gaps: list[Gap], state: TranslationState) -> Iterator[None]:
    """Run a definition whose input is in doubt, without its checks. What it computes is in doubt too."""
    tables = set(state.names.tracked if gaps else ())
    before = {column: column.derivation for table in tables for column in table.columns}
    state.rows_are_known = not gaps and not any(
        gap.reach.everything and gap.alters_rows for gap in state.gaps
    )
    yield
    for table in state.names.tracked if gaps else ():
        computed = [
            column.name
            for column in table.columns
            if before.get(column, column.derivation) is not column.derivation
            or (column not in before and column.generated)
        ]
        is_copy = table not in tables and table.from_query
        for gap in gaps if computed or is_copy else ():
            gap.reach.add(table.relation, () if is_copy else computed)
