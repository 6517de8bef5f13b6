"""The settings of the negotiation. None means that this level says nothing."""

import re
from dataclasses import dataclass
from datetime import date
from typing import Literal

Approval = Literal["agent", "human"]

# Ten years: far beyond any real term, and far short of the last date that Python can hold.
MOST_DAYS = 3650
_MOST_SECONDS = 3600
_ADDRESS = r"https?://([A-Za-z0-9._-]+|\[[0-9A-Fa-f:]+\])(:\d{1,5})?(/[!-~]*)?"


def require_days(**spans: int | None) -> None:
    for name, days in spans.items():
        if days is not None and not 0 <= days <= MOST_DAYS:
            raise ValueError(f"{name} must be between 0 and {MOST_DAYS}, not {days}")


@dataclass(frozen=True)
class Freeze:
    """Days, both ends included, on which an overlap may neither start nor end."""

    start: date
    end: date
    reason: str = ""

    def __post_init__(self) -> None:
        if self.end < self.start:
            raise ValueError(f"a freeze can't end ({self.end}) before it starts ({self.start})")

    def __contains__(self, day: date) -> bool:
        return self.start <= day <= self.end

    def __str__(self) -> str:
        return f"{self.start} to {self.end}"


@dataclass(frozen=True)
class NeedSettings:
    notice_days: int | None = None
    overlap_days: int | None = None
    freezes: tuple[Freeze, ...] = ()
    approval: Approval | None = None

    def __post_init__(self) -> None:
        require_days(notice_days=self.notice_days, overlap_days=self.overlap_days)


@dataclass(frozen=True)
class TeamSettings(NeedSettings):
    """A team's needs. `members` are the users who act for it in the app, as a proxy names them.

    `notify` names the environment variables that hold its addresses for notices.
    """

    members: tuple[str, ...] = ()
    notify: tuple[str, ...] | str = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) for name in self.variables):
            raise ValueError(
                "notify takes the names of variables, such as FINANCE_MAIL, and never an address"
            )

    @property
    def variables(self) -> tuple[str, ...]:
        """The names in `notify`, which may be written as `$NAME` or `${NAME}`."""
        names = (self.notify,) if isinstance(self.notify, str) else self.notify
        return tuple(dict.fromkeys(re.sub(r"^\$\{(.*)\}$|^\$(.*)$", r"\1\2", name) for name in names if name))


@dataclass(frozen=True)
class OwnerSettings:
    """`max_view_days` is how long the owner would serve the old column through a view."""

    name: str | None = None
    max_notice_days: int | None = None
    max_overlap_days: int | None = None
    deadline: date | None = None
    max_view_days: int | None = None

    def __post_init__(self) -> None:
        require_days(
            max_notice_days=self.max_notice_days,
            max_overlap_days=self.max_overlap_days,
            max_view_days=self.max_view_days,
        )


@dataclass(frozen=True)
class LanguageModelSettings:
    """No `model`, no calls. The key itself is never a setting: `api_key_env` names its variable."""

    model: str | None = None
    base_url: str | None = None
    api_key_env: str = "OPENAI_API_KEY"
    max_calls: int = 24
    call_seconds: float = 20.0
    total_seconds: float = 120.0

    def __post_init__(self) -> None:
        if self.base_url is not None and not re.fullmatch(_ADDRESS, self.base_url):
            raise ValueError("base_url must be an address such as http://localhost:11434/v1")
        if not (0 <= self.call_seconds <= _MOST_SECONDS and 0 <= self.total_seconds <= _MOST_SECONDS):
            raise ValueError(f"call_seconds and total_seconds must be between 0 and {_MOST_SECONDS}")
