"""What Contract Court says of a migration. No other file of the trial imports it."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from unittest.mock import patch

from contract_court import Court, CourtError, Status


@dataclass(frozen=True)
class Answer:
    """`verdict` may also be `error` or `crash`. `statuses` has what is not `unchanged` in the next run."""

    verdict: str
    statuses: dict[str, str] = field(default_factory=dict)
    detail: str = ""


def open_court(project: Path, scratch_url: str | None, without: str | None) -> Court:
    if without == "rehearsal":
        return Court.open(project, cache=False, engine="duckdb")
    return Court.open(project, cache=False, scratch_url=scratch_url)


@contextmanager
def as_if_large() -> Iterator[None]:
    """DuckDB's sandbox takes the shortcuts that it otherwise keeps for large tables."""
    with (
        patch("contract_court.engines.duck.shortcuts.LEAST_ROWS", 0),
        patch("contract_court.engines.sources.with_files.LEAST_CELLS", 0),
    ):
        yield


def ask(court: Court, migration: Path, without: str | None) -> Answer:
    try:
        measurement = court.simulate(migration)
    except CourtError as error:
        return Answer("error", detail=str(error))
    except Exception:  # noqa: BLE001  A crash is a result of the trial.
        return Answer("crash", detail=traceback.format_exc())
    if without == "next-run":
        findings = tuple(replace(finding, next_run=None) for finding in measurement.findings)
        measurement = replace(measurement, findings=findings)
    statuses = {
        finding.name: finding.on_next_run.status.value
        for finding in measurement.reports
        if finding.on_next_run.status is not Status.UNCHANGED
    }
    reasons = [f"{spot.kind}: {spot.reason}" for spot in measurement.blind_spots]
    reasons += [
        each.reason for f in measurement.findings for each in f.outcomes if each.status is Status.BROKEN
    ]
    return Answer(measurement.verdict.value, statuses, "\n".join(dict.fromkeys(reasons)))
