from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from contract_court.engines.dbt import process
from contract_court.engines.dbt.messages import Order, Setup, failure_of
from contract_court.engines.dbt.process import DbtProcess
from contract_court.engines.duck.sandbox import DuckSandbox
from contract_court.errors import CourtError
from contract_court.migrations.read import change_from_sql
from contract_court.settings.schema import Settings
from contract_court.simulation import cache
from contract_court.simulation.real_dbt import handed_to_dbt
from contract_court.simulation.selection import select_models
from contract_court.simulation.simulator import Simulator
from tests.support.dbt import dbt
from tests.support.features import built_features
from tests.support.manifests import load, manifest, model, named
from tests.support.projects import finding, make_project, simulate

INSTANT = datetime(2026, 6, 1, tzinfo=UTC)
CHANGE = """
    update payments set cents = cents * 10;
    alter table payments rename column paid_at to settled_at;
    update files.rates set rate = 3;
"""
NEEDING_DBT = ("in_python", "pruned", "by_columns", "by_values", "exported")


def contents(root):
    return {file: file.read_bytes() for file in root.rglob("*") if file.is_file()}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The findings without and with dbt, and the project's files before and after."""
    root = built_features(tmp_path_factory.getbasetemp())
    before, findings = contents(root), []
    for with_dbt in (False, True):
        simulator = Simulator(Settings(project_dir=root, with_dbt=with_dbt, cache=False), INSTANT)
        measurement = simulator.measure(change_from_sql("change", CHANGE))
        findings.append({finding.name: finding for finding in measurement.findings})
    return *findings, before, contents(root)


def statuses(finding):
    return finding.broken_pass.status, finding.patched_pass.status


@pytest.mark.slow
def test_without_dbt_none_of_these_models_is_called_unchanged(runs):
    for name in NEEDING_DBT:
        assert "unchanged" not in statuses(runs[0][name]), name
    assert statuses(runs[0]["in_python"]) == statuses(runs[0]["pruned"]) == ("unmeasured", "unmeasured")


@pytest.mark.slow
def test_dbt_settles_python_models_and_hooks(runs):
    assert runs[1]["in_python"].patched_pass.diff.columns[0].ratio == 10
    assert (runs[1]["pruned"].rows_before, runs[1]["pruned"].patched_pass.rows) == (1, 2)


@pytest.mark.slow
def test_dbt_compiles_macros_against_the_migrated_tables(runs):
    # Shares of the maximum stay as they were once the maximum is looked up again.
    assert statuses(runs[1]["by_values"]) == ("unchanged", "unchanged")
    diff = runs[1]["by_columns"].broken_pass.diff
    assert (diff.missing, diff.added) == (("paid_at",), ("settled_at",))


@pytest.mark.slow
def test_dbt_reads_the_migrated_copy_of_a_file_and_every_pass_has_the_same_clock(runs):
    assert [column.name for column in runs[1]["exported"].broken_pass.diff.columns] == ["rate"]


@pytest.mark.slow
def test_nothing_in_the_project_is_written_not_even_by_an_external_model(runs):
    assert runs[2] == runs[3]


@pytest.mark.slow
def test_a_project_that_dbt_cannot_parse_is_the_users_error(tmp_path):
    (tmp_path / "dbt_project.yml").write_text("name: not a name")
    dbt = DbtProcess(Setup(tmp_path, "dev", "db", "main", INSTANT, {}), tmp_path, 60)
    with pytest.raises(CourtError, match=r"dbt cannot parse the project: .*not a name"):
        dbt.build(Order("model.x.y", False, {}, (), tmp_path / "delivery"))


