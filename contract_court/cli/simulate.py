"""`contract-court simulate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from contract_court.cli import console
from contract_court.cli.boundary import ExitStatus
from contract_court.cli.options import Migration, ProjectOptions, ViewOptions, deliver, naming_the_waiver
from contract_court.simulation.results import Verdict

VERDICT_STATUSES = {
    Verdict.SAFE: ExitStatus.CLEAR,
    Verdict.SILENT: ExitStatus.IMPACT,
    Verdict.BREAKS: ExitStatus.IMPACT,
    Verdict.INCONCLUSIVE: ExitStatus.UNDECIDED,
}


def simulate(
    migration: Migration,
    project: ProjectOptions,
    view: ViewOptions,
    write_remedy: Annotated[
        Path | None, Option(metavar="FILE", help="Save a proven remedy as a patch for git apply.")
    ] = None,
) -> int:
    """Measure what a migration would do to every model."""
    with project.court(mlflow=view.mlflow) as court, naming_the_waiver(migration):
        measurement = court.simulate(migration)
    view.show(measurement)
    if write_remedy and measurement.remedy and measurement.remedy.diff:
        deliver(measurement.remedy.diff, write_remedy)
    elif write_remedy:
        console.note(f"There is no proven remedy, so {write_remedy} was not written.")
    return VERDICT_STATUSES[measurement.verdict]
