"""Models that use what only DuckDB's SQL has."""

from contract_court.simulation import cache
from tests.support.projects import make_project, run_sql, simulate, statuses

SOURCE = "CREATE TABLE raw.t AS FROM (VALUES (1, 'a', 100), (1, 'b', 250)) v(id, plan, cents)"


def test_a_pivot_without_a_list_and_a_histogram_of_a_named_table_are_measured(tmp_path):
    models = {
        "by_plan": "pivot {{ source('raw', 't') }} on plan using sum(cents)",
        "spread": "select * from histogram(raw.t, cents)",
    }
    measured = simulate(make_project(tmp_path, SOURCE, models), "UPDATE raw.t SET cents = cents * 2")
    assert statuses(measured) == dict.fromkeys(models, ("changed", "changed"))


def test_a_cast_to_a_stored_type_that_is_no_enum_is_measured(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "LEAST_SECONDS", -1)
    models = {"total": "select sum((cents / 100)::raw.usd) as total from {{ source('raw', 't') }}"}
    root = make_project(tmp_path, f"{SOURCE}; CREATE TYPE raw.usd AS DECIMAL(18, 2)", models)
    assert simulate(root, "ALTER TABLE raw.t ALTER cents TYPE BIGINT").verdict == "safe"
    run_sql(root, "DROP TYPE raw.usd; CREATE TYPE raw.usd AS INTEGER")
    assert simulate(root, "ALTER TABLE raw.t ALTER cents TYPE BIGINT").verdict == "safe"
