"""Who has signed a contract, and the next version once somebody does. Nothing here touches a file."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date, timedelta
from typing import Literal

from contract_court.contracts.format.digests import agreement_digest, effects_digest, sealed
from contract_court.contracts.format.document import (
    Acceptance,
    Contract,
    Party,
    Ruling,
    Signature,
    Withdrawal,
)
from contract_court.errors import CourtError
from contract_court.files.validation import suggestion
from contract_court.negotiation.referee import shortfalls, within_limits
from contract_court.negotiation.terms import Limits, Need
from contract_court.settings.talks import MOST_DAYS


def awaiting(contract: Contract) -> tuple[str, ...]:
    """The teams, and the owner, that have yet to sign."""
    agreement = agreement_digest(contract)
    if contract.withdrawal or (contract.ruling and contract.ruling.covers == agreement):
        return ()
    given = [signature for signature in contract.signatures if signature.covers == agreement]
    lacking = [] if any(signature.side == "owner" for signature in given) else [contract.owner]
    for party in contract.reports:
        signers = {s.signer for s in given if s.side == "consumer" and s.team == party.team}
        if "person" not in signers and (party.approval == "human" or not signers):
            lacking.append(party.team)
    return tuple(dict.fromkeys(lacking))


def signed_on(contract: Contract) -> date | None:
    """The day of the last signature, once there is no other to come."""
    if contract.is_void or awaiting(contract):
        return None
    return contract.ruling.signed_on if contract.ruling else max(s.signed_on for s in contract.signatures)


def accepted(contract: Contract) -> set[tuple[str, str]]:
    """The (team, report) pairs whose changed numbers a person has accepted for these very effects."""
    effects = effects_digest(contract)
    return {(a.team, report) for a in contract.acceptances if a.covers == effects for report in a.reports}


def unaccepted(contract: Contract) -> tuple[Party, ...]:
    done = accepted(contract)
    return tuple(p for p in contract.reports if p.numbers_move and (p.team, p.name) not in done)


def is_intact(contract: Contract) -> bool:
    if sealed(contract) != contract:
        return False
    day = signed_on(contract)
    if day is None:
        return contract.starts_on is None and contract.ends_on is None
    if contract.starts_on is None or contract.ends_on is None:
        return False
    spans = (contract.starts_on - day, contract.ends_on - contract.starts_on)
    return spans == (timedelta(contract.terms.notice_days), timedelta(contract.terms.overlap_days))


def next_version(previous: Contract | None, draft: Contract) -> Contract:
    """The draft as the version after `previous`, with its dates worked out and its digest set."""
    day = signed_on(draft)
    return sealed(
        replace(
            draft,
            version=previous.version + 1 if previous else 1,
            parent=previous.digest if previous else None,
            starts_on=draft.terms.starts_on(day) if day else None,
            ends_on=draft.terms.ends_on(day) if day else None,
        )
    )


def signed_by_agents(draft: Contract, today: date) -> Contract:
    """The owner's agent signs, and so does that of each team that doesn't insist on a person."""
    agreement = agreement_digest(draft)
    signatures = [Signature("owner", draft.owner, "agent", f"agent of {draft.owner}", today, agreement)]
    for team in sorted({party.team for party in draft.reports}):
        parties = [party for party in draft.reports if party.team == team]
        if all(party.approval == "agent" for party in parties):
            by = f"agent of {', '.join(party.name for party in parties)}"
            signatures.append(Signature("consumer", team, "agent", by, today, agreement))
    return replace(draft, signatures=tuple(signatures))


def signed_by_person(contract: Contract, team: str, by: str, today: date, reason: str = "") -> Contract:
    """Add a person's signature, unless the team has signed: a later one would restart the clock."""
    if team not in awaiting(contract):
        return contract
    only_deadline = Limits(contract.owner, MOST_DAYS, MOST_DAYS, contract.deadline, MOST_DAYS)
    missed = [
        f"{party.name} needs {wanted}"
        for party in contract.reports
        for wanted in shortfalls(contract.terms, need_of(party), today)
    ]
    if not within_limits(contract.terms, only_deadline, today):
        missed.append(f"the deadline is {contract.deadline}")
    if missed:
        raise CourtError(
            f"Counted from {today}, the terms of {contract.name} no longer fit: {'; '.join(missed)}",
            remedy="Run negotiate again, then sign the new version.",
        )
    signature = Signature("consumer", team, "person", by, today, agreement_digest(contract), reason)
    return replace(contract, signatures=(*contract.signatures, signature))


def accepted_by_person(contract: Contract, team: str, by: str, reason: str, today: date) -> Contract:
    if not any(party.numbers_move for party in contract.reports if party.team == team):
        raise CourtError(
            f"{contract.name} records no changed numbers in a report of {team}",
            remedy="If they have moved since the talks, run negotiate again first.",
        )
    reports = tuple(party.name for party in unaccepted(contract) if party.team == team)
    if not reports:
        return contract
    acceptance = Acceptance(team, by, reports, today, effects_digest(contract), reason)
    return replace(contract, acceptances=(*contract.acceptances, acceptance))


def ruled(
    draft: Contract, decision: Literal["impose", "reject"], by: str, reason: str, today: date
) -> Contract:
    return replace(draft, signatures=(), ruling=Ruling(decision, by, reason, today, agreement_digest(draft)))


def withdrawn(contract: Contract, withdrawal: Withdrawal) -> Contract:
    """What was agreed stays on record. A rejection does not, so that the change can be proposed again."""
    return replace(contract, withdrawal=withdrawal, ruling=None if contract.rejected else contract.ruling)


def has_persons_word(contract: Contract) -> bool:
    """Whether a person signed, accepted, ruled or withdrew."""
    signers = [each.signer for each in (*contract.signatures, contract.withdrawal) if each]
    return bool(contract.ruling or contract.acceptances) or "person" in signers


def repeats_ruling(draft: Contract, earlier: Contract) -> bool:
    """Whether it is the same decision on the same agreement, which must not restart the clock."""
    new, old = draft.ruling, earlier.ruling
    return bool(
        new and old and not earlier.withdrawal and (new.decision, new.covers) == (old.decision, old.covers)
    )


def team_named(contract: Contract, name: str) -> str:
    teams = sorted({party.team for party in contract.reports})
    for team in teams:
        if team.casefold() == name.casefold():
            return team
    raise CourtError(f"{name} is no party to {contract.name}", remedy=suggestion(name, teams))


def parties_of(needs: Iterable[Need], moving: Sequence[str]) -> tuple[Party, ...]:
    return tuple(
        Party(
            need.name,
            need.team,
            need.notice_days,
            need.overlap_days,
            need.kind,
            need.freezes,
            need.approval,
            numbers_move=need.kind == "report" and need.name in moving,
        )
        for need in needs
    )


def need_of(party: Party) -> Need:
    return Need(
        party.name,
        party.team,
        party.notice_days,
        party.overlap_days,
        party.kind,
        party.freezes,
        party.approval,
    )
