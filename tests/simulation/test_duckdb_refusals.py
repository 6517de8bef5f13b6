"""A migration for a DuckDB warehouse is refused where DuckDB's indexes, keys and triggers would stop it."""

import shutil

import duckdb
import pytest

from contract_court.engines.duck import refusals
from contract_court.errors import MigrationError
from tests.support.projects import make_project, run_sql, simulate, simulator_for, write_migration

SOURCE = """
    CREATE SEQUENCE raw.n;
    CREATE TABLE raw.users (id INT PRIMARY KEY DEFAULT nextval('raw.n'), name TEXT, age INT CHECK (age > 0));
    CREATE TABLE raw.orders (id INT, buyer INT REFERENCES raw.users (id), cents INT, note TEXT);
    CREATE TABLE raw.visits (id INT, page TEXT, agent TEXT);
    CREATE TABLE raw.plain (id INT, note TEXT);
    CREATE TABLE raw.log (note TEXT);
    CREATE INDEX by_page ON raw.visits (page);
    CREATE VIEW raw.buyers AS SELECT buyer FROM raw.orders;
    INSERT INTO raw.users (name, age) VALUES ('ann', 30), ('bob', 40);
    INSERT INTO raw.orders VALUES (1, 1, 100, 'a');
    INSERT INTO raw.visits VALUES (1, 'home', 'a');
    INSERT INTO raw.plain VALUES (1, 'a');
    CREATE TRIGGER logged AFTER INSERT ON raw.users FOR EACH STATEMENT INSERT INTO raw.log VALUES ('new');
"""
REFUSED = [
    "ALTER TABLE raw.visits RENAME COLUMN agent TO browser",
    "ALTER TABLE raw.visits DROP COLUMN page",
    "ALTER TABLE raw.users RENAME TO people",
    "ALTER TABLE raw.users ALTER age TYPE BIGINT",
    "ALTER TABLE raw.orders ALTER buyer TYPE BIGINT",
    "ALTER TABLE raw.log RENAME COLUMN note TO remark",
    "DROP TABLE raw.users",
    "CREATE INDEX by_id ON raw.plain (id); ALTER TABLE raw.plain RENAME COLUMN note TO remark",
    "DELETE FROM raw.users WHERE name = 'ann'",
    "UPDATE raw.orders SET buyer = 7",
]
ACCEPTED = [
    "ALTER TABLE raw.visits ADD COLUMN referrer TEXT",
    "DROP INDEX raw.by_page; ALTER TABLE raw.visits RENAME COLUMN agent TO browser",
    "ALTER TABLE raw.plain RENAME COLUMN note TO remark",
    "DELETE FROM raw.users WHERE id NOT IN (SELECT buyer FROM raw.buyers)",
    "UPDATE raw.orders SET buyer = 2",
]


@pytest.fixture
def root(tmp_path):
    return make_project(
        tmp_path / "shop", SOURCE, {"total": "select sum(cents) c from {{ source('raw', 'orders') }}"}
    )


@pytest.mark.parametrize("sql", REFUSED)
def test_what_duckdb_refuses_is_an_error(root, sql):
    with pytest.raises(MigrationError, match=r"001_change\.sql:2: DuckDB refuses it.*--dialect"):
        simulate(root, f"SELECT 1;\n{sql}")
    with pytest.raises(duckdb.Error):
        run_sql(root, sql)


@pytest.mark.parametrize("sql", ACCEPTED)
def test_what_duckdb_accepts_is_measured(root, sql):
    assert simulate(root, sql).verdict == "safe"
    run_sql(root, sql)


def test_a_migration_for_another_database_is_measured(root):
    assert simulate(root, REFUSED[0], dialect="postgres").verdict == "safe"


def test_the_refusal_quotes_no_row(root):
    with pytest.raises(MigrationError, match="the rows would break a foreign key") as refused:
        simulate(root, "UPDATE raw.orders SET buyer = 7077")
    assert "7077" not in refused.value.cause


def test_a_copy_without_rows_is_no_ground_for_a_refusal(root, monkeypatch):
    monkeypatch.setattr(refusals, "MOST_CELLS", 0)
    assert simulate(root, "INSERT INTO raw.orders (buyer) VALUES (1)").verdict == "safe"


def test_a_change_waits_for_the_pending_one_that_drops_the_index(root):
    write_migration(root, "DROP INDEX raw.by_page", "001_unindex")
    path = write_migration(root, REFUSED[0], "002_rename")
    simulator = simulator_for(root)
    measured = simulator.measure(simulator.read(path))
    assert (measured.verdict, measured.after) == ("safe", ("001_unindex",))


def test_the_warehouse_is_left_as_it_was(root, tmp_path):
    before = shutil.copy(root / "shop.duckdb", tmp_path)
    simulate(root, ACCEPTED[-1])
    assert (root / "shop.duckdb").read_bytes() == (tmp_path / before).read_bytes()
