"""Alembic revisions are read from their syntax, and never run."""

import io
import textwrap

import pytest

from contract_court.errors import MigrationError
from contract_court.migrations.read import read_change
from tests.support.migrations import migrate, write

HEADER = '''"""Store dollars.

Revision ID: b2
"""
from alembic import op
import sqlalchemy as sa

revision: str = "b2"
down_revision = "a1"
TABLE = "payments"

def upgrade() -> None:
'''
FIRST_LINE = HEADER.count("\n") + 1

BODIES = {
    "rename and retype": """
        op.alter_column(TABLE, "cents", new_column_name="amount", existing_type=sa.Integer(), nullable=False,
                        type_=sa.Numeric(12, scale=2), postgresql_using="cents / 100.0", schema="raw")
    """,
    "add, backfill and drop": """
        op.add_column(TABLE, sa.Column("amount", sa.Float, server_default="0", nullable=False))
        op.execute(f"UPDATE {TABLE} SET amount = cents / {100}")
        op.alter_column(TABLE, "amount", server_default=None)
        op.drop_column(TABLE, "cents")
    """,
    "batch and loop": """
        with op.batch_alter_table(TABLE, schema="raw") as batch:
            for old, new in {"cents": "a", "status": "b"}.items():
                batch.alter_column(old, new_column_name=new)
            batch.add_column(sa.Column("live", sa.Boolean(), server_default=sa.true()))
            batch.create_unique_constraint(op.f("uq"), ["id"])
            batch.create_foreign_key("fk", "customers", ["customer_id"], ["id"], ondelete="CASCADE")
            batch.create_index("ix", ["a"])
        op.execute(sa.text("DELETE FROM customers"))
    """,
    "create, copy and swap": """
        table = op.create_table(
            "next",
            sa.Column("id", sa.Integer(), nullable=False),
            sa.Column("note", sa.String(length=9), sa.CheckConstraint("note <> ''"), unique=True),
            sa.Column("seen", sa.DateTime(timezone=True)),
            sa.PrimaryKeyConstraint("id"),
            schema="raw",
        )
        op.bulk_insert(table, [{"note": "it's"}, {"note": None}])
        op.drop_table(TABLE)
        op.rename_table("next", TABLE, schema="raw")
    """,
}


def revision(tmp_path, body, after=""):
    source = HEADER + textwrap.indent(textwrap.dedent(body).strip(), "    ") + "\n" + textwrap.dedent(after)
    return write(tmp_path, {"versions/b2_dollars.py": source})[0]


def offline_sql(path):
    """What the real Alembic writes for `upgrade --sql`, by running this test's own revision."""
    from alembic.migration import MigrationContext
    from alembic.operations import Operations

    output, names = io.StringIO(), {}
    options = {"as_sql": True, "output_buffer": output, "literal_binds": True}
    with Operations.context(MigrationContext.configure(dialect_name="postgresql", opts=options)):
        exec(path.read_text(), names)
        names["upgrade"]()
    return (
        "BEGIN;\nCREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL);\n"
        f"-- Running upgrade a1 -> b2\n{output.getvalue()}"
        "INSERT INTO alembic_version (version_num) VALUES ('b2') RETURNING "
        "alembic_version.version_num;\nCOMMIT;"
    )


@pytest.mark.parametrize("story", BODIES)
def test_a_revision_gives_what_alembics_own_sql_gives(tmp_path, story):
    def outcome(change):
        result = migrate(change)
        return result.types(), result.rows(), result.script.successors

    path = revision(tmp_path, BODIES[story])
    (sql,) = write(tmp_path, {"offline.sql": offline_sql(path)})
    assert outcome(read_change(path, "postgres")) == outcome(read_change(sql, "postgres"))
    assert outcome(read_change(path, "postgres"))[0] != migrate("SELECT 1").types()


def test_the_file_is_never_run(tmp_path):
    marker = tmp_path / "ran"
    path = revision(tmp_path, 'op.drop_column(TABLE, "cents")', f"open({str(marker)!r}, 'w').close()")
    assert "cents" not in migrate(read_change(path)).types()
    with pytest.raises(MigrationError, match="without running the file"):
        read_change(revision(tmp_path, f"open({str(marker)!r}, 'w').close()"))
    assert not marker.exists()


def test_the_downgrade_is_kept_apart(tmp_path):
    after = 'def downgrade():\n    op.alter_column(TABLE, "a", new_column_name="cents")'
    change = read_change(revision(tmp_path, 'op.alter_column(TABLE, "cents", new_column_name="a")', after))
    assert (change.name, change.version, change.comments) == ("b2_dollars", "b2", "Store dollars.")
    assert "a" in migrate(change).types()
    assert "cents" in migrate(change, source="alter table raw.payments rename cents to a", down=True).types()


