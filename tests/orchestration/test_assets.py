import json
import re
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import dagster as dg
import pytest

from contract_court.court import Court
from contract_court.orchestration import assets, project_state, state
from contract_court.reporting.dagster_pages import stage_page
from contract_court.simulation.pipeline import Stage, stages
from tests.support.dagster_runs import RENAME, SAFE, SILENT, URGENT, Deployment, failure, materialised, values
from tests.support.projects import write_migration

# A selection without `rehearsal` and `next_run`, which jobs written for earlier releases have.
MEASURING = ["baseline_warehouse", "broken_pass", "patched_pass", "mart_diff"]
STAGES = ["rehearsal", *MEASURING[:3], "next_run", "mart_diff", "negotiation_transcript", "signed_contract"]


@pytest.fixture
def orders_csv(tiny, monkeypatch):
    """A source whose changes, like those of a database server, don't show from outside."""
    file = tiny.project / "tables/raw/orders.csv"
    file.parent.mkdir(parents=True)
    file.write_text("cents,note\n1,a\n")
    monkeypatch.setenv("CONTRACT_COURT_SOURCE", str(file.parents[1]))
    return file


def test_the_hundredfold_error_is_measured_signed_for_and_blocked(deployment):
    warehouse = deployment.project / "warehouse.duckdb"
    source = warehouse.read_bytes()

    result = deployment.run(SILENT)

    pages = materialised(result)
    assert list(pages) == STAGES
    assert pages["rehearsal"]["effects"] == pages["broken_pass"]["effects"]
    assert "amount_cents" in pages["rehearsal"]["effects"]
    assert pages["rehearsal"]["rehearsed on"].startswith("duckdb ")
    (written,) = (record.data for record in pages["rehearsal"]["written tables"].records)
    assert written["rows before"] == written["rows after"] != "no table"
    assert (pages["broken_pass"]["broken models"], pages["patched_pass"]["broken models"]) == (4, 0)
    assert (pages["mart_diff"]["verdict"], pages["mart_diff"]["worst ratio"]) == ("silent", 0.01)
    moved = pages["mart_diff"]["moved numbers"].records[0].data
    assert (moved["report"], moved["before"], moved["after"]) == ("mrr (finance)", "105,427.25", "1,054.27")
    assert "finance" in pages["negotiation_transcript"]["transcript"]
    assert Path(pages["signed_contract"]["file"]).read_text().strip() in pages["signed_contract"]["contract"]

    (check,) = result.get_asset_check_evaluations()
    said = values(check.metadata)
    assert (check.passed, check.partition) == (False, SILENT)
    assert {"too-early", "silent-change"} <= set(said["rules"].split(", "))
    assert said["reports"] == "board_deck, board_summary, mrr and revenue_by_plan"
    assert said["until"].startswith(pages["signed_contract"]["ends on"])
    assert "too-early" in Path(said["case page"]).read_text()
    assert f"mv migrations/{SILENT}.sql contracts/" in said["next step"]
    assert str(deployment.project) not in said["plan"] + said["next step"] + pages["signed_contract"]["next"]
    assert warehouse.read_bytes() == source


def test_a_safe_change_reaches_the_gate_and_writes_no_contract(deployment):
    result = deployment.run(SAFE)

    assert result.success
    assert list(materialised(result)) == [*STAGES, "deploy_gate"]
    assert not list((deployment.project / "contracts").glob("*.yml"))


def test_an_escalated_change_names_the_way_to_a_deal_and_is_blocked(deployment):
    result = deployment.run(URGENT)

    pages = materialised(result)
    assert pages["signed_contract"]["outcome"] == "escalated"
    assert "Smallest concession" in pages["negotiation_transcript"]["way to a deal"]
    assert values(result.get_asset_check_evaluations()[0].metadata)["rules"] == "no-contract"


def test_the_gate_materialised_alone_lets_only_an_allowed_change_through(deployment):
    assert "Blocked by no-contract" in failure(deployment.run(RENAME, "deploy_gate"))
    assert deployment.run(SAFE, "deploy_gate").success


def test_stages_in_runs_of_their_own_give_what_one_simulation_gives(deployment):
    results = [deployment.run(SILENT, stage) for stage in MEASURING]

    whole = Court.open(deployment.project).simulate(deployment.migrations / f"{SILENT}.sql")
    assert results[-1].output_for_node("mart_diff") == whole
    stored = Path(materialised(results[-1])["mart_diff"]["stored at"])
    assert json.loads(stored.read_text())[1]["change"] == SILENT


def test_a_stage_from_before_an_edit_is_refused(deployment):
    deployment.run(SAFE)
    (deployment.migrations / f"{SAFE}.sql").write_text("alter table raw.plans drop column plan_name")

    assert "Materialise all the stages" in failure(deployment.run(SAFE, "negotiation_transcript"))


