"""Blind spots that no single change has are waived on the board."""

import pytest

from tests.support.cases import METAS, MODELS, court_on, rules
from tests.support.projects import compile_models, run_sql, write_migration
from tests.web.support import BY, app_on, form_of, make_shop, project_files, words

ADD = "ALTER TABLE raw.plans ADD COLUMN seats INTEGER"


@pytest.fixture
def root(tmp_path):
    """The second migration fails only after the first."""
    root = make_shop(tmp_path / "shop", ADD)
    write_migration(root, f"{ADD} DEFAULT 1", "002_again")
    return root


def test_only_an_arbiter_waives_and_only_the_files_that_were_shown(root):
    with app_on(root, proxy=True) as visitors:
        arbiter, member = visitors("cto@example.com"), visitors("fay@example.com")
        page, before = arbiter.open("/"), project_files(root)
        own_key = form_of(member.open("/"), "/measure-again")[1]["form_key"]
        assert "is no arbiter" in words(member.send(page, "waive", form_key=own_key, **BY), "[role=alert]")
        assert project_files(root) == before

        write_migration(root, f"{ADD} DEFAULT 2")
        page = arbiter.send(page, "waive", **BY)
        assert "has changed since" in words(page, "[role=alert]")
        assert rules(court_on(root).check()) == {"unchecked"}

        page = arbiter.send(page, "waive", **BY)
    assert "Your waiver is on file" in words(page)
    assert words(page, "h1") == "2 of 2 pending changes may ship today"
    result = court_on(root).check()
    assert result.allowed
    assert [waiver.by for each in result.judgements for waiver in each.waivers] == ["cto@example.com"]


def test_the_waiver_clears_the_shared_blind_spot_and_not_a_changes_own(root, visitor):
    run_sql(root, "CREATE TABLE raw.notes AS SELECT 'a' AS note; CREATE TABLE raw.tags AS SELECT 'a' AS tag")
    python = {name: f"select * from {{{{ source('raw', '{name}') }}}}" for name in ("notes", "tags")}
    compile_models(root, MODELS | python, nodes=METAS | {name: {"language": "python"} for name in python})
    write_migration(root, "UPDATE raw.plans SET note = 'gone' WHERE id = 1")
    write_migration(
        root, "UPDATE raw.notes SET note = 'b' FROM raw.plans p WHERE p.note = 'gone'", "002_again"
    )
    write_migration(root, "UPDATE raw.tags SET tag = 'b'", "003_tags")
    visitor.act("waive", path="/", **BY)
    assert [each.reports for each in court_on(root).check().violations] == [("tags",)]
