"""The work that a change calls for: what it can reach, and what those models need."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from types import MappingProxyType

from contract_court.project.completeness import with_found_tables
from contract_court.project.graph import DataTest, Model, Project
from contract_court.simulation.function_calls import all_sql, as_model, calls
from contract_court.simulation.source_views import SOURCE_VIEW, IndirectReads, with_source_views
from contract_court.sql.relations import Relation


@dataclass(frozen=True)
class Selection:
    """`deployed` gives the baseline, and is `project` unless there is a state. Models are in build order.

    `edited` holds the ids of models that are new or differ from the deployed ones. `stand_ins` are
    models that can't be replayed, for which the baseline takes the table that dbt last built.
    """

    project: Project
    deployed: Project
    edited: frozenset[str]
    reached: tuple[Model, ...]
    needed: tuple[Model, ...]
    baseline: tuple[Model, ...]
    stand_ins: frozenset[Relation]
    tests: tuple[DataTest, ...]

    @property
    def stored(self) -> set[Relation]:
        """The models to whose stored tables dbt's next run adds."""
        return {model.relation for model in (*self.baseline, *self.needed) if model.step}

    @property
    def sources(self) -> set[Relation]:
        """All that is read and not built."""
        found = set(self.stand_ins)
        for project, models in ((self.project, self.needed), (self.deployed, self.baseline)):
            found.update(r for model in models for r in model.inputs if r not in project.producers)
        return found | {r for test in self.tests for r in test.inputs if r not in self.project.producers}


def select_models(
    project: Project,
    state: Project | None,
    catalog: Mapping[Relation, str | None],
    writes: Collection[Relation],
    functions: Collection[str] = (),
    suspects: Collection[Relation] = (),
    indirect_reads: IndirectReads = MappingProxyType({}),
) -> Selection:
    """`writes` are the tables that the change writes.

    It may also matter to the readers of `suspects`, and to the models and tests that call one of `functions`.
    """
    project = project.with_unrecorded_inputs({*writes, *suspects})
    state = state.with_unrecorded_inputs({*writes, *suspects}) if state else None
    project, state = with_found_tables(project, catalog), state and with_found_tables(state, catalog)
    project = with_source_views(project, catalog, writes, suspects, indirect_reads)
    deployed = with_source_views(state, catalog, writes, suspects, indirect_reads) if state else project
    edited = frozenset(
        model.id
        for model in project.models.values()
        if state
        and model.materialized != SOURCE_VIEW
        and _recipe(model) != _recipe(deployed.models.get(model.id))
    )
    roots = {*writes, *suspects, *(project.models[id_].relation for id_ in edited)}
    roots.update(m.relation for name in functions for m in project.models.values() if calls(all_sql(m), name))
    if functions or indirect_reads:
        project, tested_anew = _with_tests_calls(project, roots, functions, indirect_reads)
        roots |= tested_anew
    touched = roots | {model.relation for model in project.downstream(roots)}
    project, deployed = _sparing_dbt(project, touched), _sparing_dbt(deployed, touched)
    reached = [model for model in project.models.values() if model.relation in touched]
    stand_ins = {
        model.relation
        for model in deployed.models.values()
        if model.obstacle
        and model.relation in catalog
        and (catalog[model.relation] is None or model.materialized == SOURCE_VIEW)
    }
    tested = [r for test in project.tests if not touched.isdisjoint(test.inputs) for r in test.inputs]
    needed = _with_upstream(project, {*touched, *tested}, stand_ins - touched)
    counterparts = (deployed.models[model.id].relation for model in needed if model.id in deployed.models)
    baseline = _with_upstream(deployed, counterparts, stand_ins)
    at_hand = touched.union(
        tested, *((model.relation, *model.inputs) for model in needed if not model.obstacle)
    )
    return Selection(
        project,
        deployed,
        edited,
        tuple(reached),
        needed,
        baseline,
        frozenset(stand_ins & {model.relation for model in baseline}),
        tuple(test for test in project.tests if test.inputs and at_hand.issuperset(test.inputs)),
    )


def _with_tests_calls(
    project: Project, changed: Collection[Relation], functions: Collection[str], indirect_reads: IndirectReads
) -> tuple[Project, set[Relation]]:
    """The project with what its tests read through functions, and the tables of the tests that this reaches.

    dbt skips the readers of those tables if such a test fails.
    """
    tests, tested = [], set[Relation]()
    for test in project.tests:
        hidden = sorted(indirect_reads.get(as_model(test).relation, ()), key=lambda r: r.key)
        if any(r in changed for r in hidden) or any(calls(test.sql, name) for name in functions):
            tested.update(test.inputs)
        inputs = tuple(dict.fromkeys((*test.inputs, *hidden)))
        tests.append(replace(test, inputs=inputs, reads_indirectly=bool(hidden)))
    for unrun in project.unrun_tests:
        if any(calls(unrun.text, name) for name in functions):
            tested.update(unrun.inputs)
    return replace(project, tests=tuple(tests)), tested


def _sparing_dbt(project: Project, touched: Collection[Relation]) -> Project:
    """dbt takes about a second for a model, and would compile one that nothing reaches as it did before."""
    spared = {
        model.id: replace(model, sql=model.frozen_sql, by_dbt=False)
        for model in project.models.values()
        if model.frozen_sql and model.relation not in touched
    }
    return replace(project, models={**project.models, **spared}) if spared else project


def _recipe(model: Model | None) -> object:
    # The compiled SQL doesn't hold all that an obstacle stands for, so there the source counts too.
    return model and (
        model.sql.strip(),
        model.step and replace(model.step, sql=model.step.sql.strip()),
        model.relation,
        model.obstacle and (model.obstacle, model.raw_sql),
    )


def _with_upstream(
    project: Project, relations: Iterable[Relation], stop: Collection[Relation]
) -> tuple[Model, ...]:
    needed = set(relations)
    for model in reversed(list(project.models.values())):
        if model.relation in needed and model.relation not in stop:
            needed.update(model.inputs)
    return tuple(model for model in project.models.values() if model.relation in needed)
