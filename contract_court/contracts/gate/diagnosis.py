"""Which parts of a change are worth measuring alone, to tell a harmless effect from a harmful one."""

from contract_court.contracts.gate.blame import harmful
from contract_court.contracts.plan.spelling import Spelling
from contract_court.migrations.change import Change
from contract_court.migrations.read import change_from_sql
from contract_court.simulation.results import Effect, EffectKind, Measurement


def retypes_to_try(measurement: Measurement) -> list[Change]:
    """A change for each retype that keeps its values and shares the blame with another effect."""
    blamed = harmful(measurement)
    subjects = [effect.subject for effect in blamed]
    retypes = [e for e in blamed if e.kind is EffectKind.RETYPED and subjects.count(e.subject) == 1]
    # Postgres runs only its own SQL. Elsewhere a type is surest in the spelling that the effect has.
    spelling = Spelling("postgres" if measurement.rehearsed_on.startswith("postgres") else "duckdb")
    return [_retyping(effect, spelling) for effect in retypes] if len(blamed) > 1 else []


def _retyping(effect: Effect, spelling: Spelling) -> Change:
    table, column = spelling.table(effect.table), spelling.name(effect.column or "")
    type_ = effect.new_type or ""
    if spelling.dialect == "postgres":
        type_ = f"{spelling.type(type_)} USING {column}::{spelling.type(type_)}"
    sql = f"ALTER TABLE {table} ALTER COLUMN {column} TYPE {type_}"
    return change_from_sql("retype-alone", sql, spelling.dialect)
