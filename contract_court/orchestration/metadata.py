"""What each stage's page shows. Counts are numbers, so that Dagster plots them across runs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import dagster as dg

from contract_court.contracts.results import Drift, GateResult, Settlement, Survey
from contract_court.negotiation.transcript import Talks
from contract_court.orchestration.redaction import shown
from contract_court.reporting import answers, wording
from contract_court.reporting.blocks import Block, Code
from contract_court.reporting.effects import describe_effects
from contract_court.reporting.markdown import to_markdown
from contract_court.reporting.moves import Move, moves, moves_of
from contract_court.reporting.phrases import count, listed, sentence, shortened
from contract_court.reporting.render import render
from contract_court.simulation.results import (
    Baseline,
    Finding,
    Measurement,
    Outcome,
    PassResult,
    Status,
    Verdict,
)

Entry = str | int | float | dg.MetadataValue[Any]
Metadata = dict[str, Entry]

MOST_ROWS = 50


def of_baseline(baseline: Baseline) -> Metadata:
    return _present(
        {
            "models built": len(baseline.rows),
            "from the cache": baseline.cached,
            "source rows": sum(baseline.source_rows.values()),
            "rows": _table(
                ["table or model", "rows"], [*baseline.source_rows.items(), *baseline.rows.items()]
            ),
            "already failing": _table(["model", "error"], list(baseline.failures.items())),
        }
    )


def of_pass(result: PassResult) -> Metadata:
    tally = Counter(outcome.status for outcome in result.outcomes.values())
    rows = [
        (name, outcome.status, f"because of {outcome.upstream}" if outcome.upstream else _why(outcome))
        for name, outcome in result.outcomes.items()
        if outcome.status is not Status.UNCHANGED
    ]
    return _present(
        {
            "effects": "; ".join(describe_effects(result.effects)) or "No source table changes.",
            **{f"{status} models": tally[status] for status in Status if status is not Status.UNCHANGED},
            "models": _table(["model", "status", "why"], rows),
            "dbt tests": wording.describe_tests(result.tests),
            "patched models": listed(list(result.patches), 12),
        }
    )


def of_measurement(measurement: Measurement, page: Path) -> Metadata:
    found = moves(measurement)
    rows = [(_subject(move), *move.totals, move.gist) for move in found]
    reports, remedy = measurement.reports, measurement.remedy
    return _present(
        {
            "verdict": measurement.verdict.value,
            "headline": wording.headline(measurement),
            "moved numbers": _table(["report", "before", "after", "change"], rows),
            "worst ratio": found[0].ratio if found else None,
            **{
                f"{status} reports": sum(report.has(status) for report in reports)
                for status in (Status.CHANGED, Status.BROKEN, Status.UNMEASURED)
            },
            "remedy": remedy.summary if remedy else None,
            "remedy as a diff": _markdown(Code(remedy.diff, "diff")) if remedy and remedy.diff else None,
            "full result": dg.MetadataValue.md(render(measurement, "markdown", advise=False)),
            "case page": dg.MetadataValue.path(page),
        }
    )


def of_talks(talks: Talks) -> Metadata:
    banner = answers.talks_banner(talks)
    needs = [
        (need.team, need.name, need.notice_days, need.overlap_days, answers.need_origin(need))
        for need in talks.parties
    ]
    return _present(
        {
            "outcome": f"{banner.label}: {banner.text}",
            "notice days": talks.terms.notice_days if talks.terms else None,
            "overlap days": talks.terms.overlap_days if talks.terms else None,
            "rounds": len(answers.rounds(talks)),
            "needs": _table(["team", "reader", "notice", "overlap", "from"], needs),
            "way to a deal": " ".join(answers.escalation_words(talks)),
            "contradicts its stated intent": " ".join(map(sentence, talks.intent.contradictions)),
            "notes": " ".join(answers.talks_notes(talks)),
            "transcript": dg.MetadataValue.md(render(talks, "markdown")),
        }
    )


def of_settlement(settlement: Settlement, talks: Talks) -> Metadata:
    contract = settlement.contract
    files = {"file": settlement.path, **settlement.plan_files}
    text = settlement.path.read_text(encoding="utf-8") if settlement.path else ""
    return _present(
        {
            "outcome": settlement.outcome.value,
            "summary": answers.settlement_banner(settlement, talks).text,
            "version": contract.version if contract else None,
            "starts on": str(contract.starts_on or "") if contract else None,
            "ends on": str(contract.ends_on or "") if contract else None,
            "next": " ".join(
                f"{step.text} {step.command}".strip() for step in answers.settlement_steps(settlement)
            ),
            "contract": _markdown(Code(shown(text), "yaml")) if text else None,
            **{label: dg.MetadataValue.path(path) for label, path in files.items() if path},
        }
    )


def gate_summary(answer: GateResult) -> str:
    banner = answers.gate_banner(answer)
    if answer.allowed:
        return sentence(f"Allowed: {banner.text}")
    reports = f" It affects {_reports(answer)}." if _reports(answer) else ""
    return sentence(f"Blocked by {listed(_rules(answer))}: {banner.text}") + reports


def of_gate(answer: GateResult) -> Metadata:
    rows = [(violation.rule, answers.violation_words(violation)) for violation in answer.violations]
    return _present(
        {
            "rules": ", ".join(_rules(answer)),
            "reports": _reports(answer),
            "until": _until(answer),
            "what to do": _table(["rule", "why, and what to do"], rows),
            "violations": len(answer.violations),
            "warnings": " ".join(map(sentence, answer.warnings)),
            "judged on": str(answer.today),
        }
    )


def overview_summary(answer: GateResult) -> str:
    blocked = [judgement.change for judgement in answers.worst_first(answer) if not judgement.allowed]
    return f"Blocked: {listed(blocked, 8)}." if blocked else gate_summary(answer)


def of_overview(answer: GateResult) -> Metadata:
    rows = [
        (
            judgement.change,
            ", ".join(dict.fromkeys(found.rule for found in judgement.violations)) or "allowed",
            answers.judgement_fact(judgement) or " ".join(found.message for found in judgement.violations),
        )
        for judgement in answers.worst_first(answer)
    ]
    allowed = sum(judgement.allowed for judgement in answer.judgements)
    return _present(
        {
            "blocked": len(rows) - allowed,
            "allowed": allowed,
            "changes": _table(["change", "gate", "what it does"], rows),
            "judged on": str(answer.today),
        }
    )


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


def of_drift(pairs: Sequence[Drift]) -> Metadata:
    rows = [(pair.contract, pair.subject, pair.successor, pair.reason or pair.rows) for pair in pairs]
    return _present(
        {
            "rows that disagree": sum(pair.rows or 0 for pair in pairs),
            "columns": _table(["contract", "column", "successor", "rows that disagree"], rows),
        }
    )


def of_survey(survey: Survey, page: Path) -> Metadata:
    trials = survey.sweep.trials
    tally = Counter(trial.verdict for trial in trials)
    rows = [
        (f"{trial.table}.{trial.column}", trial.kind, listed(trial.changed, 4), listed(trial.broken, 4))
        for trial in trials
        if trial.changed or trial.broken
    ]
    return _present(
        {
            "trials": len(trials),
            **{f"{verdict} trials": tally[verdict] for verdict in Verdict},
            "worst first": _table(["column", "change", "silently changes", "breaks"], rows),
            "read by no report": listed(survey.sweep.unread, 30),
            "full result": dg.MetadataValue.md(render(survey, "markdown")),
            "heat map": dg.MetadataValue.path(page),
        }
    )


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


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> dg.TableMetadataValue | None:
    if not rows:
        return None
    records = [dg.TableRecord(dict(zip(header, map(str, row), strict=True))) for row in rows[:MOST_ROWS]]
    if len(rows) > MOST_ROWS:
        records.append(
            dg.TableRecord(dict.fromkeys(header, "") | {header[0]: f"and {len(rows) - MOST_ROWS:,} more"})
        )
    return dg.MetadataValue.table(records, dg.TableSchema([dg.TableColumn(name) for name in header]))


def _markdown(*blocks: Block) -> dg.MarkdownMetadataValue:
    return dg.MetadataValue.md(to_markdown(blocks))


def _present(entries: Mapping[str, Entry | None]) -> Metadata:
    """Rows with nothing to say are left off the page."""
    return {label: entry for label, entry in entries.items() if entry is not None and entry != ""}
