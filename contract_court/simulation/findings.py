"""Each model's outcomes, with who owns it and where it reads the changed columns."""

from collections.abc import Mapping
from pathlib import Path

from contract_court import limits
from contract_court.errors import CourtError
from contract_court.files.text import read_text
from contract_court.lineage.places import lines_reading
from contract_court.project.graph import Model, Project
from contract_court.project.layout import read_layout
from contract_court.simulation.applied_change import AppliedChange
from contract_court.simulation.baseline import BaselineTables
from contract_court.simulation.results import EffectKind, Finding, Outcome, Reference, Status
from contract_court.simulation.source_views import SOURCE_VIEW
from contract_court.sql.relations import Relation


def findings_of(
    applied: AppliedChange,
    baseline: BaselineTables,
    rows: Mapping[str, int],
    broken: Mapping[str, Outcome],
    patched: Mapping[str, Outcome],
    next_run: Mapping[str, Outcome],
) -> tuple[Finding, ...]:
    project = applied.selection.project
    names = {source.id: str(source.relation) for source in project.sources}
    names |= {model.id: model.name for model in project.models.values()}
    exposed: dict[str, list[str]] = {}
    for exposure in project.exposures:
        for id_ in exposure.models:
            exposed.setdefault(id_, []).append(exposure.name)
    references: dict[Relation, tuple[Reference, ...]] = {}
    findings = []
    for model in project.models.values():
        untouched = Outcome(rows=rows.get(model.name))
        outcomes = [each.get(model.name, untouched) for each in (broken, patched, next_run)]
        if any(outcome.status is not Status.UNCHANGED for outcome in outcomes):
            inherited = (reference for relation in model.inputs for reference in references.get(relation, ()))
            references[model.relation] = tuple(
                dict.fromkeys((*_references(applied, baseline, model), *inherited))
            )
        if model.materialized == SOURCE_VIEW:
            continue
        reached = model.name in broken
        findings.append(
            Finding(
                id=model.id,
                name=model.name,
                is_report=model.is_report,
                team=model.team,
                path=file_of(model, project),
                parents=tuple(dict.fromkeys(names[id_] for id_ in model.parents if id_ in names)),
                exposures=tuple(exposed.get(model.id, ())),
                reached=reached,
                rows_before=rows.get(model.name),
                broken_pass=outcomes[0],
                patched_pass=outcomes[1],
                next_run=outcomes[2] if outcomes[2] != outcomes[0] else None,
                references=references.get(model.relation, ()),
                notes=model.notes if reached else (),
            )
        )
    return tuple(findings)


def _references(applied: AppliedChange, baseline: BaselineTables, model: Model) -> list[Reference]:
    changed = {
        (relation, effect.column)
        for effect in applied.migrated.effects
        for relation in applied.migrated.states.keys() & model.inputs
        if effect.column
        and effect.kind is not EffectKind.ADDED
        and effect.table.lower() == str(relation).lower()
    }
    if not (changed and model.path):
        return []
    schemas = baseline.schemas(model.inputs)
    project = applied.selection.project
    file = file_of(model, project)
    skipped = lines_before(project.root / file, model.raw_sql)
    migrated = schemas | {r: applied.after[r].columns for r, _ in changed if r in applied.after}

    def lines(relation: Relation, column: str) -> list[int]:
        found = lines_reading(model, project.dialect, schemas, relation, column)
        state = applied.migrated.states[relation]
        if not found and model.id in applied.selection.edited and column in state.renames:
            return lines_reading(model, project.dialect, migrated, relation, state.renames[column])
        return found

    return [
        Reference(file, line + skipped, f"{relation}.{column}")
        for relation, column in sorted(changed, key=str)
        for line in lines(relation, column)
    ]


def file_of(model: Model, project: Project) -> str:
    """The model's file, from the project's folder: an installed package's lies under dbt_packages/."""
    if not (model.package and model.path):
        return model.path
    return Path(read_layout(project.root).packages_folder, model.package, model.path).as_posix()


def lines_before(file: Path, raw_sql: str) -> int:
    """dbt strips the blank lines that open a file, and a snapshot is only part of one."""
    try:
        text = read_text(file, limits.MIGRATION_BYTES)
    except CourtError:
        return 0
    return text.count("\n", 0, max(0, text.find(raw_sql.replace("\r\n", "\n"))))
