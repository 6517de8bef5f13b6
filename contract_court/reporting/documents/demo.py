"""The demo's three parts: the measurement, the talks and the gate."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from contract_court.contracts.results import Case, GateResult
from contract_court.negotiation.terms import days
from contract_court.reporting import answers, passes
from contract_court.reporting.blocks import Block, Code, Heading, Table, Text, Tone
from contract_court.reporting.documents import measurement as measured
from contract_court.reporting.effects import describe_effects
from contract_court.reporting.paths import shown_path
from contract_court.reporting.phrases import listed, sentence
from contract_court.simulation.results import Measurement


def demo_document(
    case: Case,
    answer: GateResult,
    materialised: Sequence[str],
    failed_checks: Sequence[str],
    page: Path | None,
) -> list[Block]:
    """`materialised` and `failed_checks` are what Dagster did. `page` is the case page, if it is kept."""
    gate = _gate(answer, materialised, failed_checks)
    return [*_measurement(case.measurement), *_deal(case), *gate, *_next(page)]


def _measurement(measurement: Measurement) -> list[Block]:
    blocks: list[Block] = [
        measured.banner(measurement),
        Heading(f"1. The measurement of {measurement.file}"),
        *(Text(sentence(effect)) for effect in describe_effects(measurement.effects)),
        Text(passes.summary(measurement)),
        measured.affected_table(measurement),
    ]
    if measurement.remedy and measurement.remedy.proven:
        lines = measurement.remedy.diff.splitlines()
        files = [line.removeprefix("+++ b/") for line in lines if line.startswith("+++ ")]
        edits = [
            line for line in lines if line.startswith(("+", "-")) and not line.startswith(("+++", "---"))
        ]
        blocks += [
            Text(f"A further pass proves that this fix to {listed(files)} restores them:"),
            Code("\n".join(edits), "diff"),
        ]
    return blocks


def _deal(case: Case) -> list[Block]:
    talks = case.talks
    needs = [[need.team, need.name, days(need.notice_days), days(need.overlap_days)] for need in talks.needs]
    return [
        Heading(f"2. The talks, between {talks.limits.owner} and an agent for each report"),
        Table(["team", "report", "needs notice of", "and an overlap of"], needs),
        answers.settlement_banner(case.settlement, talks),
    ]


def _gate(answer: GateResult, materialised: Sequence[str], failed_checks: Sequence[str]) -> list[Block]:
    banner = answers.gate_banner(answer)
    rows: list[list[str | Text]] = [
        [Text(violation.rule, Tone.BAD), sentence(violation.message)] for violation in answer.violations
    ]
    checks = f"; the check {listed(failed_checks)} failed" if failed_checks else ""
    outcome = f"Dagster materialised {len(materialised)} assets{checks}"
    if "deploy_gate" not in materialised:
        outcome += ", so deploy_gate did not run"
    return [
        Heading(f"3. The gate on {answer.today}"),
        Table(["", ""], rows),
        replace(banner, text=outcome),
    ]


def _next(page: Path | None) -> list[Block]:
    steps = [
        ["contract-court ui", "all of the example's migrations in Dagster"],
        ["contract-court init", "start on your own dbt project"],
        [shown_path(page), "this case as a page"]
        if page
        else ["contract-court demo --keep DIR", "keep the contract and the case page"],
    ]
    return [Heading("Next"), Table(["", ""], steps)]
