"""A flood of files, and a server that is stopped and killed with work in hand."""

import os
import signal
import sys
from collections import Counter
from contextlib import contextmanager

import dagster as dg
import pytest

from contract_court.orchestration.overview import NOTHING_BLOCKED
from tests.support.dagster_runs import NAMES, tiny_project
from tests.support.dagster_server import free_port, running, wait_until
from tests.support.projects import run_sql, write_migration

pytestmark = pytest.mark.slow

GATE = dg.AssetKey("deploy_gate")
Status = dg.DagsterRunStatus


def harmless(number, table="orders"):
    return f"alter table raw.{table} add column c{number} integer"


def answers(instance):
    """Every result of the partitioned check, as (change, passed)."""
    kind = dg.DagsterEventType.ASSET_CHECK_EVALUATION
    return [
        (run.tags["dagster/partition"], entry.dagster_event.event_specific_data.passed)
        for run in instance.get_runs(dg.RunsFilter(job_name=NAMES.change_job))
        for entry in instance.all_logs(run.run_id, of_type=kind)
    ]


def test_200_files_that_arrive_at_once_are_each_judged_once_eight_at_a_time(tiny):
    expected = {f"{number:03}": number % 10 != 0 for number in range(200)}
    for name, allowed in expected.items():
        write_migration(tiny.project, harmless(name) if allowed else "update raw.orders set cents = 1", name)
    write_migration(tiny.project, "alter table", "003_typo")
    batches = []

    while requests := tiny.tick():
        batches.append([request.partition_key for request in requests])
        for request in requests:
            tiny.run(request.partition_key, tags=request.tags)

    assert max(map(len, batches)) == 8
    assert sorted(name for batch in batches for name in batch) == sorted([*expected, "003_typo"])
    assert sorted(answers(tiny.instance)) == sorted([*expected.items(), ("003_typo", False)])
    assert tiny.instance.get_materialized_partitions(GATE) == {name for name in expected if expected[name]}


def test_a_stop_and_a_kill_with_runs_queued_and_under_way_lose_and_repeat_nothing(tmp_path):
    project, log = tiny_project(tmp_path / "tiny"), tmp_path / "ui.log"
    # A new contract runs the changes to its table again, so the allowed ones have a table of their own.
    run_sql(project, "create table raw.visits as select 1 as id")
    allowed = ["1_add", "3_add", "4_add", "5_add"]
    for name in allowed:
        write_migration(project, harmless(name, "visits"), name)
    write_migration(project, "alter table raw.orders drop column cents", "2_drop")
    home = project / ".court/dagster"

    @contextmanager
    def ui():
        command = [sys.executable, "-m", "contract_court", "ui", "--port", str(free_port())]
        starts = log.read_text().count("The UI is at") if log.exists() else 0
        with running(command, log, cwd=project) as server:
            wait_until(lambda: log.read_text().count("The UI is at") > starts, server, log)
            with dg.DagsterInstance.from_config(str(home)) as instance:
                yield server, instance

    def runs(instance, *statuses):
        return instance.get_runs(dg.RunsFilter(job_name=NAMES.change_job, statuses=list(statuses) or None))

    def in_full_swing(instance):
        return runs(instance, Status.STARTED) and runs(instance, Status.QUEUED)

    def at_rest(instance):
        (sensor,) = (state for state in instance.all_instigator_state() if state.name == "migration_sensor")
        ticks = instance.get_ticks(sensor.instigator_origin_id, sensor.selector_id, limit=2)
        judged = any(tick.skip_reason == "Every pending change has been judged." for tick in ticks)
        return judged and all(run.is_finished for run in instance.get_runs())

    with ui() as (server, instance):
        wait_until(lambda: in_full_swing(instance), server, log)
    with ui() as (server, instance):
        write_migration(project, harmless(6, "visits"), "6_add")
        wait_until(lambda: in_full_swing(instance), server, log)
        os.killpg(server.pid, signal.SIGKILL)
    with ui() as (server, instance):
        wait_until(lambda: at_rest(instance), server, log)
        successes = Counter(run.tags["dagster/partition"] for run in runs(instance, Status.SUCCESS))
        checks = Counter(answers(instance))
        overview = dg.AssetCheckKey(dg.AssetKey("pending_changes"), NOTHING_BLOCKED)

        assert successes == dict.fromkeys([*allowed, "6_add"], 1)
        assert instance.get_materialized_partitions(GATE) == set(successes)
        assert checks["2_drop", False] == 1
        assert "2_drop" in instance.get_latest_asset_check_evaluation_record(overview).evaluation.description
    assert [path.name for path in project.glob("contracts/*.yml")] == ["raw-orders-cents-dropped.v1.yml"]
