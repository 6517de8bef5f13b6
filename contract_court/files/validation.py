"""Plain data into typed values, with errors that a person can act on."""

import dataclasses
import difflib
import re
import typing
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, Union

from contract_court.errors import CourtError

if TYPE_CHECKING:
    from pydantic import TypeAdapter
    from pydantic_core import ErrorDetails

T = TypeVar("T")

_MAY_HOLD_A_PASSWORD = re.compile(r"://|:.*@|password", re.IGNORECASE)
_EXPECTED = {
    "dataclass_type": "a mapping of keys to values",
    "dict_type": "a mapping of keys to values",
    "tuple_type": "a list, such as [a, b]",
    "list_type": "a list, such as [a, b]",
    "string_type": "text",
    "path_type": "a path",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "date": "a date written as YYYY-MM-DD",
}


def validated(type_: type[T], data: object, origin: str, text: str | None = None) -> T:
    """`data` as an instance of a dataclass. With the YAML `text` that it came from, errors have a line.

    Bounds are declared with `annotated_types`. A ValueError from `__post_init__` is the user's error too.
    """
    from pydantic import ValidationError

    try:
        return typing.cast(T, _adapter(type_).validate_python(data, extra="forbid"))  # type: ignore[arg-type]
    except ValidationError as error:
        # A misspelt key also makes the right one missing, and the spelling is the thing to mend.
        first = min(error.errors(), key=lambda details: not _is_unknown_key(details))
        cause, remedy = _explain(type_, first)
        line = None
        if text is not None:
            from contract_court.files.yaml import line_of

            line = line_of(text, first["loc"])
        # Pydantic's own error quotes the input, which may hold a password.
        raise CourtError(cause, file=origin, line=line, remedy=remedy) from None


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A remedy that names the nearest choice, or all of them if none is near."""
    known = list(choices)
    nearest = difflib.get_close_matches(word.lower().replace("-", "_"), known, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Use one of: {', '.join(known)}."


@cache
def field_types(type_: Any) -> Mapping[str, Any]:
    """A dataclass's fields with their types, less any `| None`. Empty for other types."""
    if not dataclasses.is_dataclass(type_):
        return {}
    hints = typing.get_type_hints(type_, include_extras=True)
    return {field.name: _without_none(hints[field.name]) for field in dataclasses.fields(type_)}


def _without_none(type_: Any) -> Any:
    if typing.get_origin(type_) in (Union, UnionType):
        members = [member for member in typing.get_args(type_) if member is not NoneType]
        if len(members) == 1:
            return members[0]
    return type_


@cache
def _adapter(type_: Any) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter

    return TypeAdapter(type_)


def _is_unknown_key(details: "ErrorDetails") -> bool:
    return details["type"] in ("unexpected_keyword_argument", "extra_forbidden", "invalid_key")


def _explain(type_: Any, details: "ErrorDetails") -> tuple[str, str]:
    path, kind, value = details["loc"], details["type"], details["input"]
    place = ".".join(str(step) for step in path) or "The file"
    if _is_unknown_key(details):
        return f"Unknown key {place}", _key_remedy(_type_at(type_, path[:-1]), str(path[-1]))
    if kind == "missing":
        return f"{place} is missing", "Add it."
    if kind == "value_error":
        message = details["msg"].removeprefix("Value error, ")
        return f"{place}: {message}" if path else message, "Correct it."
    expected = _EXPECTED.get(kind) or _EXPECTED.get(kind.partition("_")[0])
    expected = expected or details["msg"].removeprefix("Input should be ")
    if kind.endswith("_pattern_mismatch"):
        expected = f"of the form {details['ctx']['pattern']}"
    is_shown = isinstance(value, str | int | float) and not _MAY_HOLD_A_PASSWORD.search(str(value))
    shown = f", not {str(value)[:60]!r}" if is_shown else ""
    return f"{place} must be {expected}{shown}", "Correct the value."


def _key_remedy(type_: Any, key: str) -> str:
    """The nearest key at this level, unless the very key exists one level down."""
    fields = field_types(type_)
    for name, inner in fields.items():
        if key in field_types(inner):
            return f"Did you mean {key} indented under {name}?"
    return suggestion(key, fields) if fields else "Remove it."


def _type_at(type_: Any, path: Sequence[str | int]) -> Any:
    for step in path:
        if typing.get_origin(type_) is Annotated:
            type_ = typing.get_args(type_)[0]
        items = [item for item in typing.get_args(type_) if item is not Ellipsis]
        type_ = _without_none(items[-1]) if items else field_types(type_).get(str(step))
    return type_
