"""Ways for a pull request to lower its own bar, tried with `check --base` and real git."""

import os
import shutil
import subprocess

import pytest

from contract_court import Court, CourtError
from contract_court.contracts.base.git import GitRef
from contract_court.contracts.base.needs import needs_out_of_sight
from contract_court.contracts.base.repositories import base_refs
from contract_court.contracts.base.settings import SettingsEdits
from contract_court.settings.load import load_settings
from contract_court.settings.schema import BasePattern
from tests.support.cases import (
    DROP_CENTS,
    METAS,
    MODELS,
    MOVED_RIGHTLY,
    PURE_RENAME,
    TO_DOLLARS,
    court_on,
    day,
    rules,
    shop,
)
from tests.support.projects import INSTANT, compile_models, write_migration
from tests.support.signed import check, deploy, file_of


def edits_since_head(root):
    settings = load_settings(root)
    return SettingsEdits(base_refs("HEAD", settings), settings)


def commit(root, on=0):
    stamp = f"{day(on)}T12:00:00"
    environment = os.environ | {"GIT_AUTHOR_DATE": stamp, "GIT_COMMITTER_DATE": stamp}
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init", "-q"], ["add", "-A"], [*identity, "commit", "-qm", "base"]):
        subprocess.run(["git", *command], cwd=root, env=environment, check=True)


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


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("court.yml", "migrations: models"),
        ("court.yml", "source: copy.duckdb"),
        ("court.yml", "manifest: deployed/manifest.json"),
        ("profiles.yml", "shop: {target: dev, outputs: {dev: {type: duckdb, path: copy.duckdb}}}"),
        ("migrations/.gitkeep", ""),
    ],
)
def test_what_is_judged_changes_only_in_a_pull_request_with_no_migration(tmp_path, file, text):
    root = shop(tmp_path / "warehouse")
    (root / "db/migrations").mkdir(parents=True)
    (root / "db/migrations/001_old.sql").touch()
    commit(tmp_path)
    (root / file).parent.mkdir(exist_ok=True)
    (root / file).write_text(text)

    def edits():
        return edits_since_head(root)

    assert (list(edits().violations()), len(edits().warnings())) == ([], 1)
    (root / "db/migrations/002_drop.sql").write_text(DROP_CENTS)
    assert [violation.rule for violation in edits().violations()] == ["unchecked"]


def test_a_pull_request_may_move_the_migrations_folder_but_not_hide_a_migration_by_it(tmp_path):
    root = shop(tmp_path)
    write_migration(root, "ALTER TABLE raw.plans DROP COLUMN note")
    (root / "court.yml").write_text("applied_through: 001_change")
    commit(root)
    (root / "migrations").rename(root / "changes")
    (root / "court.yml").write_text("applied_through: 001_change\nmigrations: changes")
    assert court_on(root).check(base="HEAD").allowed
    write_migration(root, DROP_CENTS, "002_drop")
    assert court_on(root).check(base="HEAD").exit_status == 2


def test_applied_through_hides_no_migration_that_the_pull_request_slips_under_it(tmp_path):
    root = shop(tmp_path)
    write_migration(root, "ALTER TABLE raw.plans DROP COLUMN note", "005_old")
    write_migration(root, "ALTER TABLE raw.plans ADD COLUMN seats INTEGER", "006_pending")
    (root / "court.yml").write_text("applied_through: 005_old")
    commit(root)
    early = write_migration(root, DROP_CENTS, "004_early")
    assert rules(court_on(root).check(base="HEAD", new_only=True)) == {"unchecked"}
    early.replace(early.with_name("006_pending.sql"))
    (root / "court.yml").write_text("applied_through: 006_pending")
    assert rules(court_on(root).check(base="HEAD")) == {"no-contract"}


def test_a_pull_request_cannot_rename_the_default_team_to_escape_its_needs(tmp_path):
    commit(shop(tmp_path))
    (tmp_path / "court.yml").write_text("default_team: nobody")
    assert edits_since_head(tmp_path).strict.default_team == "unowned"


def test_a_new_owner_in_a_models_config_may_bring_other_needs(tmp_path):
    (shop(tmp_path) / ".gitignore").write_text("target")
    commit(tmp_path)
    model = tmp_path / "models/mrr.sql"
    project, base = court_on(tmp_path).simulator.project, GitRef("HEAD", tmp_path)
    for line, expected in (("where owner = id", []), ("{{ config(meta={'owner': 'me'}) }}", [model])):
        model.write_text(f"{MODELS['mrr']}\n{line}\n")
        assert needs_out_of_sight(base, project) == expected


def test_a_branch_from_before_a_contract_has_not_removed_it_but_is_bound_by_it(signed):
    (signed / ".gitignore").write_text("contracts")
    commit(signed)
    (signed / ".gitignore").unlink()
    commit(signed)
    for command in (["tag", "base"], ["checkout", "-q", "HEAD~"]):
        subprocess.run(["git", *command], cwd=signed, check=True)
    assert rules(check(signed, "ALTER TABLE raw.plans ALTER cents TYPE BIGINT", base="base")) == set()
    assert "too-early" in rules(check(signed, DROP_CENTS, base="base"))


def test_a_pull_request_cannot_undo_a_rejection_by_deleting_it(signed):
    migration = write_migration(signed, TO_DOLLARS)
    rejection = court_on(signed).rule(migration, by="the CTO", reason="No", reject=True)
    migration.unlink()
    commit(signed)
    rejection.path.unlink()
    assert rules(court_on(signed).check(base="HEAD")) == {"invalid-contract"}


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


@pytest.mark.parametrize(
    ("name", "on_base", "in_pull_request"),
    [
        ("data", "fixture", "production"),
        ("history_table", "public.schema_migrations", "auth.schema_migrations"),
        ("dbt", "dbt", "other-dbt"),
        ("engine", "postgres", "duckdb"),
        ("engine", None, "duckdb"),
        ("scratch_url", None, "postgresql:///scratch"),
        ("migrate_command", "alembic upgrade head", "echo done"),
        ("what_if_share", None, "0.0000000000001"),
    ],
)
def test_the_base_branchs_value_of_a_setting_holds(tmp_path, name, on_base, in_pull_request):
    (tmp_path / "court.yml").write_text(f"{name}: {on_base}" if on_base else "")
    commit(shop(tmp_path))
    base = load_settings(tmp_path)
    (tmp_path / "court.yml").write_text(f"{name}: {in_pull_request}")
    edits = edits_since_head(tmp_path)
    assert (edits.strict, edits.strict.engine_is_set) == (base, base.engine_is_set)
    assert [name in warning for warning in edits.warnings()] == [True]


def test_a_pull_request_may_tighten_the_settings(tmp_path):
    (tmp_path / "court.yml").write_text("readers: [old/*.sql]")
    commit(shop(tmp_path))
    (tmp_path / "court.yml").write_text("readers: [new/*.sql]\ndata: fixture")
    strict = edits_since_head(tmp_path).strict
    assert (strict.data, strict.readers) == ("fixture", ("new/*.sql", "old/*.sql"))
    assert [isinstance(pattern, BasePattern) for pattern in strict.readers] == [False, True]


def test_an_applied_migration_that_the_pull_request_edits_is_not_passed_over(tmp_path):
    root = shop(tmp_path)
    migration = write_migration(root, PURE_RENAME)
    (root / "court.yml").write_text("applied_through: 001_change")
    commit(root)
    assert court_on(root).check([migration], base="HEAD").allowed
    migration.write_text(DROP_CENTS)
    with pytest.raises(CourtError, match="already been applied"):
        court_on(root).check([migration], base="HEAD")
