"""Migration files through the whole simulation."""

import pytest

from contract_court.errors import CourtError, MigrationError
from tests.support.projects import make_project, run_sql, simulate, simulator_for, write_migration

SOURCE = """
CREATE TYPE payment_state AS ENUM ('paid', 'void');
CREATE TABLE raw.payments AS
SELECT range::INT AS id, (range * 100 + 99)::INT AS cents, 'paid'::payment_state AS status FROM range(200);
"""
MODELS = {"revenue": "select sum(cents) as total from {{ source('raw', 'payments') }} where status = 'paid'"}
RESCALE = "UPDATE payments SET cents = cents / 100;"
ALEMBIC = """
from alembic import op
revision = "a"
def upgrade():
    op.alter_column("payments", "cents", new_column_name="amount")
def downgrade():
    op.alter_column("payments", "amount", new_column_name="cents")
"""


@pytest.fixture
def project(tmp_path):
    return make_project(tmp_path, SOURCE, MODELS)


@pytest.mark.parametrize(
    ("dialect", "sql", "verdict"),
    [
        (None, "-- migrate:up\nUPDATE payments SET cents = -cents;\n"
               "-- migrate:down\nUPDATE payments SET cents = -cents;", "silent"),
        (None, "-- AlterTable\nALTER TABLE payments DROP COLUMN cents, ADD COLUMN amount INTEGER;", "silent"),
        (None, "ALTER TABLE payments ADD a INT; UPDATE payments SET a = cents;"
               "ALTER TABLE payments DROP cents", "breaks"),
        (None, "ALTER TABLE `payments` MODIFY cents BIGINT NOT NULL FIRST, ADD UNIQUE KEY k (id)", "safe"),
        ("snowflake", "CREATE TABLE n AS SELECT id, cents / 100 AS amount, status FROM payments;"
                      "ALTER TABLE n SWAP WITH payments", "silent"),
        ("postgres", "CREATE TABLE log (id serial PRIMARY KEY, note text); "
                     "INSERT INTO log (note) VALUES ('a');"
                     "ALTER TABLE payments RENAME TO n; CREATE VIEW payments AS SELECT * FROM n", "safe"),
    ],
)  # fmt: skip
def test_verdicts(project, dialect, sql, verdict):
    assert simulate(project, sql, dialect=dialect).verdict.value == verdict


def test_an_alembic_revision_is_measured(project):
    path = write_migration(project, "").with_name("a_rename.py")
    path.write_text(ALEMBIC)
    simulator = simulator_for(project)
    assert simulator.measure(simulator.read(path)).verdict.value == "breaks"


def test_an_applied_rescale_is_not_divided_twice(project):
    applied = write_migration(project, RESCALE, "V1__dollars")
    later = write_migration(project, "ALTER TABLE payments ADD note TEXT", "V2__note")
    run_sql(project, "CREATE TABLE flyway_schema_history AS SELECT '1' AS version, true AS success")
    simulator = simulator_for(project)
    assert simulator.history().pending == (later,)
    assert simulator.measure(simulator.read(later)).verdict.value == "safe"
    with pytest.raises(CourtError, match="already been applied"):
        simulator.measure(simulator.read(applied))


def test_a_new_enum_value_is_tried_as_a_what_if(project):
    measurement = simulate(project, "ALTER TYPE payment_state ADD VALUE 'disputed'")
    (what_if,) = measurement.what_ifs
    assert what_if.value == "disputed"
    assert [outcome.status.value for outcome in what_if.outcomes.values()] == ["changed"]


def test_a_constraint_that_the_rows_break_stops_the_simulation(project):
    with pytest.raises(MigrationError, match=r"001_change\.sql:2: .*duplicates"):
        simulate(project, "BEGIN;\nCREATE UNIQUE INDEX i ON payments (status);")
