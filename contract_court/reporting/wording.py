"""The sentences that every view of a measurement shares."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from contract_court.reporting.blocks import Tone
from contract_court.reporting.faults import is_only_skipped, is_outside_reader
from contract_court.reporting.moves import moves, moves_of
from contract_court.reporting.next_run import history_facts, history_remedies, unstored_note
from contract_court.reporting.passes import differs, failing
from contract_court.reporting.phrases import agreeing, count, listed, percent, sentence
from contract_court.simulation.results import (
    Finding,
    Measurement,
    Status,
    TestRun,
    Verdict,
)

VERDICT_TONES = {
    Verdict.SILENT: Tone.CHANGED,
    Verdict.BREAKS: Tone.BAD,
    Verdict.INCONCLUSIVE: Tone.UNKNOWN,
    Verdict.SAFE: Tone.GOOD,
}
VERDICT_MEANINGS = {
    Verdict.SILENT: "A report builds without an error, and its contents change.",
    Verdict.BREAKS: "A model fails to build, or an outside reader to read its data.",
    Verdict.INCONCLUSIVE: "The change reaches a report that could not be compared.",
    Verdict.SAFE: "No model fails, and no report's contents change.",
}
STATUS_TONES = {
    Status.CHANGED: Tone.CHANGED,
    Status.BROKEN: Tone.BAD,
    Status.UNMEASURED: Tone.UNKNOWN,
    Status.UNCHANGED: Tone.QUIET,
}


@dataclass(frozen=True)
class Advice:
    """Something to do next, with the command that does it."""

    text: str
    command: str = ""

    def __str__(self) -> str:
        return f"{self.text} {self.command}".strip()


def waiver_advice(file: str) -> Advice:
    command = f"contract-court rule {shlex.quote(file)} --waive --by NAME --reason TEXT"
    return Advice("Or a person takes the risk, on the record:", command)


def ruling_advice(migration: str, text: str = "A person decides, with these options or --reject:") -> Advice:
    command = f"contract-court rule {shlex.quote(migration)} --by NAME --reason TEXT --notice N --overlap N"
    return Advice(text, command)


def measuring_advice(measurement: Measurement) -> list[Advice]:
    """What to do about unmeasured reports. Edits to the models have no file that could be waived."""
    if not any(report.has(Status.UNMEASURED) for report in measurement.reports):
        return []
    measure = Advice("Do what 'Not measured' says, and run this again.")
    return [measure, waiver_advice(measurement.file)] if measurement.file else [measure]


def title(measurement: Measurement) -> str:
    """A sequence is named `first..last`, and its `file` is only the last."""
    first, dots, last = measurement.change.partition("..")
    return f"{first} through {last}" if dots else measurement.file or measurement.change


def headline(measurement: Measurement) -> str:
    """The worst fact, and what makes it worse or better, in one line."""
    return "; ".join(headline_facts(measurement))


def headline_facts(measurement: Measurement) -> list[str]:
    match measurement.verdict:
        case Verdict.SILENT:
            facts = _silent_facts(measurement)
        case Verdict.BREAKS:
            facts = _breaking_facts(measurement)
        case Verdict.INCONCLUSIVE:
            names = [report.name for report in measurement.reports if report.has(Status.UNMEASURED)]
            which = listed(names) if len(names) < 3 else count(len(names), "report")
            facts = [f"{which} could not be measured, so this change can't be called safe"]
        case Verdict.SAFE:
            cautions = count(len(measurement.cautions), "caution") if measurement.cautions else ""
            facts = [*_safe_facts(measurement), cautions and f"{cautions} about future rows"]
    if measurement.sample is not None:
        facts.append(f"sampled at {percent(measurement.sample)} of the rows")
    return [fact for fact in facts if fact]


def _silent_facts(measurement: Measurement) -> list[str]:
    worst = moves(measurement)[0]
    diff = worst.finding.shown.diff
    same_rows = ""
    if diff and diff.rows_before == diff.rows_after:
        same_rows = f"the same {count(diff.rows_after, 'row')}"
        if worst.before is not None and diff.rows_after > 1:
            same_rows = f"totals of {same_rows}"
        if (changed := worst.finding.changed_rows) and diff.rows_after > 1:
            totals = "these are totals, and " if worst.before is not None else ""
            verb = agreeing(changed, "changes", "change")
            same_rows = f"{totals}{changed:,} of {count(diff.rows_after, 'row')} {verb}"
    if worst.finding.shown is worst.finding.next_run:
        stored = [f"the table {fact}" for fact in history_facts(measurement.history)[:1]]
        return [
            f"{worst.sentence} on dbt's next run",
            *stored,
            describe_tests(measurement.tests.get("next_run")),
        ]
    shown_pass = "patched_pass" if worst.finding.shown is worst.finding.patched_pass else "broken_pass"
    return [worst.sentence, same_rows, describe_tests(measurement.tests.get(shown_pass))]


def _breaking_facts(measurement: Measurement) -> list[str]:
    broken = [finding for finding in measurement.findings if finding.has(Status.BROKEN)]
    reports = [finding.name for finding in broken if finding.is_report]
    if all(map(is_only_skipped, broken)):
        tests = list(dict.fromkeys(test for finding in broken for test in finding.on_next_run.skipped_by))
        fails = agreeing(len(tests), "test {} now fails", "tests {} now fail").format(listed(tests, 3))
        return [
            f"dbt build would skip {listed(reports or [each.name for each in broken], 3)}",
            f"the {fails}",
        ]
    fact = failing(broken) + ("" if any(map(is_outside_reader, broken)) else " to build")
    if len(broken) == 1:
        fact = failure_words(broken[0])
    elif reports:
        fact += f", including the {agreeing(len(reports), 'report', 'reports')} {listed(reports, 3)}"
    if not any(Status.BROKEN in (each.broken_pass.status, each.patched_pass.status) for each in broken):
        return [fact, "only on dbt's next run, which starts from its stored tables"]
    restored = not differs(measurement, "next_run") and all(
        finding.patched_pass.status is Status.UNCHANGED for finding in measurement.findings
    )
    return [fact, "following the rename restores every number" if restored else ""]


def failure_words(finding: Finding) -> str:
    if is_only_skipped(finding):
        return f"{finding.name} is skipped by dbt build"
    return f"{finding.name} {'fails to read its data' if is_outside_reader(finding) else 'fails to build'}"


def _safe_facts(measurement: Measurement) -> list[str]:
    reached = sum(report.reached for report in measurement.reports)
    if reached:
        which = {1: "the one", 2: "both"}.get(reached, f"all {reached:,}")
        return ["no report changes", f"{which} downstream {agreeing(reached, 'keeps', 'keep')} every value"]
    return ["no report changes", "none is downstream of this change" if measurement.effects else ""]


def describe_tests(run: TestRun | None) -> str:
    """Claims `all` only when every test of the project ran and passed."""
    if run is None or not run.total:
        return ""
    if run.failed:
        verb = agreeing(len(run.failed), "fails", "fail")
        return f"{len(run.failed):,} of {count(run.total, 'dbt test')} {verb}"
    if run.passed == run.total:
        return "its one dbt test passes" if run.total == 1 else f"all {run.total:,} dbt tests pass"
    if not run.passed:
        return ""
    if run.blocked:
        return f"{run.passed:,} of {run.total:,} dbt tests pass, and {len(run.blocked):,} could not run"
    if run.already_failing:
        return f"no dbt test catches it ({run.passed:,} of {run.total:,} pass)"
    if run.passed == 1:
        return "the one dbt test on these models passes"
    return f"all {run.passed:,} dbt tests on these models pass"


def affected(measurement: Measurement) -> list[Finding]:
    """The reports that are not known to be unchanged: those that move first, worst first."""
    ranked = {move.finding.id: move.finding for move in moves(measurement)}
    for status in (Status.BROKEN, Status.UNMEASURED):
        ranked |= {report.id: report for report in measurement.reports if report.has(status)}
    return list(ranked.values())


def places(measurement: Measurement) -> list[tuple[str, str]]:
    """Each file and line where an affected model reads the change, with what it reads."""
    reads = (read for finding in measurement.findings if finding.affected for read in finding.references)
    return list(dict.fromkeys((f"{read.file}:{read.line}", read.subject) for read in reads))


def what_ifs(measurement: Measurement) -> list[str]:
    said = []
    for what_if in measurement.what_ifs:
        results = []
        for name, outcome in what_if.outcomes.items():
            if found := moves_of(Finding(name, name, patched_pass=outcome)):
                results.append(found[0].sentence)
            elif outcome.status is not Status.UNCHANGED:
                results.append(f"{name} is {outcome.status}")
        said.append(
            f"If {percent(what_if.share)} of the rows ({what_if.rows:,}) had {what_if.subject} = "
            f"{what_if.value}: {'; '.join(results) or 'no report would change'}."
        )
    return said


def caveats(measurement: Measurement) -> list[str]:
    """What the reader must know before trusting the numbers."""
    said = []
    if measurement.sample is not None:
        said.append(
            f"Sampled: only {percent(measurement.sample)} of the source's rows were read. "
            "Totals are the sample's, and a change to other rows is not seen"
        )
    if measurement.transpiled_from:
        said.append(
            f"The models were transpiled from {measurement.transpiled_from} to run on "
            f"{measurement.engine or 'this engine'}; the warehouse itself may behave differently"
        )
    if measurement.after:
        said.append(f"Measured on top of the pending {listed(measurement.after)}")
    if measurement.added_models:
        said.append(f"New since the deployed state, so not compared: {listed(measurement.added_models)}")
    if measurement.removed_models:
        said.append(f"Removed since the deployed state: {listed(measurement.removed_models)}")
    said += filter(None, [unstored_note(measurement.history), *measurement.notes])
    said += [f"{listed(names, 4)}: {note}" for note, names in _model_notes(measurement.findings).items()]
    return [sentence(caveat) for caveat in said]


def notes_of(finding: Finding) -> list[str]:
    return list(dict.fromkeys((*finding.notes, *(note for each in finding.outcomes for note in each.notes))))


def _model_notes(findings: Sequence[Finding]) -> dict[str, list[str]]:
    models: dict[str, list[str]] = {}
    for finding in findings:
        for note in notes_of(finding):
            models.setdefault(note, []).append(finding.name)
    return models


def next_steps(measurement: Measurement) -> list[Advice]:
    steps = measuring_advice(measurement)
    if measurement.remedy and measurement.remedy.proven and measurement.remedy.diff:
        when = "once the loader has synced" if measurement.landing else "with"
        steps.append(Advice(f"Ship the remedy {when} the migration; simulate --write-remedy FILE saves it."))
    if history_remedies(measurement):
        steps.append(Advice("Ship a remedy for the stored rows with the migration."))
    if teams := sorted({report.team for report in measurement.affected_reports}):
        whom = f"the {agreeing(len(teams), 'team', 'teams')} {listed(teams)}"
        command = f"contract-court negotiate {shlex.quote(measurement.file)}" if measurement.file else ""
        if command:
            steps.append(Advice(f"Agree on notice and an overlap with {whom}:", command))
        else:
            steps.append(Advice(f"Mend the models, or take the new numbers to {whom}."))
    elif measurement.verdict is Verdict.BREAKS:
        steps.append(Advice("No report depends on the broken models: mend or remove them."))
    return steps
