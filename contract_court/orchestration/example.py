"""The bundled example: where it is, and how to get a built copy of it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from contract_court.errors import CourtError
from contract_court.files.atomic import locked
from contract_court.settings.load import PREFIX, find_project_dir, settings_file

_PACKAGE = Path(__file__).resolve().parents[1]
_BUILT = ("warehouse.duckdb", "target/manifest.json", "target/run_results.json")
_LEFTOVERS = shutil.ignore_patterns("target", "logs", ".court", ".user.yml", "*.duckdb*", "*.v[0-9]*.*")


def example_dir() -> Path:
    """A wheel carries the example inside the package; a checkout has it at the top."""
    packaged = _PACKAGE / "example"
    return packaged if packaged.is_dir() else _PACKAGE.parent / "dbt_project"


def project_to_serve(given: Path | None = None) -> Path:
    """The project that is named or that we are in, and otherwise the example, built if need be."""
    project_dir = find_project_dir(given)
    named = given or os.environ.get(f"{PREFIX}PROJECT_DIR") or os.environ.get(f"{PREFIX}MANIFEST")
    if not (named or (project_dir / "dbt_project.yml").is_file() or settings_file(project_dir)):
        project_dir = _writable_example()
    if project_dir == _writable_example():
        with locked(project_dir):
            if not (project_dir / "dbt_project.yml").is_file():
                copy_example(project_dir)
            if not all((project_dir / name).is_file() for name in _BUILT):
                print(f"Building the example in {project_dir} with dbt", file=sys.stderr)
                build_example(project_dir)
    return project_dir


def _writable_example() -> Path:
    """People drop migrations into it, which an installed package is no place for."""
    if not example_dir().is_relative_to(_PACKAGE):
        return example_dir()
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share")
    return (data / "contract-court" / "example").resolve()


def copy_example(destination: Path) -> Path:
    """Copy the example's own files, without the contracts and builds that trying it out leaves behind."""
    shutil.copytree(example_dir(), destination, ignore=_LEFTOVERS, dirs_exist_ok=True)
    return destination


def build_example(project_dir: Path) -> None:
    """Load the seeds and build the models with real dbt. Only ever called on the example or a copy."""
    # The user's own DBT_* variables could point this build at their warehouse.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("DBT_")}
    # So could a .env file in a folder above, which dbt 1.12 would load.
    environment["PYTHON_DOTENV_DISABLED"] = "1"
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
            remedy="Mend that, then run this command again.",
        )
