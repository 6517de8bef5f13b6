"""The project's own dbt tests, run on a pass."""

from collections.abc import Mapping
from typing import Literal

from contract_court.engines.protocol import Failure
from contract_court.project.graph import DataTest
from contract_court.simulation.deltas import BlindReach
from contract_court.simulation.function_calls import as_model
from contract_court.simulation.model_lineage import ModelLineage
from contract_court.simulation.passes import Pass
from contract_court.simulation.results import TestRun
from contract_court.sql.relations import Relation, Table

TestResult = Literal["passed", "failed", "already failing", "blocked", "unrunnable"]


def run_tests(done: Pass) -> TestRun:
    tests, project = done.selection.tests, done.selection.project
    results = list(done.runner.map(lambda test: result_of(test, done), tests))

    def named(*wanted: TestResult) -> tuple[str, ...]:
        return tuple(test.name for test, result in zip(tests, results, strict=True) if result in wanted)

    total = len(project.tests) + project.uncompiled_tests
    blocked = named("blocked", "unrunnable")
    return TestRun(total, len(named("passed")), named("failed"), named("already failing"), blocked)


def lineage_of(test: DataTest, done: Pass) -> ModelLineage:
    return ModelLineage.of(as_model(test), done.runner.dialect, done.baseline.schemas(test.inputs))


def hiding(test: DataTest, done: Pass) -> list[BlindReach]:
    """The blind spots that hide rows or values which the test reads, or a function that it calls."""
    return done.behind_functions(test.sql) + [
        each
        for relation in test.inputs
        for each in done.state(relation).blind
        if (each.reach.rows or each.reach.values) and lineage_of(test, done).reaching(relation, each.reach)
    ]


def result_of(test: DataTest, done: Pass) -> TestResult:
    """A test is blocked when a table that it reads failed to build, or a blind spot hides what it reads."""
    inputs = {relation: done.state(relation) for relation in test.inputs}
    if hiding(test, done):
        return "blocked"
    result = _run(test, done, {relation: state.table for relation, state in inputs.items()})
    if result in ("failed", "error") and any(state.renames for state in inputs.values()):
        # The reviewer who follows a rename follows it in the tests too.
        result = _run(
            test, done, {relation: done.under_old_names(state) for relation, state in inputs.items()}
        )
    if result != "error" and result != "failed":
        return result
    today = _run(test, done, {r: done.baseline.tables.get(r) for r in inputs})
    if today == "failed":
        return "already failing"
    # An error on both sides may be the sandbox's own, and says nothing of the rows.
    return "unrunnable" if today == result == "error" else "failed"


def _run(
    test: DataTest, done: Pass, tables: Mapping[Relation, Table | Failure | None]
) -> TestResult | Literal["error"]:
    ready = {relation: table for relation, table in tables.items() if isinstance(table, Table)}
    if len(ready) < len(tables):
        return "blocked"
    found = done.runner.build(test.sql, ready)
    if isinstance(found, Failure):
        return "error" if found.kind == "error" else "unrunnable"
    return "failed" if found.rows else "passed"
