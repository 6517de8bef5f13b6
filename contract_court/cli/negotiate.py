"""`contract-court negotiate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from contract_court import limits
from contract_court.cli.options import Migration, ProjectOptions, ViewOptions, naming_the_waiver
from contract_court.files.text import read_text
from contract_court.settings.talks import MOST_DAYS


def negotiate(
    migration: Migration,
    project: ProjectOptions,
    view: ViewOptions,
    max_notice: Annotated[
        int | None, Option(metavar="N", min=0, max=MOST_DAYS, help="The most days of notice on offer.")
    ] = None,
    max_overlap: Annotated[
        int | None, Option(metavar="N", min=0, max=MOST_DAYS, help="The most days of overlap on offer.")
    ] = None,
    pull_request: Annotated[
        Path | None, Option(metavar="FILE", help="The pull request's text, to read the intent from.")
    ] = None,
    llm_model: Annotated[
        str | None, Option(metavar="NAME", help="A language model to speak for the parties.")
    ] = None,
    llm_base_url: Annotated[str | None, Option(metavar="URL", help="Its OpenAI-compatible endpoint.")] = None,
) -> int:
    """Measure, bargain with the readers, and write the contract."""
    description = read_text(pull_request, limits.MIGRATION_BYTES) if pull_request else ""
    llm = {key: value for key, value in {"model": llm_model, "base_url": llm_base_url}.items() if value}
    with project.court(llm=llm or None, mlflow=view.mlflow) as court, naming_the_waiver(migration):
        case = court.negotiate(
            migration, max_notice=max_notice, max_overlap=max_overlap, pull_request=description
        )
    view.show(case)
    return case.exit_status
