"""What the parties want, and what they can agree on."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

from contract_court.settings.talks import Approval, Freeze, require_days

PartyKind = Literal["report", "exposure"]

_NAMES_SHOWN = 8


@dataclass(frozen=True)
class Terms:
    """With `view`, the column goes when the overlap starts and a view serves it until the end."""

    notice_days: int
    overlap_days: int
    view: bool = False

    def __post_init__(self) -> None:
        require_days(notice_days=self.notice_days, overlap_days=self.overlap_days)

    def starts_on(self, signed_on: date) -> date:
        return signed_on + timedelta(self.notice_days)

    def ends_on(self, signed_on: date) -> date:
        return signed_on + timedelta(self.notice_days + self.overlap_days)

    def __str__(self) -> str:
        through = " through a compatibility view" if self.view else ""
        return f"{days(self.notice_days)} of notice and {days(self.overlap_days)} of overlap{through}"


@dataclass(frozen=True)
class Need:
    """What one report or exposure asks for. Each origin says in words where a value came from."""

    name: str
    team: str
    notice_days: int
    overlap_days: int
    kind: PartyKind = "report"
    freezes: tuple[Freeze, ...] = ()
    approval: Approval = "agent"
    notice_origin: str = ""
    overlap_origin: str = ""
    freeze_origins: tuple[str, ...] = ()


@dataclass(frozen=True)
class Limits:
    """The most that the table's owner will give. No view is on offer when `max_view_days` is 0."""

    owner: str = "table owner"
    max_notice_days: int = 30
    max_overlap_days: int = 60
    deadline: date | None = None
    max_view_days: int = 0
    origins: tuple[str, ...] = ()


def listed(words: Sequence[str]) -> str:
    """For example `a, b and c`."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def abridged(names: Sequence[str]) -> str:
    """As `listed`, with a count in place of all but the first few."""
    more = len(names) - _NAMES_SHOWN
    return listed([*names[:_NAMES_SHOWN], f"{more} more"] if more > 0 else names)


def days(count: int) -> str:
    return "1 day" if count == 1 else f"{count} days"
