"""Where changed values go unseen because there is no row to show them."""

from collections.abc import Iterator, Mapping

from contract_court.simulation.baseline import BaselineTables
from contract_court.simulation.blind_models import of_empty_result
from contract_court.simulation.blind_sources import no_rows_in
from contract_court.simulation.deltas import BlindReach, Causes, Delta, TableState
from contract_court.simulation.model_lineage import ModelLineage
from contract_court.simulation.query_runner import QueryRunner
from contract_court.simulation.retypes import computes_otherwise
from contract_court.sql.relations import Relation, Table


def hidden_by_missing_rows(
    runner: QueryRunner,
    lineage: ModelLineage,
    inputs: Mapping[Relation, TableState],
    baseline: BaselineTables,
    result: Table,
) -> Iterator[BlindReach]:
    """For a model that was built: an empty source table behind it, or no rows in its own result."""
    model = lineage.model
    empty_sources = baseline.empty_sources.get(model.relation, ())
    if not empty_sources and result.rows > 1:
        return
    for relation, state in inputs.items():
        retyped = _retyped(state, baseline.tables.get(relation))
        changed = Delta(values=state.delta.values, types=retyped, rows=state.delta.rows)
        if empty_sources and (reach := lineage.carry(relation, changed)):
            yield from (BlindReach(no_rows_in(source), reach) for source in empty_sources)
        if result.rows <= 1 and (reach := _unshown(runner, lineage, relation, state, result)):
            yield BlindReach(of_empty_result(model), reach)


def _retyped(state: TableState, before: Table | None) -> dict[str, Causes]:
    """The columns whose values are equal, and with which an expression may now give another result."""
    renames = {old.lower(): new for old, new in state.renames.items()}
    return {
        name: causes
        for name, causes in state.delta.types.items()
        if (old := before and before.column(name))
        and (new := state.table and state.table.column(renames.get(name, name)))
        and computes_otherwise(old.declared_type, new.declared_type)
    }


def _unshown(
    runner: QueryRunner, lineage: ModelLineage, relation: Relation, state: TableState, result: Table
) -> Delta:
    """The result's columns that changed values would fill. A total over no rows is one row of NULLs."""
    if not state.delta.values:
        return Delta()
    if not result.rows:
        return lineage.filled_from(relation, state.delta.values)
    (row,) = runner.sandbox.fetch(result, 1)
    nulls = {column.name.lower() for column, value in zip(result.columns, row, strict=True) if value is None}
    filled = lineage.filled_from(relation, state.delta.values) if nulls else Delta()
    return Delta(values={name: filled.causes for name in nulls if filled.rows or name in filled.values})
