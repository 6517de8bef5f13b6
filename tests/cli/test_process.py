"""What only a real process shows: imports, streams, terminals and signals."""

import os
import pty
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.cli import COMMAND, environment, run_process
from tests.support.projects import write_migration

SILENT, SAFE = "migrations/1_dollars.sql", "migrations/2_add.sql"
SLOW_TO_IMPORT = {"dagster", "dagster_dbt", "dbt", "pandas", "numpy", "pyarrow", "openai", "jinja2"}


@pytest.mark.parametrize(("form", "also_unused"), [("text", []), ("json", ["rich"])])
def test_simulate_imports_nothing_that_it_does_not_use(shop, form, also_unused):
    done = run_process("simulate", SILENT, "--format", form, PYTHONPROFILEIMPORTTIME="1")
    imported = {line.split("|")[-1].strip() for line in done.stderr.decode().splitlines()}
    assert done.returncode == 1
    assert "duckdb" in imported
    assert not imported & {*SLOW_TO_IMPORT, *also_unused, "contract_court.contracts"}


@pytest.mark.parametrize("module", ["typer", "duckdb", "sqlglot"])
def test_ctrl_c_during_start_up_gives_130_and_no_traceback(shop, module):
    script = f"""
import os, runpy, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
def interrupt(event, details):
    if event == "import" and details[0] == {module!r}:
        os.kill(os.getpid(), signal.SIGINT)
sys.addaudithook(interrupt)
runpy.run_module("contract_court", run_name="__main__")
"""
    command = [COMMAND[0], "-c", script, "simulate", SAFE]
    done = subprocess.run(command, capture_output=True, env=environment(), check=False)
    assert (done.returncode, done.stdout, done.stderr) == (130, b"", b"Stopped.\n")


def test_a_terminal_that_is_not_utf_8_gets_escapes(shop):
    write_migration(shop, "update raw.orders set buyer = upper(buyer)", "3")
    done = run_process("simulate", "migrations/3.sql", PYTHONIOENCODING="ascii")
    assert (done.returncode, done.stderr) == (1, b"")
    assert rb"Zo\xeb" in done.stdout


def test_a_closed_pipe_does_not_alter_the_status(shop):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*COMMAND, "simulate", SAFE]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, env=environment(), check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_under_standard_output_is_an_error(shop):
    with Path("/dev/full").open("wb") as full:
        command = [*COMMAND, "simulate", SAFE]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, env=environment(), check=False)
    assert done.returncode == 2
    assert done.stderr.startswith(b"error: standard output: No space left")


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_progress_and_colour_unless_no_color_is_set(shop, no_color, coloured):
    screen, terminal = pty.openpty()
    variables = environment(TERM="xterm", NO_COLOR=no_color)
    shown = b""
    with subprocess.Popen([*COMMAND, "simulate", SAFE], stdout=terminal, stderr=terminal, env=variables):
        os.close(terminal)
        with suppress(OSError):  # Linux ends a terminal's output with an error.
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert b"\x1b[2K" in shown, "the progress line is drawn, and then erased"
    assert b"SAFE" in shown
    assert (b"32m" in shown) is coloured


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_long_query_and_leaves_nothing_behind(shop, tmp_path, stop):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    write_migration(
        shop, "update raw.orders set id = (select max(hash(i) % 7) from range(1000000000000) t(i))", "3"
    )
    with subprocess.Popen(
        [*COMMAND, "simulate", "migrations/3.sql"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=environment(TMPDIR=str(scratch)),
        # A shell's background jobs start with Ctrl-C ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            while not any(path.is_dir() for path in scratch.iterdir()) and process.poll() is None:
                time.sleep(0.05)
            time.sleep(1)
            process.send_signal(stop)
            streams = process.communicate(timeout=60)
        finally:
            process.kill()
    assert (process.returncode, *streams) == (128 + stop, b"", b"Stopped.\n")
    assert list(scratch.iterdir()) == []
