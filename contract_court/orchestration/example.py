"""The bundled example: where it is, and how to get a built copy of it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from contract_court.errors import CourtError

_PACKAGE = Path(__file__).resolve().parents[1]
_LEFTOVERS = shutil.ignore_patterns("target", "logs", ".court", ".user.yml", "*.duckdb", "*.duckdb.wal")


def example_dir() -> Path:
    """A wheel carries the example inside the package; a checkout has it at the top."""
    packaged = _PACKAGE / "example"
    return packaged if packaged.is_dir() else _PACKAGE.parent / "dbt_project"


def copy_example(destination: Path) -> Path:
    """Copy the example's own files, without what a build leaves behind."""
    shutil.copytree(example_dir(), destination, ignore=_LEFTOVERS, dirs_exist_ok=True)
    return destination


def build_example(project_dir: Path) -> None:
    """Load the seeds and build the models with real dbt. Only ever called on the example or a copy."""
    # The user's own DBT_* variables could point this build at their warehouse.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("DBT_")}
    command = [sys.executable, "-m", "dbt.cli.main", "build", "--full-refresh", "--profiles-dir", "."]
    build = subprocess.run(
        [*command, "--quiet", "--no-use-colors", "--no-send-anonymous-usage-stats"],
        cwd=project_dir,
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    if build.returncode != 0:
        raise CourtError(
            f"dbt could not build the example: {build.stdout.strip() or build.stderr.strip()}",
            file=project_dir,
            remedy="Mend that, then run in that folder: dbt build --full-refresh",
        )
