"""The example, built by dbt-snowflake on fakesnow, and measured straight from its profile."""

import json
import shutil
import subprocess

import dagster as dg
import duckdb
import pytest

from contract_court.reporting.render import render
from tests.support import snowflake_stand_in
from tests.support.cli import run
from tests.support.dagster_runs import SAFE, Deployment
from tests.support.projects import finding, simulate, simulator_for, statuses
from tests.support.snowflake_stand_in import ENVIRONMENT, PASSWORD
from tests.support.stories import STORIES, example_for

pytestmark = pytest.mark.warehouses


@pytest.fixture(scope="module")
def snowflake(tmp_path_factory):
    with snowflake_stand_in.stand_in(tmp_path_factory.mktemp("snowflake")) as stand_in:
        yield stand_in


@pytest.fixture(scope="module")
def project(snowflake, built_example, tmp_path_factory):
    """fakesnow is slow at dbt's INSERTs, so the seeds' rows come from the example on DuckDB."""
    snowflake.run("CREATE SCHEMA raw")
    with duckdb.connect(built_example / "warehouse.duckdb", read_only=True) as connection:
        for seed in (built_example / "seeds").glob("*.csv"):
            rows = connection.sql(f"FROM raw.{seed.stem}")
            columns = ", ".join(
                f"{name} {type_}" for name, type_ in zip(rows.columns, rows.types, strict=True)
            )
            snowflake.run(f"CREATE TABLE raw.{seed.stem} ({columns})")
            snowflake.fill(f"raw.{seed.stem}", rows)
    output = {**snowflake.output, "schema": "analytics", "password": "{{ env_var('SHOP_PASSWORD') }}"}
    project = example_for(tmp_path_factory.mktemp("stories") / "example", **output)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHOP_PASSWORD", PASSWORD)
        for command in (["build", "--resource-type", "model", "--resource-type", "snapshot"], ["compile"]):
            done = subprocess.run(
                [ENVIRONMENT / "bin/dbt", *command], cwd=project, capture_output=True, text=True, check=False
            )
            assert done.returncode == 0, done.stdout + done.stderr
        yield project


@pytest.mark.parametrize("story", STORIES)
def test_a_story_has_the_verdict_and_the_statuses_that_it_has_on_duckdb(project, built_example, story):
    ours, expected = (
        simulator.measure(simulator.read(simulator.settings.project_dir / "migrations" / story))
        for simulator in (simulator_for(root, cache=False) for root in (project, built_example))
    )
    assert (ours.verdict, statuses(ours)) == (expected.verdict, statuses(expected))
    assert {f.name: f.on_next_run.status for f in ours.findings} == {
        f.name: f.on_next_run.status for f in expected.findings
    }


def test_the_result_says_that_models_were_translated_and_holds_no_password(project, snowflake):
    snowflake.statements.clear()
    measurement = simulate(project, "update raw.support_tickets set priority = 'high'")
    (project / "migrations/001_change.sql").unlink()
    assert finding(measurement, "account_health").broken_pass.status.value == "changed"
    written = [render(measurement, form) for form in ("text", "json", "markdown", "html")]
    assert "transpiled from snowflake" in written[0]
    written += [path.read_text("latin-1") for path in (project / ".court").rglob("*") if path.is_file()]
    loaded = simulator_for(project).project
    assert not any(PASSWORD in text for text in [*written, repr(measurement), repr(loaded), loaded.source])
    assert not any("TRANSACTIONS" in sql for sql in snowflake.statements)


def test_a_migration_may_name_a_schema_that_the_project_does_not(project, snowflake, tmp_path):
    snowflake.run("CREATE SCHEMA audit")
    snowflake.run("CREATE TABLE audit.log AS SELECT 1 AS id")
    (tmp_path / "008_note.sql").write_text("alter table audit.log add column note varchar")
    result = run("simulate", tmp_path / "008_note.sql", "--project-dir", project, "--format", "json")
    assert (result.exit_code, json.loads(result.stdout)["verdict"]) == (0, "safe")


def test_init_and_check_against_a_base_work_from_the_profile(project, tmp_path):
    copy = shutil.copytree(project, tmp_path / "copy", ignore=shutil.ignore_patterns("court.yml", "0*.sql"))
    result = run("init", "--project-dir", copy)
    assert result.exit_code == 0
    assert "--source" not in result.output
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "base"], ["switch", "-c", "pull"]):
        subprocess.run([*git, *command], cwd=copy, check=True, capture_output=True)
    for story, exit_code in (("005_add_trial_days.sql", 0), ("003_drop_ticket_priority.sql", 1)):
        shutil.copy(project / "migrations" / story, copy / "migrations")
        result = run("check", "--base", "main", "--project-dir", copy)
        assert result.exit_code == exit_code, result.output
    assert "account_health" in result.output


def test_dagster_measures_from_the_profile(project, tmp_path):
    copy = shutil.copytree(project, tmp_path / "copy")
    with dg.DagsterInstance.ephemeral() as instance:
        assert Deployment(copy, instance).run(SAFE).success
