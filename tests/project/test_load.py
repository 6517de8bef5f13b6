"""The loader against manifests that real dbt wrote."""

import shutil
from dataclasses import replace

import duckdb
import pytest

from contract_court.errors import CourtError
from contract_court.project.load import load_project, load_state
from contract_court.settings.schema import Settings
from contract_court.sql.relations import Relation
from tests.support.features import built_features
from tests.support.manifests import named

PAYMENTS = Relation("features", "main", "payments")
STAGING = Relation("features", "main", "stg_payments")
RATES = Relation("features", "files", "rates")
TOTALS = "model.features.totals"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return built_features(tmp_path_factory.getbasetemp())


@pytest.fixture(scope="module")
def project(root):
    return load_project(Settings(project_dir=root))


@pytest.fixture(scope="module")
def first(root):
    return load_project(Settings(project_dir=root, manifest=root / "first"))


@pytest.fixture
def copy(root, tmp_path):
    return shutil.copytree(root, tmp_path / "copy", ignore=shutil.ignore_patterns("*.duckdb", "first"))


def test_the_manifest_and_the_source_are_found_without_flags(project, root):
    assert project.manifest == root / "built" / "manifest.json"
    assert project.source == str(root / "features.duckdb")
    assert (project.database, project.schema, project.dialect) == ("features", "main", "duckdb")
    assert project.settings == {"TimeZone": "Europe/Oslo"}


def test_our_sql_gives_the_rows_that_dbt_built(project, root, tmp_path):
    with duckdb.connect(shutil.copy(root / "features.duckdb", tmp_path)) as connection:
        connection.execute(f"create schema files; create table files.rates as from '{root}/data/rates.csv'")
        models = [model for model in project.models.values() if model.materialized != "ephemeral"]
        compared = [
            model for model in models if not model.obstacle and model.name not in ("stamped", "exported")
        ]
        for model in compared:
            ours, theirs = connection.sql(model.sql), connection.sql(f"from {model.relation.sql()}")
            assert ours.columns == theirs.columns, model.name
            assert sorted(ours.fetchall()) == sorted(theirs.fetchall()), model.name
    assert len(compared) == len(models) - 4


def test_incremental_models_compiled_after_a_build_give_dbts_full_refresh_sql(project, first):
    incremental = [model for model in project.models.values() if model.materialized == "incremental"]
    assert len(incremental) == 5
    for model in incremental:
        assert model.sql == first.models[model.id].sql
        assert (model.obstacle, model.introspects) == ("", "none")
        assert "rebuilt in full" in model.notes[0]


def test_only_python_models_and_hooks_that_change_data_are_obstacles(project):
    obstacles = {model.name: model.obstacle for model in project.models.values() if model.obstacle}
    assert obstacles.keys() == {"in_python", "pruned"}
    assert all("--with-dbt" in obstacle for obstacle in obstacles.values())


def test_macros_that_look_at_the_warehouse_are_found_after_a_build_and_after_a_compile(project, first):
    for loaded in (project, first):
        found = {m.name: (m.introspects, m.macro) for m in loaded.models.values() if m.introspects != "none"}
        assert found == {
            "exported": ("columns", "listed"),
            "by_columns": ("columns", "listed"),
            "by_values": ("values", "run_query"),
        }


def test_a_reader_of_an_ephemeral_model_reads_its_tables_and_files(project):
    totals = project.models[TOTALS]
    assert set(totals.inputs) == {STAGING, RATES}
    assert "rates.csv" not in totals.sql
    assert project.external[RATES].expression == "'data/rates.csv'"
    assert totals in project.downstream([PAYMENTS])


def test_tables_named_without_ref_are_inputs(project):
    unknown = Relation("features", "main", "unknown_to_dbt")
    assert set(named(project)["hard_coded"].inputs) == {STAGING, PAYMENTS, unknown}


def test_colliding_names_become_ids_and_disabled_models_are_absent(project):
    names = named(project)
    assert {TOTALS, "model.shared.totals", "model.features.accounts.v1"} <= names.keys()
    assert names.keys().isdisjoint({"totals", "accounts", "switched_off"})
    assert names[TOTALS].relation == Relation("features", "main_finance", "Daily Totals")
    assert (names[TOTALS].package, names["model.shared.totals"].package) == ("", "shared")


def test_teams_come_from_meta_then_group_then_exposure(project):
    teams = {model.name: model.team for model in project.models.values() if model.is_report}
    assert teams[TOTALS] == "finance"
    assert teams["model.features.accounts.v2"] == "growth team"
    assert teams["stamped"] == "leadership"
    assert teams["by_values"] == "unowned"
    assert teams.keys().isdisjoint({"stg_payments", "inlined"})
    assert {table.relation: table.owner for table in project.sources} == {RATES: "treasury", PAYMENTS: ""}


