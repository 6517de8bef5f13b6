"""Which changes need a run now. The sensor supplies the facts and carries out the answer."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Protocol

from contract_court.errors import CourtError
from contract_court.orchestration.project_state import ProjectState
from contract_court.orchestration.state import RecordedAnswer

MOST_ATTEMPTS = 3


class Runs(Protocol):
    def is_over(self, request: str) -> bool:
        """Whether nothing more will come of a request for a change that is not busy."""

    def was_shown(self, recorded: RecordedAnswer) -> bool:
        """Whether its run got far enough to show the answer in Dagster."""


@dataclass(frozen=True)
class WatchedChange:
    """A change as of its last request. `checked` is the fingerprint at which it was last found up to date.

    `content` is the digest of its file alone.
    """

    inputs: str
    contracts: str
    request: str
    serial: int
    attempts: int = 1
    checked: str = ""
    content: str = ""


@dataclass(frozen=True)
class Cursor:
    """`serial` makes each run key new: one made of content alone would skip a file that is reverted.

    `settled` is the project's fingerprint at which nothing was left to do.
    """

    serial: int = 0
    settled: str = ""
    changes: Mapping[str, WatchedChange] = field(default_factory=dict)


@dataclass(frozen=True)
class DueRuns:
    """`requests` holds a run key for each change to launch; `waiting` ones get theirs on a later tick."""

    cursor: Cursor
    requests: Mapping[str, str]
    waiting: int


def next_runs(
    project: ProjectState, cursor: Cursor, busy: Collection[str], runs: Runs, most_runs: int
) -> DueRuns:
    """`busy` changes have a run queued or under way, and are looked at again once it has ended."""
    serial, waiting = cursor.serial, 0
    requests: dict[str, str] = {}
    pending = project.pending
    changes = {name: cursor.changes[name] for name in pending if name in cursor.changes}
    # The longest wait goes first, or a source that keeps changing would keep the first few files running.
    for name in sorted(pending, key=lambda name: changes[name].serial if name in changes else 0):
        if name in busy:
            continue
        attempt = _next_attempt(project, name, changes.get(name), runs)
        if attempt is None:
            changes[name] = _up_to_date(project, name, changes[name], runs)
        elif len(busy) + len(requests) < most_runs:
            serial += 1
            requests[name] = f"{name}:{project.inputs(name)}:{serial}"
            changes[name] = WatchedChange(
                project.inputs(name),
                project.contracts,
                requests[name],
                serial,
                attempt,
                content=project.content(name),
            )
        else:
            waiting += 1
    settled = "" if busy or requests or waiting else project.fingerprint
    return DueRuns(Cursor(serial, settled, changes), requests, waiting)


def runs_despite_fault(project: ProjectState, cursor: Cursor) -> DueRuns:
    """One run for each change that is shown as allowed and is not known to be unedited.

    It runs again once the fault is mended, as its inputs then differ from those on record.
    """
    serial, changes, requests = cursor.serial, dict(cursor.changes), {}
    for name, watched in cursor.changes.items():
        if watched.inputs and project.store.was_allowed(name) and not _is_unedited(project, name, watched):
            serial += 1
            requests[name] = f"{name}:fault:{serial}"
            changes[name] = WatchedChange("", "", requests[name], serial)
    return DueRuns(Cursor(serial, "", changes), requests, 0)


def _is_unedited(project: ProjectState, name: str, watched: WatchedChange) -> bool:
    try:
        return watched.content in ("", project.content(name))
    except CourtError:
        return False


def _next_attempt(project: ProjectState, name: str, watched: WatchedChange | None, runs: Runs) -> int | None:
    """The number of the attempt that is due, or None."""
    if watched is None or watched.inputs != project.inputs(name):
        return 1
    if watched.checked == project.fingerprint:
        return None
    recorded = _shown_answer(project, name, runs)
    if recorded and project.is_current(name, recorded):
        return None
    if watched.contracts != project.contracts:
        return 1
    # The answer has moved with the date, or else the run was cut short, as by a restart.
    due = recorded is not None or (watched.attempts > 0 and runs.is_over(watched.request))
    return watched.attempts + 1 if due and watched.attempts < MOST_ATTEMPTS else None


def _up_to_date(project: ProjectState, name: str, watched: WatchedChange, runs: Runs) -> WatchedChange:
    if watched.checked == project.fingerprint:
        return watched
    attempts = 0 if _shown_answer(project, name, runs) else watched.attempts
    return replace(watched, contracts=project.contracts, attempts=attempts, checked=project.fingerprint)


def _shown_answer(project: ProjectState, name: str, runs: Runs) -> RecordedAnswer | None:
    recorded = project.recorded_answer(name)
    return recorded if recorded and runs.was_shown(recorded) else None
