"""Risks to future rows, each with the reports that read the columns concerned."""

from collections.abc import Iterator
from dataclasses import replace

from contract_court.blind_spots import Caution
from contract_court.migrations.change import FutureRisk
from contract_court.simulation.applied_change import AppliedChange
from contract_court.simulation.baseline import BaselineTables
from contract_court.simulation.deltas import Delta
from contract_court.simulation.model_lineage import ModelLineage
from contract_court.simulation.selection import Selection


def cautions_of(applied: AppliedChange, baseline: BaselineTables) -> tuple[Caution, ...]:
    """A risk that no report reads is left out."""
    found = (
        replace(risk.caution, reports=tuple(sorted(_readers(risk, applied.selection, baseline))))
        for risk in applied.script.future_risks
    )
    return tuple(dict.fromkeys(caution for caution in found if caution.reports))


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
