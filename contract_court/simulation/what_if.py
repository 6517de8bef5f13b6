"""What the reports would do once rows take a value that an enum or a CHECK list newly allows."""

from collections.abc import Iterator
from dataclasses import replace

from contract_court.migrations.change import Widening
from contract_court.simulation.applied_change import AppliedChange
from contract_court.simulation.baseline import BaselineTables
from contract_court.simulation.deltas import TableState
from contract_court.simulation.passes import Pass, run_pass
from contract_court.simulation.query_runner import QueryRunner
from contract_court.simulation.results import Status, WhatIf
from contract_court.sql.relations import Column, Relation, Table, literal, quote

_MOST_VALUES = 5


def what_ifs(
    runner: QueryRunner, applied: AppliedChange, baseline: BaselineTables, share: float
) -> Iterator[WhatIf]:
    for widening in applied.script.widenings:
        table = applied.after.get(widening.table)
        column = table.column(widening.column) if table else None
        if table is None or column is None or not table.rows:
            continue
        for value in _new_values(runner, table, column, widening)[:_MOST_VALUES]:
            moved = _with_value(runner, table, column, value, share)
            if moved:
                subject = f"{widening.table}.{column.name}"
                done = _pass_over(runner, applied, baseline, widening.table, column, moved)
                reports = (model.name for model in applied.selection.reached if model.is_report)
                hit = {
                    name: done.outcomes[name]
                    for name in reports
                    if done.outcomes[name].status != Status.UNCHANGED
                }
                yield WhatIf(subject, value, share, _rows_with(runner, moved, column, value), hit)


def _rows_with(runner: QueryRunner, table: Table, column: Column, value: str) -> int:
    text = f"CAST({quote(column.name)} AS VARCHAR)"
    found = runner.derive(
        lambda name: f"SELECT 1 AS found FROM {name} WHERE {text} = {literal(value)}", table
    )
    return found.rows if isinstance(found, Table) else 0


def _new_values(runner: QueryRunner, table: Table, column: Column, widening: Widening) -> list[str]:
    return [
        value
        for value in widening.values
        if widening.complete or not _rows_with(runner, table, column, value)
    ]


def _with_value(runner: QueryRunner, table: Table, column: Column, value: str, share: float) -> Table | None:
    """The table with evenly spaced rows set to the value."""
    place = quote("row in the what-if")
    chosen = f"ceil({place} * {share!r}) > ceil(({place} - 1) * {share!r})"
    # An enum that the migration widened only in production can't hold the value here.
    type_ = "VARCHAR" if column.type.startswith("ENUM") and literal(value) not in column.type else column.type
    as_text = f"CASE WHEN {chosen} THEN {literal(value)} ELSE CAST({quote(column.name)} AS VARCHAR) END"
    swapped = f"CAST({as_text} AS {type_})"
    listed = ", ".join(
        f"{swapped if c == column else quote(c.name)} AS {quote(c.name)}" for c in table.columns
    )
    moved = runner.derive(
        lambda name: (
            f"SELECT {listed} FROM (SELECT *, row_number() OVER () AS {place} FROM {name}) AS numbered"
        ),
        table,
    )
    return moved if isinstance(moved, Table) else None


def _pass_over(
    runner: QueryRunner,
    applied: AppliedChange,
    baseline: BaselineTables,
    relation: Relation,
    column: Column,
    table: Table,
) -> Pass:
    state = applied.migrated.states.get(relation, TableState(table))
    old_name = state.old_names.get(column.name, column.name)
    values = {**state.delta.values, old_name.lower(): frozenset({f"{relation}.{old_name}"})}
    state = replace(state, table=table, delta=replace(state.delta, values=values))
    migrated = replace(applied.migrated, states={**applied.migrated.states, relation: state})
    return run_pass(runner, applied.selection, baseline, migrated, patched=True)
