import gc
import os
import shutil

import pytest
from filelock import FileLock

from contract_court.orchestration.example import build_example, copy_example
from tests.support.projects import run_sql
from tests.support.signed import file_of, negotiated_shop

# What a developer's shell or a CI runner sets must not reach the code under test.
FOREIGN_PREFIXES = ("CONTRACT_COURT_", "DBT_", "DAGSTER_", "OPENAI_", "GITHUB_")
FOREIGN_NAMES = ("NO_COLOR", "FORCE_COLOR", "COLUMNS", "GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
    "DAGSTER_DISABLE_TELEMETRY": "1",
}


def pytest_configure():
    """Dagster's and dbt's modules are millions of objects, which each full collection would walk."""
    gc.set_threshold(50_000)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def clean_environment():
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(FOREIGN_PREFIXES) or name in FOREIGN_NAMES:
                patch.delenv(name)
        for name, value in NO_TELEMETRY.items():
            patch.setenv(name, value)
        yield


@pytest.fixture(scope="session")
def built_example(tmp_path_factory, clean_environment):
    """The example, built by real dbt once per test run. Tests only read it; `example` is for writing."""
    root = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        root = root.parent
    project, done = root / "built_example", root / "built_example.done"
    with FileLock(root / "built_example.lock"):
        if not done.exists():
            build_example(copy_example(project))
            done.touch()
    return project


@pytest.fixture
def example(built_example, tmp_path):
    """A private copy of the built example."""
    return shutil.copytree(
        built_example, tmp_path / "example", ignore=shutil.ignore_patterns(".court", "logs")
    )


@pytest.fixture
def signed(tmp_path_factory, tmp_path):
    return shutil.copytree(negotiated_shop(tmp_path_factory.getbasetemp()), tmp_path / "shop")


@pytest.fixture
def expanded(signed):
    run_sql(signed, file_of(signed, "expand.sql").read_text())
    return signed
