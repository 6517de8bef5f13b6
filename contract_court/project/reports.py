"""Which models people read, and whose they are."""

import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from contract_court.project.consumers import Consumer
from contract_court.project.graph import Exposure, Model
from contract_court.project.manifest import Manifest
from contract_court.project.nodes import Node
from contract_court.settings.schema import Settings

_REPORT_FOLDERS = frozenset(("marts", "reports"))
_MARKS = "staging|stg|base|intermediate|int|temporary|temp|tmp"
_INTERNAL_FOLDER = re.compile(rf"[\d_.-]*(?:{_MARKS}|stage)")
# At the end of a name some of these are ordinary words, as in customer_base and average_temp.
_INTERNAL_NAME = re.compile(rf"_*(?:{_MARKS})_.*|.*_(?:staging|stg|intermediate|tmp)")


class Reports:
    def __init__(self, manifest: Manifest, settings: Settings) -> None:
        self._manifest = manifest
        self._settings = settings
        self._built_on = {parent for node in manifest.models for parent in node.parents}
        # Each consumed model, with the first owner among its consumers. Exposures come first.
        self._consumed: dict[str, str] = {}
        for consumer in manifest.consumers:
            for key in consumer.reads:
                self._consumed[key] = self._consumed.get(key) or self._stated_team(consumer)

    def is_report(self, node: Node) -> bool:
        """Any model that is not plainly internal, and an internal one that people evidently read."""
        folders = node.path.lower().split("/")[:-1]
        is_internal = (
            node.is_ephemeral
            or node.access == "private"
            or _INTERNAL_NAME.fullmatch(node.name.lower())
            or any(map(_INTERNAL_FOLDER.fullmatch, folders))
        )
        return self.overridden(
            node,
            default=not is_internal
            or node.id not in self._built_on
            or node.id in self._consumed
            or bool(self._manifest.owner_of(node))
            or not _REPORT_FOLDERS.isdisjoint(folders),
        )

    def overridden(self, model: Node | Model, default: bool) -> bool:
        """Whether it is a report once the patterns in the settings have had their say."""
        patterns = self._settings.reports
        return _matches(model, patterns.include) or (default and not _matches(model, patterns.exclude))

    def team(self, node: Node) -> str:
        return self._manifest.owner_of(node) or self._consumed.get(node.id) or self._settings.default_team

    def team_of_consumer(self, consumer: Consumer) -> str:
        return self._stated_team(consumer) or self._settings.default_team

    def exposures(self, models: Collection[Model]) -> tuple[Exposure, ...]:
        """The parties besides the reports. A metric that states no owner or meta has nothing to ask for."""
        by_id = {model.id: model for model in models}
        readers: dict[str, list[Model]] = {}
        for model in models:
            if model.is_outside_reader:
                readers.setdefault(model.id.partition(":")[0], []).append(model)
        found = []
        for consumer in self._manifest.consumers:
            read = [by_id[key] for key in consumer.reads if key in by_id] + readers.get(consumer.id, [])
            name, team = consumer.name, self.team_of_consumer(consumer)
            if consumer.kind != "exposure":
                if not (read and (consumer.meta or self._stated_team(consumer))):
                    continue
                name, team = f"{consumer.kind}.{name}", self._stated_team(consumer) or read[0].team
            # An exposure on one source alone is that report, and would otherwise be a party twice.
            if not any(model.is_outside_reader and model.name == name for model in read):
                found.append(Exposure(name, team, tuple(model.id for model in read), consumer.meta))
        return tuple(found)

    def unmatched(self, patterns: Sequence[str], readers: Collection[Model]) -> list[str]:
        """Those of the patterns that match no model and no reader."""
        models: list[Node | Model] = [*self._manifest.models, *readers]
        return [pattern for pattern in patterns if not any(_matches(model, [pattern]) for model in models)]

    def _stated_team(self, consumer: Consumer) -> str:
        return consumer.owner or self._manifest.owner_of(consumer)


def _matches(model: Node | Model, patterns: Sequence[str]) -> bool:
    return any(
        fnmatchcase(text.lower(), form)
        for pattern in patterns
        for form in (pattern.lower(), f"{pattern.lower().rstrip('/')}/*")
        for text in (model.name, model.id, model.path, model.path.partition("/")[2])
    )
