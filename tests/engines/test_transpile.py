from decimal import Decimal

import duckdb
import pytest

from contract_court.engines.protocol import Failure
from contract_court.engines.transpile import transpile
from contract_court.sql.relations import Column, Relation
from tests.support.dialect_cases import CASES, FAILING, MISMATCHED, TABLE, TYPES

SCHEMAS = {Relation("db", "raw", "t"): [Column(name, type_) for name, type_ in TYPES.items()]}


@pytest.fixture(scope="module")
def run():
    with duckdb.connect() as connection:
        connection.execute(f"CREATE SCHEMA raw; CREATE TABLE raw.t AS {TABLE}")
        yield lambda sql, dialect: connection.execute(transpile(sql, dialect, "duckdb", SCHEMAS))


@pytest.mark.parametrize(("dialect", "sql", "expected"), CASES)
def test_a_query_gives_its_own_dialects_result(run, dialect, sql, expected):
    values = [row[0] for row in run(sql, dialect).fetchall()]
    assert [float(v) if isinstance(v, Decimal) else v for v in values] == pytest.approx(expected)


@pytest.mark.parametrize(("dialect", "sql"), FAILING)
def test_what_fails_at_home_fails_here(run, dialect, sql):
    with pytest.raises((duckdb.InvalidInputException, duckdb.ConversionException)):
        run(sql, dialect).fetchall()


@pytest.mark.parametrize(
    ("dialect", "names"),
    [("postgres", ["total", "Kept"]), ("snowflake", ["TOTAL", "Kept"]), ("redshift", ["total", "kept"])],
)
def test_names_fold_as_in_the_dialect(run, dialect, names):
    result = run('select I as Total, i as "Kept" from raw.t', dialect)
    assert [column[0] for column in result.description] == names


@pytest.mark.parametrize("dialect", ["postgres", "snowflake"])
def test_a_column_renamed_to_mixed_case_is_lost_to_its_unquoted_readers(dialect):
    schemas = {Relation("db", "raw", "t"): [Column("Amount", "INTEGER")]}
    failure = transpile("select amount from raw.t", dialect, "duckdb", schemas)
    assert failure.kind == "error"
    assert '"Amount"' in failure.message
    assert isinstance(transpile('select "Amount" from raw.t', dialect, "duckdb", schemas), str)


@pytest.mark.parametrize(
    ("sql", "dialect", "write", "cause"),
    [
        ("select from where", "postgres", "duckdb", "could not be read as postgres"),
        ("select 1; select 2", "postgres", "duckdb", "not a single query"),
        ("drop table t", "snowflake", "duckdb", "not a single query"),
        ("select 1 into t", "postgres", "duckdb", "not a single query"),
        ("with d as (delete from t returning *) select * from d", "postgres", "duckdb", "not a single query"),
        ('select 1 as "a", 2 as "A"', "postgres", "duckdb", "differ only in letter case"),
        ("select f(i) / 2 from raw.t", "postgres", "spark", "whether F(i) and 2 are integers"),
        ("select to_number(s, '99') from raw.t", "postgres", "duckdb", "does not carry over"),
    ],
)
def test_what_does_not_carry_over_is_unsupported(sql, dialect, write, cause):
    failure = transpile(sql, dialect, write, SCHEMAS)
    assert failure == Failure("unsupported", failure.message)
    assert cause in failure.message


@pytest.mark.parametrize("sql", MISMATCHED)
def test_text_is_not_compared_with_a_number_where_postgres_refuses_to(sql):
    failure = transpile(sql, "postgres", "duckdb", SCHEMAS)
    assert failure.kind == "error"
    assert "cannot compare the text column s" in failure.message


@pytest.mark.parametrize("value", ["sum(s)", "s * 2", "1 + t.s"])
def test_arithmetic_on_text_fails_on_spark_as_it_does_in_duckdb(run, value):
    sql = f"select {value} from raw.t"
    with pytest.raises(duckdb.BinderException):
        run(sql, "duckdb")
    assert transpile(sql, "duckdb", "spark", SCHEMAS).kind == "error"


def test_databricks_sql_reaches_spark_untouched():
    sql = "select /* as written */ a:b from `main`.`raw`.`t`"
    assert transpile(sql, "databricks", "spark", SCHEMAS) == sql


@pytest.mark.parametrize("condition", [r"'a_b' like '%\_%' and s not like '%\_%'", "s similar to 'a_c%'"])
def test_a_postgres_pattern_keeps_its_wildcards_and_escapes(run, condition):
    assert run(f"select i from raw.t where {condition}", "postgres").fetchall() == [(199,)]
