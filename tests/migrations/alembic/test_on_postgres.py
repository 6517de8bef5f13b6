"""Without `migrate_command`, the SQL that is read from a revision is what Postgres rehearses."""

import pytest

from contract_court.migrations.read import read_change
from tests.migrations.alembic.test_revision import offline_sql, revision
from tests.support.postgres import new_database

pytestmark = pytest.mark.postgres

SOURCE = """
    drop schema public cascade; create schema public;
    create type tier as enum ('free', 'paid');
    create table customers (id int primary key);
    create table payments (id int primary key, status text, customer_id int, seen timestamptz);
    create index by_status on payments (status);
    insert into customers values (10); insert into payments values (1, 'paid', 10, null);
"""
CATALOG = """
    select attrelid::regclass::text, attname::text, format_type(atttypid, atttypmod) from pg_attribute
    join pg_class on oid = attrelid
    where relnamespace = 'public'::regnamespace and relname in ('payments', 'notes') and attnum > 0
    union all select 'enum', enumtypid::regtype::text, enumlabel::text from pg_enum
    union all select 'row', 'payments', payments::text from payments
    order by 1, 2, 3
"""
BODIES = {
    "types": """
        op.add_column(TABLE, sa.Column("made", sa.DateTime()))
        op.add_column(TABLE, sa.Column("opens", sa.Time(timezone=True)))
        op.add_column(TABLE, sa.Column("scan", sa.LargeBinary()))
        op.add_column(TABLE, sa.Column("twice", sa.Integer(), sa.Computed("id * 2", persisted=True)))
        op.alter_column(TABLE, "seen", type_=sa.TIMESTAMP())
    """,
    "indexes": """
        op.create_index(op.f("by_customer"), TABLE, ["customer_id"], unique=False)
        op.create_index("by_status", TABLE, ["status"], if_not_exists=True)
        op.create_index("by_status", TABLE, ["status"], unique=True, if_not_exists=True)
        op.create_table("notes", sa.Column("body", sa.Text(), index=True))
        op.drop_index("ix_notes_body", "notes")
        op.drop_index("by_customer", TABLE)
        op.drop_index("never_made", if_exists=True)
        op.drop_constraint("never_made", TABLE, if_exists=True)
    """,
    "enums": """
        mood = sa.Enum("good", "bad", name="mood")
        op.create_table("notes", sa.Column("first", mood), sa.Column("last", mood))
        op.add_column(TABLE, sa.Column("plan", sa.Enum("free", "paid", name="tier")))
        op.add_column(TABLE, sa.Column("size", sa.Enum("s", "xl", name="size", native_enum=False)))
        op.alter_column(TABLE, "status", type_=sa.Enum("free", "paid", name="tier"),
                        postgresql_using="status::tier")
    """,
    "a key that follows updates": """
        op.create_foreign_key("fk", TABLE, "customers", ["customer_id"], ["id"], onupdate="CASCADE")
        op.execute("UPDATE customers SET id = 11")
    """,
}


@pytest.fixture(scope="module")
def database():
    with new_database() as made:
        yield made


def outcome(database, path):
    database.run(SOURCE)
    for statement in read_change(path, "postgres").up:
        database.run(statement.on_postgres or statement.text)
    return database.run(CATALOG)


@pytest.mark.parametrize("story", BODIES)
def test_a_revision_leaves_what_alembics_own_sql_leaves(database, tmp_path, story):
    path = revision(tmp_path, BODIES[story])
    (tmp_path / "offline.sql").write_text(offline_sql(path).removeprefix("BEGIN;").removesuffix("COMMIT;"))
    assert outcome(database, path) == outcome(database, tmp_path / "offline.sql") != []


def test_creating_a_type_that_exists_and_dropping_one_that_does_not_are_no_errors(database, tmp_path):
    body = """
        sa.Enum("free", "paid", name="tier").create(op.get_bind(), checkfirst=True)
        sa.Enum("new", name="stage").create(op.get_bind())
        sa.Enum(name="never_made").drop(op.get_bind(), checkfirst=True)
    """
    labels = [row[2] for row in outcome(database, revision(tmp_path, body)) if row[0] == "enum"]
    assert labels == ["new", "free", "paid"]
