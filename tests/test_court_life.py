"""One contract on the example, from the blocked migration to the retired column, with real dbt."""

import shutil
import subprocess
from decimal import Decimal

import duckdb
import pytest

from tests.support.cases import court_on, rules
from tests.support.dbt import dbt

STAGING = "models/staging/stg_subscriptions.sql"
REPORTS = ("mrr", "revenue_by_plan", "board_summary")


def run_sql(project, sql):
    with duckdb.connect(project / "warehouse.duckdb") as connection:
        return connection.execute(sql).fetchall()


def numbers(project):
    rows = {name: run_sql(project, f"FROM analytics.{name} ORDER BY ALL") for name in REPORTS}
    return {name: [[_cents(value) for value in row] for row in table] for name, table in rows.items()}


def _cents(value):
    return f"{value:.2f}" if isinstance(value, float | Decimal) else value


def dbt_run(project):
    """Not `build`, which would load the seeds again over the migrated tables."""
    dbt(project, "run", "--full-refresh")


@pytest.mark.slow
def test_the_life_of_a_contract(example):
    baseline = numbers(example)
    deployed = shutil.copytree(example / "target", example.parent / "deployed")
    migration, *others = sorted((example / "migrations").glob("*.sql"))
    for other in others:
        other.unlink()
    assert rules(court_on(example).check()) == {"no-contract", "silent-change"}

    case = court_on(example).negotiate(migration)
    settlement, terms = case.settlement, case.talks.terms
    start, end = terms.notice_days, terms.notice_days + terms.overlap_days
    assert (settlement.outcome, settlement.contract.plan.proven) == ("signed", True)
    assert rules(court_on(example, end).gate(case.measurement)) == {"no-overlap", "silent-change"}
    migration.unlink()

    assert court_on(example, start).check([settlement.expand]).allowed
    run_sql(example, settlement.expand.read_text())
    assert [drift.in_step for drift in court_on(example, start).drift()] == [True]
    assert "too-early" in rules(court_on(example, end - 1).check([settlement.retire]))

    original = (example / STAGING).read_bytes()
    (example / STAGING).write_bytes(original.replace(b"amount_cents", b"amount"))
    dbt_run(example)
    assert numbers(example) != baseline
    assert rules(court_on(example, start, state=deployed).check()) == {"silent-change"}

    (example / STAGING).write_bytes(original)
    subprocess.run(["git", "apply"], input=case.measurement.remedy.diff.encode(), cwd=example, check=True)
    dbt_run(example)
    assert numbers(example) == baseline
    assert court_on(example, start, state=deployed).check().allowed

    retired = court_on(example, end).check([settlement.retire])
    assert (retired.allowed, retired.warnings) == (True, ())
