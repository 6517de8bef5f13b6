import json
import re
from functools import cache

import duckdb
import pytest

from contract_court.lineage.remedy import Restoration, restore_edits
from contract_court.sql.relations import Column, Relation
from tests.support.dbt import dbt
from tests.support.jinja_models import compiled, render
from tests.support.lineage import connect, relation, run, schemas_of

BEFORE = """
    create schema raw;
    create table raw.pay (id integer, cents bigint, fee bigint);
    insert into raw.pay values (1, 1999, 3), (2, 500, 7), (3, null, 0), (4, 57, 11);
    create table raw.plan as from (values (1, 2), (4, 3)) v(id, amount);
"""
EXPAND = "alter table raw.pay add amount decimal(18, 2); update raw.pay set amount = cents / 100.0;"
RETIRE = "alter table raw.pay drop cents;"
PAY, CENTS = relation("pay"), Column("cents", "BIGINT")
IN_DOLLARS = Restoration(PAY, CENTS, Column("amount", "DECIMAL(18,2)"), 0.01)
INVERSE = "cast(round(amount * 100) as BIGINT)"
SOURCE = "{{ source('raw', 'pay') }}"

database = cache(connect)


def candidates(raw, restorations=(IN_DOLLARS,), before=BEFORE):
    """Whatever else a test asks, each candidate's file must compile to its SQL."""
    edits = list(restore_edits(compiled(raw), "duckdb", schemas_of(database(before)), restorations))
    assert [render(edit.raw_sql) for edit in edits] == [edit.sql for edit in edits]
    return edits


def restores(edit, raw, migration=EXPAND + RETIRE, before=BEFORE):
    try:
        return run(database(before + migration), edit.sql) == run(database(before), render(raw))
    except duckdb.BinderException:
        return False


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("cents / 100.0 as mrr", "amount as mrr"),
        ("cents/100 as mrr", "amount as mrr"),
        ("cents * 0.01 as mrr", "amount as mrr"),
        ("0.01 * p.cents as mrr", "p.amount as mrr"),
        ("round(cents / 100.0, 2) as mrr", "round(amount, 2) as mrr"),
        ("cast(cents / 100.0 as decimal(9, 2)) as mrr", "cast(amount as decimal(9, 2)) as mrr"),
        ("cents::double / 100 as mrr", "amount::double as mrr"),
        ("sum(coalesce(cents, 0)) / 100 as mrr", "sum(coalesce(amount, 0)) as mrr"),
        ("fee * cents / 100 as mrr", "fee * amount as mrr"),
        ("cents", f"{INVERSE} as cents"),
        ("(cents + fee) / 100 as mrr", f"({INVERSE} + fee) / 100 as mrr"),
        ("coalesce(cents, 5) / 100 as mrr", f"coalesce({INVERSE}, 5) / 100 as mrr"),
        ("cents / 10 as dimes", f"{INVERSE} / 10 as dimes"),
        ("100 / cents as odd", f"100 / {INVERSE} as odd"),
        ("cents / 100 as mrr, cents > 500 as big", f"amount as mrr, {INVERSE} > 500 as big"),
    ],
)
def test_the_first_candidate_cancels_the_division_or_else_inverts_in_place(old, new):
    raw = f"with p as (select * from {SOURCE})\nselect {old} from p"

    edits = candidates(raw)

    assert edits[0].raw_sql == raw.replace(old, new)
    assert restores(edits[-2], raw)
    assert restores(edits[-1], raw)


def test_candidates_run_from_the_most_natural_to_the_subquery():
    raw = f"select id, cents / 100.0 as mrr from {SOURCE}"

    edits = candidates(raw)

    assert [edit.raw_sql for edit in edits] == [
        f"select id, amount as mrr from {SOURCE}",
        f"select id, cast(amount as DOUBLE) as mrr from {SOURCE}",
        f"select id, {INVERSE} / 100.0 as mrr from {SOURCE}",
        f'select id, cents / 100.0 as mrr from (select id, {INVERSE} as cents from {SOURCE}) as "pay"',
    ]
    assert all(restores(edit, raw) for edit in edits[1:])


