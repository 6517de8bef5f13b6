from datetime import UTC, date, datetime

import pytest

from contract_court.errors import CourtError
from contract_court.migrations.folder import discover
from contract_court.migrations.history import read_history
from contract_court.migrations.read import read_change
from tests.support.migrations import migrate, write

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
DAY = date(2026, 3, 1)
NUMBERED = ["001_a.sql", "002_b.sql", "010_c.sql"]


def history(folder, files, through=None, **tables):
    write(folder, files if isinstance(files, dict) else dict.fromkeys(files, "SELECT 1;"))
    return read_history(discover(folder), through, tables)


def pending(found):
    return [path.name for path in found.pending]


def flyway(*rows):
    return [
        {"installed_rank": rank, "type": "SQL", "success": True, "installed_on": NOON, **row}
        for rank, row in reversed(list(enumerate(rows, 8)))
    ]


def test_without_a_history_everything_is_pending(tmp_path):
    assert pending(history(tmp_path, NUMBERED)) == NUMBERED


@pytest.mark.parametrize("through", ["002_b", "002_b.sql", "migrations/002_b.sql", "002", "2"])
def test_applied_through_takes_a_name_a_file_or_a_version(tmp_path, through):
    found = history(tmp_path, NUMBERED, through)
    assert (pending(found), found.applied) == (["010_c.sql"], {"001_a": None, "002_b": None})


def test_an_unknown_applied_through_is_an_error(tmp_path):
    with pytest.raises(CourtError, match="Did you mean 002_b"):
        history(tmp_path, NUMBERED, "002_bb")


def test_flyway_counts_a_baseline_but_not_failed_or_undone_versions(tmp_path):
    files = ["V1__a.sql", "V1_2__b.sql", "V1.10__c.sql", "V2__d.sql", "V3__e.sql", "V4__f.sql"]
    rows = flyway(
        {"version": "1.2", "type": "BASELINE"},
        {"version": "2"},
        {"version": "3"},
        {"version": "3", "type": "UNDO_SQL"},
        {"version": "4", "success": False},
    )
    found = history(tmp_path, files, flyway_schema_history=rows)
    assert pending(found) == ["V1.10__c.sql", "V3__e.sql", "V4__f.sql"]
    assert found.applied == {"V1__a": None, "V1_2__b": None, "V2__d": DAY}


def test_a_repeatable_is_pending_again_once_it_is_edited(tmp_path):
    # 0xCBF43926, the published check value of CRC-32 for "123456789", as a signed number.
    rows = flyway({"version": None, "script": "R__v.sql", "checksum": -873187034})
    assert pending(history(tmp_path, {"R__v.sql": "1234\r\n56789\n"}, flyway_schema_history=rows)) == []
    assert pending(history(tmp_path, {"R__v.sql": "1234"}, flyway_schema_history=rows)) == ["R__v.sql"]


def test_dbmate_lists_every_version(tmp_path):
    rows = [{"version": "001"}, {"version": "010"}]
    assert pending(history(tmp_path, NUMBERED, schema_migrations=rows)) == ["002_b.sql"]


def test_golang_migrate_keeps_only_the_latest_version(tmp_path):
    files = ["1_a.up.sql", "2_b.up.sql", "10_c.up.sql"]
    assert pending(history(tmp_path, files, schema_migrations=[{"version": 2, "dirty": False}])) == files[2:]
    dirty = [{"version": 2, "dirty": True}]
    with pytest.raises(CourtError, match="version 2 failed part way"):
        history(tmp_path, files, schema_migrations=dirty)
    assert pending(history(tmp_path, files, "1", schema_migrations=dirty)) == files[1:]


def test_goose_goes_by_the_last_row_of_each_version(tmp_path):
    states = [(0, True), (1, True), (2, True), (2, False)]
    rows = [
        {"id": row, "version_id": version, "is_applied": applied, "tstamp": "2026-03-01 12:00:00"}
        for row, (version, applied) in enumerate(states, 7)
    ]
    assert history(tmp_path, NUMBERED, goose_db_version=rows[::-1]).applied == {"001_a": DAY}


def test_prisma_counts_only_what_finished_and_was_not_rolled_back(tmp_path):
    rows = [
        {"migration_name": "1_a", "finished_at": NOON, "rolled_back_at": None},
        {"migration_name": "2_b", "finished_at": NOON, "rolled_back_at": NOON},
        {"migration_name": "3_c", "finished_at": None, "rolled_back_at": None},
    ]
    files = [f"{row['migration_name']}/migration.sql" for row in rows]
    assert history(tmp_path, files, _prisma_migrations=rows).applied == {"1_a": DAY}


def test_alembic_has_applied_its_heads_and_their_ancestors(tmp_path):
    chain = {"c": None, "b": "c", "a": "b", "side": "c"}
    files = {f"{id}_x.py": f"revision = {id!r}\ndown_revision = {parent!r}" for id, parent in chain.items()}
    assert set(history(tmp_path, files, alembic_version=[{"version_num": "b"}]).applied) == {"c_x", "b_x"}
    assert set(history(tmp_path, files, "c").applied) == {"c_x"}
    with pytest.raises(CourtError, match="alembic_version is at zz"):
        history(tmp_path, files, alembic_version=[{"version_num": "zz"}])


