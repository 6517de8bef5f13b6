"""A statement is run, or noted as harmless, or refused. It is never skipped in silence."""

import pytest

from contract_court.errors import MigrationError
from contract_court.migrations.read import change_from_sql
from contract_court.migrations.translation.namespace import SourceSchema
from contract_court.migrations.translation.script import translate_changes
from tests.support.migrations import HOME, PAYMENTS, migrate

TRIGGER = """
CREATE OR REPLACE FUNCTION sync() RETURNS trigger AS
$$ BEGIN NEW.id := 1; RETURN NEW; END $$ LANGUAGE plpgsql;
CREATE TRIGGER keep BEFORE INSERT OR UPDATE ON payments FOR EACH ROW EXECUTE FUNCTION sync();
"""


def translated(sql):
    """Nothing is executed here, so a refusal is the translation's own."""
    return translate_changes([change_from_sql("change", sql)], SourceSchema([PAYMENTS], lambda _: [], HOME))


@pytest.mark.parametrize(
    "sql",
    [
        "GRANT SELECT, UPDATE, CREATE TABLE ON raw.payments TO analysts",
        "COMMENT ON COLUMN payments.cents IS 'drop table; it''s fine'",
        "CREATE INDEX CONCURRENTLY i ON payments (cents)",
        "DROP INDEX IF EXISTS i",
        "SET LOCAL lock_timeout = '5s'",
        "LOCK TABLE payments IN ACCESS EXCLUSIVE MODE",
        "ANALYZE payments",
        "RESET lock_timeout",
        "SET session_replication_role = replica",
        "SET @OLD_UNIQUE_CHECKS=@@UNIQUE_CHECKS, UNIQUE_CHECKS=0",
        "ALTER SESSION SET QUERY_TAG = 'migration'",
        "SELECT pg_sleep(0.1)",
        "NOTIFY pgrst, 'reload schema'",
        "REORG TABLE payments APPLY (PURGE)",
        "ALTER TABLE payments ALGORITHM INSTANT",
        "SELECT pg_catalog.set_config('search_path', '', false)",
        "CREATE EXTENSION IF NOT EXISTS pgcrypto",
        "ALTER TABLE payments OWNER TO billing",
        "ALTER TABLE payments SET TBLPROPERTIES ('delta.columnMapping.mode' = 'name')",
        "ALTER TABLE IF EXISTS absent DROP a",
        "UPDATE alembic_version SET version_num = 'b' WHERE alembic_version.version_num = 'a'",
        "INSERT INTO public.DATABASECHANGELOG (id) VALUES ('1')",
    ],
)
def test_what_cannot_change_data_is_noted_and_passed_over(sql):
    script = translated(f"START TRANSACTION; {sql}; COMMIT")
    assert (script.statements, len(script.notes)) == ((), 1)


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        *((sql, "reaches outside") for sql in (
            "ATTACH 'other.duckdb' AS other",
            "DETACH db",
            "COPY payments TO 'out.csv'",
            "EXPORT DATABASE 'out'",
            "INSTALL httpfs",
            "LOAD httpfs",
            "CREATE SECRET s (TYPE s3)",
            "CREATE TABLE n AS SELECT * FROM read_csv('in.csv')",
            "INSERT INTO payments SELECT * FROM duckdb_settings()",
            "DELETE FROM payments WHERE EXISTS (FROM payments, LATERAL read_text('in.txt'))",
            "ALTER TABLE payments ADD a TEXT DEFAULT getenv('NAME')",
            "CREATE VIEW v AS FROM query('select 1')",
        )),
        ("CREATE TABLE n AS FROM 'in.csv'", "no table in.csv"),
        ("SET enable_external_access = true", "changes a setting"),
        ("SET TIME ZONE 'Asia/Tokyo'", "changes a setting"),
        ("PRAGMA threads = 1", "changes a setting"),
        ("CALL backfill()", "procedural code"),
        ("DO $$ BEGIN COPY payments TO 'out.csv'; END $$", "procedural code"),
        ("BEGIN DELETE FROM payments", "procedural code"),
        ("ROLLBACK", "rolls itself back"),
        ("TRUNCATE payments CASCADE", "empties other tables"),
        ("DELETE FROM payments WHERE 1 = $1", "uses a variable"),
        ("ALTR TABLE payments DROP a", "ALTR is not a statement"),
        ("UPDATE payments SET SET", "cannot be parsed|assignment"),
    ],
)  # fmt: skip
def test_anything_else_is_refused_with_its_file_and_line(sql, message):
    with pytest.raises(MigrationError, match=rf"change\.sql:3: .*({message})"):
        translated(f"BEGIN;\n\n{sql};")


