"""The case page: what you have, what will happen, and the answer."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from contract_court import limits
from contract_court.contracts.results import Case, GateResult, PlanStep, Settlement
from contract_court.errors import CourtError
from contract_court.files.text import read_text
from contract_court.negotiation.transcript import Talks
from contract_court.reporting import answers, wording
from contract_court.reporting.blocks import Banner
from contract_court.reporting.faults import faults
from contract_court.reporting.graph import reached_graph
from contract_court.reporting.moves import Move, moves
from contract_court.reporting.next_run import history_remedies
from contract_court.reporting.pages.charts import bars
from contract_court.reporting.pages.environment import fill
from contract_court.reporting.pages.layout import BOX_HEIGHT, Drawing, draw
from contract_court.reporting.phrases import count, listed
from contract_court.reporting.samples import sample_table
from contract_court.reporting.steps import plan_advice, when
from contract_court.simulation.results import EffectKind, Finding, Measurement, Remedy, Status

MOST_MODELS_DRAWN = 24


@dataclass(frozen=True)
class CaseView:
    """What a page knows of one case. Any part may be missing.

    `name` stands in for its title, and `steps` for the plan of a settlement or of the gate.
    """

    measurement: Measurement | None = None
    talks: Talks | None = None
    settlement: Settlement | None = None
    gate: GateResult | None = None
    advise: bool = True
    name: str = ""
    steps: tuple[PlanStep, ...] = ()

    @property
    def title(self) -> str:
        if self.name:
            return self.name
        if self.measurement:
            return wording.title(self.measurement)
        if self.settlement and self.settlement.contract:
            return self.settlement.contract.name
        if self.settlement and self.settlement.waiver:
            return self.settlement.waiver.file
        return self.talks.change if self.talks else "the gate"

    @cached_property
    def drawing(self) -> Drawing | None:
        graph = reached_graph(self.measurement, MOST_MODELS_DRAWN) if self.measurement else None
        return draw(graph) if graph and graph.models else None

    @cached_property
    def readers(self) -> dict[str, list[Finding]]:
        """The reports downstream of the change, by team."""
        teams: dict[str, list[Finding]] = {}
        for report in self.measurement.reports if self.measurement else ():
            if report.reached or report.affected or report.has(Status.UNMEASURED):
                teams.setdefault(report.team, []).append(report)
        return dict(sorted(teams.items()))

    @property
    def readership(self) -> str:
        found = self.measurement
        tables = [each.table for each in found.effects] or [t.name for t in found.tables] if found else []
        subject = listed(list(dict.fromkeys(tables)), 2) or "No changed table"
        reports = sum(map(len, self.readers.values()))
        if not reports:
            return f"{subject}, with no report downstream"
        return f"{subject}, read by {count(reports, 'report')} of {count(len(self.readers), 'team')}"

    @cached_property
    def moves_by_report(self) -> list[list[Move]]:
        grouped: dict[str, list[Move]] = {}
        for move in moves(self.measurement) if self.measurement else ():
            grouped.setdefault(move.finding.id, []).append(move)
        return list(grouped.values())

    @property
    def deal(self) -> Banner | None:
        if self.settlement:
            return answers.settlement_banner(self.settlement, self.talks, self.measurement)
        return answers.talks_banner(self.talks, self.measurement) if self.talks else None

    @property
    def plan(self) -> tuple[PlanStep, ...]:
        if self.settlement and self.settlement.steps:
            return self.settlement.steps
        has_other_deal = self.talks and not self.talks.replayed
        judgements = self.gate.judgements if self.gate and not has_other_deal else ()
        return next((judgement.steps for judgement in judgements if judgement.steps), self.steps)

    @property
    def next_step(self) -> PlanStep | None:
        return next((step for step in self.plan if not step.done), None)

    @property
    def advice(self) -> list[wording.Advice]:
        """What there is to do besides the plan's steps."""
        planned = plan_advice(self.plan)
        return [each for each in self._all_advice() if each not in planned]

    def _all_advice(self) -> list[wording.Advice]:
        if self.measurement and self.talks and self.settlement:
            return answers.case_steps(Case(self.measurement, self.talks, self.settlement))
        if self.settlement:
            return list(answers.settlement_steps(self.settlement))
        advised = self.advise and not self.talks and not self.gate
        return wording.next_steps(self.measurement) if self.measurement and advised else []

    @property
    def remedy(self) -> Remedy | None:
        """The measurement's, unless a contract's plan has a patch of its own for the readers."""
        has_patch = self.settlement and self.settlement.remedy
        return self.measurement.remedy if self.measurement and not has_patch else None

    @property
    def has_remedy(self) -> bool:
        """Whether something is proven to keep the numbers."""
        plan = self.settlement.contract.plan if self.settlement and self.settlement.contract else None
        by_plan = plan and plan.remedy and plan.proven and not plan.moved_reports
        by_edit = self.remedy and self.remedy.proven
        return bool(by_plan or by_edit or (self.measurement and history_remedies(self.measurement)))

    def changed_columns(self, table: str) -> set[str]:
        effects = self.measurement.effects if self.measurement else ()
        return {
            effect.column
            for effect in effects
            if effect.table == table and effect.column and effect.kind is not EffectKind.ADDED
        }


def case_page(
    measurement: Measurement | None = None,
    talks: Talks | None = None,
    settlement: Settlement | None = None,
    gate: GateResult | None = None,
    *,
    advise: bool = True,
) -> str:
    return fill("case.html", case=CaseView(measurement, talks, settlement, gate, advise), **FOR_TEMPLATES)


def gate_page(result: GateResult) -> str:
    """One change gets its case page. Several get a list, with each one's measurement folded away."""
    judgements = answers.worst_first(result)
    if len(judgements) == 1 and judgements[0].measurement:
        return case_page(judgements[0].measurement, gate=result)
    cases = [
        (judgement, CaseView(judgement.measurement, advise=False, steps=judgement.steps))
        for judgement in judgements
    ]
    told = {warning for judgement in judgements for warning in judgement.warnings}
    warnings = [warning for warning in result.warnings if warning not in told]
    return fill("gate.html", gate=result, cases=cases, warnings=warnings, **FOR_TEMPLATES)


def _plan_text(path: Path) -> str:
    """A stored result can outlive the plan's files. The page then gives only their names."""
    with suppress(CourtError):
        return read_text(path, limits.MIGRATION_BYTES)
    return ""


FOR_TEMPLATES: dict[str, Any] = {
    "bars": bars,
    "when": when,
    "faults": faults,
    "sample_table": sample_table,
    "plan_text": _plan_text,
    "box_height": BOX_HEIGHT,
    "Status": Status,
}