def test_functions_and_enforced_types_are_carried(project):
    assert project.preamble == (
        "create or replace macro dollars(cents) as cents / 100",
        "create or replace macro halved(x) as x / 2",
    )
    assert project.models[TOTALS].enforced_types == {"dollars": "double"}


def test_a_test_fails_only_past_its_threshold_and_warnings_are_left_out(project, root, tmp_path):
    tests = {test.name: test.sql for test in project.tests}
    assert tests.keys() == {"unique_stg_payments_id", "few_small_payments"}
    with duckdb.connect(shutil.copy(root / "features.duckdb", tmp_path)) as connection:
        assert connection.sql(tests["few_small_payments"]).fetchall() == []
        connection.execute("update stg_payments set cents = 1")
        assert connection.sql(tests["few_small_payments"]).fetchall() == [(2,)]


def test_the_state_of_an_earlier_run_differs_in_no_model(project, first, root):
    assert named(first)["stamped"].sql != named(project)["stamped"].sql
    state = load_state(Settings(project_dir=root, state=root / "first"), project)
    assert {m.id: m.sql for m in state.models.values()} == {m.id: m.sql for m in project.models.values()}


@pytest.mark.parametrize(
    ("path", "text", "message"),
    [
        ("models/stamped.sql", "select 1", "models/stamped.sql has changed"),
        ("models/stamped.sql", None, "models/stamped.sql is gone"),
        ("models/marts/fresh.sql", "select 1", "models/marts/fresh.sql is new"),
        ("macros/macros.sql", "", "macros/macros.sql has changed"),
        ("snapshots/payment_history.sql", "select 1", "payment_history.sql has changed"),
        ("snapshots/fresh.sql", "{% snapshot fresh %}", "snapshots/fresh.sql has changed"),
        ("macros/override.sql", "{% macro ref() %}", "macros/override.sql has changed"),
        ("models/schema.yml", "version: 2", "models/schema.yml has changed"),
        ("models/schema.yml", None, "models/schema.yml is gone"),
        ("packages/shared/models/totals.sql", "select 1", "shared/models/totals.sql has changed"),
        ("packages/shared/dbt_project.yml", "name: shared", "shared/dbt_project.yml has changed"),
    ],
)
def test_a_stale_manifest_names_the_file_and_the_command(copy, path, text, message):
    if text is None:
        (copy / path).unlink()
    else:
        (copy / path).write_text(text)
    with pytest.raises(CourtError, match=f"stale: .*{message}.*dbt compile"):
        load_project(Settings(project_dir=copy))


def test_an_edited_seed_is_stale(copy):
    (copy / "seeds" / "payments.csv").write_text("id\n1\n")
    with pytest.raises(CourtError, match=r"stale: seeds/payments.csv has changed.*dbt compile"):
        load_project(Settings(project_dir=copy))


def test_edited_vars_are_stale_with_the_record_of_the_same_parse_and_without(copy):
    with (copy / "dbt_project.yml").open("a") as file:
        file.write("\nvars: {cutoff: 5}\n")
    with pytest.raises(CourtError, match=r"stale: dbt_project.yml has changed"):
        load_project(Settings(project_dir=copy))
    manifest = copy / "built" / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"created_at": 1', '"created_at": 2'))
    with pytest.raises(CourtError, match=r"stale: dbt_project.yml is newer, and no partial_parse.msgpack"):
        load_project(Settings(project_dir=copy))


def test_converted_line_ends_and_ignored_files_are_not_stale(copy, project):
    for file in (
        file for suffix in ("sql", "yml", "csv") for file in copy.rglob(f"*.{suffix}") if file.is_file()
    ):
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    (copy / "models" / "scratch.py").write_text("print()")
    (copy / "models" / "scratch.yml").write_text("models: []")
    (copy / "models" / "notes.yml").write_text("# to do")
    (copy / ".dbtignore").write_text("scratch.*\n")
    assert load_project(Settings(project_dir=copy)).models == project.models


def test_the_state_may_be_older_than_the_files(copy, project, root):
    (copy / "models" / "stamped.sql").write_text("select 1")
    state = load_state(Settings(project_dir=copy, state=root / "first"), replace(project, root=copy))
    assert state.models.keys() == project.models.keys()


def test_a_manifest_is_enough_outside_a_project(project, tmp_path):
    alone = shutil.copy(project.manifest, tmp_path / "manifest.json")
    loaded = load_project(Settings(project_dir=tmp_path, manifest=alone))
    assert {m.id: m.sql for m in loaded.models.values()} == {m.id: m.sql for m in project.models.values()}
    assert loaded.source is None
    assert "--source" in str(loaded.source_problem)
