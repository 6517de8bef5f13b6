"""Postgres migrations on the translated route, against a real Postgres source: harm is never `safe`."""

import json

import pytest

from contract_court.errors import MigrationError
from tests.support.postgres import new_database
from tests.support.projects import make_project, simulate, simulator_for, write_migration

pytestmark = pytest.mark.postgres

TABLES = """
DROP SCHEMA IF EXISTS raw, main CASCADE; CREATE SCHEMA raw; CREATE SCHEMA main; SET search_path TO raw;
CREATE TABLE shops (id int PRIMARY KEY, name text, spec jsonb);
CREATE TABLE sales (id int, shop int, cents int, label text, sold timestamptz, edited date);
INSERT INTO shops VALUES (1, 'a', '{}'), (2, NULL, '{}');
INSERT INTO sales VALUES (1, 1, 10, 'Otter', '2025-02-01 03:00+00', '2024-01-05'),
    (2, 2, 30, 'otter', now(), NULL);
"""
SALES = "{{ source('raw', 'sales') }}"
TOTAL = f"select sum(cents) as cents from {SALES}"
RENAME_SHOP = "UPDATE raw.shops SET name = 'b'"
DELETE_SHOP = "DELETE FROM raw.shops WHERE id = 1"
PARTS = """CREATE TABLE yearly (yr int, cents int) PARTITION BY LIST (yr);
CREATE TABLE y25 PARTITION OF yearly FOR VALUES IN (2025); INSERT INTO yearly VALUES (2025, 1);"""
YEARLY = "select sum(cents) as cents from {{ source('raw', 'yearly') }}"
STAGE = "CREATE TYPE stage AS ENUM ('open', 'won'); ALTER TABLE sales ADD stage stage DEFAULT 'open';"


def trigger(table, body, event="BEFORE UPDATE"):
    return f"""CREATE FUNCTION on_{table}() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN {body}; RETURN NEW; END $$;
    CREATE TRIGGER t {event} ON {table} FOR EACH ROW EXECUTE FUNCTION on_{table}();"""


def key(action):
    return f"ALTER TABLE sales ADD FOREIGN KEY (shop) REFERENCES shops {action};"


@pytest.fixture(scope="module")
def database():
    with new_database() as made:
        yield made


@pytest.fixture
def project(database, tmp_path):
    def project(setup, model):
        database.run(
            f"ALTER DATABASE {database.name} RESET ALL; {TABLES} {setup.replace('@db', database.name)}"
        )
        manifest = make_project(tmp_path, "", {"report": model}) / "target" / "manifest.json"
        content = json.loads(manifest.read_text())
        content["metadata"]["adapter_type"] = "postgres"
        manifest.write_text(json.dumps(content))
        return tmp_path

    return project


@pytest.fixture
def measure(database, project):
    return lambda setup, model, sql: simulate(
        project(setup, model), sql, source=database.url, engine="duckdb"
    )


@pytest.mark.parametrize(
    ("kind", "setup", "model", "sql"),
    [
        ("trigger", trigger("sales", "NEW.edited := current_date"), f"select edited from {SALES}",
         "ALTER TABLE raw.sales ADD n int; UPDATE raw.sales SET n = 1"),
        ("trigger", trigger("shops", "UPDATE raw.sales SET cents = 0", "AFTER UPDATE"), TOTAL, RENAME_SHOP),
        ("trigger", "CREATE RULE r AS ON UPDATE TO shops DO ALSO DELETE FROM sales;", TOTAL, RENAME_SHOP),
        ("cascade",
         key("ON UPDATE CASCADE"), f"select shop from {SALES}", "UPDATE raw.shops SET id = id + 5"),
        ("trigger", "CREATE FUNCTION logged() RETURNS event_trigger LANGUAGE plpgsql AS "
         "$$ BEGIN IF TG_TAG = 'ALTER TABLE' THEN DELETE FROM raw.sales; END IF; END $$;"
         "CREATE EVENT TRIGGER e ON ddl_command_end EXECUTE FUNCTION logged();",
         TOTAL, "ALTER TABLE raw.shops ADD n int"),
        ("cascade", key("ON DELETE CASCADE NOT VALID"), TOTAL, DELETE_SHOP),
        ("partition", PARTS, YEARLY, "DROP TABLE raw.y25"),
        ("partition", PARTS, YEARLY, "ALTER TABLE raw.yearly DETACH PARTITION raw.y25"),
        ("partition", "CREATE TABLE old () INHERITS (sales);", TOTAL,
         "INSERT INTO raw.old (cents) VALUES (5)"),
        ("materialized-view", "CREATE MATERIALIZED VIEW yearly AS SELECT cents FROM sales;",
         YEARLY, "UPDATE raw.sales SET cents = cents / 10"),
        ("function", "CREATE FUNCTION wipe() RETURNS void LANGUAGE sql AS 'DELETE FROM raw.sales';",
         TOTAL, "SELECT raw.wipe()"),
        ("function", "CREATE FUNCTION top() RETURNS text LANGUAGE sql AS 'SELECT max(name) FROM raw.shops';"
         "CREATE VIEW yearly AS SELECT length(top()) AS cents;", YEARLY, RENAME_SHOP),
        ("type", "CREATE EXTENSION citext;", f"select count(distinct label) as n from {SALES}",
         "ALTER TABLE raw.sales ALTER label TYPE raw.citext"),
        ("type", STAGE, f"select count(*) as n from {SALES} where stage = 'won'",
         "ALTER TYPE raw.stage RENAME VALUE 'won' TO 'signed'"),
        ("collation", "CREATE EXTENSION citext; ALTER TABLE sales ALTER label TYPE citext;", TOTAL,
         "DELETE FROM raw.sales WHERE label = 'OTTER'"),
        ("time-zone", "ALTER DATABASE @db SET timezone = 'America/Chicago';",
         f"select sold::date as day from {SALES}",
         "ALTER TABLE raw.sales ALTER sold TYPE timestamp USING sold AT TIME ZONE 'UTC'"),
        ("row-security", "", TOTAL, "ALTER TABLE raw.sales ENABLE ROW LEVEL SECURITY"),
    ],
)  # fmt: skip
def test_what_only_postgres_would_do_is_a_blind_spot(measure, kind, setup, model, sql):
    measured = measure(setup, model, sql)
    assert measured.verdict == "inconclusive"
    (spot,) = [spot for spot in measured.blind_spots if spot.kind == kind]
    assert (spot.reports, "Install PostgreSQL" in spot.remedy) == (("report",), True)


