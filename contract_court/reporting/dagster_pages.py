"""What each of Dagster's assets and checks shows. Counts are numbers, so that Dagster plots them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import singledispatch
from pathlib import Path

from contract_court.blind_spots import Caution
from contract_court.contracts.results import Drift, GateResult, Settlement, Survey
from contract_court.negotiation.transcript import Talks
from contract_court.reporting import answers, next_run, wording
from contract_court.reporting.blocks import Block, Code, Details, Diagram, Heading, Table, Text
from contract_court.reporting.documents.measurement import measurement_document
from contract_court.reporting.documents.sweep import sweep_document
from contract_court.reporting.documents.talks import talks_document
from contract_court.reporting.effects import describe_effects
from contract_court.reporting.gaps import Gap, cautions_of, coverage, gaps_of, grouped
from contract_court.reporting.heat import RANKING
from contract_court.reporting.markdown import to_markdown
from contract_court.reporting.moves import Move, moves, moves_of
from contract_court.reporting.phrases import count, listed, sentence, shortened
from contract_court.reporting.steps import plan_advice
from contract_court.simulation.results import (
    Baseline,
    Effect,
    Finding,
    Measurement,
    Outcome,
    PassResult,
    RehearsalResult,
    Status,
    StoredHistory,
    Verdict,
)


@dataclass(frozen=True)
class Markdown:
    text: str


Entry = str | int | float | Path | Table | Markdown | None
Page = dict[str, Entry]


@singledispatch
def stage_page(result: object) -> Page:
    """The page of a measuring stage. Each type of result registers its own."""
    raise TypeError(f"no page for {type(result).__name__}")


@stage_page.register
def _rehearsal_page(result: RehearsalResult) -> Page:
    tables = [
        (name, *("no table" if rows is None else f"{rows:,}" for rows in counts))
        for name, counts in result.tables.items()
    ]
    return {
        "effects": _effects(result.effects),
        "rehearsed on": result.rehearsed_on,
        "written tables": _table(["table", "rows before", "rows after"], tables),
        "applied first": listed(list(result.after), 12),
        "notes": " ".join(result.notes),
    }


def _effects(effects: Sequence[Effect]) -> str:
    return "; ".join(describe_effects(effects)) or "No existing row or column was seen to change."


@stage_page.register
def _baseline_page(baseline: Baseline) -> Page:
    return {
        "models built": len(baseline.rows),
        "from the cache": baseline.cached,
        "source rows": sum(baseline.source_rows.values()),
        "rows": _table(["table or model", "rows"], [*baseline.source_rows.items(), *baseline.rows.items()]),
        "already failing": _table(["model", "error"], list(baseline.failures.items())),
    }


@stage_page.register
def _pass_page(result: PassResult) -> Page:
    tally = Counter(outcome.status for outcome in result.outcomes.values())
    rows = [
        (name, outcome.status, f"because of {outcome.upstream}" if outcome.upstream else _why(outcome))
        for name, outcome in result.outcomes.items()
        if outcome.status is not Status.UNCHANGED
    ]
    return {
        "effects": _effects(result.effects),
        **{f"{status} models": tally[status] for status in Status if status is not Status.UNCHANGED},
        "models": _table(["model", "status", "why"], rows),
        "dbt tests": wording.describe_tests(result.tests),
        "stored history": _history(result.history),
        "patched models": listed(list(result.patches), 12),
    }


@stage_page.register
def _measurement_page(measurement: Measurement) -> Page:
    found = moves(measurement)
    rows = [(_subject(move), *move.totals, move.gist) for move in found]
    reports, remedy = measurement.reports, measurement.remedy
    return {
        "verdict": measurement.verdict.value,
        "headline": wording.headline(measurement),
        "not measured": _blind_spots(gaps_of(measurement)),
        "next": " ".join(map(str, wording.measuring_advice(measurement))),
        "cautions": _cautions(measurement.cautions),
        "moved numbers": _table(["report", "before", "after", "change"], rows),
        "stored history": _history(measurement.history),
        "failing tests": "; ".join(next_run.failing_tests(measurement)),
        "worst ratio": found[0].ratio if found else None,
        **{
            f"{status} reports": sum(report.has(status) for report in reports)
            for status in (Status.CHANGED, Status.BROKEN, Status.UNMEASURED)
        },
        "measured": coverage(measurement),
        "transpiled from": measurement.transpiled_from,
        "remedy": remedy.summary if remedy else None,
        "remedy as a diff": _code(remedy.diff, "diff") if remedy else None,
        "remedy for stored rows": " ".join(each.text for each in next_run.history_remedies(measurement)),
        "conversion": _code(measurement.conversion.sql, "sql") if measurement.conversion else None,
        "full result": _document(measurement_document(measurement, advise=False)),
    }


def talks_page(talks: Talks) -> Page:
    banner = answers.talks_banner(talks)
    needs = [
        (need.team, need.name, need.notice_days, need.overlap_days, answers.need_origin(need))
        for need in talks.parties
    ]
    return {
        "outcome": f"{banner.label}: {banner.text}",
        "notice days": talks.terms.notice_days if talks.terms else None,
        "overlap days": talks.terms.overlap_days if talks.terms else None,
        "rounds": len(answers.rounds(talks)),
        "needs": _table(["team", "reader", "notice", "overlap", "from"], needs),
        "way to a deal": " ".join(answers.escalation_words(talks)),
        "contradicts its stated intent": " ".join(map(sentence, talks.intent.contradictions)),
        "notes": " ".join(answers.talks_notes(talks)),
        "transcript": _document(talks_document(talks)),
    }


def settlement_page(settlement: Settlement, talks: Talks, contract_text: str) -> Page:
    contract = settlement.contract
    return {
        "outcome": settlement.outcome.value,
        "summary": answers.settlement_banner(settlement, talks).text,
        "version": contract.version if contract else None,
        "starts on": str(contract.starts_on or "") if contract else None,
        "ends on": str(contract.ends_on or "") if contract else None,
        "next": _advice(answers.settlement_steps(settlement)),
        "contract": _code(contract_text, "yaml"),
        "file": settlement.path,
        **settlement.plan_files,
    }


def gate_summary(answer: GateResult) -> str:
    banner = answers.gate_banner(answer)
    if answer.allowed:
        return sentence(f"Allowed: {banner.text}")
    reports = f" It affects {_reports(answer)}." if _reports(answer) else ""
    return sentence(f"Blocked by {listed(_rules(answer))}: {banner.text}") + reports


def next_step(answer: GateResult) -> str:
    return next((violation.remedy for violation in answer.violations if violation.remedy), "")


def failure_words(answer: GateResult) -> str:
    """What a blocked run ends on."""
    return f"{gate_summary(answer)} {next_step(answer)}".strip()


def gate_page(answer: GateResult) -> Page:
    """Dagster cuts a table's cells off and wraps plain text, so the next step is text, and comes first."""
    rows = [(violation.rule, answers.violation_words(violation)) for violation in answer.violations]
    return {
        "next step": next_step(answer),
        **{f"why: {rule}": " ".join(_causes(answer, rule)) for rule in _rules(answer)},
        "rules": ", ".join(_rules(answer)),
        "reports": _reports(answer),
        "until": _until(answer),
        "what to do": _table(["rule", "why, and what to do"], rows),
        "plan": _advice(advice for each in answer.judgements for advice in plan_advice(each.steps)),
        **_gate_notes(answer),
        "violations": len(answer.violations),
        "warnings": " ".join(map(sentence, answer.warnings)),
        "judged on": str(answer.today),
    }


