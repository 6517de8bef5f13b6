"""Needs and limits that a person tries for one run, without editing court.yml."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from contract_court.errors import CourtError
from contract_court.files.validation import suggestion, validated
from contract_court.negotiation.needs import party_names
from contract_court.negotiation.terms import Need, Terms, listed
from contract_court.negotiation.transcript import Talks
from contract_court.project.graph import Project
from contract_court.settings.schema import Settings
from contract_court.settings.talks import NeedSettings, OwnerSettings, TeamSettings

Section = TypeVar("Section", TeamSettings, NeedSettings, OwnerSettings)
Values = Mapping[str, object]


@dataclass(frozen=True)
class Overrides:
    """Values in the shape that court.yml gives them. Whatever is left out keeps its configured value.

    Attributes:
        origin: Where a person typed them, for the transcript and for errors, such as "the Launchpad".
        teams: Needs by team, as under `teams`.
        reports: Needs by report or exposure, as under `needs`.
        limits: The owner's limits for this change, as under `changes`.
    """

    origin: str
    teams: Mapping[str, Values] = field(default_factory=dict)
    reports: Mapping[str, Values] = field(default_factory=dict)
    limits: Values = field(default_factory=dict)

    @property
    def edits_anything(self) -> bool:
        return bool(self.limits) or any((*self.teams.values(), *self.reports.values()))


def overridden(settings: Settings, overrides: Overrides, change: str, project: Project) -> Settings:
    """The settings with the overrides applied. A name that matches nothing is an error."""
    known = party_names(project)
    _require_known(overrides.teams, known["teams"], "team", overrides.origin)
    _require_known(overrides.reports, known["needs"], "report", overrides.origin)
    changes = dict(settings.changes)
    if overrides.limits:
        # Of the patterns that match a change the last wins, so the edited one moves to the end.
        changes[change] = _with(changes.pop(change, OwnerSettings()), overrides.limits, overrides.origin)
    teams = _overlaid(settings.teams, overrides.teams, TeamSettings(), overrides.origin)
    needs = _overlaid(settings.needs, overrides.reports, NeedSettings(), overrides.origin)
    return replace(settings, teams=teams, needs=needs, changes=changes)


def with_origin(need: Need, overrides: Overrides) -> Need:
    """The need, with each overridden value credited to where it was typed."""
    for section, edits in (("teams", overrides.teams), ("needs", overrides.reports)):
        for name, edit in edits.items():
            origin = f"setting {section}.{name}"
            if "notice_days" in edit and need.notice_origin == origin:
                need = replace(need, notice_origin=overrides.origin)
            if "overlap_days" in edit and need.overlap_origin == origin:
                need = replace(need, overlap_origin=overrides.origin)
    return need


def require_configured_needs(talks: Talks, configured: Sequence[Need]) -> None:
    """An agent signs only within its team's configured needs, so an override can't weaken the gate."""
    if talks.terms is None or talks.replayed:
        return
    argued = {(need.kind, need.name): need for need in talks.parties}
    short = [
        need.name
        for need in configured
        if _falls_short(need, argued.get((need.kind, need.name), need), talks.terms)
    ]
    if short:
        raise CourtError(
            f"This deal gives {listed(short)} less than their standing needs, so it is shown but not signed",
            remedy="Change those needs in court.yml, or record a person's decision with: contract-court rule",
        )


def _falls_short(configured: Need, argued: Need, terms: Terms) -> bool:
    return (
        max(argued.notice_days, terms.notice_days) < configured.notice_days
        or max(argued.overlap_days, terms.overlap_days) < configured.overlap_days
        or not set(configured.freezes) <= set(argued.freezes)
        or (configured.approval, argued.approval) == ("human", "agent")
    )


def _require_known(names: Collection[str], known: Collection[str], kind: str, origin: str) -> None:
    for name in names:
        if name.casefold() not in {each.casefold() for each in known}:
            raise CourtError(
                f"The project has no {kind} called {name!r}",
                file=origin,
                remedy=suggestion(name, sorted(known)),
            )


def _overlaid(
    configured: Mapping[str, Section], edits: Mapping[str, Values], unset: Section, origin: str
) -> dict[str, Section]:
    return dict(configured) | {
        name: _with(configured.get(name, unset), edit, origin) for name, edit in edits.items()
    }


def _with(configured: Section, edits: Values, origin: str) -> Section:
    given = validated(type(configured), edits, origin)
    return replace(configured, **{key: getattr(given, key) for key in edits})
