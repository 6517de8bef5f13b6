"""The rounds of the talks. The rules work out every move; a language model may only reword it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Protocol

from contract_court.negotiation import referee
from contract_court.negotiation.terms import Limits, Need, Terms, days
from contract_court.negotiation.transcript import Action, Escalation, Turn


@dataclass(frozen=True)
class Positions:
    """What the talks are about. `goal` is the cheapest deal, if there is one."""

    needs: tuple[Need, ...]
    limits: Limits
    day: date
    goal: Terms | None

    def refusal(self, offer: Terms, previous: Terms | None, is_last: bool) -> str:
        """Why the referee won't let a `TurnWriter` make this offer; empty if it may be made."""
        if not referee.within_limits(offer, self.limits, self.day):
            return "the offer goes past the owner's limits"
        if previous and (
            offer == previous
            or offer.notice_days < previous.notice_days
            or offer.overlap_days < previous.overlap_days
        ):
            return "the offer concedes nothing, or takes a concession back"
        if self.goal is None or offer == self.goal:
            return ""
        if offer.notice_days > self.goal.notice_days or offer.overlap_days > self.goal.overlap_days:
            return "the offer gives more than a deal takes"
        return "the last offer makes no deal although there is one" if is_last else ""


class TurnWriter(Protocol):
    """Rewrites the turns that the rules have worked out. A language model is the one implementation."""

    def offer(self, turn: Turn, positions: Positions, previous: Terms | None, is_last: bool) -> Turn:
        """The owner's turn, with other terms only if `positions.refusal` has nothing against them."""

    def answer(self, turn: Turn, positions: Positions, need: Need) -> Turn:
        """An agent's turn, with nothing altered but its words."""


@dataclass(frozen=True)
class Rounds:
    turns: tuple[Turn, ...]
    terms: Terms | None = None
    escalation: Escalation | None = None


def bargain(needs: Sequence[Need], limits: Limits, day: date, writer: TurnWriter | None = None) -> Rounds:
    """The owner concedes step by step until the referee accepts, or until there is no more to give."""
    positions = Positions(tuple(needs), limits, day, referee.cheapest(needs, limits, day))
    steps = _concessions(positions)
    turns: list[Turn] = []
    offer = None
    number = 0
    for step in steps:
        if offer and step != steps[-1] and positions.refusal(step, offer, is_last=False):
            continue  # A writer has already gone this far.
        number += 1
        turn = Turn(number, "owner", limits.owner, limits.owner, "offer", _offer_line(step, offer, day), step)
        if writer:
            turn = writer.offer(turn, positions, offer, is_last=step == steps[-1])
        offer = turn.terms or step
        turns += [turn, *_answers(number, offer, positions, writer)]
        if referee.accepts(offer, needs, limits, day):
            line = f"Accepted: {offer}. That meets every need at the least cost to {limits.owner}."
            return Rounds((*turns, _referee_turn(number, "accept", line, offer)), terms=offer)
    escalation = referee.escalate(needs, limits, day)
    line = f"{escalation.reason} A person must decide."
    return Rounds((*turns, _referee_turn(max(number, 1), "escalate", line, None)), escalation=escalation)


def _concessions(positions: Positions) -> list[Terms]:
    """A day of each at first; then a later start, a longer overlap and, if it comes to that, a view."""
    final = positions.goal or _best_offer(positions)
    if final is None:
        return []
    least_overlap = min(1, final.overlap_days)
    steps = [
        Terms(min(1, final.notice_days), least_overlap),
        Terms(final.notice_days, least_overlap),
        Terms(final.notice_days, min(final.overlap_days, positions.limits.max_overlap_days)),
        final,
    ]
    return [
        step for step in dict.fromkeys(steps) if referee.within_limits(step, positions.limits, positions.day)
    ]


def _best_offer(positions: Positions) -> Terms | None:
    """How far the owner can go towards the needs when no deal exists; None if the deadline has passed."""
    limits = positions.limits
    notice = min(limits.max_notice_days, max(need.notice_days for need in positions.needs))
    overlap = min(limits.max_overlap_days, max(need.overlap_days for need in positions.needs))
    if limits.deadline:
        left = (limits.deadline - positions.day).days
        if left < 0:
            return None
        notice = min(notice, left)
        overlap = min(overlap, left - notice)
    return Terms(notice, overlap)


def _answers(number: int, offer: Terms, positions: Positions, writer: TurnWriter | None) -> Iterator[Turn]:
    for need in positions.needs:
        turn = Turn(number, "agent", need.name, need.team, "sign", _consent_line(offer, need), offer)
        if wanted := referee.shortfalls(offer, need, positions.day):
            counter = Terms(
                max(offer.notice_days, need.notice_days), max(offer.overlap_days, need.overlap_days)
            )
            turn = replace(turn, action="counter", line=f"We need {' and '.join(wanted)}.", terms=counter)
        yield writer.answer(turn, positions, need) if writer else turn


def _referee_turn(number: int, action: Action, line: str, terms: Terms | None) -> Turn:
    return Turn(number, "referee", "referee", "", action, line, terms)


def _offer_line(offer: Terms, previous: Terms | None, day: date) -> str:
    dates = f"from {offer.starts_on(day)} until {offer.ends_on(day)}"
    if previous is None:
        return f"We offer {offer}, {dates}."
    if offer.view:
        return f"The column itself can't stay, but we can serve it through a view: {offer}, {dates}."
    if offer.notice_days > previous.notice_days:
        later = offer.notice_days - previous.notice_days
        return f"We can start {days(later)} later: {offer}, {dates}."
    return f"We can keep the old column for longer: {offer}, {dates}."


def _consent_line(offer: Terms, need: Need) -> str:
    if need.approval == "human":
        return f"We can work with {offer}. A person of our team has to sign."
    return f"We sign for {offer}."
