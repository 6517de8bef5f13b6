import os

import dagster as dg
import pytest

from contract_court.court import Court
from contract_court.orchestration.watch import MOST_ATTEMPTS
from tests.support.dagster_runs import NAMES, RENAME, SAFE, SILENT, Deployment
from tests.support.projects import run_sql, write_migration

OVERVIEW = "pending_changes_sensor"


def changes(requests):
    return [request.partition_key for request in requests]


def queue(deployment, request, job=NAMES.change_job, status=dg.DagsterRunStatus.NOT_STARTED):
    """A run as the daemon records it, which no process carries out."""
    tags = {**request.tags, "dagster/partition": request.partition_key or ""}
    return deployment.instance.add_run(dg.DagsterRun(job_name=job, tags=tags, status=status))


def test_each_pending_file_gets_a_partition_and_one_run(deployment):
    (deployment.project / "court.yml").write_text("applied_through: 004_storage_as_integer")

    pending = [SAFE, "006_purge_card_bin", "007_backfill_refund_currency"]
    assert changes(deployment.tick()) == deployment.partitions == pending
    assert not deployment.tick()


@pytest.mark.slow
def test_the_contract_that_a_run_signs_launches_nothing(deployment):
    deployment.keep_only(SILENT, RENAME, SAFE)

    assert deployment.catch_up() == [SILENT, RENAME, SAFE]


def test_an_edit_and_its_revert_each_run_again_and_a_touch_does_not(deployment):
    file = deployment.migrations / f"{SAFE}.sql"
    original = file.read_text()
    requests = [request for request in deployment.tick() if request.partition_key == SAFE]
    for text in (original.replace("14", "30"), original, original):
        file.write_text(text)
        requests += deployment.tick()

    assert changes(requests) == [SAFE] * 3
    assert len({request.run_key for request in requests}) == 3


@pytest.mark.slow
def test_a_deleted_file_loses_its_partition_and_runs_again_when_it_returns(deployment):
    deployment.keep_only(SAFE)
    file = deployment.migrations / f"{SAFE}.sql"
    text = file.read_text()
    deployment.catch_up()

    file.unlink()
    assert not deployment.tick()
    assert deployment.partitions == []
    assert not (deployment.project / ".court/stages" / SAFE).exists()

    file.write_text(text)
    assert changes(deployment.tick()) == deployment.partitions == [SAFE]


def test_a_new_manifest_or_new_settings_run_every_change_again(deployment):
    everything = changes(deployment.tick())
    for name in ("target/manifest.json", "court.yml"):
        with (deployment.project / name).open("a") as file:
            file.write("\n")

        assert changes(deployment.tick()) == everything


@pytest.mark.slow
def test_a_contract_or_a_date_runs_again_only_the_change_that_it_concerns(deployment, monkeypatch):
    deployment.keep_only(SILENT, SAFE)
    deployment.catch_up()

    court = Court.open(deployment.project)
    (contract,) = court.contracts()
    court.sign(contract.name, team="finance", by="the finance lead", accept_numbers=True)
    assert deployment.catch_up() == [SILENT]

    monkeypatch.setenv("CONTRACT_COURT_TODAY", "2027-01-05")
    assert deployment.catch_up() == []
    monkeypatch.setenv("CONTRACT_COURT_TODAY", str(contract.ends_on))
    assert deployment.catch_up() == [SILENT]


@pytest.mark.slow
def test_bad_files_are_judged_once_and_stop_no_other(deployment):
    deployment.keep_only(SAFE)
    (deployment.migrations / "000_binary.sql").write_bytes(bytes(range(256)))
    (deployment.migrations / "001_dangling.sql").symlink_to("nowhere")
    (deployment.migrations / "002 two words.sql").write_text("alter table")

    ran = deployment.catch_up()

    assert len(ran) == len(set(ran)) == 4
    assert deployment.instance.get_materialized_partitions(dg.AssetKey("deploy_gate")) == {SAFE}


