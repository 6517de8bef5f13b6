"""The package as a user gets it: installed by pip, outside the checkout, with no pinned versions."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.dagster_server import ask, serving, wait_until

pytestmark = pytest.mark.package

ROOT = Path(__file__).parents[1]
LEFTOVERS = ("target/manifest.json", "logs/dbt.log", "warehouse.duckdb", ".user.yml", ".court/cache/entry")
JUDGED = '{assetNodes(assetKeys: [{path: ["signed_contract"]}]) {assetMaterializations {partition}}}'


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The committed tree, with what trying the example out leaves in it."""
    folder = tmp_path_factory.mktemp("clone")
    run("git", "clone", "--quiet", ROOT, folder)
    for name in LEFTOVERS:
        (folder / "dbt_project" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "dbt_project" / name).touch()
    return folder


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", folder)
    yield folder / "bin"
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def wheel(clone, programs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(programs / "pip", "wheel", "--no-deps", "--wheel-dir", folder, clone)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_the_package_and_the_example_and_nothing_else(wheel, clone):
    tracked = run("git", "ls-files", "contract_court", "dbt_project", cwd=clone).splitlines()

    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}

    assert shipped == {name.replace("dbt_project/", "contract_court/example/") for name in tracked}


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_demo_and_ui_work_from_any_folder(origin, wheel, clone, programs, tmp_path):
    run(programs / "pip", "uninstall", "--yes", "contract-court")
    run(programs / "pip", "install", wheel if origin == "wheel" else f"git+{clone.as_uri()}")
    folder, log = tmp_path / "any folder", tmp_path / "ui.log"
    folder.mkdir()
    options = {"cwd": folder, "env": {**os.environ, "XDG_DATA_HOME": str(tmp_path / "data")}}

    assert "100 times lower" in run(programs / "contract-court", "demo", **options)

    # Started as a script's background job is, which must still stop when it is told to.
    command = ["sh", "-c", 'trap "" INT; exec "$@"', "sh", programs / "contract-court", "ui"]
    with serving(command, log, **options) as (url, server):
        wait_until(lambda: "001_amount_in_dollars" in ask(url, JUDGED), server, log)
    assert server.returncode == 0
    assert not list(folder.iterdir())
