"""`contract-court sign`."""

from typing import Annotated

from typer import Argument, Option

from contract_court.cli.options import Person, ProjectOptions, ViewOptions


def sign(
    contract: Annotated[str, Argument(metavar="CONTRACT", help="Its name, its file, or its migration.")],
    team: Annotated[str, Option("--team", metavar="TEAM", help="The team that the person signs for.")],
    by: Person,
    project: ProjectOptions,
    view: ViewOptions,
    accept_numbers: Annotated[
        bool, Option("--accept-numbers", help="Also accept that the team's numbers change.")
    ] = False,
    reason: Annotated[str, Option(metavar="TEXT", help="Why, for the record.", show_default=False)] = "",
) -> int:
    """Record a person's signature, or consent to changed numbers."""
    with project.court() as court:
        settlement = court.sign(contract, team=team, by=by, accept_numbers=accept_numbers, reason=reason)
    view.show(settlement)
    return settlement.exit_status
