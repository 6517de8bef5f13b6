"""The stages of a measurement, in order. The command line runs them in a row, and Dagster as assets."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

from contract_court.errors import CourtError
from contract_court.simulation.changed_rows import with_changed_rows
from contract_court.simulation.data_tests import run_tests
from contract_court.simulation.measurement import measurement_of
from contract_court.simulation.next_run.skipped import with_skipped
from contract_court.simulation.next_run.stale_rows import stored_histories
from contract_court.simulation.passes import Pass
from contract_court.simulation.remedies import with_remedies
from contract_court.simulation.results import Baseline, Measurement, PassResult, RehearsalResult
from contract_court.simulation.run import SimulationRun
from contract_court.sql.relations import Table

# Whoever times the stages is told each one's name as it ends.
on_stage_end: ContextVar[Callable[[str], None] | None] = ContextVar("on_stage_end", default=None)


@dataclass(frozen=True)
class Stage:
    """`function` takes the run, then the results of the stages named in `inputs`, and gives a `result`."""

    name: str
    description: str
    function: Callable[..., Any]
    result: type
    inputs: tuple[str, ...] = ()


def stages() -> tuple[Stage, ...]:
    """A stage's name is its Dagster asset key. The last one gives the measurement."""
    return (
        Stage(
            "rehearsal",
            "The migration, executed on a throwaway copy of its database, and landed in the warehouse.",
            rehearsal,
            RehearsalResult,
        ),
        Stage(
            "baseline_warehouse",
            "The models that the change can reach, built in a sandbox on today's source data.",
            baseline,
            Baseline,
        ),
        Stage(
            "broken_pass", "The models as they stand, built on the migrated data.", broken_pass, PassResult
        ),
        Stage(
            "patched_pass",
            "The same after a hurried fix: references follow each rename, and nothing else changes.",
            patched_pass,
            PassResult,
        ),
        Stage(
            "next_run",
            "dbt's next ordinary build, on top of the tables that it has stored and with its tests.",
            next_run,
            PassResult,
        ),
        Stage(
            "mart_diff",
            "The verdict: which reports crash, which numbers move, and the remedy that restores them.",
            verdict,
            Measurement,
            inputs=("baseline_warehouse", "broken_pass", "patched_pass"),
        ),
    )


def run_stages(run: SimulationRun) -> Measurement:
    results: dict[str, Any] = {}
    for stage in stages():
        results[stage.name] = stage.function(run, *(results[name] for name in stage.inputs))
        if listener := on_stage_end.get():
            listener(stage.name)
    measurement: Measurement = results[stage.name]
    return measurement


def rehearsal(run: SimulationRun) -> RehearsalResult:
    """Opening the run has executed the migration and landed it, so a job may leave this stage out.

    The effects are on the migration's own database, and the tables are the warehouse's.
    """
    applied = run.applied

    def rows(table: Table | None) -> int | None:
        return table.rows if table else None

    written = sorted(applied.script.writes, key=str)
    return RehearsalResult(
        applied.name,
        applied.rehearsed_on,
        applied.landed.effects if applied.landed else applied.migrated.effects,
        {str(each): (rows(applied.before.get(each)), rows(applied.after.get(each))) for each in written},
        applied.earlier,
        (*applied.notes, *applied.script.notes),
    )


def baseline(run: SimulationRun) -> Baseline:
    tables, selection = run.baseline_tables(), run.applied.selection
    names = {model.id: model.name for model in (*selection.baseline, *selection.needed)}
    return Baseline(
        run.applied.name,
        run.inputs_digest(),
        rows={name: tables.models[id_].rows for id_, name in names.items() if id_ in tables.models},
        failures={name: tables.faults[id_].reason for id_, name in names.items() if id_ in tables.faults},
        source_rows={str(relation): table.rows for relation, table in run.applied.before.items()},
        cached=run.cache.hits if run.cache else 0,
    )


def broken_pass(run: SimulationRun) -> PassResult:
    return _pass_result(run, run.pass_tables(patched=False))


def patched_pass(run: SimulationRun) -> PassResult:
    return _pass_result(run, run.pass_tables(patched=True))


def next_run(run: SimulationRun) -> PassResult:
    def measure() -> PassResult:
        stored, done = run.next_run_tables()
        history = stored_histories(stored, run.pass_tables(patched=False), done)
        return replace(_pass_result(run, done), outcomes=with_skipped(done), history=tuple(history))

    return run.once("next run", measure)


def verdict(run: SimulationRun, before: Baseline, broken: PassResult, patched: PassResult) -> Measurement:
    """The next run is no input, so that a Dagster job which selects only the other stages still works."""
    if {before.inputs, broken.inputs, patched.inputs} != {run.inputs_digest()}:
        raise CourtError(
            f"The migration, the models or the data of {run.applied.name} changed between its stages",
            remedy="Run it again from the baseline.",
        )
    measurement = measurement_of(run, before, broken, patched, next_run(run))
    if not measurement.affected_reports:
        return measurement
    run.progress("Looking for a remedy")
    return with_remedies(with_changed_rows(measurement, run), run)


def _pass_result(run: SimulationRun, done: Pass) -> PassResult:
    applied = run.applied
    return PassResult(
        applied.name,
        run.inputs_digest(),
        applied.migrated.effects,
        {model.name: done.outcomes[model.name] for model in applied.selection.reached},
        run_tests(done),
        dict(sorted(done.patches.items())),
        len(done.built),
    )
