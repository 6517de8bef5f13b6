"""The commands, put together."""

import atexit
import gc
import sys
import warnings
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated

import typer

from contract_court.cli.boundary import guarded, prepare_process
from contract_court.cli.plain_values import PlainValuesCommand, PlainValuesGroup
from contract_court.cli.signature import as_command

# Each is the function of that name in the module of that name, unless `_MODULES` gives another.
COMMANDS = (
    "demo",
    "app",
    "ui",
    "init",
    "simulate",
    "negotiate",
    "check",
    "sign",
    "rule",
    "export",
    "sweep",
    "replay",
)
_MODULES = {"app": "ui"}

HELP = """Measure what a schema change does to dbt reports, agree on terms, and gate the deploy.

Exit status: 0 safe, signed or allowed; 1 impact, no deal or blocked; 2 bad input, inconclusive or unchecked.
"""


def run() -> int:
    # Python's last collection would walk every object of every library, only to free what exiting frees.
    atexit.register(gc.freeze)
    # Each command has a boundary that knows its options. This one is for an import that fails.
    return guarded(_dispatch, debug="--debug" in sys.argv)


def _dispatch() -> int:
    # Importing and describing ten commands that won't run would be a good part of a short simulation.
    named = [name for name in sys.argv[1:2] if name in COMMANDS]
    # Imports and the manifest make many objects and little garbage.
    gc.disable()
    _import_bs4_without_selectors()
    app = build_app(named or COMMANDS)
    gc.freeze()
    gc.set_threshold(300_000)
    gc.enable()
    prepare_process()
    return app(prog_name="contract-court") or 0


def _import_bs4_without_selectors() -> None:
    """It only decodes text for us, and most of its import is the optional package for CSS selectors."""
    if "soupsieve" in sys.modules:
        return
    sys.modules["soupsieve"] = None  # type: ignore[assignment]
    try:
        with warnings.catch_warnings(action="ignore"):
            import_module("bs4")
    finally:
        del sys.modules["soupsieve"]


def build_app(commands: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        cls=PlainValuesGroup,
        help=HELP,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_root)
    for name in commands:
        module = import_module(f"contract_court.cli.{_MODULES.get(name, name)}")
        app.command(name, cls=PlainValuesCommand)(as_command(getattr(module, name)))
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"contract-court {version('contract-court')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Having a callback makes Typer keep the command's name, even when only one is registered."""
