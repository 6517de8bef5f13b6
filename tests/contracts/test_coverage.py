"""What a contract permits, on hand-made measurements: which effects, and whose changed numbers."""

from dataclasses import replace

import pytest

from contract_court.contracts.format import signatures
from contract_court.contracts.format.document import Party
from contract_court.contracts.gate.evidence import Evidence
from contract_court.contracts.gate.rules import judge
from contract_court.contracts.results import Rule
from contract_court.simulation.results import Outcome, Status
from tests.support.cases import (
    DROP,
    PROMISE,
    RENAME,
    RESCALE,
    accepted,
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
    ELSEWHERE,
    IN_SOURCE,
    MOVED,
    RETIRE,
    REWRITE,
    WIDEN,
    only,
    weigh,
)


def test_an_affected_report_needs_a_contract():
    found = only(weigh(measured([RENAME, ELSEWHERE], report(), report("arr"))))
    assert (found.rule, found.subject, found.reports) == (Rule.NO_CONTRACT, "raw.plans.cents", ("mrr", "arr"))
    assert (
        found.message
        == "The change renames raw.plans.cents to amount. No contract covers that for mrr and arr."
    )
    assert found.remedy == "Run: contract-court negotiate migrations/001_change.sql"


@pytest.mark.parametrize(
    ("count", "ending"), [(8, "r6 and r7."), (9, "r7 and 1 more."), (30, "r7 and 22 more.")]
)
def test_a_long_list_of_reports_is_cut_short_in_the_message_only(count, ending):
    found = only(weigh(measured([DROP], *(report(f"r{n}") for n in range(count)))))
    assert (found.message.endswith(ending), len(found.reports)) == (True, count)


@pytest.mark.parametrize(
    ("agreed", "done"),
    [
        (RENAME, DROP),
        (RENAME, replace(RENAME, new_name="price")),
        (RESCALE, replace(RESCALE, factor=0.001)),
        (WIDEN, replace(WIDEN, new_type="VARCHAR")),
        (ELSEWHERE, DROP),
    ],
)
def test_a_contract_covers_only_its_own_effects(agreed, done):
    assert weigh(measured([agreed], report(causes=())), contract([agreed], ()), on=99).allowed
    assert rules(weigh(measured([done], report()), contract([agreed], ()), on=99)) == {"no-contract"}


def test_the_retire_step_is_only_the_drop_of_the_promised_column():
    assert rules(weigh(RETIRE, contract(), on=99)) == {"no-overlap", "no-contract"}
    for effect in (REWRITE, ELSEWHERE):
        measurement = measured([effect], report(causes=(effect.subject,)))
        assert rules(weigh(measurement, contract(), on=99, evidence=IN_SOURCE)) == {"no-contract"}


def test_a_contract_covers_only_its_own_reports():
    deck = Party("arr", "finance", 1, 1, kind="exposure")
    signed = contract([DROP], (), reports=(*contract().reports, deck))
    assert only(weigh(measured([DROP], report(), report("arr")), signed, on=99)).reports == ("arr",)


def test_a_harmless_added_column_needs_no_cover_beside_a_covered_drop():
    measurement = measured([DROP, ADD], report(causes=(DROP.subject, ADD.subject)))
    assert weigh(measurement, contract([DROP], ()), on=99).allowed


def test_no_date_clears_moved_numbers_but_a_person_of_the_team_does():
    signed, rescale = contract([RESCALE], ()), measured([RESCALE], CHANGED)
    found = only(weigh(rescale, signed, on=9999))
    assert (found.rule, found.reports, found.until) == (Rule.SILENT_CHANGE, ("mrr",), None)
    assert found.message == "The numbers of mrr move, and no person of finance has accepted that."
    assert "contract-court sign cents --team finance --by NAME --accept-numbers" in found.remedy
    assert weigh(rescale, accepted(signed), on=35).allowed
    assert rules(weigh(rescale, accepted(signed), on=34)) == {"too-early"}
    handed_over = measured([RESCALE], replace(CHANGED, team="growth"))
    assert rules(weigh(handed_over, accepted(signed), on=35)) == {"silent-change"}


def test_consent_is_bound_to_the_effects_that_were_seen():
    consent = accepted(contract([WIDEN, RESCALE], ()))
    assert weigh(measured([WIDEN, RESCALE, ELSEWHERE], CHANGED), consent, on=99).allowed
    assert rules(weigh(measured([RESCALE], CHANGED), consent, on=99)) == {"silent-change"}
    other = replace(RESCALE, factor=0.5)
    carried = contract([other], (), acceptances=consent.acceptances)
    assert rules(weigh(measured([other], CHANGED), carried, on=99)) == {"silent-change"}


def test_consent_extends_to_each_agreed_column_and_to_the_retire_step():
    assert weigh(measured([RESCALE], CHANGED), accepted(contract([RESCALE, ELSEWHERE], ())), on=99).allowed
    assert weigh(measured([DROP], CHANGED), accepted(contract()), on=99, evidence=IN_SOURCE).allowed


