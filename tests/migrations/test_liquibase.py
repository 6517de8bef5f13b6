import hashlib

import pytest

from contract_court.migrations.folder import discover
from contract_court.migrations.history import read_history
from contract_court.migrations.liquibase import conditional_changesets
from contract_court.migrations.read import read_change
from contract_court.sql.relations import Relation
from tests.support.migrations import write

HEAD = "--liquibase formatted sql"
PAYMENTS = Relation("shop", "raw", "payments")


def ran(id, filename="db/log.sql", **more):
    return {"id": id, "author": "a", "filename": filename, "exectype": "EXECUTED", **more}


def to_run(folder, text, *rows):
    """The statements that the next update would run."""
    write(folder, {"log.sql": text})
    history = read_history(discover(folder), None, {"databasechangelog": rows})
    return [each.text for path in history.pending for each in history.remaining(read_change(path)).up]


def test_a_logical_file_path_is_the_name_in_the_table(tmp_path):
    text = f"{HEAD} logicalFilePath:old/a.sql\n--changeset a:1\nSELECT 1\n"
    text += "--changeset a:2 logicalFilePath:other\nSELECT 2"
    assert to_run(tmp_path, text, ran("1", "old/a.sql"), ran("2", "old/a.sql")) == ["SELECT 2"]
    assert to_run(tmp_path, text, ran("1", "old/a.sql"), ran("2", "other")) == []
    assert to_run(tmp_path, text, ran("1"), ran("2", "other")) == ["SELECT 1"]


def test_a_changeset_that_always_runs_is_never_applied(tmp_path):
    text = f"{HEAD}\n--changeset a:1\nSELECT 1\n--changeset a:2 runAlways:true\nSELECT 2"
    assert to_run(tmp_path, text, ran("1"), ran("2")) == ["SELECT 2"]


def test_run_on_change_goes_by_the_checksum(tmp_path):
    inner = hashlib.md5(b"SELECT1;").hexdigest()
    row = ran("1", md5sum="9:" + hashlib.md5(f"9:{inner}:".encode()).hexdigest())
    text = f"{HEAD}\n--changeset a:1 runOnChange:true\n--comment: one\nSELECT  1;\n--rollback SELECT 0;\n"
    assert to_run(tmp_path, text, row) == []
    assert to_run(tmp_path, text.replace("  1;", " 2;"), row) == ["SELECT 2"]
    assert to_run(tmp_path, text, ran("1", md5sum="8:abc")) == ["SELECT  1"]
    assert to_run(tmp_path, text, ran("1", md5sum=None)) == []


def test_what_liquibase_ignores_is_not_run(tmp_path):
    text = (
        f"{HEAD}\n--changeset a:1 ignore:true\nSELECT 1;\n--changeset a:2\n--ignoreLines:1\nSELECT 2;\n"
        "SELECT 3;\n--ignoreLines:start\nSELECT 4;\n--ignoreLines:end\nSELECT 5;"
    )
    assert to_run(tmp_path, text) == ["SELECT 3", "SELECT 5"]
    assert [each.line for each in read_change(tmp_path / "log.sql").up] == [7, 11]
    assert to_run(tmp_path, text, ran("2")) == []


def test_a_file_that_a_changelog_runs_is_applied_with_its_changeset(tmp_path):
    sets = "".join(f'<changeSet id="{n}" author="a"><sqlFile path="sql/{n}.sql"/></changeSet>' for n in "12")
    log = f"<databaseChangeLog>{sets}</databaseChangeLog>"
    write(tmp_path, {"log.xml": log, "sql/1.sql": "", "sql/2.sql": "", "3.sql": ""})
    rows = [ran("1", "log.xml"), {"id": "raw", "author": "includeAll", "filename": "3.sql"}]
    history = read_history(discover(tmp_path), None, {"databasechangelog": rows})
    assert [path.name for path in history.pending] == ["2.sql", "log.xml"]


@pytest.mark.parametrize(
    ("first", "condition", "second", "is_blind"),
    [
        ("UPDATE payments SET c = c * 100", " context:test", "UPDATE payments SET c = c / 100", True),
        ("DROP TABLE payments", "\n--preconditions onFail:MARK_RAN", "CREATE VIEW payments AS FROM p", True),
        ("DROP TABLE payments", "\n--preconditions onFail:HALT", "CREATE VIEW payments AS FROM p", False),
        ("UPDATE payments SET c = 1", " dbms:mysql", "ALTER TABLE payments ADD note TEXT", False),
        ("UPDATE orders SET c = 1", " labels:x", "UPDATE payments SET c = 1", False),
    ],
)
def test_a_changeset_that_may_be_skipped_cannot_hide_another(tmp_path, first, condition, second, is_blind):
    text = f"{HEAD}\n--changeset a:1\n{first};\n--changeset a:2{condition}\n{second};"
    (path,) = write(tmp_path, {"log.sql": text})
    spots = list(conditional_changesets(read_change(path), [PAYMENTS]))
    assert [spot.tables for spot in spots] == ([{PAYMENTS}] if is_blind else [])
