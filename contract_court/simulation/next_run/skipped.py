"""The models that `dbt build` would skip, because a test above them now fails."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter

from contract_court.blind_spots import BlindSpot, BlindSpotKind
from contract_court.project.graph import EVERY_COLUMN, DataTest, Model, UnrunTest
from contract_court.simulation.blind_models import unmeasured
from contract_court.simulation.data_tests import result_of
from contract_court.simulation.deltas import Causes, Delta
from contract_court.simulation.model_lineage import ModelLineage
from contract_court.simulation.passes import Pass
from contract_court.simulation.results import Outcome, Status
from contract_court.sql.relations import Relation


@dataclass(frozen=True)
class _Obstacle:
    """A test that now fails, or that reads what changes and can't run here."""

    name: str
    parents: tuple[str, ...]
    causes: Causes
    fails: bool


def with_skipped(done: Pass) -> dict[str, Outcome]:
    """The pass's outcomes by model name, with each skipped model `broken`."""
    outcomes = {model.name: done.outcomes[model.name] for model in done.selection.reached}
    tests = list(_obstacles(done))
    if not tests:
        return outcomes
    models = done.selection.project.models
    tested = {parent for test in tests for parent in test.parents}
    above: dict[str, set[str]] = {}
    for id_ in TopologicalSorter({id_: model.parents for id_, model in models.items()}).static_order():
        if (model := models.get(id_)) is None:
            continue
        above[id_] = tested.intersection(model.parents).union(*(above.get(p, ()) for p in model.parents))
        # dbt makes a model wait for a test only if all of the test's parents lie above the model.
        awaited = [test for test in tests if test.parents and above[id_].issuperset(test.parents)]
        if awaited and model.name in outcomes and not model.is_outside_reader:
            outcomes[model.name] = _after_tests(outcomes[model.name], awaited)
    return outcomes


def _obstacles(done: Pass) -> Iterator[_Obstacle]:
    for test in done.selection.tests:
        if (causes := _causes(test, done)) and (result := result_of(test, done)) in ("failed", "unrunnable"):
            yield _Obstacle(test.name, test.parents, causes, result == "failed")
    for unrun in done.selection.project.unrun_tests:
        if causes := Causes().union(*(_named(unrun, done.state(r).delta) for r in unrun.inputs)):
            yield _Obstacle(unrun.name, unrun.parents, causes, fails=False)


def _after_tests(outcome: Outcome, tests: Sequence[_Obstacle]) -> Outcome:
    causes = tuple(sorted(Causes().union(*(test.causes for test in tests))))
    failed = tuple(test.name for test in tests if test.fails)
    if failed and outcome.status is not Status.BROKEN:
        reason = f"dbt build would skip it, because a test above it now fails: {', '.join(failed)}."
        return Outcome(Status.BROKEN, reason=reason, causes=causes, skipped_by=failed)
    if outcome.status is Status.UNCHANGED:
        return replace(unmeasured(*(_unrun(test.name) for test in tests)), causes=causes)
    return outcome


def _unrun(test: str) -> BlindSpot:
    reason = f"The dbt test {test} reads what changes, and can't run here. If it fails, dbt skips models."
    remedy = "Run `dbt compile` if dbt's last command left tests out, or else check that it still passes."
    return BlindSpot(BlindSpotKind.UNRUN_TEST, test, reason, remedy)


def _named(test: UnrunTest, delta: Delta) -> Causes:
    """The effects that a test may see, going by the words in it."""
    if test.named_columns is None or EVERY_COLUMN in test.named_columns:
        return delta.causes
    return delta.rows | delta.causes_named(test.named_columns)


def _causes(test: DataTest, done: Pass) -> Causes:
    """The effects that reach what the test reads."""
    deltas = {relation: done.state(relation).delta for relation in test.inputs}
    if not any(deltas.values()):
        return Causes()
    as_model = Model(test.id, test.name, Relation("", "", test.id), test.sql, test.inputs)
    lineage = ModelLineage.of(as_model, done.runner.dialect, done.baseline.schemas(test.inputs))
    return Causes().union(*(lineage.reaching(relation, delta) for relation, delta in deltas.items() if delta))
