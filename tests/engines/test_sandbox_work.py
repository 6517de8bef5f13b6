"""How every engine builds and migrates."""

import pytest

from contract_court.engines.protocol import Failure, Statement
from contract_court.errors import MigrationError

ORDERS = "FROM (VALUES (1, 1999), (2, 500), (3, NULL)) v(id, cents)"


def run(sandbox, tables, writes, *sql):
    return sandbox.migrate([Statement(s, "m.sql", n) for n, s in enumerate(sql, 1)], tables, writes)


def test_a_query_sees_the_tables_that_it_is_given(sandbox_for, raw):
    sandbox, t = sandbox_for(orders=ORDERS, other="SELECT 7 AS id")
    query = f"SELECT max(id) AS top FROM {raw('orders').sql()}"
    built = [sandbox.build(query, {raw("orders"): t[name]}, "duckdb") for name in ("orders", "other")]
    assert [sandbox.fetch(table, 5) for table in built] == [[(3,)], [(7,)]]
    assert isinstance(sandbox.build(query, {}, "duckdb"), Failure)


def test_a_missing_column_is_the_querys_own_error(sandbox_for, raw):
    sandbox, t = sandbox_for(orders=ORDERS)
    failure = sandbox.build(
        f"SELECT dollars FROM {raw('orders').sql()}", {raw("orders"): t["orders"]}, "duckdb"
    )
    assert failure.kind == "error"
    assert "dollars" in failure.message


def test_the_clock_and_the_dice_repeat(sandbox_for):
    sandbox, _ = sandbox_for()
    query = "SELECT now() AS moment, current_date AS today, random() AS dice"
    first, second = (sandbox.build(query, {}, "duckdb") for _ in range(2))
    assert not sandbox.compare(first, second).changed
    assert sandbox.fetch(first, 1)[0][1].year == 2026
    assert sandbox.fetch(first, 1)[0][1].month == 3


def test_a_migration_leaves_the_original_as_it_was(sandbox_for, raw):
    sandbox, t = sandbox_for(orders=ORDERS)
    orders = raw("orders")
    after = run(
        sandbox,
        {orders: t["orders"]},
        [orders],
        f"ALTER TABLE {orders.sql()} RENAME COLUMN cents TO amount",
        f"ALTER TABLE {orders.sql()} ALTER COLUMN amount TYPE DOUBLE USING amount / 100",
        f"DELETE FROM {orders.sql()} WHERE amount IS NULL",
    )[orders]
    assert [(c.name, c.type) for c in after.columns] == [("id", "INTEGER"), ("amount", "DOUBLE")]
    assert sorted(sandbox.fetch(after, 5)) == [(1, 19.99), (2, 5.0)]
    assert sorted(sandbox.fetch(t["orders"], 5)) == [(1, 1999), (2, 500), (3, None)]


def test_a_renamed_table_is_found_under_its_new_name(sandbox_for, raw):
    sandbox, t = sandbox_for(orders=ORDERS)
    orders, sales = raw("orders"), raw("sales")
    after = run(
        sandbox, {orders: t["orders"]}, [orders, sales], f"ALTER TABLE {orders.sql()} RENAME TO sales"
    )
    assert {relation: table.rows for relation, table in after.items()} == {sales: 3}


@pytest.mark.parametrize("action", ["ALTER COLUMN cents SET NOT NULL", "ALTER COLUMN cents TYPE TINYINT"])
def test_what_production_would_refuse_is_an_error_with_its_line(sandbox_for, raw, action):
    sandbox, t = sandbox_for(orders=ORDERS)
    orders = raw("orders")
    with pytest.raises(MigrationError, match=r"m\.sql:2: "):
        run(
            sandbox,
            {orders: t["orders"]},
            [orders],
            f"ALTER TABLE {orders.sql()} ADD COLUMN note VARCHAR",
            f"ALTER TABLE {orders.sql()} {action}",
        )


def test_a_violation_query_that_finds_a_row_fails_the_migration(sandbox_for, raw):
    sandbox, t = sandbox_for(orders=ORDERS)
    orders = raw("orders")

    def check(limit):
        query = f"SELECT 1 FROM {orders.sql()} WHERE cents > {limit}"
        return sandbox.migrate([Statement(query, "m.sql", 4, "Too dear")], {orders: t["orders"]}, [orders])

    assert check(5000)[orders].rows == 3
    with pytest.raises(MigrationError, match=r"m\.sql:4: Too dear"):
        check(1000)
