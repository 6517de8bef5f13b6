"""A person's terms stand, and a contract that nobody carries out ends."""

import pytest

from contract_court import CourtError
from contract_court.negotiation.overrides import Overrides
from tests.support.cases import METAS, MODELS, PURE_RENAME, court_on, rules, shop
from tests.support.plans import shell
from tests.support.projects import compile_models, run_sql, write_migration

HARMLESS = "ALTER TABLE raw.plans ADD COLUMN extra INTEGER"
DROP_TABLE = "DROP TABLE raw.plans"
ANOTHER_REPORT = MODELS | {"arr": "select max(dollars) as arr from {{ ref('stg_plans') }}"}


@pytest.fixture
def root(tmp_path):
    write_migration(shop(tmp_path), PURE_RENAME)
    return tmp_path


def edit(root, **need):
    court = court_on(root)
    measurement = court.simulate("001_change")
    overrides = Overrides("the Launchpad", {"finance": need})
    return court.settle(measurement, court.hold_talks(measurement, overrides=overrides)).contract


def test_edited_and_signed_terms_outlast_the_next_talks(root):
    edit(root, overlap_days=40, approval="human")
    assert court_on(root).negotiate("001_change").settlement.awaiting == ("finance",)
    signed = court_on(root).sign("001_change", team="finance", by="the controller").contract
    case = court_on(root, 1).negotiate("001_change")
    assert (case.settlement.contract, signed.terms.overlap_days) == (signed, 40)
    assert "the controller" in case.talks.notes[-1]


def test_an_amendment_keeps_a_persons_terms_as_its_floor_until_a_person_lowers_them(root):
    court_on(root).rule("001_change", by="the CTO", reason="Audit", notice_days=45, overlap_days=90)
    compile_models(root, ANOTHER_REPORT, nodes=METAS)
    for _ in range(2):
        amended = court_on(root, 1).negotiate("001_change").settlement.contract
        assert (amended.version, amended.terms.notice_days, amended.terms.overlap_days) == (2, 45, 90)
    assert edit(root, overlap_days=22).terms.overlap_days == 22


def test_talks_held_before_a_ruling_do_not_replace_it(root):
    court = court_on(root)
    court.rule("001_change", by="the CTO", reason="Audit", notice_days=20, overlap_days=50)
    compile_models(root, ANOTHER_REPORT, nodes=METAS)
    (root / "contracts").rename(root / "later")
    court = court_on(root)
    measurement = court.simulate("001_change")
    talks = court.hold_talks(measurement)
    (root / "later").rename(root / "contracts")
    with pytest.raises(CourtError, match="shorter than those that the CTO"):
        court.settle(measurement, talks)


def test_a_draft_that_is_made_harmless_loses_its_contract_and_can_have_one_again(root):
    name = court_on(root).negotiate(write_migration(root, DROP_TABLE)).settlement.contract.name
    write_migration(root, HARMLESS)
    assert court_on(root).negotiate("001_change").settlement.withdrawn == (name,)
    other = write_migration(root, "ALTER TABLE raw.plans DROP COLUMN note", "002_other")
    assert court_on(root).check([other]).allowed

    again = court_on(root, 5).negotiate(write_migration(root, DROP_TABLE)).settlement.contract
    assert (again.name, again.version, again.withdrawal, str(again.ends_on)) == (name, 3, None, "2026-04-11")


@pytest.mark.parametrize(
    "reason", ["renamed", "half written", "held", "expand pending", "expanded", "signed"]
)
def test_a_contract_that_somebody_stands_behind_is_not_withdrawn(root, reason):
    (root / "court.yml").write_text("teams: {finance: {approval: human}}" if reason == "signed" else "")
    migration = write_migration(root, DROP_TABLE if reason == "held" else PURE_RENAME)
    settlement = court_on(root).negotiate(migration).settlement
    if reason == "held":
        shell(settlement.steps[0].command, ".")
    elif reason == "half written":
        migration.write_text("ALTER TABLE raw.plans RENAME COLUMN")
    else:
        migration.unlink()
    if reason in ("renamed", "expand pending"):
        write_migration(root, PURE_RENAME if reason == "renamed" else settlement.expand.read_text(), "005_x")
    if reason == "expanded":
        run_sql(root, settlement.expand.read_text())
    if reason == "signed":
        court_on(root).sign("001_change", team="finance", by="the controller")
    assert court_on(root).withdraw_abandoned() == ()


def test_a_person_withdraws_any_contract_even_after_its_file_has_gone(root):
    name = (
        court_on(root).rule("001_change", by="a", reason="b", notice_days=40, overlap_days=40).contract.name
    )
    (root / "migrations/001_change.sql").unlink()
    settlement = court_on(root).rule(name, by="the CTO", reason="Given up", withdraw=True)
    assert (settlement.outcome, settlement.exit_status, settlement.steps) == ("withdrawn", 0, ())
    assert not court_on(root).rule(name, by="the CTO", reason="Given up", withdraw=True).written
    with pytest.raises(CourtError, match="withdrawn"):
        court_on(root).sign(name, team="finance", by="the controller")

    write_migration(root, PURE_RENAME)
    assert rules(court_on(root, 99).check()) == {"no-contract"}
    assert court_on(root).negotiate("001_change").settlement.contract.terms.notice_days == 14
