"""Dagster's web server and daemon, started on one project."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path

import dagster as dg
import yaml

from contract_court.errors import CourtError
from contract_court.files.atomic import locked, write_atomic
from contract_court.orchestration.sensors import UNDER_WAY
from contract_court.orchestration.state import state_dir
from contract_court.reporting.dagster_texts import RUN_ABANDONED

HOST = "127.0.0.1"
# Dagster's own front page is a timeline of runs, which is green whatever the gate says.
FRONT_PAGE = "/assets/pending_changes"
# One simulation uses every core, so more runs at once would only compete for memory.
INSTANCE_SETTINGS = {
    "telemetry": {"enabled": False},
    "nux": {"enabled": False},
    "concurrency": {"runs": {"max_concurrent_runs": 2}},
}
_WORKSPACE = {
    "load_from": [
        {
            "python_module": {
                "module_name": "contract_court.orchestration.definitions",
                "location_name": "contract_court",
            }
        }
    ]
}


def serve(project_dir: Path, port: int, variables: Mapping[str, str], say: Callable[[str], None]) -> None:
    """Run until interrupted. `variables` carry our settings to the processes that Dagster starts."""
    _require_free(port)
    home = state_dir(project_dir) / "dagster"
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(home, seconds=0))
        except CourtError as error:
            raise CourtError(
                "The UI is already running on this project",
                file=project_dir,
                remedy="Use that one, or stop it.",
            ) from error
        if not (home / "dagster.yaml").exists():
            write_atomic(home / "dagster.yaml", yaml.safe_dump(INSTANCE_SETTINGS))
        write_atomic(home / "workspace.yaml", yaml.safe_dump(_WORKSPACE))
        with dg.DagsterInstance.from_config(str(home)) as instance:
            fail_abandoned_runs(instance)
        environment = {
            **os.environ,
            **variables,
            "CONTRACT_COURT_PROJECT_DIR": str(project_dir),
            "DAGSTER_HOME": str(home),
            "DAGSTER_DISABLE_TELEMETRY": "1",
        }
        command = [sys.executable, "-m", "dagster", "dev", "--workspace", str(home / "workspace.yaml")]
        command += ["--host", HOST, "--port", str(port)]
        # Every run logs some two hundred lines, which the UI shows better than a terminal can.
        log = home / "server.log"
        output = stack.enter_context(log.open("wb"))
        # A script's background job ignores SIGINT, and a Dagster that inherits that ignores SIGTERM as well.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with subprocess.Popen(command, env=environment, stdout=output, stderr=output) as server:
            _wait_for(server, port, log, say)


def fail_abandoned_runs(instance: dg.DagsterInstance) -> None:
    """Runs whose server was killed would hold their place in the queue for ever. The sensor retries them."""
    for run in instance.get_runs(dg.RunsFilter(statuses=UNDER_WAY)):
        instance.report_run_failed(run, RUN_ABANDONED)


def _require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise CourtError(
            f"Port {port} cannot be used: {os.strerror(error.errno or 0)}",
            remedy="Choose another with --port.",
        ) from error


def _wait_for(server: subprocess.Popen[bytes], port: int, log: Path, say: Callable[[str], None]) -> None:
    try:
        while server.poll() is None and not _is_listening(port):
            time.sleep(0.25)
        if server.poll() is None:
            say(f"The UI is at http://{HOST}:{port}{FRONT_PAGE} and its log is {log}. Ctrl-C stops it.")
        if server.wait() != 0:
            last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise CourtError(f"Dagster stopped: {last_line}", remedy=f"See {log}")
    except KeyboardInterrupt:
        # A signal sent to this process alone must stop the daemon too.
        server.terminate()
        server.wait()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
