"""What Dagster is told of a result or an error. With CONTRACT_COURT_NO_VALUES, no row value or total."""

import os
from typing import TypeVar

from contract_court.errors import CourtError
from contract_court.reporting.redaction import without_quoted_values, without_values
from contract_court.settings.load import PREFIX

T = TypeVar("T")

NO_VALUES = f"{PREFIX}NO_VALUES"
_OFF = ("", "0", "false", "f", "no", "n", "off")


def shown(result: T) -> T:
    return result if _values_allowed() else without_values(result)


def told(error: CourtError) -> str:
    if _values_allowed():
        return str(error)
    cause = without_quoted_values(error.cause)
    return str(CourtError(cause, file=error.file, line=error.line, remedy=error.remedy))


def _values_allowed() -> bool:
    return os.environ.get(NO_VALUES, "").strip().lower() in _OFF