@pytest.mark.parametrize(
    ("verdict", "setup", "model", "sql"),
    [
        ("silent", key("ON DELETE CASCADE"), TOTAL, DELETE_SHOP),
        ("safe", key("ON DELETE SET NULL"), TOTAL, DELETE_SHOP),
        ("safe", key("ON DELETE CASCADE"), TOTAL, "DELETE FROM raw.shops WHERE id = 99"),
        ("silent", key(""), TOTAL, "TRUNCATE raw.shops CASCADE"),
        ("silent", "CREATE VIEW named AS SELECT id FROM shops WHERE name = 'b';", TOTAL,
         f"{RENAME_SHOP}; DELETE FROM raw.sales WHERE shop IN (SELECT id FROM raw.named)"),
        ("safe", trigger("sales", "NEW.edited := current_date"), TOTAL, "UPDATE raw.sales SET label = 'x'"),
        ("safe", PARTS, YEARLY, "CREATE TABLE raw.y26 PARTITION OF raw.yearly FOR VALUES IN (2026)"),
        ("safe", "CREATE FUNCTION stamp(n int) RETURNS text LANGUAGE sql AS $$ SELECT 'n' || n $$;", TOTAL,
         "UPDATE raw.shops SET name = raw.stamp(id) WHERE name IS NULL"),
        ("safe", "", TOTAL, "UPDATE raw.shops SET spec = jsonb_set(spec, '{a}', '1') WHERE spec ? 'x'"),
        ("safe", "", TOTAL, "DO $$ DECLARE r record; BEGIN FOR r IN SELECT id FROM raw.shops LOOP "
         "UPDATE raw.shops SET name = '' WHERE id = r.id; END LOOP; END $$"),
        ("safe", "CREATE VIEW main.report AS SELECT sum(cents) AS cents FROM sales;", TOTAL,
         "DROP VIEW main.report; ALTER TABLE raw.sales ALTER cents TYPE bigint"),
    ],
)  # fmt: skip
def test_what_can_be_followed_or_bounded_gets_a_verdict(measure, verdict, setup, model, sql):
    assert measure(setup, model, sql).verdict == verdict


@pytest.mark.parametrize(
    ("setup", "sql", "message"),
    [
        ("CREATE VIEW main.report AS SELECT cents FROM sales;",
         "ALTER TABLE raw.sales ALTER cents TYPE bigint", "view"),
        ("CREATE VIEW v AS SELECT label FROM sales;", "ALTER TABLE raw.sales DROP label", "view"),
        ("CREATE VIEW v AS SELECT count(*) FROM shops;", "DROP TABLE raw.shops", "depend"),
        (STAGE, "CREATE TYPE raw.s2 AS ENUM ('open');"
         "ALTER TABLE raw.sales ALTER stage TYPE raw.s2 USING stage::text::raw.s2", "default"),
    ],
)  # fmt: skip
def test_what_postgres_refuses_is_an_error(database, measure, setup, sql, message):
    import psycopg2

    with pytest.raises(MigrationError, match=message):
        measure(setup, TOTAL, sql)
    with pytest.raises(psycopg2.DatabaseError, match=message):
        database.run(sql)


@pytest.mark.parametrize(
    ("kind", "setup", "sql"),
    [
        ("uniqueness", "CREATE UNIQUE INDEX one_each ON sales (id);", "DROP INDEX raw.one_each"),
        ("trigger", "", trigger("sales", "NEW.cents := 0", "BEFORE INSERT")),
    ],
)
def test_a_risk_to_future_rows_names_its_readers(measure, kind, setup, sql):
    measured = measure(setup, TOTAL, sql)
    assert (measured.verdict, [(c.kind, c.reports) for c in measured.cautions]) == (
        "safe",
        [(kind, ("report",))],
    )


def test_a_trigger_from_an_earlier_pending_migration_counts(database, project):
    root = project("", TOTAL)
    simulator = simulator_for(root, source=database.url, engine="duckdb")
    first = simulator.read(write_migration(root, trigger("shops", "DELETE FROM raw.sales"), "001_trigger"))
    second = simulator.read(write_migration(root, RENAME_SHOP, "002_update"))
    assert simulator.measure(second, after=[first]).verdict == "inconclusive"
