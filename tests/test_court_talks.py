"""negotiate, sign and rule on a small project, with the real simulation."""

import subprocess
import sys
from datetime import date

import pytest
from pydantic import TypeAdapter

import contract_court
from contract_court import Case, CourtError, GateResult, TalksOutcome
from contract_court.negotiation.overrides import Overrides
from contract_court.simulation.simulator import Simulator
from tests.support.cases import (
    DROP_CENTS,
    METAS,
    MODELS,
    MOVED_RIGHTLY,
    PURE_RENAME,
    TO_DOLLARS,
    court_on,
    day,
    files_in,
    rules,
    shop,
)
from tests.support.projects import compile_models, run_sql, write_migration

ARR = {"arr": "select sum(dollars) * 12 as arr from {{ ref('stg_plans') }}"}


@pytest.fixture
def root(tmp_path):
    return shop(tmp_path)


def configure(root, text):
    (root / "court.yml").write_text(text)


def test_a_deal_is_signed_by_agents_and_its_plan_lies_outside_the_watched_folder(root):
    migration = write_migration(root, TO_DOLLARS)
    case = court_on(root).negotiate(migration)
    contract = case.settlement.contract
    assert (case.exit_status, case.settlement.outcome, case.settlement.unaccepted) == (0, "signed", ("mrr",))
    assert (contract.starts_on, contract.ends_on, contract.plan.proven) == (day(14), day(35), True)
    assert {signature.signer for signature in contract.signatures} == {"agent"}
    assert case.settlement.expand.parent == case.settlement.retire.parent == root / "contracts"
    assert list(migration.parent.iterdir()) == [migration]

    gate = court_on(root).gate(case.measurement)
    assert rules(gate) == {"too-early", "no-overlap", "silent-change"}
    for type_, value in ((Case, case), (GateResult, gate)):
        assert TypeAdapter(type_).validate_json(TypeAdapter(type_).dump_json(value)) == value


def test_talks_on_unchanged_facts_write_nothing_after_a_refresh_or_under_another_file_name(root):
    migration = write_migration(root, TO_DOLLARS)
    first = court_on(root).negotiate(migration).settlement
    before = files_in(root / "contracts")
    run_sql(root, "INSERT INTO raw.plans VALUES (4, 777, 'west', 'd')")
    again = court_on(root, 9).negotiate(migration.rename(migration.with_name("007_renamed.sql"))).settlement
    assert (again.contract, again.written, files_in(root / "contracts")) == (first.contract, False, before)


def test_new_needs_make_an_amendment_that_names_its_parent(root):
    migration = write_migration(root, PURE_RENAME)
    first = court_on(root).negotiate(migration).settlement
    before = files_in(root / "contracts")
    configure(root, "teams: {finance: {notice_days: 20}}")
    second = court_on(root, 1).negotiate(migration).settlement.contract
    assert (second.version, second.parent, second.ends_on) == (2, first.contract.digest, day(42))
    assert before.items() <= files_in(root / "contracts").items()


def test_an_edited_migration_amends_its_contract_and_another_change_gets_its_own(root):
    court_on(root).negotiate(write_migration(root, PURE_RENAME))
    court_on(root).negotiate(write_migration(root, TO_DOLLARS))
    court_on(root).negotiate(write_migration(root, DROP_CENTS, "002_drop"))
    assert {c.change: c.version for c in court_on(root).contracts()} == {"001_change": 2, "002_drop": 1}


def test_negotiating_the_retire_step_restarts_no_clock_unless_a_report_was_added(root):
    first = court_on(root).negotiate(write_migration(root, PURE_RENAME)).settlement
    write_migration(root, first.expand.read_text())
    retire = write_migration(root, first.retire.read_text(), "002_retire")
    assert court_on(root, 20).negotiate(retire).settlement.contract == first.contract

    run_sql(root, first.expand.read_text())
    compile_models(root, MODELS | ARR, nodes=METAS)
    amended = court_on(root, 20).negotiate(retire).settlement.contract
    assert (amended.version, amended.effects, amended.ends_on) == (2, first.contract.effects, day(55))
    assert court_on(root, 55).check([retire]).allowed


