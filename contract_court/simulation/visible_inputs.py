"""The part of each input's change that a model can see, where its SQL doesn't tell."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from contract_court.blind_spots import BlindSpotKind
from contract_court.project.graph import EVERY_COLUMN, SQL_FILE, Model
from contract_court.simulation.baseline import BaselineTables
from contract_court.simulation.deltas import Delta, TableState
from contract_court.sql.relations import Relation, Table

Inputs = Mapping[Relation, TableState]


def visible_inputs(model: Model, inputs: Inputs, baseline: BaselineTables) -> Inputs:
    """The inputs without the rows that the model never reads, and the columns that it never names."""
    named = model.named_columns
    if model.materialized == SQL_FILE and model.id not in baseline.faults:
        named = None  # It runs, so its lineage is exact.
    if named is None and not model.shape_inputs:
        return inputs

    def visible(relation: Relation, state: TableState) -> TableState:
        before = baseline.tables.get(relation)
        if relation in model.shape_inputs and before and state.table:
            return _narrowed(state, lambda delta: replace(delta, values={}, rows=frozenset()))
        if named is not None:
            return _narrowed(state, lambda delta: _in_columns(delta, named, before))
        return state

    return {relation: visible(relation, state) for relation, state in inputs.items()}


def seen_by_macros(model: Model, inputs: Inputs, baseline: BaselineTables) -> list[Delta]:
    """The changes that the model's macros could notice as it compiles."""
    came_or_went = {r for r, state in inputs.items() if (r in baseline.tables) != bool(state.table)}
    return [
        replace(state.delta, order=state.delta.causes) if relation in came_or_went else state.delta
        for relation, state in inputs.items()
        if relation in came_or_went or not model.asks_only_for_tables
    ]


def _narrowed(state: TableState, narrow: Callable[[Delta], Delta]) -> TableState:
    # A migration that couldn't be read may have done anything to the table.
    blind = (
        each
        if each.blind_spot.kind is BlindSpotKind.UNREAD_MIGRATION
        else replace(each, reach=narrow(each.reach))
        for each in state.blind
    )
    return replace(state, delta=narrow(state.delta), blind=()).behind(*blind)


def _in_columns(delta: Delta, named: frozenset[str], before: Table | None) -> Delta:
    """A star stands for the columns that there were. A new one is harmless unless it is named."""

    def is_read(name: str) -> bool:
        return name in named or (EVERY_COLUMN in named and (before is None or bool(before.column(name))))

    values, types, shape = (
        {name: causes for name, causes in part.items() if is_read(name)}
        for part in (delta.values, delta.types, delta.shape)
    )
    return Delta(values, types, shape, delta.rows, delta.order if EVERY_COLUMN in named else frozenset())
