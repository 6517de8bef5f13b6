"""Every dialect's spelling of a column change gives the same table."""

from decimal import Decimal

import pytest

from contract_court.errors import MigrationError
from tests.support.migrations import migrate

CENTS = [1999, 250, -750]


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("duckdb", "ALTER TABLE raw.payments RENAME cents TO amount"),
        ("duckdb", 'ALTER TABLE db.raw."PAYMENTS" RENAME COLUMN "Cents" TO amount'),
        ("postgres", "ALTER TABLE IF EXISTS ONLY raw.payments RENAME cents TO Amount"),
        ("redshift", "ALTER TABLE production.raw.payments RENAME COLUMN cents TO amount"),
        ("mysql", "ALTER TABLE `payments` CHANGE `cents` `amount` INT(11) NOT NULL COMMENT 'a', LOCK=NONE"),
        ("snowflake", "ALTER TABLE RAW.PAYMENTS RENAME COLUMN CENTS TO AMOUNT"),
        ("databricks", "ALTER TABLE raw.payments CHANGE COLUMN cents amount INT"),
        ("bigquery", "ALTER TABLE `my-project.raw.payments` RENAME COLUMN IF EXISTS cents TO amount"),
        ("bigquery", "ALTER TABLE my-project-1.raw.payments RENAME COLUMN cents TO amount"),
        ("tsql", "EXEC sp_rename '[raw].[payments].[cents]', N'amount', 'COLUMN'\nGO"),
        ("tsql", "EXECUTE sys.sp_rename @newname = 'amount', @objname = 'payments.cents'"),
    ],
)
def test_rename(dialect, sql):
    result = migrate(sql, dialect)
    assert list(result.types()) == ["id", "amount", "status", "customer_id"]
    assert result.values("amount") == CENTS
    assert [(hint.old, hint.new) for hint in result.script.successors] == [("cents", "amount")]


@pytest.mark.parametrize(
    ("dialect", "actions"),
    [
        ("duckdb", "DROP cents, DROP COLUMN status"),
        ("postgres", "DROP COLUMN IF EXISTS cents CASCADE, DROP status RESTRICT, DROP IF EXISTS absent"),
        ("mysql", "DROP `cents`, DROP COLUMN status, ALGORITHM=INSTANT"),
        ("snowflake", "DROP COLUMN cents, status"),
        ("databricks", "DROP COLUMNS (cents, status)"),
        ("databricks", "DROP COLUMNS IF EXISTS (cents, status, absent)"),
        ("bigquery", "DROP COLUMN cents, DROP COLUMN IF EXISTS status"),
        ("tsql", "DROP COLUMN [cents], [status]"),
    ],
)
def test_drop(dialect, actions):
    assert list(migrate(f"ALTER TABLE payments {actions}", dialect).types()) == ["id", "customer_id"]


@pytest.mark.parametrize(
    ("dialect", "actions"),
    [
        ("duckdb", "ADD a BIGINT DEFAULT 7 NOT NULL, ADD COLUMN b VARCHAR"),
        ("postgres", "ADD a int8 NOT NULL DEFAULT 7, ADD IF NOT EXISTS b text, ADD IF NOT EXISTS id int"),
        ("mysql", "ADD (a BIGINT NOT NULL DEFAULT 7, b VARCHAR(9) CHARACTER SET utf8 NULL), ADD INDEX i (a)"),
        ("snowflake", "ADD COLUMN a INT DEFAULT 7, b STRING COMMENT 'x'"),
        ("databricks", "ADD COLUMNS (a LONG DEFAULT 7, b STRING)"),
        ("bigquery", "ADD COLUMN a INT64 DEFAULT 7, ADD COLUMN b STRING OPTIONS (description = 'x')"),
        ("tsql", "ADD a BIGINT NOT NULL CONSTRAINT df DEFAULT (7), b NVARCHAR(MAX)"),
    ],
)
def test_add(dialect, actions):
    result = migrate(f"ALTER TABLE payments {actions}", dialect)
    assert list(result.types().items())[4:] == [("a", "BIGINT"), ("b", "VARCHAR")]
    assert result.rows("a, b") == [(7, None)] * 3


