from concurrent.futures import ThreadPoolExecutor

import pytest

from contract_court.reporting.render import render
from tests.support.cases import PURE_RENAME, court_on, rules
from tests.support.projects import run_sql, write_migration
from tests.web.support import BY, app_on, form_of, project_files, words

CASE = "/cases/001_change"


def contract(root):
    (found,) = court_on(root).contracts()
    return found


def test_a_team_finds_what_waits_for_it_and_signs_and_accepts(root, visitor):
    assert "Check the deal and record it" in words(visitor.open("/"), ".who")
    assert not (root / "contracts").exists()
    visitor.act("record")
    page = visitor.open("/teams/finance")
    assert "Sign: 001_change" in words(page, ".todo")
    assert "Ends 2026-04-06 if all sign today" in words(page, ".gantt")
    assert "100 times lower" in words(page, ".todo")
    assert "the old data stays until 2026-04-06" in words(visitor.open(CASE), ".next")
    assert "Your signature is on file" in words(visitor.act("sign", "finance", **BY))
    assert "have your reports' SQL edited" in words(visitor.open("/teams/finance"), ".yours")
    assert "Sign:" not in words(visitor.open("/teams/finance"), ".todo")
    assert words(visitor.open("/"), ".who b") == "growth"

    visitor.act("sign", "growth", path=f"/contracts/{contract(root).name}", **BY)
    assert "Overlap 2026-03-16 to 2026-04-06" in words(visitor.open("/teams/finance"), ".gantt")
    for team in ("finance", "growth"):
        visitor.act("accept", team, **BY)
    assert [each.reason for each in contract(root).acceptances] == [BY["reason"]] * 2
    assert rules(court_on(root).check()) == {"too-early", "no-overlap"}


@pytest.mark.parametrize(
    "edit",
    [
        lambda root: court_on(root).sign("001_change", team="growth", by="Gus"),
        lambda root: write_migration(root, PURE_RENAME),
        lambda root: run_sql(root, "UPDATE raw.plans SET cents = 7 WHERE id = 3"),
        lambda root: (root / "court.yml").write_text("teams: {finance: {approval: human, notice_days: 20}}"),
    ],
    ids=["contract", "migration", "data", "needs"],
)
def test_a_stale_page_changes_nothing_and_keeps_what_was_typed(root, visitor, edit):
    page = visitor.act("record")
    edit(root)
    before = project_files(root)
    for action, team in (("sign", "finance"), ("accept", "finance"), ("reject", "")):
        alert = words(visitor.send(page, action, team, **BY), "[role=alert]")
        assert "has changed since your page was shown" in alert
        assert BY["reason"] in alert
    assert project_files(root) == before


def test_a_decision_on_another_case_leaves_a_page_good(root, visitor):
    write_migration(root, "FROBNICATE raw.plans", "002_vendor")
    page = visitor.act("record")
    visitor.act("waive", path="/cases/002_vendor", **BY)
    assert court_on(root).check(["002_vendor"]).allowed
    assert "Your signature is on file" in words(visitor.send(page, "sign", "finance", **BY))


def test_a_double_click_acts_once_and_both_clicks_see_success(root, visitor):
    page = visitor.open(CASE)
    terms = BY | {"notice_days": "2", "overlap_days": "0"}
    with ThreadPoolExecutor(2) as clicks:
        pages = list(clicks.map(lambda _: visitor.send(page, "impose", **terms), range(2)))
    assert ["Your ruling is on file" in words(each) for each in pages] == [True, True]
    assert contract(root).version == 1


