"""The tables that dbt has stored, and one model's step on top of its own."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

from contract_court.engines.protocol import Failure
from contract_court.project.graph import Build, Model
from contract_court.project.steps import IncrementalStep, SnapshotStep
from contract_court.simulation.next_run.incremental import run_incremental
from contract_court.simulation.next_run.snapshot import run_snapshot
from contract_court.simulation.next_run.statements import Statements, StepFailedError, retyped
from contract_court.simulation.query_runner import QueryRunner
from contract_court.sql.relations import Relation, Table


@dataclass(frozen=True)
class StoredTables:
    """`tables` are sandbox copies, by model. The run starts at `now`.

    `rebuilt` holds the same models as a full build on today's source gives them.
    """

    tables: Mapping[Relation, Table]
    now: datetime
    rebuilt: Mapping[Relation, Table] = field(default_factory=dict)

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
        stored, step = self.tables[model.relation], model.step
        if model.build is Build.DBT:
            return runner.build_model(model, {**inputs, model.relation: stored})
        statements = Statements(runner, model.relation, self.rebuilt.get(model.relation))
        try:
            if isinstance(step, IncrementalStep):
                result = run_incremental(statements, step, stored, inputs, self.now)
            elif isinstance(step, SnapshotStep):
                result = run_snapshot(statements, step, stored, inputs, self.now)
            else:
                # A blind spot wherever the change reaches it. Elsewhere the stored rows serve.
                return stored
            if result.rows == stored.rows:
                _require_room(statements, result, runner.build_model(model, inputs))
        except StepFailedError as error:
            return error.failure
        return result


def _require_room(statements: Statements, stored: Table, full: Table | Failure) -> None:
    """A run that adds no row passes whatever the types are, and the first run that adds one may not."""
    today = statements.rebuilt
    if today and isinstance(full, Table) and (changed := retyped(full, today)):
        statements.require_room_for(stored, statements.keep_columns(full, changed))
