"""The page for each kind of result."""

from contract_court.contracts.results import Case, GateResult, Settlement, Survey
from contract_court.negotiation.transcript import Talks
from contract_court.reporting.later_stages import LaterResult
from contract_court.reporting.pages.case import case_page, gate_page
from contract_court.reporting.pages.sweep import sweep_page
from contract_court.simulation.results import Measurement


def page_of(result: Measurement | LaterResult, advise: bool) -> str:
    match result:
        case Measurement():
            return case_page(result, advise=advise)
        case Case():
            return case_page(result.measurement, result.talks, result.settlement)
        case Talks():
            return case_page(talks=result)
        case Settlement():
            return case_page(settlement=result)
        case GateResult():
            return gate_page(result)
        case Survey():
            return sweep_page(result)
