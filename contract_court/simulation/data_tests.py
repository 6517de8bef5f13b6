"""The project's own dbt tests, run on a pass."""

from collections.abc import Mapping
from typing import Literal

from contract_court.engines.protocol import Failure
from contract_court.project.graph import DataTest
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


def result_of(test: DataTest, done: Pass) -> TestResult:
    """A test is blocked when a table that it reads failed to build, or lies behind a blind spot."""
    inputs = {relation: done.state(relation) for relation in test.inputs}
    if any(each.reach.rows or each.reach.values for state in inputs.values() for each in state.blind):
        return "blocked"
    result = _run(test, done, {relation: state.table for relation, state in inputs.items()})
    if result == "failed" and any(state.renames for state in inputs.values()):
        # The reviewer who follows a rename follows it in the tests too.
        result = _run(
            test, done, {relation: done.under_old_names(state) for relation, state in inputs.items()}
        )
    if result == "failed" and _run(test, done, {r: done.baseline.tables.get(r) for r in inputs}) == "failed":
        return "already failing"
    return result


def _run(test: DataTest, done: Pass, tables: Mapping[Relation, Table | Failure | None]) -> TestResult:
    ready = {relation: table for relation, table in tables.items() if isinstance(table, Table)}
    if len(ready) < len(tables):
        return "blocked"
    found = done.runner.build(test.sql, ready)
    if isinstance(found, Failure):
        return "failed" if found.kind == "error" else "unrunnable"
    return "failed" if found.rows else "passed"
