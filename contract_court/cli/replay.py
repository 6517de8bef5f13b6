"""`contract-court replay`."""

from typing import Annotated

from typer import Option

from contract_court.cli.boundary import ExitStatus
from contract_court.cli.options import Migration, ProjectOptions, ViewOptions
from contract_court.cli.simulate import VERDICT_STATUSES
from contract_court.simulation.results import Measurement


def replay(
    migration: Migration,
    project: ProjectOptions,
    view: ViewOptions,
    transcript: Annotated[
        bool, Option("--transcript", help="Show the saved talks of this migration or contract instead.")
    ] = False,
) -> int:
    """Show which totals a migration that already shipped has moved.

    The old data comes from an earlier copy (--source), or from running the migration's down section.
    """
    with project.court() as court:
        result = court.transcript(migration) if transcript else court.replay(migration)
    view.show(result, advise=False)
    return VERDICT_STATUSES[result.verdict] if isinstance(result, Measurement) else ExitStatus.CLEAR
