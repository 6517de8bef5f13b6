"""What a contract in force permits: which effects, and whose changed numbers."""

from collections.abc import Sequence

from contract_court.contracts.format.clauses import VALUE_CHANGES, are_alike, clause_of, is_bound, same
from contract_court.contracts.format.document import Promise
from contract_court.contracts.format.store import StoredContract
from contract_court.contracts.gate.blame import is_edited, movers
from contract_court.contracts.gate.evidence import Evidence
from contract_court.contracts.plan.stored_rows import only_stored_rows_are_wrong
from contract_court.simulation.results import Effect, EffectKind, Finding, Measurement


def is_party(report: Finding, record: StoredContract) -> bool:
    return any(party.kind == "report" and party.name == report.name for party in record.contract.reports)


def covers(record: StoredContract, effect: Effect, measurement: Measurement, evidence: Evidence) -> bool:
    """Whether the contract permits this effect: as one that it lists, or as its retire step."""
    contract = record.contract
    # Once it has been carried out, a contract must not let another migration divide the column again.
    outstanding = [
        clause for clause in contract.effects if (contract.name, clause) not in evidence.carried_out
    ]
    return is_bound(clause_of(effect, measurement.sql), outstanding) or _retires(record, effect, evidence)


def is_accepted(
    report: Finding, consents: Sequence[StoredContract], measurement: Measurement, evidence: Evidence
) -> bool:
    """Whether a person accepted this change to the report's numbers.

    All the agreed effects on a column must be there, because half of them would give other numbers.
    """
    effects = movers(report, measurement)
    # With a proven step for the stored rows, the edits are shown to do no more than follow the change.
    if not effects or (is_edited(report, measurement) and not only_stored_rows_are_wrong(measurement)):
        moves = evidence.moves.get(report.name, ())
        if not moves or not all(any(_moves_values(r, promise) for r in consents) for promise in moves):
            return False
    return all(any(_is_whole(r, effect, measurement, evidence) for r in consents) for effect in effects)


def _retires(record: StoredContract, effect: Effect, evidence: Evidence) -> bool:
    """Whether the effect drops a column whose promised successor is in the source."""
    return effect.kind is EffectKind.DROPPED and any(
        same(promise.subject, effect.subject) and promise in evidence.successors
        for promise in record.contract.successors
    )


def _is_whole(record: StoredContract, effect: Effect, measurement: Measurement, evidence: Evidence) -> bool:
    agreed = [clause for clause in record.contract.effects if same(clause.subject, effect.subject)]
    measured = [clause_of(e, measurement.sql) for e in measurement.effects if e.subject == effect.subject]
    is_same = are_alike(measured, agreed) and covers(record, effect, measurement, evidence)
    # Consent is to the successor's numbers, and not to the NULLs of a retired column that a loader keeps.
    is_kept = measurement.landing is not None and measurement.landing.keeps_columns
    return is_same or (_retires(record, effect, evidence) and not is_kept)


def _moves_values(record: StoredContract, promise: Promise) -> bool:
    """Whether this promise is the contract's, and was agreed to hold other values than the old column."""
    return promise in record.contract.successors and any(
        clause.kind in VALUE_CHANGES and same(clause.subject, promise.subject)
        for clause in record.contract.effects
    )
