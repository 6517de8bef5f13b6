"""A project that dbt-postgres really built: functions, stored history, and the talks and the gate."""

import json
from dataclasses import replace
from urllib.parse import urlsplit

import pytest

from contract_court import Court
from contract_court.settings.load import load_settings
from tests.support.dbt import dbt
from tests.support.postgres import new_database
from tests.support.postgres_projects import PostgresProject

pytestmark = pytest.mark.postgres

SOURCE = """
    create schema raw;
    create table raw.orders (id int primary key, total int, note varchar(5), kind text);
    insert into raw.orders values (1, 1000, 'a', 'x'), (2, 3000, 'b', 'y');
    create table raw.rates as select 2 as rate;
    create function raw.fee(n int) returns int language sql as 'select 1';
"""
ORDERS = "{{ source('raw', 'orders') }}"
FILES = {
    "dbt_project.yml": "name: shop\nprofile: shop\nmodels: {shop: {+materialized: table}}\n",
    "models/sources.yml": "sources: [{name: raw, tables: [{name: orders}, {name: rates}]}]",
    "functions/converted.sql": "select n * (select max(rate) from {{ source('raw', 'rates') }})",
    "functions/converted.yml": "functions: [{name: converted, arguments: [{name: n, data_type: integer}], "
    "returns: {data_type: integer}}]",
    "models/by_id.sql": f"select {{{{ function('converted') }}}}(id) as n from {ORDERS}",
    "models/counted.sql": f"select {{{{ function('converted') }}}}(count(*)::int) as n from {ORDERS}",
    "models/fees.sql": f"select kind, sum(raw.fee(1)) as fees from {ORDERS} group by 1",
    "models/revenue.sql": f"select sum(total) as total from {ORDERS}",
    "models/notes.sql": "{{ config(materialized='incremental', unique_key='key') }}"
    f"select kind as key, note from {ORDERS}",
}


@pytest.fixture(scope="module")
def built(tmp_path_factory, scratch):
    root = tmp_path_factory.mktemp("shop")
    with new_database() as database:
        database.run(SOURCE)
        url = urlsplit(database.url)
        target = {"type": "postgres", "host": url.hostname, "port": url.port, "user": url.username}
        target |= {"password": url.password, "dbname": database.name, "schema": "analytics"}
        profile = json.dumps({"shop": {"target": "dev", "outputs": {"dev": target}}})
        for name, text in {**FILES, "profiles.yml": profile}.items():
            (root / name).parent.mkdir(exist_ok=True)
            (root / name).write_text(text)
        dbt(root, "build")
        yield PostgresProject(root, database, scratch)


def harmed(measurement):
    return {
        each.name: each.broken_pass.status.value
        for each in measurement.findings
        if each.affected and each.name != "converted"
    }


def test_dbts_functions_are_called_as_dbt_calls_them(built):
    assert harmed(built.simulate("update raw.rates set rate = 3")) == {
        "by_id": "changed",
        "counted": "changed",
    }
    assert harmed(built.simulate("alter table raw.orders alter id type bigint")) == {"by_id": "broken"}


def test_the_next_run_lengthens_a_stored_text_column_as_dbt_does(built):
    sql = "alter table raw.orders alter note type text; update raw.orders set note = 'longer than five'"
    notes = next(each for each in built.simulate(sql).findings if each.name == "notes")
    assert (notes.broken_pass.status.value, notes.on_next_run.status.value) == ("changed", "changed")


@pytest.mark.parametrize(
    "sql",
    [
        "alter table raw.orders rename total to dollars;\n"
        "alter table raw.orders alter dollars type numeric using dollars / 100.0;",
        "create or replace function raw.fee(n int) returns int language sql as 'select 5';",
    ],
    ids=["a column", "a function"],
)
def test_a_harmful_change_is_blocked_and_gets_a_proven_plan(built, tmp_path, sql):
    file = built.write(sql)
    court = Court(replace(load_settings(built.root), scratch_url=built.scratch, contracts=tmp_path))
    assert not court.check([file]).allowed
    contract = court.negotiate(file).settlement.contract
    assert contract.effects
    assert contract.plan.proven, contract.plan
    assert not court.check([file]).allowed
