"""A rehearsed change with what it did and the models that it reaches: what every pass starts from."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from contract_court.migrations.change import Change, Script
from contract_court.project.graph import Project
from contract_court.settings.schema import Settings
from contract_court.simulation.blind_sources import hidden_tables, with_blind_spots
from contract_court.simulation.effects import MigratedSource, observe
from contract_court.simulation.query_runner import QueryRunner
from contract_court.simulation.rehearsal import RehearsalRequest, rehearse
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
    migrated: MigratedSource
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

    def select(script: Script, prepared: Collection[Relation] = ()) -> Selection:
        functions = {name for part in script.untranslated for name in part.functions}
        suspects = {*hidden_tables(script, project), *(risk.table for risk in script.future_risks)}
        writes = {*script.writes, *prepared}
        return select_models(
            project, deployed, source.catalog, writes, functions=functions, suspects=suspects
        )

    request = RehearsalRequest(
        changes, lambda script: select(script).sources, earlier, undo_earlier, settings.sampled_share
    )
    done = rehearse(runner, source, request)
    migrated = observe(runner, done.script, done.before, done.after)
    return AppliedChange(
        tuple(changes),
        done.script,
        select(done.script, done.prepared),
        done.today,
        done.before,
        done.after,
        with_blind_spots(migrated, done.script, done.before, project, runner.sandbox.dialect, settings),
    )
