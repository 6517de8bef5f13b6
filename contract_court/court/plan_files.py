"""Where a plan's steps go among the migrations, and where the original migration is kept meanwhile."""

import re
from collections.abc import Mapping
from pathlib import Path

from contract_court.contracts.format.store import StoredContract
from contract_court.contracts.plan.checklist import PlanPaths
from contract_court.migrations.folder import down_file

_NUMBERED = re.compile(r"([A-Za-z]?)(\d+)(_+|-)")


def plan_paths(record: StoredContract, project: Path, migrations: Mapping[str, Path]) -> PlanPaths:
    """`migrations` are the project's, by name and in order."""
    original = original_of(record, project, migrations)
    files = [original, down_file(original)] if original and original.is_file() else []
    title = "retire_" + re.sub(r"\W+", "_", record.contract.name)
    placed = next((path for name, path in migrations.items() if name.endswith(title)), None)
    return PlanPaths(
        Path.cwd(),
        project,
        record.path.parent,
        tuple((file, _kept_as(record, file)) for file in files if file),
        original,
        placed or (_after_all([*migrations.values(), original], title) if original else None),
        retire_placed=placed is not None,
    )


def original_of(record: StoredContract, project: Path, migrations: Mapping[str, Path]) -> Path | None:
    """The migration that the talks began with, or where it was."""
    plan = record.contract.plan
    return migrations.get(record.contract.change) or (
        project / plan.migration if plan and plan.migration else None
    )


def is_kept_aside(record: StoredContract) -> bool:
    return any(record.path.parent.glob(f"{record.contract.name}.original.*"))


def _kept_as(record: StoredContract, file: Path) -> Path:
    """A YAML file's name gets an ending, or it would be read as a contract."""
    ending = ".txt" if file.suffix.lower() in (".yml", ".yaml") else ""
    return record.path.with_name(f"{record.contract.name}.original.{file.name}{ending}")


def _after_all(paths: list[Path], title: str) -> Path:
    numbered = [(found, path) for path in paths if (found := _NUMBERED.match(path.name))]
    if not numbered:
        return paths[-1].with_name(f"{title}.sql")
    found, last = max(numbered, key=lambda each: int(each[0][2]))
    ending = ".up.sql" if last.name.endswith(".up.sql") else ".sql"
    return last.with_name(f"{found[1]}{int(found[2]) + 1:0{len(found[2])}}{found[3]}{title}{ending}")
