"""What the sensor does to contracts, and what Dagster shows of a change that is blocked."""

import dagster as dg
import pytest

from contract_court import Court
from contract_court.orchestration.overview import NOTHING_BLOCKED
from tests.support.dagster_runs import failure, materialised, values
from tests.support.projects import write_migration

HARMLESS = "alter table raw.orders add column tier integer"
RENAME = "alter table raw.orders rename cents to price"
DROP = "drop table raw.orders"


def contract(tiny):
    (found,) = Court.open(tiny.project).contracts()
    return found


@pytest.mark.slow
def test_a_deal_from_the_launchpad_that_a_person_signs_stands_and_one_that_they_withdraw_stays_so(tiny):
    write_migration(tiny.project, RENAME)
    need = {"overlap_days": 40, "approval": "human"}
    tiny.run("001_change", config={"negotiation_transcript": {"config": {"teams": {"unowned": need}}}})
    signed = Court.open(tiny.project).sign("001_change", team="unowned", by="the analyst").contract
    assert (tiny.catch_up(), contract(tiny), signed.terms.overlap_days) == (["001_change"], signed, 40)

    ended = Court.open(tiny.project).rule("001_change", by="the CTO", reason="Later", withdraw=True).contract
    assert (tiny.catch_up(), contract(tiny)) == (["001_change"], ended)


@pytest.mark.slow
def test_a_draft_that_is_made_harmless_or_deleted_has_its_contract_withdrawn(tiny):
    for give_up in (lambda file: file.write_text(HARMLESS), lambda file: file.unlink()):
        file = write_migration(tiny.project, DROP)
        tiny.catch_up()
        assert contract(tiny).ends_on
        give_up(file)
        tiny.catch_up()
        assert contract(tiny).withdrawal.signer == "agent"


def test_a_change_is_not_left_green_while_the_settings_are_broken(tiny):
    file = write_migration(tiny.project, HARMLESS)
    tiny.catch_up()
    (tiny.project / "court.yml").write_text("migrashions: migrations")
    file.write_text(DROP)

    (request,) = tiny.tick()
    assert "migrashions" in failure(tiny.run(request.partition_key, tags=request.tags))
    gate = dg.AssetKey("deploy_gate")
    partitions = tiny.definitions.resolve_assets_def(gate).partitions_def
    status = tiny.instance.get_status_by_partition(gate, ["001_change"], partitions)
    assert (status["001_change"].name, tiny.tick()) == ("FAILED", [])

    (tiny.project / "court.yml").unlink()
    assert tiny.catch_up() == ["001_change"]


def test_a_blocked_run_ends_on_its_reason_and_its_next_step(tiny):
    write_migration(tiny.project, RENAME)
    result = tiny.run("001_change")
    page = values(result.get_asset_check_evaluations()[0].metadata)
    assert "Replace 001_change with the expand step" in page["next step"]
    assert failure(result).startswith("Blocked by too-early")
    assert failure(result).endswith(page["next step"])
    assert "git" in page["plan"]
    full = materialised(result)["mart_diff"]["full result"]
    assert ("mermaid" in full, "<details>" in full, "#### Root errors" in full) == (False, False, True)


def test_the_check_of_a_file_that_cannot_be_read_says_why_and_the_overview_counts_files(tiny):
    write_migration(tiny.project, "alter table raw.orders frobnicate")
    tiny.run("001_change")
    key = dg.AssetCheckKey(dg.AssetKey("signed_contract"), "contract_is_honoured")
    check = tiny.instance.get_latest_asset_check_evaluation_record(key).evaluation
    assert (check.passed, "001_change.sql" in values(check.metadata)["why: unchecked"]) == (False, True)

    write_migration(tiny.project, HARMLESS)
    write_migration(tiny.project, HARMLESS.replace("tier", "rank"), "002_more")
    page = values(tiny.overview()[NOTHING_BLOCKED].metadata)
    assert (page["blocked"], page["allowed"]) == (0, 2)
