"""A process that used a sandbox ends with its own exit status."""

import subprocess
import sys
import threading
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform == "win32", reason="It calls usleep")
def test_no_cursor_is_freed_on_another_thread_while_python_exits():
    program = Path(__file__).with_name("exit_race.py")
    done = subprocess.run([sys.executable, program], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (1, "")


def test_a_closed_sandbox_leaves_no_thread(duck_sandbox):
    running = set(threading.enumerate())
    sandbox, _ = duck_sandbox("")
    sandbox.build("SELECT 1 AS a", {})
    assert set(threading.enumerate()) > running
    sandbox.close()
    assert set(threading.enumerate()) <= running
