"""Verdicts straight from a profile. Names are quoted as dbt-bigquery and dbt-databricks compile them."""

import json

import pytest
import yaml

from tests.support.projects import make_project, simulate, statuses
from tests.support.warehouses import support_of

pytestmark = pytest.mark.warehouses

MODELS = {
    "stg_payments": "select id, customer_id, cents from {{ source('raw', 'payments') }}",
    "revenue": "select region, sum(cents) / 100 as total from {{ ref('stg_payments') }} as p "
    "join {{ source('raw', 'customers') }} as c on c.id = p.customer_id group by 1",
    "refunds": "select count(*) as n from {{ source('raw', 'refunded') }}",
}
VISITS = "select sum(seconds) as s from {{ source('raw', 'events') }} where _table_suffix >= '20240102'"


@pytest.fixture(scope="module", params=["bigquery", "databricks"])
def running(request, tmp_path_factory):
    with support_of(request.param).stand_in(tmp_path_factory.mktemp("home")) as server:
        server.add_table(
            "shop.raw.payments",
            "SELECT range AS id, range % 3 AS customer_id, 150 * range AS cents, "
            "if(range = 4, 'refunded', 'paid') AS status, 'x' AS note FROM range(9)",
        )
        server.add_table("crm.raw.customers", "SELECT range AS id, 'r' || range AS region FROM range(3)")
        server.add_view("shop.raw.refunded", "select id from raw.payments where status = 'refunded'")
        for day in (1, 2, 3):
            server.add_table(f"shop.raw.events_2024010{day}", f"SELECT {day}::BIGINT AS seconds")
        yield server


@pytest.fixture
def project(running, tmp_path):
    """Its customers are in another project or catalog."""
    running.reset()
    root = make_project(tmp_path / "shop", "", MODELS | ({"visits": VISITS} if is_bigquery(running) else {}))
    (root / "shop.duckdb").unlink()
    profile = {"shop": {"target": "dev", "outputs": {"dev": running.output}}}
    (root / "profiles.yml").write_text(yaml.safe_dump(profile))
    file = root / "target" / "manifest.json"
    manifest = json.loads(file.read_text())
    manifest["metadata"]["adapter_type"] = running.adapter
    manifest["sources"]["source.shop.raw.customers"]["database"] = "crm"
    manifest["sources"].get("source.shop.raw.events", {})["identifier"] = "events_*"
    for node in manifest["nodes"].values():
        sql = node["compiled_code"].replace('"shop"."raw"."customers"', '"crm"."raw"."customers"')
        node["compiled_code"] = sql.replace('"events"', '"events_*"').replace('"', "`")
    file.write_text(json.dumps(manifest))
    return root


def is_bigquery(server):
    return server.adapter == "bigquery"


def changed(measurement):
    return {name for name, (status, _) in statuses(measurement).items() if status == "changed"}


@pytest.mark.parametrize(
    ("migration", "verdict", "report"),
    [
        ("UPDATE raw.payments SET cents = cents * 100 WHERE TRUE", "silent", "revenue"),
        ("UPDATE raw.payments SET status = 'returned' WHERE status = 'refunded'", "silent", "refunds"),
        ("UPDATE `crm`.`raw`.`customers` SET region = 'all' WHERE TRUE", "silent", "revenue"),
        ("ALTER TABLE raw.payments RENAME COLUMN cents TO amount", "breaks", None),
        ("ALTER TABLE raw.payments DROP COLUMN note", "safe", None),
    ],
)
def test_a_profile_is_enough_for_a_verdict(project, migration, verdict, report):
    measurement = simulate(project, migration)
    assert measurement.verdict == verdict
    assert report is None or report in changed(measurement)


@pytest.mark.parametrize("running", ["bigquery"], indirect=True)
@pytest.mark.parametrize(
    ("migration", "verdict"),
    [
        ("UPDATE raw.events_20240103 SET seconds = 0 WHERE TRUE", "silent"),
        ("UPDATE raw.events_20240101 SET seconds = 0 WHERE TRUE", "safe"),
        ("ALTER TABLE raw.events_20240103 ADD COLUMN page STRING", "safe"),
    ],
)
def test_a_change_to_one_shard_reaches_the_models_that_read_the_wildcard(project, migration, verdict):
    assert simulate(project, migration).verdict == verdict


@pytest.mark.parametrize("running", ["bigquery"], indirect=True)
def test_a_model_that_reads_the_time_of_a_partition_is_unmeasured(project):
    file = project / "target" / "manifest.json"
    manifest = json.loads(file.read_text())
    manifest["nodes"]["model.shop.stg_payments"]["compiled_code"] += " where _PARTITIONTIME is not null"
    file.write_text(json.dumps(manifest))
    assert simulate(project, "UPDATE raw.payments SET cents = 1 WHERE TRUE").verdict == "inconclusive"
