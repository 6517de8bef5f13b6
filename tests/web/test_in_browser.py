"""Each action, in Chromium, against a real server. What was done is then found by a new process."""

import json
import signal
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.browser import browser  # noqa: F401
from tests.support.cases import court_on, day, rules
from tests.support.cli import COMMAND, environment, run_process
from tests.support.projects import write_migration
from tests.web.support import SETTINGS

pytestmark = pytest.mark.browser


@contextmanager
def app_in(browser, root):  # noqa: F811
    """A page on a newly started `contract-court app`. It must ask for nothing elsewhere and log no error."""
    command = [*COMMAND, "app", "--project-dir", root, "--port", "0", "--today", str(day(0))]
    with subprocess.Popen(command, env=environment(), stderr=subprocess.PIPE, text=True) as server:
        try:
            address = server.stderr.readline().split()[-1]
            origin, stray = address.partition("/?")[0], []
            with browser.new_context(base_url=origin) as context:
                page = context.new_page()
                page.set_default_timeout(90_000)
                page.on(
                    "request", lambda request: request.url.startswith(origin) or stray.append(request.url)
                )
                page.on("pageerror", lambda error: stray.append(error))
                page.on("console", lambda message: "422" in message.text or stray.append(message.text))
                page.goto(address)
                yield page
            assert stray == []
        finally:
            server.send_signal(signal.SIGTERM)
        assert server.wait(60) == 0
        assert "Traceback" not in server.stderr.read()


def open_case(page, change):
    page.goto(f"/cases/{change}")
    page.locator(".actions").first.wait_for()


def decide(page, title, said, **days):
    page.locator("summary", has_text=title).click()
    form = page.get_by_role("form", name=title)
    for label, value in {"Your name": "Fay", "Reason": f"Why: {title}", **days}.items():
        form.get_by_label(label).fill(value)
    form.get_by_role("button").dblclick()
    page.get_by_text(said).wait_for()


def record(page):
    page.get_by_role("button", name="Record this deal").click()
    page.get_by_text("The deal is on file").wait_for()


def test_every_decision_is_in_the_contract_and_in_check_after_a_restart(browser, root):  # noqa: F811
    write_migration(
        root, "UPDATE raw.plans SET cents = cents + 1 WHERE id = 1; DELETE FROM raw.plans WHERE id = 2"
    )
    write_migration(root, "ALTER TABLE raw.plans RENAME region TO area", "002_area")
    write_migration(root, "ALTER TABLE raw.plans RENAME id TO plan_id", "003_key")
    write_migration(root, "FROBNICATE raw.plans", "004_vendor")
    write_migration(root, "ALTER TABLE raw.plans RENAME TO tariffs", "005_table")
    with app_in(browser, root) as page:
        page.get_by_text("0 of 5 pending changes may ship today").wait_for()
        page.get_by_role("navigation", name="Teams").get_by_text("finance").click()
        page.locator(".todo", has_text="001_change").get_by_role("link").click()

        page.get_by_text("The needs of finance").click()
        needs = page.get_by_role("form", name="Needs of finance")
        needs.get_by_label("Days of notice").fill("20")
        needs.get_by_text("20 days of notice and 21 days of overlap").wait_for()
        needs.get_by_role("button", name="Add a freeze").click()
        for label, value in {"From": "2026-04-10", "To": "2026-04-15", "Why": "Audit"}.items():
            needs.get_by_label(label, exact=True).fill(value)
        needs.get_by_text("2026-04-16").wait_for()
        assert (root / "court.yml").read_text() == SETTINGS
        needs.get_by_role("button", name="Keep as standing needs").click()
        page.get_by_text("The needs are kept").wait_for()

        record(page)
        decide(page, "Sign for finance", "Your signature is on file")
        decide(page, "Accept the numbers for growth", "Your acceptance")
        open_case(page, "002_area")
        decide(page, "Impose terms", "Your ruling", **{"Days of notice": "0", "Days of overlap": "0"})
        open_case(page, "003_key")
        decide(page, "Reject the change", "Your rejection")
        open_case(page, "004_vendor")
        decide(page, "Waive what was not measured", "Your waiver")
        open_case(page, "005_table")
        record(page)
        decide(page, "Withdraw the contract", "The contract is withdrawn")

    made = {each.change: each for each in court_on(root).contracts()}
    signed = made["001_change"]
    assert (signed.version, str(signed.ends_on)) == (3, "2026-04-16")
    assert [(each.by, each.reason) for each in signed.signatures[1:2]] == [("Fay", "Why: Sign for finance")]
    assert [each.team for each in signed.acceptances] == ["growth"]
    assert [made[name].ruling.decision for name in ("002_area", "003_key")] == ["impose", "reject"]
    assert made["005_table"].withdrawal.reason == "Why: Withdraw the contract"
    assert "# Since the audit." in (root / "court.yml").read_text()

    answer = json.loads(run_process("check", "--today", day(0), "--format", "json", cwd=root).stdout)
    found = {(each["change"], each["rule"]): each for each in answer["violations"]}
    assert found["001_change", "too-early"]["until"] == "2026-04-16"
    assert found["001_change", "silent-change"]["reports"] == ["mrr"]
    assert {("003_key", "no-contract"), ("005_table", "no-contract")} <= found.keys()
    assert [each["change"] for each in answer["changes"] if each["allowed"]] == ["002_area", "004_vendor"]

    with app_in(browser, root) as page:
        page.get_by_text("2 of 5 pending changes may ship today").wait_for()
        page.goto("/teams/finance")
        assert "Consent to new numbers: 001_change" in page.locator(".todo").first.inner_text()


