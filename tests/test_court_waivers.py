"""`rule --waive` and the gate, on a small project with the real simulation."""

import pytest

from contract_court import CourtError
from contract_court.contracts.format.waiver_files import content_digest
from tests.support.cases import (
    DROP_CENTS,
    METAS,
    MODELS,
    MOVED_IN_HASTE,
    MOVED_RIGHTLY,
    court_on,
    rules,
    shop,
)
from tests.support.projects import compile_models, run_sql, write_migration
from tests.support.signed import deploy
from tests.test_court_base import commit

UNREADABLE = "-- From the vendor\nFROBNICATE raw.plans;\n"
HARMLESS = "ALTER TABLE raw.plans ADD COLUMN seats INTEGER"
MARK = "UPDATE raw.plans SET note = 'gone' WHERE id = 1"
DELETE_MARKED = "DELETE FROM raw.plans WHERE note = 'gone'"
NOTES = "select note from {{ source('raw', 'notes') }}"
EDIT_NOTES = "UPDATE raw.notes SET note = upper(note)"


@pytest.fixture
def root(tmp_path):
    return shop(tmp_path)


def with_python_reports(root, *names, sql=NOTES, models=MODELS):
    """Reports that can't be run without dbt, so whatever reaches them is a blind spot."""
    run_sql(root, "CREATE TABLE IF NOT EXISTS raw.notes AS SELECT 'a' AS note")
    nodes = METAS | {name: {"language": "python"} for name in names}
    compile_models(root, models | dict.fromkeys(names, sql), nodes=nodes)


def waive(root, migration, **flags):
    return court_on(root, **flags).rule(migration, by="the CTO", reason="Tried on staging", waive=True)


def test_an_unreadable_file_names_its_waiver_and_passes_with_it(root):
    migration = write_migration(root, UNREADABLE)
    (blocked,) = court_on(root).check().judgements
    assert [spot.kind for spot in blocked.blind_spots] == ["unread-migration"]
    assert "contract-court rule migrations/001_change.sql --waive" in blocked.violations[0].remedy

    settlement = waive(root, migration)
    assert (settlement.outcome, settlement.exit_status, settlement.written) == ("waived", 0, True)
    assert settlement.path == root / "contracts/001_change.v1.waiver.yml"
    (allowed,) = court_on(root).check().judgements
    assert (allowed.allowed, allowed.blind_spots) == (True, blocked.blind_spots)
    assert [str(waiver) for waiver in allowed.waivers] == [
        "On 2026-03-02, the CTO waived unread-migration (migrations/001_change.sql): Tried on staging"
    ]
    again = waive(root, migration)
    assert (again.written, again.path, again.waiver) == (False, settlement.path, settlement.waiver)


def test_an_edit_voids_a_waiver_and_a_new_one_leaves_the_old_file_alone(root):
    migration = write_migration(root, UNREADABLE)
    first = waive(root, migration).path
    before = first.read_bytes()
    migration.write_text(UNREADABLE + DROP_CENTS)
    result = court_on(root).check()
    assert (result.exit_status, "has been edited since" in result.warnings[0]) == (2, True)
    assert waive(root, migration).path.name == "001_change.v2.waiver.yml"
    assert (court_on(root).check().allowed, first.read_bytes()) == (True, before)


@pytest.mark.parametrize("data", [UNREADABLE.encode(), b"\x00\x01\x02 not text\nat all\n"])
def test_converted_line_ends_void_nothing(root, data):
    migration = write_migration(root, "")
    migration.write_bytes(data)
    for path in (waive(root, migration).path, migration):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert court_on(root).check().allowed
    before = content_digest(migration)
    migration.write_bytes(data + b"x")
    assert content_digest(migration) != before


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_files_digest_leaves_out_its_line_ends_in_any_encoding(tmp_path, encoding):
    for name, line_end in (("unix", "\n"), ("windows", "\r\n")):
        (tmp_path / name).write_text(UNREADABLE, encoding, newline=line_end)
    assert content_digest(tmp_path / "unix") == content_digest(tmp_path / "windows") is not None


def test_a_waiver_follows_a_renamed_file_but_not_a_copy(root):
    migration = write_migration(root, UNREADABLE)
    waive(root, migration)
    write_migration(root, UNREADABLE, "002_again")
    assert [judgement.allowed for judgement in court_on(root).check().judgements] == [True, False]
    migration.unlink()
    assert court_on(root).check().allowed


def test_an_edited_waiver_clears_nothing_and_blocks_nothing_else(root):
    path = waive(root, write_migration(root, UNREADABLE)).path
    path.write_text(path.read_text().replace("the CTO", "the CEO"))
    result = court_on(root).check()
    assert (rules(result), "edited after it was given" in result.warnings[0]) == ({"unchecked"}, True)
    assert court_on(root).check([write_migration(root, HARMLESS, "002_add")]).allowed


@pytest.mark.parametrize("with_state", [False, True])
def test_the_files_around_a_waived_unreadable_one_are_still_judged_together(root, with_state):
    flags = {"state": deploy(root)} if with_state else {}
    write_migration(root, MARK, "001_mark")
    waive(root, write_migration(root, UNREADABLE, "002_vendor"))
    delete = write_migration(root, DELETE_MARKED, "003_delete")
    assert rules(court_on(root, **flags).check()) == {"no-contract", "silent-change"}
    delete.write_text(HARMLESS)
    assert court_on(root, **flags).check().allowed


