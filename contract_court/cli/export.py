"""`contract-court export`."""

from typing import Annotated

from typer import Argument, Option

from contract_court.cli.boundary import ExitStatus
from contract_court.cli.options import OutputFile, ProjectOptions, deliver


def export(
    project: ProjectOptions,
    contract: Annotated[
        str | None,
        Argument(metavar="CONTRACT", help="Its name, its file, or its migration.", show_default=False),
    ] = None,
    odcs: Annotated[
        bool, Option("--odcs", help="Open Data Contract Standard 3.2, which is the default.")
    ] = True,
    output: OutputFile = None,
) -> int:
    """Write contracts in the Open Data Contract Standard."""
    with project.court() as court:
        text = court.export(contract)
    deliver(text, output)
    return ExitStatus.CLEAR
