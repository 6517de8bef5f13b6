"""Risks to future rows, each with the reports that read the columns concerned."""

from collections.abc import Iterator
from dataclasses import replace

from contract_court.blind_spots import Caution, CautionKind
from contract_court.migrations.change import FutureRisk
from contract_court.simulation.applied_change import AppliedChange
from contract_court.simulation.baseline import BaselineTables
from contract_court.simulation.deltas import Delta
from contract_court.simulation.model_lineage import ModelLineage
from contract_court.simulation.results import EffectKind
from contract_court.simulation.selection import Selection


def cautions_of(applied: AppliedChange, baseline: BaselineTables) -> tuple[Caution, ...]:
    """A risk that no report reads is left out."""
    found = (
        replace(risk.caution, reports=tuple(sorted(_readers(risk, applied.selection, baseline))))
        for risk in applied.script.future_risks
    )
    return tuple(dict.fromkeys(caution for caution in (*found, *_of_targets(applied)) if caution.reports))


def _of_targets(applied: AppliedChange) -> Iterator[Caution]:
    """The reached models that production may compile to other SQL than was measured."""
    project = applied.selection.project
    only_adds = all(effect.kind is EffectKind.ADDED for effect in applied.migrated.effects)
    if only_adds or (project.target or "").lower().startswith(("prod", "prd")):
        return
    for model in (each for each in applied.selection.reached if each.branches_on_target):
        reports = {each.name for each in (model, *project.downstream([model.relation])) if each.is_report}
        message = (
            f"{model.name} branches on target.name, so production may build its rows by other SQL than "
            "was measured. Compile for production's target to measure that."
        )
        yield Caution(CautionKind.TARGET, model.name, message, tuple(sorted(reports)))


def _readers(risk: FutureRisk, selection: Selection, baseline: BaselineTables) -> Iterator[str]:
    cause = frozenset({risk.caution.subject})
    start = (
        Delta(values={name.lower(): cause for name in risk.columns}) if risk.columns else Delta(rows=cause)
    )
    marked = {risk.table: start}
    for model in selection.project.downstream([risk.table]):
        lineage = ModelLineage.of(model, selection.project.dialect, baseline.schemas(model.inputs))
        carried = [lineage.carry(r, marked[r]) for r in model.inputs if r in marked]
        if any(carried):
            values = {name: cause for delta in carried for name in delta.values}
            marked[model.relation] = Delta(rows=cause) if any(d.rows for d in carried) else Delta(values)
            if model.is_report:
                yield model.name
