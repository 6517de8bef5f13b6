import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from contract_court.errors import CourtError, MigrationError
from contract_court.migrations.read import change_from_sql
from contract_court.simulation import pipeline
from tests.support.projects import (
    compile_models,
    finding,
    run_sql,
    simulate,
    simulator_for,
    statuses,
    write_migration,
)

HURRIED = "select id, plan, amount / 100.0 as dollars from {{ source('raw', 'subs') }}"
RIGHT = "select id, plan, amount as dollars from {{ source('raw', 'subs') }}"


@pytest.fixture
def pull_request(shop, tmp_path):
    """The project with edited models, and the folder of the manifest from before the edits."""

    def make(edits, source="", without=()):
        root = shop(source)
        state = shutil.copytree(root / "target", tmp_path / "deployed")
        compile_models(
            root, {name: sql for name, sql in (shop.models | edits).items() if name not in without}
        )
        return root, state

    return make


@pytest.mark.parametrize(("staging", "verdict"), [(HURRIED, "silent"), (RIGHT, "safe")])
def test_a_migration_is_judged_with_the_edits_that_come_with_it(pull_request, to_dollars, staging, verdict):
    root, state = pull_request({"stg_subs": staging})
    assert simulate(root, to_dollars, state=state).verdict == verdict


def test_the_hurried_rename_is_shown_by_line_and_gets_a_remedy(pull_request, to_dollars):
    root, state = pull_request({"stg_subs": HURRIED})
    measured = simulate(root, to_dollars, state=state)
    assert [(r.file, r.line) for r in finding(measured, "revenue").references] == [("models/stg_subs.sql", 1)]
    assert measured.remedy.proven
    assert measured.remedy.diff.splitlines()[-2:] == [f"-{HURRIED}", f"+{RIGHT}"]


def test_edited_models_without_a_state_are_unmeasured_and_the_reason_says_what_to_pass(
    pull_request, to_dollars
):
    measured = simulate(pull_request({"stg_subs": HURRIED})[0], to_dollars)
    assert measured.verdict == "inconclusive"
    assert "--state" in finding(measured, "revenue").broken_pass.reason


def test_a_move_to_the_successor_is_measured_with_no_migration(pull_request):
    expand = "ALTER TABLE raw.subs ADD amount DOUBLE; UPDATE raw.subs SET amount = cents / 100;"
    root, state = pull_request({"stg_subs": HURRIED}, expand)
    assert statuses(simulator_for(root, state=state).measure())["revenue"] == ("changed", "changed")


def test_added_and_removed_models_are_named(pull_request):
    edits = {
        "trials": "select z from {{ source('raw', 'subs') }}",
        "typo": "select zz from {{ ref('stg_subs') }}",
    }
    root, state = pull_request(edits, without=["paid"])
    measured = simulate(root, "ALTER TABLE raw.subs ADD z INT", state=state)
    assert (set(measured.added_models), measured.removed_models) == ({"trials", "typo"}, ("paid",))
    assert (statuses(measured)["trials"][0], statuses(measured)["typo"][0]) == ("unchanged", "broken")


def test_a_deleted_report_is_pointed_out_only_if_it_lies_downstream_of_the_change(pull_request):
    root, state = pull_request({}, without=["plans", "paid"])
    (note,) = simulate(root, "ALTER TABLE raw.subs DROP plan", state=state).notes
    assert note.startswith("The report plans is built from a table that this changes, and is deleted")
    assert not simulate(root, "CREATE TABLE raw.other (id INT)", state=state).notes


def test_a_change_is_judged_on_the_earlier_ones_that_it_needs_and_no_others(shop):
    root = shop()
    write_migration(root, "ALTER TABLE raw.subs ADD z INT", "001_add")
    write_migration(root, "ALTER TABLE raw.subs DROP plan", "002_drop")
    write_migration(root, "this is no SQL", "003_bad")
    last = write_migration(root, "UPDATE raw.subs SET z = 1", "004_fill")
    simulator = simulator_for(root)
    measured = simulator.measure(simulator.read(last))
    assert (measured.change, measured.after, measured.verdict) == ("004_fill", ("001_add",), "safe")


def test_the_baseline_can_stand_on_earlier_changes(shop):
    simulator = simulator_for(shop())
    expand = change_from_sql("expand", "ALTER TABLE raw.subs ADD z INT; UPDATE raw.subs SET z = cents")
    measured = simulator.measure(change_from_sql("retire", "ALTER TABLE raw.subs DROP cents"), after=[expand])
    assert [(effect.kind, effect.column) for effect in measured.effects] == [("dropped", "cents")]
    assert simulator.columns("raw.subs", [expand])[-1].name == "z"
    assert simulator.probe("raw.subs", lambda t: f"SELECT sum(z) FROM {t}", [expand]) == [(4999,)]
    assert simulator.columns("raw.absent") is None


@pytest.mark.parametrize(
    ("sql", "verdict", "hidden"),
    [
        ("UPDATE raw.subs SET cents = 0 WHERE cents < 0", "inconclusive", [("plans", "revenue")]),
        ("UPDATE raw.pays SET cents = 0 WHERE cents < 0", "safe", []),
        ("ALTER TABLE raw.subs ADD z INT", "safe", []),
    ],
)
def test_an_earlier_changes_blind_spot_hides_what_a_later_one_writes_there(shop, sql, verdict, hidden):
    refunds = "DO $$ BEGIN IF true THEN UPDATE raw.subs SET cents = -cents; END IF; END $$"
    earlier = change_from_sql("refunds", refunds, "postgres")
    measured = simulator_for(shop()).measure(change_from_sql("later", sql), after=[earlier])
    assert (measured.verdict, [spot.reports for spot in measured.blind_spots]) == (verdict, hidden)
    assert any("not measured in full" in note and "refunds.sql" in note for note in measured.notes)


