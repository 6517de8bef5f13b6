"""The `demo` command."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from contract_court.cli import console
from contract_court.errors import CourtError
from contract_court.negotiation.terms import days
from contract_court.orchestration.example import build_example, copy_example
from contract_court.reporting import answers, wording
from contract_court.reporting.blocks import Block, Code, Heading, Table, Text, Tone
from contract_court.reporting.documents import measurement as measured
from contract_court.reporting.effects import describe_effects
from contract_court.reporting.paths import shown_path
from contract_court.reporting.phrases import listed, sentence
from contract_court.settings.load import PREFIX

if TYPE_CHECKING:
    from contract_court.orchestration.one_run import Run

STORY = "001_amount_in_dollars"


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
        run = judge_change(project_dir, STORY, lambda step: say(f"Finished {step}"))
    console.show([*_measurement(run), *_deal(run), *_gate(run), *_next(run, keep)])
    return 0


def _measurement(run: "Run") -> list[Block]:
    measurement = run.case.measurement
    blocks: list[Block] = [
        measured.banner(measurement),
        Heading(f"1. The measurement of {measurement.file}"),
        *(Text(sentence(effect)) for effect in describe_effects(measurement.effects)),
        Text(wording.passes_story(measurement)),
        measured.affected_table(measurement),
    ]
    if measurement.remedy and measurement.remedy.proven:
        lines = measurement.remedy.diff.splitlines()
        files = [line.removeprefix("+++ b/") for line in lines if line.startswith("+++ ")]
        edits = [
            line for line in lines if line.startswith(("+", "-")) and not line.startswith(("+++", "---"))
        ]
        blocks += [
            Text(f"A further pass proves that this fix to {listed(files)} restores them:"),
            Code("\n".join(edits), "diff"),
        ]
    return blocks


def _deal(run: "Run") -> list[Block]:
    talks = run.case.talks
    needs = [[need.team, need.name, days(need.notice_days), days(need.overlap_days)] for need in talks.needs]
    return [
        Heading(f"2. The talks, between {talks.limits.owner} and an agent for each report"),
        Table(["team", "report", "needs notice of", "and an overlap of"], needs),
        answers.settlement_banner(run.case.settlement, talks),
    ]


def _gate(run: "Run") -> list[Block]:
    banner = answers.gate_banner(run.answer)
    rows: list[list[str | Text]] = [
        [Text(violation.rule, Tone.BAD), sentence(violation.message)] for violation in run.answer.violations
    ]
    checks = f"; the check {listed(run.failed_checks)} failed" if run.failed_checks else ""
    outcome = f"Dagster materialised {len(run.materialised)} assets{checks}"
    if "deploy_gate" not in run.materialised:
        outcome += ", so deploy_gate did not run"
    return [
        Heading(f"3. The gate on {run.answer.today}"),
        Table(["", ""], rows),
        replace(banner, text=outcome),
    ]


def _next(run: "Run", keep: Path | None) -> list[Block]:
    steps = [
        ["contract-court ui", "all six of the example's migrations in Dagster"],
        ["contract-court init", "start on your own dbt project"],
        [shown_path(run.page), "this case as a page"]
        if keep
        else ["contract-court demo --keep DIR", "keep the contract and the case page"],
    ]
    return [Heading("Next"), Table(["", ""], steps)]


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
