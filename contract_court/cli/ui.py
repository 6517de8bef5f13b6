"""The `ui` command."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

from typer import Option

from contract_court.cli import console
from contract_court.cli.options import ProjectOptions
from contract_court.orchestration.example import project_to_serve
from contract_court.settings.load import PREFIX
from contract_court.settings.schema import Settings

NO_VALUES = f"{PREFIX}NO_VALUES"


def ui(
    options: ProjectOptions,
    port: Annotated[int, Option(min=1, max=65535, metavar="N", help="The port, on 127.0.0.1.")] = 3000,
    no_values: Annotated[
        bool, Option("--no-values", envvar=NO_VALUES, help="Keep row values and totals out of Dagster.")
    ] = False,
) -> int:
    """Start the Dagster UI, with the sensors running.

    It serves the dbt project that you are in or name, and otherwise the bundled example.
    """
    # Dagster takes a second to import, which --help is spared.
    from contract_court.orchestration.server import serve

    project_dir = project_to_serve(options.project_dir or (Path.cwd() if options.manifest else None))
    options = replace(options, project_dir=project_dir)
    with options.court() as court:
        # Read here, so that a fault is one message on the terminal and not a red location in the browser.
        name = court.project.name
        folder = court.require_migrations_folder()
    console.note(f"Starting Dagster on {name}, watching {folder}")
    variables = {**_variables(options, court.settings), NO_VALUES: str(no_values)}
    serve(project_dir, port, variables, console.note)
    return 0


def _variables(options: ProjectOptions, settings: Settings) -> dict[str, str]:
    """The flags that were given, as the variables that the processes of Dagster inherit."""
    given = {name for name, value in asdict(options).items() if value is not None and value is not False}
    names = {"cache" if name == "no_cache" else name for name in given}
    return {f"{PREFIX}{name.upper()}": str(getattr(settings, name)) for name in names}
