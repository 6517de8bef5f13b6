"""`--with-dbt` takes dbt's next ordinary step on a copy of a stored table."""

import pytest

from tests.support.dbt import dbt
from tests.support.projects import finding, make_project, simulate

pytestmark = pytest.mark.slow

SOURCE = """
    CREATE TABLE raw.sales AS
    FROM (VALUES (1, 100, TIMESTAMP '2026-01-10'), (2, 200, TIMESTAMP '2026-03-04')) t(id, cents, sold_at);
    CREATE TABLE ledger AS SELECT id, cents FROM raw.sales WHERE id = 1;
    CREATE TABLE daily AS SELECT id, cents, sold_at FROM raw.sales;
"""
FILES = {
    "dbt_project.yml": "name: shop\nprofile: shop\nmodels: {+materialized: table}",
    "models/sources.yml": "sources: [{name: raw, tables: [{name: sales, config: {event_time: sold_at}}]}]",
    "macros/new_only.sql": """{% macro get_incremental_new_only_sql(given) %}
        insert into {{ given.target_relation }} select * from {{ given.temp_relation }}
        where id not in (select id from {{ given.target_relation }}) {% endmacro %}""",
    "models/ledger.sql": """{{ config(materialized='incremental', incremental_strategy='new_only') }}
        select id, cents from {{ source('raw', 'sales') }}""",
    "models/daily.sql": """{{ config(materialized='incremental', incremental_strategy='microbatch',
        event_time='sold_at', batch_size='day', begin='2026-01-01') }}
        {% set seen = adapter.get_columns_in_relation(this) %}
        select id, cents, sold_at from {{ source('raw', 'sales') }}""",
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = make_project(tmp_path_factory.mktemp("shop"), SOURCE, {})
    for name, text in FILES.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    dbt(root, "compile")
    return root


def test_without_dbt_a_custom_strategy_is_unmeasured(root):
    assert finding(simulate(root, "UPDATE raw.sales SET cents = 1"), "ledger").next_run.status == "unmeasured"


def test_dbt_steps_a_custom_strategy_and_batches_so_that_old_rows_stay(root):
    measurement = simulate(root, "UPDATE raw.sales SET cents = cents * 10", with_dbt=True, cache=False)
    for name in ("ledger", "daily"):
        found = finding(measurement, name)
        assert "built by dbt" in found.notes
        assert found.broken_pass.diff.columns[0].ratio == pytest.approx(3000 / 300)
        assert found.next_run.diff.columns[0].ratio == pytest.approx(2100 / 300)
