"""What a manifest from `dbt compile` in a fresh checkout can be trusted for."""

import json

import pytest

from tests.support.projects import make_project, run_sql, simulate, statuses


@pytest.mark.parametrize(("is_built", "status"), [(True, "unchanged"), (False, "unmeasured")])
def test_columns_looked_up_in_a_model_are_trusted_if_the_warehouse_has_it(tmp_path, is_built, status):
    models = {
        "parent": "select a, b from {{ source('raw', 't') }}",
        "child": "select a from {{ ref('parent') }}",
    }
    nodes = {"child": {"raw_code": "select {{ star(ref('parent'), except=['b']) }}", "compiled_path": "x"}}
    root = make_project(tmp_path, "create table raw.t as select 1 a, 2 b", models, nodes=nodes)
    if is_built:
        run_sql(root, "create table parent as from raw.t")
    assert statuses(simulate(root, "update raw.t set b = 3"))["child"] == (status, status)


@pytest.mark.parametrize("sql", ["sales", "declared"])
def test_a_postgres_model_finds_its_table_by_the_profiles_search_path(tmp_path, sql):
    source = "create schema app; create table app.sales as select 100 cents;"
    source += "create table raw.declared as from app.sales"
    root = make_project(tmp_path, source, {"revenue": f"select sum(cents) as cents from {sql}"})
    output = {"type": "postgres", "schema": "main", "search_path": "public, App,raw"}
    (root / "profiles.yml").write_text(json.dumps({"shop": {"target": "dev", "outputs": {"dev": output}}}))
    manifest = root / "target/manifest.json"
    manifest.write_text(manifest.read_text().replace('"duckdb"', '"postgres"'))
    table = "app.sales" if sql == "sales" else "raw.declared"
    settings = {"source": str(root / "shop.duckdb")}
    assert simulate(root, f"update {table} set cents = 1", **settings).verdict == "silent"
    assert simulate(root, f"alter table {table} add column note text", **settings).verdict == "safe"