def overview_summary(answer: GateResult) -> str:
    blocked = [judgement.change for judgement in answers.worst_first(answer) if not judgement.allowed]
    return f"Blocked: {listed(blocked, 8)}." if blocked else gate_summary(answer)


def overview_page(answer: GateResult) -> Page:
    rows = [
        (
            judgement.change,
            ", ".join(dict.fromkeys(found.rule for found in judgement.violations)) or "allowed",
            answers.judgement_fact(judgement) or " ".join(found.message for found in judgement.violations),
        )
        for judgement in answers.worst_first(answer)
    ]
    # As `check` counts: files. Their sequence counts only where it is all that is blocked.
    files = [judgement.allowed for judgement in answer.judgements if judgement.file]
    return {
        "blocked": files.count(False) or int(not answer.allowed),
        "allowed": files.count(True),
        "changes": _table(["change", "gate", "what it does"], rows),
        **_gate_notes(answer),
        "judged on": str(answer.today),
    }


def drift_summary(pairs: Sequence[Drift]) -> str:
    faults = [
        f"{pair.subject} could not be compared with {pair.successor}: {sentence(pair.reason)}"
        if pair.rows is None
        else f"{pair.subject} and {pair.successor} disagree in {count(pair.rows, 'row')}. "
        f"Backfill them, and mend what keeps them in step (contract {pair.contract})."
        for pair in pairs
        if not pair.in_step
    ]
    return " ".join(faults) or ("Every pair agrees." if pairs else "No column has a successor beside it yet.")


