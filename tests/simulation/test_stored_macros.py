"""Models that call the macros which a DuckDB source stores."""

import pytest

from contract_court.simulation import cache
from tests.support.projects import finding, make_project, run_sql, simulate

SOURCE = """
    CREATE TABLE raw.t AS SELECT 100 AS c, 1 AS other;
    CREATE MACRO raw.rate() AS 0.03;
    CREATE MACRO raw.fee(x) AS x * raw.rate(), (x INTEGER, least_fee) AS greatest(x * raw.rate(), least_fee);
    CREATE MACRO "a b"(n) AS TABLE SELECT raw.fee(i) AS step FROM range(n) r(i);
"""
FEES = (
    "select sum(raw.fee(c)) as fee, sum(raw.fee(c, 1) + step) as more "
    "from {{ source('raw', 't') }}, \"a b\"(2)"
)


@pytest.fixture
def root(tmp_path):
    return make_project(tmp_path, SOURCE, {"fees": FEES})


@pytest.mark.parametrize(
    ("sql", "verdict"),
    [
        ("UPDATE raw.t SET c = 5", "silent"),
        ("ALTER TABLE raw.t ALTER c TYPE SMALLINT", "safe"),
        ("CREATE OR REPLACE MACRO raw.rate() AS 0.04", "inconclusive"),
    ],
)
def test_a_model_that_calls_stored_macros_is_measured(root, sql, verdict):
    assert simulate(root, sql).verdict == verdict


def test_a_stored_macro_keeps_its_defaults(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "LEAST_SECONDS", -1)
    macros = """
        CREATE MACRO raw."Net fee"(x, rate := 0.03, unit VARCHAR := 'it''s;') AS x * rate + len(unit);
        CREATE MACRO steps(n := 2) AS TABLE FROM range(n);
    """
    models = {"fees": """select sum(raw."Net fee"(c)) as fee from {{ source('raw', 't') }}, steps()"""}
    root = make_project(tmp_path, SOURCE + macros, models)
    assert simulate(root, "ALTER TABLE raw.t ALTER c TYPE SMALLINT").verdict == "safe"
    run_sql(root, "CREATE OR REPLACE MACRO steps(n := 3) AS TABLE FROM range(n)")
    assert simulate(root, "ALTER TABLE raw.t ALTER c TYPE SMALLINT").verdict == "safe"


def test_a_migration_does_not_run_the_old_body_of_a_macro_that_it_replaces(tmp_path):
    source = "CREATE TABLE raw.t AS SELECT 100 AS c; CREATE MACRO same(x) AS x"
    models = {"total": "select sum(c) as c from {{ source('raw', 't') }}", "other": "select same(1) as one"}
    root = make_project(tmp_path, source, models)
    measured = simulate(root, "CREATE OR REPLACE MACRO same(x) AS 0; UPDATE raw.t SET c = same(c)")
    assert finding(measured, "total").broken_pass.status != "unchanged"


def test_a_baseline_is_not_taken_from_the_cache_once_a_macro_is_edited(root, monkeypatch):
    monkeypatch.setattr(cache, "LEAST_SECONDS", -1)
    assert simulate(root, "ALTER TABLE raw.t ALTER c TYPE SMALLINT").verdict == "safe"
    run_sql(root, "CREATE OR REPLACE MACRO raw.rate() AS 0.04")
    assert simulate(root, "ALTER TABLE raw.t ALTER c TYPE SMALLINT").verdict == "safe"
