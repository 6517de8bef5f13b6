import re
import threading

import pytest

from contract_court.court.board.board_court import BoardCourt
from contract_court.simulation.simulator import Simulator
from tests.support.cases import MODELS, court_on
from tests.support.projects import run_sql, write_migration
from tests.web.support import BY, Visitor, app_on, make_shop, project_files, words

CASE = "/cases/001_change"


def test_the_board_says_what_may_ship_why_not_and_who_is_next(root, visitor):
    write_migration(root, "ALTER TABLE raw.plans ADD COLUMN seats INTEGER", "002_seats")
    write_migration(root, "FROBNICATE raw.plans", "003_vendor")
    page = visitor.open("/")
    assert words(page, "h1") == "1 of 3 pending changes may ship today"
    change, vendor, seats = (" ".join(row.get_text().split()) for row in page.select(".board > li"))
    assert all(part in change for part in ("100 times lower", "No contract covers", "finance, growth"))
    assert all(part in vendor for part in ("blocked", "could be measured", "waiver"))
    assert "may ship" in seats


def test_changes_that_are_harmful_only_together_are_blocked_on_the_board(tmp_path):
    root = make_shop(tmp_path, "UPDATE raw.plans SET note = 'gone' WHERE id = 1")
    write_migration(root, "DELETE FROM raw.plans WHERE note = 'gone'", "002_purge")
    with app_on(root) as visitor:
        assert "this change by itself" in words(visitor().open(CASE), ".next")
        page, case = visitor().open("/"), visitor().open(CASE)
        assert "blocked together" in words(visitor().open("/teams/finance"), "header")
    assert not court_on(root).check().allowed
    assert "Ship it" not in words(page) + words(case)
    assert words(page, "h1") == "2 of 2 pending changes may ship today, each by itself"
    assert "silent-change" in words(page, ".gap")


def test_a_team_is_told_of_a_change_that_could_not_be_measured_even_once_it_is_waived(tmp_path):
    def told():
        return words(visitor().open("/teams/finance"), "header")

    root = make_shop(tmp_path, "FROBNICATE raw.plans")
    with app_on(root) as visitor:
        assert "001_change could not be measured, and may reach any report" in told()
        visitor().act("waive", **BY)
        assert "001_change could not be measured, and may reach any report" in told()
        write_migration(root, "ALTER TABLE raw.plans ADD COLUMN seats INTEGER")
        assert told().endswith("no pending change reaches your reports.")


@pytest.mark.slow
def test_a_board_of_100_changes_opens_after_a_restart_without_measuring(root, measured, monkeypatch):
    for number in range(2, 101):
        write_migration(root, f"ALTER TABLE raw.plans ADD COLUMN c{number} INTEGER", f"{number:03}_add")
    with app_on(root) as visitor:
        visitor().open("/")
    assert len(measured) >= 100
    measured.clear()
    monkeypatch.setattr(Simulator, "open_sandbox", None)
    with app_on(root) as visitor:
        client = visitor().client
        assert "99 of 100 pending changes may ship today" in client.get("/").text
        assert "100 times lower" in client.get(CASE).text
    assert measured == []


@pytest.mark.slow
def test_only_what_has_changed_is_measured_again(root, visitor, measured):
    write_migration(root, "ALTER TABLE raw.plans ADD COLUMN seats INTEGER", "002_seats")
    visitor.act("record")
    visitor.open("/")
    measured.clear()
    visitor.act("sign", "finance", **BY)
    visitor.act("needs", "growth", notice_days="3")
    visitor.open("/")
    assert measured == []
    write_migration(root, "ALTER TABLE raw.plans ADD COLUMN tier INTEGER", "002_seats")
    visitor.open("/")
    assert measured == ["002_seats", "001_change+002_seats"]
    visitor.send(visitor.open("/"), "/measure-again")
    assert "001_change" in measured


def test_a_change_is_measured_again_when_an_earlier_one_that_it_needs_is_edited(tmp_path):
    root = make_shop(tmp_path, "ALTER TABLE raw.plans ADD COLUMN bonus INTEGER DEFAULT 0")
    write_migration(root, "UPDATE raw.plans SET cents = cents + bonus", "002_bonus")
    with app_on(root) as visitor:
        assert "no report changes" in words(visitor().open("/cases/002_bonus"), "h1")
        write_migration(root, "ALTER TABLE raw.plans ADD COLUMN bonus INTEGER DEFAULT 100")
        assert "rises" in words(visitor().open("/cases/002_bonus"), "h1")


@pytest.mark.slow
def test_long_work_shows_progress_survives_a_reload_and_marks_the_old_result(root, visitor, monkeypatch):
    visitor.open("/")
    run_sql(root, "UPDATE raw.plans SET cents = 100000 WHERE id = 3")
    started, may_go_on, measure = threading.Event(), threading.Event(), Simulator.measure

    def slow(self, *changes, **options):
        self.progress("Building the baseline")
        started.set()
        may_go_on.wait(60)
        return measure(self, *changes, **options)

    monkeypatch.setattr(Simulator, "measure", slow)
    visitor.client.get("/")
    assert started.wait(60)
    first, second, case = (visitor.client.get(path).text for path in ("/", "/", CASE))
    may_go_on.set()
    assert len({page.partition("data-job=")[2][:18] for page in (first, second)}) == 1
    assert "Change 1 of 1, 001_change: Building the baseline" in second
    assert "out of date" in second
    assert "Out of date" in case
    assert 'action="/decide"' not in case
    assert "out of date" not in words(visitor.open("/"))
    assert "1,069.49" in words(visitor.open(CASE))


