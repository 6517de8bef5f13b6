"""The source's tables under the names that the project knows them by.

The translator is imported where it is used, so that it can load while the sandbox opens.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from types import MappingProxyType

from contract_court.engines.protocol import PruningSandbox, Sandbox, TranslatingSandbox
from contract_court.engines.sources.reader import Constraints
from contract_court.engines.sources.schema_objects import SchemaObjects
from contract_court.errors import MigrationError
from contract_court.landing.loaders import loader_of
from contract_court.migrations.change import Change, Script
from contract_court.migrations.liquibase import conditional_changesets, offsetting_changesets
from contract_court.project.graph import Project
from contract_court.project.unrecorded import with_stored_functions
from contract_court.simulation.changed_types import changed_casts
from contract_court.simulation.function_calls import all_sql, called_names
from contract_court.simulation.sampling import plan_sample
from contract_court.sql.relations import Column, Relation, Table, matching


class SourceClosedError(Exception):
    """A sealed sandbox was asked for a table that it had not loaded. A new sandbox can answer."""


def _places(stored: Collection[Relation], project: Project) -> dict[Relation, Relation]:
    """Where the source keeps each relation, by the project's name for it.

    A project may spread its sources over several databases, where a copy of them has only one.
    """
    read = (relation for model in project.models.values() for relation in model.inputs)
    wanted = {*(source.relation for source in project.sources), *read} - project.producers.keys()
    places = {relation: relation for relation in stored}
    for relation in wanted.difference(stored):
        twins = matching((relation.schema, relation.name), wanted)
        found = matching((relation.schema, relation.name), stored)
        if len(found) == len(twins) == 1 and found[0] not in project.producers:
            places[relation] = places.pop(found[0])
    return places


class SourceCatalog:
    """Reads each table's columns and rows once, and only until the sandbox is sealed."""

    def __init__(self, sandbox: Sandbox, project: Project) -> None:
        self._sandbox = sandbox
        self.project = project
        stored = sandbox.catalog()
        self._places = _places(stored.keys(), project)
        self.catalog = {relation: stored[place] for relation, place in self._places.items()}
        self._names = {place: relation for relation, place in self._places.items()}
        self._columns: dict[Relation, tuple[Column, ...]] = {}
        self._loaded: dict[tuple[Relation, float | None], Table] = {}
        self._constrained: set[Relation] = set()
        self._pruned: dict[tuple[Relation, float | None], frozenset[str] | None] = {}
        self._sealed = False
        self._earlier = Script()

    @property
    def translating(self) -> TranslatingSandbox:
        """The sandbox, for the steps that only a translation takes."""
        assert isinstance(self._sandbox, TranslatingSandbox)
        return self._sandbox

    @property
    def is_open(self) -> bool:
        return not self._sealed

    def known_as(self, place: Relation) -> Relation:
        """The project's name for a relation of the source."""
        return self._names.get(place, place)

    def columns(self, relation: Relation) -> tuple[Column, ...]:
        if relation not in self._columns:
            self._require_open()
            self._columns[relation] = self._sandbox.columns(self._places[relation])
        return self._columns[relation]

    def _require_open(self) -> None:
        if self._sealed:
            raise SourceClosedError

    def _constraints(self, relation: Relation) -> Constraints:
        place = self._places.get(relation)
        # The sandbox remembers the constraints of the tables that it has loaded or been asked about.
        if place and relation not in self._constrained and not any(r == relation for r, _ in self._loaded):
            self._require_open()
            self._constrained.add(relation)
        return self.translating.constraints(place) if place else Constraints()

    @cached_property
    def objects(self) -> SchemaObjects:
        """The source's triggers, functions and the like."""
        from contract_court.migrations.translation.functions import is_standard

        self._require_open()
        project = self.project
        texts = [*map(all_sql, project.models.values()), *(test.sql for test in project.tests)]
        texts += filter(None, self.catalog.values())
        calls = {name for text in texts for name in called_names(text)}
        unknown = [name for name in calls if not is_standard(name, project.dialect)]
        return self.translating.schema_objects(unknown).renamed(self._names)

    @property
    def functions(self) -> Mapping[str, str]:
        """The text of each stored function that is no extension's, by its bare name in lower case."""
        return {name: self.objects.functions[name] for name in sorted(self.objects.own_functions)}

    def with_function_reads(self, project: Project) -> Project:
        """The project with the tables that its models read inside the source's functions.

        An engine that runs those functions finds their reads by itself.
        """
        if not isinstance(self._sandbox, TranslatingSandbox):
            return project
        # An extension's function reads no table of the user's.
        bodies = {**dict.fromkeys(self.objects.functions, "null"), **self.functions}
        return with_stored_functions(project, bodies)

    def find(self, table: str, also: Collection[Relation] = ()) -> Relation | None:
        """The relation that results and contracts call `table`."""
        named = [r for r in (*self.catalog, *also) if str(r).lower() == table.lower()]
        declared = {source.relation for source in self.project.sources}
        return min(named, key=lambda relation: relation not in declared, default=None)

    def mentioned_by(self, changes: Sequence[Change]) -> frozenset[Relation]:
        """Every source table that these changes could be naming, or changing through its type."""
        from contract_court.migrations.translation.bodies import words_of
        from contract_court.migrations.translation.cascades import KEY_ENDINGS

        text = " ".join(statement.text for change in changes for statement in change.up).lower()
        words = words_of(text)
        # A view that they read may have to be run again.
        unread = {relation: query for relation, query in self.catalog.items() if query}
        while views := [view for view in unread if view.key[2] in words]:
            words = words.union(*(words_of(unread.pop(view)) for view in views))
        named = (r for r in self.catalog if words.issuperset(re.findall(r"\w+", r.name.lower())))
        sources = [source.relation for source in self.project.sources if source.relation in self.catalog]
        if "delete" in words or ("update" in words and any(word.endswith(KEY_ENDINGS) for word in words)):
            # Their columns show which of them a write may cascade to, and can't be had after the seal.
            for relation in sources:
                self.columns(relation)
        of_a_type = sources if re.search(r"\b(alter|drop)\s+(type|domain)\b", text) else []
        return frozenset({*named, *of_a_type}) - self.project.producers.keys()

    def translate(
        self, changes: Sequence[Change], down: bool = False, tables: Mapping[Relation, Table] | None = None
    ) -> Script:
        """Translate for the source or, if given, for the `tables` that the last script for it left."""
        from contract_court.migrations.translation.namespace import SourceSchema
        from contract_court.migrations.translation.script import translate_changes

        if not changes:
            return Script()
        project, earlier = self.project, Script(objects=self.objects) if tables is None else self._earlier
        source = SourceSchema(
            (self.catalog if tables is None else tables).keys(),
            lambda relation: (
                tables[relation].columns if tables and relation in tables else self.columns(relation)
            ),
            home=Relation(project.database, project.schema, ""),
            preferred=frozenset(source.relation for source in project.sources),
            constraints=self._constraints,
            enums=self.translating.enums(),
            objects=earlier.objects,
            views={r: query for r, query in self.catalog.items() if query and r not in earlier.writes},
            built_by_dbt=frozenset(project.producers),
            models_dialect=project.dialect,
            unloaded=frozenset(() if tables is None else self.catalog.keys() - tables.keys()),
            written_earlier=earlier.writes,
            is_loaded=lambda columns: loader_of(columns) is not None,
            engine_dialect=self._sandbox.dialect,
        )
        script = translate_changes(changes, source, down)
        if tables is None:
            self._earlier = script
        for relation in script.writes & project.producers.keys():
            statement = next((s for s in script.statements if relation.sql().lower() in s.sql.lower()), None)
            raise MigrationError(
                f"{relation} is built by the dbt model {project.producers[relation].name}",
                file=statement.file if statement else changes[0].path,
                line=statement.line if statement else None,
                remedy="Change the model instead, and measure that with --state.",
            )
        self.refuse_lookalikes(script, changes)
        if down:
            return script
        casts = changed_casts(changes, project, source.views.values(), earlier.objects.functions)
        script = replace(script, untranslated=(*script.untranslated, *casts))
        return self.with_skippable_changesets(script, changes)

    def with_skippable_changesets(self, script: Script, changes: Sequence[Change]) -> Script:
        """The script, with the blind spots of the changesets that Liquibase may skip."""
        parts = list(script.untranslated)
        for change in changes:
            parts += conditional_changesets(change, self.catalog.keys())
            parts += offsetting_changesets(change, script)
        return replace(script, untranslated=tuple(parts))

    def refuse_lookalikes(self, script: Script, changes: Sequence[Change]) -> None:
        """Changing a table that no model reads is safe, unless the models mean it by another full name."""
        read = {relation for model in self.project.models.values() for relation in model.inputs}
        absent = read - self.catalog.keys() - self.project.producers.keys() - script.writes
        for relation in script.writes & self.catalog.keys() - read:
            for twin in matching([relation.name], absent):
                raise MigrationError(
                    f"It changes {'.'.join(relation.parts)}, but the models read {'.'.join(twin.parts)}, "
                    "which the source doesn't have",
                    file=changes[0].path,
                    remedy="Check --source, and the target that the manifest was compiled for.",
                )

    def worth_pruning(self, relations: Collection[Relation], is_shared: bool) -> set[Relation]:
        """Those of which it pays to load only the needed columns. See `PruningSandbox`."""
        sandbox = self._sandbox
        if not isinstance(sandbox, PruningSandbox):
            return set()
        return {
            r for r in self._places.keys() & relations if sandbox.is_worth_pruning(self._places[r], is_shared)
        }

    def load(
        self,
        relations: Collection[Relation],
        share: float | None = None,
        changed: Collection[Relation] = (),
        columns: Mapping[Relation, frozenset[str]] = MappingProxyType({}),
    ) -> Mapping[Relation, Table]:
        """Those of the relations that exist. One is read again only for columns that were left out before.

        Of a relation in `columns`, only those are sure to hold their values.
        """
        present = sorted((r for r in relations if r in self._places), key=lambda relation: relation.key)
        if new := [relation for relation in present if not self._has(relation, share, columns.get(relation))]:
            self._require_open()
            sample = None
            if share is not None:
                sample = plan_sample(share, {relation: self.columns(relation) for relation in new}, changed)
                sample = replace(sample, keys={self._places[r]: key for r, key in sample.keys.items()})
            wanted = {self._places[relation]: columns.get(relation) for relation in new}
            if isinstance(self._sandbox, PruningSandbox):
                tables = self._sandbox.load_columns(wanted, sample)
            else:
                tables = self._sandbox.load(list(wanted), sample)
            for relation in new:
                self._pruned[relation, share] = columns.get(relation)
                self._loaded[relation, share] = table = tables[self._places[relation]]
                self._columns.setdefault(relation, table.columns)
        return {relation: self._loaded[relation, share] for relation in present}

    def _has(self, relation: Relation, share: float | None, columns: frozenset[str] | None) -> bool:
        if (relation, share) not in self._loaded:
            return False
        held = self._pruned[relation, share]
        return held is None or (columns is not None and columns <= held)

    def seal(self) -> None:
        """Let go of the source. Call this before any SQL of the user's runs."""
        if not self._sealed:
            self._sealed = True
            self.translating.seal()
