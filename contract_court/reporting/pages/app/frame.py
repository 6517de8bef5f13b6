"""What every page of the app has around it."""

import re
import secrets
from dataclasses import dataclass, field
from datetime import date
from itertools import zip_longest
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote, urlencode

from contract_court.court.board.offers import Authority
from contract_court.court.board.results import ORIGIN
from contract_court.errors import CourtError
from contract_court.reporting.paths import from_project
from contract_court.reporting.redaction import error_words, without_values

T = TypeVar("T")

_FOLDERS = {"change": "cases", "contract": "contracts", "team": "teams"}
_LABELS = {
    "notice_days": "Days of notice",
    "overlap_days": "Days of overlap",
    "approval": "Who signs",
    r"freezes\.\d+\.start": "A freeze's first day",
    r"freezes\.\d+\.end": "A freeze's last day",
    r"freezes\.\d+: a": "A",
}


@dataclass(frozen=True)
class Work:
    """A job that is under way, or that ended in `error`."""

    id: str
    progress: str
    error: Exception | None = None


@dataclass(frozen=True)
class Outcome:
    """How the form that the visitor has just sent fared, with what they typed."""

    typed: tuple[tuple[str, str], ...]
    error: Exception | None

    def first(self, name: str) -> str:
        return next(iter(self.every(name)), "")

    def every(self, name: str) -> list[str]:
        return [value for key, value in self.typed if key == name]

    def rows(self, *names: str) -> list[tuple[str, ...]]:
        """The rows of repeated fields in which anything was typed."""
        return [row for row in zip_longest(*map(self.every, names), fillvalue="") if any(row)]


@dataclass(frozen=True)
class Frame:
    """`form_key` shows that a form came from us, and `page_id` tells a second click from a second visit."""

    project_dir: Path
    today: date
    authority: Authority
    form_key: str
    path: str
    values: bool = True
    dagster_url: str | None = None
    work: Work | None = None
    outcome: Outcome | None = None
    page_id: str = field(default_factory=lambda: secrets.token_urlsafe(8))

    def shown(self, result: T) -> T:
        return result if self.values else without_values(result)

    def explain(self, error: Exception) -> str:
        return explain(error, self.values, self.project_dir)

    def refused(self, action: str, team: str) -> Outcome | None:
        """The form for this action, if it has just been refused. It is then filled in again."""
        sent = self.outcome
        is_it = sent and sent.error and (sent.first("action"), sent.first("team")) == (action, team)
        return sent if is_it else None


def explain(error: Exception, values: bool, project_dir: Path) -> str:
    match error:
        case CourtError() if error.file == ORIGIN:
            return str(CourtError(_as_labelled(error.cause), remedy=error.remedy))
        case CourtError():
            return from_project(error_words(error, values), project_dir)
        case OSError():
            return explain(CourtError(error.strerror or str(error), file=error.filename), True, project_dir)
    return (
        f"Contract Court failed through a fault of its own ({type(error).__name__}). "
        "Please report it, with the traceback on the server's terminal."
    )


def _as_labelled(cause: str) -> str:
    """A fault in a form starts with the name of a setting, which the visitor has never seen."""
    for setting, label in _LABELS.items():
        cause = re.sub(f"^{setting}", label, cause)
    return cause.removesuffix(", not ''")


def page_path(kind: str, name: str) -> str:
    """The page of a `change`, a `contract` or a `team`."""
    return f"/{_FOLDERS[kind]}/{quote(name, safe='', errors='replace')}"


def trial_path(table: str, column: str, kind: str) -> str:
    return f"/try?{urlencode({'table': table, 'column': column, 'kind': kind}, errors='replace')}"
