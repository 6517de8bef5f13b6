"""Where dbt_project.yml says that things are."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from contract_court.errors import CourtError
from contract_court.project.variables import Environment, dbt_variable, dotenv_variables, rendered

PROJECT_FILE = "dbt_project.yml"

_VERSION_IN_MANIFEST = re.compile(rb'"dbt_version":\s*"([^"]*)"')


@dataclass(frozen=True)
class Layout:
    """`name` is empty for a folder that is no dbt project. The other folders are relative to `root`.

    `allows_jinja_suffixes` is dbt's flag for reading files such as `orders.sql.j2`.
    `dotenv` holds the variables that dbt takes from a `.env` file.
    """

    root: Path
    name: str = ""
    profile: str = ""
    target_folder: str = "target"
    packages_folder: str = "dbt_packages"
    model_folders: tuple[str, ...] = ("models",)
    seed_folders: tuple[str, ...] = ("seeds",)
    snapshot_folders: tuple[str, ...] = ("snapshots",)
    macro_folders: tuple[str, ...] = ("macros",)
    allows_jinja_suffixes: bool = False
    dotenv: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def environment(self) -> Environment:
        return {**self.dotenv, **os.environ}

    @property
    def manifest(self) -> Path:
        folder = dbt_variable("TARGET_PATH", self.environment) or self.target_folder
        return self.root / folder / "manifest.json"


def is_before_1_12(dbt_version: str) -> bool:
    """Such a dbt reads neither `.env` nor `vars.yml`."""
    return bool(re.match(r"1\.(\d|1[01])\.", dbt_version))


def read_layout(root: Path, manifest: Path | None = None) -> Layout:
    """`.env` counts unless the manifest, by default the project's own, is from a dbt that ignores it."""
    file = root / PROJECT_FILE
    if not file.is_file():
        return Layout(root)

    from contract_court.files.yaml import read_yaml

    document = read_yaml(file, repeated_keys=True)
    if not isinstance(document, dict) or not document.get("name"):
        raise CourtError("The dbt project has no name", file=file, remedy="Check the file with: dbt debug")
    layout = _layout(root, document, dotenv_variables(root))
    if not layout.dotenv:
        return layout
    places = [manifest] if manifest else [layout.manifest, root / "target" / "manifest.json"]
    version = next(filter(None, map(_dbt_version, places)), "")
    return _layout(root, document, {}) if is_before_1_12(version) else layout


def _layout(root: Path, document: Mapping[str, object], dotenv: Mapping[str, str]) -> Layout:
    environment, flags = {**dotenv, **os.environ}, document.get("flags")

    def text(value: object) -> str:
        return rendered(value, root / PROJECT_FILE, environment)

    def folders(kind: str) -> tuple[str, ...]:
        listed = document.get(f"{kind}-paths", [f"{kind}s"]) or []
        return tuple(map(text, listed if isinstance(listed, list) else [listed]))

    return Layout(
        root=root,
        name=text(document["name"]),
        profile=str(document.get("profile") or ""),
        target_folder=text(document.get("target-path")) or "target",
        packages_folder=text(document.get("packages-install-path")) or "dbt_packages",
        model_folders=folders("model"),
        seed_folders=folders("seed"),
        snapshot_folders=folders("snapshot"),
        macro_folders=folders("macro"),
        allows_jinja_suffixes=isinstance(flags, dict) and bool(flags.get("allow_jinja_file_extensions")),
        dotenv=dotenv,
    )


def _dbt_version(manifest: Path) -> str:
    """dbt writes the metadata first, so the rest of a large file need not be read."""
    try:
        with manifest.open("rb") as file:
            found = _VERSION_IN_MANIFEST.search(file.read(4096))
    except OSError:
        return ""
    return found[1].decode(errors="replace") if found else ""
