"""The `demo` command."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Option

from contract_court.cli import console
from contract_court.errors import CourtError
from contract_court.orchestration.example import build_example, copy_example
from contract_court.reporting.documents.demo import demo_document
from contract_court.settings.load import PREFIX

MIGRATION = "001_amount_in_dollars"


def demo(
    keep: Annotated[
        Path | None, Option(metavar="DIR", help="Work in this new folder, and leave the example there.")
    ] = None,
) -> int:
    """Run the bundled example through the Dagster pipeline. It needs no network and no key."""
    with _scratch(keep) as project_dir, _without_settings(), _progress() as say:
        say("Building the example with dbt")
        with ThreadPoolExecutor(1) as pool:
            build = pool.submit(build_example, copy_example(project_dir))
            from contract_court.orchestration.one_run import judge_change  # Slow, so done while dbt works.

            build.result()
        say("Running the Dagster pipeline")
        run = judge_change(project_dir, MIGRATION, lambda step: say(f"Finished {step}"))
    console.show(
        demo_document(run.case, run.answer, run.materialised, run.failed_checks, run.page if keep else None)
    )
    return 0


@contextmanager
def _scratch(keep: Path | None) -> Iterator[Path]:
    if keep is None:
        with tempfile.TemporaryDirectory(prefix="contract-court-") as folder:
            yield Path(folder).resolve()
    elif keep.exists() and (not keep.is_dir() or any(keep.iterdir())):
        raise CourtError("This is not an empty folder", file=keep, remedy="Pass --keep a new one.")
    else:
        yield keep.resolve()


@contextmanager
def _without_settings() -> Iterator[None]:
    """Variables meant for a real project would have the demo read its source, or sign into its contracts."""
    names = [name for name in os.environ if name.startswith((PREFIX, "DBT_")) and name != f"{PREFIX}TODAY"]
    hidden = {name: os.environ.pop(name) for name in names}
    try:
        yield
    finally:
        os.environ.update(hidden)


@contextmanager
def _progress() -> Iterator[Callable[[str], None]]:
    """Unlike the other commands, the demo is slow enough to look stuck in a log too."""
    with console.progress() as say:
        yield say if console.is_terminal(sys.stderr) else console.note
