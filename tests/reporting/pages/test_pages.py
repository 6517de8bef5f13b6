import re
from dataclasses import replace
from html.parser import HTMLParser

from contract_court.contracts.results import Judgement
from contract_court.reporting.pages.case import case_page
from contract_court.reporting.render import render
from tests.support.cases import TO_DOLLARS, court_on, shop
from tests.support.projects import write_migration
from tests.support.results import blocked, every_result, measured, signed_case


def structure(page):
    found = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, [name for name, _ in attributes]))
    parser.feed(page)
    return found


def test_the_case_page_tells_the_story_in_three_parts():
    case = signed_case()
    page = case_page(case.measurement, case.talks, case.settlement, blocked())
    have, happen, answer = re.split(r'<section id="\w+">', page)[1:]
    assert all(words in have for words in ("raw.subscriptions", "finance", "board_deck"))
    assert happen.count("<svg") == 2
    assert all(words in happen for words in ("108,000", "91.37", "Binder Error"))
    assert all(
        words in answer for words in ("Round 1", "2026-03-23", "the controller", "too-early", "+amount")
    )


def test_a_blocked_change_that_harms_no_report_does_not_open_as_safe():
    safe, stopped = blocked().judgements
    gate = replace(blocked(), judgements=(replace(stopped, measurement=safe.measurement),))

    header = render(gate, "html").partition("<header>")[2].partition("<nav")[0]

    assert re.findall(r'class="badge (\w+)', header) == ["bad"]
    assert "<h1>amount_cents is protected</h1>" in header


def test_a_warning_about_the_contracts_is_shown_beside_blocked_changes():
    gate = replace(blocked(), judgements=(Judgement("contracts", warnings=("Look",)), *blocked().judgements))
    assert "<li>Look</li>" in render(gate, "html")


def test_a_change_that_reaches_nothing_still_has_a_page():
    assert "The change reaches no model." in render(measured(effects=()), "html")


def test_markup_in_names_and_values_adds_no_element_or_attribute():
    word = "\"'><script>alert(1)</script></title></pre><img src=x onerror=y>\x1b\u202e\udc80"
    for plain, hostile in zip(every_result(), every_result(word), strict=True):
        page = render(hostile, "html")
        assert structure(page) == structure(render(plain, "html"))
        assert not re.search("[\x1b\u202e\udc80]", page)


def test_the_gates_page_lists_every_change_before_any_detail():
    index = render(blocked(), "html").partition("<main>")[2].partition("<section")[0]
    assert re.findall(r"</span> (allowed|blocked)<", index) == ["blocked", "allowed"]


def test_a_negotiated_case_has_the_next_step_the_remedy_and_the_plan_at_the_top(tmp_path):
    write_migration(shop(tmp_path), TO_DOLLARS)
    case = court_on(tmp_path).negotiate("001_change")
    header, _, rest = render(case, "html").partition("<header>")[2].partition("</header>")
    assert case.settlement.steps[0].what in header
    assert "There is a proven remedy" in header
    assert all(step.what in rest.partition("<section")[0] for step in case.settlement.steps)


def test_a_rejection_is_not_called_an_escalation_and_no_days_are_not_drawn(tmp_path):
    write_migration(shop(tmp_path), TO_DOLLARS)
    court = court_on(tmp_path)
    page = render(
        court.rule("001_change", by="the CTO", reason="Audit", notice_days=2, overlap_days=0), "html"
    )
    assert re.findall(r'<li class="(notice|overlap|retire)"', page) == ["notice", "retire"]
    court.rule("001_change", by="the CTO", reason="No", reject=True)
    page = render(court.negotiate("001_change"), "html")
    assert "rejected" in page
    assert "escalated" not in page
