"""Models that call a function stored in Snowflake or Databricks by its bare name."""

import json
import logging
from dataclasses import replace

import pytest
import yaml

from tests.support.projects import make_project, simulate
from tests.support.warehouses import support_of

pytestmark = pytest.mark.warehouses

TABLES = {
    "raw.sales": "SELECT 250::BIGINT AS cents",
    "raw.rates": "SELECT 2::BIGINT AS rate",
    "raw.notes": "SELECT 'a' AS note",
    "lookup.caps": "SELECT 9::BIGINT AS cap",
}
VIEWS = {"raw.latest": "select rate from shop.raw.rates", "lookup.newest": "select rate from shop.raw.rates"}
CONVERTED = "select sum(in_euros(cents)) as total from {{ source('raw', 'sales') }}"
# `listed(` looks like a call.
PLAIN = (
    "with listed(c) as (select cents from {{ source('raw', 'sales') }}) select sum(c) as total from listed"
)
READS_RATES = "cents * (select max(rate) from shop.raw.rates)"
NEW_RATE = "update raw.rates set rate = 3"
NEW_NOTE = "update raw.notes set note = 'b'"


@pytest.fixture(scope="module", params=["snowflake", "databricks"])
def running(request, tmp_path_factory):
    with support_of(request.param).stand_in(tmp_path_factory.mktemp("home")) as server:
        if server.adapter == "snowflake":
            statements = ["CREATE SCHEMA raw", "CREATE SCHEMA lookup"]
            statements += [f"CREATE TABLE {name} AS {query}" for name, query in TABLES.items()]
            statements += [f"CREATE VIEW {name} AS {query}" for name, query in VIEWS.items()]
            for sql in statements:
                server.run(sql)
        else:
            for name, query in TABLES.items():
                server.add_table(f"shop.{name}", query)
            for name, query in VIEWS.items():
                server.add_view(f"shop.{name}", query)
        yield server


@pytest.fixture
def warehouse(running):
    running.functions, running.lists_functions, running.has_unity_catalog = {}, True, True
    running.statements.clear()
    return running


def project_on(warehouse, root, revenue=CONVERTED, **models):
    make_project(root, "", {**models, "revenue": revenue})
    profile = {"target": "dev", "outputs": {"dev": {**warehouse.output, "schema": "main"}}}
    (root / "profiles.yml").write_text(yaml.safe_dump({"shop": profile}))
    file = root / "target/manifest.json"
    file.write_text(file.read_text().replace('"duckdb"', json.dumps(warehouse.adapter)).replace('\\"', ""))
    return root


def verdicts(project, *migrations):
    return [simulate(project, sql, cache=False).verdict.value for sql in migrations]


@pytest.mark.parametrize(
    "functions",
    [
        {"shop.main.in_euros": READS_RATES},
        {"shop.main.in_euros": "select max(rate) * cents from shop.raw.latest -- the view"},
        {"shop.main.in_euros": "tools.fx.at_rate(cents)", "tools.fx.at_rate": READS_RATES},
        {"shop.main.in_euros": "cents", "shop.public.in_euros": READS_RATES},
    ],
    ids=["directly", "through a view", "through a function", "in a namesake"],
)
def test_only_a_change_to_what_the_function_reads_is_unmeasured(warehouse, tmp_path, functions):
    for name, body in functions.items():
        warehouse.add_function(name, body)
    assert verdicts(project_on(warehouse, tmp_path), NEW_RATE, NEW_NOTE) == ["inconclusive", "safe"]


@pytest.mark.parametrize("running", ["databricks"], indirect=True)
@pytest.mark.parametrize(("body", "on_a_note"), [(READS_RATES, "safe"), (None, "inconclusive")])
def test_a_view_among_the_sources_may_call_it(warehouse, tmp_path, monkeypatch, body, on_a_note):
    warehouse.add_function("shop.main.in_euros", body)
    view = replace(
        warehouse.tables["shop", "raw", "sales"], view="select in_euros(cents) as cents from sales"
    )
    monkeypatch.setitem(warehouse.tables, ("shop", "raw", "euros"), view)
    project = project_on(warehouse, tmp_path, "select sum(cents) as total from {{ source('raw', 'euros') }}")
    assert verdicts(project, NEW_RATE, NEW_NOTE) == ["inconclusive", on_a_note]


def test_a_function_may_read_a_model(warehouse, tmp_path):
    warehouse.add_function("shop.main.in_euros", "cents * (select count(*) from shop.main.stg_rates)")
    project = project_on(warehouse, tmp_path, stg_rates="select rate from {{ source('raw', 'rates') }}")
    findings = {each.name: each for each in simulate(project, NEW_RATE).findings}
    assert findings["revenue"].broken_pass.status.value == "unmeasured"


@pytest.mark.parametrize(
    "body",
    [
        None,
        "tools.closed.at_rate(cents)",
        "(select max(rate) from shop.lookup.newest)",
        "(select max(rate) from identifier('shop.raw.' || 'rates'))",
    ],
)
def test_a_body_that_hides_what_it_reads_may_read_anything(warehouse, tmp_path, body):
    warehouse.add_function("shop.main.in_euros", body)
    measurement = simulate(project_on(warehouse, tmp_path), NEW_RATE)
    assert measurement.verdict.value == "inconclusive"
    assert any("in_euros, which may read any table" in spot.reason for spot in measurement.blind_spots)


@pytest.mark.parametrize(
    ("body", "language"),
    [("least(cents, (select max(cap) from shop.lookup.caps))", "SQL"), ("from rates import x", "PYTHON")],
)
def test_a_function_that_cannot_read_the_table_leaves_the_change_safe(warehouse, tmp_path, body, language):
    warehouse.add_function("shop.main.in_euros", body, language)
    assert verdicts(project_on(warehouse, tmp_path), NEW_RATE) == ["safe"]


@pytest.mark.parametrize("may_list", [True, False])
def test_a_project_that_calls_none_stays_safe(warehouse, tmp_path, monkeypatch, may_list):
    warehouse.add_function("shop.main.in_euros", None)
    warehouse.lists_functions = may_list
    warned = []
    monkeypatch.setattr(logging.getLogger("contract_court"), "warning", lambda text, *_: warned.append(text))
    assert verdicts(project_on(warehouse, tmp_path, PLAIN), NEW_RATE) == ["safe"]
    assert any("can't be listed" in message for message in warned) != may_list


def test_functions_are_not_listed_where_all_calls_are_standard(warehouse, tmp_path):
    project = project_on(warehouse, tmp_path, "select sum(cents) as total from {{ source('raw', 'sales') }}")
    assert verdicts(project, NEW_RATE) == ["safe"]
    assert not any("FUNCTION" in sql.upper() or "routines" in sql for sql in warehouse.statements)


@pytest.mark.parametrize("running", ["snowflake"], indirect=True)
def test_every_overload_counts(warehouse, tmp_path):
    warehouse.add_function("shop.main.in_euros", "select cents;")
    warehouse.add_function("shop.main.in_euros", READS_RATES)
    assert verdicts(project_on(warehouse, tmp_path), NEW_RATE, NEW_NOTE) == ["inconclusive", "safe"]


@pytest.mark.parametrize("running", ["databricks"], indirect=True)
def test_a_function_is_found_without_unity_catalog(warehouse, tmp_path):
    warehouse.add_function("shop.default.in_euros", READS_RATES)
    warehouse.has_unity_catalog = False
    assert verdicts(project_on(warehouse, tmp_path), NEW_RATE, NEW_NOTE) == ["inconclusive", "safe"]
