from datetime import UTC, datetime

import pytest

from contract_court.engines.protocol import SandboxConfig
from contract_court.engines.spark.query_text import prepare
from contract_court.sql.relations import Relation

SESSION = SandboxConfig(datetime(2026, 3, 1, 12, tzinfo=UTC), schema="raw")
VIEWS = {Relation("", "raw", "t"): "v1", Relation("", "old", "t"): "v2"}
NOW = "TIMESTAMP '2026-03-01T12:00:00+00:00'"


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select a:b, 'raw.t' /* raw.t */ from `RAW`.`t`;", "select a:b, 'raw.t' /* raw.t */ from v1"),
        ("select t.a from main.raw.t", "select t.a from v1 AS `t`"),
        ("select raw.t.a from raw.t join old.t o using (a)", "select t.a from v1 AS `t` join v2 o using (a)"),
        ("select * from t", "select * from v1"),
        ("with t as (select * from old.t) select * from t", "with t as (select * from v2) select * from t"),
        ("select now(), current_timestamp, now, x.current_date", f"select {NOW}, {NOW}, now, x.current_date"),
        (
            "select rand(), rand(7), 'rand()', random()",
            "select rand(1000003), rand(7), 'rand()', rand(2000006)",
        ),
        (
            "select * from range(3) lateral view explode(x) e",
            "select * from range(3) lateral view explode(x) e",
        ),
    ],
)
def test_only_names_clocks_and_seeds_are_edited(sql, expected):
    assert prepare(sql, VIEWS, SESSION) == [f"(\n{expected}\n)"]


def test_ties_are_broken_by_the_whole_row_where_spark_allows_it():
    steadied, plain = prepare(
        "select row_number() over (order by f(a)), rank() over (order by a)", {}, SESSION
    )
    assert "order by f(a), struct(*)), rank() over (order by a)" in steadied
    assert "struct" not in plain


@pytest.mark.parametrize(
    ("sql", "kind", "cause"),
    [
        ("drop table raw.t", "unsupported", "not a single query"),
        ("select 1; drop table raw.t", "unsupported", "not a single query"),
        ("with c as (select 1) insert into raw.t select * from c", "unsupported", "not a single query"),
        ("select * from raw.other", "error", "raw.other is not among"),
        ("select (select max(a) from raw.other)", "error", "raw.other is not among"),
        ("select * from parquet.`/data/t`", "error", "is not among"),
        ("select * from identifier('raw.other')", "unsupported", "identifier"),
        ("select * from read_files('/data')", "unsupported", "read_files"),
        ("select * from raw.t version as of 1", "unsupported", "time travel"),
        ("select `reflect`('java.lang.Math', 'abs', 1)", "unsupported", "reflect"),
        ("select transform(a) using 'cat' as b from raw.t", "unsupported", "TRANSFORM"),
    ],
)
def test_a_query_can_only_read_its_inputs(sql, kind, cause):
    failure = prepare(sql, VIEWS, SESSION)
    assert failure.kind == kind
    assert cause in failure.message
