"""The stages' results, put together as one measurement."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from contract_court.blind_spots import BlindSpot
from contract_court.simulation.applied_change import AppliedChange
from contract_court.simulation.cautions import cautions_of
from contract_court.simulation.findings import findings_of
from contract_court.simulation.results import Baseline, Measurement, Outcome, PassResult, SourceSummary
from contract_court.simulation.run import SimulationRun
from contract_court.simulation.source_views import SOURCE_VIEW
from contract_court.simulation.what_if import what_ifs


def measurement_of(
    run: SimulationRun, before: Baseline, broken: PassResult, patched: PassResult, next_run: PassResult
) -> Measurement:
    applied, baseline, sandbox = run.applied, run.baseline_tables(), run.runner.sandbox
    project = applied.selection.project
    current, deployed = (
        {id_: model.name for id_, model in each.models.items() if model.materialized != SOURCE_VIEW}
        for each in (project, applied.selection.deployed)
    )
    findings = findings_of(
        applied, baseline, before.rows, broken.outcomes, patched.outcomes, next_run.outcomes
    )
    return Measurement(
        change=applied.name,
        file=_file(run),
        sql=";\n".join(text.rstrip("; \n") for change in applied.changes for text in change.texts),
        effects=applied.landed.effects if applied.landed else applied.migrated.effects,
        findings=findings,
        tables=applied.landed.summaries if applied.landed else _written_tables(applied),
        tests={"broken_pass": broken.tests, "patched_pass": patched.tests, "next_run": next_run.tests},
        what_ifs=tuple(what_ifs(run.runner, applied, baseline, run.settings.what_if_share)),
        added_models=tuple(name for id_, name in current.items() if id_ not in deployed),
        removed_models=tuple(name for id_, name in deployed.items() if id_ not in current),
        after=applied.earlier,
        engine=sandbox.engine,
        rehearsed_on=applied.rehearsed_on,
        transpiled_from=project.dialect if project.dialect != sandbox.dialect else None,
        sample=run.settings.sampled_share,
        notes=(*_deleted(applied), *_unread(applied), *applied.notes, *applied.script.notes, *project.notes),
        blind_spots=blind_spots_of((f.name, each) for f in findings if f.is_report for each in f.outcomes),
        history=next_run.history,
        cautions=cautions_of(applied, baseline),
        measured_tables=tuple(
            sorted({str(relation) for relation in (*applied.before, *applied.after, *applied.stored)})
        ),
        landing=applied.landed.summary if applied.landed else None,
        dialect=applied.changes[-1].dialect if applied.changes else project.dialect,
    )


def blind_spots_of(reports: Iterable[tuple[str, Outcome]]) -> tuple[BlindSpot, ...]:
    """The blind spots of these reports' outcomes, each with the reports behind it."""
    return each_once(replace(spot, reports=(name,)) for name, found in reports for spot in found.blind_spots)


def each_once(blind_spots: Iterable[BlindSpot]) -> tuple[BlindSpot, ...]:
    """The one that hides the most reports comes first."""
    behind: dict[BlindSpot, set[str]] = {}
    for spot in blind_spots:
        behind.setdefault(replace(spot, reports=()), set()).update(spot.reports)
    spots = (replace(spot, reports=tuple(sorted(names))) for spot, names in behind.items())
    return tuple(sorted(spots, key=lambda spot: (-len(spot.reports), spot.kind, spot.subject, spot.reason)))


def _unread(applied: AppliedChange) -> list[str]:
    read = {relation for model in applied.selection.reached for relation in model.inputs}
    written = (r for r in applied.migrated.states if r in applied.script.writes and r in applied.before)
    return [f"No model reads {relation}." for relation in written if relation not in read]


def _deleted(applied: AppliedChange) -> list[str]:
    selection = applied.selection
    changed = [relation for relation, state in applied.migrated.states.items() if state.delta or state.blind]
    return [
        f"The report {model.name} is built from a table that this changes, and is deleted, so it was not "
        f"measured. Check that {model.team or 'its owner'} can do without it."
        for model in selection.deployed.downstream(changed)
        if model.is_report and model.id not in selection.project.models
    ]


def _file(run: SimulationRun) -> str:
    if not run.applied.changes:
        return ""
    path, root = run.applied.changes[-1].path.absolute(), run.settings.project_dir
    if run.applied.landed:  # The application's checkout lies beside the project, wherever that is.
        return Path(os.path.relpath(path, root)).as_posix()
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def _written_tables(applied: AppliedChange) -> tuple[SourceSummary, ...]:
    owners = {source.relation: source.owner for source in applied.selection.project.sources if source.owner}
    migrated, before = applied.migrated, applied.before
    return tuple(
        SourceSummary(str(r), owners.get(r, ""), before[r].columns, before[r].rows, migrated.diffs.get(r))
        for r in sorted(applied.script.writes & before.keys(), key=lambda relation: relation.key)
    )
