"""Damaged files give a CourtError, and never any other exception."""

import os
import random
import re
from contextlib import suppress

import pytest

from contract_court.errors import CourtError
from contract_court.migrations.dialects import DIALECTS
from contract_court.migrations.folder import discover
from contract_court.migrations.history import HISTORY_TABLES, read_history
from contract_court.migrations.read import read_change
from contract_court.migrations.translation.namespace import SourceSchema
from contract_court.migrations.translation.script import translate_changes
from contract_court.sql.relations import Column
from tests.support.migrations import CUSTOMERS, HOME, PAYMENTS, migrate, write

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "600"))
COLUMNS = [Column("id", "INTEGER"), Column("cents", "BIGINT"), Column("status", "ENUM('paid', 'void')")]

SQL = [
    "-- migrate:up\nALTER TABLE payments RENAME cents TO a, ADD b numeric(9, "
    "2) DEFAULT 1 NOT NULL;\n-- migrate:down",
    "ALTER TABLE raw.payments ALTER COLUMN cents TYPE varchar(3) USING (cents / 100.0)::int, "
    "DROP COLUMN status",
    "ALTER TABLE `payments` CHANGE cents a INT UNSIGNED AFTER id, MODIFY status ENUM('paid', 'held') FIRST",
    "ALTER TABLE payments ADD CONSTRAINT f FOREIGN KEY (id) REFERENCES customers (id) ON DELETE CASCADE;"
    "DELETE FROM customers c USING payments p WHERE c.id = p.id",
    "ALTER TABLE payments DROP CONSTRAINT c, ADD CHECK (status IN ('a', 'b')), "
    "ADD g int GENERATED ALWAYS AS (id * 2)",
    "UPDATE payments p JOIN customers c ON c.id = p.id SET p.cents = p.cents / c.id, id = DEFAULT LIMIT 1",
    "WITH n AS (SELECT 1 AS id) UPDATE payments SET (id, cents) = (1, round(cents / 2, 1)) "
    "FROM n WHERE id IS NULL",
    "INSERT INTO payments AS p (id, cents) VALUES (1, 2) ON CONFLICT (id) DO UPDATE "
    "SET cents = excluded.cents",
    "MERGE INTO payments p USING customers c ON c.id = p.id WHEN MATCHED THEN UPDATE SET cents = 1",
    "CREATE TABLE n (id serial PRIMARY KEY, z int[]); INSERT INTO n SELECT id, cents FROM payments; "
    "ALTER TABLE n SWAP WITH payments; DROP TABLE IF EXISTS n",
    "CREATE OR REPLACE VIEW v (a) AS SELECT * EXCLUDE (id) REPLACE (1 AS cents) RENAME (status AS "
    "s) FROM payments",
    "CREATE TYPE s AS ENUM ('a'); ALTER TYPE status ADD VALUE 'x' AFTER 'paid'; CREATE SEQUENCE q START 5",
    "--changeset a:1 endDelimiter:/\nSET search_path TO raw; "
    "TRUNCATE payments /\n--rollback SELECT $x$ ${y} $x$",
    "EXEC sp_rename 'raw.payments.cents', 'a', 'COLUMN'\nGO\nSELECT id INTO n FROM payments /* c */",
]  # fmt: skip
PYTHON = """
from alembic import op
import sqlalchemy as sa
revision = "b"
def upgrade():
    t = op.create_table("n", sa.Column("id", sa.Integer, sa.ForeignKey("customers.id"), primary_key=True))
    op.bulk_insert(t, [{"id": -1}])
    with op.batch_alter_table("payments", schema="raw") as batch:
        for old, new in [("cents", "a")]:
            batch.alter_column(old, new_column_name=f"{new}_2", type_=sa.Numeric(9, 2), server_default=None)
        batch.create_foreign_key(None, "customers", ["id"], ["id"])
        batch.create_index("i", ["id"], unique=True)
    sa.Enum("a", "b", name="e").create(op.get_bind())
    op.execute(sa.text("UPDATE payments " + "SET id = 1"))
"""


def pieces(text):
    return re.findall(r"\s*(?:'[^']*'|\"[^\"]*\"|\w+|\S)", text)


