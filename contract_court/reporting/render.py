"""Any result, in any format."""

from enum import StrEnum

from contract_court.contracts.results import Case, GateResult, Settlement, Survey
from contract_court.negotiation.transcript import Talks
from contract_court.reporting import payloads
from contract_court.reporting.blocks import Block
from contract_court.reporting.documents.gate import gate_document
from contract_court.reporting.documents.measurement import measurement_document
from contract_court.reporting.documents.sweep import sweep_document
from contract_court.reporting.documents.talks import case_document, settlement_document, talks_document
from contract_court.reporting.markdown import to_markdown
from contract_court.reporting.redaction import without_values
from contract_court.reporting.terminal import to_text
from contract_court.simulation.results import Measurement

Result = Measurement | Case | Talks | Settlement | GateResult | Survey


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"
    HTML = "html"


def render(
    result: Result,
    form: Format | str = Format.TEXT,
    *,
    values: bool = True,
    advise: bool = True,
    colour: bool = False,
    width: int = 100,
) -> str:
    """`values=False` leaves out row values and totals; `advise=False` a measurement's next steps."""
    if not values:
        result = without_values(result)
    match Format(form):
        case Format.TEXT:
            return to_text(_document(result, advise), colour=colour, width=width)
        case Format.MARKDOWN:
            return to_markdown(_document(result, advise))
        case Format.JSON:
            return payloads.to_json(_payload(result))
        case Format.HTML:
            return _page(result, advise)


def _document(result: Result, advise: bool) -> list[Block]:
    match result:
        case Measurement():
            return measurement_document(result, advise)
        case Case():
            return case_document(result)
        case Talks():
            return talks_document(result)
        case Settlement():
            return settlement_document(result)
        case GateResult():
            return gate_document(result)
        case Survey():
            return sweep_document(result)


def _payload(result: Result) -> payloads.Payload:
    match result:
        case Measurement():
            return payloads.measurement_payload(result)
        case Case():
            return payloads.case_payload(result)
        case Talks():
            return payloads.talks_payload(result)
        case Settlement():
            return payloads.settlement_payload(result)
        case GateResult():
            return payloads.gate_payload(result)
        case Survey():
            return payloads.survey_payload(result)


def _page(result: Result, advise: bool) -> str:
    # Jinja is slow to import, and only these pages need it.
    from contract_court.reporting.pages.case import case_page, gate_page
    from contract_court.reporting.pages.sweep import sweep_page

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
