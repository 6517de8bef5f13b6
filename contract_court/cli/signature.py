"""Lets commands share options: a parameter whose type is a dataclass stands for all of its fields."""

from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

import typer

from contract_court.cli.boundary import guarded

_DEBUG = Parameter(
    "debug",
    Parameter.KEYWORD_ONLY,
    default=False,
    annotation=Annotated[bool, typer.Option("--debug", help="Show the traceback of an error.")],
)


def as_command(function: Callable[..., int | None]) -> Callable[..., None]:
    """The function as Typer needs it: flat options, `--debug`, and its result as the exit status."""
    groups: dict[str, tuple[type, list[str]]] = {}
    flat: list[Parameter] = []
    for parameter in signature(function).parameters.values():
        if isinstance(parameter.annotation, type) and is_dataclass(parameter.annotation):
            members = signature(parameter.annotation).parameters
            groups[parameter.name] = parameter.annotation, list(members)
            flat += members.values()
        else:
            flat.append(parameter)
    flat = [*(parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in flat), _DEBUG]

    @wraps(function)
    def command(*, debug: bool, **given: Any) -> None:
        values = not given.get("no_values")
        for name, (group, members) in groups.items():
            given[name] = group(**{member: given.pop(member) for member in members})
        raise typer.Exit(guarded(lambda: function(**given) or 0, debug=debug, values=values))

    command.__signature__ = Signature(flat)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return command
