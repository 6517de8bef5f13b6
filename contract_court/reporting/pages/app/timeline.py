"""A team's contracts and freezes, placed along one line of days."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from contract_court.contracts.format.document import Contract
from contract_court.reporting.answers import signed_on
from contract_court.settings.talks import Freeze


@dataclass(frozen=True)
class Timeline:
    first: date
    last: date
    freezes: tuple[Freeze, ...]

    def at(self, day: date) -> float:
        """How far along the line a day starts, as a percentage."""
        share = (day - self.first).days / (self.last - self.first).days
        return round(100 * min(max(share, 0), 1), 2)

    def span(self, start: date, end: date, inclusive: bool = False) -> str:
        """The style that places a bar."""
        end = min(end, self.last) + timedelta(inclusive)
        return f"left: {self.at(start)}%; width: {round(self.at(end) - self.at(start), 2)}%"


def counted_from(contract: Contract, today: date) -> date | None:
    """The day on which its notice began, or today while it awaits a signature. None if it has been ended."""
    return None if contract.is_void else signed_on(contract) or today


def timeline_of(contracts: Sequence[Contract], freezes: Sequence[Freeze], today: date) -> Timeline:
    """It runs from the first notice that is still running to the last end, and shows the freezes between."""
    spans = [(day, each.terms.ends_on(day)) for each in contracts if (day := counted_from(each, today))]
    days = [today, *(day for span in spans if span[1] >= today for day in span)]
    margin = timedelta(max(1, (max(days) - min(days)).days // 16))
    first, last = min(days) - margin, max(days) + margin
    return Timeline(first, last, tuple(each for each in freezes if each.end >= first and each.start <= last))
