"""Why models failed or went unmeasured: each root cause once, apart from the models that only follow it."""

from dataclasses import dataclass

from contract_court.reporting.phrases import listed, sentence, shortened
from contract_court.reporting.redaction import quotes_an_error
from contract_court.simulation.results import Finding, Measurement, Status


@dataclass(frozen=True)
class Fault:
    """A model that fails or is unmeasured for its own reason. `models` are all that share the fault."""

    finding: Finding
    reason: str
    models: tuple[str, ...]
    patched_only: bool = False

    @property
    def followers(self) -> tuple[str, ...]:
        return tuple(name for name in self.models if name != self.finding.name)

    @property
    def sentence(self) -> str:
        name = f"{self.finding.name} (patched pass)" if self.patched_only else self.finding.name
        downstream = f" Only downstream of it: {listed(self.followers)}." if self.followers else ""
        return f"{name}: {sentence(self.reason)}{downstream}"


def faults(measurement: Measurement, status: Status) -> list[Fault]:
    """The root causes among the models that are broken, or unmeasured, in either pass."""
    by_name = {finding.name: finding for finding in measurement.findings}
    outcomes = {
        name: finding.broken_pass if finding.broken_pass.status is status else finding.patched_pass
        for name, finding in by_name.items()
        if finding.has(status)
    }
    groups: dict[tuple[str, str], list[str]] = {}
    for name, outcome in outcomes.items():
        root = outcome.upstream if outcome.upstream in by_name else name
        reason = outcomes[root].reason if root in outcomes and status is Status.BROKEN else outcome.reason
        groups.setdefault((root, reason), []).append(name)
    found = []
    for (root, reason), names in groups.items():
        first = next((n for n in names if not set(by_name[n].parents) & set(names)), names[0])
        # Behind frozen SQL, a model can fail with an error of its own while its parent builds.
        has_own_error = root not in names and quotes_an_error(reason)
        patched_only = by_name[root if root in names else first].broken_pass.status is not status
        owner = by_name[first if has_own_error else root]
        found.append(Fault(owner, without_query(reason), tuple(names), patched_only))
    return found


def without_query(reason: str) -> str:
    """An engine quotes the compiled SQL after its message, with line numbers that the user's file lacks."""
    return shortened(" ".join(reason.split("\n\nLINE ")[0].split()), 600)


def is_outside_reader(finding: Finding) -> bool:
    """An exposure, a dbt function or a SQL file: a report that dbt doesn't build as a model."""
    return finding.id.startswith(("exposure.", "function.", "reader."))


def trouble(report: Finding) -> str:
    """In a few words, why a report has no numbers to show."""
    outcome = report.broken_pass if report.patched_pass.status is Status.UNCHANGED else report.patched_pass
    if outcome.status is Status.BROKEN:
        own = "fails to read its data" if is_outside_reader(report) else "its own SQL fails"
        return f"fails because {outcome.upstream} does" if outcome.upstream else own
    return "could not be compared"
