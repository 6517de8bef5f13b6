"""Names resolve as the script creates, renames and drops tables."""

import pytest

from contract_court.errors import MigrationError
from contract_court.migrations.read import change_from_sql
from contract_court.sql.relations import Relation
from tests.support.migrations import PAYMENTS, migrate

NAMESAKE = "create table main.payments as select 0 as cents;"


@pytest.mark.parametrize(
    ("dialect", "sql", "schema"),
    [
        ("duckdb", "ALTER TABLE payments RENAME TO charges", "raw"),
        ("mysql", "RENAME TABLE payments TO tmp, tmp TO charges", "raw"),
        ("mysql", "ALTER TABLE payments RENAME charges", "raw"),
        ("tsql", "EXEC sp_rename 'raw.payments', 'charges'", "raw"),
        ("snowflake", "ALTER TABLE raw.payments RENAME TO archive.charges", "archive"),
        (
            "postgres",
            "ALTER TABLE payments SET SCHEMA old; ALTER TABLE old.payments RENAME TO charges",
            "old",
        ),
        ("duckdb", "CREATE TABLE charges AS FROM payments; DROP TABLE payments", "raw"),
    ],
)
def test_a_renamed_table_keeps_its_rows(dialect, sql, schema):
    result = migrate(sql, dialect)
    assert result.tables() == {f"{schema}.charges", "raw.customers"}
    assert result.values("cents", f"{schema}.charges") == [1999, 250, -750]
    assert result.script.table_renames == {PAYMENTS: Relation("db", schema, "charges")}
    assert {PAYMENTS, Relation("db", schema, "charges")} <= result.script.writes


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("duckdb", "CREATE OR REPLACE TABLE payments AS SELECT id, cents AS z FROM payments"),
        ("duckdb", "CREATE TABLE n AS SELECT * EXCLUDE (status) RENAME (cents AS z) FROM payments;"
                   "DROP TABLE payments; ALTER TABLE n RENAME TO payments"),
        ("postgres", "CREATE TABLE n (id int PRIMARY KEY, z int NOT NULL); CREATE INDEX ON n (z);"
                     "INSERT INTO n SELECT id, cents FROM payments;"
                     "ALTER TABLE payments RENAME TO old; ALTER TABLE n RENAME TO payments"),
        ("postgres", "ALTER TABLE payments RENAME TO old;"
                     "SELECT o.cents AS z INTO payments FROM old o LEFT JOIN customers c "
                     "ON c.id = customer_id "
                     "ORDER BY o.id"),
        ("postgres", "ALTER TABLE payments RENAME TO n; CREATE VIEW payments (z) AS SELECT cents FROM n"),
        ("mysql", "CREATE TABLE n LIKE payments; ALTER TABLE n CHANGE cents z INT;"
                  "INSERT INTO n SELECT * FROM payments; RENAME TABLE payments TO old, n TO payments"),
        ("mysql", "CREATE TABLE n (z INT, KEY by_z (z)) ENGINE=InnoDB DEFAULT CHARSET=utf8;"
                  "INSERT INTO n (z) SELECT cents FROM payments; DROP TABLE payments; "
                  "RENAME TABLE n TO payments"),
        ("snowflake", "CREATE TRANSIENT TABLE n CLONE payments; ALTER TABLE n RENAME COLUMN cents TO z;"
                      "ALTER TABLE payments SWAP WITH n; DROP TABLE n"),
        ("databricks", "REPLACE TABLE payments AS SELECT z FROM (SELECT cents AS z FROM payments)"),
        ("snowflake", "CREATE OR REPLACE TABLE payments COPY GRANTS AS "
                      "WITH a AS (SELECT * FROM payments), b AS (SELECT cents z FROM a) SELECT * FROM b"),
        ("databricks", "CREATE OR REPLACE TABLE payments USING DELTA AS SELECT cents z FROM payments"),
        ("bigquery", "CREATE OR REPLACE TABLE raw.payments CLUSTER BY id OPTIONS (description = 'x') AS "
                     "SELECT * EXCEPT (cents), cents AS z FROM raw.payments"),
    ],
)  # fmt: skip
def test_create_copy_and_swap_is_a_rename_of_the_column_and_not_of_the_table(dialect, sql):
    result = migrate(sql, dialect)
    assert result.values("z") == [1999, 250, -750]
    assert [(hint.table, hint.old, hint.new) for hint in result.script.successors] == [
        (PAYMENTS, "cents", "z")
    ]
    assert result.script.table_renames == {}


@pytest.mark.parametrize(
    "sql", ["DROP TABLE IF EXISTS payments, absent, customers", "DROP SCHEMA raw CASCADE"]
)
def test_dropped_tables_are_gone(sql):
    assert migrate(sql, "postgres").tables() == set()


def test_a_renamed_schema_takes_its_tables_along():
    assert migrate("ALTER SCHEMA raw RENAME TO src", "postgres").tables() == {"src.payments", "src.customers"}


