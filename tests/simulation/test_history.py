import pytest

from contract_court.errors import CourtError
from contract_court.migrations.folder import discover
from contract_court.simulation.history import read_source_history
from tests.support.postgres import new_database
from tests.support.projects import make_project, run_sql, simulator_for, write_migration

SOURCE = """
CREATE TABLE raw.sales AS SELECT 1 AS cents;
CREATE TABLE raw.migrations AS SELECT 'stork' AS bird;
CREATE TABLE raw.schema_migrations AS SELECT 1 AS version, false AS _fivetran_deleted UNION SELECT 2, true;
CREATE SCHEMA billing;
"""


@pytest.fixture
def project(tmp_path):
    make_project(tmp_path, SOURCE, {"revenue": "select sum(cents) as c from {{ source('raw', 'sales') }}"})
    for name in ("1_a", "2_b"):
        write_migration(tmp_path, "SELECT 1", name)
    return tmp_path


def applied(project, **flags):
    simulator = simulator_for(project, **flags)
    with simulator.open_sandbox() as (runner, source):
        return list(
            read_source_history(runner, source, discover(project / "migrations"), simulator.settings).applied
        )


def test_a_row_that_the_loader_marks_as_deleted_is_not_applied(project):
    assert applied(project) == ["1_a"]


def test_history_table_settles_a_tie(project):
    run_sql(project, "CREATE TABLE billing.schema_migrations AS FROM (VALUES (1), (2)) v(version)")
    with pytest.raises(CourtError, match="Set history_table"):
        applied(project)
    assert applied(project, history_table="RAW.schema_migrations") == ["1_a"]
    assert applied(project, history_table="none") == []
    with pytest.raises(CourtError, match="has 2 such tables"):
        applied(project, history_table="schema_migrations")


def test_a_table_with_a_name_of_its_own_is_known_by_its_columns(project):
    run_sql(project, "CREATE TABLE billing.deploys AS SELECT 2 AS version_id, true AS is_applied")
    assert applied(project, history_table="billing.deploys") == ["2_b"]
    with pytest.raises(CourtError, match="not those of a known migration tool"):
        applied(project, history_table="raw.sales")
    with pytest.raises(CourtError, match=r"no such tables.*raw\.schema_migrations"):
        applied(project, history_table="raw.schema_migration")


def test_an_unreadable_table_of_another_service_is_passed_over(project):
    run_sql(
        project,
        "CREATE SCHEMA auth; CREATE TABLE gone (version INT);"
        "CREATE VIEW auth.schema_migrations AS FROM gone; DROP TABLE gone",
    )
    assert applied(project) == ["1_a"]
    with pytest.raises(CourtError, match="cannot be read"):
        applied(project, history_table="auth.schema_migrations")


@pytest.mark.postgres
def test_a_table_that_the_postgres_role_may_not_read_is_passed_over(project):
    with new_database() as database:
        database.run(
            "CREATE SCHEMA raw; CREATE TABLE raw.sales AS SELECT 1 AS cents;"
            "CREATE TABLE raw.schema_migrations AS SELECT '1'::text AS version;"
            "CREATE SCHEMA auth; CREATE TABLE auth.schema_migrations AS SELECT '2'::text AS version"
        )
        database.grant_select("raw")
        assert applied(project, source=database.reader_url) == ["1_a"]


def with_first_file(project, sql):
    """`raw.schema_migrations` lists version 1, and `raw.sales` has the one column `cents`."""
    write_migration(project, sql, "1_a")
    return project


@pytest.mark.parametrize(
    ("sql", "missing"),
    [
        ("alter table raw.sales rename column cents to amount", "renames raw.sales.cents, which still has"),
        ('ALTER TABLE "sales"\n  DROP COLUMN IF EXISTS "cents"', "drops sales.cents, which is still there"),
        ("alter table sales add dollars numeric(9, 2); update sales set dollars = 1", "adds sales.dollars"),
        ("drop table if exists raw.sales", "drops raw.sales, which is still there"),
    ],
)
def test_a_table_of_bare_numbers_is_not_believed_against_the_source(project, sql, missing):
    with pytest.raises(CourtError, match=f"1_a.sql {missing}"):
        applied(with_first_file(project, sql))
    assert applied(project, history_table="raw.schema_migrations") == ["1_a"]


@pytest.mark.parametrize(
    "sql",
    [
        "alter table raw.sales rename amount to cents",
        "alter table raw.sales add cents int, drop old, add constraint positive check (cents > 0)",
        "alter table raw.sales drop cents, add cents int",
        "alter table sales add n int; alter table sales drop cents; alter table sales rename n to cents",
        "drop table raw.sales; create table raw.sales (cents int)",
        "alter table raw.sales add old int; alter table sales rename to s; alter table t rename to sales",
        "alter table raw.sales alter cents drop not null, alter cents drop default",
        "alter table raw.not_replicated add note text",
        "alter table raw.schema_migrations drop column version",
    ],
)
def test_a_source_that_the_files_could_have_left_confirms_the_table(project, sql):
    assert applied(with_first_file(project, sql)) == ["1_a"]


def test_a_table_of_bare_numbers_is_not_believed_for_files_that_only_rewrite_rows(project):
    with pytest.raises(CourtError, match="only write rows"):
        applied(with_first_file(project, "update raw.sales set cents = cents / 100"))
    assert applied(project, history_table="raw.schema_migrations") == ["1_a"]
