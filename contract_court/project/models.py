"""A manifest's nodes as models and tests that a sandbox can run, with every edge between them."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import get_args

from contract_court.project.graph import DataTest, Introspection, Model
from contract_court.project.hooks import Hooks, hook_texts, read_hooks
from contract_court.project.macros import Macros
from contract_court.project.manifest import COMPILE, Manifest
from contract_court.project.named_sources import NamedSources
from contract_court.project.nodes import Node, fails_on_schema_change
from contract_court.project.queries import query_of
from contract_court.project.references import References
from contract_court.project.reports import Reports
from contract_court.sql.relations import Relation

_WITH_DBT = "Use --with-dbt."
_HELD_TO_COLUMNS = "on_schema_change is fail, which holds it to its columns as an enforced contract would"
_NO_THRESHOLD = {"fail_calc": "count(*)", "error_if": "!= 0"}


class Models:
    def __init__(self, manifest: Manifest, database: str, schema: str) -> None:
        self._manifest = manifest
        self._macros = Macros(manifest)
        self._sources = [node for node in manifest.nodes.values() if node.kind == "source"]
        self._named_sources = NamedSources(self._sources)
        tables = (
            node for node in manifest.nodes.values() if node.is_model or node.kind in ("source", "seed")
        )
        self._references = References((node.relation for node in tables), database, schema, manifest.dialect)
        self._hooks = {
            node.id: read_hooks(node, manifest.parents_of(node), self._macros, self._references)
            for node in sorted(manifest.nodes.values(), key=lambda node: node.kind != "operation")
            if (node.is_model or node.kind == "operation") and hook_texts(node)
        }
        self._functions: dict[str, str] = {}
        for hooks in self._hooks.values():
            self._functions |= {
                name: sql for name, sql in hooks.definitions.items() if name not in self._functions
            }

    @property
    def preamble(self) -> tuple[str, ...]:
        return tuple(self._functions.values())

    def models(self, reports: Reports) -> dict[str, Model]:
        """By id, in build order."""
        names = Counter(node.name for node in self._manifest.models)
        models = [
            self._model(node, node.name if names[node.name] == 1 else node.id, reports)
            for node in self._manifest.models
        ]
        return _in_build_order(self._with_hooks(models))

    def tests(self) -> tuple[tuple[DataTest, ...], int]:
        """The tests that can fail a build, and the number of those that only dbt can run."""
        tests, left_out = [], 0
        for node in self._manifest.nodes.values():
            if node.kind != "test" or str(node.config.get("severity")).lower() == "warn":
                continue
            # A test of the schema was answered when it was compiled, and would pass whatever happened.
            if node.compiled is None or self._macros.introspection(node)[0] != "none":
                left_out += 1
                continue
            sql, inputs = self._linked(node, node.compiled, is_generated=not node.path.endswith(".sql"))
            tests.append(DataTest(node.id, node.name, _failing_rows(node, sql), inputs))
        return tuple(tests), left_out

    def _model(self, node: Node, name: str, reports: Reports) -> Model:
        query = query_of(node, self._manifest, self._macros)
        sql, inputs = self._linked(node, query.sql)
        introspects, macro = self._introspection(node)
        if introspects != "none" or not sql:
            texts = [text for part in self._with_inlined(node) for text in self._macros.texts(part.raw)]
            unseen = list(self._named_sources.within(texts))
            if introspects != "columns":
                unseen += [found for text in texts for found in self._references.mentioned(text)]
            inputs = _unique([*inputs, *(found for found in unseen if found != node.relation)])
        obstacle = query.obstacle
        if read := self._read_by_functions(sql):
            inputs = _unique([*inputs, *read])
            obstacle = obstacle or f"It calls a SQL function that reads {read[0]}. {_WITH_DBT}"
        if function := self._references.stored_function(sql):
            obstacle = obstacle or f"It selects from the warehouse's function {function}. Check it by hand."
            if "depends_on" not in node.raw:
                inputs = _unique([*inputs, *(source.relation for source in self._sources)])
                obstacle += " `-- depends_on:` lines for the tables that it reads keep other changes from it."
        if node.relation in inputs:
            inputs = tuple(relation for relation in inputs if relation != node.relation)
            remedy = COMPILE if node.materialized == "incremental" else _WITH_DBT
            obstacle = obstacle or f"It reads its own earlier rows. {remedy}"
        return Model(
            id=node.id,
            name=name,
            relation=node.relation,
            sql=sql,
            inputs=inputs,
            parents=node.parents,
            materialized=node.materialized,
            path=node.path,
            raw_sql=node.raw,
            is_report=reports.is_report(node),
            team=reports.team(node),
            meta=node.meta,
            obstacle=obstacle,
            introspects=introspects,
            macro=macro,
            notes=tuple(filter(None, (query.note, fails_on_schema_change(node.config) * _HELD_TO_COLUMNS))),
            enforced_types=node.enforced_types,
            package=""
            if node.package == self._manifest.project or not self._manifest.project
            else node.package,
        )

    def _introspection(self, node: Node) -> tuple[Introspection, str]:
        """An ephemeral parent's frozen SQL is part of its reader's."""
        if node.language != "sql":
            return "none", ""
        found = [self._macros.introspection(part) for part in self._with_inlined(node)]
        return max(found, key=lambda each: get_args(Introspection).index(each[0]))

    def _with_inlined(self, node: Node) -> list[Node]:
        """The node, the ephemeral models that dbt writes into its SQL, and the dbt functions it calls."""
        found, waiting = {node.id: node}, [node]
        while waiting:
            for parent in self._manifest.parents_of(waiting.pop()):
                if (parent.is_ephemeral or parent.kind == "function") and parent.id not in found:
                    found[parent.id] = parent
                    waiting.append(parent)
        return list(found.values())

    def _linked(self, node: Node, sql: str, is_generated: bool = False) -> tuple[str, tuple[Relation, ...]]:
        """The SQL with a relation in place of each file, and all that it reads."""
        parents = self._tables_under(node)
        spellings = [parent.written for parent in parents]
        for parent in sorted((p for p in parents if p.is_file), key=lambda p: -len(p.written)):
            sql = sql.replace(parent.written, parent.relation.sql())
            spellings.append(parent.relation.sql())
        inputs = [parent.relation for parent in parents]
        if not is_generated:
            inputs += self._references.undeclared(sql, spellings)
        return sql, _unique(inputs)

    def _tables_under(self, node: Node) -> list[Node]:
        """Its parents, with the parents of an ephemeral one in that one's place."""
        parents = (parent for part in self._with_inlined(node) for parent in self._manifest.parents_of(part))
        return [
            parent
            for parent in parents
            if not parent.is_ephemeral and (parent.is_model or parent.kind in ("source", "seed"))
        ]

    def _read_by_functions(self, sql: str) -> list[Relation]:
        found, texts, waiting = [], [sql], dict(self._functions)
        while texts and waiting:
            text = texts.pop()
            for name in [name for name in waiting if re.search(rf"(?i)\b{re.escape(name)}\"?\s*\(", text)]:
                texts.append(waiting.pop(name))
                found += self._references.mentioned(texts[-1])
        return found

    def _with_hooks(self, models: list[Model]) -> list[Model]:
        """A hook is an obstacle to its own model, and to those whose tables it writes."""
        if not self._hooks:
            return models
        used = {relation for model in models for relation in (model.relation, *model.inputs)}
        built = {model.relation for model in models}
        writes = [
            (key, table) for key, hooks in self._hooks.items() for table in hooks.writes if table in used
        ]
        return [self._hooked(model, writes, built) for model in models]

    def _hooked(self, model: Model, writes: list[tuple[str, Relation]], built: set[Relation]) -> Model:
        hooks = self._hooks.get(model.id, Hooks())
        # A model that another's hook writes to passes its obstacle on to its readers by itself.
        exposed = {model.relation, *(table for table in model.inputs if table not in built)}
        foreign = [(key, table) for key, table in writes if key != model.id and table in exposed]
        if foreign:
            writer, table = self._manifest.nodes[foreign[0][0]].name, foreign[0][1]
            obstacle = f"A hook of {writer} changes the data in {table}. Move that step into a model."
        elif own := [table for key, table in writes if key == model.id]:
            obstacle = f"Its hook changes the data in {own[0]}. {_WITH_DBT}"
        elif hooks.unclear:
            obstacle = f"Its hook ({hooks.unclear} ...) may change data. {_WITH_DBT}"
        elif any(self._functions[name] != sql for name, sql in hooks.definitions.items()):
            obstacle = f"It defines a SQL function that is defined differently elsewhere. {_WITH_DBT}"
        else:
            return model
        reads = [*hooks.reads, *(table for key, _ in foreign for table in self._hooks[key].reads)]
        return replace(
            model,
            inputs=_unique([*model.inputs, *(table for table in reads if table != model.relation)]),
            obstacle=obstacle if foreign else model.obstacle or obstacle,
            has_data_hooks=True,
            is_entangled=bool(foreign),
        )


