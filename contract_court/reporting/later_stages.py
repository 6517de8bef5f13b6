"""The document and the JSON for each result that lies beyond a measurement."""

from contract_court.contracts.results import Case, GateResult, Settlement, Survey
from contract_court.negotiation.transcript import Talks
from contract_court.reporting import payloads
from contract_court.reporting.blocks import Block
from contract_court.reporting.documents.gate import gate_document
from contract_court.reporting.documents.sweep import sweep_document
from contract_court.reporting.documents.talks import case_document, settlement_document, talks_document

LaterResult = Case | Talks | Settlement | GateResult | Survey


def document_of(result: LaterResult) -> list[Block]:
    match result:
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


def payload_of(result: LaterResult) -> payloads.Payload:
    match result:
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