def test_no_deal_escalates_and_writes_nothing_until_a_person_rules(root):
    migration = write_migration(root, PURE_RENAME)
    case = court_on(root).negotiate(migration, max_notice=1, max_overlap=0)
    assert (case.exit_status, case.talks.escalation.blockers) == (1, ("mrr",))
    assert not (root / "contracts").exists()

    ruling = {"by": "the CTO", "reason": "Audit", "notice_days": 1, "overlap_days": 0}
    ruled = court_on(root).rule(migration, **ruling)
    assert (ruled.contract.ruling.by, ruled.contract.ends_on, ruled.expand) == ("the CTO", day(1), None)
    assert not court_on(root, 1).rule(migration, **ruling).written
    assert court_on(root, 1).negotiate(migration, max_notice=1).settlement.contract == ruled.contract
    assert rules(court_on(root).check()) == {"too-early"}
    assert court_on(root, 1).check().allowed


def test_a_person_can_end_a_contract_early_once_every_report_has_moved(root):
    first = court_on(root).negotiate(write_migration(root, TO_DOLLARS)).settlement
    run_sql(root, first.expand.read_text())
    compile_models(root, MOVED_RIGHTLY, nodes=METAS)
    ruled = court_on(root, 5).rule(first.retire, by="the CTO", reason="Audit", notice_days=0, overlap_days=0)
    assert (ruled.contract.version, ruled.contract.reports) == (2, first.contract.reports)
    assert court_on(root, 5).check([first.retire]).allowed
    with pytest.raises(CourtError, match="nothing to rule on"):
        harmless = write_migration(root, "ALTER TABLE raw.plans DROP COLUMN note", "002_note")
        court_on(root).rule(harmless, by="the CTO", reason="Audit", reject=True)


def test_a_rejection_stands_against_further_talks(root):
    migration = write_migration(root, DROP_CENTS)
    assert court_on(root).rule(migration, by="the CTO", reason="Not now", reject=True).outcome == "rejected"
    case = court_on(root).negotiate(migration)
    assert (case.settlement.outcome, "Not now" in case.talks.escalation.reason) == ("escalated", True)


@pytest.mark.parametrize(
    "ruling",
    [
        {},
        {"notice_days": 1},
        {"reject": True, "notice_days": 1},
        {"notice_days": -1, "overlap_days": 1},
        {"reject": True, "by": " "},
    ],
)
def test_a_muddled_ruling_is_refused(root, ruling):
    with pytest.raises(CourtError):
        court_on(root).rule(
            write_migration(root, DROP_CENTS), **{"by": "the CTO", "reason": "Audit"} | ruling
        )


def test_the_clock_starts_with_a_persons_signature_and_consent_does_not_move_it(root):
    configure(root, "teams: {finance: {approval: human}}")
    migration = write_migration(root, "UPDATE raw.plans SET cents = cents * 2")
    case = court_on(root).negotiate(migration)
    assert (case.exit_status, case.settlement.awaiting, case.settlement.contract.ends_on) == (
        1,
        ("finance",),
        None,
    )
    with pytest.raises(CourtError, match="Did you mean finance"):
        court_on(root).sign(migration, team="finanse", by="the controller")

    signed = court_on(root, 5).sign(case.settlement.path, team="Finance", by="the controller")
    assert (signed.outcome, signed.contract.starts_on) == (TalksOutcome.SIGNED, day(19))
    assert not court_on(root, 6).sign(signed.contract.name, team="finance", by="the analyst").written
    consent = court_on(root, 9).sign(migration, team="finance", by="the controller", accept_numbers=True)
    assert (consent.contract.ends_on, consent.unaccepted) == (day(40), ())
    assert court_on(root, 40).check().allowed


def test_a_contract_that_was_carried_out_under_another_name_permits_no_second_run(root):
    configure(root, "teams: {finance: {overlap_days: 0}}")
    double = "UPDATE raw.plans SET cents = cents * 2"
    proposal = write_migration(root, double)
    court_on(root).negotiate(proposal)
    court_on(root).sign(proposal, team="finance", by="the controller", accept_numbers=True)
    proposal.rename(proposal.with_name("002_retire.sql"))
    again = write_migration(root, double.replace("cents * 2", "2 * cents"), "003_again")
    shipped = {"applied_through": "002_retire"}
    assert rules(court_on(root, 14, **shipped).check()) == {"no-contract", "silent-change"}

    again.write_text(double)
    second = court_on(root, 14, **shipped).negotiate(again).settlement.contract
    assert (second.repeats, second.ends_on) == (("002_retire",), day(28))
    court_on(root, 14).sign(again, team="finance", by="the controller", accept_numbers=True)
    assert court_on(root, 28, **shipped).check().allowed


