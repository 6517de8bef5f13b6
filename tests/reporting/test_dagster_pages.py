from contract_court.reporting.dagster_pages import gate_page, overview_page, stage_page, survey_page
from contract_court.simulation.pipeline import stages
from tests.support.results import behind_a_trigger, waived, with_blind_spots


def test_every_measuring_stage_has_a_page():
    assert [stage.name for stage in stages() if stage.result not in stage_page.registry] == []


def test_each_page_with_a_verdict_gives_a_blind_spot_one_row_and_says_what_was_measured():
    of_a_change = [stage_page(behind_a_trigger()), gate_page(waived()), overview_page(waived())]
    for page in (*of_a_change, survey_page(with_blind_spots()[-1])):
        ((title, why, remedy),) = page["not measured"].rows
        assert (title, remedy) == ("raw.orders (trigger)", "Install PostgreSQL.")
        assert "16 reports behind it" in why
        assert "raw.plans" in page["measured"]
    for page in of_a_change:
        assert "It may now be NULL." in page["cautions"].rows[0][0]
    assert "--waive" in of_a_change[0]["next"]
    assert "the controller waived trigger" in of_a_change[1]["waivers"]
