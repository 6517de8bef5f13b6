"""Which actions are open on a case, and who may take them. Nothing here reads a file."""

from dataclasses import dataclass
from pathlib import Path

from contract_court.contracts.drafting import with_moved_numbers
from contract_court.contracts.format.signatures import unaccepted
from contract_court.contracts.plan.checklist import PlanPaths, Progress, checklist
from contract_court.contracts.results import GateResult, Settlement
from contract_court.court.board.results import Action, Offer
from contract_court.errors import CourtError
from contract_court.negotiation.transcript import Talks
from contract_court.settings.schema import Settings
from contract_court.simulation.results import Measurement


def contract_offers(settlement: Settlement) -> tuple[Offer, ...]:
    """What the contract waits for, whether or not its migration is still pending, and its withdrawal."""
    contract = settlement.contract
    if contract is None or contract.is_void:
        return ()
    # Consent is a matter of the contract alone, so neither progress nor paths count.
    steps = checklist(contract, Progress(), PlanPaths(Path(), Path(), Path()))
    return (
        *(Offer(Action.SIGN, team) for team in settlement.awaiting),
        *(Offer(Action.ACCEPT, step.who) for step in steps if step.kind == "consent" and not step.done),
        Offer(Action.WITHDRAW),
    )


def case_offers(
    gate: GateResult, measurement: Measurement | None, talks: Talks | None, settlement: Settlement | None
) -> tuple[Offer, ...]:
    """A contract that the talks would amend is not offered for signing: the amendment is signed afresh."""
    offers = []
    contract = settlement.contract if settlement else None
    if measurement and talks and talks.terms:
        if (
            contract
            and not contract.is_void
            and talks.replayed
            and with_moved_numbers(contract, measurement) == contract
        ):
            offers += [Offer(Action.SIGN, team) for team in (settlement.awaiting if settlement else ())]
            offers += [Offer(Action.ACCEPT, party.team) for party in unaccepted(contract)]
        else:
            offers.append(Offer(Action.RECORD))
    if any(violation.blind_spot for violation in gate.violations):
        offers.append(Offer(Action.WAIVE))
    if talks and (talks.parties or contract):
        offers.append(Offer(Action.IMPOSE))
        offers += [] if contract and contract.rejected else [Offer(Action.REJECT)]
    offers += [each for each in (contract_offers(settlement) if settlement else ()) if not each.team]
    return tuple(dict.fromkeys(offers))


@dataclass(frozen=True)
class Authority:
    """What one user may do. `user` is None for whoever holds the app's token, who may do anything."""

    settings: Settings
    user: str | None

    @property
    def teams(self) -> tuple[str, ...]:
        """The teams that name the user as a member."""
        return tuple(name for name, team in self.settings.teams.items() if self.user in team.members)

    def acts_for(self, team: str) -> bool:
        return self.user is None or team.casefold() in {name.casefold() for name in self.teams}

    def may(self, offer: Offer) -> bool:
        if offer.action in (Action.SIGN, Action.ACCEPT):
            return self.acts_for(offer.team)
        is_arbiter = self.user is None or self.user in self.settings.arbiters
        return is_arbiter or (offer.action is Action.RECORD and bool(self.teams))

    def require(self, offer: Offer) -> None:
        if offer.action in (Action.SIGN, Action.ACCEPT):
            self.require_member(offer.team)
        elif not self.may(offer):
            raise CourtError(
                f"{self.user} is no arbiter", remedy="Ask one of those whom court.yml lists under arbiters."
            )

    def require_member(self, team: str) -> None:
        if not self.acts_for(team):
            raise CourtError(
                f"{self.user} is no member of {team}",
                remedy=f"Ask one of those whom court.yml lists under teams.{team}.members.",
            )
