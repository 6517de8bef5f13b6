import re

import pytest

from contract_court.lineage.reads import reads
from contract_court.sql.relations import Column, Relation
from tests.support.lineage import connect, relation, run, schemas_of

DATABASE = connect()
SCHEMAS = schemas_of(DATABASE)
T = relation("t")
ALL = "id a b k l"

NAMED = {
    "select a from t": "a",
    "select 1 as one from t where a > 1 order by b": "a b",
    "select c from t join u on t.id = u.id": "id",
    "select c from t join u using (id)": "id",
    "select u.a, 'b' as text from u, t -- k": "",
    "select count(*) as n from t group by k having max(a) > 1": "a k",
    "select sum(a) over w as s from t window w as (partition by k)": "a k",
    "select a from t qualify rank() over (order by b) = 1": "a b",
    "select sum(a) filter (b > 1) as s, list(k order by id) as ks from t": "a b k id",
    "select distinct on (k) a from t": "a k",
    "with s as (select * from t) select a from s": "a",
    "with s as (select a, b from t) select a from s": "a b",
    "with s as (select * exclude (b) replace (id as k) from t) select a from s": "a b k id",
    "with t as (select a from u) select t.a from t, raw.t as real": "",
    "select c from u where exists (select * from t where t.id = u.id)": "id",
    "select (select max(c) from u where c > b) as m from t": "b",
    "select list_transform(l, lambda a: a + b) as m from t": "l b",
    "select x from t, unnest(l) n(x)": "l",
    "select k.upper() as big from t": "k",
    "from t select a": "a",
    "select b as a from t order by a": "b",
    "select b as a from t order by a + 1": "a b",
}

UNNAMED = [
    "select * from t",
    "from t",
    "select t.* from t join u using (id)",
    "with s as (select * from t) select * from s",
    "select count(*) as n from (select distinct * from t)",
    "select a from (select * from t union all select * from t)",
    "select a from (select * from t except select * from t where id = 1)",
    "select a from (select * from t order by 3 limit 1)",
    "select a from (select * from t order by all limit 1)",
    "select a from (select *, count(*) as n from t group by all)",
    "select hash(t) as h from t",
    "select to_json(s) as j from (select * from t) s",
    "select x from t as s(x)",
    "with s(x) as (select * from t) select x from s",
    "select #2 from t",
    "select columns('^a') from t",
    "select count(*) as n from t where columns(*) is not null",
    "select hash(*columns(*)) as h from t",
    "select a from (select * like 'a%' from t)",
    "select c from t natural join u",
    "select x from (pivot t on k in ('x') using sum(a))",
    "select n from t unpivot (v for n in (a, b))",
]


def inputs(sql):
    return {table: columns for table, columns in SCHEMAS.items() if re.search(rf"\b{table.name}\b", sql)}


@pytest.mark.parametrize(("sql", "expected"), NAMED.items())
def test_only_named_columns_are_read_when_no_star_is_used_whole(sql, expected):
    run(DATABASE, sql)

    found = reads(sql, "duckdb", inputs(sql))

    assert found.columns[T] == set(expected.split())
    assert not found.shape_sensitive


@pytest.mark.parametrize("sql", UNNAMED)
def test_a_use_that_names_no_column_reads_them_all_and_depends_on_the_shape(sql):
    run(DATABASE, sql)

    found = reads(sql, "duckdb", SCHEMAS)

    assert found.columns[T] == set(ALL.split())
    assert T in found.shape_sensitive


@pytest.mark.parametrize(
    "sql",
    [
        "select a from",
        "select 'unterminated from t",
        "select missing from t",
        "select 1 as one from query_table('t')",
        "select 1 as one from some_table_macro()",
        "select 1 as one from a_view_of_something",
        "with recursive x as (select a from y), y as (select * from t) select * from x",
        "summarize t",
    ],
)
def test_sql_that_is_not_understood_reads_everything(sql):
    found = reads(sql, "duckdb", SCHEMAS)

    assert found.columns == {table: {c.name.lower() for c in columns} for table, columns in SCHEMAS.items()}
    assert found.shape_sensitive == set(SCHEMAS)


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select s.a as x, odd.s.n as y from odd", {"s"}),
        ("select s.* from odd", {"s"}),
        ("select json_type(j -> 'k') as x from odd", {"j"}),
        ("select date_trunc(unit, day) as x from odd", {"unit", "day"}),
        ('select "MIXED CASE", upper, Größe from odd', {"mixed case", "upper", "größe"}),
    ],
)
def test_a_column_is_found_however_it_is_reached(sql, expected):
    run(DATABASE, sql)

    assert reads(sql, "duckdb", SCHEMAS).columns[relation("odd")] == expected


def test_names_hold_what_a_new_column_could_capture():
    names = reads("select a + 1 as Next, next * 2 as \"Two Words\", 'b' as x from t", "duckdb", SCHEMAS).names

    assert {"a", "next", "two words"} <= names
    assert "b" not in names


@pytest.mark.parametrize(
    ("dialect", "sql", "expected"),
    [
        ("postgres", "select (t).a as x from d.t", "a b c"),
        ("postgres", "select g from d.t, generate_series(1, a) g", "a"),
        ("redshift", "select top 1 a from d.t order by b", "a b"),
        ("snowflake", "select A:key.member as x from P.D.T", "a"),
        ("snowflake", "select $2 from p.d.t", "a b c"),
        ("snowflake", "select identifier('a') from p.d.t", "a b c"),
        ("snowflake", "select object_construct(*) as o from p.d.t", "a b c"),
        ("snowflake", "select a from p.d.t start with b = 1 connect by b = prior c", "a b c"),
        ("bigquery", "select member from `p.d.t`, unnest(a) where date_trunc(b, month) > 0", "a b"),
        ("bigquery", "select to_json_string(x) as j from `p`.`d`.`t` x", "a b c"),
        ("bigquery", "select e from `p.d.t` x, x.a as e", "a"),
        ("spark", "select x from d.t lateral view explode(a) e as x distribute by b", "a b"),
        ("databricks", "select hash(*) as h from p.d.t", "a b c"),
    ],
)
def test_each_dialect_is_read_by_its_own_rules(dialect, sql, expected):
    table = Relation("p", "d", "t")

    found = reads(sql, dialect, {table: [Column(name, "INTEGER") for name in "abc"]})

    assert found.columns[table] == set(expected.split())


def test_an_input_that_no_from_names_may_be_read_by_a_function():
    assert reads("select top(c) as m from u", "duckdb", {r: SCHEMAS[r] for r in (T, relation("u"))}).columns[
        T
    ] == set(ALL.split())
