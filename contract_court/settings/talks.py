"""The settings of the negotiation. None means that this level says nothing."""

from dataclasses import dataclass
from datetime import date
from typing import Literal


@dataclass(frozen=True)
class Freeze:
    start: date
    end: date
    reason: str = ""


@dataclass(frozen=True)
class NeedSettings:
    notice_days: int | None = None
    overlap_days: int | None = None
    freezes: tuple[Freeze, ...] = ()
    approval: Literal["agent", "human"] | None = None


@dataclass(frozen=True)
class OwnerSettings:
    name: str | None = None
    max_notice_days: int | None = None
    max_overlap_days: int | None = None
    deadline: date | None = None


@dataclass(frozen=True)
class LanguageModelSettings:
    model: str | None = None
    base_url: str | None = None
