"""Ways to get past the gate, tried on a small project with the real simulation."""

import pytest

from contract_court import CourtError
from tests.support.cases import (
    DROP_CENTS,
    METAS,
    MODELS,
    MOVED_IN_HASTE,
    MOVED_RIGHTLY,
    TO_DOLLARS,
    court_on,
    day,
    rules,
    shop,
)
from tests.support.projects import compile_models, run_sql, write_migration
from tests.support.signed import check, deploy, file_of, negotiated_shop


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_another_file_name_gets_the_same_answer(signed):
    assert rules(check(signed, TO_DOLLARS)) == {"too-early", "no-overlap", "silent-change"}


def test_a_migration_split_in_two_is_blocked_and_its_whole_is_measured(signed):
    for number, half in enumerate(TO_DOLLARS.split(";")[:2]):
        write_migration(signed, half, f"00{number}_half")
    result = court_on(signed).check()
    assert [judgement.allowed for judgement in result.judgements[:2]] == [False, False]
    assert "silent-change" in rules(result)


def test_two_halves_that_are_harmless_alone_are_blocked_together(tmp_path):
    root = shop(tmp_path)
    write_migration(root, "UPDATE raw.plans SET note = 'gone' WHERE id = 1", "001_mark")
    write_migration(root, "DELETE FROM raw.plans WHERE note = 'gone'", "002_delete")
    assert [judgement.allowed for judgement in court_on(root).check().judgements] == [True, True, False]


def test_another_migration_on_the_same_column_is_too_early(signed):
    assert "too-early" in rules(check(signed, "UPDATE raw.plans SET cents = cents + 1"))


def test_widening_passes_and_narrowing_is_judged_on_the_data(signed):
    retype = "ALTER TABLE raw.plans ALTER COLUMN cents TYPE "
    assert check(signed, retype + "BIGINT").allowed
    assert check(signed, retype + "SMALLINT").allowed
    failed = check(signed, retype + "TINYINT")
    assert (rules(failed), failed.exit_status, failed.violations[0].line) == ({"unchecked"}, 2, 1)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (f"ends_on: {day(35)}", f"ends_on: {day(1)}"),
        ("\n  overlap_days: 21\nstarts", "\n  overlap_days: 0\nstarts"),
        (f"signed_on: {day(0)}", f"signed_on: {day(-99)}"),
    ],
)
def test_editing_dates_or_terms_after_signing_blocks(expanded, old, new):
    edit(file_of(expanded, "yml"), old, new)
    assert "invalid-contract" in rules(check(expanded, DROP_CENTS, on=99))


def test_talks_do_not_paper_over_an_edited_contract(signed):
    edit(file_of(signed, "yml"), "team: finance", "team: nobody")
    case = court_on(signed).negotiate(write_migration(signed, TO_DOLLARS))
    assert (case.exit_status, "was edited" in case.talks.escalation.reason) == (2, True)


def test_editing_the_sql_after_signing_loses_the_cover(signed):
    assert "no-contract" in rules(check(signed, TO_DOLLARS.replace("100.0", "1000.0"), on=99))


def test_a_contract_for_a_rename_does_not_permit_a_drop(signed):
    assert rules(check(signed, DROP_CENTS, on=99)) == {"no-overlap", "no-contract"}


def test_a_report_added_after_signing_is_not_covered(expanded):
    assert check(expanded, DROP_CENTS, on=35).allowed
    compile_models(
        expanded, MODELS | {"arr": "select max(dollars) as arr from {{ ref('stg_plans') }}"}, nodes=METAS
    )
    assert [(v.rule, v.reports) for v in check(expanded, DROP_CENTS, on=35).violations] == [
        ("no-contract", ("arr",))
    ]


@pytest.mark.parametrize(
    ("type_", "value"), [("DOUBLE", "cents"), ("DOUBLE", "NULL"), ("INTEGER", "cents / 100")]
)
def test_a_successor_with_wrong_values_blocks_both_steps(signed, type_, value):
    expand = f"ALTER TABLE raw.plans ADD COLUMN amount {type_}; UPDATE raw.plans SET amount = {value}"
    assert rules(check(signed, expand)) == {"silent-change"}
    run_sql(signed, expand)
    assert rules(check(signed, DROP_CENTS, on=99)) == {"no-overlap"}


