"""Landed tables in a cloud warehouse, which stand for an application that can't be reached."""

import pytest
import yaml

from contract_court.errors import CourtError
from tests.support.application import landed_project, measure, write
from tests.support.warehouses import support_of

pytestmark = pytest.mark.warehouses

MODELS = {"revenue": "select sum(cents) as cents from @app_orders"}
SCHEMA = """
    CREATE TABLE customers (id bigint PRIMARY KEY, credit bigint);
    CREATE TABLE orders (id bigint PRIMARY KEY, customer_id bigint REFERENCES customers, cents bigint);
"""
BACKFILL = "UPDATE orders SET cents = cents + credit FROM customers WHERE customers.id = customer_id"


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    """Each table is under a megabyte, and the two are over it."""
    with support_of("databricks").stand_in(tmp_path_factory.mktemp("home")) as server:
        customers = "SELECT range AS id, 1::BIGINT AS credit FROM range(99)"
        orders = "SELECT range AS id, range AS customer_id, 5::BIGINT AS cents FROM range(99)"
        server.add_table("shop.raw.app_customers", customers, size=700_000)
        server.add_table("shop.raw.app_orders", orders, size=700_000)
        yield server


@pytest.fixture
def project(warehouse, tmp_path):
    root = landed_project(tmp_path, "", MODELS, loader="mirror")
    profile = {"target": "dev", "outputs": {"dev": warehouse.output}}
    (root / "profiles.yml").write_text(yaml.safe_dump({"shop": profile}))
    file = root / "target/manifest.json"
    file.write_text(file.read_text().replace('"duckdb"', '"databricks"').replace('\\"', "`"))
    return root


def test_a_refusal_does_not_advise_a_sample(project):
    with pytest.raises(CourtError, match="read_limit_megabytes is 1") as refused:
        measure(project, BACKFILL, read_limit_megabytes=1, sample=0.2)
    assert "set application.url" in refused.value.remedy


@pytest.mark.postgres
def test_the_limit_is_on_all_tables_of_a_replayed_schema(project):
    write(project, "001_schema.sql", SCHEMA)
    settings = {"applied_through": "001_schema", "sample": 0.2}
    found = measure(project, BACKFILL, read_limit_megabytes=2, **settings)
    assert (found.verdict, found.rehearsed_on[:8]) == ("silent", "postgres")
    with pytest.raises(CourtError, match="read_limit_megabytes is 1"):
        measure(project, BACKFILL, read_limit_megabytes=1, **settings)