def test_a_long_board_is_filtered_by_names_that_it_leaves_out_and_waives_a_sequence(browser, root):  # noqa: F811
    for number in range(2, 15):
        write_migration(root, f"ALTER TABLE raw.plans ADD COLUMN c{min(number, 13)} INT", f"{number:03}_add")
    with app_in(browser, root) as page:
        decide(page, "Waive what was not measured", "Your waiver")
        page.get_by_text("13 changes that may ship").wait_for()
        rows = page.locator(".board > li:visible h2")
        assert rows.all_inner_texts() == ["001_change"]
        assert "regions" not in page.locator("main").inner_text()
        for wanted, found in [("regions", ["001_change"]), ("007", ["007_add"]), ("zzz", [])]:
            page.get_by_label("Filter").fill(wanted)
            assert rows.all_inner_texts() == found
    assert "unchecked" not in rules(court_on(root).check())


def test_a_change_is_tried_from_the_form_and_from_the_sweep_on_a_phone(browser, root):  # noqa: F811
    def fits():
        page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
        return page.evaluate("document.documentElement.scrollWidth") <= 360

    with app_in(browser, root) as page:
        page.set_viewport_size({"width": 360, "height": 740})
        page.get_by_text("may ship today").wait_for()
        for path in ("/", "/teams/finance", "/cases/001_change"):
            page.goto(path)
            assert fits(), path

        page.get_by_role("link", name="Try a change").click()
        page.locator("select[name=column]").select_option("cents")
        page.locator("select[name=kind]").select_option("rescale")
        page.get_by_role("button", name="Try it").click()
        page.get_by_role("heading", name="100 times lower").wait_for()

        page.get_by_role("link", name="Sweep", exact=True).click()
        page.get_by_role("button", name="Start the sweep").click()
        cell = page.locator("tr", has_text="raw.plans.region").locator(".hot[data-kind=drop]")
        cell.locator("summary").click()
        cell.get_by_role("link").click()
        page.get_by_role("heading", name="The talks").wait_for()
        assert 'DROP COLUMN "region"' in page.content()
        assert fits()
    assert not (root / "contracts").exists()