@pytest.mark.parametrize(
    "raw",
    [
        f"select * from {SOURCE}",
        "select {% for c in ['cents', 'fee'] %} {{ c }} / 100 as {{ c }}_usd, {% endfor %} id from " + SOURCE,
        "select * from {% if false %} {{ ref('plan') }} {% else %} {{ ref('pay') }} {% endif %}",
        f"select cents from {SOURCE} {{% if is_incremental() %}} where cents > 0 {{% endif %}}",
        f"select id from {SOURCE} join (select 500 as cents) using (cents)",
        f"select * exclude (cents) from {SOURCE}",
    ],
)
def test_a_column_that_cannot_be_rewritten_where_it_is_used_is_served_by_a_subquery(raw):
    (edit,) = candidates(raw)

    assert f"{INVERSE} as cents" in edit.raw_sql
    assert restores(edit, raw)


@pytest.mark.parametrize(
    ("raw", "column"),
    [
        (f"select {{{{ dollars('cents') }}}} as mrr from {SOURCE} as p", "amount"),
        (
            "select {{ dollars('pay.cents') }} as mrr from {{- ' ' }} {{ ref('pay') }} {{ 'where id > 1' }}",
            "pay.amount",
        ),
        ("select {{ dollars('cents') }} as mrr from {{ ref('aliased_pay') }}", "amount"),
    ],
)
def test_a_macro_that_only_converts_the_unit_gives_way_to_the_new_column(raw, column):
    first, *_, in_argument, last = candidates(raw)

    assert first.raw_sql == re.sub(r"\{\{ dollars.*?\}\}", column, raw)
    assert f"dollars('cast(round({column} * 100) as BIGINT)')" in in_argument.raw_sql
    assert restores(in_argument, raw)
    assert restores(last, raw)


def test_a_macros_argument_follows_a_rename():
    renamed = Restoration(PAY, CENTS, Column("price", "BIGINT"))
    edit = candidates(f"select {{{{ dollars('cents') }}}} as mrr from {SOURCE}", [renamed])[0]

    assert edit.raw_sql == f"select {{{{ dollars('price') }}}} as mrr from {SOURCE}"


def test_a_line_in_a_loop_is_edited_once_for_all_its_turns():
    raw = "select\r\n{% for n in [1, 2] -%}\r\n cents * {{ n }} x{{ n }},\r\n{% endfor %} id from " + SOURCE

    edit = candidates(raw)[0]

    assert edit.raw_sql == raw.replace("cents", INVERSE)
    assert restores(edit, raw)


@pytest.mark.parametrize(
    "raw",
    [
        f"select id from {SOURCE}",
        "{{ everything_in(ref('pay')) }}",
        "{% for t in ['pay', 'plan'] %} from {{ ref(t) }} union all by name {% endfor %} select 0 as id",
        "from {% if true %} {{ ref('aliased_pay') }} {% else %} {{ ref('aliased_plan') }} {% endif %}",
        f"{{% if true %}} select cents from {SOURCE} {{% else %}} select -cents from {SOURCE} {{% endif %}}",
        "select cents from",
    ],
)
def test_nothing_is_offered_when_no_edit_is_needed_or_none_is_certain(raw):
    assert candidates(raw) == []


def test_the_new_name_is_qualified_where_a_joined_table_has_it():
    raw = f"select cents * amount as x from {SOURCE} p join {{{{ ref('plan') }}}} q using (id)"

    edit = candidates(raw)[0]

    assert edit.raw_sql.startswith("select cast(round(p.amount * 100) as BIGINT) * q.amount as x from")
    assert restores(edit, raw)


@pytest.mark.parametrize("select_list", ["id, cents", "cents, amount", "*", "cents / 100.0 as mrr"])
def test_an_edit_made_during_the_overlap_holds_before_and_after_the_old_column_goes(select_list):
    raw, both = f"select {select_list} from {SOURCE}", BEFORE + EXPAND

    edits = candidates(raw, before=both)

    assert ("(select" in edits[0].sql) == (select_list == "*")
    for edit in edits[-2:]:
        assert restores(edit, raw, "", before=both)
        assert restores(edit, raw, RETIRE, before=both)


