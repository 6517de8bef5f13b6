"""Metrics, exposures, functions and microbatch models, in a manifest that real dbt wrote."""

import shutil
from pathlib import Path

import duckdb
import pytest

from contract_court.project.load import load_project
from contract_court.settings.schema import Settings
from tests.support.dbt import dbt
from tests.support.manifests import named
from tests.support.projects import simulate, statuses

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = shutil.copytree(
        Path(__file__).with_name("consumers"), tmp_path_factory.mktemp("dbt") / "consumers"
    )
    with duckdb.connect(root / "consumers.duckdb") as connection:
        connection.execute("""
            create schema raw;
            create table raw.sales as
                from (values (1, 1, 10, date '2025-12-31'), (2, 1, 30, date '2026-01-02'))
                as sales (id, shop, cents, sold_on);
            create table raw.shops as select 1 as shop, 'north' as region, 'Kim' as manager;
            create table raw.rates as select 3 as rate, 'EUR' as currency;
        """)
    dbt(root, "compile")
    return root


@pytest.fixture(scope="module")
def project(root):
    return load_project(Settings(project_dir=root))


def rows(root, model):
    with duckdb.connect(root / "consumers.duckdb", read_only=True) as connection:
        return sorted(connection.sql(model.sql).fetchall())


def disturbed(root, migration):
    found = statuses(simulate(root, migration))
    return {name: broken for name, (broken, _) in found.items() if broken != "unchanged"}


def test_whoever_owns_a_metric_or_what_reads_one_is_a_party_for_the_models_behind_it(project):
    sales, shops = "model.consumers.stg_sales", "model.consumers.stg_shops"
    assert {each.name: (each.team, set(each.models)) for each in project.exposures} == {
        "tile": ("finance", {sales}),
        "saved_query.by_region": ("planning", {sales, shops}),
        "semantic_model.shops": ("retail team", {shops}),
    }
    assert (project.models[sales].is_report, project.models[sales].team) == (True, "finance")


def test_an_exposure_on_a_source_breaks_without_its_column(root):
    assert disturbed(root, "alter table raw.shops drop column manager") == {"notebook": "broken"}


def test_a_model_that_calls_functions_gives_their_values(root, project):
    assert rows(root, named(project)["converted_sales"]) == [(1, 120), (2, 360)]


def test_a_change_to_what_a_function_reads_reaches_it_and_its_callers(root, project):
    assert named(project)["converted"].team == "treasury"
    assert disturbed(root, "update raw.rates set rate = 300") == {
        "converted": "changed",
        "converted_sales": "changed",
    }
    assert disturbed(root, "alter table raw.rates drop currency; alter table raw.rates add day date") == {}


def test_a_microbatch_model_starts_with_the_batch_that_holds_its_begin_date(root, project):
    assert [row[0] for row in rows(root, named(project)["recent_sales"])] == [2]
