"""What the next run leaves in each stored table that the change reaches, set against a full rebuild."""

from collections.abc import Iterator

from contract_court.project.graph import Model
from contract_court.project.steps import SnapshotStep
from contract_court.simulation.next_run.build import NextBaseline
from contract_court.simulation.passes import Pass
from contract_court.simulation.results import StoredHistory
from contract_court.sql.relations import Table, quote


def stored_histories(baseline: NextBaseline, broken: Pass, stepped: Pass) -> Iterator[StoredHistory]:
    for model in stepped.selection.reached:
        if not baseline.stored.steps(model):
            continue
        before, after = baseline.tables.models.get(model.id), stepped.state(model.relation).table
        diff = broken.outcomes[model.name].diff
        moved = diff.columns if diff and diff.rows_before == diff.rows_after else ()
        stale = _stale_rows(model, [c.name for c in moved], broken, baseline, after) if after else 0
        yield StoredHistory(
            model.name,
            is_snapshot=model.materialized == "snapshot",
            stored_rows=baseline.stored.tables[model.relation].rows,
            built_from_source=model.relation in baseline.built,
            stale_rows=stale,
            stale_columns=tuple(column.name for column in moved if stale),
            old_unit=bool(stale) and any(column.factor for column in moved),
            extra_rows=after.rows - before.rows if after and before else 0,
        )


def _stale_rows(model: Model, moved: list[str], broken: Pass, baseline: NextBaseline, after: Table) -> int:
    """How many stored rows come through the run as they were, though a rebuild would give other values."""
    stored, rebuilt = baseline.stored.tables[model.relation], broken.state(model.relation).table
    if rebuilt is None or not moved:
        return 0
    shared = [c.name for c in stored.columns if after.column(c.name) and rebuilt.column(c.name)]
    if isinstance(model.step, SnapshotStep):
        usual = ("dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to", "dbt_is_deleted")
        shared = [
            name for name in shared if name.lower() not in {model.step.column(n).lower() for n in usual}
        ]
    listed = ", ".join(map(quote, shared))
    kept = broken.runner.derive(
        lambda old, new, full: (
            f"SELECT * FROM (SELECT {listed} FROM {old} INTERSECT ALL SELECT {listed} FROM {new}) AS kept "
            f"EXCEPT ALL SELECT {listed} FROM {full}"
        ),
        stored,
        after,
        rebuilt,
    )
    return kept.rows if isinstance(kept, Table) else 0
