"""Each party's needs and the owner's limits, from the formulas, dbt meta and the settings."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields, replace
from fnmatch import fnmatchcase
from pathlib import PurePath
from typing import Any, TypeVar

from contract_court.errors import CourtError
from contract_court.files.validation import suggestion, validated
from contract_court.negotiation.terms import Limits, Need, days, listed
from contract_court.project.graph import SQL_FILE, Exposure, Model, Project
from contract_court.settings.schema import Settings
from contract_court.settings.talks import MOST_DAYS, NeedSettings, OwnerSettings
from contract_court.simulation.results import Measurement
from contract_court.sql.relations import Relation

NEED_KEYS = ("refresh_days", *(field.name for field in fields(NeedSettings)))
_LIMIT_KEYS = tuple(field.name for field in fields(OwnerSettings) if field.name != "name")

T = TypeVar("T")


def needs_of(reports: Collection[str], project: Project, settings: Settings) -> tuple[Need, ...]:
    """The needs of these reports and of the exposures that read them, by team and name."""
    depths = _depths(project)
    by_id = {
        model.id: _report_need(model, depths[model.relation], settings)
        for model in project.models.values()
        if model.name in reports
    }
    needs = list(by_id.values())
    for exposure in project.exposures:
        read = [need for id_, need in by_id.items() if id_ in exposure.models or need.name in exposure.models]
        if read:
            needs.append(_exposure_need(exposure, read, settings))
    return tuple(sorted(needs, key=lambda need: (need.team, need.name)))


def limits_for(
    measurement: Measurement, project: Project, settings: Settings, flags: OwnerSettings
) -> Limits:
    """The owner's limits for a change. Across several tables, the tightest of each holds."""
    tables = sorted({effect.table for effect in measurement.effects}) or [""]
    if measurement.landing:  # The talks are about what the models read.
        tables = [table for table in tables if table in measurement.landing.tables] or tables
    each = [_table_limits(table, measurement, project, settings, flags) for table in tables]
    return Limits(
        owner=", ".join(dict.fromkeys(limits.owner for limits in each)),
        max_notice_days=min(limits.max_notice_days for limits in each),
        max_overlap_days=min(limits.max_overlap_days for limits in each),
        deadline=min((limits.deadline for limits in each if limits.deadline), default=None),
        max_view_days=min(limits.max_view_days for limits in each),
        origins=tuple(dict.fromkeys(origin for limits in each for origin in limits.origins)),
    )


def declared_name(party: Model | Exposure) -> str:
    """The name that users know a party by. An outside reader is one report for each table or query."""
    if isinstance(party, Exposure) or not party.is_outside_reader:
        return party.name
    if party.materialized == SQL_FILE:
        return party.path
    suffixes = (f".{table}" for table in party.inputs)
    return party.name.removesuffix(next(filter(party.name.endswith, suffixes), ""))


def party_names(project: Project) -> dict[str, set[str]]:
    """The names that the settings `teams` and `needs` can refer to."""
    parties: list[Model | Exposure] = [*project.models.values(), *project.exposures]
    names = {name for party in parties for name in (party.name, declared_name(party))}
    return {"teams": {party.team for party in parties if party.team}, "needs": names}


def unused_settings(project: Project, settings: Settings) -> list[str]:
    """A note for each key of `teams` or `needs` that matches nothing, as a misspelt name does."""
    known = party_names(project)
    return [
        f"{section}.{name} in the settings matches nothing in the project. "
        + suggestion(name, sorted(known[section]))[:200]
        for section, names in (("teams", settings.teams), ("needs", settings.needs))
        for name in names
        if name.casefold() not in {each.casefold() for each in known[section]}
    ]


def _depths(project: Project) -> dict[Relation, int]:
    """For each model, the length of the longest chain of reports built on it."""
    depths = dict.fromkeys(project.producers, 0)
    for model in reversed(list(project.models.values())):
        for relation in model.inputs:
            if relation in depths and relation != model.relation:
                depths[relation] = max(depths[relation], depths[model.relation] + model.is_report)
    return depths


def _report_need(report: Model, depth: int, settings: Settings) -> Need:
    cycle = _refresh_days(report.name, report.meta)
    origin = _formula_origin(cycle, depth)
    notice, overlap = _formula(cycle, depth)
    need = Need(report.name, report.team, notice, overlap, notice_origin=origin, overlap_origin=origin)
    return _with_stated(need, report, settings)


