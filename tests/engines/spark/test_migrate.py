"""DuckDB really runs each script, and Spark's views must leave the same tables."""

import duckdb
import pytest

from contract_court.engines.protocol import Statement
from contract_court.errors import MigrationError
from contract_court.sql.relations import Relation

pytestmark = pytest.mark.spark

T, U, NEW = (Relation("", "raw", name) for name in ("t", "u", "fresh"))
SOURCE = {
    T: "FROM (VALUES (1, 1999, 'a'), (2, 250, 'b'), (2, 250, 'b'), (3, NULL, NULL)) AS v(id, cents, tag)",
    U: "SELECT * FROM (VALUES (1, 10), (2, 20), (9, 90)) AS v(id, rate)",
}


@pytest.fixture(scope="module")
def migrate(sandbox):
    tables = {relation: sandbox.build(query, {}, "duckdb") for relation, query in SOURCE.items()}

    def migrate(script):
        statements = [Statement(sql, "m.sql", line) for line, sql in enumerate(script.split("; "), 1)]
        return sandbox.migrate(statements, tables, [T, NEW])

    return migrate


def in_duckdb(script):
    with duckdb.connect() as connection:
        connection.execute("CREATE SCHEMA raw")
        for relation, query in SOURCE.items():
            connection.execute(f"CREATE TABLE {relation.sql()} AS {query}")
        connection.execute(script)
        names = connection.execute("SELECT table_name FROM information_schema.tables").fetchall()
        tables = {name: connection.sql(f"FROM raw.{name}") for (name,) in names}
        return {
            name: (list(zip(t.columns, map(str, t.types), strict=True)), sorted(t.fetchall(), key=repr))
            for name, t in tables.items()
        }


@pytest.mark.parametrize(
    "script",
    [
        'ALTER TABLE raw.t RENAME cents TO "Größe x"; ALTER TABLE raw.t DROP COLUMN tag',
        "ALTER TABLE raw.t ALTER cents TYPE DECIMAL(12, 2) USING cents / 100.0; "
        "ALTER TABLE raw.t ALTER cents TYPE INT",
        "ALTER TABLE raw.t ADD COLUMN n INT DEFAULT 14; ALTER TABLE raw.t ADD COLUMN IF NOT EXISTS n TEXT",
        "ALTER TABLE raw.t DROP COLUMN IF EXISTS absent; DROP TABLE IF EXISTS raw.fresh; CREATE SCHEMA other",
        "UPDATE raw.t SET cents = cents / 100, id = cents WHERE raw.t.tag <> 'b'",
        "UPDATE raw.t SET cents = (SELECT max(rate) FROM raw.u WHERE u.id = t.id) "
        "WHERE id IN (SELECT id FROM raw.u)",
        "UPDATE raw.t AS x SET cents = cents * u.rate FROM raw.u AS u WHERE u.id = x.id",
        "DELETE FROM raw.t WHERE cents > 1000",
        "DELETE FROM raw.t USING raw.u WHERE u.id = t.id AND rate = 20",
        "ALTER TABLE raw.t ALTER tag SET DEFAULT 'z'; "
        "INSERT INTO raw.t (cents, id) VALUES (1.6, 7), (DEFAULT, 8)",
        "TRUNCATE raw.t; INSERT INTO raw.t BY NAME SELECT rate AS cents, id FROM raw.u",
        "CREATE TABLE raw.fresh (id BIGINT NOT NULL, amount DOUBLE); "
        "INSERT INTO raw.fresh SELECT id, cents / 100 FROM raw.t; "
        "DROP TABLE raw.t; ALTER TABLE raw.fresh RENAME TO t",
        "ALTER TABLE raw.t RENAME TO fresh; CREATE VIEW raw.t AS SELECT id FROM raw.fresh; "
        "UPDATE raw.fresh SET id = 0",
        "CREATE TABLE raw.fresh (a, b) AS SELECT id, rate FROM raw.u",
    ],
)
def test_views_leave_what_the_statements_would(sandbox, migrate, script):
    tables = migrate(script)
    found = {
        relation.name: ([(c.name, c.type) for c in table.columns], sorted(sandbox.fetch(table, 99), key=repr))
        for relation, table in tables.items()
    }
    assert found == in_duckdb(script)
    assert all(table.rows == len(found[relation.name][1]) for relation, table in tables.items())


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("ALTER TABLE raw.t ALTER tag TYPE INT; ALTER TABLE raw.t DROP tag", "m.sql:1: .*CAST_INVALID_INPUT"),
        ("ALTER TABLE raw.t ALTER tag SET NOT NULL", "raw.t.tag is NOT NULL"),
        ("ALTER TABLE raw.t ALTER id SET NOT NULL; UPDATE raw.t SET id = cents", "m.sql:2: .*id is NOT NULL"),
        ("ALTER TABLE raw.t DROP COLUMN absent", 'no column "absent"'),
        ("ALTER TABLE raw.t RENAME cents TO tag", 'already has a column "tag"'),
        ("DELETE FROM raw.u", "not among the tables that the migration may change"),
        (
            "MERGE INTO raw.t USING raw.u ON t.id = u.id WHEN MATCHED THEN DELETE",
            "MERGE INTO can't be expressed",
        ),
        ("INSERT INTO raw.t VALUES (1, 1, 'a') ON CONFLICT DO NOTHING", "ON CONFLICT.* can't be expressed"),
        ("CREATE OR REPLACE SEQUENCE s", "CREATE SEQUENCE can't be expressed"),
        ("DELETE FROM raw.t WHERE rowid = 0", "DELETE with LIMIT, a join or rowid can't be expressed"),
        ("COPY raw.t TO 'out.csv'", "COPY .* can't be expressed"),
    ],
)
def test_a_statement_that_fails_or_that_no_view_expresses_is_refused_by_name(migrate, script, message):
    with pytest.raises(MigrationError, match=message):
        migrate(script)
