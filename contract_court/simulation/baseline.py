"""The models as they are deployed, built on today's data."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from contract_court.engines.protocol import Failure
from contract_court.project.graph import Build, Model
from contract_court.simulation.blind_models import of_failure, of_obstacle, unmeasured
from contract_court.simulation.cache import Cache
from contract_court.simulation.next_run.stored_tables import StoredTables
from contract_court.simulation.query_runner import QueryRunner
from contract_court.simulation.results import Outcome
from contract_court.simulation.selection import Selection
from contract_court.sql.relations import Column, Relation, Table


@dataclass(frozen=True)
class BaselineTables:
    """`tables` holds sources and models by name; `models` and `faults` are keyed by id.

    `empty_sources` holds, for each model, the source tables behind it that have no rows.
    """

    tables: Mapping[Relation, Table]
    models: Mapping[str, Table]
    faults: Mapping[str, Outcome]
    empty_sources: Mapping[Relation, tuple[Relation, ...]]

    def schemas(self, relations: Iterable[Relation]) -> dict[Relation, tuple[Column, ...]]:
        return {relation: self.tables[relation].columns for relation in relations if relation in self.tables}


def build_baseline(
    runner: QueryRunner,
    selection: Selection,
    sources: Mapping[Relation, Table],
    cache: Cache | None = None,
    stored: StoredTables | None = None,
    start: BaselineTables | None = None,
) -> BaselineTables:
    """With `stored`, as dbt's next run would build them. Models that are not built stay as in `start`."""
    start = start or BaselineTables(sources, {}, {}, _empty_sources(selection, sources))
    tables, models, faults = dict(start.tables), dict(start.models), dict(start.faults)
    if cache:
        cache.begin(sources)

    def attempt(model: Model) -> Table | Outcome:
        if model.relation in selection.stand_ins:
            return tables[model.relation]
        if model.obstacle and model.materialized != "view":
            return unmeasured(of_obstacle(model))
        for parent in filter(None, map(selection.deployed.producers.get, model.inputs)):
            if fault := faults.get(parent.id):
                return replace(fault, upstream=fault.upstream or parent.name)
        if cache and (kept := cache.fetch(model, runner.recipe(model))):
            return kept
        # dbt works in another process, where this thread's time doesn't count it.
        clock = time.perf_counter if model.build is Build.DBT else time.thread_time
        began = clock()
        inputs = {r: tables[r] for r in model.inputs if r in tables}
        built = stored.build(runner, model, inputs) if stored else runner.build_model(model, inputs)
        if isinstance(built, Failure):
            return unmeasured(of_failure(model, built))
        if cache:
            cache.offer(model, built, clock() - began)
        return built

    def build(model: Model) -> None:
        result = attempt(model)
        if isinstance(result, Table):
            tables[model.relation] = models[model.id] = result
            faults.pop(model.id, None)
        else:
            tables.pop(model.relation, None)
            models.pop(model.id, None)
            faults[model.id] = result

    runner.in_order(selection.baseline, build)
    return BaselineTables(tables, models, faults, start.empty_sources)


def _empty_sources(
    selection: Selection, sources: Mapping[Relation, Table]
) -> dict[Relation, tuple[Relation, ...]]:
    found: dict[Relation, tuple[Relation, ...]] = {r: (r,) for r, table in sources.items() if not table.rows}
    for model in selection.needed if found else ():
        if behind := tuple(dict.fromkeys(r for each in model.inputs for r in found.get(each, ()))):
            found[model.relation] = behind
    return found
