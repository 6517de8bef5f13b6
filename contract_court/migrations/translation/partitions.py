"""Partitions and inheritance. The sandbox keeps each table's rows apart, so it only records the links."""

from dataclasses import replace

from contract_court.blind_spots import BlindSpotKind
from contract_court.migrations.translation.cursor import Cursor
from contract_court.migrations.translation.gaps import Reach
from contract_court.migrations.translation.state import TranslationState
from contract_court.migrations.translation.tracked import TrackedTable

ACTIONS = ("ATTACH PARTITION", "DETACH PARTITION", "INHERIT", "NO INHERIT")


def link(state: TranslationState, child: TrackedTable, parent: TrackedTable) -> None:
    state.objects = replace(
        state.objects, parents=(*state.objects.parents, (child.relation, parent.relation))
    )


def alter(action: Cursor, state: TranslationState, table: TrackedTable) -> None:
    """One of ACTIONS. A table that is new and empty brings its parent no rows."""
    verb = action.expect(*ACTIONS)
    other = state.names.table(action.dotted())
    action.until()
    child, parent = (other, table) if verb.endswith("PARTITION") else (table, other)
    if child.source or child.from_query or child.gains_or_loses_rows:
        state.add_gap(
            BlindSpotKind.PARTITION,
            str(parent.relation),
            f"{verb} moves {child.relation}'s rows into or out of {parent.relation}. That was not done.",
            Reach({parent.relation}),
        )
    if verb in ("ATTACH PARTITION", "INHERIT"):
        link(state, child, parent)