def test_files_that_fail_only_together_are_waived_together(root):
    first = write_migration(root, HARMLESS, "001_add")
    second = write_migration(root, HARMLESS + " DEFAULT 1", "002_add_again")
    assert "rule migrations/002_add_again.sql --waive" in court_on(root).check().violations[0].remedy
    assert waive(root, second).waiver.together_with == (content_digest(first),)
    assert court_on(root).check().allowed
    first.write_text(HARMLESS + " DEFAULT 2")
    result = court_on(root).check()
    assert (rules(result), "judged with it is new or edited" in result.warnings[0]) == ({"unchecked"}, True)


@pytest.mark.parametrize("with_state", [False, True])
def test_one_files_waiver_does_not_clear_the_same_blind_spot_in_another(root, with_state):
    with_python_reports(root, "forecast")
    flags = {"state": deploy(root)} if with_state else {}
    waive(root, write_migration(root, EDIT_NOTES))
    second = write_migration(root, HARMLESS, "002_second")
    assert court_on(root, **flags).check().allowed
    second.write_text("DELETE FROM raw.notes")
    assert rules(court_on(root, **flags).check()) == {"unchecked"}


def test_a_blind_spot_that_appears_later_needs_another_waiver(root):
    with_python_reports(root, "forecast")
    migration = write_migration(root, EDIT_NOTES)
    waive(root, migration)
    assert court_on(root).gate(court_on(root).simulate(migration)).allowed
    with_python_reports(root, "forecast", "churn")
    result = court_on(root).check()
    assert [violation.reports for violation in result.violations] == [("churn",)]
    assert "doesn't cover" in result.warnings[0]
    waive(root, migration)
    (judgement,) = court_on(root).check().judgements
    assert (judgement.allowed, len(judgement.waivers)) == (True, 2)


def test_a_waiver_clears_no_harm_and_the_talks_name_it(root):
    with_python_reports(root, "forecast")
    migration = write_migration(root, f"{EDIT_NOTES}; {DROP_CENTS}")
    waive(root, migration)
    assert rules(court_on(root).check()) == {"no-contract"}
    case = court_on(root).negotiate(migration)
    assert (case.exit_status, [need.name for need in case.talks.needs]) == (0, ["mrr"])
    assert [note for note in case.talks.notes if "the CTO waived" in note]
    assert rules(court_on(root, 34).check()) == {"too-early"}
    assert court_on(root, 35).check().allowed
    assert (len(court_on(root).contracts()), len(court_on(root).waivers())) == (1, 1)
    assert "the CTO" not in court_on(root).export()


def test_talks_on_a_blind_spot_alone_need_a_person_until_it_is_waived(root):
    with_python_reports(root, "forecast")
    migration = write_migration(root, EDIT_NOTES)
    case = court_on(root).negotiate(migration)
    assert (case.exit_status, "--waive" in case.talks.notes[0]) == (2, True)
    waive(root, migration)
    assert court_on(root).negotiate(migration).settlement.outcome == "no_impact"
    assert court_on(root, sample=0.9).negotiate(migration).exit_status == 2
    assert court_on(root, sample=0.9).check().exit_status == 2


def test_a_waived_unreadable_file_warns_of_running_contracts_and_hides_no_edit_to_the_models(expanded):
    state = deploy(expanded)
    waive(expanded, write_migration(expanded, UNREADABLE, "002_vendor"))
    assert "not held to raw-plans-cents-renamed" in court_on(expanded).check().warnings[0]
    compile_models(expanded, MOVED_IN_HASTE, nodes=METAS)
    assert rules(court_on(expanded, state=state).check()) == {"silent-change"}


def test_a_blind_spot_behind_a_move_to_a_successor_is_waived_on_the_models_file(expanded):
    reader = "select dollars from {{ ref('stg_plans') }}"
    with_python_reports(expanded, "forecast", sql=reader)
    state = deploy(expanded)
    halved = {"stg_plans": MOVED_RIGHTLY["stg_plans"].replace("region", "upper(region) as region")}
    with_python_reports(expanded, "forecast", sql=reader, models=MODELS | halved)
    (violation,) = court_on(expanded, state=state).check().violations
    assert "rule models/stg_plans.sql --waive" in violation.remedy
    waive(expanded, "models/stg_plans.sql", state=state)
    assert court_on(expanded, state=state).check().allowed


def test_a_waiver_counts_only_once_it_is_on_the_base_branch(root):
    commit(root)
    path = waive(root, write_migration(root, UNREADABLE)).path
    result = court_on(root).check(base="HEAD")
    assert (rules(result), "counts once it is on HEAD" in result.warnings[0]) == ({"unchecked"}, True)
    commit(root)
    path.unlink()
    assert court_on(root).check(base="HEAD").allowed


@pytest.mark.parametrize(
    ("sql", "flags", "words"),
    [
        (HARMLESS, {}, "nothing to waive"),
        (DROP_CENTS, {}, "nothing to waive"),
        (UNREADABLE, {"sample": 0.5}, "sample"),
    ],
)
def test_only_a_blind_spot_can_be_waived(root, sql, flags, words):
    with pytest.raises(CourtError, match=words):
        waive(root, write_migration(root, sql), **flags)
    assert not (root / "contracts").exists()


def test_a_missing_file_or_a_muddled_waiver_is_refused(root):
    with pytest.raises(CourtError, match="no such file"):
        waive(root, "migrations/nowhere.sql")
    assert "--waive" not in court_on(root).check(["migrations/nowhere.sql"]).violations[0].remedy
    with pytest.raises(CourtError, match="or --waive"):
        court_on(root).rule(write_migration(root, UNREADABLE), by="a", reason="b", waive=True, reject=True)
