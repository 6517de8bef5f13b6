import json
from dataclasses import replace
from pathlib import Path

import pytest

from contract_court.contracts.format.document import Plan
from contract_court.contracts.plan.checklist import PlanPaths, Progress, checklist
from contract_court.contracts.results import GateResult, Judgement, Rule, Violation
from contract_court.engines.differences import ColumnDiff
from contract_court.reporting.annotations import annotations
from contract_court.reporting.dagster_pages import gate_page, stage_page
from contract_court.reporting.junit import junit
from contract_court.reporting.render import render
from contract_court.reporting.wording import headline
from contract_court.simulation.results import FullRefresh, LostRows, Outcome, Status
from tests.support.results import (
    TODAY,
    changed,
    in_the_old_unit,
    measured,
    report,
    signed_case,
    skipped_by_a_test,
)

READABLE = ["text", "markdown", "html"]


def shown(result, form="text"):
    return " ".join(render(result, form).replace("&#39;", "'").split())


def blocking(*measurements):
    violations = (Violation(Rule.NO_CONTRACT, "No contract covers it"),)
    return GateResult(TODAY, tuple(Judgement(m.change, m.file, violations, (), m) for m in measurements))


@pytest.mark.parametrize("form", READABLE)
def test_stored_history_is_told_in_plain_words_with_the_conversion_before_the_refresh(form):
    text = shown(in_the_old_unit(), form)
    for words in (
        "100 times lower on dbt's next run",
        "stg_sales keeps 50 rows in the old unit",
        "prices gets 9 more versions",
        "prices had no stored table, so one was built from today's source",
        "7 stored rows of stg_sales that the source no longer has (id = 9137; ...)",
    ):
        assert words in text
    assert text.index("UPDATE stg_sales SET") < text.index("--select stg_sales daily")
    assert "--full-refresh" not in text


def test_a_refresh_whose_loss_is_unknown_is_not_called_lossless():
    refresh = FullRefresh(("a",), (LostRows("a", None),))
    assert "It may lose stored rows of a" in shown(replace(in_the_old_unit(), full_refresh=refresh))


def test_every_view_of_the_gate_names_failing_tests_skipped_reports_and_stale_rows():
    gate = blocking(skipped_by_a_test(), in_the_old_unit())
    views = [*(shown(gate, form) for form in READABLE), junit(gate), str(gate_page(gate))]
    for text in (*views, " ".join(annotations(gate, Path("/a"), Path("/a")))):
        assert "has_note, so dbt build would skip revenue" in text
        assert "stg_sales keeps 50 rows in the old unit" in text


def test_a_skipped_report_is_not_said_to_fail():
    assert headline(skipped_by_a_test()) == "dbt build would skip revenue; the test has_note now fails"
    assert "Root errors" not in shown(skipped_by_a_test())


@pytest.mark.parametrize("form", READABLE)
def test_an_error_of_the_next_run_alone_is_shown_and_no_rename_is_said_to_mend_it(form):
    failing = Outcome(Status.BROKEN, reason="Binder Error: no updated_at")
    text = shown(measured(report("r", Outcome(), next_run=failing)), form)
    assert "Binder Error: no updated_at" in text
    assert "only on dbt's next run" in text
    assert "rename" not in text


def test_numbers_that_differ_between_a_rebuild_and_the_next_run_are_both_given():
    both = report("r", changed(ColumnDiff("x", 10, 1000)), next_run=changed(ColumnDiff("x", 10, 60)))
    assert "10 -> 1,000" in shown(measured(both))
    assert "next run: r.x rises from 10 to 60" in shown(measured(both))


def test_json_always_has_the_next_run():
    found = json.loads(render(in_the_old_unit(), "json"))
    assert (found["models"]["revenue"]["broken_pass"], found["models"]["revenue"]["next_run"]) == (
        "unchanged",
        "changed",
    )
    assert (found["history"][0]["stale_rows"], found["full_refresh"]["lost"][0]["rows"]) == (50, 7)
    same = json.loads(render(measured(report("r", Outcome(Status.BROKEN))), "json"))
    assert same["models"]["r"]["next_run"] == "broken"


def test_dagster_shows_the_history_and_its_conversion():
    page = stage_page(in_the_old_unit())
    assert page["stored history"].startswith("stg_sales keeps 50 rows in the old unit")
    assert "UPDATE stg_sales" in page["conversion"].text


@pytest.mark.parametrize("step", ["convert", "refresh"])
def test_a_plans_step_for_stored_rows_comes_after_the_retire_step(step):
    settlement, here = signed_case().settlement, Path.cwd()
    contract = replace(settlement.contract, plan=Plan("a.retire", "a.expand", **{step: f"a.{step}"}))
    steps = checklist(contract, Progress(), PlanPaths(here, here, here / "contracts"))
    settlement = replace(settlement, steps=steps, **{step: Path(f"contracts/a.{step}")})
    assert f"contracts/a.{step}" in shown(settlement).partition("Add the retire step")[2]
    assert f"<code>a.{step}</code>" in shown(settlement, "html")
    assert list(json.loads(render(settlement, "json"))["plan"])[:4] == ["expand", "retire", step, "steps"]
