"""What the translation leaves out is listed with all that it may touch, and with no more."""

import pytest

from contract_court.engines.sources.reader import Constraints
from contract_court.engines.sources.schema_objects import SchemaObjects
from contract_court.errors import MigrationError
from tests.support.migrations import CUSTOMERS, PAYMENTS, migrate

FUNCTION = "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {}; RETURN NEW; END $$;"
ON_UPDATE = "CREATE TRIGGER t BEFORE UPDATE ON customers FOR EACH ROW EXECUTE FUNCTION f();"
UPDATE = "UPDATE customers SET region = 'x';"
LEFT_OUT = "UPDATE customers SET region = to_tsvector(region);"


def reach(sql, dialect="postgres", **options):
    """The names of the tables and columns behind all blind spots, or `*`."""
    found = set()
    for part in migrate(sql, dialect, **options).script.untranslated:
        found |= {table.name for table in part.tables} | {f"{t.name}.{c}" for t, c in part.columns}
        found |= {"*"} if part.everything else set()
    return found


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("DO $$ BEGIN IF true THEN DELETE FROM payments; END IF; END $$", "payments"),
        ("DO $$ DECLARE n int; BEGIN UPDATE payments SET cents = n; END $$", "payments.cents"),
        ("DO $$ BEGIN DELETE FROM payments; EXCEPTION WHEN others THEN null; END $$", "payments"),
        ("DO $$ BEGIN FOR r IN DELETE FROM payments RETURNING id LOOP NULL; END LOOP; END $$", "payments"),
        ("DO $$ BEGIN IF true THEN EXECUTE 'TRUNCATE customers'; END IF; END $$", "customers"),
        ("DO $$ BEGIN IF true THEN ALTER TABLE payments RENAME cents TO c; END IF; END $$;"
         "ALTER TABLE payments ALTER c SET NOT NULL", "payments"),
        ("DO $$ BEGIN IF true THEN ALTER TABLE payments ADD CONSTRAINT c CHECK (cents > 0 AND id > 0), "
         "DROP status; END IF; END $$", "payments"),
        ("CREATE FUNCTION g() RETURNS int AS 'DELETE FROM payments; SELECT 1' LANGUAGE sql;"
         "SELECT setval('numbers', g())", "payments"),
        ("INSERT INTO customers VALUES (10, 'a') ON CONFLICT (id) WHERE region = 'a' DO NOTHING",
         "customers"),
        ("INSERT INTO customers VALUES (10, 'a') ON CONFLICT (lower(region)) DO NOTHING", "customers"),
        ("WITH gone AS (DELETE FROM payments RETURNING *) SELECT * FROM gone", "payments"),
        ("CREATE FUNCTION g() RETURNS void AS 'DELETE FROM payments' LANGUAGE sql; SELECT g()", "payments"),
        ("CREATE PROCEDURE p() AS $$ UPDATE raw.payments SET cents = 0 $$; CALL p()", "payments.cents"),
        ("ALTER TABLE payments ENABLE ROW LEVEL SECURITY", "payments"),
        ("CREATE POLICY p ON payments USING (false)", "payments"),
        ("REVOKE SELECT ON payments FROM dbt", "payments"),
        ("DROP EXTENSION hstore CASCADE", "*"),
        ("ALTER TABLE payments ALTER status TYPE citext", "payments.status"),
        ("ALTER TABLE payments ALTER status TYPE jsonb USING to_jsonb(status)", "payments.status"),
        ('ALTER TABLE payments ALTER status TYPE text COLLATE "de_DE"', "payments.status"),
        ("UPDATE payments SET cents = nextval('numbers')", "payments.cents"),
        ("UPDATE payments SET status = status::jsonb || '{}'", "payments.status"),
        ("CREATE TABLE n PARTITION OF payments DEFAULT; INSERT INTO n (id) VALUES (9)", "payments"),
        ("ALTER TABLE payments DETACH PARTITION customers", "payments"),
        ("DELETE FROM customers", "payments"),
        ("UPDATE payments SET cents = 0 WHERE status < 'Q'", "payments.cents"),
        ("CREATE RULE r AS ON UPDATE TO customers DO ALSO DELETE FROM payments;" + UPDATE, "payments"),
        ("INSERT INTO customers VALUES (1, 'a') ON CONFLICT DO NOTHING", "customers"),
        ("ALTER TABLE payments SET OPTIONS (partition_expiration_days = 1)", "payments"),
        ("-- Raw Python operation\n-- THIS OPERATION CANNOT BE WRITTEN AS SQL\n"
         "ALTER TABLE payments ALTER customer_id SET NOT NULL", "*"),
        (FUNCTION.format("NEW.id := 0") + ON_UPDATE + UPDATE, "customers.id"),
        (FUNCTION.format("SELECT 1 INTO NEW.id") + ON_UPDATE + UPDATE, "customers.id"),
        (FUNCTION.format("IF true THEN RETURN NULL; END IF") + ON_UPDATE + UPDATE, "customers"),
        (FUNCTION.format("INSERT INTO payments (id) VALUES (1)") + ON_UPDATE + UPDATE, "payments"),
        (FUNCTION.format("EXECUTE 'DELETE FROM ' || TG_ARGV[0]") + ON_UPDATE + UPDATE, "*"),
        (ON_UPDATE + UPDATE, "*"),
        # What is computed from an unknown value is unknown, under the name that it had at first.
        (LEFT_OUT + "UPDATE payments SET status = region FROM customers", "customers.region payments.status"),
        ("ALTER TABLE customers RENAME TO c; ALTER TABLE c RENAME region TO r;"
         "UPDATE c SET r = to_tsvector(r); CREATE VIEW customers AS SELECT id, r AS region FROM c",
         "customers"),
        ("ALTER TABLE customers ADD r text; UPDATE customers SET r = region;"
         "UPDATE customers SET r = unaccent(r);"
         "ALTER TABLE customers DROP region; ALTER TABLE customers RENAME r TO region",
         "customers.r customers.region"),
    ],
)  # fmt: skip
def test_the_reach_of_what_is_not_run(sql, expected):
    assert reach(sql, preferred=[PAYMENTS, CUSTOMERS]) == set(expected.split())


