"""Partitions and inheritance. The sandbox keeps each table's rows apart, so it only records the links."""

from dataclasses import replace

from contract_court.blind_spots import BlindSpotKind
from contract_court.migrations.translation.cursor import Cursor
from contract_court.migrations.translation.draft import Draft
from contract_court.migrations.translation.gaps import Reach
from contract_court.migrations.translation.tracked import TrackedTable

ACTIONS = ("ATTACH PARTITION", "DETACH PARTITION", "INHERIT", "NO INHERIT")


def link(draft: Draft, child: TrackedTable, parent: TrackedTable) -> None:
    draft.objects = replace(
        draft.objects, parents=(*draft.objects.parents, (child.relation, parent.relation))
    )


def alter(action: Cursor, draft: Draft, table: TrackedTable) -> None:
    """One of ACTIONS. A table that is new and empty brings its parent no rows."""
    verb = action.expect(*ACTIONS)
    other = draft.names.table(action.dotted())
    action.until()
    child, parent = (other, table) if verb.endswith("PARTITION") else (table, other)
    if child.source or child.from_query or child.gains_or_loses_rows:
        draft.add_gap(
            BlindSpotKind.PARTITION,
            str(parent.relation),
            f"{verb} moves {child.relation}'s rows into or out of {parent.relation}. That was not done.",
            Reach({parent.relation}),
        )
    if verb in ("ATTACH PARTITION", "INHERIT"):
        link(draft, child, parent)
