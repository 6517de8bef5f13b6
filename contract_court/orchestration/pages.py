"""The HTML pages that a run leaves beside its stages, for its metadata to point to."""

from pathlib import Path

from contract_court.contracts.results import GateResult, Settlement, Survey
from contract_court.files.atomic import write_atomic
from contract_court.negotiation.transcript import Talks
from contract_court.orchestration.metadata import redacted
from contract_court.orchestration.project_state import ProjectState
from contract_court.orchestration.state import state_dir
from contract_court.reporting.pages.case import case_page
from contract_court.reporting.pages.sweep import sweep_page
from contract_court.simulation.results import Measurement


def write_case(
    project: ProjectState,
    measurement: Measurement,
    talks: Talks | None = None,
    settlement: Settlement | None = None,
    answer: GateResult | None = None,
) -> Path:
    path = project.store.case_page(measurement.change)
    write_atomic(
        path, case_page(redacted(measurement), redacted(talks), redacted(settlement), redacted(answer))
    )
    return path


def write_sweep(project: ProjectState, survey: Survey) -> Path:
    path = state_dir(project.project_dir) / "sweep.html"
    write_atomic(path, sweep_page(redacted(survey)))
    return path
