"""Readers outside dbt's models are parties to the talks, and a pull request can't talk them down."""

import json

import pytest

from tests.support.cases import court_on, rules, shop
from tests.support.projects import write_migration
from tests.test_court_base import commit

DROP_NOTE = "ALTER TABLE raw.plans DROP COLUMN note"


@pytest.fixture
def root(tmp_path):
    shop(tmp_path)
    (tmp_path / "dashboards").mkdir()
    (tmp_path / "dashboards/notes.sql").write_text("-- owner: support\nselect 1;\nselect note from raw.plans")
    return tmp_path


def add_exposure(root, **meta):
    """It reads a source and a model, so its report on the source has a longer name than its own."""
    file = root / "target/manifest.json"
    exposure = {
        "name": "churn",
        "owner": {"name": "science"},
        "depends_on": {"nodes": ["source.shop.raw.plans", "model.shop.mrr"]},
        "meta": {"columns": ["note"], **meta},
    }
    file.write_text(
        json.dumps(json.loads(file.read_text()) | {"exposures": {"exposure.shop.churn": exposure}})
    )


def test_the_owners_of_a_sql_file_and_of_an_exposure_on_a_source_are_parties(root):
    add_exposure(root)
    (root / "court.yml").write_text(
        "readers: [dashboards]\nneeds: {churn: {approval: human}, dashboards/notes.sql: {overlap_days: 40}}"
    )
    migration = write_migration(root, DROP_NOTE)
    case = court_on(root).negotiate(migration)
    assert {(need.team, need.approval) for need in case.talks.parties} == {
        ("science", "human"),
        ("support", "agent"),
    }
    assert (case.talks.terms.overlap_days, case.talks.notes, case.settlement.awaiting) == (
        40,
        (),
        ("science",),
    )
    court_on(root).sign(migration, team="science", by="the analyst")
    assert rules(court_on(root, 41).check()) == {"too-early"}
    assert court_on(root, 42).check().allowed


def test_a_pull_request_cannot_hide_a_reader_by_the_setting(root):
    (root / "court.yml").write_text("readers: [dashboards]")
    commit(root)
    (root / "court.yml").unlink()
    write_migration(root, DROP_NOTE)
    assert court_on(root).check().allowed
    assert rules(court_on(root).check(base="HEAD")) == {"no-contract"}


def test_a_pull_request_cannot_give_a_sql_file_to_a_team_that_needs_less(root):
    (root / "court.yml").write_text("readers: [dashboards]\nteams: {support: {approval: human}}")
    commit(root)
    file = root / "dashboards/notes.sql"
    file.write_text(file.read_text().replace("support", "me"))
    assert court_on(root).negotiate(write_migration(root, DROP_NOTE)).exit_status == 0
    assert rules(court_on(root, 99).check(base="HEAD")) == {"invalid-contract", "no-contract"}


def test_a_pull_request_cannot_lower_the_needs_of_an_exposure_on_a_source(root):
    add_exposure(root, overlap_days=40)
    commit(root)
    add_exposure(root, overlap_days=0)
    assert court_on(root).negotiate(write_migration(root, DROP_NOTE)).talks.terms.overlap_days == 0
    assert rules(court_on(root, 99).check(base="HEAD")) == {"invalid-contract", "no-contract"}
