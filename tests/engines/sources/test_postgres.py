import traceback
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import duckdb
import pytest

from contract_court.engines.choice import choose_engine
from contract_court.engines.protocol import SandboxConfig, Statement
from contract_court.errors import CourtError
from contract_court.reporting.redaction import error_words
from contract_court.settings.schema import Settings
from contract_court.sql.relations import Relation
from tests.support.dialect_cases import CASES, FAILING, MISMATCHED, TABLE
from tests.support.postgres import new_database

pytestmark = pytest.mark.postgres

ID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
VALUES = [
    ("int2", "-3", "SMALLINT", -3),
    ("int8", "9007199254740993", "BIGINT", 9007199254740993),
    ("float8", "0.1", "DOUBLE", 0.1),
    ("bool", "true", "BOOLEAN", True),
    ("numeric(12,2)", "19.99", "DECIMAL(12,2)", Decimal("19.99")),
    (
        "numeric",
        "12345678901234567890.123456789012",
        "DECIMAL(38,12)",
        Decimal("12345678901234567890.123456789012"),
    ),
    ("numeric", "1.5", "DECIMAL(38,9)", Decimal("1.5")),
    ("numeric", "-Infinity", "DOUBLE", float("-inf")),
    ("numeric(50,2)", "7.25", "DECIMAL(38,9)", Decimal("7.25")),
    ("money", "1234.56", "DECIMAL(19,2)", Decimal("1234.56")),
    ("raw.cents", "5.5", "DECIMAL(6,1)", Decimal("5.5")),
    ("varchar(9)", "größe €", "VARCHAR", "größe €"),
    ("bytea", r"\x00ff", "BLOB", b"\x00\xff"),
    ("date", "2026-01-31", "DATE", date(2026, 1, 31)),
    ("date", "infinity", "DATE", date.max),
    ("date", "0044-03-15 BC", "DATE", "0044-03-15 (BC)"),
    ("time", "12:30:01.5", "TIME", time(12, 30, 1, 500000)),
    (
        "timestamp",
        "2026-01-31 12:00:00.000001",
        "TIMESTAMP",
        datetime.fromisoformat("2026-01-31 12:00:00.000001"),
    ),
    (
        "timestamptz",
        "2026-01-31 12:00+05:30",
        "TIMESTAMP WITH TIME ZONE",
        datetime(2026, 1, 31, 6, 30, tzinfo=UTC),
    ),
    ("interval", "1 mon -2 days 03:00:00.5", "INTERVAL", timedelta(days=28, hours=3, seconds=0.5)),
    ("uuid", ID, "UUID", UUID(ID)),
    ("jsonb", '{"a": [1.10, null]}', "JSON", '{"a": [1.10, null]}'),
    ("raw.mood", "it''s ok", "ENUM('sad', 'it''s ok')", "it's ok"),
    ("raw.point", "(1,x)", "JSON", '{"a": 1, "b": "x"}'),
    ("inet", "10.0.0.0/8", "VARCHAR", "10.0.0.0/8"),
    ("text[]", '{"a,b",NULL,"NULL","q\\""}', "VARCHAR[]", ["a,b", None, "NULL", 'q"']),
    ("int[]", "{{1,2},{3,NULL}}", "INTEGER[][]", [[1, 2], [3, None]]),
    ("numeric[]", "{9007199254740993.25}", "DECIMAL(38,9)[]", [Decimal("9007199254740993.25")]),
    ("raw.mood[]", "{sad}", "ENUM('sad', 'it''s ok')[]", ["sad"]),
    ("uuid[]", "{}", "UUID[]", []),
]


@pytest.fixture(scope="module")
def database():
    with new_database() as database:
        typed = ", ".join(f"'{text}'::{type_} AS c{n}" for n, (type_, text, *_) in enumerate(VALUES))
        database.run(f"""
            CREATE SCHEMA raw;
            CREATE TYPE raw.mood AS ENUM ('sad', 'it''s ok');
            CREATE TYPE raw.point AS (a int, b text);
            CREATE DOMAIN raw.cents AS numeric(6, 1);
            CREATE TABLE raw.typed AS SELECT {typed};
            INSERT INTO raw.typed DEFAULT VALUES;
            CREATE TABLE raw.t AS {TABLE};
            CREATE TABLE raw."Live" AS SELECT 1 AS n;
            CREATE VIEW raw.v AS SELECT i / 100 AS whole FROM raw.t;
            CREATE TABLE raw.ruled (
                id serial PRIMARY KEY, a int NOT NULL DEFAULT 5 CHECK (a > 0),
                b varchar(5) CHECK (b IN ('x', 'y')),
                m raw.mood DEFAULT 'sad', v tsvector CHECK (v @@ to_tsquery('a')), UNIQUE (b, a)
            );
            CREATE TABLE raw.parent (id int PRIMARY KEY, n int, tens int GENERATED ALWAYS AS (n / 10) STORED);
            CREATE TABLE raw.child (parent int REFERENCES raw.parent ON DELETE CASCADE);
            INSERT INTO raw.parent VALUES (1, 15), (2, 25);
            INSERT INTO raw.child VALUES (1), (2);
            CREATE SEQUENCE raw.counter;
            CREATE VIEW raw.writes AS SELECT nextval('raw.counter') AS n;
            CREATE TABLE raw.notes AS SELECT 'hush' AS note;
            CREATE VIEW raw.amounts AS SELECT note::numeric AS amount FROM raw.notes;
        """)
        database.grant_select("raw")
        database.run("CREATE TABLE raw.closed (n int)")
        yield database


