"""Whether a case has a contract already, and whether that contract still stands."""

from collections.abc import Callable, Sequence
from datetime import date

from contract_court.contracts.format.clauses import is_bound, same
from contract_court.contracts.format.document import Clause, Contract, Promise
from contract_court.contracts.format.signatures import need_of, signed_on
from contract_court.contracts.format.store import Record
from contract_court.negotiation.referee import cheapest, shortfalls
from contract_court.negotiation.terms import Limits, Need
from contract_court.simulation.results import EffectKind


def retired_by(
    clauses: Sequence[Clause],
    measured: Sequence[Clause],
    records: Sequence[Record],
    expects: Callable[[Promise], bool],
) -> Record | None:
    """The contract whose retire step this is. `expects` says whether a successor has come.

    `clauses` are those of the `measured` ones that affect a report.
    """
    for record in records:
        contract = record.contract
        retiring = [p for p in contract.successors if any(_drops(clause, p) for clause in measured)]
        others = [clause for clause in clauses if not any(_drops(clause, p) for p in retiring)]
        if retiring and all(is_bound(c, contract.effects) for c in others) and all(map(expects, retiring)):
            return record
    return None


def binds(contract: Contract, clauses: Sequence[Clause], measured: Sequence[Clause]) -> bool:
    """Whether the change is still the one agreed on, though part of it may have stopped doing harm."""
    agreed = contract.effects
    return all(is_bound(c, agreed) for c in clauses) and all(is_bound(c, measured) for c in agreed)


def about(
    clauses: Sequence[Clause], measured: Sequence[Clause], change: str, records: Sequence[Record]
) -> Record | None:
    """The contract on these effects, under any file name; else the one on this file before an edit."""
    subjects = {clause.subject.casefold() for clause in clauses}
    alike = [record for record in records if binds(record.contract, clauses, measured)]
    edited = [
        record
        for record in records
        if record.contract.change == change and subjects & {s.casefold() for s in record.contract.subjects}
    ]
    return next(iter(alike + edited), None)


def with_absent(needs: Sequence[Need], contract: Contract) -> tuple[Need, ...]:
    """These needs, and those of the contract's parties that the change has since stopped affecting."""
    present = {(need.kind, need.name) for need in needs}
    absent = [need_of(party) for party in contract.reports if (party.kind, party.name) not in present]
    return tuple(sorted([*needs, *absent], key=lambda need: (need.team, need.name)))


def stands(contract: Contract, needs: Sequence[Need], limits: Limits | None, today: date) -> bool:
    """Whether talks on these facts would add nothing. Without `limits`, cheaper terms are not sought."""
    if contract.rejected:
        return True
    recorded = {(party.kind, party.name, party.team): party for party in contract.reports}
    day = signed_on(contract) or today
    for need in needs:
        party = recorded.get((need.kind, need.name, need.team))
        if party is None or (party.approval != need.approval and not contract.ruling):
            return False
        # A ruling has weighed the shortfalls that it was shown, but no later ones.
        overruled = shortfalls(contract.terms, need_of(party), day) if contract.ruling else []
        if not set(shortfalls(contract.terms, need, day)) <= set(overruled):
            return False
    if limits is None or contract.ruling:
        return True
    return cheapest(with_absent(needs, contract), limits, day) == contract.terms


def _drops(clause: Clause, promise: Promise) -> bool:
    return clause.kind is EffectKind.DROPPED and same(clause.subject, promise.subject)
