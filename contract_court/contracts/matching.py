"""Whether a change has a contract already, and whether that contract is still up to date."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date

from contract_court.contracts.format.clauses import COLUMN_REMOVALS, clause_of, is_bound, same
from contract_court.contracts.format.document import Clause, Contract, Promise
from contract_court.contracts.format.signatures import need_of, signed_on
from contract_court.contracts.format.store import StoredContract
from contract_court.contracts.gate.blame import harmful
from contract_court.contracts.standing import set_by
from contract_court.errors import CourtError
from contract_court.negotiation.referee import cheapest, shortfalls
from contract_court.negotiation.terms import Need
from contract_court.negotiation.transcript import Talks
from contract_court.simulation.results import Effect, EffectKind, Measurement


@dataclass(frozen=True)
class ContractMatch:
    """A change, set against the contracts on file.

    Attributes:
        clauses: The change's effects that affect a report.
        records: Every contract on file.
        record: The one that is about this change, if any.
        binds: Whether the change is still the one agreed on. It is not after an edit to its effects.
        is_retire_step: Whether the change is that contract's retire step.
    """

    clauses: tuple[Clause, ...]
    records: tuple[StoredContract, ...]
    record: StoredContract | None = None
    binds: bool = False
    is_retire_step: bool = False


def match_contract(
    measurement: Measurement,
    records: tuple[StoredContract, ...],
    outstanding: Sequence[StoredContract],
    expects_successor: Callable[[Promise], bool],
) -> ContractMatch:
    """`outstanding` are the records that no applied migration has carried out."""
    clauses = tuple(clause_of(effect, measurement.sql) for effect in harmful(measurement))
    if measurement.affected_reports and not clauses:
        raise CourtError(
            "The reports are affected by edits to the models, not by the migration",
            remedy="A contract binds changes to the source. Review those edits on their own.",
        )
    measured = [clause_of(effect, measurement.sql) for effect in measurement.effects]
    retired = _retired_by(clauses, measured, records, expects_successor)
    record = retired or _about(clauses, measured, measurement.change, outstanding)
    if record is None:
        return ContractMatch(clauses, records)
    record.require_intact()
    binds = not record.contract.withdrawal and (
        record is retired or _binds(record.contract, clauses, measured)
    )
    return ContractMatch(clauses, records, record, binds, is_retire_step=record is retired)


def with_former_parties(needs: Sequence[Need], contract: Contract) -> tuple[Need, ...]:
    """These needs, and those of the contract's parties that the change has since stopped affecting."""
    present = {(need.kind, need.name) for need in needs}
    absent = [need_of(party) for party in contract.reports if (party.kind, party.name) not in present]
    return tuple(sorted([*needs, *absent], key=lambda need: (need.team, need.name)))


def up_to_date_contract(match: ContractMatch, talks: Talks, today: date) -> StoredContract | None:
    """The change's contract, if these talks would add nothing to it."""
    if match.record is None or not match.binds:
        return None
    contract = match.record.contract
    if contract.rejected:
        return match.record
    day = signed_on(contract) or today
    stands = bool(set_by(contract)) and not talks.edited_in
    if not all(_is_met(need, contract, day, stands) for need in talks.parties):
        return None
    # The limits for a retire step are looked up under another file's name, so they say nothing.
    if match.is_retire_step or stands or contract.ruling:
        return match.record
    is_cheapest = cheapest(with_former_parties(talks.parties, contract), talks.limits, day) == contract.terms
    return match.record if is_cheapest else None


def is_proposed_by(contract: Contract, effects: Sequence[Effect], sql: str) -> bool:
    """Whether a change with these effects does part of what was agreed, or is the retire step."""
    clauses = [clause_of(effect, sql) for effect in effects]
    return any(is_bound(clause, contract.effects) for clause in clauses) or any(
        clause.kind in COLUMN_REMOVALS and same(clause.subject, promise.subject)
        for clause in clauses
        for promise in contract.successors
    )


def _is_met(need: Need, contract: Contract, day: date, stands: bool) -> bool:
    """Where a person's terms stand, so does their call for a person's signature."""
    recorded = {(party.kind, party.name, party.team): party for party in contract.reports}
    party = recorded.get((need.kind, need.name, need.team))
    if party is None:
        return False
    if party.approval != need.approval and not (contract.ruling or (stands and party.approval == "human")):
        return False
    # A ruling has weighed the shortfalls that it was shown, but no later ones.
    overruled = shortfalls(contract.terms, need_of(party), day) if contract.ruling else []
    return set(shortfalls(contract.terms, need, day)) <= set(overruled)


def _retired_by(
    clauses: Sequence[Clause],
    measured: Sequence[Clause],
    records: Sequence[StoredContract],
    expects: Callable[[Promise], bool],
) -> StoredContract | None:
    """The contract whose retire step this is. `clauses` are those of `measured` that affect a report."""
    for record in records:
        contract = record.contract
        retiring = [
            p
            for p in contract.successors
            if not contract.withdrawal and any(_drops(clause, p) for clause in measured)
        ]
        others = [clause for clause in clauses if not any(_drops(clause, p) for p in retiring)]
        if retiring and all(is_bound(c, contract.effects) for c in others) and all(map(expects, retiring)):
            return record
    return None


def _binds(contract: Contract, clauses: Sequence[Clause], measured: Sequence[Clause]) -> bool:
    """Whether the change is still the one agreed on, though part of it may have stopped doing harm."""
    agreed = contract.effects
    return all(is_bound(c, agreed) for c in clauses) and all(is_bound(c, measured) for c in agreed)


def _about(
    clauses: Sequence[Clause], measured: Sequence[Clause], change: str, records: Sequence[StoredContract]
) -> StoredContract | None:
    """The contract on these effects, under any file name; else the one on this file before an edit."""
    subjects = {clause.subject.casefold() for clause in clauses}
    alike = [record for record in records if _binds(record.contract, clauses, measured)]
    edited = [
        record
        for record in records
        if record.contract.change == change and subjects & {s.casefold() for s in record.contract.subjects}
    ]
    return min(alike + edited, key=lambda record: record.contract.withdrawal is not None, default=None)


def _drops(clause: Clause, promise: Promise) -> bool:
    return clause.kind is EffectKind.DROPPED and same(clause.subject, promise.subject)
