from pathlib import Path

import dagster as dg
import duckdb
import pytest

from contract_court.court import Court
from contract_court.orchestration.overview import IN_STEP, NOTHING_BLOCKED
from tests.support.dagster_runs import QUIET, RENAME, SAFE, SILENT, materialised, values


@pytest.mark.slow
def test_the_check_stays_red_after_a_later_change_passes_until_none_is_blocked(deployment):
    deployment.keep_only(RENAME, SAFE)
    assert deployment.run(SAFE).success

    check = deployment.overview()[NOTHING_BLOCKED]
    assert not check.passed
    assert RENAME in check.description
    assert (values(check.metadata)["blocked"], values(check.metadata)["allowed"]) == (1, 1)

    deployment.keep_only(SAFE)
    assert deployment.overview()[NOTHING_BLOCKED].passed


def test_the_check_is_red_when_nothing_can_be_checked(deployment):
    deployment.keep_only(SAFE)
    (deployment.project / "target/manifest.json").unlink()

    check = deployment.overview()[NOTHING_BLOCKED]

    assert not check.passed
    assert "dbt" in check.description


def test_the_drift_check_fails_when_a_column_and_its_successor_disagree(deployment):
    case = Court.open(deployment.project).negotiate(deployment.migrations / f"{SILENT}.sql")
    deployment.keep_only()
    with duckdb.connect(deployment.project / "warehouse.duckdb") as warehouse:
        warehouse.execute(case.settlement.expand.read_text())
    assert deployment.overview()[IN_STEP].passed

    with duckdb.connect(deployment.project / "warehouse.duckdb") as warehouse:
        warehouse.execute("update raw.subscriptions set amount_cents = 1 where subscription_id in (101, 102)")
    check = deployment.overview()[IN_STEP]

    assert not check.passed
    assert values(check.metadata)["rows that disagree"] == 2
    assert "raw.subscriptions.amount_cents" in check.description


def test_the_sweep_ranks_the_columns_of_the_tables_that_it_is_given(deployment):
    result = deployment.definitions.get_implicit_global_asset_job_def().execute_in_process(
        {**QUIET, "ops": {"sweep": {"config": {"tables": ["raw.plans"]}}}},
        deployment.instance,
        asset_selection=[dg.AssetKey("sweep")],
    )

    page = materialised(result)["sweep"]
    assert {row.data["column"] for row in page["worst first"].records} == {
        "raw.plans.plan_id",
        "raw.plans.plan_name",
        "raw.plans.updated_at",
    }
    assert "raw.plans.max_seats" in page["read by no report"]
    assert "plan_name" in Path(page["heat map"]).read_text()
