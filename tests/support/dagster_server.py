"""Real Dagster processes, started on loopback and stopped again."""

import os
import signal
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress

PATIENCE_SECONDS = 400


@contextmanager
def running(command, log, **options):
    # Where the tests run as a background job, Dagster would inherit their deafness to signals.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with log.open("ab") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True, **options)
    try:
        yield process
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(60)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_until(condition, process, log):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert process.poll() is None, log.read_text()[-5000:]
        assert time.monotonic() < deadline, log.read_text()[-5000:]
        time.sleep(0.5)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def ask(url, query):
    """The answer to a GraphQL query as text; empty while the server is starting."""
    request = urllib.request.Request(
        f"{url}/graphql", query.encode(), {"Content-Type": "application/graphql"}
    )
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as reply:
            return reply.read().decode()
    except OSError:
        return ""


@contextmanager
def serving(command, log, **options):
    """Gives the address of a UI whose code location has loaded."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with running([*command, "--port", str(port)], log, **options) as process:
        wait_until(lambda: "deploy_gate" in ask(url, "{assetNodes {assetKey {path}}}"), process, log)
        yield url, process
