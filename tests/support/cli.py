"""Runs the command line in this process, or in one of its own."""

import os
import subprocess
import sys
from pathlib import Path

from typer.testing import CliRunner

from contract_court.cli.app import build_app

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "contract_court"]


def run(command, *arguments):
    return CliRunner().invoke(build_app([command]), [command, *map(str, arguments)], catch_exceptions=False)


def environment(**variables):
    return {**os.environ, "PYTHONPATH": str(ROOT), **variables}


def run_process(*arguments, cwd=None, **variables):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=environment(**variables), capture_output=True, check=False)
