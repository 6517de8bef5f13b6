"""A constraint fails the migration exactly when production's rows would break it."""

import pytest

from contract_court.engines.sources.reader import Constraints
from contract_court.errors import MigrationError
from contract_court.migrations.change import Widening
from tests.support.migrations import PAYMENTS, migrate

ALTER = "ALTER TABLE payments"
ENUM = "alter table raw.payments alter status type enum('paid', 'void');"
FOREIGN_KEY = f"{ALTER} ADD FOREIGN KEY (customer_id) REFERENCES customers (id)"


@pytest.mark.parametrize(
    ("template", "holds", "breaks"),
    [
        (f"{ALTER} ADD CONSTRAINT c CHECK ({{}})", "customer_id > 0", "cents > 0"),
        (f"{ALTER} ADD UNIQUE ({{}})", "status, customer_id", "status"),
        (f"{ALTER} ADD PRIMARY KEY ({{}})", "id", "status, customer_id"),
        (f"{ALTER} ADD FOREIGN KEY ({{}}) REFERENCES customers (id) DEFERRABLE", "customer_id", "id"),
        (f"{ALTER} ADD n int {{}} UNIQUE", "", "DEFAULT 1"),
        (f"{ALTER} ADD n int DEFAULT {{}} REFERENCES customers (id)", "10", "9"),
        (f"{ALTER} ADD n varchar({{}}) DEFAULT 'abc'", "3", "2"),
        (f"{ALTER} ALTER status TYPE varchar({{}})", "4", "3"),
        (f"{ALTER} ADD CONSTRAINT c CHECK (cents > 0) NOT VALID; {{}}", "", f"{ALTER} VALIDATE CONSTRAINT c"),
        ("CREATE UNIQUE INDEX CONCURRENTLY i ON payments (lower(status) DESC) {}", "WHERE id > 1", ""),
        ("CREATE TABLE n (k text PRIMARY KEY); INSERT INTO n SELECT {} status FROM payments", "DISTINCT", ""),
        (f"{FOREIGN_KEY}; DELETE FROM customers WHERE id = {{}}", "11", "10"),
        (f"{ALTER} ADD CHECK (id > 0); {ALTER} RENAME id TO n; UPDATE payments SET n = {{}}", "1", "0"),
        (
            f"{ALTER} ADD UNIQUE (id); {{}}; UPDATE payments SET id = 1",
            f"{ALTER} DROP CONSTRAINT payments_id_key",
            "",
        ),
        ("CREATE UNIQUE INDEX i ON payments (id); {}; UPDATE payments SET id = 1", "DROP INDEX i", ""),
    ],
)
def test_a_new_constraint_is_checked_against_the_rows(template, holds, breaks):
    assert len(migrate(template.format(holds), "postgres").rows()) == 3
    with pytest.raises(MigrationError, match=r"change\.sql:2: .*(Production would refuse|NOT NULL)"):
        migrate("\n" + template.format(breaks), "postgres")


def test_keys_and_indexes_do_not_block_later_alters():
    sql = """CREATE TABLE raw.n (a INT PRIMARY KEY, b INT UNIQUE CHECK (b > 0),
                                 c INT REFERENCES customers (id));
             CREATE INDEX i ON raw.n (b);
             ALTER TABLE raw.n ALTER a TYPE BIGINT, DROP b, RENAME c TO d;
             INSERT INTO raw.n VALUES (1, 10)"""
    assert migrate(sql).types("raw.n") == {"a": "BIGINT", "d": "INTEGER"}


def test_a_warehouse_that_does_not_enforce_keys_accepts_duplicates():
    assert "does not enforce" in migrate(f"{ALTER} ADD UNIQUE (status)", "snowflake").script.notes[0]


@pytest.mark.parametrize(("action", "left"), [("CASCADE", [None]), ("SET NULL", [None] * 3)])
def test_a_delete_follows_a_new_foreign_key(action, left):
    result = migrate(f"{FOREIGN_KEY} ON DELETE {action}; DELETE FROM customers", "postgres")
    assert result.values("customer_id") == left