def test_an_unreadable_downgrade_matters_only_to_a_replay(tmp_path):
    change = read_change(revision(tmp_path, "pass", "def downgrade():\n    raise NotImplementedError"))
    assert change.up == ()
    with pytest.raises(MigrationError, match=f"b2_dollars.py:{FIRST_LINE + 2}: This raise statement"):
        migrate(change, down=True)


def test_the_files_own_functions_and_its_connection_are_followed(tmp_path):
    after = """
        def scale(column, factor=10):
            connection = op.get_bind()
            connection.execute(sa.text("UPDATE payments SET " + column + f" = {column} * {factor}"))
    """
    path = revision(tmp_path, 'print("scaling")\nscale("id")\nscale("id", factor=2)', after)
    assert migrate(read_change(path)).values("id") == [20, 40, 60]


def test_a_postgres_option_sets_the_dialect(tmp_path):
    body = 'op.alter_column(TABLE, "cents", type_=sa.Numeric(9, 2), postgresql_using="cents / 100")'
    assert migrate(read_change(revision(tmp_path, body))).values("cents") == [19, 2, -7]


@pytest.mark.parametrize(
    "statement",
    [
        "if TABLE:\n    op.drop_table(TABLE)",
        "op.drop_table(unknown)",
        "op.drop_table(TABLE.upper())",
        "op.drop_table(TABLE, **options)",
        "op.drop_column(TABLE)",
        "op.run_async(upgrade)",
        "op._alter(TABLE, None, 'DROP id')",
        "op.execute(sa.table(TABLE).delete())",
        "op.execute(sa.delete(sa.table(TABLE)))",
        "op.alter_column(TABLE, 'id', name='x')",
        "op.add_column(TABLE, sa.Column('a', Money()))",
        "sa.orm.Session(bind=op.get_bind()).execute('DELETE FROM payments')",
        "rows = op.get_bind().execute('SELECT 1').fetchall()",
        "from app import backfill; backfill()",
        "for name in NAMES: op.drop_column(TABLE, name)",
        "upgrade()",
    ],
)
def test_what_is_not_certain_is_an_error_with_its_line(tmp_path, statement):
    path = revision(tmp_path, f"pass\n{statement}", "NAMES = []\nNAMES.append('id')")
    with pytest.raises(MigrationError, match=rf"b2_dollars\.py:{FIRST_LINE + 1}: .*without running the file"):
        read_change(path)


def test_a_fault_in_a_statement_points_at_the_python_line(tmp_path):
    with pytest.raises(
        MigrationError, match=rf"b2_dollars\.py:{FIRST_LINE + 1}: raw\.payments has no column x"
    ):
        migrate(read_change(revision(tmp_path, 'pass\nop.drop_column(TABLE, "x")')))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("op.drop_table(", "not valid Python"),
        ("a = 'x' \n" + "a = a + a\n" * 40, "expands past the size limit"),
        ("a = [1]\n" + "a = [*a, *a]\n" * 40, "expands past the size limit"),
        ("op.execute(" + "'a' + " * 5000 + "'a')", "nests too deeply"),
    ],
    ids=["syntax", "string", "list", "depth"],
)
def test_a_broken_or_explosive_file_is_refused(tmp_path, body, message):
    with pytest.raises(MigrationError, match=message):
        read_change(revision(tmp_path, body))


@pytest.mark.parametrize(
    ("call", "sql"),
    [
        (
            "op.alter_column('t', 'a', type_=sa.dialects.postgresql.TIMESTAMP(precision=0))",
            "TYPE DATETIME(0)",
        ),
        ("op.alter_column('t', 'a', type_=sa.dialects.mysql.DATETIME(fsp=6))", "TYPE DATETIME(6)"),
        ("op.alter_column('t', 'a', type_=sa.dialects.mysql.DOUBLE(precision=8, scale=2))", "DOUBLE(8, 2)"),
        ("op.alter_column('t', 'a', type_=sa.Numeric(scale=2))", "TYPE NUMERIC"),
        ("op.alter_column('t', 'a', type_=sa.Integer().with_variant(sa.BIGINT(), 'postgresql'))", "BIGINT"),
        ("op.alter_column('t', 'a', type_=sa.BigInteger().with_variant(sa.Integer(), 'sqlite'))", "BIGINT"),
        ("op.execute(sa.text('SELECT :s').bindparams(s='a'))", "SELECT 'a'"),
        (
            "op.get_bind().execute(sa.text('SELECT 1-:n, a::int, :s'), {'n': -1, 's': ':'})",
            "(-1), a::int, ':'",
        ),
    ],
)
def test_sizes_variants_and_bound_values_reach_the_sql(tmp_path, call, sql):
    [file] = write(tmp_path, {"b2.py": f"{HEADER}    {call}"})
    assert read_change(file, "postgres").up[0].text.endswith(sql)
