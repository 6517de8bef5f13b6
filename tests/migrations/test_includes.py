"""What a Liquibase changelog includes from outside the migrations folder."""

import pytest

from contract_court.errors import MigrationError
from contract_court.migrations.folder import discover
from contract_court.migrations.history import read_history
from contract_court.migrations.read import read_change

XML = '<databaseChangeLog xmlns="http://www.liquibase.org/xml/ns/dbchangelog">{}</databaseChangeLog>'
SQL = "--liquibase formatted sql\n--changeset ana:1\nalter table t drop column c;\n"


def write(root, files):
    (root / ".git").mkdir()
    for name, text in {"shared/drop.sql": SQL, **files}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root / "db" / "changelog"


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("xml", XML.format('<include file="../../shared/drop.sql" relativeToChangelogFile="true"/>')),
        ("xml", XML.format('<includeAll path="classpath:/shared/"/>')),
        ("yaml", "databaseChangeLog:\n- include:\n    file: shared/drop.sql\n"),
        ("json", '{"databaseChangeLog": [{"includeAll": {"path": "shared"}}]}'),
    ],
)
def test_an_included_file_outside_the_folder_is_listed(tmp_path, suffix, text):
    assert discover(write(tmp_path, {f"db/changelog/all.{suffix}": text})) == [tmp_path / "shared/drop.sql"]


def test_includes_are_followed_through_other_changelogs_and_each_file_is_listed_once(tmp_path):
    files = {
        "db/changelog/all.sql": "--liquibase formatted sql\n--include file:other/more.xml\n",
        "other/more.xml": XML.format('<includeAll path="shared"/><includeAll path="db/changelog"/>'),
    }
    assert [path.name for path in discover(write(tmp_path, files))] == ["all.sql", "drop.sql"]


@pytest.mark.parametrize("more", ['file="shared/drop.sql" ignore="true"', 'file="x" errorIfMissing="false"'])
def test_an_include_that_liquibase_skips_is_left_out(tmp_path, more):
    assert discover(write(tmp_path, {"db/changelog/all.xml": XML.format(f"<include {more}/>")})) == []


def test_a_changelog_stands_for_an_included_file_that_is_not_here_until_that_has_run(tmp_path):
    paths = discover(write(tmp_path, {"db/changelog/all.xml": XML.format('<include file="org/jobs.xml"/>')}))

    def pending(filename):
        rows = [{"id": "1", "author": "ana", "filename": filename}]
        return [path.name for path in read_history(paths, None, {"databasechangelog": rows}).pending]

    assert (pending("org/other.xml"), pending("classpath:org/jobs.xml")) == (["all.xml"], [])
    with pytest.raises(MigrationError, match=r"includes org/jobs\.xml, which was not found"):
        read_change(paths[0])
