"""Ways to get past the gate, tried on a small project with the real simulation and real git."""

import os
import shutil
import subprocess

import pytest

from contract_court import Court, CourtError
from contract_court.settings.load import load_settings
from tests.support.cases import (
    DROP_CENTS,
    METAS,
    MODELS,
    MOVED_IN_HASTE,
    MOVED_RIGHTLY,
    PURE_RENAME,
    TO_DOLLARS,
    court_on,
    day,
    rules,
    shop,
)
from tests.support.projects import INSTANT, compile_models, run_sql, write_migration


@pytest.fixture(scope="module")
def negotiated(tmp_path_factory):
    root = shop(tmp_path_factory.mktemp("negotiated"))
    migration = write_migration(root, TO_DOLLARS)
    court_on(root).negotiate(migration)
    migration.unlink()
    return root


@pytest.fixture
def signed(negotiated, tmp_path):
    """A project with a contract to turn cents into dollars, and no pending migration."""
    return shutil.copytree(negotiated, tmp_path / "shop")


@pytest.fixture
def expanded(signed):
    run_sql(signed, file_of(signed, "expand.sql").read_text())
    return signed


def file_of(root, ending):
    (found,) = (root / "contracts").glob(f"*.{ending}")
    return found


def check(root, sql, on=0, base=None, **flags):
    return court_on(root, on, **flags).check([write_migration(root, sql, "009_attempt")], base=base)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def deploy(root):
    return shutil.copytree(root / "target", root / "deployed")


def commit(root, on=0):
    stamp = f"{day(on)}T12:00:00"
    environment = os.environ | {"GIT_AUTHOR_DATE": stamp, "GIT_COMMITTER_DATE": stamp}
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init", "-q"], ["add", "-A"], [*identity, "commit", "-qm", "base"]):
        subprocess.run(["git", *command], cwd=root, env=environment, check=True)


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


def test_drift_is_found_once_a_writer_forgets_the_successor(negotiated, expanded):
    assert court_on(negotiated).drift() == ()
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


def test_the_base_branch_still_binds_a_pull_request_that_deletes_the_contract(expanded):
    compile_models(expanded, MOVED_RIGHTLY, nodes=METAS)
    commit(expanded)
    shutil.rmtree(expanded / "contracts")
    assert check(expanded, DROP_CENTS).allowed
    assert rules(check(expanded, DROP_CENTS, base="HEAD")) == {"invalid-contract", "too-early", "no-overlap"}
    assert check(expanded, DROP_CENTS, on=35, base="HEAD").allowed


def test_a_ruling_or_consent_counts_only_once_it_is_on_the_base_branch(tmp_path):
    root = shop(tmp_path)
    migration = write_migration(root, "UPDATE raw.plans SET cents = cents * 2")
    court_on(root).negotiate(migration)
    commit(root)
    court_on(root).rule(migration, by="the author", reason="Urgent", notice_days=0, overlap_days=0)
    court_on(root).sign(migration, team="finance", by="the author", accept_numbers=True)
    assert rules(court_on(root).check(base="HEAD")) == {"too-early", "silent-change"}
    commit(root)
    assert court_on(root).check(base="HEAD").allowed


@pytest.mark.parametrize("place", ["court.yml", "manifest", "state", "properties", "config"])
def test_a_pull_request_cannot_lower_a_teams_needs(tmp_path, place):
    root = shop(tmp_path)
    properties = root / "models" / "schema.yml"
    properties.write_text("models: [{name: mrr, meta: {refresh_days: 7}}]")
    (root / ".gitignore").write_text("" if place == "manifest" else "target\ndeployed\n")
    flags = {"state": deploy(root)} if place == "state" else {}
    commit(root)
    if place == "court.yml":
        (root / "court.yml").write_text("teams: {finance: {notice_days: 0, overlap_days: 0}}")
    else:
        models = MODELS | ({"mrr": MODELS["mrr"] + " -- notice_days"} if place == "config" else {})
        compile_models(
            root, models, nodes={"mrr": {"meta": {"owner": "finance", "notice_days": 0, "overlap_days": 0}}}
        )
    if place == "properties":
        properties.write_text("models: [{name: mrr, meta: {notice_days: 0, overlap_days: 0}}]")
    assert court_on(root).negotiate(write_migration(root, DROP_CENTS)).settlement.contract.ends_on == day(0)
    assert rules(court_on(root, **flags).check(base="HEAD")) == {"invalid-contract", "no-contract"}


def test_a_pull_request_may_bring_an_honest_contract_but_not_a_backdated_one(tmp_path):
    root = shop(tmp_path / "warehouse")
    commit(tmp_path)
    court_on(root).negotiate(write_migration(root, DROP_CENTS))
    assert court_on(root, 35).check(base="HEAD").allowed
    shutil.rmtree(root / "contracts")
    court_on(root, -35).negotiate("001_change")
    result = court_on(root).check(base="HEAD")
    assert (rules(result), "dated before" in result.warnings[0]) == ({"no-contract"}, True)


@pytest.mark.parametrize("setting", ["reports: {exclude: [mrr]}", "applied_through: 001_change"])
def test_a_pull_request_cannot_hide_a_report_or_its_own_migration(tmp_path, setting):
    root = shop(tmp_path)
    commit(root)
    write_migration(root, DROP_CENTS)
    (root / "court.yml").write_text(setting)
    assert court_on(root).check().allowed
    assert rules(court_on(root).check(base="HEAD")) == {"no-contract"}


def test_a_pull_request_cannot_set_the_date(expanded):
    commit(expanded)
    (expanded / "court.yml").write_text(f"today: {day(99)}")
    court = Court(load_settings(expanded), INSTANT)
    retire = [file_of(expanded, "retire.sql")]
    assert court.check(retire).allowed
    assert "too-early" in rules(court.check(retire, base="HEAD"))


def test_only_the_pull_requests_own_migrations_are_judged_on_request(tmp_path):
    root = shop(tmp_path)
    older = write_migration(root, PURE_RENAME)
    commit(root)
    assert court_on(root).check(base="HEAD", new_only=True).judgements == ()
    older.write_text("ALTER TABLE raw.plans DROP COLUMN note")
    write_migration(root, DROP_CENTS, "002_new")
    assert [j.allowed for j in court_on(root).check(base="HEAD", new_only=True).judgements[:2]] == [
        True,
        False,
    ]


@pytest.mark.parametrize("ref", ["nowhere", "--output=x", ""])
def test_a_ref_that_git_does_not_know_is_bad_input(signed, ref):
    commit(signed)
    with pytest.raises(CourtError, match="git can't read"):
        court_on(signed).check(base=ref)
