"""Building a model as a hurried reviewer would leave it: each reference follows its column's rename."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from contract_court.engines.protocol import Failure
from contract_court.lineage.patch import Renames, follow_renames
from contract_court.project.graph import Build, Model
from contract_court.simulation.query_runner import QueryRunner
from contract_court.sql.relations import Column, Relation, Table


@dataclass(frozen=True)
class Built:
    """`renames` are those that show in the model's own columns. `patch` is its SQL, if that was edited."""

    result: Table | Failure
    renames: Mapping[str, str] = field(default_factory=dict)
    patch: str | None = None


def build_patched(
    runner: QueryRunner,
    model: Model,
    tables: Mapping[Relation, Table],
    old_schemas: Mapping[Relation, Sequence[Column]],
    renames: Renames,
) -> Built:
    current = {relation: table.columns for relation, table in tables.items()}
    if model.build is not Build.DBT and (
        patch := follow_renames(model.sql, runner.dialect, old_schemas, renames, current=current)
    ):
        built = runner.build(patch.sql, tables)
        shown = {
            old: new for old, new in patch.renames.items() if isinstance(built, Table) and built.column(new)
        }
        return Built(built, shown, patch.sql if patch.sql != model.sql else None)
    # Serving the new column under its old name gives the patch's values by construction.
    aliased = dict(tables)
    for relation, pairs in renames.items():
        table = runner.renamed(tables[relation], {new: old for old, new in pairs.items()})
        if isinstance(table, Failure):
            return Built(replace(table, kind="unsupported"))
        aliased[relation] = table
    return Built(runner.build_model(model, aliased))


def renames_shown(before: Table, after: Table, renames: Renames) -> dict[str, str]:
    """The renames that a model which was edited for them passes on to its own readers."""
    return {
        old: new
        for pairs in renames.values()
        for old, new in pairs.items()
        if before.column(old) and after.column(new) and not (after.column(old) or before.column(new))
    }
