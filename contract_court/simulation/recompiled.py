"""A model as dbt would compile it after the change, where its macros look at the warehouse."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from contract_court.engines.protocol import Failure
from contract_court.project.graph import Model, Project
from contract_court.project.steps import IncrementalStep
from contract_court.simulation.baseline import BaselineTables
from contract_court.simulation.deltas import Causes, TableState
from contract_court.simulation.query_runner import QueryRunner
from contract_court.simulation.visible_inputs import seen_by_macros
from contract_court.sql.lexer import statements
from contract_court.sql.relations import Column, Relation, Table

_MOST_ROWS = 10_000
_QUERY = re.compile(r"[\s(]*(?:select|with)\b", re.IGNORECASE)


@dataclass
class _Tables:
    """A model's inputs as the warehouse that its macros see. One that doesn't exist is None."""

    runner: QueryRunner
    tables: Mapping[Relation, Table | None]
    answers: list[Sequence[Sequence[object]]] = field(default_factory=list)

    def columns(self, relation: Relation) -> Sequence[Column] | None:
        table = self.tables[relation]
        return table.columns if table else None

    def query(self, sql: str) -> tuple[Sequence[str], Sequence[Sequence[object]]]:
        (query,) = statements(sql, self.runner.dialect)
        if not _QUERY.match(query) or re.search(r"(?i)information_schema|pg_catalog|\bduckdb_", query):
            raise LookupError(query)
        found = self.runner.build(query, {r: table for r, table in self.tables.items() if table})
        if isinstance(found, Failure) or found.rows > _MOST_ROWS:
            raise LookupError(query)
        self.answers.append(self.runner.sandbox.fetch(found, found.rows))
        return [column.name for column in found.columns], self.answers[-1]


def recompiled(
    runner: QueryRunner,
    project: Project,
    baseline: BaselineTables,
    model: Model,
    inputs: Mapping[Relation, TableState],
    *,
    patched: bool,
    next_run: bool,
) -> tuple[Model, Causes]:
    """The model with the SQL that its macros would write now, and the causes if that SQL is new.

    Its `introspects` is cleared only if that SQL is shown to be dbt's. With `patched`, the macros see renamed
    columns under their old names, so that the patch can follow them as in any other SQL.
    """
    if model.introspects == "none" or model.obstacle or project.recompiler is None:
        return model, Causes()
    deltas = seen_by_macros(model, inputs, baseline)
    causes = Causes().union(*(d.causes if model.introspects == "values" else d.schema_causes for d in deltas))
    is_blind = model.introspects == "values" and any(state.blind for state in inputs.values())
    is_unbuilt = any(
        r in project.producers and not (s.table and r in baseline.tables) for r, s in inputs.items()
    )
    if not (causes or is_blind) or is_unbuilt:
        return model, Causes()

    tables: dict[Relation, Table | None] = {}
    for relation, state in inputs.items():
        undone = state.old_names if patched else {}
        table = runner.renamed(state.table, undone) if state.table else None
        if isinstance(table, Failure):
            return model, Causes()
        tables[relation] = table
    before, after = _Tables(runner, {r: baseline.tables.get(r) for r in inputs}), _Tables(runner, tables)
    sql, step = project.recompiler.recompiled(model, model.sql, before, after), model.step
    if sql is not None and next_run and step and step.sql:
        is_incremental = isinstance(step, IncrementalStep)
        stepping = project.recompiler.recompiled(model, step.sql, before, after, is_incremental)
        sql, step = (None, step) if stepping is None else (sql, replace(step, sql=stepping))
    if sql is None:
        return model, Causes()
    is_new = (sql, step) != (model.sql, model.step)
    # A query may have missed rows behind a blind spot, and nothing shows how dbt would print a new value.
    is_shown = not after.answers or not (is_blind or (is_new and after.answers != before.answers))
    # A table that is gone fails the model only if the new SQL still names it.
    kept = tuple(r for r in model.inputs if tables[r] or r.name.lower() in sql.lower())
    current = replace(
        model, sql=sql, step=step, inputs=kept, introspects="none" if is_shown else model.introspects
    )
    return current, causes if is_new else Causes()
