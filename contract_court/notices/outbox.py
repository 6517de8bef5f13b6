"""What has been sent and what is waiting, on disk, so that a restart neither repeats nor loses a notice."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from contract_court.errors import CourtError
from contract_court.files.atomic import write_atomic

FIRST_PAUSE_SECONDS = 10
_LONGEST_PAUSE_SECONDS = 3600
# Dagster gives a sensor a minute. What is left goes on the next tick.
_SENDING_SECONDS = 25


@dataclass
class Letter:
    """One notice for one address. `variable` names the address, which is never stored."""

    notice: str
    variable: str
    team: str
    title: str
    body: str
    attempts: int = 0
    due_at: float = 0.0
    problem: str = ""

    @property
    def key(self) -> str:
        return letter_key(self.notice, self.variable)


def letter_key(notice: str, variable: str) -> str:
    return f"{notice} -> {variable}"


@dataclass
class _Contents:
    filled_at: str = ""
    sent: list[str] = field(default_factory=list)
    waiting: list[Letter] = field(default_factory=list)


_FORMAT = TypeAdapter(_Contents)


class Outbox:
    """Use it under its folder's lock."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._contents = _FORMAT.validate_json(path.read_bytes()) if path.exists() else _Contents()
        except (OSError, ValidationError) as error:
            raise CourtError(
                "The record of sent notices can't be read",
                file=path,
                remedy="Restore it, or delete it to have the notices that still apply sent again.",
            ) from error

    @property
    def filled_at(self) -> str:
        """The digest of the project that the waiting letters were written for."""
        return self._contents.filled_at

    @property
    def waiting(self) -> list[Letter]:
        return self._contents.waiting

    def was_sent(self, notice: str, variable: str) -> bool:
        return letter_key(notice, variable) in self._contents.sent

    def fill(self, letters: Iterable[Letter], digest: str) -> None:
        """These take the place of the waiting letters: one that no longer applies is dropped."""
        tried = {letter.key: letter for letter in self.waiting}
        fresh = {letter.key: letter for letter in letters if letter.key not in self._contents.sent}
        for key in fresh.keys() & tried.keys():
            tried[key].title, tried[key].body = fresh[key].title, fresh[key].body
            fresh[key] = tried[key]
        self._contents.waiting, self._contents.filled_at = list(fresh.values()), digest
        self._save()

    def send(self, deliver: Callable[[str, str, str], None], now: float) -> list[Letter]:
        """Try each letter that is due, and give those that arrived. The pause after a failure doubles."""
        arrived, stop_at = [], time.monotonic() + _SENDING_SECONDS
        for letter in sorted(self.waiting, key=lambda letter: letter.attempts):
            if letter.due_at > now or time.monotonic() > stop_at:
                continue
            try:
                deliver(letter.variable, letter.title, letter.body)
            except CourtError as error:
                pause = min(FIRST_PAUSE_SECONDS * 2**letter.attempts, _LONGEST_PAUSE_SECONDS)
                letter.attempts, letter.due_at, letter.problem = letter.attempts + 1, now + pause, str(error)
            else:
                self._contents.sent.append(letter.key)
                self.waiting.remove(letter)
                arrived.append(letter)
            self._save()
        return arrived

    def _save(self) -> None:
        write_atomic(self._path, _FORMAT.dump_json(self._contents, indent=1))
