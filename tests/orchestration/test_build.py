import json
import sys

import dagster as dg
import duckdb
import pytest
from dagster_dbt import build_dbt_asset_specs

from contract_court.orchestration import SparkResource, build_definitions
from contract_court.orchestration.dbt_assets import dbt_specs
from tests.support.dagster_runs import QUIET, SAFE, SILENT, Deployment
from tests.support.services import service_url


def parents(definitions, *key):
    return {dep.asset_key.to_user_string() for dep in spec_of(definitions, *key).deps}


def spec_of(definitions, *key):
    return next(spec for spec in definitions.resolve_all_asset_specs() if spec.key == dg.AssetKey(key))


def test_the_baseline_stands_downstream_of_the_users_own_dbt_assets(built_example):
    theirs = build_dbt_asset_specs(manifest=built_example / "target/manifest.json")

    definitions = dg.Definitions.merge(dg.Definitions(assets=theirs), build_definitions(built_example))

    dg.Definitions.validate_loadable(definitions)
    upstream = definitions.resolve_asset_graph().get_ancestor_asset_keys(dg.AssetKey("baseline_warehouse"))
    assert upstream >= {spec.key for spec in theirs}


def test_two_prefixed_projects_share_a_location_and_impose_nothing_on_it(example, built_example, instance):
    @dg.asset(key_prefix="warehouse")
    def orders():
        return 1

    ours = [
        build_definitions(example, dbt_assets=orders, key_prefix="billing/eu"),
        build_definitions(built_example, dbt_assets=["warehouse/orders"], key_prefix=["crm"]),
    ]
    merged = dg.Definitions.merge(dg.Definitions(assets=[orders]), *ours)

    dg.Definitions.validate_loadable(merged)
    assert (merged.executor, merged.loggers or None) == (None, None)
    assert all(key.startswith(("billing_eu_", "crm_")) for key in merged.resources)
    assert parents(merged, "crm", "rehearsal") == {"warehouse/orders"}
    assert parents(merged, "crm", "baseline_warehouse") == {"warehouse/orders", "crm/rehearsal"}
    instance.add_dynamic_partitions("billing_eu_contract_court_changes", [SAFE])
    result = merged.resolve_job_def("billing_eu_judge_change").execute_in_process(
        QUIET, instance, partition_key=SAFE
    )
    assert result.get_asset_materialization_events()[-1].asset_key == dg.AssetKey(
        ["billing", "eu", "deploy_gate"]
    )


@pytest.mark.parametrize("damaged", ["court.yml", "target/manifest.json", "profiles.yml"])
def test_a_damaged_project_still_loads(example, damaged):
    (example / damaged).write_text("{ [")

    dg.Definitions.validate_loadable(build_definitions(example))


def test_the_source_resource_cannot_write(example):
    source = build_definitions(example, dbt_assets=()).resources["contract_court_source"]

    with source.get_connection() as connection, pytest.raises(duckdb.Error, match="read-only"):
        connection.execute("delete from raw.plans")
    connection.close()


def test_the_spark_resource_chooses_the_engine_and_keeps_its_token_out_of_the_config(example, monkeypatch):
    monkeypatch.setenv("SPARK_URL", "sc://127.0.0.1:15002/;token=secret")
    definitions = build_definitions(
        example, dbt_assets=(), spark=SparkResource(remote=dg.EnvVar("SPARK_URL"))
    )

    with definitions.resources["contract_court"].process_config_and_initialize_cm() as project:
        settings = project.court.settings

    assert (settings.engine, settings.spark_remote) == ("spark", "sc://127.0.0.1:15002/;token=secret")
    assert spec_of(definitions, "mart_diff").kinds == {"spark"}
    assert "secret" not in dg.serialize_value(definitions.resolve_job_def("judge_change").get_job_snapshot())


def test_models_that_would_share_a_key_are_both_shown(example):
    file = example / "target/manifest.json"
    manifest = json.loads(file.read_text())
    twin = "model.a_package.customers_by_country"
    original = manifest["nodes"]["model.subscription_business.customers_by_country"]
    manifest["nodes"][twin] = {
        **original,
        "unique_id": twin,
        "fqn": twin.split(".")[1:],
        "package_name": "a_package",
    }
    manifest["child_map"][twin] = []
    file.write_text(json.dumps(manifest))

    keys = {spec.key.to_user_string() for spec in dbt_specs(example)}

    assert keys >= {
        "mrr",
        "model/a_package/customers_by_country",
        "model/subscription_business/customers_by_country",
    }


def test_a_manifest_that_dagster_dbt_refuses_leaves_the_gate_working(example):
    file = example / "target/manifest.json"
    manifest = json.loads(file.read_text())
    del manifest["metrics"]
    file.write_text(json.dumps(manifest))

    models = dbt_specs(example)

    assert not models
    assert "baseline_warehouse" in parents(build_definitions(example, dbt_assets=models), "broken_pass")


def test_the_component_loads_from_defs_yaml(example, tmp_path, monkeypatch):
    folder = tmp_path / "their_location/defs/court"
    folder.mkdir(parents=True)
    for package in (folder.parent, folder.parent.parent):
        (package / "__init__.py").touch()
    (folder / "defs.yaml").write_text(
        "type: contract_court.orchestration.ContractCourtComponent\n"
        "attributes:\n"
        "  project_dir: ../../../example\n"
        "  key_prefix: governance\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    __import__("their_location.defs")

    definitions = dg.ComponentTree.from_module(sys.modules["their_location.defs"], tmp_path).build_defs()

    dg.Definitions.validate_loadable(definitions)
    assert "board_summary" in parents(definitions, "governance", "baseline_warehouse")


@pytest.mark.spark
def test_a_change_is_judged_in_spark_through_the_resource(example, instance, monkeypatch):
    monkeypatch.setenv("SPARK_URL", service_url("spark"))
    deployment = Deployment(example, instance, spark=SparkResource(remote=dg.EnvVar("SPARK_URL")))

    result = deployment.run(SILENT, "baseline_warehouse", "broken_pass", "patched_pass", "mart_diff")

    measurement = result.output_for_node("mart_diff")
    assert (measurement.engine.split()[0], measurement.verdict) == ("spark", "silent")
