"""From a measurement to the talks about it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import TYPE_CHECKING

from contract_court.errors import CourtError
from contract_court.negotiation.bargaining import bargain
from contract_court.negotiation.intent import read_intent, with_contradictions
from contract_court.negotiation.sql_words import without_values
from contract_court.negotiation.terms import Limits, Need
from contract_court.negotiation.transcript import Escalation, Talks
from contract_court.settings.talks import MOST_DAYS, LanguageModelSettings
from contract_court.simulation.results import Measurement, Status

if TYPE_CHECKING:
    from contract_court.negotiation.voice import ModelVoice


@dataclass(frozen=True)
class TalksInput:
    """All that the talks start from.

    Attributes:
        measurement: What the change does.
        needs: Those of the affected reports, and of the exposures that read them.
        limits: The most that the table's owner gives.
        day: The day from which terms are counted.
        comments: The migration's comments.
        pull_request: The author's description of the change.
        notes: Sentences to pass on to the transcript.
        gaps: A sentence for each thing that was neither measured nor waived.
        edited_in: Where a person typed other needs or limits, if anywhere.
    """

    measurement: Measurement
    needs: tuple[Need, ...]
    limits: Limits
    day: date
    comments: str = ""
    pull_request: str = ""
    notes: tuple[str, ...] = ()
    gaps: tuple[str, ...] = ()
    edited_in: str = ""


def hold_talks(given: TalksInput, llm: LanguageModelSettings) -> Talks:
    """Bargain for every party. With no party there is no deal, and a gap then needs a person."""
    if given.day > date.max - timedelta(2 * MOST_DAYS):
        raise CourtError(f"Terms can't be counted from {given.day}", remedy="Give an earlier --today.")
    measurement = given.measurement
    talks = Talks(
        change=measurement.change,
        held_on=given.day,
        needs=tuple(need for need in given.needs if need.kind == "report"),
        exposures=tuple(need for need in given.needs if need.kind == "exposure"),
        limits=given.limits,
        model=llm.model,
        notes=(*given.notes, *given.gaps, *broken_model_warnings(measurement)),
        edited_in=given.edited_in,
    )
    intent = read_intent(measurement.change, given.comments, given.pull_request)
    with _voice(llm) as voice:
        if voice:
            sql = without_values(measurement.sql, _names(measurement), measurement.dialect)
            intent = voice.read(intent, sql, given.comments, given.pull_request)
        if given.needs:
            rounds = bargain(given.needs, given.limits, given.day, voice)
            talks = replace(talks, turns=rounds.turns, terms=rounds.terms, escalation=rounds.escalation)
        elif given.gaps:
            reason = "No report was seen to be affected, but too little was measured to say that none is."
            talks = replace(talks, escalation=Escalation(reason, inconclusive=True))
    return replace(talks, intent=with_contradictions(intent, measurement))


def broken_model_warnings(measurement: Measurement) -> list[str]:
    """A warning that names the broken models, if no report is affected and so nothing else would."""
    broken = [finding.name for finding in measurement.findings if finding.has(Status.BROKEN)]
    if not broken or measurement.affected_reports:
        return []
    return [
        f"No report is affected, but the change breaks {', '.join(broken)}, which dbt will fail to build."
    ]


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
