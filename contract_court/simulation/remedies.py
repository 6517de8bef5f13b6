"""The remedies that go with a measurement: an edit to the models, or a step for their stored history."""

from dataclasses import replace

from contract_court.simulation.model_edits import EditSearch, find_remedy
from contract_court.simulation.next_run.remedies import HistoryRemedies, unrestored
from contract_court.simulation.results import Measurement
from contract_court.simulation.run import SimulationRun


def with_remedies(measurement: Measurement, run: SimulationRun) -> Measurement:
    broken, (next_baseline, _) = run.pass_tables(patched=False), run.next_run_tables()
    # Stored rows are all that is wrong only if the models, as they stand, rebuild to the right numbers.
    if measurement.history and not unrestored(broken.selection.reached, broken.outcomes):
        found = HistoryRemedies(next_baseline, broken)
        measurement = replace(measurement, full_refresh=found.full_refresh(), conversion=found.conversion())
        if measurement.full_refresh or measurement.conversion:
            return measurement
    return replace(measurement, remedy=find_remedy(edit_search(run)))


def edit_search(run: SimulationRun) -> EditSearch:
    applied = run.applied
    if applied.landed:
        applied = replace(applied, migrated=applied.landed.for_moved_readers(applied.migrated))
    return EditSearch(run.runner, applied, run.baseline_tables(), run.next_run_tables()[0])
