"""Runs in a real tracking server, read back through its REST API."""

import json
import secrets
import socket
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import dagster as dg
import pytest

from contract_court import Verdict
from tests.support import cli
from tests.support.cases import TO_DOLLARS, court_on, shop
from tests.support.chat_server import chat_server
from tests.support.dagster_runs import Deployment
from tests.support.projects import write_migration
from tests.support.services import service_url

pytestmark = pytest.mark.mlflow

STAGES = ("rehearsal", "baseline_warehouse", "broken_pass", "patched_pass", "next_run", "mart_diff")
TOTAL = "69.49"


def fetch(path, /, body=None, **query):
    url = f"{service_url('mlflow')}/{path}?{urlencode(query)}"
    request = Request(url, body and json.dumps(body).encode(), {"Content-Type": "application/json"})
    with build_opener(ProxyHandler({})).open(request) as response:
        return response.read().decode()


def api(path, body=None, **query):
    return json.loads(fetch(f"api/2.0/mlflow/{path}", body, **query))


def runs_in(experiment):
    """Oldest first, each with its data as mappings, and the texts of its files."""
    id_ = api("experiments/get-by-name", experiment_name=experiment)["experiment"]["experiment_id"]
    runs = []
    for run in api("runs/search", {"experiment_ids": [id_], "order_by": ["start_time"]})["runs"]:
        data = {part: {each["key"]: each["value"] for each in held} for part, held in run["data"].items()}
        run_id = run["info"]["run_id"]
        names = [each["path"] for each in api("artifacts/list", run_id=run_id)["files"]]
        files = {name: fetch("get-artifact", path=name, run_id=run_id) for name in names}
        runs.append({**run["info"], **data, "files": files})
    return runs


@pytest.fixture
def experiment(monkeypatch):
    name = f"test {secrets.token_hex(4)}"
    monkeypatch.setenv("CONTRACT_COURT_MLFLOW_URL", service_url("mlflow").replace("//", "//court:hush@"))
    monkeypatch.setenv("CONTRACT_COURT_MLFLOW_EXPERIMENT", name)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return name


@pytest.fixture
def root(tmp_path):
    write_migration(shop(tmp_path), TO_DOLLARS)
    return tmp_path


def test_a_simulation_is_a_run_and_no_values_applies(experiment, root, caplog):
    for flags in ([], ["--no-values"]):
        assert cli.run("simulate", "001_change", "--project-dir", root, *flags).exit_code == 1
    shown, withheld = runs_in(experiment)
    assert not caplog.text
    assert (shown["run_name"], shown["status"]) == ("simulation 001_change", "FINISHED")
    assert (shown["tags"]["verdict"], shown["params"]["file"]) == ("silent", "migrations/001_change.sql")
    reports = [
        model for model in json.loads(shown["files"]["result.json"])["models"].values() if model["report"]
    ]
    assert shown["metrics"]["reports.broken"] == sum(each["broken_pass"] == "broken" for each in reports) > 0
    stages = [shown["metrics"][f"seconds.{stage}"] for stage in STAGES]
    assert 0 < sum(stages) <= shown["metrics"]["seconds.total"]
    assert all(TOTAL in text for text in shown["files"].values())
    assert set(withheld["files"]) == {"page.html", "result.json"}
    assert TOTAL not in json.dumps(withheld["files"])
    assert "hush" not in json.dumps([shown, withheld])


def test_a_negotiation_has_the_models_prompts_and_replies(experiment, root, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-hush")
    with chat_server() as server:
        llm = {"model": "scripted", "base_url": server.settings().base_url}
        case = court_on(root, llm=llm).negotiate("001_change")
    (run,) = runs_in(experiment)
    calls = json.loads(run["files"]["language_model.json"])
    assert [call["messages"] for call in calls] == [request["messages"] for request in server.requests]
    assert json.loads(calls[1]["reply"])["line"] == case.talks.turns[0].line
    assert (run["tags"]["outcome"], run["params"]["language_model"]) == (case.settlement.outcome, "scripted")
    assert run["metrics"]["llm.calls"] == len(server.requests)
    assert run["metrics"]["notice_days"] == case.talks.terms.notice_days
    assert run["metrics"]["seconds.talks"] >= run["metrics"]["seconds.llm"] > 0
    assert "hush" not in json.dumps(run)


def test_a_sweep_is_one_run(experiment, root):
    sweep = court_on(root).sweep(["raw.plans"], negotiate_top=1).sweep
    (run,) = runs_in(experiment)
    assert (run["tags"]["kind"], run["params"]["tables"]) == ("sweep", "raw.plans")
    assert run["metrics"]["trials"] == len(sweep.trials)
    assert run["metrics"]["trials.breaks"] == sum(t.verdict is Verdict.BREAKS for t in sweep.trials) > 0
    assert "cents" in run["files"]["page.html"]


def test_dagster_logs_the_simulation_and_the_talks_without_values(experiment, root, monkeypatch):
    monkeypatch.setenv("CONTRACT_COURT_NO_VALUES", "1")
    with dg.DagsterInstance.ephemeral() as instance:
        Deployment(root, instance).run("001_change")
    simulation, talks = runs_in(experiment)
    assert (simulation["tags"]["verdict"], talks["tags"]["talks"]) == ("silent", "agreed")
    assert {f"seconds.{stage}" for stage in STAGES} < set(simulation["metrics"])
    assert TOTAL not in json.dumps([simulation["files"], talks["files"]])


@pytest.fixture
def closed_port(experiment, monkeypatch):
    """The tracking server's address is a socket that refuses until it is told to listen."""
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        monkeypatch.setenv(
            "CONTRACT_COURT_MLFLOW_URL", f"http://court:hush@127.0.0.1:{port.getsockname()[1]}"
        )
        yield port


def test_a_server_that_hangs_loses_no_verdict(closed_port, root):
    closed_port.listen()
    done = cli.run_process("simulate", "001_change", "--format", "json", cwd=root)
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (1, "silent")
    assert done.stderr.decode().splitlines() == [
        "warning: This run was not logged to MLflow in full. "
        "The server could not be reached, or did not answer in time. Check mlflow.url."
    ]


def test_a_server_that_is_down_is_a_warning_in_dagsters_log(closed_port, root):
    assets = ("baseline_warehouse", "broken_pass", "patched_pass", "mart_diff")
    with dg.DagsterInstance.ephemeral() as instance:
        result = Deployment(root, instance).run("001_change", *assets)
        log = [entry.user_message for entry in instance.all_logs(result.run_id)]
    assert result.success
    assert sum("could not be reached" in line for line in log) == 1
    assert "hush" not in repr(log)
