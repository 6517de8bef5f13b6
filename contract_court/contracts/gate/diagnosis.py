"""Which parts of a change are worth measuring alone, to tell a harmless effect from a harmful one."""

from contract_court.contracts.gate.blame import harmful
from contract_court.contracts.plan.spelling import Spelling
from contract_court.migrations.change import Change
from contract_court.migrations.read import change_from_sql
from contract_court.simulation.results import Effect, EffectKind, Measurement

_DUCKDB = Spelling("duckdb")


def retypes_to_try(measurement: Measurement) -> list[Change]:
    """A change for each retype that keeps its values and shares the blame with another effect."""
    blamed = harmful(measurement)
    subjects = [effect.subject for effect in blamed]
    retypes = [e for e in blamed if e.kind is EffectKind.RETYPED and subjects.count(e.subject) == 1]
    return [_retyping(effect) for effect in retypes] if len(blamed) > 1 else []


def _retyping(effect: Effect) -> Change:
    table, column = _DUCKDB.table(effect.table), _DUCKDB.name(effect.column or "")
    sql = f"ALTER TABLE {table} ALTER COLUMN {column} TYPE {effect.new_type}"
    return change_from_sql("retype-alone", sql, _DUCKDB.dialect)
