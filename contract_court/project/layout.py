"""Where dbt_project.yml says that things are."""

from dataclasses import dataclass
from pathlib import Path

from contract_court.errors import CourtError
from contract_court.project.variables import dbt_variable, rendered

PROJECT_FILE = "dbt_project.yml"


@dataclass(frozen=True)
class Layout:
    """`name` is empty for a folder that is no dbt project. The other folders are relative to `root`."""

    root: Path
    name: str = ""
    profile: str = ""
    target_folder: str = "target"
    packages_folder: str = "dbt_packages"
    model_folders: tuple[str, ...] = ("models",)
    seed_folders: tuple[str, ...] = ("seeds",)
    snapshot_folders: tuple[str, ...] = ("snapshots",)
    macro_folders: tuple[str, ...] = ("macros",)

    @property
    def manifest(self) -> Path:
        return self.root / (dbt_variable("TARGET_PATH") or self.target_folder) / "manifest.json"


def read_layout(root: Path) -> Layout:
    file = root / PROJECT_FILE
    if not file.is_file():
        return Layout(root)

    from contract_court.files.yaml import read_yaml

    document = read_yaml(file, repeated_keys=True)
    if not isinstance(document, dict) or not document.get("name"):
        raise CourtError("The dbt project has no name", file=file, remedy="Check the file with: dbt debug")

    def folders(kind: str) -> tuple[str, ...]:
        listed = document.get(f"{kind}-paths", [f"{kind}s"]) or []
        return tuple(rendered(folder, file) for folder in (listed if isinstance(listed, list) else [listed]))

    return Layout(
        root=root,
        name=rendered(document["name"], file),
        profile=str(document.get("profile") or ""),
        target_folder=rendered(document.get("target-path"), file) or "target",
        packages_folder=rendered(document.get("packages-install-path"), file) or "dbt_packages",
        model_folders=folders("model"),
        seed_folders=folders("seed"),
        snapshot_folders=folders("snapshot"),
        macro_folders=folders("macro"),
    )
