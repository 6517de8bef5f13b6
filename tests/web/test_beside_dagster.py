import socket
from functools import partial

import dagster as dg
import httpx2
import pytest

from contract_court.orchestration import server
from tests.support.cli import run
from tests.support.dagster_runs import Deployment, materialised
from tests.web.support import Visitor

CLIENT = {"follow_redirects": True, "trust_env": False, "timeout": 120}


@pytest.mark.slow
def test_ui_prints_the_apps_address_first_and_each_links_to_the_other(root, monkeypatch):
    seen = {}

    def in_this_process(project_dir, port, variables, say):
        """Stands in for Dagster's servers: one real run, with the variables that they would be given."""
        monkeypatch.setenv("CONTRACT_COURT_APP_URL", variables["CONTRACT_COURT_APP_URL"])
        with dg.DagsterInstance.ephemeral() as instance:
            result = Deployment(project_dir, instance).run("001_change")
        seen["run"] = f"http://127.0.0.1:{port}/runs/{result.run_id}"
        with httpx2.Client(base_url=printed[0].split()[-1].partition("/?")[0], **CLIENT) as client:
            client.get(printed[0].split()[-1])
            seen["page"] = Visitor(client).open(materialised(result)["mart_diff"]["in the app"])

    printed = []
    monkeypatch.setattr("contract_court.cli.console.note", printed.append)
    monkeypatch.setattr(server, "serve", in_this_process)
    assert run("ui", "--project-dir", root, "--app-port", 0).exit_code == 0
    assert printed[0].startswith("The app is at http://127.0.0.1:")
    assert seen["page"].find("a", string="Its run in Dagster")["href"] == seen["run"]


def test_the_app_will_not_listen_elsewhere_without_a_proxy(root):
    done = run("app", "--project-dir", root, "--host", "127.0.0.2")
    assert (done.exit_code, "--trusted-proxy" in done.stderr) == (2, True)


def test_ui_serves_the_app_on_another_port_if_its_own_is_taken(root, monkeypatch):
    enter = partial(httpx2.get, trust_env=False)
    printed = []
    monkeypatch.setattr("contract_court.cli.console.note", printed.append)
    monkeypatch.setattr(server, "serve", lambda *_: printed.append(enter(printed[0].split()[-1])))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setattr("contract_court.cli.ui.APP_PORT", port)
        assert run("ui", "--project-dir", root).exit_code == 0
        refused = run("ui", "--project-dir", root, "--app-port", port)
    assert (printed[-1].status_code, printed[-1].url.port != port) == (303, True)
    assert (refused.exit_code, "Choose another with --app-port" in refused.stderr) == (2, True)