@pytest.mark.parametrize(
    ("migration", "new", "factor", "expected"),
    [
        ("rename cents to total", Column("total", "BIGINT"), None, "total as cents"),
        ("alter cents type varchar", Column("cents", "VARCHAR"), None, "cast(cents as BIGINT) as cents"),
        (
            "alter cents type bigint using cents * 60",
            CENTS,
            60,
            "cast(round(cents / 60.0) as BIGINT) as cents",
        ),
    ],
)
def test_a_rename_a_retype_and_a_rescale_in_place_are_each_undone(migration, new, factor, expected):
    raw = f"select cents from {SOURCE}"

    edits = candidates(raw, [Restoration(PAY, CENTS, new, factor)])

    assert edits[0].raw_sql == f"select {expected} from {SOURCE}"
    assert all(restores(edit, raw, f"alter table raw.pay {migration}") for edit in edits)


def test_several_columns_are_restored_in_one_edit():
    raw = f"select cents + fee as gross from {SOURCE}"
    fee = Restoration(PAY, Column("fee", "BIGINT"), Column("charge", "BIGINT"))

    edit = candidates(raw, [IN_DOLLARS, fee])[0]

    assert edit.raw_sql == f"select {INVERSE} + charge as gross from {SOURCE}"
    assert restores(edit, raw, EXPAND + RETIRE + "alter table raw.pay rename fee to charge")


def test_the_cast_is_written_in_the_models_dialect():
    model = compiled("select cents from raw.pay")

    edit = next(restore_edits(model, "bigquery", schemas_of(database(BEFORE)), [IN_DOLLARS]))

    assert edit.sql == "select cast(round(amount * 100) as INT64) as cents from raw.pay"


@pytest.mark.slow
def test_real_dbt_compiles_each_edited_file_to_the_sql_that_was_proven(tmp_path):
    files = {
        "dbt_project.yml": "{name: shop, profile: shop}",
        "profiles.yml": "shop: {target: dev, outputs: {dev: {type: duckdb, path: shop.duckdb}}}",
        "macros/dollars.sql": "{% macro dollars(c) %}\n  ({{ c }} / 100.0)\n{% endmacro %}",
        "models/sources.yml": "sources: [{name: raw, tables: [{name: pay}]}]",
        "models/ids.sql": "{{ config(materialized='ephemeral') }}\nselect id, cents as c from " + SOURCE,
        "models/by_macro.sql": "select {{ dollars('cents') }} as mrr from {{ ref('ids') }}, " + SOURCE,
        "models/by_loop.sql": (
            "{{ config(meta={'a': {'b': 1}}) }}\n-- paid with a card\nwith p as (\n  select * from "
            + SOURCE
            + "\n)\n"
            "select\n{%- for n in [1, 2] %}\n  cents / 100.0 * {{ n }} as x{{ n }},\n{%- endfor %}\n  id\n"
            "from p join {{ ref('ids') }} using (id)\n"
        ),
    }
    schemas = {Relation("shop", "raw", "pay"): schemas_of(database(BEFORE))[PAY]}
    restoration = Restoration(*schemas, IN_DOLLARS.old, IN_DOLLARS.new, 0.01)
    nodes = dbt_compile(tmp_path, files)

    edits = {
        f"{name}_{number}": edit
        for name in ("by_macro", "by_loop")
        for model in [compiled(nodes[name]["raw_code"], nodes[name]["compiled_code"])]
        for number, edit in enumerate(restore_edits(model, "duckdb", schemas, [restoration]))
    }
    nodes = dbt_compile(tmp_path, {f"models/{name}.sql": edit.raw_sql for name, edit in edits.items()})

    assert list(edits) == ["by_macro_0", "by_loop_0", "by_loop_1", "by_loop_2", "by_loop_3"]
    assert {name: nodes[name]["compiled_code"] for name in edits} == {n: e.sql for n, e in edits.items()}


def dbt_compile(project, files):
    for name, text in files.items():
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text(text)
    dbt(project, "compile", "--no-populate-cache")
    nodes = json.loads((project / "target" / "manifest.json").read_text())["nodes"]
    return {node["name"]: node for node in nodes.values()}
