"""Dagster's real UI, started with `dagster dev` in a checkout where the example is not built yet."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from contract_court.orchestration.example import copy_example
from tests.support.browser import browser  # noqa: F401
from tests.support.dagster_runs import SILENT
from tests.support.dagster_server import PATIENCE_SECONDS, ask, serving, wait_until

pytestmark = pytest.mark.browser

ROOT = Path(__file__).parents[2]
RUNS = '{runsOrError(filter: {pipelineName: "judge_change"}) {... on Runs {results {status}}}}'
EDIT = "ops: {negotiation_transcript: {config: {teams: {finance: {overlap_days: 55}}}}}"


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "checkout"
    shutil.copytree(ROOT / "contract_court", folder / "contract_court")
    for name in ("workspace.yaml", "dagster.yaml"):
        shutil.copy(ROOT / name, folder)
    for migration in (copy_example(folder / "dbt_project") / "migrations").iterdir():
        if migration.stem != SILENT:
            migration.unlink()
    return folder


@pytest.fixture
def page(browser):  # noqa: F811
    page = browser.new_page(viewport={"width": 1600, "height": 1000})
    page.set_default_timeout(PATIENCE_SECONDS * 1000)
    page.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda route: route.abort())
    yield page
    page.close()


def statuses(url):
    return [run["status"] for run in json.loads(ask(url, RUNS))["data"]["runsOrError"]["results"]]


def visible(page, text):
    return page.get_by_text(text).locator("visible=true").first


def test_a_person_materialises_a_partition_with_new_needs_and_reads_its_failed_check(
    checkout, page, tmp_path
):
    command = [sys.executable, "-m", "dagster", "dev", "-w", "workspace.yaml", "--host", "127.0.0.1"]
    environment = {**os.environ, "CONTRACT_COURT_TODAY": "2027-01-04", "PYTHONPATH": str(checkout)}
    log = tmp_path / "dagster.log"

    with serving(command, log, cwd=checkout, env=environment) as (url, server):
        wait_until(lambda: statuses(url) == ["FAILURE"], server, log)

        page.goto(f"{url}/locations/contract_court/jobs/judge_change")
        page.get_by_role("button", name="Materialize all").click()
        page.get_by_role("button", name="All", exact=True).click()
        page.get_by_role("dialog").get_by_text("Config", exact=True).click()
        page.get_by_role("button", name="Add config").click()
        page.get_by_role("dialog").filter(has_text="Config Editor").locator(".CodeMirror").click()
        page.keyboard.insert_text(EDIT)
        page.get_by_role("button", name="Save config").click()
        with page.expect_response(re.compile("LaunchPipelineExecution")):
            page.get_by_role("button", name="Launch 1 run").click()
        wait_until(lambda: statuses(url) == ["FAILURE", "FAILURE"], server, log)

        page.goto(f"{url}/assets/negotiation_transcript?view=partitions&partition={SILENT}")
        deal = visible(page, "deal: ").inner_text()

        page.goto(f"{url}/assets/signed_contract?view=checks")
        visible(page, "Latest execution").wait_for()
        page.get_by_role("tab", name="Partitions").last.click()
        visible(page, SILENT).click()
        visible(page, "View all historical executions").wait_for()
        visible(page, "Blocked by").wait_for()
        check = page.locator("body").inner_text()

    assert "28 days of notice and 55 days of overlap" in deal
    for fact in ("Failed", "too-early", "silent-change", "revenue_by_plan", "2027-03-28", "--accept-numbers"):
        assert fact in check
    assert len(list(checkout.glob("dbt_project/contracts/*.v2.yml"))) == 1
