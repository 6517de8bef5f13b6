import re

import pytest

from contract_court.errors import CourtError
from contract_court.migrations.folder import change_name, detect_tool, discover, find_folder
from tests.support.migrations import write


def revision(name, parent):
    return f"revision = {name!r}\ndown_revision: str | None = {parent!r}\n"


@pytest.mark.parametrize(
    ("tool", "ordered", "ignored", "text"),
    [
        (
            "flyway",
            ["V1__a.sql", "V1_2__b.sql", "old/V1.9__c.sql", "V1.10__d.sql", "V10__e.sql", "R__views.sql"],
            ["U1_2__b.sql", "afterMigrate.sql", "B5__start.sql", "README.md", ".hidden/V3__x.sql"],
            "",
        ),
        ("golang-migrate", ["2_b.up.sql", "10_a.up.sql"], ["2_b.down.sql"], ""),
        ("dbmate", ["20260101120000_b.sql", "20260201120000_a.sql"], ["x.sql~"], "-- migrate:up"),
        ("goose", ["00002_b.sql", "00010_a.SQL"], ["main.go"], "-- +goose Up"),
        ("liquibase", ["part2.sql", "part10.sql"], [], "--liquibase formatted sql"),
        ("prisma", ["0_init/migration.sql", "2026_a/migration.sql"], ["migration_lock.toml"], ""),
        ("plain", ["001_a.sql", "2_b.sql", "extra.sql"], ["tool.py"], ""),
    ],
)
def test_up_files_come_in_their_tools_order(tmp_path, tool, ordered, ignored, text):
    write(tmp_path, dict.fromkeys([*reversed(ordered), *ignored], text))
    assert discover(tmp_path) == [tmp_path / name for name in ordered]
    assert detect_tool(tmp_path) == tool


def test_alembic_revisions_follow_their_chain_and_a_broken_one_comes_last(tmp_path):
    files = {
        "versions/z.py": revision("z", None),
        "versions/m.py": revision("m", "z"),
        "versions/n.py": revision("n", "z"),
        "versions/b.py": revision("b", ("m", "n")),
        "versions/a.py": "def upgrade(:",
    }
    write(tmp_path, {**files, "env.py": "", "versions/__init__.py": ""})
    assert discover(tmp_path) == [tmp_path / name for name in files]


def test_the_folder_is_found_where_tools_put_it(tmp_path):
    assert find_folder(tmp_path) is None
    write(tmp_path, {"db/migrations/1_a.sql": ""})
    assert find_folder(tmp_path) == tmp_path / "db/migrations"
    with pytest.raises(CourtError, match="no such folder"):
        discover(tmp_path / "absent")


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("V1.2__add.sql", "V1.2__add"),
        ("1_add.up.sql", "1_add"),
        ("20260101_add/migration.sql", "20260101_add"),
        ("scratch/migration.sql", "migration"),
        ("versions/ab12_add.py", "ab12_add"),
    ],
)
def test_a_change_is_named_after_its_file(tmp_path, file, name):
    assert change_name(tmp_path / file) == name


def test_names_are_safe_as_paths_and_distinct(tmp_path):
    files = [
        "a b.sql",
        "a_b.sql",
        "a?b.sql",
        "...sql",
        "-x.sql",
        "größe.sql",
        "grüße.sql",
        "a" * 240 + ".sql",
    ]
    files += ["1.sql", "1.up.sql", "1.py", "x/2.sql", "y/2.sql", "2.sql", "3/migration.sql", "3.sql"]
    names = [change_name(path) for path in write(tmp_path / "migrations", dict.fromkeys(files, ""))]
    assert len(set(names)) == len(files)
    assert all(re.fullmatch(r"\w[\w.-]{0,130}", name, re.ASCII) and ".." not in name for name in names)
