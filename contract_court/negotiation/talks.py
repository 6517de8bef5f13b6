"""From a measurement to the talks about it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import TYPE_CHECKING

from contract_court.errors import CourtError
from contract_court.negotiation.bargaining import bargain
from contract_court.negotiation.intent import read_intent, tested
from contract_court.negotiation.sql_words import without_values
from contract_court.negotiation.terms import Limits, Need
from contract_court.negotiation.transcript import Escalation, Talks
from contract_court.settings.talks import MOST_DAYS, LanguageModelSettings
from contract_court.simulation.results import Measurement, Status

if TYPE_CHECKING:
    from contract_court.negotiation.voice import ModelVoice


@dataclass(frozen=True)
class Brief:
    """All that the talks start from."""

    measurement: Measurement
    needs: tuple[Need, ...]
    limits: Limits
    day: date
    comments: str = ""
    pull_request: str = ""
    notes: tuple[str, ...] = ()


def hold_talks(brief: Brief, llm: LanguageModelSettings) -> Talks:
    if brief.day > date.max - timedelta(2 * MOST_DAYS):
        raise CourtError(f"Terms can't be counted from {brief.day}", remedy="Give an earlier --today.")
    measurement = brief.measurement
    talks = Talks(
        change=measurement.change,
        held_on=brief.day,
        needs=tuple(need for need in brief.needs if need.kind == "report"),
        exposures=tuple(need for need in brief.needs if need.kind == "exposure"),
        limits=brief.limits,
        model=llm.model,
        notes=(*brief.notes, *_gaps(measurement), *stranded(measurement)),
    )
    intent = read_intent(measurement.change, brief.comments, brief.pull_request)
    with _voice(llm) as voice:
        if voice:
            sql = without_values(measurement.sql, _names(measurement))
            intent = voice.read(intent, sql, brief.comments, brief.pull_request)
        if brief.needs:
            rounds = bargain(brief.needs, brief.limits, brief.day, voice)
            talks = replace(talks, turns=rounds.turns, terms=rounds.terms, escalation=rounds.escalation)
        elif _gaps(measurement):
            reason = "No report was seen to be affected, but too little was measured to say that none is."
            talks = replace(talks, escalation=Escalation(reason, inconclusive=True))
    return replace(talks, intent=tested(intent, measurement))


def stranded(measurement: Measurement) -> list[str]:
    """Models that break with no report to speak for them."""
    broken = [finding.name for finding in measurement.findings if finding.has(Status.BROKEN)]
    if not broken or measurement.affected_reports:
        return []
    return [
        f"No report is affected, but the change breaks {', '.join(broken)}, which dbt will fail to build."
    ]


def _gaps(measurement: Measurement) -> list[str]:
    gaps = []
    if unmeasured := [report.name for report in measurement.reports if report.has(Status.UNMEASURED)]:
        gaps.append(f"The change reaches {', '.join(unmeasured)}, which could not be measured.")
    if measurement.sample is not None:
        gaps.append("Only a sample of the rows was measured, so more reports may be affected.")
    return gaps


def _names(measurement: Measurement) -> set[str]:
    effects = measurement.effects
    return {name for e in effects for name in (*e.table.split("."), e.column, e.new_name) if name}


@contextmanager
def _voice(llm: LanguageModelSettings) -> Iterator["ModelVoice | None"]:
    if not llm.model:
        yield None
        return
    # openai takes a second to import, which a run without a model shouldn't pay.
    from contract_court.negotiation.endpoint import Endpoint
    from contract_court.negotiation.voice import ModelVoice

    with closing(Endpoint(llm)) as endpoint:
        yield ModelVoice(endpoint)
