"""A rehearsed change with what it did and the models that it reaches: what every pass starts from."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from contract_court.migrations.change import Change, Script
from contract_court.project.graph import Project
from contract_court.settings.schema import Settings
from contract_court.simulation.application.unmapped import LoadedNamesakes
from contract_court.simulation.blind_sources import hidden_functions, hidden_tables, with_blind_spots
from contract_court.simulation.effects import MigratedSource, observe
from contract_court.simulation.function_calls import as_model
from contract_court.simulation.next_run.places import stored_places
from contract_court.simulation.postgres_functions import calling_functions
from contract_court.simulation.query_runner import QueryRunner
from contract_court.simulation.rehearsal import Rehearsal, RehearsalRequest, rehearse
from contract_court.simulation.selection import Selection, select_models
from contract_court.simulation.source_catalog import SourceCatalog
from contract_court.sql.relations import Relation, Table

if TYPE_CHECKING:
    from contract_court.simulation.application.landing import LandedChange

# Rehearses a request on the application's database, and lands the result in the warehouse.
Land = Callable[[QueryRunner, SourceCatalog, RehearsalRequest], "LandedChange"]


@dataclass(frozen=True)
class AppliedChange:
    """`today` is the source as it was read, `before` as the baseline sees it, `after` as the passes do.

    `stored` holds the warehouse's tables of the incremental models and snapshots that are needed.
    `earlier` names the changes that were applied first. All tables are the warehouse's: `landed` has what
    the changes did to an application's.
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
    landed: "LandedChange | None" = None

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
    land: Land | None = None,
    is_shared: bool = True,
) -> AppliedChange:
    """Rehearse the changes, land them, and observe their effects.

    `projects` are the current and the deployed one. Without `land` there is one database, so what the
    rehearsal leaves is what lands. `is_shared` says that other work will use the sandbox too.
    """
    project, deployed = projects
    project, deployed = source.with_function_reads(project), deployed and source.with_function_reads(deployed)
    if runner.sandbox.dialect == "postgres":
        project, deployed = calling_functions(project, deployed)

    def select(script: Script, prepared: Collection[Relation] = ()) -> Selection:
        functions = hidden_functions(script, project)
        writes, suspects = {*script.writes, *prepared}, _suspects(script, project)
        return select_models(
            project, deployed, source.catalog, writes, functions, suspects, script.indirect_reads
        )

    def needs(script: Script) -> set[Relation]:
        selection = select(script)
        return selection.sources | {*stored_places(source.catalog, selection).values()}

    def columns(script: Script) -> Mapping[Relation, frozenset[str]]:
        selection = select(script)
        # What the migration names is compared and shown in full, and a stored table is added to.
        whole = {*script.reads, *script.writes, *_suspects(script, project)}
        whole.update(stored_places(source.catalog, selection).values())
        if not (tables := source.worth_pruning(selection.sources - whole, is_shared)):
            return {}
        from contract_court.simulation.needed_columns import needed_columns

        found = needed_columns(
            selection, runner.dialect, lambda r: source.columns(r) if r in source.catalog else None
        )
        return {relation: found[relation] for relation in tables & found.keys()}

    models = [model for each in (project, deployed) if each for model in each.models.values()]
    models += map(as_model, project.tests)
    request = RehearsalRequest(changes, needs, earlier, undo_earlier, settings.sampled_share, models, columns)
    landed = land(runner, source, request) if land else None
    done = landed.tables if landed else _rehearse_in_place(runner, source, request)
    selection = select(done.script, done.prepared)
    places = stored_places(source.catalog, selection)
    stored = {r: done.before[place] for r, place in places.items() if place in done.before}
    only_stored = {*places.values()} - selection.sources
    today, before, after = (
        {relation: table for relation, table in tables.items() if relation not in only_stored}
        for tables in (done.today, done.before, done.after)
    )

    def observed(script: Script, tables: Mapping[Relation, Table]) -> MigratedSource:
        seen = observe(runner, script, before, tables)
        return with_blind_spots(seen, script, before, project, runner.sandbox.dialect, settings)

    migrated = landed.observed(observed, after) if landed else observed(done.script, after)
    return AppliedChange(
        tuple(changes),
        done.script,
        selection,
        today,
        before,
        after,
        migrated,
        stored,
        done.engine,
        landed=landed,
    )


def _suspects(script: Script, project: Project) -> set[Relation]:
    return {*hidden_tables(script, project), *(risk.table for risk in script.future_risks)}


def _rehearse_in_place(runner: QueryRunner, source: SourceCatalog, request: RehearsalRequest) -> Rehearsal:
    """A source that a loader fills may not be the database that the migration is written for."""
    namesakes = LoadedNamesakes.of(source, request.changes)
    announcing = replace(
        request,
        needs=lambda script: request.needs(namesakes.announced(script)),
        columns=lambda script: request.columns(namesakes.announced(script)),
    )
    with namesakes.offering_a_map(source):
        done = rehearse(runner, source, announcing)
    return replace(done, script=namesakes.announced(done.script))
