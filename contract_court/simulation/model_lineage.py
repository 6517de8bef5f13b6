"""Whether a difference in a model's input can reach its result, and where it ends up there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from contract_court.lineage.flow import EVERYWHERE, Flow, flow
from contract_court.lineage.reads import Reads, reads
from contract_court.project.graph import Build, Model
from contract_court.simulation.deltas import Causes, Delta
from contract_court.sql.relations import Column, Relation


@dataclass(frozen=True)
class ModelLineage:
    """What one model does with its inputs' columns. `schemas` is None where its SQL doesn't tell.

    With `merges`, its result is merged into stored rows, so any column that it reads can move any row.
    """

    model: Model
    dialect: str
    schemas: Mapping[Relation, Sequence[Column]] | None
    merges: bool = False

    @classmethod
    def of(cls, model: Model, dialect: str, schemas: Mapping[Relation, Sequence[Column]]) -> "ModelLineage":
        is_known = not model.obstacle and model.build is not Build.DBT and schemas.keys() >= {*model.inputs}
        return cls(model, dialect, schemas if is_known and not model.reads_indirectly else None)

    def reads(self) -> Reads | None:
        return None if self.schemas is None else reads(self.model.sql, self.dialect, self.schemas)

    def reaching(self, relation: Relation, delta: Delta) -> Causes:
        """The causes in an input's delta that can alter the result."""
        read = self.reads()
        return delta.causes if read is None else delta.reaching(relation, read)

    def carry(self, relation: Relation, reach: Delta) -> Delta:
        """Where the marked values, types and rows of an input end up in the result."""
        causes = self.reaching(relation, reach)
        if not causes:
            return Delta()
        values, types = (self._flow(relation, list(marked)) for marked in (reach.values, reach.types))
        if reach.rows or values.rows or types.computed:
            return Delta(rows=causes)
        return Delta(values=dict.fromkeys(values.columns, causes), types=dict.fromkeys(types.columns, causes))

    def filled_from(self, relation: Relation, marked: Mapping[str, Causes]) -> Delta:
        """As `carry`, where only the result's columns count, and a filter on the marked ones doesn't."""
        causes = self.reaching(relation, Delta(values=marked))
        if not causes:
            return Delta()
        found = self._flow(relation, list(marked))
        return (
            Delta(rows=causes) if found is EVERYWHERE else Delta(values=dict.fromkeys(found.columns, causes))
        )

    def _flow(self, relation: Relation, columns: Sequence[str]) -> Flow:
        if not columns:
            return Flow()
        if self.schemas is None or self.merges:
            return EVERYWHERE
        return flow(self.model.sql, self.dialect, self.schemas, {relation: columns})