def test_only_what_dbt_can_settle_is_handed_to_it(tmp_path):
    (tmp_path / "dbt_project.yml").write_text("name: shop")
    nodes = [
        model("plain"),
        model("written_to"),
        model("writer", config={"post-hook": ["truncate written_to"]}),
    ]
    nodes += [model(name, language="python", raw_code="same") for name in ("edited", "unedited")]
    project = load(tmp_path, manifest(*nodes))
    edited = replace(named(project)["edited"], raw_sql="as deployed")
    state = replace(project, models={**project.models, edited.id: edited})
    current, deployed = (
        {each.name for each in handed.models.values() if each.by_dbt}
        for handed in handed_to_dbt(project, state, "duckdb")
    )
    assert current == {"writer", "edited", "unedited"}
    assert deployed == {"writer", "unedited"}


def test_dbt_is_spared_the_models_that_a_change_cannot_reach(tmp_path):
    (tmp_path / "dbt_project.yml").write_text("name: shop")
    star = "{{ dbt_utils.star(this) }}"
    nodes = model("aside", "select 1", [], raw_code=star), model("reached", raw_code=star)
    project, _ = handed_to_dbt(
        load(tmp_path, manifest(*nodes, model("both", parents=["aside", "reached"]))), None, "duckdb"
    )
    scope = select_models(project, None, {}, [project.sources[0].relation])
    assert {each.name: each.by_dbt for each in scope.baseline} == {
        "aside": False,
        "reached": True,
        "both": False,
    }
    assert named(scope.project)["aside"].sql == "select 1"


def test_another_warehouse_and_a_lone_manifest_are_refused(tmp_path):
    project = load(tmp_path, manifest(model("a")))
    with pytest.raises(CourtError, match="a postgres project"):
        handed_to_dbt(replace(project, dialect="postgres"), None, "duckdb")
    with pytest.raises(CourtError, match="--project-dir"):
        handed_to_dbt(project, None, "duckdb")


# It stands in for dbt's process: the model is a copy of its input, until the fault strikes.
FAULTY_DBT = """
import json, re, sys, time, duckdb
from multiprocessing.connection import Connection
from pathlib import Path
channel = Connection(int(sys.argv[1]))
setup = json.loads(channel.recv_bytes())
{at_start}
channel.send_bytes(json.dumps(dict(duckdb=duckdb.__version__)).encode())
while order := json.loads(channel.recv_bytes()):
    with duckdb.connect() as connection:
        connection.execute(setup["required_sql"] + order["prepare_sql"])
        is_migrated = connection.execute("FROM raw.t").fetchall() == [(2,)]
        connection.execute("CREATE TABLE " + order["result"] + " AS FROM raw.t")
    file = Path(re.findall("ATTACH '(.*?)'", order["prepare_sql"])[-1])
    if is_migrated:
        {when_migrated}
    channel.send_bytes(b"{{}}")
"""


def with_faulty_dbt(tmp_path, monkeypatch, at_start="", when_migrated="pass", seconds=60):
    script = tmp_path / "worker.py"
    script.write_text(FAULTY_DBT.format(at_start=at_start, when_migrated=when_migrated))
    monkeypatch.setattr(process, "WORKER", script)
    monkeypatch.setenv("PATH", str(tmp_path))
    models, nodes = {"m": "from {{ source('raw', 't') }}"}, {"m": {"language": "python"}}
    root = make_project(tmp_path / "shop", "CREATE TABLE raw.t AS SELECT 1 AS n", models, nodes=nodes)
    return finding(simulate(root, "UPDATE raw.t SET n = 2", with_dbt=True, query_seconds=seconds), "m")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "seconds", "reason"),
    [
        ("time.sleep(60)", 1, "dbt ran longer than 1 s"),
        ("sys.exit('Killed')", 60, "ended unexpectedly. Killed"),
        ("file.write_text('half a file')", 60, "could not be read back"),
    ],
)
def test_a_dbt_that_hangs_or_dies_leaves_the_model_unmeasured(tmp_path, monkeypatch, fault, seconds, reason):
    found = with_faulty_dbt(tmp_path, monkeypatch, when_migrated=fault, seconds=seconds)
    assert statuses(found) == ("unmeasured", "unmeasured")
    assert reason in found.broken_pass.reason


