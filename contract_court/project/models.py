"""A manifest's nodes as models and tests that a sandbox can run, with every edge between them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, get_args

from contract_court.project.build_order import in_build_order, unique
from contract_court.project.dbt_functions import definition, with_functions_inlined
from contract_court.project.graph import DataTest, Introspection, Model, UnrecordedRead, UnrunTest
from contract_court.project.macros import Macros
from contract_court.project.manifest import COMPILE_IN_FULL, Manifest
from contract_court.project.microbatch import from_its_beginning
from contract_court.project.nodes import Node, hook_texts
from contract_court.project.project_vars import ProjectVars
from contract_court.project.queries import is_microbatch, query_of
from contract_court.project.readers import named_columns
from contract_court.project.recompiling import Recompiler
from contract_court.project.references import References
from contract_court.project.reports import Reports
from contract_court.project.requirements import of_config, of_contract, of_materialization
from contract_court.project.step_config import step_of
from contract_court.project.uncompiled_tests import uncompiled_sql
from contract_court.project.unrecorded import (
    DECLARE_READS,
    declares_its_reads,
    with_catalog_reads,
    with_function_reads,
    with_unseen_reads,
)
from contract_court.sql.relations import Relation

if TYPE_CHECKING:
    from contract_court.project.hooked_models import ProjectHooks

_NO_THRESHOLD = {"fail_calc": "count(*)", "error_if": "!= 0"}
_SOURCE_CALL = re.compile(r"""\bsource\(\s*['"]([^'"]+)['"]\s*,\s*['"]([^'"]+)['"]\s*\)""")
# Jinja without any of these looks only at tables that it is handed.
_LOOKUP = re.compile(
    r"""\b(?:run_query|statement|execute|get_relation|create|list_relations\w*|get_column\w+_query)\s*\(
      | \bsource\((?!\s*['"][^'"]+['"]\s*,\s*['"][^'"]+['"]\s*\))""",
    re.VERBOSE,
)


class Models:
    def __init__(
        self, manifest: Manifest, references: References, variables: ProjectVars, target: Mapping[str, str]
    ) -> None:
        self._manifest = manifest
        self._references = references
        self._variables = variables
        self._macros = Macros(manifest)
        self._files = [node for node in manifest.nodes.values() if node.is_file]
        self.recompiler = Recompiler(manifest, self._macros, references, variables, target)

    @cached_property
    def hooks(self) -> "ProjectHooks | None":
        """None for a project without hooks, which is spared the import of their many patterns."""
        nodes = self._manifest.nodes.values()
        hooked = [node for node in nodes if (node.is_model or node.kind == "operation") and hook_texts(node)]
        if not hooked:
            return None
        from contract_court.project.hooked_models import ProjectHooks

        return ProjectHooks.read(hooked, self._manifest, self._macros, self._references)

    @property
    def hook_functions(self) -> Mapping[str, str]:
        return self.hooks.functions if self.hooks else {}

    def models(self, reports: Reports, readers: Sequence[Model]) -> dict[str, Model]:
        """The models and these outside readers by id, in build order."""
        names = Counter(model.name for model in self._manifest.models)
        models = [
            self._with_step(node, self._model(node, node.name if names[node.name] == 1 else node.id, reports))
            for node in self._manifest.models
        ]
        names.update(reader.name for reader in readers)
        for reader in readers:
            name = reader.name if names[reader.name] == 1 else f"{reader.id.partition('.')[0]}.{reader.name}"
            models.append(replace(reader, name=name, is_report=reports.overridden(reader, default=True)))
        models = [self._with_unseen_reads(model) for model in models]
        return in_build_order(self.hooks.applied_to(models) if self.hooks else models)

    def tests(self) -> tuple[tuple[DataTest, ...], tuple[UnrunTest, ...]]:
        """The tests that can fail a build, and those of them that only dbt can run."""
        tests, left_out = [], []
        for node in self._manifest.nodes.values():
            if node.kind != "test" or str(node.config.get("severity")).lower() == "warn":
                continue
            compiled = node.compiled or uncompiled_sql(node, self._manifest)
            # A test of the schema was answered when it was compiled, and would pass whatever happened.
            if compiled is None or self._macros.introspection(node)[0] != "none":
                left_out.append(self._unrun(node))
                continue
            sql, inputs = self._linked(node, compiled, is_generated=not node.path.endswith(".sql"))
            tests.append(DataTest(node.id, node.name, _failing_rows(node, sql), inputs, node.parents))
        return tuple(tests), tuple(left_out)

    def _unrun(self, test: Node) -> UnrunTest:
        inputs = unique(parent.relation for parent in self._tables_under(test))
        texts = [*self._macros.texts(test.raw), str(dict(test.test_arguments)), str(test.config.get("where"))]
        introspects = self._macros.introspection(test)[0] != "none"
        named = None if introspects else frozenset[str]().union(*map(named_columns, texts))
        # The arguments are quoted with their line breaks as escapes, which would join the next word.
        return UnrunTest(test.name, inputs, named, test.parents, "\n".join(texts).replace("\\n", "\n"))

    def _model(self, node: Node, name: str, reports: Reports) -> Model:
        query = query_of(node, self._manifest, self._macros)
        sql, inputs = self._linked(node, query.sql)
        parts, dialect, obstacle = self._manifest.with_inlined(node), self._manifest.dialect, query.obstacle
        if is_microbatch(node):
            sql = from_its_beginning(sql, node, self._manifest.parents_of(node), dialect)
        with_calls = ""
        if functions := [part for part in parts if part.kind == "function"]:
            inputs = unique([*inputs, *self._read_by(functions)])
            with_calls = sql if all(definition(each, dialect) for each in functions) else ""
            if (inlined := with_functions_inlined(sql, functions, dialect)) is None and not with_calls:
                obstacle = (
                    obstacle or f"It calls {functions[0].name}, which only dbt can create. Check it by hand."
                )
            sql = inlined or sql
        introspects, macro = self._introspection(node)
        looked_at: list[UnrecordedRead] = []
        if introspects != "none" or not sql:
            unseen, looked_at = self._looked_at(parts, introspects)
            inputs = unique([*inputs, *(table for table in unseen if table != node.relation)])
        if node.relation in inputs:
            inputs = tuple(relation for relation in inputs if relation != node.relation)
            remedy = COMPILE_IN_FULL if node.materialized == "incremental" else "Use --with-dbt."
            obstacle = obstacle or f"It reads its own earlier rows. {remedy}"
        requirements = (
            *of_contract(node, dialect, self._references),
            *of_config(node, dialect),
            *of_materialization(node, self._macros),
        )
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
            notes=(query.note,) if query.note else (),
            enforced_types=node.enforced_types,
            package=""
            if node.package == self._manifest.project or not self._manifest.project
            else node.package,
            asks_only_for_tables=introspects == "columns"
            and not any(map(self._macros.looks_past_tables, parts)),
            unrecorded_reads=tuple(looked_at),
            sql_with_calls=with_calls,
            branches_on_target=any(self._macros.branches_on_target(part.raw) for part in parts),
            reads_indirectly=bool(with_calls) and with_calls == sql,
            requirements=tuple(each for each in requirements if each.table in (node.relation, *inputs)),
        )

    def _read_by(self, functions: Sequence[Node]) -> list[Relation]:
        return [
            table for each in functions for table in self._references.mentioned(each.compiled or each.raw)
        ]

    def _looked_at(
        self, parts: Sequence[Node], introspects: Introspection
    ) -> tuple[list[Relation], list[UnrecordedRead]]:
        """What the Jinja looks at as it compiles: the tables that it names, and those that it may compute."""
        texts = [text for part in parts for text in self._macros.texts(part.raw)]
        calls = [call for text in texts for call in _SOURCE_CALL.findall(text)]
        reads: list[UnrecordedRead] = []
        if introspects != "none" and any(map(_LOOKUP.search, texts)):
            from contract_court.project.lookups import Lookups

            for part in parts:
                lookups = Lookups(self._macros, self._variables.of(part.package))
                lookups.follow(part.raw)
                calls += sorted(lookups.sources)
                reads += lookups.reads
        tables = [node.relation for call in calls for node in self._manifest.sources_by_name.get(call, ())]
        if introspects in ("values", "none"):
            tables += [table for text in texts for table in self._references.mentioned(text)]
        if declares_its_reads(parts[0].raw):
            reads = [read for read in reads if "*" not in read.name]
        return tables, reads

    def _with_unseen_reads(self, model: Model) -> Model:
        """The model with what it reads through functions and the catalog, which the sandbox doesn't have."""
        model = with_function_reads(model, self.hook_functions, self._references)
        model = with_catalog_reads(model, self._manifest.dialect)
        function = self._references.stored_function(model.sql)
        if not function:
            return model
        obstacle = f"It selects from the warehouse's function {function}. Check it by hand."
        if declares_its_reads(model.raw_sql):
            return with_unseen_reads(model, (), obstacle)
        blind = with_unseen_reads(model, [UnrecordedRead()], f"{obstacle} {DECLARE_READS}")
        return replace(blind, named_columns=None)

    def _with_step(self, node: Node, model: Model) -> Model:
        step = step_of(node, model.sql, self.recompiler)
        if step is None:
            return model
        sql, inputs = self._linked(node, step.sql)
        if functions := [part for part in self._manifest.with_inlined(node) if part.kind == "function"]:
            sql = with_functions_inlined(sql, functions, self._manifest.dialect) or sql
        return replace(
            model,
            inputs=unique(r for r in (*model.inputs, *inputs) if r != model.relation),
            step=replace(step, sql=sql),
            refreshable=node.materialized == "incremental" and node.config.get("full_refresh") is not False,
        )

    def _introspection(self, node: Node) -> tuple[Introspection, str]:
        """An ephemeral parent's frozen SQL is part of its reader's."""
        if node.language != "sql":
            return "none", ""
        found = [self._macros.introspection(part) for part in self._manifest.with_inlined(node)]
        return max(found, key=lambda each: get_args(Introspection).index(each[0]))

    def _linked(self, node: Node, sql: str, is_generated: bool = False) -> tuple[str, tuple[Relation, ...]]:
        """The SQL with a relation in place of each file, and all that it reads."""
        parents = self._tables_under(node) + [file for file in self._files if file.written in sql]
        spellings = [parent.written for parent in parents]
        for parent in sorted((p for p in parents if p.is_file), key=lambda p: -len(p.written)):
            sql = sql.replace(parent.written, parent.relation.sql())
            spellings.append(parent.relation.sql())
        inputs = [parent.relation for parent in parents]
        if not is_generated:
            inputs += self._references.undeclared(sql, spellings)
        return sql, unique(inputs)

    def _tables_under(self, node: Node) -> list[Node]:
        """Its parents, with the parents of an ephemeral one in that one's place."""
        parents = (
            parent for part in self._manifest.with_inlined(node) for parent in self._manifest.parents_of(part)
        )
        return [
            parent
            for parent in parents
            if not parent.is_ephemeral and (parent.is_model or parent.kind in ("source", "seed"))
        ]


def _failing_rows(test: Node, sql: str) -> str:
    """A query that returns a row just when dbt would report an error."""
    calculation, threshold = (test.config.get(key) or default for key, default in _NO_THRESHOLD.items())
    if [calculation, threshold] == list(_NO_THRESHOLD.values()):
        return sql
    limit = f" limit {test.config['limit']}" if test.config.get("limit") else ""
    failures = f"select {calculation} as failures from ({sql}\n{limit}) as failing"
    return f"select failures from ({failures}) as outcome where failures {threshold}"
