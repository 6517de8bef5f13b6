"""The example on a real cluster, with a manifest that dbt-spark compiled, against the example on DuckDB."""

import json
import os
import subprocess
import sys

import duckdb
import pytest

from contract_court.settings.load import load_settings
from contract_court.simulation.simulator import Simulator
from contract_court.simulation.sweep.trials import sweep
from tests.support.dbt import dbt
from tests.support.projects import INSTANT, finding, make_project, simulator_for, statuses
from tests.support.services import ROOT, service_url
from tests.support.stories import STORIES, example_for

pytestmark = pytest.mark.spark


@pytest.fixture(scope="module")
def folder(built_example, tmp_path_factory):
    """The example's source as Parquet files."""
    folder = tmp_path_factory.mktemp("source")
    (folder / "raw").mkdir()
    with duckdb.connect(built_example / "warehouse.duckdb", read_only=True) as connection:
        for (name,) in connection.sql(
            "SELECT table_name FROM duckdb_tables WHERE schema_name = 'raw'"
        ).fetchall():
            connection.sql(f"FROM raw.{name}").write_parquet(str(folder / "raw" / f"{name}.parquet"))
    return folder


@pytest.fixture(scope="module")
def project(folder, tmp_path_factory):
    """Compiled by dbt-spark, with its source as tables of the cluster's catalog."""
    from contract_court.engines.spark.connect import open_spark

    project = example_for(tmp_path_factory.mktemp("spark"), type="spark", method="session", host="127.0.0.1")
    # Without its seeds' files, the rows can only come from the catalog.
    for seed in (project / "seeds").glob("*.csv"):
        seed.write_text("absent\n")
    dbt(project, "compile", "--no-populate-cache", SPARK_REMOTE=service_url("spark"))
    spark = open_spark(service_url("spark"), None)
    spark.sql("DROP SCHEMA IF EXISTS raw CASCADE")
    spark.sql("CREATE SCHEMA raw")
    for file in (folder / "raw").iterdir():
        spark.sql(f"CREATE TABLE raw.{file.stem} USING parquet LOCATION '{file}'")
    yield project
    spark.sql("DROP SCHEMA raw CASCADE")
    spark.stop()


def measure(simulator, story):
    return simulator.measure(simulator.read(simulator.settings.project_dir / "migrations" / story))


def on_cluster(project, progress=lambda message: None):
    # Read as Spark's SQL, the retype in the fourth story would truncate where DuckDB's rounds.
    settings = load_settings(project, dialect="duckdb", engine="spark", spark_remote=service_url("spark"))
    return Simulator(settings, INSTANT, progress)


@pytest.mark.parametrize("story", STORIES)
def test_each_story_gets_the_same_statuses_and_ratios_on_both_engines(project, example, story):
    spark, duck = measure(on_cluster(project), story), measure(simulator_for(example), story)
    assert (spark.engine.split()[0], spark.transpiled_from) == ("spark", None)
    assert statuses(spark) == statuses(duck)
    assert [e.kind for e in spark.effects] == [e.kind for e in duck.effects]
    for name in (f.name for f in duck.findings if f.shown.diff and f.shown.diff.columns):
        ours, theirs = (finding(m, name).shown.diff.columns for m in (spark, duck))
        assert {c.name: c.ratio for c in ours} == pytest.approx({c.name: c.ratio for c in theirs})


def test_a_worker_killed_mid_run_never_gives_a_wrong_status(project, example):
    story, killed = "004_storage_as_integer.sql", []

    def progress(message):
        if "broken pass" in message.lower():
            killed.append(subprocess.run([ROOT / ".ci/spark", "kill-worker"], check=True))

    try:
        found = statuses(measure(on_cluster(project, progress), story))
    finally:
        subprocess.run([ROOT / ".ci/spark", "revive-worker"], check=True)
    assert killed
    expected = statuses(measure(simulator_for(example), story))
    for name, passes in found.items():
        assert all(ours in (right, "unmeasured") for ours, right in zip(passes, expected[name], strict=True))


def test_a_sweep_gives_the_same_trials_on_both_engines(tmp_path):
    project = make_project(
        tmp_path,
        "CREATE TABLE raw.t AS FROM (VALUES (1999), (250)) v(cents)",
        {"total": "select sum(cents) / 100 as dollars from {{ source('raw', 't') }}"},
    )
    spark, duck = (
        {(t.kind, t.verdict, t.broken, t.changed) for t in sweep(simulator).trials}
        for simulator in (on_cluster(project), simulator_for(project))
    )
    assert spark == duck
    assert {kind for kind, *_ in spark} == {"rename", "rescale", "retype"}


def test_local_spark_runs_a_duckdb_manifest_on_a_folder_and_leaves_nothing_behind(example, folder, tmp_path):
    story, temporary = "001_amount_in_dollars.sql", tmp_path / "temporary"
    temporary.mkdir()
    before = set(example.rglob("*"))
    flags = ["--format", "json", "--engine", "spark", "--source", folder]
    done = subprocess.run(
        [sys.executable, "-m", "contract_court", "simulate", f"migrations/{story}", *flags],
        cwd=example,
        env={**os.environ, "TMPDIR": str(temporary)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 1, done.stderr
    assert set(example.rglob("*")) == before
    assert list(temporary.iterdir()) == []
    result = json.loads(done.stdout)
    found = {name: (model["broken_pass"], model["patched_pass"]) for name, model in result["models"].items()}
    assert found == statuses(measure(simulator_for(example), story))
    assert result["models"]["mrr"]["columns"]["mrr"]["ratio"] == 0.01
