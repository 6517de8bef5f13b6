"""The small project with a contract to turn cents into dollars, and no pending migration."""

import shutil
from functools import cache

from tests.support.cases import (
    TO_DOLLARS,
    court_on,
    shop,
)
from tests.support.projects import write_migration


@cache
def negotiated_shop(folder):
    """It is made once, so copy it before writing to it."""
    root = shop(folder / "negotiated_shop")
    migration = write_migration(root, TO_DOLLARS)
    court_on(root).negotiate(migration)
    migration.unlink()
    return root


def file_of(root, ending):
    (found,) = (root / "contracts").glob(f"*.{ending}")
    return found


def check(root, sql, on=0, base=None, **flags):
    return court_on(root, on, **flags).check([write_migration(root, sql, "009_attempt")], base=base)


def deploy(root):
    return shutil.copytree(root / "target", root / "deployed")
