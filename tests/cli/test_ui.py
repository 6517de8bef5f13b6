import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

from typer.testing import CliRunner

from contract_court.cli.app import build_app
from contract_court.files.atomic import locked
from tests.support.dagster_server import free_port


def ui(project, port):
    return CliRunner().invoke(build_app(["ui"]), ["ui", "--project-dir", str(project), "--port", str(port)])


def test_dbt_is_never_run_on_the_users_own_project(example):
    shutil.rmtree(example / "target")

    result = ui(example, free_port())

    assert result.exit_code == 2
    assert "dbt " in result.stderr
    assert not (example / "target").exists()


def test_a_port_that_is_taken_is_reported(example):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = ui(example, taken.getsockname()[1])

    assert result.exit_code == 2
    assert "--port" in result.stderr


def test_a_second_ui_on_one_project_is_refused(example):
    with locked(example / ".court/dagster"), ThreadPoolExecutor(1) as other:
        result = other.submit(ui, example, free_port()).result()

    assert result.exit_code == 2
    assert "already running" in result.stderr
