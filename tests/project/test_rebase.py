import pytest

from contract_court.errors import CourtError
from contract_court.project.load import load_state
from contract_court.settings.schema import Settings
from tests.support.manifests import ORDERS, load, manifest, model, named, write


def both(tmp_path, deployed, current):
    project = load(tmp_path, current)
    write(tmp_path / "state", deployed)
    return load_state(Settings(project_dir=tmp_path, state=tmp_path / "state"), project), project


def in_environment(database, schema):
    place = {"database": database, "schema": schema}
    return manifest(
        model("a", f'select * from "{database}"."raw"."orders" join {database}.extra.rates', **place),
        model("b", f'select a.id from "{database}"."{schema}"."a"', ["a"], **place),
        source={"database": database},
    )


def test_another_database_and_schema_are_no_difference(tmp_path):
    state, project = both(tmp_path, in_environment("prod", "analytics"), in_environment("ci", "pr_7"))
    assert state.models == project.models
    assert state.sources == project.sources


def test_a_source_that_the_pull_request_points_elsewhere_keeps_its_old_table(tmp_path):
    current = manifest(
        model("a", "from db.sales.purchases"), source={"schema": "sales", "identifier": "purchases"}
    )
    state, _ = both(tmp_path, manifest(model("a")), current)
    assert named(state)["a"].sql == f"select * from {ORDERS}"


def stamped(started, values, raw="select '{{ run_started_at }}', '{{ var(\"start\") }}'"):
    return manifest(model("a", f"select {values}", [], raw_code=raw), metadata={"generated_at": started})


@pytest.mark.parametrize(
    ("old", "new", "baseline"),
    [
        (
            "'2026-03-01 08:00:00.25+00:00'",
            "'2026-03-09 17:30:00.75+00:00'",
            "'2026-03-09 17:30:00.75+00:00'",
        ),
        ("'2026-02-28', 20260301", "'2026-03-08', 20260309", "'2026-03-08', 20260309"),
        ("'2026-03-01', '2020-01-01'", "'2026-03-09', '2021-01-01'", "'2026-03-09', '2020-01-01'"),
    ],
)
def test_the_runs_own_time_is_no_difference_but_an_edited_date_is(tmp_path, old, new, baseline):
    state, _ = both(tmp_path, stamped("2026-03-01T08:00:01Z", old), stamped("2026-03-09T17:30:02Z", new))
    assert named(state)["a"].sql == f"select {baseline}"


def test_a_date_in_a_model_that_reads_no_clock_is_left_alone(tmp_path):
    raw = "select '{{ var(\"start\") }}'"
    deployed = stamped("2026-03-01T08:00:00Z", "'2026-03-01'", raw)
    state, _ = both(tmp_path, deployed, stamped("2026-03-09T08:00:00Z", "'2026-03-09'", raw))
    assert named(state)["a"].sql == "select '2026-03-01'"


def test_a_state_folder_without_a_manifest_is_refused(tmp_path):
    project = load(tmp_path, manifest(model("a")))
    with pytest.raises(CourtError, match="--state"):
        load_state(Settings(state=tmp_path / "nowhere"), project)