def damaged(text, vocabulary, chance):
    parts = pieces(text)
    for _ in range(chance.randint(1, 2)):
        at = chance.randrange(len(parts))
        parts[at : at + chance.choice([0, 1, 1, 2, 5])] = chance.choices(
            vocabulary, k=chance.choice([0, 1, 1])
        )
        parts = parts or [";"]
    return "".join(parts)


def survives(path, dialect):
    """Whether the file was bound. Any exception but a CourtError that names the file fails the test."""
    try:
        translate_changes(
            [read_change(path, dialect)], SourceSchema([PAYMENTS, CUSTOMERS], lambda _: COLUMNS, HOME)
        )
    except CourtError as error:
        assert str(error.file) == str(path)
        return False
    return True


@pytest.mark.slow
def test_damaged_sql(tmp_path):
    chance, vocabulary = random.Random(1), pieces(" ".join(SQL))
    outcomes = set()
    for _ in range(ROUNDS * 3):
        (path,) = write(tmp_path, {"x.sql": damaged(chance.choice(SQL), vocabulary, chance)})
        outcomes.add(survives(path, chance.choice([None, *DIALECTS])))
    assert outcomes == {True, False}


def test_damaged_python(tmp_path):
    chance = random.Random(2)
    values = [
        *re.findall(r'"\w+"', PYTHON),
        "None",
        "[]",
        "{}",
        "1",
        "b''",
        "op",
        "t",
        "sa.Text",
        "sa.Column()",
    ]
    outcomes = set()
    for _ in range(ROUNDS // 2):
        place = chance.choice(list(re.finditer(r'"[\w.]+"|\[[^][]*\]|sa\.\w+|\b(None|True|\d)\b', PYTHON)))
        swapped = PYTHON[: place.start()] + chance.choice(values) + PYTHON[place.end() :]
        text = swapped if chance.random() < 0.7 else damaged(PYTHON, pieces(PYTHON), chance)
        outcomes.add(survives(write(tmp_path, {"x.py": text})[0], None))
    assert outcomes == {True, False}


@pytest.mark.parametrize("table", HISTORY_TABLES)
def test_damaged_history_rows(tmp_path, table):
    chance = random.Random(3)
    write(tmp_path, {"V1__a.sql": "", "R__b.sql": "", "2_c/migration.sql": "'", "3_d.py": "revision = '1'"})
    keys = ["version", "version_id", "version_num", "type", "success", "id", "script", "filename", "dirty"]
    cells = [None, "", "1", 2, True, "R__b.sql", "migration.sql", "BASELINE", "9" * 5000, 1.5, b"\0"]
    paths = discover(tmp_path)
    for _ in range(ROUNDS // 20):
        rows = [{key: chance.choice(cells) for key in keys} for _ in range(chance.randrange(3))]
        with suppress(CourtError):
            history = read_history(paths, None, {table: rows})
            assert len(history.pending) + len(history.applied) == len(paths)


@pytest.mark.parametrize("seed", range(25))
def test_hints_hold_for_any_sequence_of_column_changes(seed):
    chance, names, statements = random.Random(seed), ["id", "cents", "customer_id"], []
    for _ in range(8):
        old, other = chance.choice(names), chance.choice(names)
        new = chance.choice([name for name in ("id", "cents", *"abcdefghij") if name not in names])
        steps = [
            (f"ALTER TABLE payments RENAME {old} TO {new}", {*names, new} - {old}),
            (f"ALTER TABLE payments ADD {new} BIGINT; UPDATE payments SET {new} = 2 * {old}", {*names, new}),
            (f"UPDATE payments SET {old} = {old} - {other} + 3 WHERE {other} > 1", names),
            (f"ALTER TABLE payments ALTER {old} TYPE BIGINT USING -{old} / 3", names),
            (f"ALTER TABLE payments DROP {old}", {*names} - {old}),
        ]
        statement, left = chance.choice(steps if len(names) > 1 else steps[:-1])
        statements.append(statement)
        names = sorted(left)
    result = migrate(";".join(statements), "postgres", "create table raw.before as from raw.payments")
    for hint in result.script.successors:
        assert hint.new in names
        # A derivation that grows too long is given up, never cut short.
        if hint.expression:
            assert result.values(hint.expression, "raw.before") == result.values(hint.new)
