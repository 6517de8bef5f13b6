"""`contract-court sweep`."""

from typing import Annotated

from typer import Argument, Option

from contract_court.cli.boundary import ExitStatus
from contract_court.cli.options import ProjectOptions, ViewOptions


def sweep(
    project: ProjectOptions,
    view: ViewOptions,
    tables: Annotated[
        list[str] | None,
        Argument(metavar="TABLE", help="Default: every source table.", show_default=False),
    ] = None,
    negotiate_top: Annotated[
        int, Option(metavar="N", min=0, help="Preview the talks for the N worst changes; sign nothing.")
    ] = 0,
) -> int:
    """Rank every source column by the damage of changing it.

    Each is renamed, dropped, retyped and rescaled in turn, and the result is measured.
    """
    with project.court(mlflow=view.mlflow) as court:
        survey = court.sweep(tables or (), negotiate_top=negotiate_top)
    view.show(survey)
    # Nobody has proposed these changes, so finding harmful ones is no reason to fail a job.
    return ExitStatus.CLEAR
