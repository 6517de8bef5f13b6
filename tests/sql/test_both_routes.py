"""An expression has its dialect's value, whether a model selects it or a migration stores it."""

import duckdb
import pytest

from contract_court.sql.dialects import DECLARED
from contract_court.sql.relations import Column, Relation
from contract_court.sql.translation.queries import translate
from tests.support.migrations import migrate
from tests.support.postgres import new_database

TYPES = {"i": "INT", "d": "DECIMAL(10, 2)", "f": "DOUBLE PRECISION", "s": "VARCHAR(9)"}
TABLE = (
    f"CREATE TABLE raw.t ({', '.join(map(' '.join, TYPES.items()))});"
    "INSERT INTO raw.t VALUES (199, 2.5, 2.5, 'paid');"
)
SCHEMAS = {Relation("db", "raw", "t"): [Column(name, type_) for name, type_ in TYPES.items()]}

TSQL, TRINO, SPARK = "tsql fabric", "trino athena", "databricks spark"
DIVIDE_INTEGERS = f"postgres redshift {TSQL} {TRINO}"


def holds(condition):
    return f"CASE WHEN {condition} THEN 1 ELSE 0 END"


# Each expression's usual value, and the dialects in which it has another. None: the dialect has no such form.
EXPRESSIONS = {
    "i / 100": (1.99, {DIVIDE_INTEGERS: 1}),
    "-i / 100 * 100": (-199, {DIVIDE_INTEGERS: -100}),
    "i / (i - 99)": (1.99, {DIVIDE_INTEGERS: 1}),
    "d * 2 / 4": (1.25, {}),
    "CAST(2.5 AS INT)": (3, {f"{TSQL} {SPARK}": 2}),
    "CAST(-d AS INT)": (-3, {f"{TSQL} {SPARK}": -2}),
    "CAST(f AS INT)": (3, {f"{TSQL} {SPARK} duckdb postgres redshift mysql": 2}),
    "CAST((i + 51) / 100.0 AS INT)": (3, {f"{TSQL} {SPARK} duckdb": 2}),
    "CAST(19.99 / 0.01 AS INT)": (1999, {"bigquery": None}),
    "FLOOR(19.99 / 0.01)": (1999, {"duckdb": 1998, "bigquery": None}),
    "ROUND((i + 806) / 1000.0, 2)": (1.01, {"duckdb": 1, f"bigquery {TRINO}": None}),
    "CAST(1.23456 AS DECIMAL)": (1, {"postgres bigquery": 1.23456, "duckdb": 1.235}),
    "CAST(16777217 AS FLOAT)": (16777217, {f"duckdb mysql {SPARK}": 16777216, f"bigquery {TRINO}": None}),
    "CAST(16777217 AS REAL)": (16777216, {"mysql snowflake": 16777217, "bigquery": None}),
    "(SELECT AVG(n) FROM (SELECT 1 AS n UNION ALL SELECT 2) AS u)": (1.5, {f"redshift {TSQL}": 1}),
    holds("'paid' = 'PAID'"): (0, {"mysql tsql": 1}),
    holds("s IN ('PAID', 'VOID')"): (0, {"mysql tsql": 1}),
    holds("s <> 'PAID'"): (1, {"mysql tsql": 0}),
    holds("s LIKE 'P%'"): (0, {"mysql tsql": 1}),
    holds("s BETWEEN 'OPEN' AND 'VOID'"): (0, {"mysql tsql": 1, "postgres": None}),
    holds("NULLIF(s, 'PAID') IS NULL"): (0, {"mysql tsql": 1}),
    "CASE s WHEN 'Paid' THEN 1 ELSE 0 END": (0, {"mysql tsql": 1}),
    holds("s = 'päid'"): (0, {"mysql": 1}),
    holds("s = 'paid '"): (0, {f"redshift {TSQL}": 1}),
    holds("CAST(s AS VARCHAR(2)) = 'pa'"): (1, {f"duckdb {SPARK}": 0, "snowflake bigquery": None}),
}
OWN_FORMS = [
    ("tsql", holds("s + '!' = 'PAID!'"), 1),
    ("mysql", holds("s = BINARY 'PAID'"), 0),
    ("mysql", "i DIV 100.0", 1),
    ("mysql", "TIMESTAMPDIFF(MONTH, '2026-01-31', '2026-03-01')", 1),
    ("postgres", "extract(year FROM DATE '2025-01-01') / 10", 202.5),
    ("postgres", "(SELECT sum(n::bigint) FROM (SELECT 3 AS n) AS u) / 2", 1.5),
    ("postgres", "('{7,8}'::int[])[2]", 8),
    ("snowflake", holds("s::variant IS NOT NULL"), 1),
]


def cases():
    for expression, (usual, others) in EXPRESSIONS.items():
        values = {dialect: value for names, value in others.items() for dialect in names.split()}
        for dialect in DECLARED:
            if (value := values.get(dialect, usual)) is not None:
                spelt = expression.replace("AS INT", "AS SIGNED").replace("VARCHAR", "CHAR")
                yield dialect, spelt if dialect == "mysql" else expression, value
    yield from OWN_FORMS


@pytest.fixture(scope="module")
def in_a_model():
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute(f"CREATE SCHEMA raw; {TABLE}")
        yield lambda sql, dialect: connection.execute(translate(sql, dialect, "duckdb", SCHEMAS)).fetchone()[
            0
        ]


def in_a_migration(expression, dialect):
    source = f"{TABLE} ALTER TABLE raw.t ADD x DOUBLE"
    return migrate(f"UPDATE raw.t SET x = {expression}", dialect, source).values("x", "raw.t")[0]


@pytest.mark.parametrize(("dialect", "expression", "value"), list(cases()))
def test_a_model_and_a_migration_give_the_dialects_value(in_a_model, dialect, expression, value):
    selected = float(in_a_model(f"SELECT {expression} AS x FROM raw.t", dialect))
    assert [selected, in_a_migration(expression, dialect)] == pytest.approx([value, value], rel=1e-12)


@pytest.mark.postgres
def test_postgres_itself_gives_those_values():
    expected = {expression: value for dialect, expression, value in cases() if dialect == "postgres"}
    with new_database() as database:
        database.run(f"CREATE SCHEMA raw; {TABLE}")
        found = {sql: database.run(f"SELECT ({sql})::float8 FROM raw.t")[0][0] for sql in expected}
    assert found == pytest.approx(expected, rel=1e-12)


def test_a_quotient_from_an_earlier_step_still_rounds_as_a_decimal(in_a_model):
    sql = "WITH q AS (SELECT (i + 51) / 100.0 AS half FROM raw.t) SELECT half::int FROM q"
    assert in_a_model(sql, "postgres") == 3


def test_a_mysql_query_gives_null_for_a_zero_divisor(in_a_model):
    assert in_a_model("SELECT i / (i - i) FROM raw.t", "mysql") is None
