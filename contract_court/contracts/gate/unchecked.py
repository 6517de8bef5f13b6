"""The rule `unchecked`: one violation for each thing that could not be measured."""

from collections.abc import Iterator
from dataclasses import replace

from contract_court.blind_spots import BlindSpot, BlindSpotKind
from contract_court.contracts.results import Judgement, Rule, Violation
from contract_court.errors import MigrationError
from contract_court.negotiation.terms import abridged
from contract_court.simulation.results import Measurement, Status


def unchecked(measurement: Measurement) -> Iterator[Violation]:
    """A violation that names a blind spot can be waived. That of a sample names none."""
    for spot in blind_spots_of(measurement):
        if spot.kind is not BlindSpotKind.SAMPLE or measurement.sample is None:
            yield violation_of(spot)
    if measurement.sample is not None:
        message = "Only a sample of the rows was measured, and a sample can't show that a change is safe."
        yield Violation(Rule.UNCHECKED, message, "Run the check without --sample.")


def blind_spots_of(measurement: Measurement) -> tuple[BlindSpot, ...]:
    """The measurement's blind spots, with every unmeasured report behind at least one.

    A measurement that an earlier version stored lists none, so there each report is its own.
    """
    reports = {report.name for report in measurement.reports}
    spots = [
        replace(spot, reports=behind)
        for spot in measurement.blind_spots
        if (behind := tuple(name for name in spot.reports if name in reports)) or not spot.reports
    ]
    explained = {name for spot in spots for name in spot.reports}
    for report in measurement.reports:
        if report.has(Status.UNMEASURED) and report.name not in explained:
            reason = next(o.reason for o in report.outcomes if o.status is Status.UNMEASURED)
            spots.append(BlindSpot(BlindSpotKind.UNRUNNABLE_MODEL, report.name, reason, "", (report.name,)))
    return tuple(spots)


def violation_of(spot: BlindSpot) -> Violation:
    reach = (
        f"The change reaches {abridged(spot.reports)}, which could not be measured." if spot.reports else ""
    )
    message = f"{reach} {spot.reason}".strip()
    return Violation(Rule.UNCHECKED, message, spot.remedy, spot.subject, spot.reports, blind_spot=spot)


def unread(change: str, file: str, error: MigrationError, place: str) -> Judgement:
    """The judgement on a file that can't be read or applied. `place` is the file that the error is in."""
    reason = f"{place}:{error.line}" if error.line else place
    reason += f" can't be applied: {error.cause}"
    spot = BlindSpot(BlindSpotKind.UNREAD_MIGRATION, file, reason, error.remedy)
    violation = replace(violation_of(spot), file=place, line=error.line)
    return Judgement(change, file, (violation,), blind_spots=(spot,))
