"""A contract's plan in words, the same in every view."""

from collections.abc import Sequence

from contract_court.contracts.results import PlanStep
from contract_court.reporting.paths import shown_path
from contract_court.reporting.phrases import listed
from contract_court.reporting.wording import Advice


def when(step: PlanStep) -> str:
    return " and ".join(f"{word} {day}" for word, day in (("from", step.not_before), ("by", step.by)) if day)


def step_words(step: PlanStep) -> str:
    """Who does what, and when. The file is named unless the command shows it."""
    lead = ", ".join(filter(None, (step.who, "done" if step.done else when(step))))
    lines = f" Lines: {listed(step.lines, len(step.lines))}." if step.lines and not step.done else ""
    file = f" File: {shown_path(step.file)}" if step.file and not (step.command or step.done) else ""
    return f"{lead}: {step.what}{lines}{file}"


def plan_advice(steps: Sequence[PlanStep]) -> list[Advice]:
    return [Advice(f"{number}. {step_words(step)}", step.command) for number, step in enumerate(steps, 1)]
