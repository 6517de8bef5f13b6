import pytest

from contract_court.engines.sources.reader import Constraints
from tests.support.migrations import CUSTOMERS, PAYMENTS, migrate


def keyed(relation):
    return Constraints(unique=(("id",),))


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("postgres", "UPDATE ONLY payments p SET status = c.region FROM customers c "
                     "WHERE c.id = p.customer_id"),
        ("postgres", "UPDATE payments SET (status, id) = ('north', id) WHERE id < 3 RETURNING *"),
        ("postgres", "WITH payments AS (SELECT id FROM payments WHERE id < 3) "
                     "UPDATE raw.payments SET status = 'north' WHERE id IN (SELECT id FROM payments)"),
        ("postgres", "UPDATE payments p SET (status, customer_id) = "
                     "(SELECT region, c.id FROM customers c WHERE c.id = p.customer_id) WHERE id < 3"),
        ("mysql", "UPDATE payments p JOIN customers c ON c.id = p.customer_id SET p.status = c.region"),
        ("mysql", "UPDATE customers c, payments p SET p.status = region WHERE c.id = p.customer_id"),
        ("mysql", "UPDATE payments LEFT JOIN customers c ON c.id = customer_id "
                  "SET status = COALESCE(region, status)"),
        ("mysql", 'UPDATE payments SET status = "north" ORDER BY cents DESC LIMIT 2'),
        ("tsql", "UPDATE p SET p.status = c.region FROM payments p JOIN customers c ON c.id = p.customer_id"),
        ("bigquery", "UPDATE `p.raw.payments` SET status = 'north' WHERE id < 3"),
        ("duckdb", "UPDATE raw.payments SET status = 'north' WHERE raw.payments.id < 3"),
        ("snowflake", "MERGE INTO payments p USING customers c ON c.id = p.customer_id "
                      "WHEN MATCHED THEN UPDATE SET p.status = c.region"),
    ],
)  # fmt: skip
def test_update(dialect, sql):
    result = migrate(sql, dialect)
    assert result.values("status") == ["north", "north", "paid"]
    assert result.script.writes == {PAYMENTS}
    assert (CUSTOMERS in result.script.reads) == ("customers" in sql)


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("postgres", "DELETE FROM payments p USING customers c WHERE c.id = p.customer_id"),
        ("mysql", "DELETE p FROM customers c JOIN payments p ON c.id = p.customer_id"),
        ("postgres", "DELETE FROM payments a USING payments b WHERE a.ctid < b.ctid"),
        ("mysql", "DELETE FROM payments ORDER BY id LIMIT 2"),
        ("bigquery", "DELETE raw.payments WHERE cents > 0"),
    ],
)
def test_delete(dialect, sql):
    assert migrate(sql, dialect).values("id") == [3]


def test_truncate_empties_every_table_named():
    result = migrate("TRUNCATE TABLE payments, customers RESTART IDENTITY", "postgres")
    assert result.rows() == result.rows(table="raw.customers") == []


def test_default_is_a_keyword_in_update_and_insert():
    sql = """ALTER TABLE customers ALTER region SET DEFAULT 'west';
             UPDATE customers SET region = DEFAULT WHERE id = 10;
             INSERT INTO customers VALUES (12, DEFAULT); INSERT INTO customers VALUES (13)"""
    assert migrate(sql, "postgres").values("region", "raw.customers") == ["west", "south", "west", "west"]


@pytest.mark.parametrize(
    ("dialect", "sql", "first"),
    [
        ("postgres", "INSERT INTO customers VALUES {}, (12, 'x') ON CONFLICT (id) DO NOTHING", "north"),
        ("postgres", "INSERT INTO customers VALUES {} ON CONFLICT DO NOTHING", "north"),
        ("postgres", "INSERT INTO customers AS c (id, region) VALUES {} "
                     "ON CONFLICT (id) DO UPDATE SET region = c.region || excluded.region", "northeast"),
        ("postgres", "INSERT INTO customers VALUES {} "
                     "ON CONFLICT (id) DO UPDATE SET region = 'x' WHERE customers.id > 10", "north"),
        ("mysql", "INSERT IGNORE INTO customers VALUES {}", "north"),
        ("mysql", "INSERT INTO customers VALUES {} ON DUPLICATE KEY UPDATE region = VALUES(region)", "east"),
        ("mysql", "REPLACE INTO customers VALUES {}", "east"),
        ("duckdb", "INSERT OR IGNORE INTO customers VALUES {}", "north"),
    ],
)  # fmt: skip
def test_upsert(dialect, sql, first):
    result = migrate(sql.format("(10, 'east'), (12, 'west')"), dialect, constraints=keyed)
    assert result.rows(table="raw.customers") == [(10, first), (11, "south"), (12, "west")]


def test_mysqls_replace_does_not_keep_the_columns_that_it_leaves_out():
    script = migrate("REPLACE INTO customers (id) VALUES (10)", "mysql", constraints=keyed).script
    assert [table.name for part in script.untranslated for table in part.tables] == ["customers"]


def test_an_upsert_without_a_known_key_is_not_guessed():
    script = migrate("INSERT IGNORE INTO customers VALUES (10, 'east')", "mysql").script
    assert (script.statements, len(script.untranslated)) == ((), 1)


@pytest.mark.parametrize(
    ("dialect", "sql", "ids"),
    [
        ("duckdb", "INSERT INTO customers BY NAME SELECT 'x' AS region, 12 AS id", [10, 11, 12]),
        ("postgres", "WITH n AS (SELECT 12 AS id) INSERT INTO customers (id) SELECT id FROM n", [10, 11, 12]),
        ("postgres", "INSERT INTO customers (id) SELECT n "
                     "FROM generate_series(1, 2) AS s(n)", [10, 11, 1, 2]),
        ("databricks", "INSERT OVERWRITE TABLE customers SELECT id + 1, region FROM customers", [11, 12]),
        ("databricks", "MERGE INTO customers c USING (SELECT 12 AS id, 'x' AS region) n ON n.id = c.id "
                       "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *", [10, 11, 12]),
    ],
)  # fmt: skip
def test_insert(dialect, sql, ids):
    result = migrate(sql, dialect)
    assert result.values("id", "raw.customers") == ids
    assert result.tables() == {"raw.payments", "raw.customers"}


def test_a_path_into_a_struct_is_not_taken_for_a_table():
    source = "alter table raw.payments add s struct(a struct(b int)) default {'a': {'b': 7}}"
    assert migrate("UPDATE payments SET cents = s.a.b", source=source).values("cents") == [7, 7, 7]
