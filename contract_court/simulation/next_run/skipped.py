"""The models that `dbt build` would skip, because a test above them now fails."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter

from contract_court.blind_spots import BlindSpot, BlindSpotKind
from contract_court.project.graph import EVERY_COLUMN, DataTest, UnrunTest
from contract_court.simulation.blind_models import unmeasured
from contract_court.simulation.data_tests import hiding, lineage_of, result_of
from contract_court.simulation.deltas import BlindReach, Causes, Delta
from contract_court.simulation.passes import Pass
from contract_court.simulation.results import Outcome, Status


@dataclass(frozen=True)
class _Obstacle:
    """A test that now fails or, with `blind_spots`, that may."""

    name: str
    parents: tuple[str, ...]
    causes: Causes
    blind_spots: tuple[BlindSpot, ...] = ()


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
        if hidden := hiding(test, done):
            yield _hidden(test, hidden)
        elif (causes := _causes(test, done)) and (result := result_of(test, done)) in (
            "failed",
            "unrunnable",
        ):
            yield _Obstacle(
                test.name, test.parents, causes, () if result == "failed" else (_unrun(test.name),)
            )
    for unrun in done.selection.project.unrun_tests:
        states = [done.state(relation) for relation in unrun.inputs]
        if causes := Causes().union(*(_named(unrun, state.delta) for state in states)):
            yield _Obstacle(unrun.name, unrun.parents, causes, (_unrun(unrun.name),))
        elif hidden := [
            *done.behind_functions(unrun.text),
            *(each for state in states for each in state.blind if _named(unrun, each.reach)),
        ]:
            yield _hidden(unrun, hidden)


def _hidden(test: DataTest | UnrunTest, blind: Sequence[BlindReach]) -> _Obstacle:
    causes = Causes().union(*(each.reach.causes for each in blind))
    return _Obstacle(test.name, test.parents, causes, tuple(each.blind_spot for each in blind))


def _after_tests(outcome: Outcome, tests: Sequence[_Obstacle]) -> Outcome:
    causes = tuple(sorted(Causes().union(*(test.causes for test in tests))))
    failed = tuple(test.name for test in tests if not test.blind_spots)
    if failed and outcome.status is not Status.BROKEN:
        reason = f"dbt build would skip it, because a test above it now fails: {', '.join(failed)}."
        return Outcome(Status.BROKEN, reason=reason, causes=causes, skipped_by=failed)
    if outcome.status is Status.UNCHANGED:
        return replace(unmeasured(*(spot for test in tests for spot in test.blind_spots)), causes=causes)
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
    lineage = lineage_of(test, done)
    return Causes().union(*(lineage.reaching(relation, delta) for relation, delta in deltas.items() if delta))
