"""The tables that dbt has stored, and one model's step on top of its own."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from contract_court.engines.protocol import Failure
from contract_court.project.graph import Build, Model
from contract_court.project.steps import IncrementalStep, SnapshotStep
from contract_court.simulation.next_run.incremental import run_incremental
from contract_court.simulation.next_run.snapshot import run_snapshot
from contract_court.simulation.next_run.statements import Statements, StepFailedError
from contract_court.simulation.query_runner import QueryRunner
from contract_court.sql.relations import Relation, Table


@dataclass(frozen=True)
class StoredTables:
    """`tables` are sandbox copies, by model. The run starts at `now`."""

    tables: Mapping[Relation, Table]
    now: datetime

    def steps(self, model: Model) -> bool:
        """Whether dbt would add to a stored table, where otherwise it builds the model from nothing."""
        return model.step is not None and model.relation in self.tables

    def without(self, relations: frozenset[Relation]) -> "StoredTables":
        """As for a run that refreshes these models in full."""
        return replace(self, tables={r: table for r, table in self.tables.items() if r not in relations})

    def build(self, runner: QueryRunner, model: Model, inputs: Mapping[Relation, Table]) -> Table | Failure:
        """The model's table after dbt's next run."""
        if not self.steps(model):
            return runner.build_model(model, inputs)
        stored, step, statements = self.tables[model.relation], model.step, Statements(runner, model.relation)
        if model.build is Build.DBT:
            return runner.build_model(model, {**inputs, model.relation: stored})
        try:
            if isinstance(step, IncrementalStep):
                return run_incremental(statements, step, stored, inputs, self.now)
            if isinstance(step, SnapshotStep):
                return run_snapshot(statements, step, stored, inputs, self.now)
        except StepFailedError as error:
            return error.failure
        # An unknown step is a blind spot wherever the change reaches it. Elsewhere the stored rows serve.
        return stored