def drift_page(pairs: Sequence[Drift]) -> Page:
    rows = [(pair.contract, pair.subject, pair.successor, pair.reason or pair.rows) for pair in pairs]
    return {
        "rows that disagree": sum(pair.rows or 0 for pair in pairs),
        "columns": _table(["contract", "column", "successor", "rows that disagree"], rows),
    }


def survey_page(survey: Survey) -> Page:
    trials = survey.sweep.trials
    tally = Counter(trial.verdict for trial in trials)
    rows = [
        (f"{trial.table}.{trial.column}", trial.kind, ", ".join(trial.changed), ", ".join(trial.broken))
        for trial in trials
        if trial.changed or trial.broken
    ]
    return {
        "trials": len(trials),
        "not measured": _blind_spots(gaps_of(survey.sweep)),
        "measured": coverage(survey.sweep),
        **{f"{verdict} trials": tally[verdict] for verdict in Verdict},
        "ranking": RANKING,
        "worst first": _table(["column", "change", "silently changes", "breaks"], rows),
        "read by no report": ", ".join(survey.sweep.unread),
        "full result": _document(sweep_document(survey)),
    }


def _gate_notes(answer: GateResult) -> Page:
    judgements = answer.judgements
    measured = [judgement.measurement for judgement in judgements if judgement.measurement]
    waivers = dict.fromkeys(waiver for judgement in judgements for waiver in judgement.waivers)
    return {
        "failing tests": "; ".join(test for each in measured for test in next_run.failing_tests(each)),
        "stored history": _history([table for each in measured for table in each.history]),
        "waivers": " ".join(map(answers.waiver_words, waivers)),
        "not measured": _blind_spots(grouped(spot for each in judgements for spot in each.blind_spots)),
        "cautions": _cautions(caution for judgement in judgements for caution in judgement.cautions),
        "measured": " ".join(answers.gate_coverage(answer)),
    }


def _subject(move: Move) -> str:
    """In one cell that can wrap, because Dagster gives a table half the page."""
    column = f": {move.column}" if move.column not in (None, move.finding.name) else ""
    return f"{move.finding.name}{column} ({move.finding.team})"


def _reports(answer: GateResult) -> str:
    return listed(sorted({name for violation in answer.violations for name in violation.reports}), 12)


def _rules(answer: GateResult) -> list[str]:
    return list(dict.fromkeys(violation.rule.value for violation in answer.violations))


def _until(answer: GateResult) -> str:
    days = [violation.until for violation in answer.violations if violation.until]
    if len(days) == len(answer.violations):
        return str(max(days, default=""))
    return f"{max(days)} at the earliest; a date alone does not clear it" if days else "no date clears this"


def _why(outcome: Outcome) -> str:
    found = moves_of(Finding("", "", patched_pass=outcome))
    if found:
        return f"{found[0].column or ''} {found[0].predicate}".strip()
    return shortened(outcome.reason.partition("\n")[0], 300)


def _blind_spots(gaps: Sequence[Gap]) -> Table:
    rows = [(gap.title, f"{gap.reason} {gap.behind}".strip(), gap.remedy) for gap in gaps]
    return _table(["blind spot", "why", "to close it"], rows)


def _history(history: Sequence[StoredHistory]) -> str:
    return " ".join(
        map(sentence, [*next_run.history_facts(history), next_run.unstored_note(history)])
    ).strip()


def _cautions(cautions: Iterable[Caution]) -> Table:
    return _table(["about future rows"], [[caution] for caution in cautions_of(cautions)])


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> Table:
    return Table(header, [[str(cell) for cell in row] for row in rows])


def _causes(answer: GateResult, rule: str) -> list[str]:
    return [answers.violation_cause(violation) for violation in answer.violations if violation.rule == rule]


def _advice(steps: Iterable[wording.Advice]) -> Markdown | None:
    blocks = [block for step in steps for block in (Text(step.text), Code(step.command, "sh")) if block.text]
    return Markdown(to_markdown(blocks)) if blocks else None


def _document(blocks: Sequence[Block]) -> Markdown:
    return Markdown(to_markdown(list(_unfolded(blocks))))


def _unfolded(blocks: Sequence[Block]) -> Iterator[Block]:
    """Dagster's Markdown has no Mermaid, and drops the summary of a folded part."""
    for block in blocks:
        if isinstance(block, Details):
            inner = list(_unfolded(block.blocks))
            yield from [Heading(block.summary), *inner] if inner else []
        elif not isinstance(block, Diagram):
            yield block


def _code(text: str, language: str) -> Markdown | None:
    return Markdown(to_markdown([Code(text, language)])) if text else None
