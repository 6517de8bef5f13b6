"""The models that `dbt build` would skip, because a test above them now fails."""

from collections.abc import Sequence
from dataclasses import replace

from contract_court.blind_spots import BlindSpot, BlindSpotKind
from contract_court.project.graph import DataTest, Model
from contract_court.simulation.blind_models import unmeasured
from contract_court.simulation.data_tests import TestResult, result_of
from contract_court.simulation.deltas import Causes
from contract_court.simulation.model_lineage import ModelLineage
from contract_court.simulation.passes import Pass
from contract_court.simulation.results import Outcome, Status
from contract_court.sql.relations import Relation


def with_skipped(done: Pass) -> dict[str, Outcome]:
    """The pass's outcomes by model name, with each skipped model `broken`."""
    outcomes = {model.name: done.outcomes[model.name] for model in done.selection.reached}
    results = [
        (test, result_of(test, done), why) for test in done.selection.tests if (why := _causes(test, done))
    ]
    results = [each for each in results if each[1] in ("failed", "unrunnable")]
    above: dict[Relation, set[Relation]] = {}
    for model in done.selection.project.models.values() if results else ():
        above[model.relation] = set(model.inputs).union(*(above.get(r, ()) for r in model.inputs))
        # dbt makes a model wait for a test only if all that the test reads lies above the model.
        awaited = [each for each in results if above[model.relation] >= {*each[0].inputs}]
        if awaited and model.name in outcomes:
            outcomes[model.name] = _after_tests(outcomes[model.name], awaited)
    return outcomes


def _after_tests(outcome: Outcome, tests: Sequence[tuple[DataTest, TestResult, Causes]]) -> Outcome:
    causes = tuple(sorted(Causes().union(*(why for _, _, why in tests))))
    failed = tuple(test.name for test, result, _ in tests if result == "failed")
    if failed and outcome.status is not Status.BROKEN:
        reason = f"dbt build would skip it, because a test above it now fails: {', '.join(failed)}."
        return Outcome(Status.BROKEN, reason=reason, causes=causes, skipped_by=failed)
    if outcome.status is Status.UNCHANGED:
        return replace(unmeasured(*(_unrunnable(test) for test, _, _ in tests)), causes=causes)
    return outcome


def _unrunnable(test: DataTest) -> BlindSpot:
    reason = f"The dbt test {test.name} reads what changes and can't run here. dbt skips models if it fails."
    return BlindSpot(BlindSpotKind.UNRUNNABLE_MODEL, test.name, reason, "Check that it still passes.")


def _causes(test: DataTest, done: Pass) -> Causes:
    """The effects that reach what the test reads."""
    deltas = {relation: done.state(relation).delta for relation in test.inputs}
    if not any(deltas.values()):
        return Causes()
    as_model = Model(test.id, test.name, Relation("", "", test.id), test.sql, test.inputs)
    lineage = ModelLineage.of(as_model, done.runner.dialect, done.baseline.schemas(test.inputs))
    return Causes().union(*(lineage.reaching(relation, delta) for relation, delta in deltas.items() if delta))
