"""The broken pass, the patched pass and the next run: which are worth showing, and how each ends."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from contract_court.reporting.faults import is_outside_reader
from contract_court.reporting.phrases import agreeing, count, listed
from contract_court.simulation.results import Finding, Measurement, Outcome, Status

Pass = Literal["broken_pass", "patched_pass", "next_run"]

NAMES: dict[Pass, str] = {
    "broken_pass": "broken pass",
    "patched_pass": "patched pass",
    "next_run": "next run",
}
LEADS: dict[Pass, str] = {
    "broken_pass": "As the models stand",
    "patched_pass": "With the rename followed",
    "next_run": "On dbt's next ordinary build",
}
MEANINGS: dict[Pass, str] = {
    "broken_pass": "The models as they stand, rebuilt on the migrated data. Reports are in bold.",
    "patched_pass": "After the hurried fix: each reference follows the rename, and nothing else changes.",
    "next_run": "dbt's next ordinary build, on top of its stored tables and with its tests.",
}


def outcome_in(finding: Finding, name: Pass) -> Outcome:
    if name == "next_run":
        return finding.on_next_run
    return finding.broken_pass if name == "broken_pass" else finding.patched_pass


def differs(measurement: Measurement, name: Pass) -> bool:
    """Whether any model has another status in this pass than in the broken one."""
    return any(outcome_in(each, name).status is not each.broken_pass.status for each in measurement.findings)


def shown(measurement: Measurement) -> list[Pass]:
    return [name for name in NAMES if name == "broken_pass" or differs(measurement, name)]


def summary(measurement: Measurement) -> str:
    """How the passes relate, where they differ."""
    said = [f"{LEADS[name]} ({NAMES[name]}), {tally(measurement, name)}." for name in shown(measurement)]
    return " ".join(said) if len(said) > 1 else ""


def tally(measurement: Measurement, name: Pass) -> str:
    """One pass in a few words: `4 models fail`, `all build and 3 reports change`."""
    outcomes = [(finding, outcome_in(finding, name)) for finding in measurement.findings]
    broken = [finding for finding, each in outcomes if each.status is Status.BROKEN and not each.skipped_by]
    skipped = sum(bool(each.skipped_by) for _, each in outcomes)
    changed = sum(each.status is Status.CHANGED and finding.is_report for finding, each in outcomes)
    unmeasured = [finding for finding, each in outcomes if each.status is Status.UNMEASURED]
    parts = [failing(broken)] if broken else []
    if skipped:
        parts.append(f"{count(skipped, 'model')} {agreeing(skipped, 'is', 'are')} skipped")
    if not (parts or unmeasured):
        parts.append("all build")
    if changed:
        parts.append(f"{count(changed, 'report')} {agreeing(changed, 'changes', 'change')}")
    if unmeasured:
        parts.append(f"{_counted(unmeasured)} can't be measured")
    elif not (broken or skipped or changed):
        parts.append("no report changes")
    return listed(parts)


def failing(broken: Sequence[Finding]) -> str:
    return f"{_counted(broken)} {agreeing(len(broken), 'fails', 'fail')}"


def _counted(findings: Sequence[Finding]) -> str:
    """`2 models and 1 outside reader`."""
    nouns = Counter("outside reader" if is_outside_reader(finding) else "model" for finding in findings)
    return listed([count(amount, noun) for noun, amount in sorted(nouns.items())])
