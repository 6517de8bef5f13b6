"""Where a plan's steps go among the migrations, and where the original migration is kept meanwhile."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from contract_court.contracts.format.store import StoredContract
from contract_court.contracts.plan.checklist import PlanPaths
from contract_court.migrations.folder import down_file
from contract_court.migrations.new_files import later_path
from contract_court.migrations.revisions import revision_of


def plan_paths(
    record: StoredContract, project: Path, migrations: Mapping[str, Path], here: Path
) -> PlanPaths:
    """`migrations` are the project's, by name and in order. Commands are to be run in `here`."""
    original = original_of(record, project, migrations)
    files = [original, down_file(original)] if original and original.is_file() else []
    title = "retire_" + re.sub(r"\W+", "_", record.contract.name)
    placed = next((path for name, path in migrations.items() if name.endswith(title)), None)
    plan, after, head = record.contract.plan, None, None
    if plan and original and plan.retire.endswith(".py"):
        stored = revision_of(record.path.with_name(plan.retire))
        after = original.with_name(f"{stored.id}_{title}.py")
        # Other revisions may have come since the plan was written. One that is held back is no parent.
        chain = (revision_of(path).id for path in migrations.values() if plan.expand or path != original)
        head = next(filter(None, reversed(list(chain))), None)
        head = None if head in stored.parents else head
    elif original:
        after = later_path([*migrations.values(), original], title)
    return PlanPaths(
        here,
        project,
        record.path.parent,
        tuple((file, _kept_as(record, file)) for file in files if file),
        original,
        placed or after,
        retire_placed=placed is not None,
        retire_after=head,
    )


def original_of(record: StoredContract, project: Path, migrations: Mapping[str, Path]) -> Path | None:
    """The migration that the talks began with, or where it was."""
    plan = record.contract.plan
    return migrations.get(record.contract.change) or (
        Path(os.path.normpath(project / plan.migration)) if plan and plan.migration else None
    )


def is_kept_aside(record: StoredContract) -> bool:
    return any(record.path.parent.glob(f"{record.contract.name}.original.*"))


def _kept_as(record: StoredContract, file: Path) -> Path:
    """A YAML file's name gets an ending, or it would be read as a contract."""
    ending = ".txt" if file.suffix.lower() in (".yml", ".yaml") else ""
    return record.path.with_name(f"{record.contract.name}.original.{file.name}{ending}")
