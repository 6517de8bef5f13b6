"""The project's own dbt tests, run on a pass."""

from collections.abc import Mapping
from typing import Literal

from contract_court.engines.protocol import Failure
from contract_court.project.graph import DataTest
from contract_court.simulation.passes import Pass
from contract_court.simulation.results import TestRun
from contract_court.sql.relations import Relation, Table

_Result = Literal["passed", "failed", "already failing", "blocked"]


def run_tests(done: Pass) -> TestRun:
    runner, selection, baseline = done.runner, done.selection, done.baseline

    def fails(test: DataTest, tables: Mapping[Relation, Table | Failure | None]) -> bool | None:
        ready = {relation: table for relation, table in tables.items() if isinstance(table, Table)}
        if len(ready) < len(tables):
            return None
        found = runner.build(test.sql, ready)
        if isinstance(found, Failure):
            return True if found.kind == "error" else None
        return found.rows > 0

    def judge(test: DataTest) -> _Result:
        inputs = {relation: done.state(relation) for relation in test.inputs}
        if any(each.reach.rows or each.reach.values for state in inputs.values() for each in state.blind):
            return "blocked"
        failing = fails(test, {relation: state.table for relation, state in inputs.items()})
        if failing and any(state.renames for state in inputs.values()):
            # The reviewer who follows a rename follows it in the tests too.
            failing = fails(
                test, {relation: done.under_old_names(state) for relation, state in inputs.items()}
            )
        if not failing:
            return "blocked" if failing is None else "passed"
        return (
            "already failing" if fails(test, {r: baseline.tables.get(r) for r in test.inputs}) else "failed"
        )

    results = list(runner.map(judge, selection.tests))

    def named(wanted: _Result) -> tuple[str, ...]:
        return tuple(
            test.name for test, result in zip(selection.tests, results, strict=True) if result == wanted
        )

    total = len(selection.project.tests) + selection.project.uncompiled_tests
    return TestRun(total, len(named("passed")), named("failed"), named("already failing"), named("blocked"))
