"""What a contract in force permits: which effects, and whose changed numbers."""

from collections.abc import Sequence

from contract_court.contracts.clauses import (
    VALUE_CHANGES,
    are_alike,
    causes,
    clause_of,
    is_bound,
    same,
)
from contract_court.contracts.document import Promise
from contract_court.contracts.evidence import Evidence
from contract_court.contracts.store import Record
from contract_court.simulation.results import Effect, EffectKind, Finding, Measurement


def is_party(report: Finding, record: Record) -> bool:
    return any(party.kind == "report" and party.name == report.name for party in record.contract.reports)


def is_moved(report: Finding, evidence: Evidence) -> bool:
    """Whether it is the models' move to a successor that affects this report, and not the migration."""
    return report.name in evidence.moves and not report.causes


def covers(record: Record, effect: Effect, measurement: Measurement, evidence: Evidence) -> bool:
    contract = record.contract
    # Once its own migration has run, a contract must not let another divide the same column again.
    is_spent = contract.change in evidence.applied
    bound = not is_spent and is_bound(clause_of(effect, measurement.sql), contract.effects)
    return bound or _retires(record, effect, evidence)


def is_accepted(
    report: Finding, consents: Sequence[Record], measurement: Measurement, evidence: Evidence
) -> bool:
    """Consent holds for all that was to happen to a column: half of it gives other numbers."""
    if is_moved(report, evidence):
        return all(
            any(
                promise in record.contract.successors and _moves_values(record, promise)
                for record in consents
            )
            for promise in evidence.moves[report.name]
        )
    effects = causes(report, measurement)
    return bool(effects) and all(
        any(_is_whole(record, effect, measurement, evidence) for record in consents) for effect in effects
    )


def _retires(record: Record, effect: Effect, evidence: Evidence) -> bool:
    """Without its successor in the source, a drop is just a drop."""
    return effect.kind is EffectKind.DROPPED and any(
        same(promise.subject, effect.subject) and promise in evidence.successors
        for promise in record.contract.successors
    )


def _is_whole(record: Record, effect: Effect, measurement: Measurement, evidence: Evidence) -> bool:
    agreed = [clause for clause in record.contract.effects if same(clause.subject, effect.subject)]
    measured = [clause_of(e, measurement.sql) for e in measurement.effects if e.subject == effect.subject]
    is_same = are_alike(measured, agreed) and covers(record, effect, measurement, evidence)
    return is_same or _retires(record, effect, evidence)


def _moves_values(record: Record, promise: Promise) -> bool:
    clauses = record.contract.effects
    return any(clause.kind in VALUE_CHANGES and same(clause.subject, promise.subject) for clause in clauses)
