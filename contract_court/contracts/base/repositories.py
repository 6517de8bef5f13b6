"""`check --base` where the migrations are in one repository and the dbt project in another."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from contract_court.contracts.base.git import GitRef
from contract_court.errors import CourtError
from contract_court.settings.schema import Settings


@dataclass(frozen=True)
class BaseRefs:
    """The base of the dbt project, with its settings and contracts, and the base of the migrations."""

    project: GitRef
    migrations: GitRef


def base_refs(ref: str, settings: Settings) -> BaseRefs:
    """A pull request belongs to the repository of the current folder, which must have the ref.

    The other repository is compared with its own ref of that name, or else with its last commit.
    """
    project = GitRef(ref, settings.project_dir)
    root = _root(settings.migrations) if settings.migrations else None
    if root is None or root == project.root:
        return BaseRefs(project, project)
    migrations, here = GitRef(ref, root), _root(Path.cwd())
    if here == migrations.root and not project.exists():
        project = GitRef("HEAD", project.root)
    elif here == project.root and not migrations.exists():
        migrations = GitRef("HEAD", root)
    return BaseRefs(project, migrations)


def _root(folder: Path) -> Path | None:
    with suppress(CourtError):
        return GitRef("HEAD", folder).root
    return None
