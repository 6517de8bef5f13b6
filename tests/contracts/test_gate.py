"""What the gate protects, on hand-made measurements. The contract starts on day 14 and ends on day 35."""

from dataclasses import replace

import pytest

from contract_court.blind_spots import BlindSpot, BlindSpotKind, Caution, CautionKind
from contract_court.contracts.gate.evidence import Evidence, fills
from contract_court.contracts.gate.rules import judge
from contract_court.contracts.results import GateResult, Rule
from contract_court.simulation.results import EffectKind, Outcome, SourceSummary, Status
from contract_court.sql.relations import Column
from tests.support.cases import (
    DROP,
    PROMISE,
    RENAME,
    RESCALE,
    contract,
    day,
    measured,
    record,
    report,
    rules,
)
from tests.support.gate import (
    ADD,
    CHANGED,
    DELETE,
    DROP_TABLE,
    ELSEWHERE,
    IN_SOURCE,
    RETIRE,
    REWRITE,
    WIDEN,
    drifting,
    only,
    weigh,
)


def test_a_change_that_affects_nothing_is_allowed():
    measurement = measured([ELSEWHERE], report(broken="unchanged"))
    judgement = weigh(measurement, contract())
    assert (judgement.allowed, judgement.warnings, judgement.measurement) == (True, (), measurement)
    assert (judgement.change, judgement.file) == ("001_change", "migrations/001_change.sql")


@pytest.mark.parametrize("pass_", ["broken_pass", "patched_pass"])
def test_an_unmeasured_report_is_unchecked_with_its_reason(pass_):
    unmeasured = replace(report(broken="unchanged"), **{pass_: Outcome(Status.UNMEASURED, reason="Python.")})
    found = only(weigh(measured([DROP], unmeasured)))
    assert (found.rule, found.reports) == (Rule.UNCHECKED, ("mrr",))
    assert found.message.endswith("mrr, which could not be measured. Python.")


def test_a_sample_cannot_prove_safety():
    found = only(weigh(measured([ADD], sample=0.1)))
    assert (found.rule, "sample" in found.message, "--sample" in found.remedy) == (Rule.UNCHECKED, True, True)


def test_a_broken_model_with_no_report_behind_it_is_named():
    judgement = weigh(measured([DROP], replace(report("scratch"), is_report=False)))
    assert judgement.allowed
    assert "breaks scratch" in judgement.warnings[0]


@pytest.mark.parametrize(
    "effect",
    [
        DROP,
        RENAME,
        RESCALE,
        REWRITE,
        DROP_TABLE,
        replace(WIDEN, lossless=False),
        replace(DROP, table="RAW.PLANS"),
    ],
)
def test_a_protected_column_is_left_alone_until_the_end_even_if_no_report_would_notice(effect):
    drop = contract([DROP], ())
    found = only(weigh(measured([effect]), drop, on=34))
    assert (found.rule, found.until, found.contract) == (Rule.TOO_EARLY, day(35), "cents")
    assert (found.subject, found.reports, found.remedy) == (
        effect.subject,
        ("mrr",),
        f"Wait until {day(35)}.",
    )
    assert f"protects that until {day(35)} for mrr" in found.message
    assert weigh(measured([effect]), drop, on=35).allowed


@pytest.mark.parametrize(
    "effect", [WIDEN, ELSEWHERE, DELETE, replace(DROP, table="raw.seats"), replace(DROP_TABLE, table="t")]
)
def test_widening_and_harmless_changes_elsewhere_pass(effect):
    assert weigh(measured([effect], report(broken="unchanged")), contract()).allowed


def test_a_lossless_retype_that_breaks_a_report_is_no_widening():
    assert rules(weigh(measured([WIDEN], report()), contract())) == {"too-early", "no-contract"}
    other = report(causes=(ELSEWHERE.subject,))
    assert rules(weigh(measured([WIDEN, ELSEWHERE], other), contract())) == {"no-contract"}


def test_a_contract_to_drop_a_table_protects_its_columns():
    assert rules(weigh(measured([ELSEWHERE]), contract([DROP_TABLE], ()))) == {"too-early"}
    assert weigh(measured([replace(DROP, table="raw.seats")]), contract([DROP_TABLE], ())).allowed


@pytest.mark.parametrize("effect", [ADD, DELETE, replace(DELETE, kind=EffectKind.ROWS_ADDED)])
def test_an_agreed_addition_or_deletion_waits_for_the_end_only_while_it_does_harm(effect):
    agreed = contract([effect], ())
    harmful = measured([effect], report(causes=(effect.subject,)))
    assert rules(weigh(harmful, agreed, on=34)) == {"too-early"}
    assert weigh(harmful, agreed, on=35).allowed
    assert weigh(measured([effect]), agreed).allowed
    assert rules(weigh(harmful, contract([replace(effect, table="raw.seats")], ()))) == {"no-contract"}