def test_dropping_a_constraint_of_the_source_is_handed_to_the_sandbox():
    (statement,) = migrate(f"{ALTER} DROP FOREIGN KEY fk", "mysql").script.statements
    assert statement.sql == 'ALTER TABLE "db"."raw"."payments" DROP CONSTRAINT "fk"'


@pytest.mark.parametrize(
    ("dialect", "source", "sql"),
    [
        ("postgres", ENUM, "ALTER TYPE public.state ADD VALUE IF NOT EXISTS 'held' BEFORE 'void'"),
        ("postgres", "", """ALTER TYPE "PaymentStatus" ADD VALUE 'held'"""),
        ("mysql", ENUM, f"{ALTER} MODIFY status ENUM('paid', 'void', 'held') NOT NULL"),
        ("duckdb", ENUM, f"{ALTER} ALTER status TYPE ENUM('paid', 'void', 'held')"),
        ("duckdb", ENUM, f"CREATE TYPE s AS ENUM ('paid', 'void', 'held'); {ALTER} ALTER status TYPE s"),
        ("postgres", ENUM, "ALTER TYPE state RENAME TO old; CREATE TYPE state AS ENUM ('paid', "
                           "'void', 'held');"
                           f"{ALTER} ALTER status TYPE state USING status::text::state; DROP TYPE old"),
        ("postgres", "", f"{ALTER} DROP CONSTRAINT c, ADD CHECK (status IN ('paid', 'void', 'held'))"),
        ("postgres", "", f"{ALTER} DROP CONSTRAINT c; "
                         f"{ALTER} ADD CHECK (status = ANY (ARRAY['paid', 'void', 'held']))"),
    ],
)  # fmt: skip
def test_a_longer_list_of_values_is_a_widening(dialect, source, sql):
    result = migrate(
        f"{sql}; UPDATE payments SET status = 'held' WHERE id = 1",
        dialect,
        source,
        constraints=lambda _: Constraints(checks=("(status IN ('paid', 'void'))",)),
        enums={"state": ("paid", "void")},
    )
    assert result.script.widenings == (Widening(PAYMENTS, "status", ("held",)),)
    assert result.values("status") == ["held", "void", "paid"]


def test_a_widening_says_when_the_old_list_is_unknown():
    result = migrate(f"{ALTER} MODIFY status ENUM('paid', 'void', 'held')", "mysql")
    assert result.script.widenings == (
        Widening(PAYMENTS, "status", ("paid", "void", "held"), complete=False),
    )
    assert result.types()["status"] == "VARCHAR"


def test_a_first_check_widens_nothing():
    assert migrate(f"{ALTER} ADD CHECK (status IN ('paid', 'void', 'held'))").script.widenings == ()


@pytest.mark.parametrize("source", [ENUM, ""])
def test_a_shorter_enum_fails_on_the_rows_that_it_leaves_out(source):
    with pytest.raises(MigrationError, match=r"Conversion Error|list of values"):
        migrate(f"{ALTER} MODIFY status ENUM('paid')", "mysql", source)


@pytest.mark.parametrize("source", [ENUM, ""])
def test_renaming_a_label_rewrites_the_rows(source):
    result = migrate("ALTER TYPE payment_status RENAME VALUE 'paid' TO 'settled'", "postgres", source)
    assert result.values("status") == ["settled", "void", "settled"]


def test_renaming_a_label_of_an_unplaced_type_is_not_called_harmless():
    with pytest.raises(MigrationError, match="doesn't show which columns"):
        migrate("ALTER TYPE mood RENAME VALUE 'a' TO 'b'", "postgres")


def test_a_key_may_be_a_prefix_or_have_an_operator_class():
    sql = "UPDATE payments SET status = CONCAT('x', id); ALTER TABLE payments ADD UNIQUE KEY u (status({}))"
    assert migrate(sql.format(2), "mysql").values("status") == ["x1", "x2", "x3"]
    with pytest.raises(MigrationError, match="duplicates"):
        migrate(sql.format(1), "mysql")
    with pytest.raises(MigrationError, match="duplicates"):
        migrate("CREATE UNIQUE INDEX i ON payments USING btree (status text_pattern_ops)", "postgres")
