"""What a person finds in Dagster's real UI, on a laptop's screen."""

import os
import re
import sys

import dagster as dg
import pytest
import yaml

from contract_court import Court
from contract_court.orchestration.server import FRONT_PAGE, INSTANCE_SETTINGS
from contract_court.reporting.render import render
from tests.support.browser import browser  # noqa: F401
from tests.support.dagster_runs import Deployment, tiny_project
from tests.support.dagster_server import serving
from tests.support.projects import write_migration

pytestmark = pytest.mark.browser

MIGRATIONS = {
    "001_rename": "alter table raw.orders rename cents to price",
    "002_add": "alter table raw.orders add column tier integer",
    "003_delete": "delete from raw.orders",
}


def test_the_front_page_has_the_counts_of_check_and_a_blocked_run_its_next_step(browser, tmp_path):  # noqa: F811
    root, home = tiny_project(tmp_path / "tiny"), tmp_path / "home"
    for name, sql in MIGRATIONS.items():
        write_migration(root, sql, name)
    home.mkdir()
    (home / "dagster.yaml").write_text(yaml.safe_dump(INSTANCE_SETTINGS))
    (home / "definitions.py").write_text(
        "from contract_court.orchestration import build_definitions\n"
        f"defs = build_definitions({str(root)!r}, dbt_assets=())\n"
    )
    with dg.DagsterInstance.from_config(str(home)) as instance:
        deployment = Deployment(root, instance)
        blocked_run = deployment.run("001_rename").run_id
        deployment.overview()
    counts = re.search(r"(\d) of (\d) changes can't ship", render(Court.open(root).check(), width=400))
    blocked, pending = map(int, counts.groups())

    command = [sys.executable, "-m", "dagster_webserver", "-f", home / "definitions.py", "-a", "defs"]
    options = {"env": {**os.environ, "DAGSTER_HOME": str(home)}, "cwd": home}
    with serving([*command, "--host", "127.0.0.1"], tmp_path / "dagster.log", **options) as (url, _):
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.set_default_timeout(60_000)
        page.route(lambda address: not address.startswith(url), lambda route: route.abort())
        page.goto(f"{url}{FRONT_PAGE}")
        page.get_by_text("judged on").first.wait_for()
        rows = [
            page.locator("tr", has=page.get_by_text(key, exact=True)).first for key in ("blocked", "allowed")
        ]
        shown = [int(row.inner_text().split()[-1]) for row in rows]

        page.goto(f"{url}/runs/{blocked_run}")
        page.get_by_text("RUN_FAILURE").first.wait_for()
        run = page.locator("body").inner_text()
        page.close()

    assert shown == [blocked, pending - blocked] == [2, 1]
    assert "Replace 001_rename with the expand step" in run
