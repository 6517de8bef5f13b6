"""A measurement: the worst fact, who is affected, why, and what to do next."""

from collections.abc import Iterable, Iterator, Sequence

from contract_court.reporting import next_run, passes, wording
from contract_court.reporting.blocks import (
    Banner,
    Block,
    Bullets,
    Code,
    Diagram,
    Table,
    Text,
    Tone,
    folded,
    section,
)
from contract_court.reporting.effects import describe_change
from contract_court.reporting.faults import faults, trouble
from contract_court.reporting.gaps import cautions_of, coverage, gaps_of
from contract_court.reporting.mermaid import flowchart
from contract_court.reporting.moves import moves, moves_of
from contract_court.reporting.phrases import agreeing, count, listed, sentence
from contract_court.reporting.samples import sample_table
from contract_court.simulation.results import Finding, Measurement, Outcome, Status, Sweep

MOST_MOVES_IN_A_REPORT = 3


def measurement_document(measurement: Measurement, advise: bool = True) -> list[Block]:
    return [
        banner(measurement),
        *([Text(summary)] if (summary := passes.summary(measurement)) else []),
        *change(measurement),
        *impact(measurement),
        *details(measurement),
        *notes(measurement),
        *remedy(measurement),
        *section("Next", steps(wording.next_steps(measurement) if advise else ())),
    ]


def impact(measurement: Measurement) -> list[Block]:
    cautions = Bullets(cautions_of(measurement.cautions))
    return [
        *not_measured(measurement),
        *who_is_affected(measurement),
        *section(
            "Stored history after dbt's next run", [Bullets(next_run.history_facts(measurement.history))]
        ),
        *section("Cautions about future rows (no part of the verdict)", [cautions]),
    ]


def who_is_affected(measurement: Measurement) -> list[Block]:
    return section("Who is affected", [affected_table(measurement), *_others(measurement)])


def not_measured(result: Measurement | Sweep) -> list[Block]:
    return section("Not measured", [Bullets([gap.sentence for gap in gaps_of(result)])])


def details(measurement: Measurement) -> list[Block]:
    return [
        *section("Root errors", [Bullets([fault.sentence for fault in faults(measurement, Status.BROKEN)])]),
        *section(
            "Where the change is read", [Table(["file and line", "reads"], wording.places(measurement))]
        ),
        *_samples(measurement),
        *folded("dbt tests that now fail", [Bullets(next_run.failing_tests(measurement))]),
        *folded("Lineage", [Diagram(flowchart(measurement))], essential=False),
        *section("What if (no part of the verdict)", [Bullets(wording.what_ifs(measurement))]),
    ]


def notes(measurement: Measurement, more: Sequence[str] = ()) -> list[Block]:
    return section("Notes", [Bullets([*wording.caveats(measurement), *more])])


def banner(measurement: Measurement) -> Banner:
    verdict = measurement.verdict
    return Banner(verdict, wording.VERDICT_TONES[verdict], wording.headline(measurement))


def change(measurement: Measurement) -> list[Block]:
    effects = describe_change(measurement)
    return section(
        f"Change: {wording.title(measurement)}", [Bullets(effects), Text(coverage(measurement), Tone.QUIET)]
    )


def remedy(measurement: Measurement) -> list[Block]:
    found = measurement.remedy
    blocks: list[Block] = []
    for each in next_run.history_remedies(measurement):
        blocks += section(f"{each.title}, proven by a further pass", [Text(each.text), Code(each.sql, "sql")])
    if found is None:
        return blocks
    title = "Remedy, proven by a further pass" if found.proven else "No proven remedy"
    return blocks + section(title, [Text(sentence(found.summary)), Code(found.diff, "diff")])


def steps(advice: Iterable[wording.Advice]) -> Iterator[Block]:
    for step in advice:
        yield Text(step.text)
        yield Code(step.command, "sh")


def affected_table(measurement: Measurement) -> Table:
    """Reports that are only unmeasured get no row: they are listed under their cause."""
    shown = passes.shown(measurement)
    reports = [report for report in wording.affected(measurement) if report.affected]
    rows: list[list[str | Text]] = []
    for report in reports:
        outcomes = [passes.outcome_in(report, name) for name in shown]
        lead: list[str | Text] = [report.team, report.name, *map(_status, outcomes)]
        for fact in _facts(report):
            rows.append([*lead, fact])
            lead = [""] * len(lead)
    titles = [passes.NAMES[name] for name in shown] if len(shown) > 1 else ["status"]
    return Table(["team", "report", *titles, "what happens"], rows)


def _status(outcome: Outcome) -> Text:
    return Text(outcome.status, wording.STATUS_TONES[outcome.status])


def _facts(report: Finding) -> list[str]:
    found = moves_of(report)
    facts = []
    for move in found[:MOST_MOVES_IN_A_REPORT]:
        before, after = move.totals
        totals = f"{before} -> {after}, " if before and after and before != after else ""
        facts.append(f"{move.column}: {totals}{move.gist}" if move.column else move.gist)
    if rest := [move.column or move.gist for move in found[MOST_MOVES_IN_A_REPORT:]]:
        facts.append(f"also {listed(rest, 4)}")
    if report.next_run and report.next_run is not report.shown:
        # Stored rows can make the next run's numbers differ from a rebuild's, too.
        later = [move.sentence for move in moves_of(Finding("", report.name, patched_pass=report.next_run))]
        facts += [f"next run: {fact}" for fact in later[:1] if fact not in [move.sentence for move in found]]
    return facts or [trouble(report)]


def _others(measurement: Measurement) -> Iterator[Block]:
    reports = wording.affected(measurement)
    if exposures := sorted({name for report in measurement.affected_reports for name in report.exposures}):
        yield Text(f"Shown in the {agreeing(len(exposures), 'exposure', 'exposures')} {listed(exposures)}.")
    inner = [
        model.name for model in measurement.findings if model.has(Status.CHANGED) and not model.is_report
    ]
    if inner:
        yield Text(f"Changed, but not reports: {listed(inner)}.", Tone.QUIET)
    if measurement.affected_reports and (steady := len(measurement.reports) - len(reports)):
        yield Text(f"{count(steady, 'other report')} {agreeing(steady, 'is', 'are')} unchanged.", Tone.QUIET)


def _samples(measurement: Measurement) -> list[Block]:
    for move in moves(measurement):
        if samples := sample_table(move.finding.shown.diff):
            rows: list[list[str | Text]] = [[Text(row.side, Tone.QUIET), *row.cells] for row in samples.rows]
            return folded(f"Sample rows of {move.finding.name}", [Table(["row", *samples.columns], rows)])
    return []