def _exposure_need(exposure: Exposure, read: Sequence[Need], settings: Settings) -> Need:
    """An exposure that states nothing asks for no more than the reports that it reads."""
    notice = max(need.notice_days for need in read)
    overlap = max(need.overlap_days for need in read)
    origin = f"as for {listed([need.name for need in read])}"
    if "refresh_days" in exposure.meta:
        cycle = _refresh_days(exposure.name, exposure.meta)
        notice, overlap = _formula(cycle, 0)
        origin = _formula_origin(cycle, 0)
    team = exposure.team or settings.default_team
    need = Need(exposure.name, team, notice, overlap, "exposure", notice_origin=origin, overlap_origin=origin)
    return _with_stated(need, exposure, settings)


def _formula(cycle: float, depth: int) -> tuple[int, int]:
    return (
        min(30, max(1, math.ceil(2 * cycle)) + 7 * depth),
        min(60, max(1, math.ceil(3 * cycle)) + 7 * depth),
    )


def _formula_origin(cycle: float, depth: int) -> str:
    refreshes = "refreshes daily" if cycle == 1 else f"refreshes every {cycle:g} days"
    levels = "1 level" if depth == 1 else f"{depth} levels"
    return f"{refreshes}; {levels} of reports built on it" if depth else refreshes


def _refresh_days(name: str, meta: Mapping[str, Any]) -> float:
    stated = meta.get("refresh_days")
    try:
        cycle = 1.0 if stated is None else float(stated)
    except (TypeError, ValueError, OverflowError):
        cycle = math.nan
    if isinstance(stated, bool) or not 0 <= cycle <= MOST_DAYS:
        raise CourtError(
            f"refresh_days must be a number of days up to {MOST_DAYS}, not {stated!r}",
            file=f"meta of {name}",
            remedy="Correct it, then run: dbt compile",
        )
    return cycle


def _with_stated(need: Need, party: Model | Exposure, settings: Settings) -> Need:
    """A later level replaces the days and the approval of an earlier one. Freezes add up."""
    names = dict.fromkeys((declared_name(party), need.name))
    levels = [
        (f"meta of {need.name}", _from_meta(NeedSettings, NEED_KEYS[1:], need.name, party.meta)),
        *((f"setting teams.{key}", level) for key, level in _named(settings.teams, need.team)),
        *((f"setting needs.{key}", level) for name in names for key, level in _named(settings.needs, name)),
    ]
    for origin, level in levels:
        if level.notice_days is not None:
            need = replace(need, notice_days=level.notice_days, notice_origin=origin)
        if level.overlap_days is not None:
            need = replace(need, overlap_days=level.overlap_days, overlap_origin=origin)
        need = replace(
            need,
            approval=level.approval or need.approval,
            freezes=(*need.freezes, *level.freezes),
            freeze_origins=need.freeze_origins + (origin,) * len(level.freezes),
        )
    return need


def _table_limits(
    table: str, measurement: Measurement, project: Project, settings: Settings, flags: OwnerSettings
) -> Limits:
    landed = measurement.landing.warehouse_table(table) if measurement.landing else table
    sources = [source for source in project.sources if str(source.relation).lower() == landed.lower()]
    file = PurePath(measurement.file)
    levels = [
        ("setting owner", settings.owner),
        *((f"meta of {table}", OwnerSettings(name=source.owner or None)) for source in sources),
        *((f"meta of {table}", _from_meta(OwnerSettings, _LIMIT_KEYS, table, s.meta)) for s in sources),
        *(
            (f"setting tables.{key}", level)
            for key, level in _matching(settings.tables, table, landed, table.rpartition(".")[2])
        ),
        *(
            (f"setting changes.{key}", level)
            for key, level in _matching(settings.changes, measurement.change, file.name, file.stem)
        ),
        ("this run's flag", flags),
    ]
    limits, origins = Limits(), {}
    for origin, level in levels:
        stated = {key: value for key in _LIMIT_KEYS if (value := getattr(level, key)) is not None}
        limits = replace(limits, owner=level.name or limits.owner, **stated)
        for key, value in stated.items():
            origins[key] = f"{key} is {days(value) if isinstance(value, int) else value} ({origin})"
    return replace(limits, origins=tuple(origins.values()))


def _from_meta(type_: type[T], keys: Sequence[str], name: str, meta: Mapping[str, Any]) -> T:
    stated = {key: meta[key] for key in keys if meta.get(key) is not None}
    return validated(type_, stated, f"meta of {name}") if stated else type_()


def _named(levels: Mapping[str, T], name: str) -> list[tuple[str, T]]:
    return [(key, level) for key, level in levels.items() if key.casefold() == name.casefold()]


def _matching(levels: Mapping[str, T], *names: str) -> list[tuple[str, T]]:
    return [
        (pattern, level)
        for pattern, level in levels.items()
        if any(fnmatchcase(name.casefold(), pattern.casefold()) for name in names)
    ]