def test_an_applied_rescale_is_not_run_again(shop):
    with pytest.raises(CourtError, match=r"already been applied.*replay"):
        simulate(shop(), "UPDATE raw.subs SET cents = cents / 100", applied_through="001_change")


def test_a_migration_of_a_models_table_is_refused(shop):
    with pytest.raises(MigrationError, match="built by the dbt model revenue"):
        simulate(shop("CREATE TABLE main.revenue (total INT);"), "ALTER TABLE main.revenue DROP total")


def test_a_source_that_keeps_the_table_in_another_schema_is_not_called_safe(shop):
    root = shop()
    run_sql(root, "CREATE TABLE main.subs AS FROM raw.subs")
    assert simulate(root, "ALTER TABLE main.subs DROP cents").notes == ("No model reads main.subs.",)
    run_sql(root, "DROP TABLE raw.subs")
    with pytest.raises(MigrationError, match=r"the models read shop\.raw\.subs"):
        simulate(root, "ALTER TABLE subs DROP cents")


def test_stages_of_different_inputs_are_not_mixed(shop):
    root = shop()
    simulator = simulator_for(root)
    with simulator.start(change_from_sql("c", "ALTER TABLE raw.subs ADD z INT")) as run:
        stages = pipeline.baseline(run), pipeline.broken_pass(run), pipeline.patched_pass(run)
    with simulator.start(change_from_sql("c", "ALTER TABLE raw.subs ADD z INT")) as run:
        assert pipeline.verdict(run, *stages).verdict == "safe"
    with (
        simulator.start(change_from_sql("c", "DROP TABLE raw.subs")) as run,
        pytest.raises(CourtError, match="between"),
    ):
        pipeline.verdict(run, *stages)


def test_eight_simulations_at_once_agree(shop, to_dollars):
    root = shop()
    change = change_from_sql("c", to_dollars)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: simulator_for(root).measure(change), range(8)))
    assert results[0].verdict == "silent"
    assert all(result == results[0] for result in results)


def shipped(root, up, down=None):
    """Apply a migration for real, and return its file."""
    run_sql(root, up)
    return write_migration(root, f"-- migrate:up\n{up};\n" + (f"-- migrate:down\n{down};\n" if down else ""))


def replay(root, file, **settings):
    simulator = simulator_for(root, **settings)
    return simulator.replay(simulator.read(file))


def ratio(measured):
    return finding(measured, "revenue").shown.diff.columns[0].ratio


def test_replay_from_an_earlier_copy(shop, tmp_path):
    root = shop()
    earlier = shutil.copy(root / "shop.duckdb", tmp_path / "earlier.duckdb")
    file = shipped(root, "UPDATE raw.subs SET cents = cents * 2")
    assert ratio(replay(root, file, source=str(earlier), applied_through="001_change")) == 2
    with pytest.raises(CourtError, match="no down section"):
        replay(root, file)


def test_replay_by_the_down_section_with_models_that_have_followed_the_rename(shop, to_dollars):
    root = shop()
    down = """
        ALTER TABLE raw.subs ALTER amount TYPE INT USING amount * 100;
        ALTER TABLE raw.subs RENAME amount TO cents"""
    file = shipped(root, to_dollars, down)
    compile_models(root, shop.models | {"stg_subs": HURRIED})
    measured = replay(root, file)
    assert (measured.verdict, ratio(measured), statuses(measured)["plans"][1]) == (
        "silent",
        0.01,
        "unchanged",
    )
    assert not any("can't bring back" in note for note in measured.notes)


@pytest.mark.parametrize(
    ("up", "down"),
    [
        ("UPDATE raw.subs SET cents = cents / 100", "UPDATE raw.subs SET cents = cents * 100"),
        ("UPDATE raw.subs SET cents = 0 WHERE id = 1", "UPDATE raw.subs SET note = note"),
        ("DELETE FROM raw.subs WHERE id = 1", "UPDATE raw.subs SET note = note"),
        (
            "ALTER TABLE raw.subs ALTER cents TYPE SMALLINT",
            "ALTER TABLE raw.subs ALTER cents TYPE DECIMAL(10,2)",
        ),
    ],
)
def test_replay_says_when_the_down_section_cannot_bring_values_back(shop, up, down):
    root = shop()
    measured = replay(root, shipped(root, up, down))
    assert measured.verdict != "safe"
    assert any("can't bring back the old values of raw.subs" in note for note in measured.notes)


@pytest.mark.parametrize(("declared", "status"), [("integer", "broken"), ("bigint", "unchanged")])
def test_an_edited_model_must_fit_its_enforced_contract_as_the_pull_request_leaves_it(
    shop, tmp_path, declared, status
):
    def typed(column, type_):
        contract = {
            "contract": {"enforced": True},
            "columns": {"cents": {"name": "cents", "data_type": type_}},
        }
        return {"typed": f"select {column} from {{{{ source('raw', 'subs') }}}}"}, {"typed": contract}

    models, nodes = typed("cents", "integer")
    root = shop(models=models, nodes=nodes)
    state = shutil.copytree(root / "target", tmp_path / "deployed")
    models, nodes = typed("amount as cents", declared)
    compile_models(root, shop.models | models, nodes=nodes)
    sql = "ALTER TABLE raw.subs ADD amount BIGINT; UPDATE raw.subs SET amount = cents"
    assert statuses(simulate(root, sql, state=state))["typed"][0] == status
