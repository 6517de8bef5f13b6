"""The next run's own SQL, on a local Spark."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from tests.support.projects import compile_models, make_project, write_migration

pytestmark = pytest.mark.spark

SOURCE = """
CREATE TABLE raw.sales AS SELECT i::INT AS id, (i // 2)::INT AS day, 100 + i AS amount FROM range(6) r(i);
CREATE SCHEMA marts;
CREATE TABLE marts.merged AS FROM raw.sales WHERE id < 5;
CREATE TABLE marts.overwritten AS FROM raw.sales WHERE id < 5;
CREATE TABLE marts.versions AS SELECT *, md5(id::TEXT) dbt_scd_id, TIMESTAMP '2025-01-01' dbt_updated_at,
    TIMESTAMP '2025-01-01' dbt_valid_from, NULL::TIMESTAMP dbt_valid_to FROM raw.sales WHERE id < 5;
"""
SALES = "select id, day, amount from {{ source('raw', 'sales') }}"
INCREMENTAL = {"materialized": "incremental"}
STORED = {
    "merged": {"config": INCREMENTAL | {"incremental_strategy": "merge", "unique_key": "id"}},
    "overwritten": {
        "config": INCREMENTAL | {"incremental_strategy": "insert_overwrite", "partition_by": ["day"]},
        "compiled_code": "select id, day, amount from raw.sales  where day > 0 ",
    },
    "versions": {
        "resource_type": "snapshot",
        "config": {"materialized": "snapshot", "strategy": "check", "check_cols": "all", "unique_key": "id"},
    },
}
REPORTS = {
    "of_merged": "{{ ref('merged') }}",
    "of_overwritten": "{{ ref('overwritten') }}",
    "of_current": "{{ ref('versions') }} where dbt_valid_to is null",
    "of_all_versions": "{{ ref('versions') }}",
}


def compile_for_spark(root, divisor):
    models = dict.fromkeys(STORED, SALES)
    models["overwritten"] += " {% if is_incremental() %} where day > 0 {% endif %}"
    models |= {
        name: f"select sum(amount) div {divisor} as total from {rows}" for name, rows in REPORTS.items()
    }
    compile_models(root, models, nodes=STORED)
    file = root / "target/manifest.json"
    text = re.sub(r'\\"shop\\"\.\\"(\w+)\\"\.\\"(\w+)\\"', r"\1.\2", file.read_text())
    manifest = json.loads(text.replace("main", "marts"))
    manifest["metadata"]["adapter_type"] = "spark"
    for node in (*manifest["nodes"].values(), *manifest["sources"].values()):
        node |= {"database": None, "relation_name": f"{node['schema']}.{node['name']}"}
    file.write_text(json.dumps(manifest))


def test_a_merge_an_overwrite_and_a_snapshot_take_their_steps_on_spark(tmp_path):
    root = make_project(tmp_path / "shop", SOURCE, {})
    compile_for_spark(root, 1)
    state = shutil.copytree(root / "target", tmp_path / "deployed")
    compile_for_spark(root, 100)
    migration = write_migration(root, "update raw.sales set amount = amount * 100")
    flags = ["--format", "json", "--engine", "spark", "--source", "shop.duckdb", "--state", state]

    done = subprocess.run(
        [sys.executable, "-m", "contract_court", "simulate", migration, *flags],
        cwd=root,
        capture_output=True,
        text=True,
    )

    assert done.returncode == 1, done.stdout + done.stderr
    models = json.loads(done.stdout)["models"]
    assert {name: (models[name]["broken_pass"], models[name]["next_run"]) for name in REPORTS} == {
        "of_merged": ("unchanged", "unchanged"),
        "of_overwritten": ("unchanged", "changed"),
        "of_current": ("unchanged", "unchanged"),
        "of_all_versions": ("unchanged", "changed"),
    }
