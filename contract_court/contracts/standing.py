"""Terms that a person signed, ruled or edited stand: agents may lengthen them, and never shorten them."""

from dataclasses import replace

from contract_court.contracts.format.document import Contract
from contract_court.negotiation.talks import TalksInput
from contract_court.negotiation.terms import Need, Terms


def set_by(contract: Contract) -> str:
    """Who stands behind the terms, or where they were typed. Empty if agents alone agreed them."""
    if contract.rejected or (contract.withdrawal and contract.withdrawal.signer == "person"):
        return ""
    people = [signature.by for signature in contract.signatures if signature.signer == "person"]
    return contract.ruling.by if contract.ruling else next(iter(people), contract.terms_set_by)


def is_shorter(terms: Terms, than: Terms) -> bool:
    return terms.notice_days < than.notice_days or terms.overlap_days < than.overlap_days


def with_standing_terms(given: TalksInput, contract: Contract, is_attended: bool) -> TalksInput:
    """The talks' input with the contract's terms as a floor, which the owner has conceded already.

    With a person at hand the floor is lifted, but a team that signed in person must still do so again.
    """
    if not (person := set_by(contract)):
        return given
    terms, origin = contract.terms, f"the terms that {person} set"
    recorded = {(party.kind, party.name): party for party in contract.reports}
    signed = {signature.team for signature in contract.signatures if signature.signer == "person"}

    def raised(need: Need) -> Need:
        party = recorded.get((need.kind, need.name))
        if need.team in signed or (party and party.approval == "human" and not is_attended):
            need = replace(need, approval="human")
        if is_attended:
            return need
        if need.notice_days < terms.notice_days:
            need = replace(need, notice_days=terms.notice_days, notice_origin=origin)
        if need.overlap_days < terms.overlap_days:
            need = replace(need, overlap_days=terms.overlap_days, overlap_origin=origin)
        return need

    limits = given.limits
    if not is_attended:
        overlap = "max_view_days" if terms.view else "max_overlap_days"
        limits = replace(limits, max_notice_days=max(limits.max_notice_days, terms.notice_days))
        limits = replace(limits, **{overlap: max(getattr(limits, overlap), terms.overlap_days)})
    return replace(given, needs=tuple(map(raised, given.needs)), limits=limits)