@pytest.mark.slow
def test_a_change_that_needs_an_earlier_one_runs_again_when_that_arrives(deployment):
    deployment.keep_only()
    (deployment.migrations / "2_fill.sql").write_text("update raw.plans set tier = 1")
    deployment.catch_up()
    (deployment.migrations / "1_add.sql").write_text("alter table raw.plans add column tier integer")

    assert deployment.catch_up() == ["1_add", "2_fill"]
    assert deployment.instance.get_materialized_partitions(dg.AssetKey("deploy_gate")) == {"1_add", "2_fill"}


def test_files_wait_while_the_most_runs_are_queued(tiny, instance):
    deployment = Deployment(tiny.project, instance, max_concurrent_runs=4)
    for number in range(12):
        (deployment.migrations / f"{number:03}.sql").write_text(
            f"alter table raw.orders add column c{number} int"
        )
    launched = []

    while requests := deployment.tick():
        runs = [queue(deployment, request) for request in requests]
        assert len(runs) == 4
        assert not deployment.tick()
        for run in runs:
            instance.delete_run(run.run_id)
        launched += changes(requests)

    assert launched == deployment.partitions == [f"{number:03}" for number in range(12)]


def test_a_file_edited_while_it_runs_waits_for_that_run(deployment):
    deployment.keep_only(SAFE)
    run = queue(deployment, *deployment.tick())
    (deployment.migrations / f"{SAFE}.sql").write_text("alter table raw.plans add column tier integer")
    assert not deployment.tick()

    deployment.instance.report_run_failed(run)

    assert changes(deployment.tick()) == [SAFE]


def test_a_run_that_is_cut_short_is_tried_again_but_not_for_ever(deployment):
    deployment.keep_only(SAFE)
    for _ in range(MOST_ATTEMPTS):
        (request,) = deployment.tick()
        queue(deployment, request, status=dg.DagsterRunStatus.FAILURE)

    assert not deployment.tick()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("record", "sql"),
    [
        ("record_answer", "alter table raw.orders add column tier integer"),
        ("record_answer", "alter table raw.orders drop column cents"),
        ("record_unmeasured", "alter table"),
    ],
)
def test_an_answer_that_its_run_did_not_live_to_show_does_not_count(tiny, record, sql):
    file = write_migration(tiny.project, sql)
    killed = queue(tiny, *tiny.tick(), status=dg.DagsterRunStatus.FAILURE)
    with tiny.definitions.resources[NAMES.court].process_config_and_initialize_cm() as project_state:
        if record == "record_answer":
            measurement = project_state.court.simulate(file)
            project_state.store.save(file.stem, "mart_diff", project_state.inputs(file.stem), measurement)
            facts = [measurement, project_state.court.gate(measurement)]
        else:
            facts = [project_state.check(file.stem)]
        getattr(project_state, record)(file.stem, killed.run_id, *facts)

    assert changes(tiny.tick()) == [file.stem]


@pytest.mark.parametrize("sensor", ["migration_sensor", OVERVIEW])
def test_a_request_that_the_daemon_dropped_is_made_again(tiny, sensor, monkeypatch):
    write_migration(tiny.project, "alter table raw.orders add column tier integer")
    (dropped,) = tiny.tick(sensor)
    monkeypatch.setattr(dg.SensorEvaluationContext, "last_tick_completion_time", 1.0)

    (again,) = tiny.tick(sensor)

    assert (again.partition_key, again.run_key != dropped.run_key) == (dropped.partition_key, True)


@pytest.mark.slow
def test_a_change_that_new_rows_make_harmful_does_not_stay_green(tiny):
    write_migration(tiny.project, "delete from raw.orders where note = 'test'")
    tiny.catch_up()
    assert tiny.instance.get_runs()[0].is_success

    run_sql(tiny.project, "insert into raw.orders values (5, 'test')")

    assert tiny.catch_up() == ["001_change"]
    assert tiny.instance.get_runs()[0].is_failure


