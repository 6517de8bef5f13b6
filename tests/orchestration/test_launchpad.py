from datetime import date

import pytest

from contract_court.court import Court
from contract_court.errors import CourtError
from contract_court.orchestration.launchpad import FreezeConfig, NeedConfig, TalksConfig
from tests.support.dagster_runs import SILENT, URGENT, failure, materialised


@pytest.fixture(scope="module")
def talks_with(built_example):
    court = Court.open(built_example, today="2027-01-04", cache=False)
    measurement = court.simulate(built_example / "migrations" / f"{SILENT}.sql")
    return lambda **edits: TalksConfig(**edits).hold_talks(court, measurement)


@pytest.mark.slow
def test_an_edited_need_makes_a_new_deal_and_says_where_it_came_from(deployment):
    assert materialised(deployment.run(SILENT))["negotiation_transcript"]["overlap days"] == 42
    config = {"negotiation_transcript": {"config": {"teams": {"finance": {"overlap_days": 55}}}}}

    pages = materialised(deployment.run(SILENT, "negotiation_transcript", "signed_contract", config=config))

    assert (pages["negotiation_transcript"]["overlap days"], pages["signed_contract"]["version"]) == (55, 2)
    needs = {row.data["reader"]: row.data for row in pages["negotiation_transcript"]["needs"].records}
    assert "overlap: the Launchpad" in needs["mrr"]["from"]


def test_a_freeze_moves_the_start(talks_with):
    freeze = FreezeConfig(start="2027-02-01", end="2027-02-02")

    talks = talks_with(reports={"mrr": NeedConfig(freezes=[freeze])})

    assert talks.terms.starts_on(talks.held_on) == date(2027, 2, 3)


@pytest.mark.parametrize(
    "limit", [{"max_notice_days": 3}, {"max_overlap_days": 3}, {"deadline": "2027-01-20"}]
)
def test_a_tighter_limit_escalates(talks_with, limit):
    assert talks_with(**limit).escalation


def test_a_misspelt_team_is_pointed_out(talks_with):
    with pytest.raises(CourtError, match="finance"):
        talks_with(teams={"finanse": NeedConfig(notice_days=1)})


@pytest.mark.parametrize("edit", [{"teams": {"finance": NeedConfig(notice_days=-1)}}, {"deadline": "soon"}])
def test_a_bad_value_is_refused(talks_with, edit):
    with pytest.raises(CourtError, match="the Launchpad"):
        talks_with(**edit)


def test_lowering_a_need_for_one_run_does_not_open_the_gate_sooner(deployment):
    nothing = {"notice_days": 0, "overlap_days": 0}
    config = {"negotiation_transcript": {"config": {"teams": {"finance": nothing, "leadership": nothing}}}}

    result = deployment.run(URGENT, config=config)

    assert materialised(result)["negotiation_transcript"]["overlap days"] == 0
    assert "shown but not signed" in failure(result)
    assert not deployment.run(URGENT, "deploy_gate").success
