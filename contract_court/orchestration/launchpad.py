"""What a person can edit for one run in Dagster's Launchpad."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

import dagster as dg
from pydantic import Field

from contract_court.court import Court
from contract_court.errors import CourtError
from contract_court.files.validation import validated
from contract_court.negotiation.needs import needs_of
from contract_court.negotiation.terms import Need, Terms
from contract_court.negotiation.transcript import Talks
from contract_court.reporting.phrases import listed
from contract_court.settings.schema import Settings
from contract_court.settings.talks import NeedSettings, OwnerSettings
from contract_court.simulation.results import Measurement

_ORIGIN = "the Launchpad"

Section = TypeVar("Section", NeedSettings, OwnerSettings)


class FreezeConfig(dg.Config):
    start: str = Field(description='The first day, in quotes: "2027-03-25".')
    end: str = Field(description="The last day.")
    reason: str = ""


class NeedConfig(dg.Config):
    notice_days: int | None = Field(default=None, description="Days from the last signature to the overlap.")
    overlap_days: int | None = Field(default=None, description="Days for which the old column must stay.")
    freezes: list[FreezeConfig] | None = Field(
        default=None, description="Days on which the overlap may neither start nor end."
    )
    approval: str | None = Field(default=None, description="Who signs for the team: agent or human.")


class TalksConfig(dg.Config):
    """Whatever is left out keeps its value from dbt's meta and court.yml."""

    teams: dict[str, NeedConfig] = Field(
        default={}, description="Needs by team, as finance: {notice_days: 25}."
    )
    reports: dict[str, NeedConfig] = Field(default={}, description="Needs by report; these beat its team's.")
    max_notice_days: int | None = Field(default=None, description="The most notice that the owner will give.")
    max_overlap_days: int | None = Field(
        default=None, description="The longest overlap that the owner allows."
    )
    deadline: str | None = Field(default=None, description='The owner\'s last day, in quotes: "2027-06-30".')
    max_view_days: int | None = Field(default=None, description="How long a compatibility view may stand in.")
    pull_request: str = Field(default="", description="The author's words, from which the intent is read.")


class SweepConfig(dg.Config):
    tables: list[str] = Field(default=[], description="Source tables, as schema.table. Empty means all.")
    negotiate_top: int = Field(default=0, description="Preview the talks for this many of the worst changes.")


def hold_talks(court: Court, measurement: Measurement, config: TalksConfig) -> Talks:
    """The talks under this run's edits, with each edited need credited to the Launchpad."""
    talks = Court(_edited(court.settings, config, measurement.change), court.instant).hold_talks(
        measurement,
        max_notice=config.max_notice_days,
        max_overlap=config.max_overlap_days,
        pull_request=config.pull_request,
    )
    return replace(
        talks,
        needs=tuple(_credited(need, config) for need in talks.needs),
        exposures=tuple(_credited(need, config) for need in talks.exposures),
    )


def require_standing_needs(court: Court, talks: Talks) -> None:
    """An agent signs only within its team's standing needs, so an edit can't talk the gate down."""
    if talks.terms is None or talks.replayed:
        return
    argued = {(need.kind, need.name): need for need in talks.parties}
    standing = needs_of([need.name for need in talks.needs], court.simulator.project, court.settings)
    short = [
        need.name
        for need in standing
        if _falls_short(need, argued.get((need.kind, need.name), need), talks.terms)
    ]
    if short:
        raise CourtError(
            f"This deal gives {listed(short)} less than their standing needs, so it is shown but not signed",
            remedy="Change those needs in court.yml, or record a person's decision with: contract-court rule",
        )


def _falls_short(standing: Need, argued: Need, terms: Terms) -> bool:
    return (
        max(argued.notice_days, terms.notice_days) < standing.notice_days
        or max(argued.overlap_days, terms.overlap_days) < standing.overlap_days
        or not set(standing.freezes) <= set(argued.freezes)
        or (standing.approval, argued.approval) == ("human", "agent")
    )


def _edited(settings: Settings, config: TalksConfig, change: str) -> Settings:
    changes = dict(settings.changes)
    if limits := config.model_dump(include={"deadline", "max_view_days"}, exclude_none=True):
        # Of the patterns that match a change the last wins, so the edited one moves to the end.
        changes[change] = _with(changes.pop(change, OwnerSettings()), limits)
    teams, needs = _overlaid(settings.teams, config.teams), _overlaid(settings.needs, config.reports)
    return replace(settings, teams=teams, needs=needs, changes=changes)


def _overlaid(
    standing: Mapping[str, NeedSettings], edits: Mapping[str, NeedConfig]
) -> dict[str, NeedSettings]:
    return dict(standing) | {
        name: _with(standing.get(name, NeedSettings()), edit.model_dump(exclude_none=True))
        for name, edit in edits.items()
    }


def _with(standing: Section, edits: Mapping[str, object]) -> Section:
    given = validated(type(standing), edits, _ORIGIN)
    return replace(standing, **{key: getattr(given, key) for key in edits})


def _credited(need: Need, config: TalksConfig) -> Need:
    for section, edits in (("teams", config.teams), ("needs", config.reports)):
        for name, edit in edits.items():
            origin = f"setting {section}.{name}"
            if edit.notice_days is not None and need.notice_origin == origin:
                need = replace(need, notice_origin=_ORIGIN)
            if edit.overlap_days is not None and need.overlap_origin == origin:
                need = replace(need, overlap_origin=_ORIGIN)
    return need
