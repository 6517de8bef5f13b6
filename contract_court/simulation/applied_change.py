"""A change, executed on a copy of the source: what every stage of a trial starts from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from contract_court.migrations.change import Change, Script
from contract_court.project.graph import Project
from contract_court.simulation.effects import Migrated, observe
from contract_court.simulation.query_runner import QueryRunner
from contract_court.simulation.selection import Selection, select_models
from contract_court.simulation.source_catalog import SourceCatalog
from contract_court.sql.relations import Relation, Table


@dataclass(frozen=True)
class AppliedChange:
    """`today` is the source as it was read, `before` as the baseline sees it, `after` as the passes do.

    `earlier` names the changes that were applied first.
    """

    changes: tuple[Change, ...]
    script: Script
    selection: Selection
    today: Mapping[Relation, Table]
    before: Mapping[Relation, Table]
    after: Mapping[Relation, Table]
    migrated: Migrated
    earlier: tuple[str, ...] = ()
    sample: float | None = None
    notes: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        names = [change.name for change in self.changes] or ["model-edits"]
        return names[0] if len(names) == 1 else f"{names[0]}..{names[-1]}"


def apply(runner: QueryRunner, script: Script, tables: Mapping[Relation, Table]) -> Mapping[Relation, Table]:
    if not script.statements:
        return tables
    named = {relation: tables[relation] for relation in (script.reads | script.writes) & tables.keys()}
    untouched = {relation: table for relation, table in tables.items() if relation not in named}
    return {**untouched, **runner.sandbox.migrate(script.statements, named, script.writes)}


def prepare(
    runner: QueryRunner,
    source: SourceCatalog,
    project: Project,
    state: Project | None,
    changes: Sequence[Change],
    prelude: Script,
    sample: float | None,
) -> AppliedChange:
    """`prelude` brings the source to the state that the baseline stands on."""
    # The changes can be bound only once the prelude has run, which is after the source is let go.
    foreseen = source.mentioned_by(changes) if prelude.statements else frozenset()
    script = Script() if prelude.statements else source.bind(changes)
    writes = script.writes | prelude.writes | foreseen
    selection = select_models(project, state, source.catalog, writes)
    today = source.load(selection.sources | script.reads | prelude.reads | writes, sample, writes)
    before = apply(runner, prelude, today)
    if prelude.statements:
        script = source.bind(changes, tables=before)
        selection = select_models(project, state, source.catalog, script.writes | prelude.writes)
    after = apply(runner, script, before)
    migrated = observe(runner, script, before, after)
    return AppliedChange(tuple(changes), script, selection, today, before, after, migrated, sample=sample)