@pytest.fixture
def open_reader():
    from contract_court.engines.sources.postgres import PostgresReader

    with duckdb.connect() as connection:
        session = SandboxConfig(datetime.now(UTC), database="db")
        yield lambda url: closing(PostgresReader(connection, session, url))


@pytest.fixture
def reader(database, open_reader):
    with open_reader(database.reader_url) as reader:
        yield reader


def raw(name):
    return Relation("db", "raw", name)


def rows(reader, name):
    return reader.connection.execute(reader.select(raw(name))).fetchall()


def test_values_and_types_arrive_intact_for_a_role_with_only_select(reader):
    assert [column.type for column in reader.columns(raw("typed"))] == [type_ for *_, type_, _ in VALUES]
    assert rows(reader, "typed") == [tuple(value for *_, value in VALUES), (None,) * len(VALUES)]


def test_all_tables_are_read_as_of_one_moment(database, reader):
    database.run('INSERT INTO raw."Live" VALUES (2)')
    assert rows(reader, "live") == [(1,)]


def test_the_transaction_is_read_only_even_for_a_superuser(database, open_reader):
    with open_reader(database.url) as reader, pytest.raises(duckdb.Error, match="read-only transaction"):
        rows(reader, "writes")


def test_closing_ends_the_transaction_and_leaves_nothing_registered(database, reader):
    reader.select(raw("t"))
    reader.close()
    assert reader.connection.sql("SHOW ALL TABLES").fetchall() == []
    database.run("BEGIN; SET LOCAL lock_timeout = '20s'; LOCK raw.t; COMMIT")


def test_a_views_query_keeps_its_meaning_in_the_projects_dialect(reader):
    reader.connection.execute(f"CREATE SCHEMA raw; CREATE TABLE raw.t AS {TABLE}")
    assert reader.catalog()[raw("t")] is None
    assert reader.connection.execute(reader.catalog()[raw("v")]).fetchall() == rows(reader, "v")


def test_constraints_come_in_duckdbs_spelling(reader):
    rules = reader.constraints(raw("ruled"))
    assert (rules.not_null, rules.unique) == (("a",), (("id",), ("b", "a")))
    assert reader.enums() == {"mood": ("sad", "it's ok")}
    run = reader.connection.execute
    assert {name: run(f"SELECT {sql}").fetchone()[0] for name, sql in rules.defaults.items()} == {
        "a": 5,
        "m": "sad",
    }
    checks = f"SELECT {', '.join(rules.checks)} FROM (VALUES (1, 'z'), (0, 'x')) AS t(a, b)"
    assert run(checks).fetchall() == [(True, False), (False, True)]


@pytest.fixture
def migrate(database):
    """Run statements in a sandbox, and give the rows that they leave in the first of the tables."""
    engine = choose_engine(Settings(), database.reader_url)
    with closing(engine(SandboxConfig(datetime.now(UTC), database="db"))) as sandbox:
        tables = sandbox.load([raw("parent"), raw("child")])
        sandbox.seal()

        def migrate(script, *names):
            statements = [Statement(sql, "m.sql", 1) for sql in script.split(";")]
            return sandbox.fetch(sandbox.migrate(statements, tables, list(map(raw, names)))[raw(names[0])], 9)

        yield migrate


def test_a_generated_column_follows_the_column_beneath_it(migrate):
    assert migrate("UPDATE db.raw.parent SET n = n + 10", "parent") == [(1, 25, 2), (2, 35, 3)]


def test_a_delete_that_removes_the_children_too_is_measured(migrate):
    script = "DELETE FROM db.raw.child WHERE parent = 1; DELETE FROM db.raw.parent WHERE id = 1"
    assert migrate(script, "child", "parent") == [(2,)]


def test_a_value_that_the_server_quotes_can_be_withheld(reader):
    with pytest.raises(CourtError, match="hush") as raised:
        reader.columns(raw("amounts"))
    assert "hush" not in error_words(raised.value, values=False)


def test_a_table_that_the_role_may_not_read_is_named(reader):
    with pytest.raises(CourtError, match=r"raw\.closed can't be read: permission denied.*SELECT"):
        rows(reader, "closed")


@pytest.mark.parametrize("mangled", ["wrong-secret", "wrong-secret%zz"])
def test_a_failed_login_never_shows_the_password(database, open_reader, mangled):
    with pytest.raises(CourtError, match="Postgres can't be reached") as raised:
        open_reader(database.reader_url.replace("only-select%401", mangled))
    assert "wrong-secret" not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(("sql", "expected"), [case[1:] for case in CASES if case[0] == "postgres"])
def test_postgres_itself_gives_the_results_that_transpiled_queries_are_held_to(database, sql, expected):
    values = [float(v) if isinstance(v, Decimal) else v for (v,) in database.run(sql)]
    assert values == pytest.approx(expected)


@pytest.mark.parametrize("sql", [sql for dialect, sql in FAILING if dialect == "postgres"] + MISMATCHED)
def test_postgres_itself_fails_where_transpiled_queries_must(database, sql):
    from psycopg2 import DatabaseError

    with pytest.raises(DatabaseError, match=r"division by zero|operator does not exist|cannot be matched"):
        database.run(sql)
