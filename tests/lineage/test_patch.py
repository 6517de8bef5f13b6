import re
from functools import cache
from pathlib import Path

import pytest

from contract_court.lineage.patch import follow_renames
from contract_court.lineage.text import spell
from contract_court.sql.relations import Column, Relation
from tests.support.lineage import connect, relation, renamed_database, run, schemas_of

SCHEMAS = schemas_of(connect())
A_TO_Z = {relation("t"): {"a": "z"}}


def pairs(text):
    return dict(pair.split(" -> ") for pair in text.split(", ") if pair)


def read_renames(text):
    renames = {}
    for column, new in pairs(text).items():
        table, old = column.split(".")
        renames.setdefault(relation(table), {})[old] = new
    return renames


def read_cases():
    text = (Path(__file__).parent / "cases" / "follow_renames.sql").read_text(encoding="utf-8")
    for block in text.strip().split("\n\n")[1:]:
        header = dict(re.findall(r"^# (\w+): (.*)$", block, re.MULTILINE))
        sql, expected = re.sub(r"(?m)^# .*\n", "", block).split("\n=> ")
        yield pytest.param(
            sql,
            sql if expected == "same" else expected,
            header.get("renames", "t.a -> z"),
            pairs(header.get("shows", "")),
            id=header["title"],
        )


@cache
def databases(renames):
    parsed = read_renames(renames)
    return renamed_database(parsed), renamed_database(parsed, behind_alias_views=True)


@pytest.mark.parametrize(("sql", "expected", "renames", "shows"), list(read_cases()))
def test_the_patch_gives_what_the_alias_view_gives(sql, expected, renames, shows):
    patch = follow_renames(sql, "duckdb", SCHEMAS, read_renames(renames))

    assert (patch.sql, patch.renames) == (expected, shows)
    renamed, aliased = databases(renames)
    patched, oracle = run(renamed, patch.sql), run(aliased, sql)
    assert patched.rows == oracle.rows
    assert patched.names == tuple(shows.get(name, name) for name in oracle.names)


def test_a_rename_follows_a_star_into_the_next_model():
    staging = follow_renames("select * from t", "duckdb", SCHEMAS, A_TO_Z)
    inputs = {relation("staging"): SCHEMAS[relation("t")]}

    report = follow_renames("select a from staging", "duckdb", inputs, {relation("staging"): staging.renames})

    assert (report.sql, report.renames) == ("select z as a from staging", {})


def test_a_column_may_take_the_name_of_one_that_was_dropped():
    patch = follow_renames("select *, a - b as gap from t", "duckdb", SCHEMAS, {relation("t"): {"a": "b"}})

    assert (patch.sql, patch.renames) == ("select *, b - b as gap from t", {"a": "b"})


def test_a_pattern_in_columns_is_left_for_the_pass_to_measure():
    sql = "select columns('^[ab]$') from t"

    patch = follow_renames(sql, "duckdb", SCHEMAS, A_TO_Z)

    assert patch.sql == sql
    assert run(renamed_database(A_TO_Z), patch.sql).names == ("b",)


def test_the_subquery_serves_the_columns_that_the_table_has_now():
    now = {relation("t"): [Column(name, "INTEGER") for name in ("id", "z", "added")]}

    patch = follow_renames("select * from t natural join u", "duckdb", SCHEMAS, A_TO_Z, now)

    assert patch.sql == "select * from (select id, z as a, added from t) as t natural join u"


@pytest.mark.parametrize(
    "sql",
    [
        "select a from t where",
        "select a from t; select 1",
        "select missing from t",
        "select a from query_table('t')",
        "select a from 'a copy of t.csv'",
        "select b from t at (version => 1) natural join u",
        "select raw.t.b from raw.t natural join u",
        "select " + "(" * 2000 + "a" + ")" * 2000 + " from t",
    ],
    ids=lambda sql: sql[:40],
)
def test_sql_that_cannot_be_patched_for_certain_is_refused(sql):
    assert follow_renames(sql, "duckdb", SCHEMAS, A_TO_Z) is None


def test_a_long_chain_of_conditions_is_patched():
    sql = "select b from t where " + " or ".join(f"a = {n}" for n in range(1500))

    assert follow_renames(sql, "duckdb", SCHEMAS, A_TO_Z).sql == sql.replace("a = ", "z = ")


@pytest.mark.parametrize(
    ("dialect", "sql", "expected"),
    [
        ("postgres", 'select "a"::text as s from "p"."d"."t"', 'select "New Z"::text as s from "p"."d"."t"'),
        (
            "redshift",
            "select dateadd(day, a, b) as s from d.t",
            'select dateadd(day, "New Z", b) as s from d.t',
        ),
        (
            "snowflake",
            "select A:a.b as s, f.value from P.D.T, lateral flatten(input => a) f",
            'select "New Z":a.b as s, f.value from P.D.T, lateral flatten(input => "New Z") f',
        ),
        (
            "bigquery",
            'select * except (a), "a" as s from `p.d.t`, unnest(t.a) as e',
            'select * except (`New Z`), "a" as s from `p.d.t`, unnest(t.`New Z`) as e',
        ),
        (
            "bigquery",
            "select struct(a) as s from `p.d.t`",
            "select struct(a) as s from (select `New Z` as a from `p.d.t`) as `t`",
        ),
        (
            "spark",
            "select `a`, x from d.t lateral view explode(a) e as x",
            "select `New Z` as `a`, x from d.t lateral view explode(`New Z`) e as x",
        ),
        (
            "databricks",
            "select transform(b, x -> x + a) as s, filter(b, a -> a > 0) as r from p.d.t",
            "select transform(b, x -> x + `New Z`) as s, filter(b, a -> a > 0) as r from p.d.t",
        ),
    ],
)
def test_each_dialect_is_read_and_quoted_by_its_own_rules(dialect, sql, expected):
    table = Relation("p", "d", "t")
    schemas = {table: [Column("a", "INTEGER"), Column("b", "INTEGER")]}

    assert follow_renames(sql, dialect, schemas, {table: {"a": "New Z"}}).sql == expected


def test_every_duckdb_keyword_is_spelt_so_that_it_names_a_column():
    connection = connect()
    words = [
        word
        for (word,) in connection.execute("select distinct keyword_name from duckdb_keywords()").fetchall()
    ]
    table = ", ".join(f'{number} as "{word}"' for number, word in enumerate(words))
    select_list = ", ".join(spell(word, "duckdb") for word in words)

    row = connection.execute(f"select {select_list} from (select {table})").fetchone()

    assert row == tuple(range(len(words)))
