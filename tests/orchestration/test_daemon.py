import os
import shutil
import sys
from pathlib import Path

import dagster as dg
import pytest
import yaml

from contract_court.orchestration.server import INSTANCE_SETTINGS, fail_abandoned_runs
from tests.support.dagster_runs import NAMES, SILENT
from tests.support.dagster_server import running, wait_until

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_the_daemon_judges_a_dropped_file_once(example, tmp_path):
    waiting = (example / "migrations").rename(tmp_path / "waiting")
    (example / "migrations").mkdir()
    home, log = tmp_path / "home", tmp_path / "daemon.log"
    home.mkdir()
    shutil.copy(ROOT / "dagster.yaml", home)
    command = [sys.executable, "-m", "dagster._daemon", "run", "--workspace", ROOT / "workspace.yaml"]
    environment = {**os.environ, "DAGSTER_HOME": str(home), "CONTRACT_COURT_PROJECT_DIR": str(example)}

    with dg.DagsterInstance.from_config(str(home)) as instance:

        def ticks():
            states = [state for state in instance.all_instigator_state() if state.name == "migration_sensor"]
            found = [
                tick
                for state in states
                for tick in instance.get_ticks(state.instigator_origin_id, state.selector_id)
            ]
            return sum(tick.is_success or tick.status.name == "SKIPPED" for tick in found)

        def runs():
            return instance.get_runs(dg.RunsFilter(job_name=NAMES.change_job))

        def headline():
            key = dg.AssetCheckKey(dg.AssetKey("pending_changes"), "no_pending_change_is_blocked")
            record = instance.get_latest_asset_check_evaluation_record(key)
            return record and record.status.name

        with running(command, log, env=environment, cwd=tmp_path) as daemon:
            wait_until(ticks, daemon, log)
            shutil.copy(waiting / f"{SILENT}.sql", example / "migrations")
            wait_until(lambda: runs() and runs()[0].is_finished and headline() == "FAILED", daemon, log)
            before = ticks()
            wait_until(lambda: ticks() > before, daemon, log)

        assert len(runs()) == 1
        assert instance.get_materialized_partitions(dg.AssetKey("signed_contract")) == {SILENT}
        assert instance.get_materialized_partitions(dg.AssetKey("deploy_gate")) == set()
        key = dg.AssetCheckKey(dg.AssetKey("signed_contract"), "contract_is_honoured")
        check = instance.get_latest_asset_check_evaluation_record(key).evaluation
        assert (check.passed, check.partition) == (False, SILENT)
        assert "silent-change" in check.description


def test_runs_that_a_killed_server_left_under_way_give_up_their_place(instance):
    abandoned = instance.add_run(dg.DagsterRun(job_name="a", status=dg.DagsterRunStatus.STARTED))
    unsubmitted = instance.add_run(dg.DagsterRun(job_name="a", status=dg.DagsterRunStatus.NOT_STARTED))
    finished = instance.add_run(dg.DagsterRun(job_name="a", status=dg.DagsterRunStatus.SUCCESS))

    fail_abandoned_runs(instance)

    assert instance.get_run_by_id(abandoned.run_id).is_failure
    assert instance.get_run_by_id(unsubmitted.run_id).is_failure
    assert instance.get_run_by_id(finished.run_id).is_success


def test_both_ways_of_starting_dagster_turn_its_telemetry_off():
    assert yaml.safe_load((ROOT / "dagster.yaml").read_text()) == INSTANCE_SETTINGS
    with dg.DagsterInstance.ephemeral(settings=INSTANCE_SETTINGS) as instance:
        assert not instance.telemetry_enabled
