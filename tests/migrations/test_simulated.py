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


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        (None, "ALTER TABLE payments ADD made_at timestamptz DEFAULT now();"
               "ALTER TABLE payments ADD token uuid DEFAULT gen_random_uuid()"),
        ("postgres", "ALTER TABLE payments ADD a timestamp(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,"
                     "ADD b timestamp DEFAULT timezone('utc', now()), ADD c uuid DEFAULT uuid_generate_v4(),"
                     "ADD d timestamptz NOT NULL DEFAULT clock_timestamp(), ADD e jsonb DEFAULT '{}'::jsonb,"
                     "ADD f tsvector GENERATED ALWAYS AS (to_tsvector('english', status::text)) STORED,"
                     "ADD g text NOT NULL DEFAULT encode(gen_random_bytes(8), 'hex'), ADD h citext;"
                     "CREATE FUNCTION twice(n int) RETURNS int LANGUAGE sql AS 'SELECT n * 2';"
                     "DROP FUNCTION IF EXISTS old(int, text)"),
        ("mysql", "ALTER TABLE payments ADD a datetime(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) "
                  "ON UPDATE CURRENT_TIMESTAMP(6), ADD b char(36) DEFAULT (uuid())"),
        ("tsql", "ALTER TABLE payments ADD a datetime2 NOT NULL DEFAULT getutcdate(), "
                 "b uniqueidentifier DEFAULT newid()"),
    ],
)  # fmt: skip
def test_routine_work_passes_quietly(project, dialect, sql):
    measured = simulate(project, sql, dialect=dialect)
    assert (measured.verdict, measured.blind_spots, measured.cautions) == ("safe", (), ())


def test_a_view_is_read_as_the_migration_has_left_its_table(project):
    run_sql(project, "CREATE TABLE raw.flags AS SELECT 1 AS id, false AS stale;"
                     "CREATE VIEW raw.inner_ids AS SELECT id FROM raw.flags WHERE stale;"
                     "CREATE VIEW raw.stale_ids AS FROM raw.inner_ids")  # fmt: skip
    sql = "UPDATE flags SET stale = true; DELETE FROM payments WHERE id IN (SELECT id FROM stale_ids)"
    assert simulate(project, sql).verdict == "silent"


def test_a_stored_macro_that_reads_a_written_table_is_not_safe(tmp_path):
    source = (
        "CREATE TABLE raw.sales AS SELECT 1 AS n; CREATE TABLE raw.rates AS SELECT 2 AS rate;"
        "CREATE MACRO converted(n) AS n * (SELECT max(rate) FROM raw.rates)"
    )
    root = make_project(
        tmp_path, source, {"total": "select converted(n) as n from {{ source('raw', 'sales') }}"}
    )
    assert simulate(root, "UPDATE rates SET rate = 200").verdict == "inconclusive"


def test_a_new_label_moves_a_report_where_the_column_lands_as_text(project):
    run_sql(project, "ALTER TABLE raw.payments ALTER status TYPE text")
    measured = simulate(project, "ALTER TYPE payment_status ADD VALUE 'disputed'", dialect="postgres")
    (what_if,) = measured.what_ifs
    assert what_if.outcomes["revenue"].status == "changed"
    assert [(caution.kind, caution.reports) for caution in measured.cautions] == [("new-value", ("revenue",))]


def test_a_decimal_that_becomes_an_integer_is_a_caution_while_its_values_are_whole(project):
    run_sql(project, "ALTER TABLE raw.payments ALTER cents TYPE decimal(12, 2)")
    measured = simulate(project, "ALTER TABLE payments ALTER cents TYPE integer")
    assert [(caution.kind, caution.reports) for caution in measured.cautions] == [
        ("narrowed-type", ("revenue",))
    ]


def test_a_migration_that_times_out_names_the_setting(project):
    sql = "UPDATE payments SET cents = (SELECT max(hash(range)) % 9 FROM range(1000000000000))"
    with pytest.raises(MigrationError, match="Raise query_seconds"):
        simulate(project, sql, query_seconds=0.5)


def test_a_sandbox_that_is_used_again_draws_the_same_numbers(project):
    run_sql(project, "CREATE SEQUENCE s; CREATE TABLE raw.log AS SELECT 0 AS n;"
                     "ALTER TABLE raw.log ALTER n SET DEFAULT nextval('s')")  # fmt: skip
    simulator = simulator_for(project, dialect="postgres")
    sql = "INSERT INTO log DEFAULT VALUES; ALTER TABLE log ADD m serial"
    change = simulator.read(write_migration(project, sql))
    with simulator.reusing_sandbox():
        rows = [simulator.probe("raw.log", lambda name: f"FROM {name}", [change]) for _ in range(2)]
    assert rows == [[(0, 1), (1, 2)]] * 2


def test_a_changed_default_is_safe_and_names_its_readers(project):
    measured = simulate(project, "ALTER TABLE payments ALTER status SET DEFAULT 'void'")
    (caution,) = measured.cautions
    assert (measured.verdict, caution.kind, caution.reports) == ("safe", "default", ("revenue",))
    assert "'void'" in caution.message