def test_a_late_signature_cannot_put_the_start_in_a_freeze(root):
    configure(
        root, f"teams: {{finance: {{approval: human, freezes: [{{start: {day(20)}, end: {day(22)}}}]}}}}"
    )
    migration = write_migration(root, DROP_CENTS)
    court_on(root).negotiate(migration)
    with pytest.raises(CourtError, match="outside the freeze"):
        court_on(root, 6).sign(migration, team="finance", by="the controller")
    court_on(root, 6).negotiate(migration)
    assert court_on(root, 6).sign(migration, team="finance", by="the controller").contract.starts_on == day(
        23
    )


def test_a_harmless_change_has_no_impact_but_an_unmeasured_one_is_never_said_to(root):
    migration = write_migration(root, "ALTER TABLE raw.plans DROP COLUMN note")
    assert court_on(root).negotiate(migration).settlement.outcome == "no_impact"
    assert court_on(root, sample=0.9).negotiate(migration).exit_status == 2
    compile_models(root, MODELS, nodes={"mrr": {"language": "python"}})
    case = court_on(root).negotiate(write_migration(root, "UPDATE raw.plans SET cents = 1"))
    assert (case.settlement.outcome, case.exit_status) == ("escalated", 2)


@pytest.mark.parametrize(("offset", "flags"), [(0, {"max_notice": -1}), ((date.max - day(0)).days, {})])
def test_days_that_cannot_be_counted_are_refused(root, offset, flags):
    with pytest.raises(CourtError):
        court_on(root, offset).negotiate(write_migration(root, DROP_CENTS), **flags)


def test_a_sweep_previews_the_talks_for_its_worst_changes_and_signs_nothing(root):
    survey = court_on(root).sweep(negotiate_top=2)
    assert [preview.trial for preview in survey.previews] == list(survey.sweep.trials[:2])
    assert {preview.talks.terms.notice_days for preview in survey.previews} == {14}
    assert not (root / "contracts").exists()


def test_every_public_name_can_be_imported():
    assert [
        getattr(contract_court, name).__name__ for name in contract_court.__all__
    ] == contract_court.__all__
    assert not hasattr(contract_court, "Courtroom")


def test_simulating_imports_nothing_that_only_the_talks_need(root):
    code = (
        "import sys; from contract_court import Court; Court.open(sys.argv[1]).simulate(sys.argv[2]);"
        "print({'openai', 'pydantic', 'contract_court.contracts'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, root, write_migration(root, PURE_RENAME)]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "set()\n"


def test_negotiate_opens_one_sandbox_and_measures_the_change_once(root, monkeypatch):
    opened, measured = [], []
    open_sandbox, measure = Simulator.open_sandbox, Simulator.measure

    def counted_open(simulator, *arguments, **options):
        opened.append(simulator)
        return open_sandbox(simulator, *arguments, **options)

    def counted_measure(simulator, *changes, **options):
        measured.append([change.name for change in changes])
        return measure(simulator, *changes, **options)

    monkeypatch.setattr(Simulator, "open_sandbox", counted_open)
    monkeypatch.setattr(Simulator, "measure", counted_measure)
    assert court_on(root).negotiate(write_migration(root, TO_DOLLARS)).settlement.contract.plan.proven
    assert (len(opened), measured) == (1, [["001_change"], ["expand"]])


def test_overrides_hold_for_one_set_of_talks_and_cannot_weaken_a_contract(root):
    court = court_on(root)
    measurement = court.simulate(write_migration(root, PURE_RENAME))
    talks = court.hold_talks(measurement, overrides=Overrides("a form", {"finance": {"notice_days": 2}}))
    assert (talks.terms.notice_days, talks.needs[0].notice_origin) == (2, "a form")
    with pytest.raises(CourtError, match="shown but not signed"):
        court.settle(measurement, talks)
    with pytest.raises(CourtError, match="Did you mean finance"):
        court.hold_talks(measurement, overrides=Overrides("a form", {"finanse": {"notice_days": 2}}))
