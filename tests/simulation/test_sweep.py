import pytest

from contract_court.errors import CourtError
from contract_court.simulation.results import Status
from contract_court.simulation.sweep.trials import sweep, trial_change
from tests.support.projects import compile_models, run_sql, simulator_for


def by_key(found):
    return {(t.table, t.column, t.kind): t for t in found.trials}


def test_every_column_is_tried_and_the_worst_comes_first(shop):
    found = sweep(simulator_for(shop()))
    trials = by_key(found)
    assert len(found.trials) + len(found.skipped) == 7 * 4
    assert (found.trials[0].table, len(found.trials[0].broken)) == ("raw.subs", 2)
    assert found.trials[-1].verdict == "safe"
    rescale = trials["raw.subs", "cents", "rescale"]
    assert (rescale.verdict, rescale.broken, rescale.changed) == ("silent", (), ("revenue",))
    assert set(found.unread) == {"raw.subs.note", "raw.pays.id"}


def test_each_trial_is_what_simulate_says_of_its_sql(shop):
    simulator = simulator_for(shop())
    for trial in sweep(simulator, ["pays"]).trials:
        measured = simulator.measure(trial_change(trial))
        changed = tuple(sorted(report.name for report in measured.reports if report.has(Status.CHANGED)))
        assert (trial.table, trial.verdict, trial.changed) == ("raw.pays", measured.verdict, changed)


def test_kinds_that_do_not_apply_are_skipped_with_a_reason(shop):
    source = "CREATE TABLE raw.odd AS SELECT {'a': 1} AS box, 'x' AS word; CREATE VIEW raw.v AS SELECT 1 a;"
    found = sweep(simulator_for(shop(source)), ["raw.odd", "v"])
    reasons = {(s.column, s.kind): s.reason for s in found.skipped}
    assert "STRUCT" in reasons["box", "rescale"]
    assert "cannot be applied" in reasons["word", "retype"]
    assert "view" in reasons["*", "drop"]


def test_an_unknown_table_gets_a_suggestion(shop):
    with pytest.raises(CourtError, match="Did you mean subs"):
        sweep(simulator_for(shop()), ["sub"])


def interrupt_at(root, number):
    def progress(message):
        if message.startswith(f"Trial {number} "):
            raise KeyboardInterrupt

    simulator = simulator_for(root)
    simulator.progress = progress
    with pytest.raises(KeyboardInterrupt):
        sweep(simulator)


def test_an_interrupted_sweep_goes_on_where_it_stopped(shop):
    root = shop()
    interrupt_at(root, 6)
    (journal,) = (root / ".court" / "cache").glob("sweep-*")
    journal.write_bytes(journal.read_bytes()[:-9])
    resumed, fresh = sweep(simulator_for(root)), sweep(simulator_for(root))
    assert (resumed.resumed, fresh.resumed) == (4, 0)
    assert resumed.trials == fresh.trials


def test_a_sweep_starts_over_when_the_data_has_changed(shop):
    root = shop()
    interrupt_at(root, 6)
    run_sql(root, "UPDATE raw.pays SET cents = 0")
    assert sweep(simulator_for(root)).resumed == 0


def test_a_sweep_starts_over_when_a_test_was_added(shop):
    root = shop()
    interrupt_at(root, 6)
    compile_models(
        root, shop.models, tests={"noted": "select id from {{ source('raw', 'subs') }} where note = ''"}
    )
    assert sweep(simulator_for(root)).resumed == 0
