"""`contract-court rule`."""

from typing import Annotated

from typer import Option

from contract_court.cli.options import Migration, Person, ProjectOptions, ViewOptions
from contract_court.settings.talks import MOST_DAYS


def rule(
    migration: Migration,
    by: Person,
    reason: Annotated[str, Option(metavar="TEXT", help="Why, for the record.")],
    project: ProjectOptions,
    view: ViewOptions,
    notice: Annotated[
        int | None, Option(metavar="N", min=0, max=MOST_DAYS, help="Impose this many days of notice.")
    ] = None,
    overlap: Annotated[
        int | None, Option(metavar="N", min=0, max=MOST_DAYS, help="Impose this many days of overlap.")
    ] = None,
    reject: Annotated[bool, Option("--reject", help="Refuse the change.")] = False,
    waive: Annotated[
        bool, Option("--waive", help="Take the risk of what could not be measured, until the file is edited.")
    ] = False,
    withdraw: Annotated[
        bool, Option("--withdraw", help="End the change's contract, which may be given by its name.")
    ] = False,
) -> int:
    """Record a person's decision on an escalated case, waive blind spots, or withdraw a contract."""
    with project.court() as court:
        settlement = court.rule(
            migration,
            by=by,
            reason=reason,
            notice_days=notice,
            overlap_days=overlap,
            reject=reject,
            waive=waive,
            withdraw=withdraw,
        )
    view.show(settlement)
    return settlement.exit_status
