"""What dbt would compile a model to, once the tables that its macros look at have changed."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from contract_court.project.graph import Model, Warehouse
from contract_court.project.macros import Macros
from contract_court.project.manifest import Manifest
from contract_court.project.nodes import Node
from contract_court.project.project_vars import ProjectVars
from contract_court.project.references import References
from contract_court.sql.relations import Column, Relation

# dbt writes ephemeral parents in after a model's own WITH.
_OPENING_WITH = re.compile(r"(?:\s|--[^\n]*\n|/\*.*?\*/)*+with(?:\s+recursive)?\b", re.IGNORECASE | re.DOTALL)


class _NoWarehouse:
    def columns(self, relation: Relation) -> Sequence[Column] | None:
        raise LookupError(relation)

    def query(self, sql: str) -> tuple[Sequence[str], Sequence[Sequence[object]]]:
        raise LookupError(sql)


@dataclass(frozen=True)
class Recompiler:
    """Each answer rests on a proof: the same template, on the old tables, gave the SQL that dbt did.

    `target` holds what is known of dbt's `target`.
    """

    manifest: Manifest
    macros: Macros
    references: References
    variables: ProjectVars
    target: Mapping[str, str]

    def recompiled(
        self, model: Model, sql: str, before: Warehouse, after: Warehouse, incremental: bool = False
    ) -> str | None:
        """`sql` as the macros would write it on `after`; None if that can't be shown.

        Args:
            model: A model of this manifest.
            sql: Its SQL for a full build or, with `incremental`, for an incremental run.
            before: The tables as they were when dbt compiled.
            after: The tables as they are now.
            incremental: What `is_incremental()` answers.
        """
        root = self.manifest.nodes.get(model.id)
        if root is None:
            return None
        for node in self.manifest.with_inlined(root):
            if self.macros.introspection(node)[0] == "none":
                continue
            if self.macros.looks_unseen(node):
                return None
            is_incremental = incremental and node is root
            old = self._rendered(node, before, is_incremental)
            new = old and self._rendered(node, after, is_incremental, old[1])
            is_whole = node is root and node.kind == "model" and not node.injected
            if not (old and new) or (swapped := _swapped(sql, old[0], new[0], is_whole)) is None:
                return None
            if new[0] != old[0] and not self._reads_only_inputs(swapped, model):
                return None
            sql = swapped
        return sql

    def incremental_sql(self, node: Node, full_sql: str) -> str | None:
        """The SQL of an incremental run, for a model whose Jinja needs no warehouse."""
        full = self._rendered(node, _NoWarehouse(), incremental=False)
        step = full and self._rendered(node, _NoWarehouse(), True, full[1])
        return _swapped(full_sql, full[0], step[0], not node.injected) if full and step else None

    def _rendered(
        self, node: Node, warehouse: Warehouse, incremental: bool, proven_vars: set[str] | None = None
    ) -> tuple[str, set[str]] | None:
        """The text, and the vars that it read."""
        from contract_court.project.jinja_objects import OnlyDbtKnows
        from contract_court.project.rendering import Rendering

        rendering = Rendering(
            node,
            self.manifest,
            self.macros,
            warehouse,
            variables=self.variables.of(node.package),
            search_orders=self.variables.search_orders,
            target=self.target,
            incremental=incremental,
        )
        try:
            text = rendering.text().strip()
        except OnlyDbtKnows:
            return None
        # Without run_results.json, `--vars` may have set one that the proof never came across.
        if proven_vars is not None and not self.manifest.invocation.id and rendering.vars_read - proven_vars:
            return None
        return text, rendering.vars_read

    def _reads_only_inputs(self, sql: str, model: Model) -> bool:
        return {model.relation, *model.inputs}.issuperset(self.references.undeclared(sql, ()))


def _swapped(sql: str, old: str, new: str, is_whole: bool) -> str | None:
    """The SQL with `new` in place of `old`; None unless `old` is all of it, or is in it once."""
    if is_whole:
        return (sql if old == new else new) if sql.strip() == old else None
    if old not in sql and (opening := _OPENING_WITH.match(old)) and new.startswith(opening[0]):
        old, new = old[opening.end() :].strip(), new[opening.end() :].strip()
    return sql.replace(old, new) if old and sql.count(old) == 1 else None