@pytest.mark.slow
def test_two_people_at_two_servers_lose_nothing(root):
    court_on(root).negotiate("001_change")
    with app_on(root) as one, app_on(root) as other, ThreadPoolExecutor(2) as people:
        visitors = {"finance": one(), "growth": other()}
        pages = {team: visitor.open(CASE) for team, visitor in visitors.items()}
        sent = people.map(lambda team: (team, visitors[team].send(pages[team], "sign", team, **BY)), pages)
        ((team, page),) = [(team, page) for team, page in sent if page.select("[role=alert]")]
        # The form comes back filled in, for the version that the other person made.
        visitors[team].send(page, "sign", team)
    signed = {(each.team, each.reason) for each in contract(root).signatures if each.signer == "person"}
    assert signed == {("finance", BY["reason"]), ("growth", BY["reason"])}


def test_bad_input_is_named_and_changes_nothing(root, visitor):
    page = visitor.act("record")
    before = project_files(root)
    for action, team, typed, cause in [
        ("sign", "finance", {"by": " "}, "A name and a reason are needed"),
        ("sign", "finance", {"reason": ""}, "A name and a reason are needed"),
        ("sign", "finance", {"shown": ""}, "has changed"),
        ("impose", "", {"notice_days": "2"}, "Give the days of notice and of overlap"),
        ("impose", "", {"notice_days": "soon", "overlap_days": "1"}, "must be a whole number"),
        ("impose", "", {"notice_days": "-1", "overlap_days": "1"}, "must be between 0 and 3650"),
    ]:
        assert cause in words(visitor.send(page, action, team, **BY | typed), "[role=alert]")
    target, fields = form_of(page, "reject")
    for typed, cause in [({"action": "waive"}, "not open"), ({"change": "../court.yml"}, "not a pending")]:
        assert cause in words(visitor.settled(visitor.client.post(target, data=fields | BY | typed)))
    assert project_files(root) == before


def test_consent_is_given_and_a_contract_withdrawn_after_its_migration_is_set_aside(root, visitor):
    file = write_migration(root, "DELETE FROM raw.plans WHERE id = 2")
    visitor.act("record")
    file.unlink()
    link = visitor.open("/teams/finance").select(".todo a")[1]["href"]
    visitor.act("accept", "finance", path=link, **BY)
    assert [each.reports for each in contract(root).acceptances] == [("mrr",)]
    assert not visitor.act("withdraw", path=link, **BY).select("form")
    assert contract(root).withdrawal.by == BY["by"]
    assert "Withdrawn" in words(visitor.open("/teams/finance"), ".gantt")


def test_a_rejection_is_called_one(root, visitor):
    page = visitor.act("reject", **BY)
    assert "escalated" not in words(page, "header")
    assert "the controller rejected it: Read and agreed" in words(visitor.open("/"), ".who")
    assert contract(root).rejected


def test_imposed_terms_are_not_passed_off_as_agreed(visitor):
    page = visitor.act("impose", notice_days="2", overlap_days="0", **BY)
    assert "until 2026-03-04, imposed by the controller" in words(page, "header")


def test_whoever_is_asked_to_record_a_deal_again_sees_why_it_was_withdrawn(visitor):
    visitor.act("record")
    visitor.act("withdraw", **BY)
    assert "withdrawn by the controller on 2026-03-02: Read and agreed" in words(visitor.open(CASE), ".next")
    assert "withdrawn" not in words(visitor.act("record"), ".next")


def test_a_waived_change_is_not_said_to_have_no_impact(root, visitor):
    write_migration(root, "UPDATE raw.plans SET cents = 0 WHERE id < 0")
    (root / "court.yml").write_text("data: fixture")
    page = words(visitor.act("waive", **BY))
    for shown in (page, render(court_on(root).negotiate("001_change"), width=200)):
        assert "a person has taken the risk of what was not measured" in shown
        assert "no impact" not in shown.lower()


def test_a_change_that_waits_for_a_harmful_one_is_not_said_to_have_no_impact(root, visitor):
    write_migration(root, "ALTER TABLE raw.plans RENAME TO tariffs")
    write_migration(root, "ALTER TABLE raw.tariffs ADD COLUMN seats INTEGER", "002_seats")
    assert "waits: it does no harm of its own" in words(visitor.open("/cases/002_seats"))
