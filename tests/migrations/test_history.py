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