def test_a_temporary_table_hides_its_namesake_and_ends_with_its_file():
    sql = "CREATE TEMP TABLE customers AS SELECT 2 AS id; DELETE FROM payments WHERE id IN (FROM customers)"
    result = migrate(sql)
    assert (result.values("id"), result.tables()) == ([1, 3], {"raw.payments", "raw.customers"})


def test_an_ambiguous_name_is_an_error_unless_dbt_reads_one_of_them():
    sql, source = "DELETE FROM payments", "create schema old; create table old.payments as select 1"
    with pytest.raises(MigrationError, match=r"could be db\.old\.payments or db\.raw\.payments"):
        migrate(sql, source=source)
    assert migrate(sql, source=source, preferred=[PAYMENTS]).rows() == []


def test_a_source_wins_over_a_model_of_the_same_name():
    assert migrate("DELETE FROM payments", source=NAMESAKE, preferred=[PAYMENTS]).script.writes == {PAYMENTS}


@pytest.mark.parametrize(
    ("dialect", "setting"),
    [
        ("postgres", 'SET search_path TO "$user", raw, public'),
        ("postgres", "SET LOCAL search_path = 'raw, main'"),
        ("duckdb", "USE db.raw"),
        ("duckdb", "SET schema = 'raw'"),
        ("snowflake", "USE DATABASE production; USE SCHEMA raw"),
    ],
)
def test_the_search_path_decides_for_its_own_file_only(dialect, setting):
    first = change_from_sql("a", f"{setting}; DELETE FROM payments; CREATE TABLE n (a INT)", dialect)
    result = migrate([first, change_from_sql("b", "UPDATE payments SET cents = 1")], source=NAMESAKE)
    assert (result.rows(), result.rows(table="main.payments")) == ([], [(1,)])
    assert "raw.n" in result.tables()


def test_a_schema_that_the_source_lacks_is_not_taken_for_another():
    with pytest.raises(MigrationError, match="has no schema staging"):
        migrate("SET search_path TO staging; DELETE FROM payments", "postgres")


def test_the_default_schema_of_production_stands_for_the_sources():
    assert migrate('DELETE FROM "public"."payments"', "postgres").rows() == []


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("DROP TABLE raw.paymnts", "no table raw.paymnts. Did you mean raw.payments?"),
        ("DELETE FROM other.payments", "no table other.payments. Did you mean raw.payments?"),
        ("DROP TABLE payments; DELETE FROM payments", "no table payments"),
        ("ALTER TABLE payments RENAME TO customers", "raw.customers already exists"),
        ("DROP SCHEMA raw", "still holds"),
    ],
)
def test_a_name_that_cannot_be_used_is_an_error(sql, message):
    with pytest.raises(MigrationError) as caught:
        migrate(sql)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    "sql",
    [
        "CREATE OR REPLACE TABLE production.raw.payments AS SELECT * FROM staging.raw.payments",
        "CREATE OR REPLACE TABLE raw.payments AS SELECT * FROM public.payments",
        "ALTER TABLE payments SET SCHEMA public",
    ],
)
def test_two_tables_of_production_are_never_taken_for_one(sql):
    with pytest.raises(MigrationError, match=r"source has only one|would keep its name"):
        migrate(sql, "snowflake")


def test_or_replace_finds_its_table_as_other_statements_do():
    sql = "DELETE FROM log; CREATE OR REPLACE TABLE payments AS SELECT 1"
    assert migrate(sql, source="create table main.log (a int)").rows() == [(1,)]


@pytest.mark.parametrize(
    "sql",
    [
        "ALTER TABLE IF EXISTS app.payments DROP cents",
        "DROP TABLE IF EXISTS app.payments",
        "CREATE OR REPLACE TABLE app.payments AS SELECT 1 AS id",
        "ALTER TABLE IF EXISTS refunds DROP cents",
    ],
)
def test_a_table_that_dbt_reads_is_not_taken_to_be_absent(sql):
    declared = [PAYMENTS, Relation("db", "raw", "refunds")]
    with pytest.raises(MigrationError, match=r"change.sql:2: .*but dbt reads raw\.(payments|refunds)"):
        migrate(f"BEGIN;\n{sql};\nCOMMIT", preferred=declared)


def test_a_backup_may_share_the_name_of_the_table_that_it_copies():
    sql = "DROP TABLE IF EXISTS backup.payments; CREATE TABLE backup.payments AS SELECT * FROM raw.payments"
    assert migrate(sql, preferred=[PAYMENTS]).values("id", "backup.payments") == [1, 2, 3]


@pytest.mark.parametrize(
    "sql",
    ["ALTER SCHEMA app RENAME TO old", "DROP SCHEMA app CASCADE", "DROP SCHEMA IF EXISTS public CASCADE"],
)
def test_a_change_to_a_whole_schema_that_the_source_lacks_is_not_called_harmless(sql):
    with pytest.raises(MigrationError, match="has no schema"):
        migrate(sql, "postgres")


def test_a_replaced_schema_loses_its_tables():
    assert migrate("CREATE OR REPLACE SCHEMA raw", "snowflake").tables() == set()