def test_a_stage_during_which_its_file_was_edited_is_refused(tiny, monkeypatch):
    file = write_migration(tiny.project, "alter table raw.orders add column tier integer")
    start = Court.start

    @contextmanager
    def edit_meanwhile(court, migration):
        with start(court, migration) as run:
            file.write_text("alter table raw.orders drop column cents")
            yield run

    monkeypatch.setattr(Court, "start", edit_meanwhile)
    assert tiny.run("001_change", *MEASURING).success

    assert "Materialise all the stages" in failure(tiny.run("001_change", "negotiation_transcript"))


def test_a_new_baseline_discards_the_stages_that_came_from_the_old_one(tiny, orders_csv):
    write_migration(tiny.project, "alter table raw.orders drop column cents")
    tiny.run("001_change", *MEASURING)
    orders_csv.write_text("cents,note\n1,a\n2,b\n")
    tiny.run("001_change", "baseline_warehouse")

    assert "Materialise all the stages" in failure(tiny.run("001_change", "mart_diff"))


def test_the_check_does_not_pass_on_an_earlier_runs_measurement(tiny, orders_csv):
    write_migration(tiny.project, "delete from raw.orders where note = 'test'")
    assert tiny.run("001_change").success
    orders_csv.write_text("cents,note\n1,test\n")

    (check,) = tiny.run("001_change", "mart_diff", *STAGES[-2:]).get_asset_check_evaluations()

    assert not check.passed
    assert "silent-change" in check.description


@pytest.mark.parametrize(
    "sql", ["update raw.orders set cents = cents * 10", "alter table raw.orders alter note type integer"]
)
def test_no_values_keeps_totals_and_quoted_rows_out_of_every_event_and_page(tiny, monkeypatch, sql):
    monkeypatch.setenv("CONTRACT_COURT_NO_VALUES", "true")
    write_migration(tiny.project, sql)

    tiny.run("001_change")
    tiny.run("001_change", "deploy_gate")
    tiny.overview()

    events = [entry for run in tiny.instance.get_runs() for entry in tiny.instance.all_logs(run.run_id)]
    pages = [page.read_text() for page in tiny.project.rglob("*.html")]
    said = " ".join([*map(dg.serialize_value, events), *pages])
    assert ("10 times higher" if "10" in sql else "Conversion Error") in said
    assert not re.search("7,?654,?321|76,543,210|secret", said)


def test_talks_from_another_day_are_not_signed(deployment, monkeypatch):
    deployment.run(RENAME, *MEASURING, "negotiation_transcript")
    monkeypatch.setenv("CONTRACT_COURT_TODAY", "2027-02-01")

    assert "held on 2027-01-04" in failure(deployment.run(RENAME, "signed_contract"))


def test_a_migration_that_cannot_be_applied_fails_with_its_file_and_line(deployment):
    (deployment.migrations / "007_typo.sql").write_text("\nalter table raw.plans drop column no_such_column;")

    message = failure(deployment.run("007_typo"))

    assert "unchecked" in message
    assert "007_typo.sql:2" in message


@pytest.mark.parametrize("key", ["../outside", "gone"])
def test_a_partition_that_is_no_migration_is_refused(deployment, key):
    assert "No migration is called" in failure(deployment.run(key))
    assert not list(deployment.project.rglob("outside"))


def test_a_stage_that_is_added_to_the_pipeline_becomes_an_asset(tiny, monkeypatch):
    @dataclass(frozen=True)
    class RowCount:
        rows: int

    def count_rows(_run, baseline):
        return RowCount(sum(baseline.source_rows.values()))

    *earlier, last = stages()
    added = Stage("row_count", "Counts rows.", count_rows, RowCount, inputs=("baseline_warehouse",))
    for module in (assets, project_state, state):
        monkeypatch.setattr(module, "stages", lambda: (*earlier, added, last))
    stage_page.register(RowCount, lambda result: {"rows": result.rows})
    write_migration(tiny.project, "alter table raw.orders add column tier integer")

    pages = materialised(Deployment(tiny.project, tiny.instance).run("001_change"))

    assert list(pages)[len(earlier) :][:2] == ["row_count", "mart_diff"]
    assert pages["row_count"]["rows"] == 1
    assert "deploy_gate" in pages


def test_a_waiver_lets_a_file_that_cannot_be_applied_through_the_gate(tiny):
    file = write_migration(tiny.project, "call tidy_up()")
    assert tiny.catch_up() == ["001_change"]
    assert not tiny.instance.get_materialized_partitions(dg.AssetKey("deploy_gate"))

    Court.open(tiny.project).rule(file, by="Controller", reason="It only vacuums", waive=True)

    assert tiny.catch_up() == ["001_change"]
    gate = tiny.instance.get_latest_materialization_event(dg.AssetKey("deploy_gate")).asset_materialization
    assert gate.partition == "001_change"
    assert "Controller waived unread-migration" in gate.metadata["waivers"].value
    assert not materialised(tiny.run("001_change", "baseline_warehouse"))