def test_a_dbt_that_dies_as_it_starts_is_an_error_with_its_last_words(tmp_path, monkeypatch):
    with pytest.raises(CourtError, match=r"dbt did not start on .*No module named dbt"):
        with_faulty_dbt(tmp_path, monkeypatch, at_start="sys.exit('No module named dbt')")


def test_inputs_that_cannot_be_written_leave_the_model_unmeasured(tmp_path, monkeypatch):
    def full_disk(*_):
        raise CourtError("No space left on device")

    monkeypatch.setattr(DuckSandbox, "save", full_disk)
    found = with_faulty_dbt(tmp_path, monkeypatch)
    assert statuses(found) == ("unmeasured", "unmeasured")
    assert "No space left" in found.broken_pass.reason


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ('Runtime Error in model m\n  Binder Error: Referenced column "a" not found', "error"),
        ("Python model failed:\n  KeyError: 'a'", "error"),
        ("[Errno 28] No space left on device", "limit"),
        (
            "TransactionContext Error: Failed to commit: Could not write file: No space left on device",
            "limit",
        ),
        ("FATAL Error: database has been invalidated", "limit"),
        ("INTERNAL Error: Attempted to access index 0", "unsupported"),
    ],
)
def test_only_the_models_own_error_counts_as_broken(message, kind):
    assert failure_of(message).kind == kind


CHANCE = """import random, uuid
def model(dbt, session):
    return dbt.source('raw', 't').project({!r}.format({}))
"""
LISTED = (
    "select {% for c in adapter.get_columns_in_relation(source('raw', 't'))[:1] %}{{ c.name }}{% endfor %}, "
    "'EXTRA' as extra from {{ source('raw', 't') }}"
)


@pytest.fixture(scope="module")
def twice(tmp_path_factory):
    """An unread column added, measured with an empty cache and again; and what dbt built each time."""
    root = make_project(tmp_path_factory.mktemp("shop"), "CREATE TABLE raw.t AS SELECT 1 AS n", {})
    (root / "models").mkdir()
    for name, text in {
        "sources.yml": "sources: [{name: raw, tables: [{name: t}]}]",
        "seeded.py": CHANCE.format("n, {} as draw", "random.random()"),
        "unseeded.py": CHANCE.format("n, '{}' as draw", "uuid.uuid4()"),
        "listed.sql": LISTED,
        "stamped.sql": LISTED.replace("EXTRA", "{{ run_started_at }}"),
    }.items():
        (root / "models" / name).write_text(text)
    (root / "dbt_project.yml").write_text("name: shop\nprofile: shop\nmodels: {+materialized: table}")
    dbt(root, "compile")
    build, orders, found = DbtProcess.build, [], []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cache, "LEAST_SECONDS", 0)
        patch.setattr(DbtProcess, "build", lambda self, order: orders.append(order) or build(self, order))
        for _ in range(2):
            measurement = simulate(root, "ALTER TABLE raw.t ADD COLUMN note TEXT", with_dbt=True)
            found.append((measurement, Counter(order.model_id.rpartition(".")[2] for order in orders)))
            orders.clear()
    return found


@pytest.mark.slow
def test_chance_in_a_python_model_is_not_taken_for_a_change(twice):
    (measurement, _), _ = twice
    assert statuses(finding(measurement, "seeded")) == ("unchanged", "unchanged")
    assert statuses(finding(measurement, "unseeded")) == ("unmeasured", "unmeasured")


@pytest.mark.slow
def test_only_the_baseline_of_a_plain_query_that_reads_no_clock_is_cached(twice):
    (first, cold), (second, warm) = twice
    assert cold - warm == {"listed": 1}
    assert statuses(finding(first, "listed")) == statuses(finding(second, "listed")) == ("unchanged",) * 2
