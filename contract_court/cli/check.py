"""`contract-court check`."""

import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from contract_court.cli.options import ProjectOptions, ViewOptions, deliver
from contract_court.reporting.annotations import annotations
from contract_court.reporting.junit import junit
from contract_court.reporting.redaction import without_values


def check(
    project: ProjectOptions,
    view: ViewOptions,
    migrations: Annotated[
        list[Path] | None,
        Argument(metavar="MIGRATION", help="Default: all that are pending.", show_default=False),
    ] = None,
    base: Annotated[
        str | None, Option(metavar="REF", help="Also weigh the contracts and needs of this git ref.")
    ] = None,
    new_only: Annotated[
        bool, Option("--new", help="Of the pending migrations, only those added or edited since --base.")
    ] = False,
    warn_only: Annotated[
        bool, Option("--warn-only", help="Report violations, but exit with status 0.")
    ] = False,
    annotate: Annotated[
        bool, Option("--annotations", help="Write GitHub annotations to standard error.")
    ] = False,
    junit_file: Annotated[Path | None, Option("--junit", metavar="FILE", help="Write JUnit XML too.")] = None,
) -> int:
    """The gate: may these migrations be deployed today?"""
    with project.court() as court:
        result = court.check(migrations or (), base=base, new_only=new_only, warn_only=warn_only)
    view.show(result)
    shown = without_values(result) if view.no_values else result
    if annotate:
        # GitHub reads commands from both streams, and standard output may be JSON.
        repository = Path(os.environ.get("GITHUB_WORKSPACE") or Path.cwd()).resolve()
        for line in annotations(shown, court.settings.project_dir, repository):
            print(line, file=sys.stderr)
    if junit_file:
        deliver(junit(shown), junit_file)
    return result.exit_status
