"""Options that need no checking, converted without Typer.

Typer imports pydantic to convert any value, even one that wasn't given. A short `simulate` feels that.
"""

import os
from collections.abc import Callable
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Any, get_type_hints

from typer.core import TyperCommand, TyperGroup


class PlainValuesGroup(TyperGroup):
    def get_help_option(self, ctx: Any) -> Any:
        return _off_by_default(super().get_help_option(ctx))


class PlainValuesCommand(TyperCommand):
    """Typer still parses the line, and converts or refuses every value that isn't plainly right."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        types = get_type_hints(self.callback)
        for each in self.params:
            if not (each.callback or each.multiple or each.nargs != 1):
                convert = partial(_converted, types[each.name or ""], each.required, each.process_value)
                each.process_value = convert  # type: ignore[method-assign]

    def get_help_option(self, ctx: Any) -> Any:
        return _off_by_default(super().get_help_option(ctx))


def _off_by_default(flag: Any) -> Any:
    """Typer takes False as it is, and would convert the None that its own --help starts with."""
    if flag:
        flag.default = False
    return flag


def _converted(type_: Any, is_required: bool, by_typer: Callable[..., Any], ctx: Any, value: Any) -> Any:
    if value is None and not is_required:
        return None
    if isinstance(value, str):
        if type_ in (Path, Path | None) and os.access(value, os.R_OK):
            return Path(value)
        if isinstance(type_, type) and issubclass(type_, StrEnum) and value in list(type_):
            return type_(value)
    return by_typer(ctx, value)
