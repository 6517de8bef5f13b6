"""A result without row values and totals. Row counts, ratios and names stay."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, TypeVar, cast

from contract_court.engines.differences import ColumnDiff, Samples
from contract_court.errors import CourtError
from contract_court.simulation.results import LostRows, Outcome, Status

T = TypeVar("T")

WITHHELD = "details withheld by --no-values"

# How DuckDB, Spark and dbt open a message: `Conversion Error:`, `[CAST_INVALID_INPUT]`, `Runtime Error in`.
_ENGINE_ERROR = re.compile(
    r"\b(?P<kind>(?:Out of )?(?:[A-Z][A-Za-z]* )*(?:[A-Z][A-Za-z]*)?(?:Error|Exception))(?=:| in )"
    r"|\[(?P<code>[A-Z][A-Z_.0-9]{5,})\]"
)
# These are raised before any row is read, so they can only quote names and the user's own SQL.
_BEFORE_ANY_ROW = re.compile(
    r"(Binder|Catalog|Parser|Permission) Error|UNRESOLVED_|AMBIGUOUS_|TABLE_OR_VIEW_NOT_FOUND|PARSE_SYNTAX"
)
# Text that the user wrote, which may mention an error without being one.
_SOURCE_CODE = frozenset({"sql", "diff", "expression"})


@dataclass(frozen=True)
class _RatioOnly(ColumnDiff):
    kept_ratio: float | None = None

    @property
    def ratio(self) -> float | None:
        return self.kept_ratio


def without_values(result: T) -> T:
    """Walks the whole result, so that a diff or a message is covered wherever it is kept."""
    return cast(T, _redacted(result))


def without_quoted_values(message: str) -> str:
    """An engine's error may quote the row that caused it in any form, so only its kind is kept."""
    for match in _ENGINE_ERROR.finditer(message):
        kind = match["kind"] or match["code"]
        if not _BEFORE_ANY_ROW.search(kind):
            return f"{message[: match.end()]} ({WITHHELD})"
    return message


def error_words(error: CourtError, values: bool = True) -> str:
    cause = error.cause if values else without_quoted_values(error.cause)
    return str(CourtError(cause, file=error.file, line=error.line, remedy=error.remedy))


def quotes_an_error(message: str) -> bool:
    return _ENGINE_ERROR.search(message) is not None


def _redacted(value: Any) -> Any:
    match value:
        case Samples():
            return Samples()
        case LostRows():
            return replace(value, samples=())
        case ColumnDiff():
            kept = {field.name: getattr(value, field.name) for field in fields(ColumnDiff)}
            return _RatioOnly(**kept | {"before": None, "after": None}, kept_ratio=value.ratio)
        case Outcome(status=Status.BROKEN, upstream=None, skipped_by=(), reason=text) if not quotes_an_error(
            text
        ):
            return replace(value, reason=f"It fails ({WITHHELD})")
        case str():
            return without_quoted_values(value)
        case Mapping():
            return {key: _redacted(item) for key, item in value.items()}
        case tuple() | list():
            return tuple(map(_redacted, value))
    if is_dataclass(value) and not isinstance(value, type):
        parts = {field.name: getattr(value, field.name) for field in fields(value) if field.init}
        code = {name for name in _SOURCE_CODE if isinstance(parts.get(name), str)}
        return replace(value, **{name: _redacted(part) for name, part in parts.items() if name not in code})
    return value
