"""Which models people read, and whose they are."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from contract_court.project.manifest import Manifest, owner_name
from contract_court.project.nodes import Node
from contract_court.settings.schema import Settings

_REPORT_FOLDERS = frozenset(("marts", "reports"))


class Reports:
    def __init__(self, manifest: Manifest, settings: Settings) -> None:
        self._manifest = manifest
        self._settings = settings
        self._built_on = {parent for node in manifest.models for parent in node.parents}
        self._exposed: dict[str, str] = {}
        for exposure in manifest.exposures:
            for model in exposure.models:
                self._exposed[model] = self._exposed.get(model) or exposure.team

    def is_report(self, node: Node) -> bool:
        """A leaf, a model in a reports folder, one with an owner, or one that an exposure names."""
        if _matches(node, self._settings.reports.include):
            return True
        if _matches(node, self._settings.reports.exclude):
            return False
        return (
            node.id not in self._built_on
            or node.id in self._exposed
            or bool(self._owner(node))
            or not _REPORT_FOLDERS.isdisjoint(node.path.lower().split("/")[:-1])
        )

    def team(self, node: Node) -> str:
        return self._owner(node) or self._exposed.get(node.id) or self._settings.default_team

    def notes(self) -> list[str]:
        """A pattern that matches nothing is most likely misspelt."""
        patterns = self._settings.reports
        return [
            f"The pattern {pattern} under reports in court.yml matches no model."
            for pattern in (*patterns.include, *patterns.exclude)
            if not any(_matches(node, [pattern]) for node in self._manifest.models)
        ]

    def _owner(self, node: Node) -> str:
        return owner_name(node.meta.get("owner")) or self._manifest.group_owners.get(node.group, "")


def _matches(node: Node, patterns: Sequence[str]) -> bool:
    return any(
        fnmatchcase(text.lower(), form)
        for pattern in patterns
        for form in (pattern.lower(), f"{pattern.lower().rstrip('/')}/*")
        for text in (node.name, node.id, node.path, node.path.partition("/")[2])
    )
