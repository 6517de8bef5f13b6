from contract_court.reporting.heat import sweep_facts
from contract_court.simulation.results import SkippedTrial, Sweep, SweepTrial, Verdict


def test_a_sweep_that_left_a_report_unmeasured_does_not_say_that_none_is_affected():
    trials = (
        SweepTrial("raw.t", "a", "drop", Verdict.BREAKS),
        SweepTrial("raw.t", "b", "drop", Verdict.INCONCLUSIVE, unmeasured=("mrr",)),
    )
    assert sweep_facts(Sweep(trials)) == [
        "dropping raw.t.b would leave unmeasured 1 report",
        "of 2 trials, 0 would change a report silently, 1 would break a model and 1 could not be measured",
    ]


def test_a_sweeps_headline_owns_up_to_a_missing_table_and_to_a_sample():
    missing = SkippedTrial("raw.gone", "*", "drop", "The source has no such table.")
    sweep = Sweep((SweepTrial("raw.t", "a", "drop", Verdict.SAFE),), (missing,), sample=0.05)
    assert sweep_facts(sweep)[2:] == ["raw.gone could not be tried", "sampled at 5% of the rows"]
