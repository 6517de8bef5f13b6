"""A change, executed on a copy of the source: what every stage of a trial starts from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from contract_court.engines.relations import Relation, Table
from contract_court.migrations.change import Change, Script
from contract_court.project.graph import Project
from contract_court.simulation.effects import Migrated, observe
from contract_court.simulation.scope import Scope, scope_of
from contract_court.simulation.source import Source
from contract_court.simulation.workshop import Workshop


@dataclass(frozen=True)
class Exhibit:
    """`today` is the source as it was read, `before` as the baseline sees it, `after` as the passes do.

    `earlier` names the changes that were applied first.
    """

    changes: tuple[Change, ...]
    script: Script
    scope: Scope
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


def apply(workshop: Workshop, script: Script, tables: Mapping[Relation, Table]) -> Mapping[Relation, Table]:
    if not script.statements:
        return tables
    named = {relation: tables[relation] for relation in (script.reads | script.writes) & tables.keys()}
    untouched = {relation: table for relation, table in tables.items() if relation not in named}
    return {**untouched, **workshop.sandbox.migrate(script.statements, named, script.writes)}


def prepare(
    workshop: Workshop,
    source: Source,
    project: Project,
    state: Project | None,
    changes: Sequence[Change],
    prelude: Script,
    sample: float | None,
) -> Exhibit:
    """`prelude` brings the source to the state that the baseline stands on."""
    # The changes can be bound only once the prelude has run, which is after the source is let go.
    foreseen = source.mentioned_by(changes) if prelude.statements else frozenset()
    script = Script() if prelude.statements else source.bind(changes)
    writes = script.writes | prelude.writes | foreseen
    scope = scope_of(project, state, source.catalog, writes)
    today = source.load(scope.sources | script.reads | prelude.reads | writes, sample, writes)
    before = apply(workshop, prelude, today)
    if prelude.statements:
        script = source.bind(changes, tables=before)
        scope = scope_of(project, state, source.catalog, script.writes | prelude.writes)
    after = apply(workshop, script, before)
    migrated = observe(workshop, script, before, after)
    return Exhibit(tuple(changes), script, scope, today, before, after, migrated, sample=sample)