@pytest.mark.parametrize(
    ("dialect", "action"),
    [
        ("duckdb", "ALTER cents SET DATA TYPE DECIMAL(12, 2)"),
        ("postgres", "ALTER COLUMN cents TYPE numeric(12,2) USING cents::numeric, ALTER cents SET NOT NULL"),
        ("mysql", "MODIFY COLUMN cents DECIMAL(12,2) NOT NULL DEFAULT 0"),
        ("snowflake", "ALTER (COLUMN cents SET DATA TYPE NUMBER(12,2), id NOT NULL)"),
        ("snowflake", "MODIFY cents NUMBER(12,2)"),
        ("databricks", "CHANGE COLUMN cents TYPE DECIMAL(12,2)"),
        ("bigquery", "ALTER COLUMN cents SET DATA TYPE NUMERIC(12,2)"),
        ("tsql", "ALTER COLUMN cents DECIMAL(12,2) NULL"),
    ],
)
def test_retype(dialect, action):
    result = migrate(f"ALTER TABLE payments {action}", dialect)
    assert (result.types()["cents"], result.values("cents")) == ("DECIMAL(12,2)", CENTS)


@pytest.mark.parametrize("name", ["comment", "key", "index", "type", "owner", "lock", "engine"])
def test_a_column_named_like_a_keyword_is_still_a_column(name):
    assert name in migrate(f"ALTER TABLE payments ADD a INT, {name} VARCHAR(9)", "snowflake").types()
    source = f'alter table raw.payments add "{name}" int'
    assert name not in migrate(f"ALTER TABLE payments DROP COLUMN id, {name}", "snowflake", source).types()


def test_awkward_names_stay_inside_their_quotes():
    result = migrate('ALTER TABLE payments RENAME cents TO "Größe ""x""; DROP TABLE y; --"')
    assert list(result.types())[1] == 'Größe "x"; DROP TABLE y; --'


def test_first_and_after_set_the_order_of_columns():
    sql = """ALTER TABLE payments ADD note TEXT AFTER id, MODIFY status TEXT FIRST;
             INSERT INTO payments VALUES ('new', 4, 'n', 5, 10)"""
    result = migrate(sql, "mysql")
    assert list(result.types()) == ["status", "id", "note", "cents", "customer_id"]
    assert result.rows()[-1] == ("new", 4, "n", 5, 10)


def test_mysql_renames_the_columns_of_one_statement_at_once():
    result = migrate("ALTER TABLE payments RENAME COLUMN id TO cents, CHANGE cents id INT", "mysql")
    assert result.values("id") == CENTS


def test_a_required_column_without_a_default_is_zero_in_mysql_and_refused_elsewhere():
    sql = "ALTER TABLE payments ADD fee INT NOT NULL"
    assert migrate(sql, "mysql").values("fee") == [0, 0, 0]
    with pytest.raises(MigrationError, match="NOT NULL"):
        migrate(sql, "postgres")


def test_a_generated_column_follows_later_writes_and_renames():
    sql = """ALTER TABLE payments ADD dollars numeric(9,2) GENERATED ALWAYS AS (cents / 100.0) STORED;
             ALTER TABLE payments RENAME cents TO c;
             UPDATE payments SET c = 5 WHERE id = 1"""
    assert migrate(sql, "postgres").values("dollars") == [Decimal("0.05"), Decimal("2.5"), Decimal("-7.5")]


@pytest.mark.parametrize("definition", ["serial", "int GENERATED ALWAYS AS IDENTITY", "int AUTO_INCREMENT"])
def test_an_identity_column_numbers_the_rows(definition):
    assert migrate(f"ALTER TABLE payments ADD n {definition}", "postgres").values("n") == [1, 2, 3]


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ("RENAME cent TO a", "raw.payments has no column cent. Did you mean cents?"),
        ("RENAME cents TO id", "already has a column id"),
        ("ADD cents int", "already has a column cents"),
        ("ADD a numerc", "Did you mean numeric?"),
        ("ALTER status TYPE int", "Add: USING status::INT"),
        ("ALTER status TYPE int USING status::int", "Conversion Error"),
        ("ALTER cents TYPE numeric(3, 0)", "Conversion Error"),
        ("ALTER customer_id SET NOT NULL", "NOT NULL"),
        ("DROP cents id", "but found id"),
        ("ALTER cents TYPE int USING cents FROM customers", "is not one expression"),
    ],
)
def test_what_production_would_refuse_is_an_error_with_its_line(action, message):
    with pytest.raises(MigrationError) as caught:
        migrate(f"BEGIN;\nALTER TABLE payments {action};", "postgres")
    assert str(caught.value).startswith("change.sql:2: ")
    assert message in str(caught.value)
