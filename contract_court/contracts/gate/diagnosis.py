"""Further measurements, of parts of a change, which tell a harmless effect from a harmful one beside it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from contract_court.contracts.gate.blame import harmful, narrowed
from contract_court.contracts.plan.spelling import Spelling
from contract_court.errors import CourtError
from contract_court.migrations.change import Change
from contract_court.migrations.read import change_from_sql
from contract_court.simulation.results import Effect, EffectKind, Measurement
from contract_court.simulation.simulator import Simulator

_DUCKDB = Spelling("duckdb")


def with_blame_narrowed(
    measurement: Measurement, simulator: Simulator, parts: Sequence[Measurement] = ()
) -> Measurement:
    """`parts` are those that have been measured already. A lossless retype is tried by itself as well."""
    measurement = narrowed(measurement, parts)
    suspects = harmful(measurement)
    subjects = [effect.subject for effect in suspects]
    retypes = [e for e in suspects if e.kind is EffectKind.RETYPED and subjects.count(e.subject) == 1]
    if not retypes or len(suspects) == 1:
        return measurement
    return narrowed(measurement, list(measured_apart([_retyping(e) for e in retypes], simulator)))


def measured_apart(changes: Sequence[Change], simulator: Simulator) -> Iterator[Measurement]:
    for change in changes:
        # A part that can't be applied by itself clears nothing.
        with suppress(CourtError):
            yield simulator.measure(change, after=())


def _retyping(effect: Effect) -> Change:
    table, column = _DUCKDB.table(effect.table), _DUCKDB.name(effect.column or "")
    sql = f"ALTER TABLE {table} ALTER COLUMN {column} TYPE {effect.new_type}"
    return change_from_sql("retype-alone", sql, _DUCKDB.dialect)