@pytest.mark.parametrize(
    "sql",
    [
        "DO $$ BEGIN IF NOT EXISTS (SELECT 1 FROM pg_type WHERE typname = 's') THEN "
        "CREATE TYPE s AS ENUM ('a'); END IF; END $$",
        "DO $$ BEGIN ALTER TABLE payments ADD cents int; EXCEPTION WHEN duplicate_column THEN NULL; END $$",
        "DO $$ BEGIN IF true THEN EXECUTE format('GRANT SELECT ON %I TO x', 'payments'); END IF; END $$",
        "CREATE TABLE n PARTITION OF payments DEFAULT",
        "CREATE TABLE n (a int, EXCLUDE USING gist (a WITH =))",
        "CREATE DOMAIN positive AS int CHECK (VALUE > 0); ALTER TABLE payments ADD n positive",
        "ALTER TABLE payments ADD CHECK (jsonb_typeof(status::jsonb) = 'object') NOT VALID",
        "CREATE POLICY p ON payments FOR INSERT WITH CHECK (true)",
        "SET TIME ZONE 'UTC';"
        "CREATE TABLE n (id uuid DEFAULT extensions.uuid_generate_v4(), a text DEFAULT f())",
        "REVOKE UPDATE ON payments FROM app",
        "DO $$ BEGIN EXECUTE 'ALTER TABLE payments ADD CONSTRAINT c UNIQUE (id, cents)'; END $$",
        "CREATE FUNCTION g() RETURNS int AS 'SELECT 1' LANGUAGE sql; SELECT setval('numbers', g())",
        FUNCTION.format("NEW.id := 0") + ON_UPDATE.replace("UPDATE", "INSERT") + UPDATE,
        FUNCTION.format("NEW.id := 0") + ON_UPDATE.replace("UPDATE", "UPDATE OF id") + UPDATE,
        FUNCTION.format("NEW.id := 0") + ON_UPDATE + "ALTER TABLE customers DISABLE TRIGGER t;" + UPDATE,
    ],
)
def test_what_cannot_touch_a_row_has_no_reach(sql):
    assert reach(sql) == set()


