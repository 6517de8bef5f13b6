"""Values as people type them, in the spelling that the validator expects. Nothing ambiguous is guessed."""

import re
import typing
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime
from typing import Any, Literal

from contract_court.files.validation import field_types

_LISTS_OF_USERS = ("members", "arbiters")
_DATE_FORMS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y"),
    *("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
)


def respelt(type_: Any, data: Any) -> Any:
    """A key with no value, such as a section whose lines are all commented out, says nothing and goes."""
    origin, arguments = typing.get_origin(type_), typing.get_args(type_)
    if origin is tuple and isinstance(data, list | str | Mapping):
        items = data if isinstance(data, list) else [data]
        return [respelt(arguments[0], item) for item in items if item is not None]
    if isinstance(data, Mapping):
        return {
            key: value
            if _is_mistyped_list(key, value)
            else respelt(arguments[1] if origin is Mapping else field_types(type_).get(key), value)
            for key, value in data.items()
            if value is not None
        }
    if origin is Literal and isinstance(data, str):
        return data.lower() if data.lower() in arguments else data
    if type_ is date and isinstance(data, str):
        return _date(data)
    return data


def _is_mistyped_list(key: object, value: object) -> bool:
    """`ana, bo` and `-ana -bo` would pass for one user whom nobody is, so they stay text and are refused."""
    return key in _LISTS_OF_USERS and isinstance(value, str) and bool(re.search(r"^-|[,;]", value))


def _date(text: str) -> date | str:
    """01/02/2026 has two readings, so it stays text and is refused."""
    readings = set()
    for form in _DATE_FORMS:
        with suppress(ValueError):
            readings.add(datetime.strptime(text, form).date())  # noqa: DTZ007
    return readings.pop() if len(readings) == 1 else text
