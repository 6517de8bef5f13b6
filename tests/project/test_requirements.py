"""Hooks, constraints, materializations and catalog queries, from loading to the verdict."""

import pytest

from contract_court.sql.relations import Relation
from tests.support.projects import finding, make_project, simulate, simulator_for

SOURCE = """
    create table raw.sales (id int, cents int, note text);
    insert into raw.sales values (1, 250, 'a'), (2, 700, 'b');
    create table raw.shops (shop int, rate int); insert into raw.shops values (1, 2), (2, 3);
"""
MODELS = {
    "stg_sales": "select * from {{ source('raw', 'sales') }}",
    "revenue": "select sum(cents) as cents from {{ ref('stg_sales') }}",
}
RENAME = "alter table raw.sales rename column note to remark"
DUPLICATE = "update raw.sales set note = 'a'"
ADD = "alter table raw.sales add column colour text"
MACROS = {
    "indexed": "{% macro indexed(t, column) %} create unique index on {{ t }} ({{ column }}) {% endmacro %}",
    "allowed": "{% macro allowed(t, role) %} grant select on {{ t }} to {{ role }} {% endmacro %}",
    "materialization_plain_default": "{% materialization plain, default %}"
    "{% call statement('main') %}{{ create_table_as(false, this, sql) }}{% endcall %}"
    "{% endmaterialization %}",
    "materialization_log_default": "{% materialization log, default %}"
    "{% call statement('main') %}insert into {{ this }} {{ sql }}{% endcall %}{% endmaterialization %}",
}


def verdicts(root, fields, *migrations):
    fields = {**fields, "config": {"materialized": "table", **fields.get("config", {})}}
    make_project(root, SOURCE, MODELS, nodes={"stg_sales": fields}, macros=MACROS)
    return [simulate(root, migration).verdict.value for migration in migrations]


@pytest.mark.parametrize(
    ("hook", "renamed", "duplicated"),
    [
        ("create index by_note on {{ this }} (lower(note))", "breaks", "safe"),
        ("create unique index by_note on {{ this }} (note desc)", "breaks", "breaks"),
        ("create unique index by_note on {{ this }} (note) where id > 1", "breaks", "safe"),
        ("alter table {{ this }} add primary key (note)", "breaks", "breaks"),
        ("grant select (id, note) on {{ this }} to readers", "breaks", "safe"),
        ("comment on column {{ this }}.note is 'a remark'", "breaks", "safe"),
        ("create index if not exists i on raw.sales (note)", "breaks", "safe"),
        ("insert into main.audit select max(note) from {{ this }}", "inconclusive", "safe"),
        ("{% if target.name == 'prod' %}analyze {{ this }} (note){% endif %}", "inconclusive", "safe"),
        ("{{ indexed(this, 'note') }}", "inconclusive", "inconclusive"),
        ("{{ allowed(this, 'note') }}", "safe", "safe"),
        ("grant select on {{ this }} to note; create index note on {{ this }} (id)", "safe", "safe"),
    ],
)
def test_a_hook_that_is_passed_over_still_needs_its_columns(tmp_path, hook, renamed, duplicated):
    found = verdicts(tmp_path, {"config": {"post-hook": hook}}, RENAME, DUPLICATE, ADD)
    assert found == [renamed, duplicated, "safe"]


def test_the_patched_pass_follows_a_rename_into_the_hook(tmp_path):
    verdicts(tmp_path, {"config": {"post-hook": "create unique index i on {{ this }} (note)"}})
    revenue = finding(simulate(tmp_path, RENAME), "revenue")
    assert "names note, which main.stg_sales no longer has" in revenue.broken_pass.reason
    assert revenue.patched_pass.status.value == "unchanged"


def test_a_project_hook_that_names_a_dropped_column_breaks(tmp_path):
    hook = {"unique_id": "operation.shop.start", "resource_type": "operation", "original_file_path": ""}
    models = {**MODELS, "start": "create index if not exists i on raw.shops (rate)"}
    make_project(tmp_path, SOURCE, models, nodes={"start": hook})
    (tmp_path / "models" / "start.sql").unlink()
    assert simulate(tmp_path, "alter table raw.shops drop column rate").verdict.value == "breaks"
    assert simulate(tmp_path, "update raw.shops set rate = 0").verdict.value == "safe"


@pytest.mark.parametrize(
    ("constraint", "violating"),
    [
        ({"type": "not_null"}, "update raw.sales set note = null where id = 1"),
        ({"type": "unique"}, DUPLICATE),
        ({"type": "primary_key"}, "update raw.sales set note = null where id = 1"),
        ({"type": "check", "expression": "length(note) = 1"}, "update raw.sales set note = note || note"),
    ],
)
def test_an_enforced_contracts_constraints_are_checked_on_the_new_rows(tmp_path, constraint, violating):
    fields = {"config": {"contract": {"enforced": True}}, "columns": {"note": {"constraints": [constraint]}}}
    assert verdicts(tmp_path, fields, violating, "update raw.sales set note = upper(note)") == [
        "breaks",
        "safe",
    ]


@pytest.mark.parametrize(
    ("name", "added"), [("plain", "safe"), ("log", "inconclusive"), ("other", "inconclusive")]
)
def test_a_custom_materialization_is_harmless_if_it_only_creates_the_table(tmp_path, name, added):
    unread = "update raw.shops set rate = 0; update raw.sales set note = note"
    assert verdicts(tmp_path, {"config": {"materialized": name}}, ADD, unread) == [added, "safe"]


@pytest.mark.parametrize(
    ("condition", "reaching"),
    [
        ("true", [True, True, True, False]),
        ("table_name = 'sales'", [True, False, False, False]),
        ("table_name in ('stg_sales')", [True, False, False, False]),
        ("table_name = 'sales' or table_name like 's%'", [True, True, True, False]),
    ],
)
def test_a_query_of_the_catalog_is_a_blind_spot_for_changes_of_shape(tmp_path, condition, reaching):
    sql = f"select column_name from information_schema.columns where {condition}"
    make_project(tmp_path, SOURCE, {**MODELS, "dictionary": sql})
    migrations = (ADD, "alter table raw.shops drop column rate", "create table raw.fresh (n int)", DUPLICATE)
    found = [[spot.kind.value for spot in simulate(tmp_path, each).blind_spots] for each in migrations]
    assert found == [["unrecorded-read"] if reaches else [] for reaches in reaching]


def test_a_macro_that_only_asks_for_a_table_notices_only_its_absence(tmp_path):
    asking = {"raw_code": "{% set found = adapter.get_relation(database, 'raw', 'shops') %} select 1"}
    dropped = "drop table raw.shops"
    assert verdicts(tmp_path, asking, ADD, "alter table raw.shops drop rate", dropped) == [
        "safe",
        "safe",
        "inconclusive",
    ]


def test_a_change_reaches_a_model_through_a_macro_stored_in_the_warehouse(tmp_path):
    macro = "create macro top_rate() as (select max(rate) from raw.shops);"
    models = {**MODELS, "rated": "select id * top_rate() as n from {{ source('raw', 'sales') }}"}
    root = make_project(tmp_path, SOURCE + macro, models)
    assert simulate(root, "update raw.shops set rate = 0").verdict.value == "inconclusive"
    assert simulate(root, ADD).verdict.value == "safe"
    simulator = simulator_for(root)
    with simulator.open_sandbox() as (_, source):
        project = source.with_function_reads(simulator.project)
    assert [each.name for each in project.downstream([Relation("shop", "raw", "shops")])] == ["rated"]