def test_the_retire_step_is_blocked_until_the_end_and_then_names_who_would_crash():
    early = weigh(RETIRE, contract(), on=34, evidence=IN_SOURCE)
    assert [violation.rule for violation in early.violations] == [Rule.TOO_EARLY, Rule.NO_OVERLAP]
    assert (
        early.violations[0].remedy
        == f"Ship cents.v1.expand.sql first, and cents.v1.retire.sql from {day(35)}."
    )
    assert early.warnings == ()
    due = weigh(RETIRE, contract(), on=35, evidence=IN_SOURCE)
    assert due.allowed
    assert due.warnings == (
        f"The contract cents ended on {day(35)}, but these reports would still crash: mrr.",
    )


def test_only_covered_reports_that_crash_are_warned_of():
    assert weigh(measured([DROP], report("arr")), contract([DROP], ()), on=35).warnings == ()
    assert weigh(measured([RENAME], report()), contract([DROP], ()), on=35).warnings == ()
    assert weigh(measured([DROP], CHANGED), contract([DROP], ()), on=35).warnings == ()


def test_the_overlap_counts_from_the_recorded_expand():
    late = Evidence({PROMISE: day(30)})
    found = only(weigh(RETIRE, contract(), on=50, evidence=late))
    assert (found.rule, found.until, found.remedy) == (Rule.NO_OVERLAP, day(51), f"Wait until {day(51)}.")
    assert (found.subject, found.reports, found.contract) == ("raw.plans.cents", ("mrr",), "cents")
    assert f"21 days, counted from {day(30)}" in found.message
    assert weigh(RETIRE, contract(), on=51, evidence=late).allowed
    assert rules(weigh(RETIRE, contract(), on=34, evidence=Evidence({PROMISE: day(0)}))) == {"too-early"}


@pytest.mark.parametrize("effects", [[RENAME, RESCALE], [RENAME], [DROP_TABLE]])
def test_the_column_cannot_go_in_one_step(effects):
    found = only(weigh(measured(effects), contract(), on=99))
    assert (found.rule, found.until) == (Rule.NO_OVERLAP, None)
    assert rules(weigh(measured(effects), contract(plan=None), on=99)) == {"no-overlap"}
    assert found.message.endswith("its successor amount is not in the source.")
    assert found.remedy == "Ship cents.v1.expand.sql first, and keep both columns for 21 days."


def test_each_promise_is_weighed():
    region = replace(PROMISE, column="region", successor="area")
    kept = replace(PROMISE, column="id", successor="key")
    both = measured([replace(DROP, column="id"), DROP])
    found = only(
        weigh(both, contract(successors=[region, kept, PROMISE]), on=99, evidence=Evidence({kept: None}))
    )
    assert found.subject == "raw.plans.cents"


@pytest.mark.parametrize("effect", [DROP, RESCALE])
def test_the_successor_cannot_be_spoilt_along_with_the_column(effect):
    both = measured([DROP, replace(effect, column="amount")])
    found = only(weigh(both, contract(), on=99, evidence=IN_SOURCE))
    assert (found.rule, "along with it" in found.message) == (Rule.NO_OVERLAP, True)
    assert weigh(
        measured([DROP, replace(WIDEN, column="amount")]), contract(), on=99, evidence=IN_SOURCE
    ).allowed


@pytest.mark.parametrize(("rows", "words"), [(1200, "in 1,200 of its rows"), (None, "no memory")])
def test_a_successor_that_drifted_is_no_overlap(rows, words):
    found = only(weigh(RETIRE, contract(), on=99, evidence=drifting(rows, successors={PROMISE: None})))
    assert (found.rule, words in found.message) == (Rule.NO_OVERLAP, True)
    assert weigh(RETIRE, contract(), on=99, evidence=drifting(0, successors={PROMISE: None})).allowed


@pytest.mark.parametrize(("rows", "rule"), [(3, Rule.SILENT_CHANGE), (None, Rule.UNCHECKED)])
def test_an_expand_step_must_hold_the_promised_values(rows, rule):
    found = only(weigh(measured([ADD]), contract(), evidence=drifting(rows)))
    assert (found.rule, found.subject, found.reports, found.contract) == (
        rule,
        PROMISE.subject,
        ("mrr",),
        "cents",
    )
    assert "successor amount" in found.message
    assert PROMISE.expression in found.remedy
    assert weigh(measured([ADD]), contract(), evidence=drifting(0)).allowed


