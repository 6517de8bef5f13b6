import random

import pytest

from contract_court.engines.duck import shortcuts
from contract_court.engines.protocol import Failure, Statement
from contract_court.sql.relations import Relation

T = Relation("shop", "raw", "t")
NUMBERS = "CREATE TABLE raw.t AS SELECT i AS k, i % 3 AS a, i % 5 AS b, i % 7 AS c FROM range(5000) r(i)"
SHAPES = [
    "select * from shop.raw.t",
    "select k, {p} as a, {q} as b, c from raw.t",
    "select k, {p} + 1 as a, {p} + 2 as b, 1 as c from shop.raw.t where {q} > 1",
    "select k, {p} as a, a as b, b as c from shop.raw.t where a < 2",
    "select t.k, t.{p} * 2 as a, case when t.{q} > 1 then c end as b, c from shop.raw.t",
    "select k, {p} as x, x + 1 as a, b, c from shop.raw.t",
    "select k, a, b, c from shop.raw.t as s(k, c, a, b)",
    "select * replace ({p} as a) from shop.raw.t",
    "with t as (select * from shop.raw.t where {p} <> 1) select k, {q} as a, b, c from t",
    "with s as (from raw.t), u as (with s as (select k, b as a, c as b, a as c from s) from s) from u",
    "select k, a, b, c from (select k, {p} as a, {q} as b, c from shop.raw.t) s where s.a in (0, 2)",
    "select k, s.a as a, b, c from (select k, {{'a': {p}}} as s, a, b, c from shop.raw.t) s",
    "select k, a, b, (select max({p}) from shop.raw.t) as c from shop.raw.t",
    "select k, a, b, c from shop.raw.t order by {p}, k limit 4000",
]
MIGRATIONS = [
    "UPDATE shop.raw.t SET {p} = {p} * 100",
    "UPDATE shop.raw.t SET {p} = {p} + 1 WHERE k = 4999",
    "UPDATE shop.raw.t SET a = b, b = a",
    "ALTER TABLE shop.raw.t ALTER {p} TYPE DECIMAL(9,2) USING {p} / 100",
    "CREATE OR REPLACE TABLE shop.raw.t AS FROM shop.raw.t ORDER BY k DESC",
]


@pytest.fixture(autouse=True)
def for_small_tables_too(monkeypatch):
    monkeypatch.setattr(shortcuts, "LEAST_ROWS", 0)


def views(sandbox):
    return sandbox.fetch(sandbox.build("SELECT count(*) FROM duckdb_views() WHERE NOT internal", {}), 1)[0][0]


def diffs(sandbox, before, migration, chain):
    after = sandbox.migrate([Statement(migration, "m.sql", 1)], {T: before}, [T])[T]
    found = [sandbox.compare(before, after)]
    for sql in chain:
        before, after = sandbox.build(sql, {T: before}), sandbox.build(sql, {T: after})
        found.append(sandbox.compare(before, after))
    return found


@pytest.mark.slow
def test_shortcuts_give_the_diffs_of_stored_tables(duck_sandbox, monkeypatch):
    quick, quick_tables = duck_sandbox(NUMBERS)
    plain, plain_tables = duck_sandbox(NUMBERS)
    monkeypatch.setattr(plain._shortcuts, "view", lambda *_: None)
    monkeypatch.setattr(plain._shortcuts, "learn", lambda *_: None)
    monkeypatch.setattr(plain._shortcuts, "token", lambda *_: object())
    dice = random.Random(0)
    for _ in range(25):
        migration, *chain = (
            template.format(p=dice.choice("abc"), q=dice.choice("abc"))
            for template in (dice.choice(MIGRATIONS), *dice.choices(SHAPES, k=3))
        )
        expected = diffs(plain, plain_tables["t"], migration, chain)
        assert diffs(quick, quick_tables["t"], migration, chain) == expected, (migration, chain)
    assert (views(plain), views(quick) > 50) == (0, True)


@pytest.mark.parametrize(
    ("change", "sql", "differing"),
    [
        ("UPDATE {t} SET a = 2 - a WHERE k < 4998", "select k from {t} where a = 0", ["k"]),
        ("UPDATE {t} SET a = 9 WHERE k = 4999", "select k, a + 0 as a from {t}", ["a"]),
        ("UPDATE {t} SET s = {{'b': 2}}", "select s.b from {t}", ["b"]),
        ("ALTER TABLE {t} ALTER a TYPE DOUBLE", "select k, a // 2 as a from {t}", ["a"]),
    ],
)
def test_a_change_is_found_in_columns_that_seem_untouched(duck_sandbox, change, sql, differing):
    sandbox, tables = duck_sandbox(f"{NUMBERS}; ALTER TABLE raw.t ADD s STRUCT(b INT) DEFAULT {{'b': 1}}")
    _, diff = diffs(sandbox, tables["t"], change.format(t=T.sql()), [sql.format(t=T.sql())])
    assert [column.name for column in diff.columns] == differing


