"""The project in tests/project/features, which uses dbt in every way that the loader knows."""

import shutil
from functools import cache
from pathlib import Path

from tests.support.dbt import dbt


@cache
def built_features(base):
    """Built once, with that manifest kept in `first`, then compiled again now that its tables exist."""
    project = shutil.copytree(Path(__file__).parents[1] / "project" / "features", base / "features")
    dbt(project, "build", "--full-refresh")
    shutil.copytree(project / "built", project / "first")
    dbt(project, "compile")
    return project