@pytest.mark.parametrize(
    ("effect", "expected"),
    [
        (ADD, True),
        (replace(REWRITE, column="AMOUNT"), True),
        (replace(RENAME, column="note"), True),
        (replace(ADD, table="raw.seats"), False),
        (replace(DROP, column="amount"), False),
        (REWRITE, False),
    ],
)
def test_what_fills_a_successor(effect, expected):
    assert fills(measured([effect]), PROMISE) is expected


def test_every_contract_in_force_is_weighed():
    longer = contract([DROP], (), name="longer", terms=replace(contract().terms, overlap_days=60))
    assert only(weigh(RETIRE, contract([DROP], ()), longer, on=50)).contract == "longer"


@pytest.mark.parametrize("effect", [DROP, WIDEN, ADD, DROP_TABLE])
def test_an_edited_contract_blocks_whatever_touches_its_columns(effect):
    edited = record(contract(), faults=("it was edited",))
    found = only(judge(measured([effect]), [edited], Evidence(), day(99)))
    assert (found.rule, found.subject, found.contract) == (Rule.INVALID_CONTRACT, effect.subject, "cents")
    assert (found.message.endswith("not valid: it was edited."), "git" in found.remedy) == (True, True)
    assert judge(measured([ELSEWHERE]), [edited], Evidence(), day(99)).allowed


def test_an_edit_cannot_hide_a_column_that_an_earlier_version_bound():
    edited = record(contract([ELSEWHERE], ()), faults=("edited",), all_clauses=contract().effects)
    assert rules(judge(measured([DROP]), [edited], Evidence(), day(99))) == {"invalid-contract"}


def test_one_clause_of_several_is_enough_to_protect():
    several = contract([ELSEWHERE, DELETE, DROP], (), plan=None)
    assert rules(weigh(measured([DROP]), several)) == {"too-early"}
    assert rules(weigh(measured([DELETE], report(causes=("raw.plans",))), several)) == {"too-early"}
    added = replace(DELETE, kind=EffectKind.ROWS_ADDED)
    assert rules(weigh(measured([added], report(causes=("raw.plans",))), several)) == {"no-contract"}
    assert fills(measured([ELSEWHERE, ADD]), PROMISE)


def test_a_column_that_was_retired_no_longer_holds_its_table_back():
    def drop_with(table, *names):
        summary = SourceSummary(table, "", tuple(Column(name, "INTEGER") for name in names), 1)
        others = SourceSummary("raw.users", "", (), 1)
        return weigh(measured([DROP_TABLE], tables=(summary, others)), contract(), on=99)

    assert drop_with("raw.plans", "id").allowed
    assert rules(drop_with("raw.plans", "id", "cents")) == {"no-overlap"}


def test_a_successor_with_no_stated_values_is_said_to_be_unverified():
    vague = replace(PROMISE, expression=None)
    for effect, count in ((ADD, 1), (DROP, 1), (ELSEWHERE, 0)):
        assert len(weigh(measured([effect]), contract(successors=[vague])).warnings) == count
    assert weigh(measured([ADD]), contract()).warnings == ()


def test_the_exit_status_tells_blocked_from_undecided():
    allowed, blocked = weigh(measured([ADD])), weigh(RETIRE)
    unchecked = weigh(measured([ADD], sample=0.5))
    cases = [(), (allowed,), (allowed, blocked), (blocked, unchecked)]
    assert [GateResult(day(0), judgements).exit_status for judgements in cases] == [0, 0, 1, 2]
    warned = GateResult(day(0), (blocked,), warn_only=True)
    assert (warned.exit_status, warned.allowed) == (0, False)


def test_reports_behind_one_blind_spot_make_one_violation_and_cautions_travel_with_it():
    spot = BlindSpot(BlindSpotKind.TRIGGER, "raw.plans", "A trigger fires.", "Use Postgres.", ("arr", "mrr"))
    caution = Caution(CautionKind.NULLABLE, "raw.plans.cents", "It can now be NULL.")
    reports = [report(name, "unmeasured", "unmeasured") for name in spot.reports]
    judgement = weigh(measured([ADD], *reports, blind_spots=(spot,), cautions=(caution,)))
    found = only(judgement)
    assert (found.reports, found.subject, found.remedy) == (spot.reports, "raw.plans", "Use Postgres.")
    assert found.message == "The change reaches arr and mrr, which could not be measured. A trigger fires."
    assert (judgement.blind_spots, judgement.cautions) == ((spot,), (caution,))
    assert weigh(measured([ADD], cautions=(caution,))).allowed