def test_a_backfill_that_is_not_run_does_not_fail_the_constraints_after_it():
    sql = """ALTER TABLE customers ADD slug text; UPDATE customers SET slug = unaccent(region);
             ALTER TABLE customers ALTER slug SET NOT NULL, ADD CHECK (slug IS NOT NULL)"""
    assert reach(sql) == {"customers.slug"}


@pytest.mark.parametrize(
    "sql",
    [
        "DO $$ BEGIN IF true THEN EXECUTE 'DROP TABLE ' || name; END IF; END $$",
        "DO $$ BEGIN PERFORM purge(); END $$",
        "DO $$ BEGIN EXECUTE 'ALTER TABLE t DROP CONSTRAINT c, ' || action; END $$",
        "DO $$ BEGIN EXECUTE 'ALTER TABLE t ADD CONSTRAINT c CHECK (a > 0 AND b > 0), DROP ' || n; END $$",
        "UPDATE payments SET cents = their_function(cents)",
    ],
)
def test_what_has_no_bound_is_refused_as_a_limit_of_ours(sql):
    with pytest.raises(MigrationError, match=r"can't be told.*limit of the translation") as raised:
        migrate(sql, "postgres")
    assert "Mend" not in str(raised.value)


@pytest.mark.parametrize(
    ("sql", "values", "rows"),
    [
        ("UPDATE payments SET cents = 0 WHERE false", ["cents"], False),
        ("ALTER TABLE payments RENAME cents TO c; UPDATE payments SET c = 0", ["cents"], False),
        ("ALTER TABLE payments ALTER cents TYPE bigint USING cents * 2", ["cents"], False),
        ("ALTER TABLE payments ALTER cents TYPE bigint USING cents::bigint", [], False),
        ("ALTER TABLE payments DROP cents; ALTER TABLE payments ADD cents int", ["cents"], False),
        ("ALTER TABLE payments ADD n int FIRST; UPDATE payments SET n = cents", [], False),
        ("DELETE FROM payments WHERE false", [], True),
        ("INSERT INTO payments (id, cents) VALUES (1, 1) ON CONFLICT (id) DO UPDATE SET cents = 2",
         ["cents"], True),
        ("MERGE INTO payments p USING customers c ON false WHEN MATCHED THEN UPDATE SET cents = 0",
         ["cents"], False),
        ("MERGE INTO payments p USING customers c ON false WHEN MATCHED THEN DELETE", [], True),
        ("CREATE OR REPLACE TABLE payments AS SELECT * FROM payments WHERE id > 0", [], True),
    ],
)  # fmt: skip
def test_the_values_and_rows_that_a_script_could_write(sql, values, rows):
    script = migrate(sql).script
    assert script.value_writes == {(PAYMENTS, name) for name in values}
    assert script.row_writes == ({PAYMENTS} if rows else set())


@pytest.mark.parametrize(
    ("sql", "kinds"),
    [
        ("ALTER status SET DEFAULT 'pending'", ["default"]),
        ("ALTER status SET DEFAULT 'paid'", []),
        ("ALTER status DROP DEFAULT", ["default"]),
        ("ALTER cents DROP DEFAULT", []),
        ("ADD n int DEFAULT 0 NOT NULL, ALTER n DROP DEFAULT, ALTER n DROP NOT NULL", []),
        ("ALTER cents DROP NOT NULL", ["nullable"]),
        ("ALTER cents DROP NOT NULL, ALTER cents SET NOT NULL", []),
        ("ALTER cents TYPE smallint", ["narrowed-type"]),
        ("ALTER cents TYPE bigint", []),
        ("ALTER status TYPE varchar(5)", ["narrowed-type"]),
        ("ALTER status TYPE varchar(50)", []),
        ("DROP CONSTRAINT payments_pkey", ["uniqueness"]),
        ("DROP CONSTRAINT payments_customer_id_fkey", ["constraint"]),
        ("DROP CONSTRAINT positive, ADD CONSTRAINT positive CHECK (id > 0)", []),
        ("DROP CONSTRAINT k, ADD CONSTRAINT k CHECK (status IN ('paid', 'void', 'new'))", ["new-value"]),
    ],
)  # fmt: skip
def test_cautions_come_from_how_the_table_is_left(sql, kinds):
    declared = Constraints(not_null=("cents",), defaults={"status": "'paid'"}, lengths={"status": 10})
    script = migrate(f"ALTER TABLE payments {sql}", "postgres", constraints=lambda _: declared).script
    assert [risk.caution.kind for risk in script.future_risks] == kinds


