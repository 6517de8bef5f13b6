"""Any result, in any format.

What only later stages or HTML need is imported where it is used, so that `simulate` starts quickly.
"""

from __future__ import annotations

from enum import StrEnum
from typing import TYPE_CHECKING, TypeAlias

from contract_court.reporting import payloads
from contract_court.reporting.blocks import Block
from contract_court.reporting.documents.measurement import measurement_document
from contract_court.reporting.markdown import to_markdown
from contract_court.reporting.redaction import without_values
from contract_court.reporting.terminal import to_text
from contract_court.simulation.results import Measurement

if TYPE_CHECKING:
    from contract_court.contracts.results import Case, GateResult, Settlement, Survey
    from contract_court.negotiation.transcript import Talks

Result: TypeAlias = "Measurement | Case | Talks | Settlement | GateResult | Survey"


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
    """Write a result of `Court` as the command line does.

    Args:
        result: What a method of `Court` returned.
        form: `text`, `json`, `markdown` or `html`.
        values: False leaves out row values and totals, as `--no-values` does.
        advise: False leaves out a measurement's next steps.
        colour: Whether `text` has ANSI colours.
        width: The column at which `text` wraps.

    Returns:
        The whole document, which ends in a newline.

    Example:
        In the folder of the bundled example:

        >>> from contract_court import Court
        >>> measurement = Court.open(".").simulate("migrations/005_add_trial_days.sql")
        >>> render(measurement, "markdown", values=False).startswith("### Safe")
        True
    """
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
            from contract_court.reporting.pages.choice import page_of

            return page_of(result, advise)


def _document(result: Result, advise: bool) -> list[Block]:
    if isinstance(result, Measurement):
        return measurement_document(result, advise)
    from contract_court.reporting.later_stages import document_of

    return document_of(result)


def _payload(result: Result) -> payloads.Payload:
    if isinstance(result, Measurement):
        return payloads.measurement_payload(result)
    from contract_court.reporting.later_stages import payload_of

    return payload_of(result)
