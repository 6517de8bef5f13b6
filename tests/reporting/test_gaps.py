import json
from dataclasses import replace
from pathlib import Path

import pytest

from contract_court.contracts.results import Rule, Violation
from contract_court.reporting.annotations import annotations
from contract_court.reporting.faults import faults
from contract_court.reporting.gaps import gaps_of
from contract_court.reporting.junit import junit
from contract_court.reporting.render import Format, render
from contract_court.simulation.results import Outcome, Status
from tests.support.results import behind_a_trigger, measured, report, waived, waiver_of, with_blind_spots

READABLE = [Format.TEXT, Format.MARKDOWN, Format.HTML]
REASON = "The trigger touch_orders was not run."


def shown(result, form, **options):
    return " ".join(render(result, form, **options).split())


def for_ci(gate):
    return [junit(gate), "\n".join(annotations(gate, Path("/checkout"), Path("/checkout")))]


@pytest.mark.parametrize("values", [True, False])
@pytest.mark.parametrize("form", READABLE)
def test_every_view_gives_the_cause_once_with_its_reports_and_what_would_close_it(form, values):
    for result in with_blind_spots():
        text = shown(result, form, values=values)
        assert text.count(REASON) == 1, type(result)
        for words in ("16 reports behind it", "Install PostgreSQL.", "raw.plans", "the postgres dialect"):
            assert words in text, type(result)


@pytest.mark.parametrize("form", Format)
def test_every_view_of_a_change_gives_its_cautions(form):
    for result in with_blind_spots()[:-1]:
        assert "It may now be NULL." in shown(result, form, values=False)


@pytest.mark.parametrize("form", READABLE)
def test_the_cause_comes_before_the_reports_and_the_waiver_is_named(form):
    text = shown(behind_a_trigger(), form)
    assert text.index(REASON) < text.index("daily_0")
    assert "contract-court rule migrations/001_a.sql --waive --by NAME --reason TEXT" in text


def test_reports_behind_one_cause_get_no_rows_of_their_own():
    assert len(render(behind_a_trigger()).splitlines()) < 22


def test_a_harmless_change_takes_five_lines():
    safe = measured(report("r", Outcome()), measured_tables=("raw.t",), engine="duckdb", dialect="mysql")
    lines = render(safe).splitlines()
    assert (len(lines), lines[-1]) == (5, "  Measured raw.t on duckdb, assuming the mysql dialect.")


def test_json_has_the_blind_spots_and_what_was_measured():
    payloads = [json.loads(render(result, "json")) for result in with_blind_spots()]
    for payload in payloads:
        (spot,) = payload["blind_spots"]
        assert (spot["kind"], spot["subject"], len(spot["reports"])) == ("trigger", "raw.orders", 16)
    for payload in (payloads[0], payloads[-1]):
        assert (payload["measured_tables"], payload["dialect"]) == (["raw.orders", "raw.plans"], "postgres")
    assert payloads[0]["models"]["daily_3"]["blind_spots"] == [{"kind": "trigger", "subject": "raw.orders"}]


def test_blind_spots_that_differ_only_in_their_subject_are_one_cause():
    found = behind_a_trigger()
    (spot,) = found.blind_spots
    halves = (replace(spot, reports=spot.reports[:9]), replace(spot, subject="b", reports=spot.reports[7:]))
    (gap,) = gaps_of(replace(found, blind_spots=halves))
    assert (gap.subjects, gap.reports) == (("raw.orders", "b"), spot.reports)


@pytest.mark.parametrize("form", Format)
def test_no_values_withholds_a_value_in_a_blind_spots_reason_and_keeps_its_remedy(form):
    found = behind_a_trigger()
    spot = replace(found.blind_spots[0], reason="It fails: Conversion Error: 'secret' is no INT")
    text = shown(replace(found, blind_spots=(spot,)), form, values=False)
    assert "secret" not in text
    assert "Install PostgreSQL." in text


def test_a_waived_change_says_who_took_which_risk_wherever_it_is_allowed():
    said = "the controller waived trigger (raw.orders) in migrations/001_a.sql on 2026-03-02: It only sets a"
    for form in READABLE:
        assert said in shown(waived(), form)
        assert said in shown(waiver_of(behind_a_trigger()), form)
    for text in for_ci(waived()):
        assert all(words in text for words in (said, REASON, "It may now be NULL."))
    assert json.loads(render(waived(), "json"))["waivers"][0]["by"] == "the controller"


def test_a_blind_spot_that_blocks_is_not_told_twice():
    (judgement,) = waived().judgements
    violation = Violation(Rule.UNCHECKED, REASON, blind_spot=judgement.blind_spots[0])
    gate = replace(waived(), judgements=(replace(judgement, violations=(violation,), waivers=()),))
    assert [shown(gate, form).count(REASON) for form in (Format.TEXT, Format.MARKDOWN)] == [1, 1]


def test_an_error_in_frozen_sql_stands_under_the_model_that_fails():
    doubted = Outcome(Status.UNMEASURED, reason="Its SQL is frozen", upstream="parent")
    failing = replace(doubted, reason="Its SQL is frozen. As it stands, it fails: Binder Error: no fee")
    measurement = measured(
        report("parent", Outcome()),
        report("grandchild", failing, parents=("child",)),
        report("child", failing, parents=("parent",)),
        report("sibling", doubted, parents=("parent",)),
    )
    found = [(fault.finding.name, fault.followers) for fault in faults(measurement, Status.UNMEASURED)]
    assert found == [("child", ("grandchild",)), ("parent", ("sibling",))]
