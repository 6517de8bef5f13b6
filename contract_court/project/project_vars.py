"""What dbt_project.yml tells a model's Jinja: the values of `var()`, and where `dispatch` looks."""

import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from contract_court.project.layout import PROJECT_FILE, Layout
from contract_court.project.manifest import Manifest


class ProjectVars:
    """The files are read only when a value is asked for. Without them, no value is known."""

    def __init__(self, layout: Layout, manifest: Manifest) -> None:
        self._layout = layout
        self._manifest = manifest
        self._by_package: dict[str, Mapping[str, Any] | None] = {}

    def of(self, package: str) -> Mapping[str, Any] | None:
        """The vars of this package's models: its own, overridden by the project's, then by `--vars`."""
        if package not in self._by_package:
            is_own = package == self._layout.name
            levels = [{} if is_own else self._packages.get(package), self._own]
            merged: dict[str, Any] = {}
            for level in filter(None, levels):
                scoped = level.get(package)
                merged |= {**level, **(scoped if isinstance(scoped, dict) else {})}
            given = json.loads(self._manifest.invocation.variables)
            self._by_package[package] = None if None in levels else merged | given
        return self._by_package[package]

    @cached_property
    def search_orders(self) -> dict[str, list[str]]:
        """The packages in which a macro namespace is looked up, where the project says."""
        stated = _document(self._layout.root / PROJECT_FILE).get("dispatch")
        return {
            str(each.get("macro_namespace")): each["search_order"]
            for each in (stated if isinstance(stated, list) else ())
            if isinstance(each, dict) and isinstance(each.get("search_order"), list)
        }

    @cached_property
    def _own(self) -> Mapping[str, Any] | None:
        if not self._layout.name:
            return None
        files = (self._layout.root / name for name in (PROJECT_FILE, "vars.yml"))
        return {name: value for file in files for name, value in _vars_in(_document(file)).items()}

    @cached_property
    def _packages(self) -> Mapping[str, Mapping[str, Any]]:
        files = (self._layout.root / self._layout.packages_folder).glob(f"*/{PROJECT_FILE}")
        return {str(document.get("name")): _vars_in(document) for document in map(_document, files)}


def _document(file: Path) -> Mapping[str, Any]:
    from contract_court.files.yaml import read_yaml

    document = read_yaml(file, repeated_keys=True) if file.is_file() else None
    return document if isinstance(document, dict) else {}


def _vars_in(document: Mapping[str, Any]) -> Mapping[str, Any]:
    stated = document.get("vars")
    return stated if isinstance(stated, dict) else {}