def test_a_t_sql_trigger_needs_no_semicolon_before_what_it_drops():
    sql = "CREATE TRIGGER t ON customers AFTER UPDATE AS BEGIN SET NOCOUNT ON DROP TABLE payments END\nGO\n"
    assert reach(sql + UPDATE, "tsql") == {"payments"}


def test_removing_duplicates_by_text_is_unknown_where_letter_case_is_ignored():
    sql = "DELETE FROM payments WHERE id NOT IN (SELECT min(id) FROM payments GROUP BY status)"
    assert (reach(sql, "mysql"), reach(sql, "postgres")) == ({"payments"}, set())


@pytest.mark.parametrize("condition", ["status < 'm'", "'m' > status", "lower(trim(status)) < 'm'"])
def test_a_range_of_text_is_unknown_where_text_is_not_ordered_by_bytes(condition):
    sql = f"DELETE FROM payments WHERE {condition}"
    assert (reach(sql, "postgres"), reach(sql, "snowflake")) == ({"payments"}, set())
    assert reach("DELETE FROM payments WHERE length(status) < 3") == set()


def test_a_list_of_one_column_is_assigned():
    sql = "UPDATE payments SET (cents) = (SELECT max(id) FROM customers)"
    assert migrate(sql, "postgres").values("cents") == [11, 11, 11]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("EXECUTE format('TRUNCATE %I', t)", {"*"}),
        ("EXECUTE queued", {"*"}),
        ("PERFORM wipe()", {"*"}),
        ("EXECUTE format('GRANT SELECT ON %s TO reader', t)", set()),
        ("EXECUTE 'ALTER TABLE ' || t || ' OWNER TO app'", set()),
        ("EXECUTE format('alter table %s enable row level security', t)", set()),
        ("CREATE OR REPLACE FUNCTION g() RETURNS int RETURN 1; GRANT EXECUTE ON FUNCTION g TO app", set()),
    ],
)
def test_an_event_trigger_that_builds_writes_may_reach_any_table(body, expected):
    functions = {"on_ddl": f"BEGIN {body}; END", "wipe": "BEGIN EXECUTE 'DELETE FROM ' || t; END"}
    objects = SchemaObjects(functions=functions, event_functions=("on_ddl",))
    assert reach("ALTER TABLE customers ADD n int", objects=objects) == expected


@pytest.mark.parametrize(
    ("sql", "dialect", "expected"),
    [
        ("UPDATE customers SET id = id + 5", "mysql", {"payments.customer_id"}),
        ("UPDATE customers SET id = id + 5", "snowflake", set()),
        ("UPDATE customers SET region = 'x'", "mysql", set()),
        ("UPDATE payments SET customer_id = 11, id = id + 5", "mysql", set()),
    ],
)
def test_an_updated_key_may_cascade_where_the_source_shows_no_foreign_keys(sql, dialect, expected):
    assert reach(sql, dialect, preferred=[PAYMENTS, CUSTOMERS]) == expected


@pytest.mark.parametrize(
    ("type_", "engine", "expected"),
    [
        ("inet", "duckdb", {"blank.value"}),
        ("uuid", "spark", {"blank.value"}),
        ("uuid", "duckdb", set()),
        ("varchar(9)", "spark", set()),
    ],
)
def test_a_retype_that_the_sandbox_holds_as_text_is_not_taken_for_none(type_, engine, expected):
    sql = f"ALTER TABLE blank ALTER value TYPE {type_} USING value::{type_}"
    assert reach(sql, source="create table raw.blank (value text)", engine_dialect=engine) == expected


@pytest.mark.parametrize("name", ["size [cm]", 'size 5" disk'])
def test_what_is_computed_from_an_unknown_column_is_unknown_whatever_its_name(name):
    spelt = '"' + name.replace('"', '""') + '"'
    sql = f"""UPDATE customers SET {spelt} = to_tsvector(region);
              UPDATE payments SET status = {spelt} FROM customers"""
    assert "payments.status" in reach(sql, source=f"alter table raw.customers add {spelt} text")
