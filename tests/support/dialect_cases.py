"""Queries whose result depends on the dialect, for every engine to run.

The Postgres and Databricks rows are also run on real Postgres and Spark. The rest follow the manuals.
"""

TYPES = {"i": "INTEGER", "b": "BIGINT", "d": "DECIMAL(10,2)", "f": "DOUBLE", "s": "VARCHAR", "day": "DATE"}
TABLE = """
SELECT CAST(i AS INTEGER) AS i, CAST(i AS BIGINT) AS b, CAST(d AS DECIMAL(10, 2)) AS d,
       CAST(d AS DOUBLE PRECISION) AS f, s, CAST(day AS DATE) AS day
FROM (VALUES (199, 2.5, 'abcdef', '2026-01-31'), (NULL, NULL, NULL, NULL)) AS t (i, d, s, day)
"""

CASES = [
    ("postgres", "select i / 100 from raw.t", [1, None]),
    ("postgres", "select -i / 100 from raw.t", [-1, None]),
    ("postgres", "select i / 100.0 from raw.t", [1.99, None]),
    ("postgres", "select i / 100 * 100 from raw.t", [100, None]),
    ("postgres", "select 1000 / (i / 100 + 2) from raw.t", [333, None]),
    ("postgres", "select d / 2 from raw.t", [1.25, None]),
    ("postgres", "select sum(i) / 100 from raw.t", [1]),
    ("postgres", "select sum(b) / 100 from raw.t", [1.99]),
    ("postgres", "select sum(distinct b) / 100 from raw.t", [1.99]),
    ("postgres", "select sum(b) over () / 100 from raw.t", [1.99, 1.99]),
    ("postgres", "with c as (select * from raw.t) select sum(c.b) / 100 from c", [1.99]),
    ("postgres", "select sum(n) / 4 from (select count(*) as n from raw.t) as c", [0.5]),
    ("postgres", "select count(i) / count(*) from raw.t", [0]),
    ("postgres", "select raw.t.i / 100 from raw.t", [1, None]),
    ("postgres", "select i / nullif(i - i, 0) from raw.t", [None, None]),
    ("postgres", "select extract(year from day) / 100 from raw.t", [20.26, None]),
    ("postgres", "select (day - date '2026-01-01') / 7 from raw.t", [4, None]),
    ("postgres", "select i from raw.t where i = '199' and s <> i::text and length(s) = 6", [199]),
    ("postgres", "select 1.23456::numeric", [1.23456]),
    ("postgres", "select d::int from raw.t", [3, None]),
    ("postgres", "select (250 / 100.0)::int", [3]),
    ("postgres", "select s::varchar(3) from raw.t", ["abc", None]),
    ("postgres", "select i from raw.t order by i limit 1", [199]),
    ("postgres", "select i from raw.t order by i desc limit 1", [None]),
    ("postgres", "select distinct on (s is null) i from raw.t where i > 0 order by s is null", [199]),
    ("redshift", "select i / 100 from raw.t", [1, None]),
    ("redshift", "select sum(b) / 100 from raw.t", [1]),
    ("redshift", "select avg(coalesce(i, 0)) from raw.t", [99]),
    ("redshift", "select 1.6::numeric", [2]),
    ("snowflake", "select i / 100 from raw.t", [1.99, None]),
    ("snowflake", "select div0(i, 0) from raw.t where i > 0", [0]),
    ("snowflake", "select 1.6::number", [2]),
    ("snowflake", "select f::int from raw.t", [3, None]),
    ("snowflake", "select 3000000000::int", [3000000000]),
    ("snowflake", "select i from raw.t order by i desc limit 1", [None]),
    ("snowflake", "select datediff(month, day, '2026-02-01'::date) from raw.t", [1, None]),
    ("bigquery", "select i / 100 from raw.t", [1.99, None]),
    ("bigquery", "select div(i, 100) from raw.t", [1, None]),
    ("bigquery", "select safe_divide(i, 0) from raw.t", [None, None]),
    ("bigquery", "select cast(1.23456 as numeric)", [1.23456]),
    ("bigquery", "select cast(f as int64) from raw.t", [3, None]),
    ("bigquery", "select i from raw.t order by i limit 1", [None]),
    ("databricks", "select i / 100 from raw.t", [1.99, None]),
    ("databricks", "select i div 100 from raw.t", [1, None]),
    ("databricks", "select cast(d as int) from raw.t", [2, None]),
    ("databricks", "select cast(1.6 as decimal)", [2]),
    ("databricks", "select try_divide(i, 0) from raw.t", [None, None]),
    ("databricks", "select i from raw.t order by i limit 1", [None]),
    ("tsql", "select cast(19.99 / 0.01 as int)", [1999]),
    ("tsql", "select i from raw.t where s = 'ABCDEF '", [199]),
    ("mysql", "select i from raw.t where s = 'ÄBCDEF'", [199]),
    ("spark", "select cast(-f as int) from raw.t", [-2, None]),
    ("duckdb", "select i / 100 from raw.t", [1.99, None]),
    ("duckdb", "select i // 100 from raw.t", [1, None]),
    ("duckdb", "select d // 2 from raw.t", [1.25, None]),
    ("duckdb", "select i / (i - i) from raw.t", [float("inf"), None]),
    ("duckdb", "select d / 3000000 from raw.t", [2.5 / 3000000, None]),
    ("duckdb", "select d::int from raw.t", [3, None]),
    ("duckdb", "select f::int from raw.t", [2, None]),
    ("duckdb", "select 1.23456::decimal", [1.235]),
    ("duckdb", "select day - date '2026-01-01' from raw.t", [30, None]),
    ("duckdb", "select date_diff('month', day, date '2026-02-01') from raw.t", [1, None]),
    ("duckdb", "select i from raw.t order by i limit 1", [199]),
    ("duckdb", "select * from (select i from raw.t) qualify row_number() over (order by i) = 1", [199]),
]

FAILING = [
    *[
        (dialect, "select i / (i - i) from raw.t")
        for dialect in ("postgres", "snowflake", "bigquery", "spark")
    ],
    ("postgres", "select f / 0 from raw.t"),
    ("spark", "select cast(s as int) from raw.t"),
]

MISMATCHED = [
    "select 1 from raw.t as a join raw.t as b on a.i = b.s",
    "select 1 from raw.t join (select i as s from raw.t) as u using (s)",
    "select 1 from raw.t where s in (1, 2)",
]
