"""The models as they are deployed, built on today's data."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

from contract_court.engines.protocol import Failure
from contract_court.project.graph import Model
from contract_court.simulation.cache import Cache
from contract_court.simulation.query_runner import QueryRunner
from contract_court.simulation.results import Outcome, Status
from contract_court.simulation.selection import Selection
from contract_court.sql.relations import Relation, Table


@dataclass(frozen=True)
class BaselineTables:
    """`tables` holds sources and models by name; `models` and `faults` are keyed by id."""

    tables: Mapping[Relation, Table]
    models: Mapping[str, Table]
    faults: Mapping[str, Outcome]


def unmeasured_by(failure: Failure) -> str:
    """The reason for a failure that is not the model's fault. The engine's words come last."""
    if failure.kind == "limit":
        return f"It hit a limit. Raise memory_limit or query_seconds, or try --sample. {failure.message}"
    return f"Its SQL can't run in the sandbox. Try --with-dbt, or check it by hand. {failure.message}"


def build_baseline(
    runner: QueryRunner, selection: Selection, sources: Mapping[Relation, Table], cache: Cache | None = None
) -> BaselineTables:
    tables = dict(sources)
    models: dict[str, Table] = {}
    faults: dict[str, Outcome] = {}
    if cache:
        cache.begin(sources)

    def attempt(model: Model) -> Table | Outcome:
        if model.relation in selection.stand_ins:
            return sources[model.relation]
        if model.obstacle and model.materialized != "view":
            return Outcome(Status.UNMEASURED, reason=model.obstacle)
        for parent in filter(None, map(selection.deployed.producers.get, model.inputs)):
            if fault := faults.get(parent.id):
                return Outcome(Status.UNMEASURED, reason=fault.reason, upstream=fault.upstream or parent.name)
        if cache and (kept := cache.fetch(model)):
            return kept
        began = time.thread_time()
        built = runner.build_model(model, {r: tables[r] for r in model.inputs if r in tables})
        if isinstance(built, Failure):
            return Outcome(Status.UNMEASURED, reason=_failed_before(model, built))
        if cache:
            cache.offer(model, built, time.thread_time() - began)
        return built

    def build(model: Model) -> None:
        result = attempt(model)
        if isinstance(result, Table):
            tables[model.relation] = models[model.id] = result
        else:
            tables.pop(model.relation, None)
            faults[model.id] = result

    runner.in_order(selection.baseline, build)
    return BaselineTables(tables, models, faults)


def _failed_before(model: Model, failure: Failure) -> str:
    if failure.kind != "error":
        return unmeasured_by(failure)
    return (
        f"{model.name} already fails without the migration. Mend it or, if it was edited for the new schema, "
        f"pass the deployed manifest's folder as --state. {failure.message}"
    )