def test_drift_is_found_once_a_writer_forgets_the_successor(tmp_path_factory, expanded):
    assert court_on(negotiated_shop(tmp_path_factory.getbasetemp())).drift() == ()
    assert [drift.rows for drift in court_on(expanded).drift()] == [0]
    run_sql(expanded, "INSERT INTO raw.plans (id, cents) VALUES (4, 100)")
    assert [drift.rows for drift in court_on(expanded).drift()] == [1]


def test_an_expand_step_that_is_only_pending_is_no_overlap(signed):
    for number, step in enumerate(("expand.sql", "retire.sql")):
        write_migration(signed, file_of(signed, step).read_text(), f"00{number}_step")
    expand, retire, _ = court_on(signed, 99).check().judgements
    assert (expand.allowed, "no-overlap" in rules(retire)) == (True, True)


def test_the_overlap_counts_from_the_day_in_the_history_table(expanded):
    write_migration(expanded, file_of(expanded, "expand.sql").read_text(), "V1__expand")
    write_migration(expanded, DROP_CENTS, "V2__retire")
    run_sql(
        expanded,
        "CREATE TABLE flyway_schema_history AS "
        f"SELECT 1 AS installed_rank, '1' AS version, true AS success, TIMESTAMP '{day(30)}' AS installed_on",
    )
    assert [violation.until for violation in court_on(expanded, 50).check().violations] == [day(51)]
    assert court_on(expanded, 51).check().allowed


@pytest.mark.parametrize("pending", [None, "ALTER TABLE raw.plans ADD COLUMN seats INTEGER", DROP_CENTS])
def test_the_hurried_move_is_blocked_with_or_without_a_migration_and_the_right_one_passes(expanded, pending):
    state = deploy(expanded)
    if pending:
        write_migration(expanded, pending)
    compile_models(expanded, MOVED_IN_HASTE, nodes=METAS)
    assert rules(court_on(expanded, 35, state=state).check()) == {"silent-change"}
    compile_models(expanded, MOVED_RIGHTLY, nodes=METAS)
    result = court_on(expanded, 35, state=state).check()
    assert (result.allowed, len(result.judgements), result.warnings) == (True, 1, ())


def test_other_edits_to_models_are_not_the_gates_business(expanded):
    state = deploy(expanded)
    compile_models(expanded, MODELS | {"mrr": MODELS["mrr"].replace("sum", "max")}, nodes=METAS)
    assert court_on(expanded, state=state).check().judgements == ()


def test_after_the_retire_step_the_successor_is_an_ordinary_column(expanded):
    run_sql(expanded, DROP_CENTS)
    compile_models(expanded, MOVED_RIGHTLY, nodes=METAS)
    state = deploy(expanded)
    squared = MOVED_RIGHTLY["stg_plans"].replace("amount", "amount * amount")
    compile_models(expanded, MOVED_RIGHTLY | {"stg_plans": squared}, nodes=METAS)
    assert court_on(expanded, 99, state=state).check().judgements == ()


def test_an_unreadable_contract_blocks_even_a_harmless_change(signed):
    file_of(signed, "yml").write_text("format: 1\nterms: [")
    result = check(signed, "ALTER TABLE raw.plans ADD COLUMN seats INTEGER")
    assert (rules(result), result.exit_status) == ({"invalid-contract"}, 2)


def test_a_down_file_is_passed_over_with_a_warning(signed):
    result = court_on(signed).check([write_migration(signed, DROP_CENTS, "001_x.down")])
    assert (result.allowed, "001_x.down.sql" in result.warnings[0]) == (True, True)


def test_a_project_with_no_migrations_folder_is_not_called_clear(tmp_path):
    with pytest.raises(CourtError, match="No migrations folder"):
        court_on(shop(tmp_path)).check()


def test_a_hook_that_names_every_file_gets_the_pending_ones_judged(tmp_path):
    root = shop(tmp_path)
    files = [write_migration(root, DROP_CENTS, name) for name in ("001_old", "002_old", "003_new")]
    helper = root / "migrations/env.py"
    helper.write_text("import os\n")
    court = court_on(root, applied_through="002_old")
    result = court.check([*files[:2], helper])
    assert (result.allowed, "001_old.sql and 002_old.sql" in result.warnings[0]) == (True, True)
    assert [judgement.change for judgement in court.check(files).judgements if not judgement.allowed] == [
        "003_new"
    ]
