"""Why models failed or went unmeasured: each root cause once, apart from the models that only follow it."""

from dataclasses import dataclass

from contract_court.reporting.phrases import listed, sentence, shortened
from contract_court.simulation.results import Finding, Measurement, Outcome, Status


@dataclass(frozen=True)
class Fault:
    """A model that fails or is unmeasured for its own reason, and those that only follow it."""

    finding: Finding
    reason: str
    followers: tuple[str, ...]
    patched_only: bool = False

    @property
    def sentence(self) -> str:
        name = f"{self.finding.name} (patched pass)" if self.patched_only else self.finding.name
        downstream = f" Only downstream of it: {listed(self.followers)}." if self.followers else ""
        return f"{name}: {sentence(self.reason)}{downstream}"


def faults(measurement: Measurement, status: Status) -> list[Fault]:
    """The root causes among the models that are broken, or unmeasured, in either pass."""
    by_name = {finding.name: finding for finding in measurement.findings}
    groups: dict[str, list[tuple[Finding, Outcome]]] = {}
    for finding in measurement.findings:
        outcome = finding.broken_pass if finding.broken_pass.status is status else finding.patched_pass
        if outcome.status is status:
            root = outcome.upstream if outcome.upstream in by_name else finding.name
            groups.setdefault(root, []).append((finding, outcome))
    found = []
    for root, members in groups.items():
        # A root may build and yet put its readers in doubt, as frozen SQL does. They then give the reason.
        evidence_reader, outcome = next((member for member in members if member[0].name == root), members[0])
        followers = tuple(finding.name for finding, _ in members if finding.name != root)
        patched_only = evidence_reader.broken_pass.status is not status
        found.append(Fault(by_name[root], _without_query(outcome.reason), followers, patched_only))
    return found


def _without_query(reason: str) -> str:
    """An engine quotes the compiled SQL after its message, with line numbers that the user's file lacks."""
    return shortened(" ".join(reason.split("\n\nLINE ")[0].split()), 600)


def trouble(report: Finding) -> str:
    """In a few words, why a report has no numbers to show."""
    outcome = report.broken_pass if report.patched_pass.status is Status.UNCHANGED else report.patched_pass
    if outcome.status is Status.BROKEN:
        return f"fails because {outcome.upstream} does" if outcome.upstream else "its own SQL fails"
    return "could not be compared"
