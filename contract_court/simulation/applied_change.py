"""A rehearsed change with what it did and the models that it reaches: what every pass starts from."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from contract_court.migrations.change import Change, Script
from contract_court.project.graph import Project
from contract_court.settings.schema import Settings
from contract_court.simulation.blind_sources import hidden_tables, with_blind_spots
from contract_court.simulation.effects import MigratedSource, observe
from contract_court.simulation.next_run.places import stored_places
from contract_court.simulation.query_runner import QueryRunner
from contract_court.simulation.rehearsal import RehearsalRequest, rehearse
from contract_court.simulation.selection import Selection, select_models
from contract_court.simulation.source_catalog import SourceCatalog
from contract_court.sql.relations import Relation, Table


@dataclass(frozen=True)
class AppliedChange:
    """`today` is the source as it was read, `before` as the baseline sees it, `after` as the passes do.

    `stored` holds the warehouse's tables of the incremental models and snapshots that are needed.
    `earlier` names the changes that were applied first.
    """

    changes: tuple[Change, ...]
    script: Script
    selection: Selection
    today: Mapping[Relation, Table]
    before: Mapping[Relation, Table]
    after: Mapping[Relation, Table]
    migrated: MigratedSource
    stored: Mapping[Relation, Table]
    rehearsed_on: str
    earlier: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        names = [change.name for change in self.changes] or ["model-edits"]
        return names[0] if len(names) == 1 else f"{names[0]}..{names[-1]}"


def apply_change(
    runner: QueryRunner,
    source: SourceCatalog,
    projects: tuple[Project, Project | None],
    settings: Settings,
    changes: Sequence[Change],
    earlier: Sequence[Change] = (),
    undo_earlier: bool = False,
) -> AppliedChange:
    """Rehearse the changes and observe their effects. `projects` are the current and the deployed one."""
    project, deployed = projects
    project, deployed = source.with_function_reads(project), deployed and source.with_function_reads(deployed)

    def select(script: Script, prepared: Collection[Relation] = ()) -> Selection:
        functions = {name for part in script.untranslated for name in part.functions}
        suspects = {*hidden_tables(script, project), *(risk.table for risk in script.future_risks)}
        writes = {*script.writes, *prepared}
        return select_models(
            project, deployed, source.catalog, writes, functions, suspects, script.indirect_reads
        )

    def needs(script: Script) -> set[Relation]:
        selection = select(script)
        return selection.sources | {*stored_places(source.catalog, selection).values()}

    models = [model for each in (project, deployed) if each for model in each.models.values()]
    request = RehearsalRequest(changes, needs, earlier, undo_earlier, settings.sampled_share, models)
    done = rehearse(runner, source, request)
    selection = select(done.script, done.prepared)
    places = stored_places(source.catalog, selection)
    stored = {r: done.before[place] for r, place in places.items() if place in done.before}
    only_stored = {*places.values()} - selection.sources
    today, before, after = (
        {relation: table for relation, table in tables.items() if relation not in only_stored}
        for tables in (done.today, done.before, done.after)
    )
    migrated = observe(runner, done.script, before, after)
    migrated = with_blind_spots(migrated, done.script, before, project, runner.sandbox.dialect, settings)
    return AppliedChange(
        tuple(changes), done.script, selection, today, before, after, migrated, stored, done.engine
    )
