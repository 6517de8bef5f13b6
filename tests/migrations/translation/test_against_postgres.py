"""The bound statements leave in DuckDB the rows that the original leaves in Postgres, or fail with it."""

import pytest

from contract_court.errors import MigrationError
from tests.support.migrations import SOURCE, migrate
from tests.support.postgres import new_database

pytestmark = pytest.mark.postgres

A = "ALTER TABLE payments"
U = "UPDATE payments SET"
MIGRATIONS = [
    f"{U} cents = cents / 100",
    f"{U} cents = cents / 100.0",
    f"{U} cents = cents::numeric / 100",
    f"{U} cents = cents * 0.01",
    f"{U} cents = cents / 7 / 3 * 2 % 11",
    f"{U} cents = cents / (id - 1)",
    f"{U} cents = customer_id / (id - 3)",
    f"{U} cents = cents * 2000000",
    f"{U} cents = id, id = cents",
    f"{U} cents = (SELECT sum(c.id) FROM customers c) / 2",
    f"{U} cents = (SELECT sum(c.id::bigint) FROM customers c) / 2",
    f"{U} cents = extract(year FROM date '2025-01-01') / 10 * 10",
    f"{U} cents = greatest(customer_id, 0), status = concat(status, customer_id) || '!'",
    f"{U} status = status::varchar(2)",
    f"{U} status = upper(substring(status FROM 2 FOR 2)) WHERE status ~ 'ai'",
    f"{U} status = c.region FROM customers c WHERE c.id = customer_id",
    f"{U} status = 'a_b' WHERE id = 1; {U} cents = 0 WHERE status LIKE '%\\_%'",
    f"{U} cents = 0 WHERE status SIMILAR TO '%(ai|x.)_'",
    f"{U} status = format('%s-%s', id, customer_id) || substring(status FROM 'a(.)')",
    f"{U} cents = 100 * round((cents + 755) / 1000.0, 2) + floor(0.29 / 0.01)",
    f"{U} cents = extract(second FROM timestamp '2026-01-01 00:00:01.5') * 1000",
    f"{U} cents = 0 WHERE id IN (SELECT id FROM payments ORDER BY id LIMIT 2 FOR UPDATE SKIP LOCKED)",
    f"{A} ADD tags text[] NOT NULL DEFAULT '{{}}'::text[]; {U} tags = '{{a,\"b c\"}}' WHERE id = 1",
    f"DO $$ BEGIN {A} ADD CHECK (cents > 0); EXCEPTION WHEN duplicate_object THEN null; END $$",
    f"{A} ALTER cents TYPE numeric(9, 2) USING cents / 100",
    f"{A} ALTER cents TYPE numeric(9, 1) USING cents / 100.0",
    f"{A} ALTER cents TYPE numeric(9, 2) USING (cents - 994) / 1000.0",
    f"{A} ALTER cents TYPE numeric USING cents / 100000.0",
    f"{A} ALTER cents TYPE numeric(9, 2); {U} cents = cents / 100; {A} ALTER cents TYPE int",
    f"{A} ALTER cents TYPE float; {U} cents = cents / 100; {A} ALTER cents TYPE int",
    f"{A} ALTER cents TYPE float; {U} cents = cents / 100; {A} ALTER cents TYPE numeric",
    f"{A} ALTER cents TYPE numeric(3)",
    f"{A} ALTER cents TYPE text; {A} ALTER cents TYPE int",
    f"{A} ALTER cents TYPE text; {A} ALTER cents TYPE int USING cents::int",
    f"{A} ALTER cents TYPE boolean",
    f"{A} ALTER status TYPE varchar(3)",
    f"{A} ALTER status TYPE varchar(3) USING status::varchar(3)",
    f"{A} ALTER customer_id SET NOT NULL",
    f"{A} ADD n int NOT NULL",
    f"{A} ADD n serial",
    f"{A} ADD n numeric(9, 2) GENERATED ALWAYS AS (cents / 100) STORED; {U} cents = cents * 2",
    f"{A} ADD n timestamp DEFAULT '2026-01-01 00:00:00.5'; {A} ALTER n TYPE timestamp(0)",
    f"{A} ADD UNIQUE (status, customer_id)",
    f"{A} ADD UNIQUE (customer_id)",
    f"{A} ADD CHECK (cents > 0) NOT VALID",
    f"{A} ADD PRIMARY KEY (id); INSERT INTO payments VALUES (1, 5), (4, 6) "
    "ON CONFLICT (id) DO UPDATE SET cents = payments.cents / excluded.cents",
    "ALTER TABLE customers ADD PRIMARY KEY (id);"
    f"{A} ADD FOREIGN KEY (customer_id) REFERENCES customers ON DELETE CASCADE; DELETE FROM customers",
    f"CREATE TYPE s AS ENUM ('paid', 'void'); {A} ALTER status TYPE s USING status::s;"
    "ALTER TYPE s RENAME VALUE 'void' TO 'lost'",
    f"CREATE TYPE s AS ENUM ('paid'); {A} ALTER status TYPE s USING status::s",
]


@pytest.fixture(scope="module")
def database():
    with new_database() as made:
        yield made


@pytest.mark.parametrize("sql", MIGRATIONS)
def test_same_rows_or_same_refusal(database, sql):
    import psycopg2

    database.run(f"DROP SCHEMA IF EXISTS raw CASCADE; {SOURCE}")
    try:
        expected = database.run(f"SET search_path TO raw; {sql}; SELECT * FROM payments ORDER BY 1")
    except psycopg2.DatabaseError:
        with pytest.raises(MigrationError):
            migrate(sql, "postgres")
    else:
        assert sorted(migrate(sql, "postgres").rows()) == expected
