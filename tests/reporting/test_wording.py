from dataclasses import replace

import pytest

from contract_court.engines.differences import ColumnDiff
from contract_court.reporting.faults import faults
from contract_court.reporting.wording import caveats, describe_tests, headline, next_steps, what_ifs
from contract_court.simulation.results import Outcome, Status, TestRun, WhatIf
from tests.support.results import changed, hundredfold, measured, report

BROKEN = Outcome(Status.BROKEN, reason="Binder Error: no a\n\nLINE 3: select a\n       ^")


def test_the_headline_gives_the_totals_the_rows_and_the_tests():
    assert headline(hundredfold()) == (
        "mrr falls from 108,000 to 1,080, 100 times lower; totals of the same 12 rows; all 20 dbt tests pass"
    )


def test_a_hundredfold_error_leads_a_balance_whose_sign_it_turns():
    balance = report("balance", changed(ColumnDiff("lead", -3, 800)))
    revenue = report("revenue", changed(ColumnDiff("revenue", 800, 8, factor=0.01)))
    assert headline(measured(balance, revenue)).startswith("revenue falls from 800 to 8")


@pytest.mark.parametrize(
    ("outcome", "fact"),
    [
        (changed(ColumnDiff("x", 0, 5)), "r.x rises from 0 to 5;"),
        (changed(ColumnDiff("x", 7, 7)), "r.x has different values, though the same total;"),
        (changed(ColumnDiff("x")), "r.x has different values;"),
        (changed(ColumnDiff("x", 7, None, nulls_after=12)), "r.x becomes NULL in every row;"),
        (changed(ColumnDiff("x", nulls_after=3)), "r.x has different values (NULLs go from 0 to 3);"),
        (changed(ColumnDiff("id", 78, 3), rows=(12, 2)), "r loses 10 of its 12 rows"),
        (changed(rows=(12, 0)), "r loses all of its 12 rows"),
        (changed(rows=(0, 3)), "r grows from 0 to 3 rows"),
        (changed(missing=("a",), added=("z",)), "r loses the column a and gains z;"),
    ],
)
def test_each_kind_of_difference_is_put_in_plain_words(outcome, fact):
    assert headline(measured(report("r", outcome))).startswith(fact)


def test_the_largest_move_leads_and_of_equals_the_report_that_others_read():
    slight = report("slight", changed(ColumnDiff("x", 100, 99)))
    child = report("child", changed(ColumnDiff("x", 1000, 9.99)), parents=("parent",))
    parent = report("parent", changed(ColumnDiff("x", 100, 1)))
    assert headline(measured(slight, child, parent)).startswith("parent.x falls")


def test_the_tests_quoted_are_those_of_the_pass_whose_numbers_are_shown():
    only_unpatched = report("r", changed(ColumnDiff("x", 2, 1)), patched_pass=Outcome())
    tests = {"broken_pass": TestRun(5, 4, failed=("t",)), "patched_pass": TestRun(5, 5)}
    assert headline(measured(only_unpatched, tests=tests)).endswith("1 of 5 dbt tests fails")


@pytest.mark.parametrize(
    ("run", "words"),
    [
        (TestRun(20, 20), "all 20 dbt tests pass"),
        (TestRun(20, 6), "all 6 dbt tests on these models pass"),
        (TestRun(20, 19, already_failing=("t",)), "no dbt test catches it (19 of 20 pass)"),
        (TestRun(20, 18, blocked=("t", "u")), "18 of 20 dbt tests pass, and 2 could not run"),
        (TestRun(20, 0), ""),
        (TestRun(), ""),
    ],
)
def test_all_tests_are_said_to_pass_only_when_all_ran_and_passed(run, words):
    assert describe_tests(run) == words


def test_a_rename_is_said_to_be_mended_only_when_the_patched_pass_shows_that():
    mended = report("r", BROKEN, patched_pass=Outcome())
    unknown = report("r", BROKEN, patched_pass=Outcome(Status.UNMEASURED))
    assert headline(measured(mended)) == "r fails to build; following the rename restores every number"
    assert headline(measured(unknown)) == "r fails to build"


def test_an_unmeasured_report_is_not_called_safe_and_comes_with_advice():
    measurement = measured(report("r", Outcome(Status.UNMEASURED, reason="A Python model. Use --with-dbt")))
    assert headline(measurement) == "r could not be measured, so this change can't be called safe"
    assert faults(measurement, Status.UNMEASURED)[0].sentence == "r: A Python model. Use --with-dbt."
    assert "run this again" in next_steps(measurement)[0].text


def test_a_root_error_stands_apart_from_the_models_that_follow_it():
    follower = Outcome(Status.BROKEN, upstream="root")
    late = report("late", Outcome(), patched_pass=BROKEN)
    found = faults(measured(report("b", follower), report("root", BROKEN), late), Status.BROKEN)
    assert [fault.sentence for fault in found] == [
        "root: Binder Error: no a. Only downstream of it: b.",
        "late (patched pass): Binder Error: no a.",
    ]


def test_models_in_doubt_for_one_reason_are_told_once_even_if_the_root_builds():
    doubted = Outcome(Status.UNMEASURED, reason="Its SQL is frozen", upstream="root")
    measurement = measured(report("root", Outcome()), report("a", doubted), report("b", doubted))
    (fault,) = faults(measurement, Status.UNMEASURED)
    assert fault.sentence == "root: Its SQL is frozen. Only downstream of it: a and b."


def test_a_sample_is_admitted_in_the_headline_itself():
    assert headline(measured(report("r", Outcome()), sample=0.05)).endswith("sampled at 5% of the rows")


def test_caveats_name_sampling_transpiling_earlier_changes_and_full_rebuilds():
    measurement = replace(hundredfold(), sample=0.1, transpiled_from="snowflake", after=("000_first",))
    said = " ".join(caveats(measurement))
    for words in ("only 10%", "transpiled from snowflake", "pending 000_first", "mrr: Rebuilt in full"):
        assert words in said


def test_a_what_if_states_its_share():
    what_if = WhatIf("raw.t.status", "paused", 0.1, 30, {"mrr": changed(ColumnDiff("mrr", 100, 90))})
    assert what_ifs(measured(what_ifs=(what_if,))) == [
        "If 10% of the rows (30) had raw.t.status = paused: mrr falls from 100 to 90, 10% lower."
    ]


def test_an_exposure_or_a_sql_file_is_not_called_a_model_that_fails_to_build():
    deck = replace(report("deck", BROKEN), id="exposure.shop.deck:source.shop.raw.t")
    assert headline(measured(deck)) == "deck fails to read its data"
    assert headline(measured(deck, report("r", BROKEN))).startswith("1 model and 1 outside reader fail, incl")
