"""What the gate knows about promised successors, beyond the measurement."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date

from contract_court.contracts.format.clauses import (
    COLUMN_REMOVALS,
    TABLE_REMOVALS,
    VALUE_CHANGES,
    same,
)
from contract_court.contracts.format.document import Clause, Promise
from contract_court.contracts.results import Drift
from contract_court.negotiation.sql_words import assigned, statements
from contract_court.simulation.results import Effect, EffectKind, Measurement


@dataclass(frozen=True)
class Evidence:
    """What the source and the migration history show.

    `successors` are those in the source, with the day on which each came where the history records it.
    `drifts` compare a successor with its column: before a change that removes the column, or else after
    the change. `moves` name, for each report, the promised columns that its models' edits move away from.
    `carried_out` are the clauses that a migration has applied, each with its contract's name.
    """

    successors: Mapping[Promise, date | None] = field(default_factory=dict)
    drifts: Mapping[Promise, Drift] = field(default_factory=dict)
    moves: Mapping[str, tuple[Promise, ...]] = field(default_factory=dict)
    carried_out: frozenset[tuple[str, Clause]] = frozenset()


def removes(measurement: Measurement, promise: Promise) -> bool:
    """Whether the change drops or renames the promise's column, or a table that still has it."""
    is_retired = any(
        same(table.name, promise.table)
        and not any(same(column.name, promise.column) for column in table.columns)
        for table in measurement.tables
    )
    return not is_retired and any(
        effect.kind in COLUMN_REMOVALS + TABLE_REMOVALS and touches(effect, promise.table, promise.column)
        for effect in measurement.effects
    )


def fills(measurement: Measurement, promise: Promise) -> bool:
    """Whether the change gives the successor its values, or new ones."""
    return any(
        same(effect.table, promise.table)
        and effect.kind is not EffectKind.DROPPED
        and same(effect.new_name if effect.kind is EffectKind.RENAMED else effect.column, promise.successor)
        for effect in measurement.effects
    )


def fills_every_row(measurement: Measurement, promise: Promise) -> bool:
    """Whether the change means to fill the whole successor, and leaves nothing to a later backfill."""
    name = promise.successor.lower()
    return any(name in assigned(words) and "where" not in words for words in statements(measurement.sql))


def damages_successor(measurement: Measurement, promise: Promise) -> bool:
    """Whether the change drops, renames or rewrites the successor."""
    return any(
        effect.kind in COLUMN_REMOVALS + VALUE_CHANGES and touches(effect, promise.table, promise.successor)
        for effect in measurement.effects
    )


def touches(effect: Effect, table: str, column: str | None) -> bool:
    return same(effect.table, table) and (effect.kind in TABLE_REMOVALS or same(effect.column, column))