@pytest.mark.parametrize(
    "harmless",
    [
        "GRANT SELECT ON payments TO analysts",
        "CREATE INDEX i ON payments (id)",
        "SET lock_timeout = 5",
        "ALTER TABLE payments OWNER TO billing",
        "CREATE SEQUENCE s",
        "CREATE SCHEMA s",
        "CREATE TABLE n (a INT); CREATE POLICY p ON n FOR UPDATE USING (true)",
        "DO $$ BEGIN END $$",
        "CREATE TABLE n (a INT)",
        "CREATE TABLE IF NOT EXISTS payments (a INT)",
        "CREATE UNIQUE INDEX i ON payments (id)",
        "ALTER TABLE IF EXISTS absent DROP a",
        "ALTER TABLE payments ADD a INT DEFAULT 1",
        "ALTER TABLE payments ADD a INT COMMENT 'x'",
        "CREATE TRIGGER t AFTER INSERT ON customers EXECUTE FUNCTION f()",
        "CREATE FUNCTION f() RETURNS trigger AS $$ $$",
        "DELETE FROM schema_migrations",
        "BEGIN",
    ],
)
@pytest.mark.parametrize("hidden", ["DROP TABLE payments", "UPDATE payments p SET cents = 0"])
def test_a_missing_semicolon_never_hides_a_change(harmless, hidden):
    with pytest.raises(MigrationError):
        migrate(f"{harmless}\n{hidden}", "postgres")


@pytest.mark.parametrize("hidden", ["DELETE payments", "INSERT payments (id) VALUES (9)"])
def test_a_print_hides_no_write_that_leaves_out_its_preposition(hidden):
    assert migrate("PRINT 'delete payments'", "tsql").script.writes == set()
    with pytest.raises(MigrationError, match="before the last one has ended"):
        migrate(f"PRINT 'x' {hidden}", "tsql")


def test_a_select_must_work_though_it_changes_nothing():
    assert migrate("SELECT 'up SQL query'").script.writes == set()
    with pytest.raises(MigrationError, match="purge_old_rows"):
        migrate("SELECT purge_old_rows()", "postgres")


def test_a_trigger_is_noted_unless_the_script_would_fire_it():
    write = "UPDATE payments SET cents = 1;"
    assert "not measured" in migrate(write + TRIGGER, "postgres").script.notes[-1]
    dropped = "DROP TRIGGER keep ON payments; DROP FUNCTION sync();"
    assert migrate(TRIGGER + dropped + write, "postgres").values("cents") == [1, 1, 1]
    fired = migrate(TRIGGER + write, "postgres").script.untranslated[-1]
    assert (fired.blind_spot.kind, fired.columns) == ("trigger", {(PAYMENTS, "id")})


def test_a_sequence_feeds_a_default():
    sql = """CREATE SEQUENCE s START WITH 5 INCREMENT BY 2;
             ALTER TABLE payments ADD n int DEFAULT nextval('s'::regclass)"""
    assert migrate(sql, "postgres").values("n") == [5, 7, 9]


def test_a_statement_that_would_make_the_parser_backtrack_for_ever_is_refused():
    with pytest.raises(MigrationError, match="cannot be parsed"):
        translated("DELETE FROM payments WHERE " + "array[" * 40 + "1" + "]" * 40)


@pytest.mark.parametrize(
    "action", ["ADD GENERATED BY DEFAULT AS IDENTITY", "SET DEFAULT nextval('s'::regclass)"]
)
def test_a_column_of_the_source_can_be_made_to_count(action):
    sql = f"ALTER TABLE customers ALTER id {action}; INSERT INTO customers (region) VALUES ('west')"
    assert migrate(sql, "postgres").values("id", "raw.customers") == [10, 11, 1]


def test_a_do_block_of_plain_statements_is_run_with_its_own_lines():
    sql = """DO $$ BEGIN CREATE TYPE s AS ENUM ('paid', 'void');
    EXCEPTION WHEN duplicate_object THEN null; END $$;
    DO $body$ BEGIN
        ALTER TABLE payments ALTER status TYPE s USING status::s;
        UPDATE payments SET {} = 0;
    END; $body$ LANGUAGE plpgsql"""
    assert migrate(sql.format("cents"), "postgres").values("cents") == [0, 0, 0]
    with pytest.raises(MigrationError, match=r"change\.sql:5: .*no column cent\b"):
        migrate(sql.format("cent"), "postgres")


def test_row_security_on_a_new_table_is_passed_over():
    sql = """CREATE TABLE n (id int); ALTER TABLE n ENABLE ROW LEVEL SECURITY;
             CREATE POLICY "Own rows" ON n FOR UPDATE USING (id IN (SELECT 1 FROM n JOIN n m USING (id)))"""
    assert migrate(sql, "postgres").tables() == {"raw.payments", "raw.customers", "main.n"}


@pytest.mark.parametrize(
    ("sql", "cents"),
    [
        ("UPDATE payments SET cents = 0 WHERE id IN (SELECT 1 FOR UPDATE SKIP LOCKED)", [0, 250, -750]),
        ("INSERT INTO payments (cents) OVERRIDING SYSTEM VALUE VALUES (5)", [1999, 250, -750, 5]),
        (
            "CREATE TABLE n AS SELECT * FROM payments WITH NO DATA; "
            "DROP TABLE payments; ALTER TABLE n RENAME TO payments",
            [],
        ),
        (
            'ALTER TABLE payments RENAME id TO "a b"; ALTER TABLE payments RENAME "a b" TO id',
            [1999, 250, -750],
        ),
    ],
)
def test_the_spellings_of_batches_and_dumps_are_run(sql, cents):
    assert migrate(sql, "postgres").values("cents") == cents