def _failing_rows(test: Node, sql: str) -> str:
    """A query that returns a row just when dbt would report an error."""
    calculation, threshold = (test.config.get(key) or default for key, default in _NO_THRESHOLD.items())
    if [calculation, threshold] == list(_NO_THRESHOLD.values()):
        return sql
    limit = f" limit {test.config['limit']}" if test.config.get("limit") else ""
    failures = f"select {calculation} as failures from ({sql}\n{limit}) as failing"
    return f"select failures from ({failures}) as outcome where failures {threshold}"


def _in_build_order(models: list[Model]) -> dict[str, Model]:
    by_id = {model.id: model for model in sorted(models, key=lambda model: model.id)}
    producers = {model.relation.key: model.id for model in models}
    while True:
        edges = {
            model.id: [producers[key] for relation in model.inputs if (key := relation.key) in producers]
            for model in by_id.values()
        }
        try:
            return {key: by_id[key] for key in TopologicalSorter(edges).static_order()}
        except CycleError as error:
            _break_cycle([by_id[key] for key in error.args[1]], by_id)


def _break_cycle(cycle: list[Model], by_id: dict[str, Model]) -> None:
    """dbt allows no cycle of refs, so one model names a later one's table and reads its last build."""
    pairs = list(pairwise(cycle))
    read, reader = next(((read, reader) for read, reader in pairs if read.id not in reader.parents), pairs[0])
    members = {model.relation for model in cycle}
    # It inherits what the cycle reads, so that a change which reaches any member still reaches it.
    inherited = [relation for model in cycle for relation in model.inputs if relation not in members]
    by_id[reader.id] = replace(
        reader,
        inputs=_unique([*(relation for relation in reader.inputs if relation != read.relation), *inherited]),
        obstacle=f"It reads {read.name}, which is built from it. Break the cycle.",
        is_entangled=True,
    )


def _unique(relations: Iterable[Relation]) -> tuple[Relation, ...]:
    return tuple(dict.fromkeys(relations))
