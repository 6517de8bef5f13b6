"""Why models failed or went unmeasured: each root cause once, apart from the models that only follow it."""

from dataclasses import dataclass

from contract_court.reporting.phrases import listed, sentence, shortened
from contract_court.reporting.redaction import quotes_an_error
from contract_court.simulation.results import Finding, Measurement, Outcome, Status


@dataclass(frozen=True)
class Fault:
    """A model that fails or is unmeasured for its own reason. `models` are all that share the fault.

    `only_in` names the pass, if the broken pass doesn't have the fault.
    """

    finding: Finding
    reason: str
    models: tuple[str, ...]
    only_in: str = ""

    @property
    def followers(self) -> tuple[str, ...]:
        return tuple(name for name in self.models if name != self.finding.name)

    @property
    def sentence(self) -> str:
        name = f"{self.finding.name} ({self.only_in})" if self.only_in else self.finding.name
        downstream = f" Only downstream of it: {listed(self.followers)}." if self.followers else ""
        return f"{name}: {sentence(self.reason)}{downstream}"


def faults(measurement: Measurement, status: Status) -> list[Fault]:
    """The root causes among the models with this status in any pass. Skipped ones have none."""
    by_name = {finding.name: finding for finding in measurement.findings}
    outcomes: dict[str, Outcome] = {}
    only_in: dict[str, str] = {}
    for name, finding in by_name.items():
        for label, outcome in zip(("", "patched pass", "next run"), finding.outcomes, strict=False):
            if outcome.status is status and not outcome.skipped_by and name not in outcomes:
                outcomes[name], only_in[name] = outcome, label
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
        owner = by_name[first if has_own_error else root]
        found.append(
            Fault(owner, without_query(reason), tuple(names), only_in[root if root in names else first])
        )
    return found


def without_query(reason: str) -> str:
    """An engine quotes the compiled SQL after its message, with line numbers that the user's file lacks."""
    return shortened(" ".join(reason.split("\n\nLINE ")[0].split()), 600)


def is_outside_reader(finding: Finding) -> bool:
    """An exposure, a dbt function or a SQL file: a report that dbt doesn't build as a model."""
    return finding.id.startswith(("exposure.", "function.", "reader."))


def is_only_skipped(finding: Finding) -> bool:
    """Whether it would build, but for a test that fails above it."""
    broken = [outcome for outcome in finding.outcomes if outcome.status is Status.BROKEN]
    return bool(broken) and all(outcome.skipped_by for outcome in broken)


def trouble(report: Finding) -> str:
    """In a few words, why a report has no numbers to show."""
    outcomes = (report.patched_pass, report.broken_pass, report.on_next_run)
    outcome = next((each for each in outcomes if each.status is Status.BROKEN), None)
    if outcome is None:
        return "could not be compared"
    if outcome.skipped_by:
        return f"skipped, because of the test {listed(outcome.skipped_by, 3)}"
    own = "fails to read its data" if is_outside_reader(report) else "its own SQL fails"
    return f"fails because {outcome.upstream} does" if outcome.upstream else own