def test_a_liquibase_changeset_that_has_run_is_not_run_again(tmp_path):
    files = {
        "log.sql": "--changeset billing:1\nUPDATE payments SET cents = cents * 100;\n"
        "--changeset billing:2\nUPDATE payments SET cents = cents + 1;"
    }
    first = {"id": "1", "author": "billing", "filename": "db/log.sql", "dateexecuted": NOON}
    found = history(tmp_path, files, databasechangelog=[first, {**first, "id": "2", "exectype": "FAILED"}])
    (path,) = found.pending
    assert migrate(found.remaining(read_change(path))).values("cents") == [2000, 251, -749]
    assert history(tmp_path, files, databasechangelog=[first, {**first, "id": "2"}]).applied == {"log": DAY}


def test_diesel_goes_by_the_folders_date_without_dashes(tmp_path):
    folders = ["00000000000000_diesel_initial_setup", "2026-01-31-120000-0000_a", "2026-02-01-090000_b"]
    files = [f"{folder}/{name}.sql" for folder in folders for name in ("up", "down")]
    rows = [{"version": version, "run_on": NOON} for version in ("00000000000000", "202601311200000000")]
    found = history(tmp_path, files, **{"__diesel_schema_migrations": rows})
    assert found.applied == dict.fromkeys(folders[:2], DAY)
    assert found.pending == (tmp_path / folders[2] / "up.sql",)


def test_sqlx_lists_the_versions_that_succeeded(tmp_path):
    files = ["1_a.up.sql", "1_a.down.sql", "2_b.up.sql", "3_c.sql", "4_d.sql"]
    rows = [{"version": version, "success": version < 4, "installed_on": NOON} for version in (2, 3, 4)]
    assert pending(history(tmp_path, files, _sqlx_migrations=rows)) == ["1_a.up.sql", "4_d.sql"]


@pytest.mark.parametrize("auth", [[], [{"version": "20270101000000"}]])
def test_supabases_own_tables_are_passed_over(tmp_path, auth):
    tables = {"auth.schema_migrations": auth, "supabase_migrations.schema_migrations": [{"version": "001"}]}
    found = history(tmp_path, NUMBERED, **tables)
    assert (pending(found), found.basis) == (NUMBERED[1:], "supabase_migrations.schema_migrations")


def test_another_applications_alembic_version_is_passed_over(tmp_path):
    theirs = {"airflow.alembic_version": [{"version_num": "zz"}]}
    assert pending(history(tmp_path / "sql", NUMBERED, **theirs)) == NUMBERED
    files = {"a_x.py": "revision = 'a'", "b_x.py": "revision = 'b'\ndown_revision = 'a'"}
    ours = {"app.alembic_version": [{"version_num": "a"}]}
    assert pending(history(tmp_path / "py", files, **theirs, **ours)) == ["b_x.py"]


def test_a_flyway_row_for_another_script_applies_nothing(tmp_path):
    files = ["V1__start.sql", "V2__drop.sql"]
    first = {"version": "1", "script": "V1__start.sql"}
    theirs = {"billing.flyway_schema_history": flyway(first, {"version": "2", "script": "V2__fees.sql"})}
    assert pending(history(tmp_path, files, **theirs)) == files[1:]
    found = history(tmp_path, files, **theirs, **{"raw.flyway_schema_history": flyway(first)})
    assert (pending(found), found.basis) == (files[1:], "raw.flyway_schema_history")
    repaired = flyway(first, {"version": "2", "script": "V2__old_name.sql", "description": "drop"})
    assert pending(history(tmp_path, files, flyway_schema_history=repaired)) == []


def test_a_table_of_another_tool_applies_nothing(tmp_path):
    files = ["V1__a.sql", "V2__b.sql"]
    assert pending(history(tmp_path, files, schema_migrations=[{"version": 1}, {"version": 2}])) == files


@pytest.mark.parametrize("ours", [[{"version": 1, "dirty": False}], []])
def test_the_table_that_is_further_on_does_not_win_a_tie(tmp_path, ours):
    files = ["1_a.up.sql", "2_b.up.sql"]
    tables = {"a.schema_migrations": ours, "b.schema_migrations": [{"version": 2, "dirty": False}]}
    with pytest.raises(CourtError, match=r"a\.schema_migrations and b\.schema_migrations.*history_table"):
        history(tmp_path, files, **tables)


def test_tables_that_agree_are_no_tie(tmp_path):
    tables = {f"{tenant}.schema_migrations": [{"version": "001"}] for tenant in "ab"}
    assert pending(history(tmp_path, NUMBERED, **tables)) == NUMBERED[1:]


def test_a_latest_version_that_no_file_has_does_not_cover_the_folder(tmp_path):
    with pytest.raises(CourtError, match=r"is at 20260101.*history_table"):
        history(tmp_path, ["1_a.up.sql"], schema_migrations=[{"version": 20260101, "dirty": False}])


def test_a_table_that_has_counted_past_the_last_file_does_not_cover_the_folder(tmp_path):
    rows = [{"version": number} for number in range(1, 12)]
    with pytest.raises(CourtError, match=r"is at 11, .*history_table"):
        history(tmp_path / "counted", NUMBERED, schema_migrations=rows)
    rows = [{"version": "20260101120000"}, {"version": "20260301120000"}]
    files = ["20260101120000_a.sql", "20260201120000_b.sql"]
    assert pending(history(tmp_path / "dated", files, schema_migrations=rows)) == files[1:]