def test_other_expressions_over_the_same_column_are_compared(duck_sandbox):
    sandbox, tables = duck_sandbox(NUMBERS)
    before, after = (
        sandbox.build(f"select a + {n} as x, a + 5 as y from shop.raw.t", {T: tables["t"]}) for n in (1, 2)
    )
    assert sandbox.compare(before, before, {"x": "y", "y": "x"}).changed
    assert [column.name for column in sandbox.compare(before, after).columns] == ["x"]


@pytest.mark.parametrize(
    ("sql", "is_view"),
    [
        ('with s as (select * from "shop"."raw"."t") select k, a / 100.0 as a from s -- why', True),
        ("select * from shop.raw.t where b between 1 and 2", True),
        ("select k, random() as a from shop.raw.t", False),
        ("select distinct a from shop.raw.t", False),
        ("select sum(a) as a from shop.raw.t", False),
        ("select k from shop.raw.t using sample 10", False),
        ("select shop.raw.t.k from shop.raw.t", False),
        ("select k from shop.raw.t;", False),
    ],
)
def test_only_a_cheap_query_of_single_rows_is_kept_as_a_view(duck_sandbox, sql, is_view):
    sandbox, tables = duck_sandbox(NUMBERS)
    built = sandbox.build(sql, {T: tables["t"]})
    assert (built.rows > 0, views(sandbox)) == (True, is_view)
    sandbox.drop([built])
    assert views(sandbox) == 0


def test_a_bad_value_in_the_last_row_fails_the_query_that_computes_it(duck_sandbox):
    sandbox, tables = duck_sandbox(
        f"{NUMBERS}; ALTER TABLE raw.t ALTER a TYPE TEXT USING if(k < 4999, '1', 'x')"
    )
    failed = sandbox.build("from (select k, a::int as n from shop.raw.t) where k > 0", {T: tables["t"]})
    assert isinstance(failed, Failure)
    assert (failed.kind, "Could not convert string 'x'" in failed.message) == ("error", True)


def test_a_reader_never_sees_the_rows_that_a_view_leaves_out(duck_sandbox):
    sandbox, tables = duck_sandbox(
        f"{NUMBERS}; ALTER TABLE raw.t ALTER a TYPE TEXT USING if(b = 0, 'x', '1')"
    )
    numbers = sandbox.build("select * from shop.raw.t where b + c <> c", {T: tables["t"]})
    assert sandbox.build("select k from shop.raw.t where a::int = 1 order by k", {T: numbers}).rows == 4000


def test_a_long_chain_is_stored_now_and_then(duck_sandbox):
    sandbox, tables = duck_sandbox(NUMBERS)
    table = tables["t"]
    for _ in range(10):
        table = sandbox.build("select k + 1 as k from shop.raw.t", {T: table})
    assert (sandbox.fetch(table, 1), views(sandbox)) == ([(10,)], 8)


def test_an_altered_table_with_a_sequence_can_be_migrated_again(duck_sandbox):
    sandbox, tables = duck_sandbox(
        "CREATE SEQUENCE raw.ids; CREATE TABLE raw.t (k INT DEFAULT nextval('raw.ids'), a INT NOT NULL);"
        "INSERT INTO raw.t (a) VALUES (7)"
    )
    first = sandbox.migrate(
        [Statement("ALTER TABLE shop.raw.t ADD z INT", "m.sql", 1)], {T: tables["t"]}, [T]
    )
    second = sandbox.migrate([Statement("UPDATE shop.raw.t SET z = a", "m.sql", 1)], first, [T])
    assert [sandbox.fetch(made[T], 9) for made in (first, second)] == [[(1, 7, None)], [(1, 7, 7)]]


def test_what_is_remembered_of_a_constant_holds_for_one_length_only(duck_sandbox):
    sandbox, tables = duck_sandbox(NUMBERS)
    totals = []
    for most in (10, 20):
        few = sandbox.build(f"select * from shop.raw.t where k < {most}", {T: tables["t"]})
        one, two = (sandbox.build(f"select {n} as x from shop.raw.t", {T: few}) for n in (1, 2))
        (column,) = sandbox.compare(one, two).columns
        picked = sandbox.build("select x from shop.raw.t where x > 0", {T: one})
        totals.append((column.before, column.after, picked.rows))
    assert totals == [(10, 20, 10), (20, 40, 20)]


def test_a_filter_is_counted_again_once_its_column_has_changed(duck_sandbox):
    sandbox, tables = duck_sandbox(NUMBERS)
    change = "UPDATE shop.raw.t SET a = 0 WHERE k = 1"
    for column, rows in (("a", (1667, 1668)), ("b", (1000, 1000))):
        _, diff = diffs(sandbox, tables["t"], change, [f"select k from shop.raw.t where {column} = 0"])
        assert (diff.rows_before, diff.rows_after) == rows