@pytest.mark.parametrize("effect", [REWRITE, DELETE])
def test_consent_to_a_rewrite_is_bound_to_its_sql_but_not_to_its_layout_or_row_count(effect):
    sql = "UPDATE raw.plans SET cents = 0 WHERE id = 1"
    consent = accepted(contract([effect], (), sql=sql))
    moved = replace(CHANGED, broken_pass=Outcome(Status.CHANGED), patched_pass=Outcome(Status.CHANGED))
    tidied = f"-- why\n{sql.lower()};\nALTER TABLE raw.plans ADD COLUMN x INT; DELETE FROM raw.seats"
    assert weigh(measured([replace(effect, rows=7)], moved, sql=tidied), consent, on=99).allowed
    edited = measured([effect], moved, sql=sql.replace("id = 1", "id > 1"))
    assert rules(weigh(edited, consent, on=99)) == {"no-contract", "silent-change"}


def test_a_contract_whose_migration_has_run_does_not_cover_a_second_division():
    consent = accepted(contract([RESCALE], ()))
    spent = Evidence(carried_out=frozenset({(consent.name, *consent.effects)}))
    judgement = weigh(measured([RESCALE], CHANGED), consent, on=99, evidence=spent)
    assert rules(judgement) == {"no-contract", "silent-change"}


def test_a_move_to_the_successor_must_keep_the_numbers_unless_a_rescale_was_accepted():
    hurried = measured([], report(broken="changed", patched="changed", causes=("mrr",)))
    assert rules(weigh(hurried, contract(), evidence=MOVED)) == {"silent-change"}
    assert weigh(hurried, accepted(contract()), evidence=MOVED).allowed
    for other in (
        contract([RENAME]),
        contract([RENAME, replace(RESCALE, column="id")]),
        contract([RESCALE], ()),
    ):
        assert rules(weigh(hurried, accepted(other), evidence=MOVED)) == {"silent-change"}
    assert rules(weigh(hurried, accepted(contract()))) == {"no-contract", "silent-change"}


def test_consent_to_an_effect_is_no_consent_to_an_edit_beside_it():
    consent = accepted(contract([RESCALE], ()))
    both = report(broken="changed", patched="changed", causes=(RESCALE.subject, "mrr"))
    assert rules(weigh(measured([RESCALE], both), consent, on=99)) == {"silent-change"}
    unexplained = report(broken="changed", patched="changed", causes=())
    assert rules(weigh(measured([], unexplained), consent, on=99)) == {"no-contract", "silent-change"}


def test_a_move_that_breaks_a_report_is_blocked_and_hides_no_other_fault():
    moved_only = report("arr", broken="changed", patched="changed", causes=("mrr",))
    evidence = Evidence(moves={"mrr": (PROMISE,), "arr": (PROMISE,)})
    found = weigh(
        measured([DROP], moved_only, report(causes=("mrr",))), contract([DROP], ()), on=99, evidence=evidence
    )
    assert (found.violations[0].rule, found.violations[0].reports) == (Rule.NO_CONTRACT, ("mrr",))
    assert "edits to the models affect mrr" in found.violations[0].message
    assert rules(weigh(measured([RESCALE], CHANGED), evidence=MOVED)) == {"no-contract", "silent-change"}


def test_a_contract_that_lacks_a_signature_covers_nothing():
    unsigned = contract([DROP], (), reports=(Party("mrr", "finance", 14, 21, approval="human"),))
    first, second = weigh(RETIRE, unsigned, on=99).violations
    assert (first.rule, second.rule) == (Rule.INVALID_CONTRACT, Rule.NO_CONTRACT)
    assert ("lacks the signature of finance" in first.message, "sign cents" in first.remedy) == (True, True)
    assert weigh(measured([ELSEWHERE]), unsigned).allowed


def test_a_rejected_contract_covers_nothing():
    signed = contract([DROP], ())
    rejected = signatures.next_version(signed, signatures.ruled(signed, "reject", "cto", "no", day(1)))
    assert rules(weigh(RETIRE, rejected, on=99)) == {"no-contract"}


def test_a_record_that_only_protects_permits_nothing():
    unmerged = record(contract([DROP], ()), permits=False)
    assert rules(judge(RETIRE, [unmerged], Evidence(), day(0))) == {"too-early", "no-contract"}


def test_a_report_that_two_columns_affect_needs_cover_and_consent_for_both():
    other = replace(RESCALE, column="id")
    both = (RESCALE.subject, other.subject)
    consent = accepted(contract([RESCALE], ()))
    moved = measured([RESCALE, other], report(broken="changed", causes=both))
    assert rules(weigh(moved, consent, contract([other], (), name="id"), on=99)) == {"silent-change"}
    crashing = weigh(measured([RESCALE, other], report(causes=both)), consent, on=99)
    assert (rules(crashing), len(crashing.warnings)) == ({"no-contract"}, 1)
    two_moves = Evidence(moves={"mrr": (PROMISE, replace(PROMISE, column="id"))})
    hurried = measured([], report(broken="changed", causes=("mrr",)))
    assert rules(weigh(hurried, accepted(contract()), evidence=two_moves)) == {"silent-change"}


def test_the_contract_that_lacks_consent_is_the_one_to_sign():
    other = replace(RESCALE, column="id")
    moved = measured([RESCALE, other], report(broken="changed", causes=(RESCALE.subject, other.subject)))
    found = only(weigh(moved, accepted(contract([RESCALE], ())), contract([other], (), name="id"), on=99))
    assert "contract-court sign id --team finance" in found.remedy


def test_moved_numbers_with_no_contract_of_their_own_are_sent_to_the_talks():
    found = weigh(measured([RESCALE], CHANGED), contract([ELSEWHERE], (), change="002_other")).violations[-1]
    assert "negotiate a contract" in found.remedy
