"""What the next run owes to Postgres's own types."""

import pytest

from tests.support.postgres import new_database
from tests.support.postgres_projects import make_postgres_project, scratch_url
from tests.support.projects import finding

pytestmark = pytest.mark.postgres

SOURCE = """
create table raw.sales as select 1 as id, 'n'::text as note;
create schema main;
create table main.versions as select *, 'a'::text dbt_scd_id, timestamp '2025-01-01' dbt_updated_at,
    timestamp '2025-01-01' dbt_valid_from, null::timestamp dbt_valid_to, 'False'::text dbt_is_deleted
from raw.sales;
"""
SNAPSHOT = {"materialized": "snapshot", "strategy": "check", "check_cols": ["id"], "unique_key": "id"}


def test_a_snapshot_that_records_deletes_fails_when_old_and_new_types_have_no_union(tmp_path):
    models = {"versions": "select * from @sales", "total": "select count(*) as n from {{ ref('versions') }}"}
    nodes = {"versions": {"resource_type": "snapshot", "config": SNAPSHOT | {"hard_deletes": "new_record"}}}
    with new_database() as database:
        project = make_postgres_project(tmp_path / "shop", database, None, SOURCE, models, nodes=nodes)
        measured = project.simulate("alter table raw.sales alter note type integer using length(note)")

    total = finding(measured, "total")
    assert (total.broken_pass.status, total.on_next_run.status) == ("unchanged", "broken")
    assert "UNION types" in total.on_next_run.reason


@pytest.mark.parametrize(
    ("retype", "status"), [("doc type jsonb", "broken"), ("code type varchar(9)", "unchanged")]
)
def test_on_schema_change_fail_goes_by_postgres_own_types(tmp_path, retype, status):
    source = """create table raw.sales as select 1 as id, '{}'::json as doc, 'a'::varchar(3) as code;
        create schema main; create table main.log as table raw.sales;"""
    models = {"log": "select * from @sales", "total": "select count(*) as n from {{ ref('log') }}"}
    nodes = {"log": {"config": {"materialized": "incremental", "on_schema_change": "fail"}}}
    with new_database() as database:
        project = make_postgres_project(tmp_path / "shop", database, None, source, models, nodes=nodes)
        measured = project.simulate(f"alter table raw.sales alter {retype}")

    assert finding(measured, "total").on_next_run.status == status


STORED_ENUM = """
create type raw.state as enum ('paid', 'void');
create table raw.sales as select 1 as id, 'void'::raw.state as state, 'a'::varchar(3) as code, 'n' as note;
create schema main; create table main.log as table raw.sales;
create view main.codes as with all_rows as (table main.log) select id from all_rows;
"""
ON_THE_LOG = {
    "log": "select * from @sales",
    "codes": "with all_rows as (select * from {{ ref('log') }}) select id from all_rows",
    "total": "select count(*) as n from {{ ref('codes') }}",
    "states": "select count(distinct state) as n from {{ ref('log') }}",
}


def test_the_next_run_follows_a_stored_columns_enum_and_its_views(tmp_path):
    config = {"materialized": "incremental", "on_schema_change": "sync_all_columns"}
    nodes = {"log": {"config": config}, "codes": {"config": {"materialized": "view"}}}
    expected = {
        "alter type raw.state add value 'held'": set(),
        "alter type raw.state rename value 'void' to 'off'": set(),
        "alter table raw.sales alter code type varchar(2)": set(),
        "alter table raw.sales alter code type text": {"codes", "total"},
        "alter table raw.sales drop note": {"codes", "total", "states"},
    }
    with new_database() as database, scratch_url() as scratch:
        project = make_postgres_project(tmp_path, database, scratch, STORED_ENUM, ON_THE_LOG, nodes=nodes)
        for sql, broken in expected.items():
            measured = project.simulate(sql)
            found = {
                name: finding(measured, name).on_next_run.status for name in ("codes", "total", "states")
            }
            assert found == {name: "broken" if name in broken else "unchanged" for name in found}, sql
