"""Measure what a schema change does to dbt reports, agree on terms, and gate the deploy."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from contract_court.contracts.format.document import Contract as Contract
    from contract_court.contracts.results import Case as Case
    from contract_court.contracts.results import Drift as Drift
    from contract_court.contracts.results import GateResult as GateResult
    from contract_court.contracts.results import PlanStep as PlanStep
    from contract_court.contracts.results import Rule as Rule
    from contract_court.contracts.results import Settlement as Settlement
    from contract_court.contracts.results import Survey as Survey
    from contract_court.contracts.results import TalksOutcome as TalksOutcome
    from contract_court.contracts.results import Violation as Violation
    from contract_court.court import Court as Court
    from contract_court.errors import CourtError as CourtError
    from contract_court.negotiation.transcript import Talks as Talks
    from contract_court.settings.schema import Settings as Settings
    from contract_court.simulation.results import Measurement as Measurement
    from contract_court.simulation.results import Status as Status
    from contract_court.simulation.results import Verdict as Verdict

_HOMES = {
    "Case": "contracts.results",
    "Contract": "contracts.format.document",
    "Court": "court",
    "CourtError": "errors",
    "Drift": "contracts.results",
    "GateResult": "contracts.results",
    "Measurement": "simulation.results",
    "PlanStep": "contracts.results",
    "Rule": "contracts.results",
    "Settings": "settings.schema",
    "Settlement": "contracts.results",
    "Status": "simulation.results",
    "Survey": "contracts.results",
    "Talks": "negotiation.transcript",
    "TalksOutcome": "contracts.results",
    "Verdict": "simulation.results",
    "Violation": "contracts.results",
}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        """Each name is imported on first use, so that `--help` loads no engine."""
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
