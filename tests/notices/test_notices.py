"""Notices, from Dagster's sensor to a mail server and a webhook that the tests start."""

import os
import shutil
import sys
import time
from pathlib import Path

import dagster as dg
import pytest

from contract_court import CourtError
from contract_court.orchestration import notice_sensor
from tests.support.cases import METAS, MOVED_RIGHTLY, TO_DOLLARS, court_on, day, shop
from tests.support.dagster_runs import Deployment
from tests.support.dagster_server import running, wait_until
from tests.support.listeners import SECRET, listening
from tests.support.projects import compile_models, make_project, run_sql, write_migration

SETTINGS = "teams:\n  finance:\n    notify: [TEAM_MAIL, $TEAM_HOOK]\n"


@pytest.fixture
def root(tmp_path):
    root = shop(tmp_path / "shop")
    (root / "court.yml").write_text(SETTINGS)
    write_migration(root, TO_DOLLARS)
    return root


@pytest.fixture
def heard(monkeypatch):
    pytest.importorskip("apprise")
    with listening() as heard:
        for name, value in {**heard.variables, "CONTRACT_COURT_TODAY": str(day(0))}.items():
            monkeypatch.setenv(name, value)
        yield heard


@pytest.fixture
def deployment(root, heard):
    with dg.DagsterInstance.ephemeral() as instance:
        yield Deployment(root, instance)


def due(root, on=0):
    return [notice.kind for notice in court_on(root, on).notices()]


def test_a_team_is_owed_a_notice_at_each_turn_of_a_deal(root):
    (root / "court.yml").write_text(f"{SETTINGS}    approval: human\n")
    court_on(root).negotiate(write_migration(root, "UPDATE raw.plans SET cents = 100"))
    assert due(root) == ["signature", "consent"]
    court_on(root).sign("001_change", team="finance", by="the controller", accept_numbers=True)
    assert (due(root, 27), due(root, 28), due(root, 36)) == (["signed"], ["signed", "reminder"], ["reminder"])
    court_on(root).rule("001_change", by="the CTO", reason="Given up", withdraw=True)
    assert due(root, 28) == []


def test_the_owner_of_each_changed_table_is_told(tmp_path):
    make_project(
        tmp_path,
        "create table raw.a as select 1 as x; create table raw.b as select 2 as y",
        {"both": "select x, y from {{ source('raw', 'a') }}, {{ source('raw', 'b') }}"},
    )
    (tmp_path / "court.yml").write_text(
        "tables: {a: {name: billing}, b: {name: support}}\n"
        "teams: {billing: {notify: [BILLING]}, support: {notify: [SUPPORT]}}\n"
    )
    migration = write_migration(tmp_path, "ALTER TABLE raw.a RENAME x TO v; ALTER TABLE raw.b RENAME y TO w")
    court = court_on(tmp_path)
    escalated = court.hold_talks(court.simulate(migration), max_notice=0)
    court.negotiate(migration)
    assert [(notice.kind, notice.team) for notice in court.notices([escalated])] == [
        (kind, team) for kind in ("signed", "escalated") for team in ("billing", "support")
    ]


def test_a_team_that_has_moved_is_not_reminded(root):
    run_sql(root, court_on(root).negotiate("001_change").settlement.expand.read_text())
    compile_models(root, MOVED_RIGHTLY, nodes=METAS)
    assert due(root, 30) == ["signed"]


@pytest.mark.parametrize("address", [f"json://example.com/{SECRET}", f"[json://example.com/{SECRET}]"])
def test_an_address_in_the_settings_is_refused_and_not_repeated(root, address):
    (root / "court.yml").write_text(f"teams:\n  finance:\n    notify: {address}\n")
    with pytest.raises(CourtError, match="names of variables") as refused:
        court_on(root)
    assert SECRET not in str(refused.value)


def test_nothing_is_sent_unless_it_is_configured(root, heard, deployment):
    (root / "court.yml").unlink()
    court_on(root).negotiate("001_change")
    deployment.tick("notice_sensor")
    assert (heard.mail, heard.posts, (root / ".court/notices").exists()) == ([], [], False)


def test_a_failed_notice_is_shown_and_tried_again_and_the_others_go_once(
    root, heard, deployment, monkeypatch, caplog
):
    court_on(root).negotiate("001_change")
    heard.is_down = True
    for _ in range(2):
        with pytest.raises(dg.Failure, match="TEAM_HOOK could not be reached") as failed:
            deployment.tick("notice_sensor")
    assert (len(heard.mail), heard.refused) == (1, 1)
    for text in (str(failed.value), caplog.text, (root / ".court/notices/outbox.json").read_text()):
        assert SECRET not in text
        assert "127.0.0.1" not in text

    heard.is_down, later = False, time.time() + 60
    monkeypatch.setattr(notice_sensor.time, "time", lambda: later)
    for _ in range(2):
        deployment.tick("notice_sensor")
    ((title, body),) = heard.posts
    assert (
        [subject for subject, _ in heard.mail]
        == [title]
        == ["Contract Court: raw.plans.cents changes on 2026-04-06"]
    )
    assert str(root) not in body
    monkeypatch.chdir(root)
    assert all(step.command in body for step in court_on(root).steps("001_change"))


@pytest.mark.slow
@pytest.mark.parametrize("no_values", [False, True])
def test_an_escalation_is_told_with_its_totals_unless_values_are_withheld(
    root, heard, deployment, monkeypatch, no_values
):
    monkeypatch.setenv("CONTRACT_COURT_NO_VALUES", str(no_values))
    (root / "court.yml").write_text(f"{SETTINGS}owner: {{max_notice_days: 1}}\n")
    deployment.run("001_change")
    deployment.tick("notice_sensor")
    ((title, body),) = heard.posts
    assert ("needs a person's decision" in title, "contract-court rule 001_change" in body) == (True, True)
    assert ("69.49" in body) is not no_values


@pytest.mark.slow
def test_each_notice_arrives_once_across_a_restart_of_the_daemon(root, heard, tmp_path):
    home, log = tmp_path / "home", tmp_path / "daemon.log"
    home.mkdir()
    shutil.copy(Path(__file__).parents[2] / "dagster.yaml", home)
    # Only the sensor under test, so that no run competes with it.
    (home / "definitions.py").write_text(
        "import dagster as dg\nfrom contract_court.orchestration import build_definitions\n"
        f"whole = build_definitions({str(root)!r}, dbt_assets=())\n"
        "defs = dg.Definitions(sensors=[whole.resolve_sensor_def('notice_sensor')])\n"
    )
    command = [sys.executable, "-m", "dagster._daemon", "run", "-f", home / "definitions.py", "-a", "defs"]
    options = {"env": {**os.environ, "DAGSTER_HOME": str(home)}, "cwd": home}
    court_on(root).negotiate("001_change")

    with dg.DagsterInstance.from_config(str(home)) as instance:

        def ticks(status):
            states = instance.all_instigator_state()
            found = (t for s in states for t in instance.get_ticks(s.instigator_origin_id, s.selector_id))
            return [tick for tick in found if tick.status.name == status]

        heard.is_down = True
        with running(command, log, **options) as daemon:
            failed = wait_until(lambda: ticks("FAILURE"), daemon, log)
        assert (len(heard.mail), heard.posts, "TEAM_HOOK" in str(failed[0].error)) == (1, [], True)

        heard.is_down = False
        with running(command, log, **options) as daemon:
            wait_until(lambda: len(ticks("SKIPPED")) > 1, daemon, log)

    assert (len(heard.mail), len(heard.posts)) == (1, 1)
    assert SECRET not in log.read_text()
