"""The example's stories, and our statuses for them against real dbt's."""

import json
from collections import Counter

import duckdb
import pytest

from contract_court.court import Court
from contract_court.simulation.results import Status
from tests.support.dbt import dbt

VERDICTS = {
    "001_amount_in_dollars": "silent",
    "002_rename_country": "breaks",
    "003_drop_ticket_priority": "breaks",
    "004_storage_as_integer": "silent",
    "005_add_trial_days": "safe",
    "006_purge_card_bin": "breaks",
    "007_backfill_refund_currency": "silent",
}
BUILT = ("model", "snapshot")
# The seeds would undo the migration.
BUILD = ("build", "--exclude-resource-type", "seed")
# What a reviewer in a hurry would write.
HURRIED_FIXES = {
    "001_amount_in_dollars": ("stg_subscriptions", "amount_cents", "amount"),
    "002_rename_country": ("stg_customers", "country,", "country_code as country,"),
}


def results_of(project, *command):
    dbt(project, *command, check=False)
    results = json.loads((project / "target/run_results.json").read_text())
    assert results["args"]["invocation_command"].startswith(f"dbt {' '.join(command)} --profiles-dir")
    return {result["unique_id"]: result["status"] for result in results["results"]}


def rows_of(project, model):
    with duckdb.connect(project / "warehouse.duckdb", read_only=True) as warehouse:
        return Counter(warehouse.sql(f"from analytics.{model}").fetchall())


def statuses_by_dbt(results, project, baseline):
    statuses = {}
    for node, result in results.items():
        kind, _, name, *_ = node.split(".")
        if kind in BUILT and result != "success":
            statuses[name] = Status.BROKEN
        elif kind in BUILT:
            same = rows_of(project, name) == rows_of(baseline, name)
            statuses[name] = Status.UNCHANGED if same else Status.CHANGED
    return statuses


def measure_then_apply(project, story):
    migration = project / "migrations" / f"{story}.sql"
    measurement = Court.open(project).simulate(migration)
    with duckdb.connect(project / "warehouse.duckdb") as warehouse:
        warehouse.execute(migration.read_text())
    return measurement


@pytest.mark.slow
@pytest.mark.parametrize("story", VERDICTS)
def test_each_story_gets_the_statuses_that_real_dbt_gives(story, example, built_example):
    measurement = measure_then_apply(example, story)

    real = statuses_by_dbt(results_of(example, *BUILD), example, built_example)
    assert {finding.name: finding.on_next_run.status for finding in measurement.findings} == real

    if any(history.extra_rows for history in measurement.history):
        real = statuses_by_dbt(results_of(example, *BUILD, "--full-refresh"), example, built_example)
    assert {finding.name: finding.broken_pass.status for finding in measurement.findings} == real

    if story in HURRIED_FIXES:
        model, old, new = HURRIED_FIXES[story]
        file = example / "models/staging" / f"{model}.sql"
        file.write_text(file.read_text().replace(old, new))
        results = results_of(example, *BUILD)
        real = statuses_by_dbt(results, example, built_example)
        assert [status for node, status in results.items() if node.startswith("test.")] == ["pass"] * 21
    assert {finding.name: finding.patched_pass.status for finding in measurement.findings} == real
    assert measurement.verdict == VERDICTS[story]


def test_the_first_story_crashes_four_models_and_then_hides_a_hundredfold_error(example):
    measurement = Court.open(example).simulate(example / "migrations/001_amount_in_dollars.sql")
    findings = {finding.name: finding for finding in measurement.findings}

    red = {name for name, finding in findings.items() if finding.broken_pass.status is Status.BROKEN}
    assert red == {"stg_subscriptions", "mrr", "revenue_by_plan", "board_summary"}
    assert all(findings[name].patched_pass.rows == findings[name].rows_before for name in red)
    assert [(column.name, column.ratio) for column in findings["mrr"].patched_pass.diff.columns] == [
        ("mrr", 0.01)
    ]
    assert not findings["cash_collected"].affected


def test_the_seventh_story_doubles_the_refunds_though_a_rebuild_gives_the_old_ones(example):
    measurement = Court.open(example).simulate(example / "migrations/007_backfill_refund_currency.sql")
    (report,) = measurement.affected_reports

    assert (report.name, report.broken_pass.status) == ("refunds_by_month", Status.UNCHANGED)
    assert {column.name: column.ratio for column in report.on_next_run.diff.columns} == pytest.approx(
        {"refunds": 2, "refunded": 2}
    )
    assert (measurement.full_refresh.models, measurement.full_refresh.lost) == (("stg_refunds",), ())


def test_the_migrations_apply_one_after_another(example):
    simulator = Court.open(example).simulator
    changes = [simulator.read(path) for path in simulator.history().pending]

    assert [change.name for change in changes] == list(VERDICTS)
    assert len({effect.table for effect in simulator.measure(*changes).effects}) == len(VERDICTS)


@pytest.mark.parametrize("today", ["2020-01-01", "2040-06-30"])
def test_the_urgent_story_escalates_on_any_day(example, today):
    case = Court.open(example, today=today).negotiate(example / "migrations/006_purge_card_bin.sql")

    assert case.settlement.outcome == "escalated"
    assert "card_declines" in case.talks.escalation.blockers