def test_a_stale_manifest_is_named_and_no_old_answer_passes_for_current(tmp_path):
    root = make_shop(tmp_path, "ALTER TABLE raw.plans DROP COLUMN note")
    with app_on(root) as visitor:
        assert "may ship" in words(visitor().open("/"), ".badge")
        (root / "models" / "stg_plans.sql").write_text(MODELS["stg_plans"].replace("region", "region, note"))
        page = visitor().open("/")
    assert "dbt compile" in words(page, "[role=alert]")
    assert words(page, ".badge") == "? out of date"


def test_damaged_results_are_worked_out_again(root, visitor):
    visitor.open("/")
    for file in (root / ".court" / "app").rglob("*.json"):
        file.write_text("{")
    assert "100 times lower" in words(visitor.open("/"))


def test_trying_a_change_gives_the_story_and_the_talks_and_writes_nothing(root, visitor):
    before = project_files(root)
    assert "cents" in words(visitor.open("/try"), "select[name=column]")
    page = visitor.open("/try?table=raw.plans&column=cents&kind=rescale")
    assert "100 times lower" in words(page, "h1")
    assert all(part in words(page, "#answer") for part in ("14 days of notice", "Round 1"))
    for query, cause in [
        ("table=raw.plans&column=note&kind=rescale", "not a number"),
        ("table=raw.plans&column=cent&kind=drop", "Did you mean cents?"),
        ("table=main.mrr&column=mrr&kind=drop", "no source table"),
        ("table=raw.plans&column=id&kind=shred", "no kind of change"),
    ]:
        assert cause in words(visitor.open(f"/try?{query}"), "[role=alert]")
    assert project_files(root) == before


def test_the_sweep_is_kept_leads_to_trials_and_says_when_it_is_out_of_date(root, visitor):
    visitor.send(visitor.open("/sweep"), "/sweep")
    with app_on(root) as restarted:
        page = restarted().open("/sweep")
    assert "out of date" not in words(page)
    assert "Round 1" in words(visitor.open(page.select_one(".hot a")["href"]))
    run_sql(root, "DELETE FROM raw.plans WHERE id = 1")
    assert "out of date" in words(visitor.open("/sweep"))


def every_page(visitor: Visitor, root, team="finance"):
    visitor.act("record")
    name = court_on(root).contracts()[0].name
    paths = ["/", CASE, f"/teams/{team}", f"/contracts/{name}", f"/preview?change=001_change&team={team}"]
    return [visitor.open(path) for path in (*paths, "/try?table=raw.plans&column=cents&kind=rescale")]


def test_no_values_holds_on_every_page(root, visitor):
    def leaks(visitor):
        failing = visitor.open("/cases/002_cast")
        return ["69.49" in str(page) for page in every_page(visitor, root)], "north" in str(failing)

    write_migration(root, "ALTER TABLE raw.plans ALTER region TYPE INTEGER", "002_cast")
    assert leaks(visitor) == ([True, True, True, False, False, True], True)
    for file in (root / "contracts").iterdir():
        file.unlink()
    with app_on(root, values=False) as discreet:
        assert leaks(discreet()) == ([False] * 6, False)
        assert "north" not in str(discreet().open("/"))


def test_users_text_stays_text(root, visitor):
    markup = "\"'><i id=injected></script>{{ 7 * 7 }}"
    write_migration(root, f"-- {markup}\nALTER TABLE raw.plans DROP COLUMN cents")
    visitor.act("needs", "finance", freeze_start="2026-09-01", freeze_end="2026-09-02", freeze_reason=markup)
    pages = every_page(visitor, root)
    pages += [visitor.act("sign", "finance", by=markup, reason=markup), visitor.open(f"/teams/{markup}")]
    pages.append(visitor.send(pages[1], "sign", "growth", by=markup, reason=markup))
    assert [page.select("#injected") for page in pages] == [[]] * len(pages)
    assert all(markup in words(page) for page in pages[-3:])


def test_the_case_links_back_to_its_run(root):
    with app_on(root, run_url=lambda change: f"http://127.0.0.1:3000/runs/{change}") as visitor:
        assert visitor().open(CASE).select_one(".subject a")["href"].endswith("/runs/001_change")


def test_the_answers_are_those_of_check(root, monkeypatch):
    monkeypatch.chdir(root)
    write_migration(root, "ALTER TABLE raw.plans DROP COLUMN region", "002_region")
    court = court_on(root)
    court.negotiate("001_change")
    list(BoardCourt(court.settings).update_board())
    cases = BoardCourt(court.settings).board().cases
    assert {name: case.gate.violations for name, case in cases.items()} == {
        name: court.check([name]).violations for name in court.pending()
    }


def test_no_page_shows_where_the_server_keeps_the_project(root, visitor):
    visitor.act("record")
    (contract,) = court_on(root).contracts()
    paths = ("/", CASE, "/teams/finance", f"/contracts/{contract.name}")
    shown = [words(visitor.open(path)) for path in paths]
    assert f"contract-court sign {contract.name} --team finance" in shown[1]
    assert f"contracts/{contract.name}.v1.yml" in shown[1]
    for broken in ("contracts/broken.v1.yml", "target/manifest.json", "court.yml"):
        (root / broken).write_text("{")
        pages = [words(visitor.open(path)) for path in paths]
        assert broken in pages[0]
        shown += pages
    assert re.findall(f".{{0,60}}(?:{re.escape(str(root))}|--project-dir)", " ".join(shown)) == []
