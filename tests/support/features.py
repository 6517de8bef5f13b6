"""The project in tests/project/features, which uses dbt in every way that the loader knows."""

import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path


def dbt(project, *arguments):
    command = [sys.executable, "-m", "dbt.cli.main", *arguments]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@cache
def built_features(base):
    """Built once, with that manifest kept in `first`, then compiled again now that its tables exist."""
    project = shutil.copytree(Path(__file__).parents[1] / "project" / "features", base / "features")
    dbt(project, "build", "--full-refresh")
    shutil.copytree(project / "built", project / "first")
    dbt(project, "compile")
    return project
