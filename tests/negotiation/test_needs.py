from dataclasses import replace
from pathlib import Path

import pytest

from contract_court.errors import CourtError
from contract_court.negotiation.needs import limits_for, needs_of, unused_settings
from contract_court.project.graph import Exposure, Model, Project, SourceTable
from contract_court.settings.schema import Settings
from contract_court.settings.talks import Freeze, NeedSettings, OwnerSettings
from contract_court.sql.relations import Relation
from tests.support.cases import DROP, day, measured


def model(name, *parents, is_report=True, **meta):
    inputs = tuple(Relation("db", "main", parent) for parent in parents)
    return Model(
        name, name, Relation("db", "main", name), "", inputs, is_report=is_report, team="finance", meta=meta
    )


def project(*models, **fields):
    return Project("shop", Path(), Path(), "duckdb", "db", "main", {m.id: m for m in models}, **fields)


def days_needed(project, settings=Settings()):  # noqa: B008
    names = [model.name for model in project.models.values() if model.is_report]
    return {need.name: (need.notice_days, need.overlap_days) for need in needs_of(names, project, settings)}


@pytest.mark.parametrize(
    ("refresh_days", "needs"),
    [
        (None, (2, 3)),
        (0, (1, 1)),
        (0.04, (1, 1)),
        (0.5, (1, 2)),
        (7, (14, 21)),
        ("7", (14, 21)),
        (30, (30, 60)),
    ],
)
def test_default_needs_follow_the_refresh_cycle(refresh_days, needs):
    assert days_needed(project(model("mrr", refresh_days=refresh_days))) == {"mrr": needs}


def test_each_report_in_the_longest_chain_adds_a_week():
    graph = project(
        model("a"),
        model("helper", "a", is_report=False),
        model("b", "helper"),
        model("c", "b"),
        model("d", "a"),
    )
    assert days_needed(graph) == {"a": (16, 17), "b": (9, 10), "c": (2, 3), "d": (2, 3)}


def test_settings_beat_meta_freezes_add_up_and_each_need_shows_its_origin():
    close = {"start": str(day(1)), "end": str(day(2))}
    graph = project(model("mrr", notice_days=5, overlap_days=6, approval="human", freezes=[close]))
    settings = Settings(
        teams={"Finance": NeedSettings(notice_days=7, overlap_days=8, freezes=(Freeze(day(3), day(4)),))},
        needs={"mrr": NeedSettings(overlap_days=0)},
    )
    (need,) = needs_of(["mrr"], graph, settings)
    assert (need.notice_days, need.notice_origin) == (7, "setting teams.Finance")
    assert (need.overlap_days, need.overlap_origin) == (0, "setting needs.mrr")
    assert need.freezes == (Freeze(day(1), day(2)), Freeze(day(3), day(4)))
    assert (need.freeze_origins, need.approval) == (("meta of mrr", "setting teams.Finance"), "human")


def test_an_exposure_asks_for_no_more_than_its_reports_unless_it_says_so():
    exposures = (
        Exposure("screen", "sales", ("mrr",)),
        Exposure("deck", "board", ("mrr",), {"refresh_days": 10, "overlap_days": 4}),
        Exposure("elsewhere", "sales", ("other",)),
    )
    graph = project(model("mrr", refresh_days=0.1), exposures=exposures)
    assert days_needed(graph) == {"mrr": (1, 1), "screen": (1, 1), "deck": (20, 4)}


@pytest.mark.parametrize(
    "meta",
    [
        {"refresh_days": "weekly"},
        {"refresh_days": -1},
        {"refresh_days": float("nan")},
        {"refresh_days": True},
        {"notice_days": -3},
        {"overlap_days": 10**9},
        {"approval": "yes"},
        {"freezes": [{"start": "2026-02-02", "end": "2026-01-01"}]},
    ],
)
def test_bad_meta_is_refused_by_model(meta):
    with pytest.raises(CourtError, match="meta of mrr"):
        days_needed(project(model("mrr", **meta)))


def test_needs_under_a_misspelt_name_are_pointed_out():
    settings = Settings(teams={"finanse": NeedSettings(9), "finance": NeedSettings(9)})
    (note,) = unused_settings(project(model("mrr")), settings)
    assert "teams.finanse" in note
    assert "Did you mean finance?" in note


def test_limits_come_from_meta_then_the_table_then_the_change_then_the_flags():
    meta = {"max_notice_days": 1, "max_overlap_days": 1, "deadline": str(day(9)), "max_view_days": 1}
    graph = project(sources=(SourceTable("s", Relation("db", "raw", "plans"), "billing", meta),))
    settings = Settings(
        owner=OwnerSettings(name="platform", deadline=day(1)),
        tables={"raw.plans": OwnerSettings(max_notice_days=2, max_overlap_days=2, max_view_days=2)},
        changes={"001_*": OwnerSettings(max_notice_days=3, max_overlap_days=3), "002_*": OwnerSettings("x")},
    )
    limits = limits_for(measured([DROP]), graph, settings, OwnerSettings(max_notice_days=0))
    assert (limits.owner, limits.deadline, limits.max_view_days) == ("billing", day(9), 2)
    assert (limits.max_notice_days, limits.max_overlap_days) == (0, 3)
    assert "max_overlap_days is 3 days (setting changes.001_*)" in limits.origins


def test_the_tightest_limits_hold_across_tables():
    settings = Settings(
        tables={"plans": OwnerSettings(max_notice_days=4), "seats": OwnerSettings(deadline=day(5))}
    )
    limits = limits_for(
        measured([DROP, replace(DROP, table="raw.seats")]), project(), settings, OwnerSettings()
    )
    assert (limits.max_notice_days, limits.max_overlap_days, limits.deadline) == (4, 60, day(5))