def test_a_new_variable_runs_a_change_again_and_so_does_a_day_on_a_source_that_is_no_file(tiny, monkeypatch):
    write_migration(tiny.project, "alter table raw.orders add column tier integer")
    (tiny.project / "tables/raw").mkdir(parents=True)
    (tiny.project / "tables/raw/orders.csv").write_text("cents,note\n1,a\n")
    tiny.tick()

    for name, value in {"SOURCE": str(tiny.project / "tables"), "TODAY": "2027-01-05"}.items():
        monkeypatch.setenv(f"CONTRACT_COURT_{name}", value)
        assert changes(tiny.tick()) == ["001_change"]


def test_a_new_or_edited_reader_file_runs_a_change_again(tiny):
    write_migration(tiny.project, "alter table raw.orders drop column note")
    (tiny.project / "court.yml").write_text("readers: ['*.sql']")
    (tiny.project / "first.sql").write_text("select cents from raw.orders")
    tiny.tick()

    for column in ("cents", "note"):
        assert not tiny.tick()
        (tiny.project / "tile.sql").write_text(f"select {column} from raw.orders")
        assert changes(tiny.tick()) == ["001_change"]


def test_a_source_that_keeps_changing_starves_no_change(tiny):
    deployment = Deployment(tiny.project, tiny.instance, max_concurrent_runs=1)
    for name in "ab":
        write_migration(tiny.project, f"alter table raw.orders add column {name} integer", name)
    launched = []

    for _ in range(3):
        launched += changes(deployment.tick())
        run_sql(tiny.project, "insert into raw.orders values (1, 'new')")

    assert launched == ["a", "b", "a"]


def test_the_overview_runs_after_an_edit_to_a_model_or_one_that_is_undone_before_the_next_tick(tiny):
    file = write_migration(tiny.project, "alter table raw.orders add column tier integer")
    tiny.tick(OVERVIEW)

    for path in (file, tiny.project / "models/revenue.sql"):
        os.utime(path, (1, 1))
        assert len(tiny.tick(OVERVIEW)) == 1


def test_the_overview_runs_after_an_edit_to_a_macro_in_the_folder_that_the_project_names(tiny):
    with (tiny.project / "dbt_project.yml").open("a") as project_file:
        project_file.write("macro-paths: [jinja]\n")
    (tiny.project / "jinja").mkdir()
    macro = tiny.project / "jinja/cents.sql"
    macro.write_text("{% macro cents() %}100{% endmacro %}")
    tiny.tick(OVERVIEW)
    assert not tiny.tick(OVERVIEW)

    os.utime(macro, (1, 1))

    assert len(tiny.tick(OVERVIEW)) == 1


def test_a_bad_setting_is_reported_and_loses_nothing(deployment):
    settings = deployment.project / "court.yml"
    settings.write_text("migrashions: migrations")
    assert not deployment.tick()
    assert "migrashions" in deployment.last_tick.skip_message
    assert len(deployment.tick(OVERVIEW)) == 1

    settings.unlink()

    assert len(deployment.tick()) == 7


def test_the_overview_runs_when_anything_changes_and_one_at_a_time(deployment, monkeypatch):
    (request,) = deployment.tick(OVERVIEW)
    run = queue(deployment, request, NAMES.overview_job)
    deployment.keep_only(SAFE)
    assert not deployment.tick(OVERVIEW)

    deployment.instance.report_run_canceled(run)
    (request,) = deployment.tick(OVERVIEW)
    queue(deployment, request, NAMES.overview_job, dg.DagsterRunStatus.FAILURE)
    (retry,) = deployment.tick(OVERVIEW)
    deployment.overview(retry.tags)
    assert not deployment.tick(OVERVIEW)

    monkeypatch.setenv("CONTRACT_COURT_TODAY", "2027-01-05")
    assert len(deployment.tick(OVERVIEW)) == 1
