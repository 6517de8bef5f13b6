"""One incremental run of a model: select the new rows, bring the columns into line, and store them."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta

from contract_court.project.steps import IncrementalStep, Microbatch, Period
from contract_court.simulation.next_run.statements import (
    BATCH,
    STORED,
    Statements,
    checked,
    lacking,
    names,
    refused,
    timestamp,
    unsettled,
)
from contract_court.sql.dialects import traits
from contract_court.sql.relations import Relation, Table

_MATCHED = "dbt_matched"


def run_incremental(
    sql: Statements, step: IncrementalStep, stored: Table, inputs: Mapping[Relation, Table], now: datetime
) -> Table:
    """The stored table as the run leaves it. Raises StepFailedError where dbt would fail."""
    batches = step.microbatch
    if batches is None:
        return _store(sql, step, stored, _select(sql, step, stored, inputs))
    if not (batches.trims_batch or batches.filters.keys() <= inputs.keys()):
        raise unsettled("dbt cuts an ephemeral parent to each batch's period.", "Run again with --with-dbt.")
    for start, end in _periods(batches, now):

        def within(event_time: str, start: datetime = start, end: datetime = end) -> str:
            return f"{event_time} >= {timestamp(start)} and {event_time} < {timestamp(end)}"

        cut = {r: _where(sql, inputs[r], within(time)) for r, time in batches.filters.items() if r in inputs}
        batch = _select(sql, step, stored, {**inputs, **cut})
        if batches.replaces_period:
            stored = sql.delete(stored, " and ".join([within(batches.event_time), *_predicates(step)]))
        if batches.trims_batch:
            batch = _where(sql, batch, within(batches.event_time))
        stored = _store(sql, step, stored, batch)
    return stored


def _select(sql: Statements, step: IncrementalStep, stored: Table, inputs: Mapping[Relation, Table]) -> Table:
    return checked(sql.runner.build(step.sql, {**inputs, sql.relation: stored}))


def _where(sql: Statements, table: Table, condition: str) -> Table:
    return sql.query(f"select * from {sql.stored} where {condition}", table)


def _store(sql: Statements, step: IncrementalStep, stored: Table, batch: Table) -> Table:
    sql.require_known_conversions(stored, batch)
    stored = _on_schema_change(sql, step, stored, batch)
    if step.strategy == "merge" and step.keys:
        return _merge(sql, step, stored, batch)
    if step.strategy == "insert_overwrite" or (step.strategy == "delete+insert" and step.keys):
        stored = _delete_matching(sql, step, stored, batch)
    return sql.insert(stored, batch)


def _on_schema_change(sql: Statements, step: IncrementalStep, stored: Table, batch: Table) -> Table:
    gone, retypes, dialect = lacking(stored, batch), sql.type_changes(stored, batch), sql.runner.dialect
    if step.on_schema_change == "fail" and (
        differing := [*gone, *lacking(batch, stored), *retypes] or sql.finer_type_changes(stored, batch)
    ):
        raise refused(f"on_schema_change is fail, and its stored table differs in {', '.join(differing)}.")
    if gone and not _does_without(step, gone, dialect):
        raise refused(f"Its stored table has {', '.join(gone)}, which the model no longer selects.")
    if step.on_schema_change == "append_new_columns":
        return sql.add_columns(stored, batch)
    if step.on_schema_change == "sync_all_columns":
        for name, types in () if traits(dialect).retypes_freely else retypes.items():
            raise sql.unsettled_retype(name, *types)
        widened = sql.add_columns(stored, batch)
        return sql.assign(sql.keep_columns(widened, [n for n in names(widened) if n not in gone]), batch)
    return stored


def _does_without(step: IncrementalStep, gone: list[str], dialect: str) -> bool:
    """Whether the run gets by when the model no longer selects these stored columns."""
    if dialect == "spark":
        return False  # dbt-spark drops no column, and inserts every stored one.
    if step.on_schema_change in ("append_new_columns", "sync_all_columns"):
        return True
    # dbt-duckdb merges by name. Other inserts name every stored column.
    return step.strategy == "merge" and dialect == "duckdb" and not _names_columns(step, gone)


def _names_columns(step: IncrementalStep, columns: list[str]) -> bool:
    return bool(step.update_columns or step.exclude_columns) and any(_updates(step, name) for name in columns)


def _updates(step: IncrementalStep, column: str) -> bool:
    only, but = (
        {n.strip('"`').lower() for n in each} for each in (step.update_columns, step.exclude_columns)
    )
    return column.lower() in only if only else column.lower() not in but


def _predicates(step: IncrementalStep) -> list[str]:
    return [f"({re.sub('DBT_INCREMENTAL_TARGET', STORED, each, flags=re.I)})" for each in step.predicates]


def _delete_matching(sql: Statements, step: IncrementalStep, stored: Table, batch: Table) -> Table:
    """The stored rows less those with a key or a partition that the batch has too."""
    if not step.keys:
        return sql.delete(stored, "1 = 1")
    keys = {f"dbt_key_{number}": key for number, key in enumerate(step.keys)}
    overwrites = step.strategy == "insert_overwrite"
    equal = "({0} = ({1}) or ({0} is null and ({1}) is null))" if overwrites else "{0} = ({1})"
    tests = [equal.format(f"{BATCH}.{sql.name(name)}", key) for name, key in keys.items()]
    found = f"select 1 from (select {sql.selected(keys)} from {sql.batch}) as {BATCH}"
    condition = " and ".join([*tests, *(() if overwrites else _predicates(step))])
    return sql.query(
        f"select * from {sql.stored} as {STORED} where not exists ({found} where {condition})", stored, batch
    )


def _merge(sql: Statements, step: IncrementalStep, stored: Table, batch: Table) -> Table:
    on = " and ".join([*(f"{BATCH}.{key} = {STORED}.{key}" for key in step.keys), *_predicates(step)])
    matching = f"select 1 from {sql.stored} as {STORED} where {on}"
    new = sql.query(f"select * from {sql.batch} as {BATCH} where not exists ({matching})", stored, batch)
    if absent := [name for name in step.update_columns if not batch.column(name.strip('"`'))]:
        raise refused(f"merge_update_columns names {', '.join(absent)}, which the model doesn't select.")
    values = {name: sql.name(name, STORED) for name in names(stored)}
    for name in values:
        if (theirs := batch.column(name)) and _updates(step, name):
            new_value = sql.name(theirs.name, BATCH)
            values[name] = f"case when {BATCH}.{_MATCHED} = 1 then {new_value} else {values[name]} end"
    updated = sql.query(
        f"select {sql.selected(values)} from {sql.stored} as {STORED} "
        f"left join (select *, 1 as {_MATCHED} from {sql.batch}) as {BATCH} on {on}",
        stored,
        sql.fitted(batch, stored),
    )
    if updated.rows > stored.rows:
        # DuckDB takes one of them, and doesn't say which. The other warehouses refuse.
        message = "Several of its new rows have the key of one stored row, so the merge has no one result."
        if sql.runner.dialect == "duckdb":
            raise unsettled(message, "Select one row for each unique_key.")
        raise refused(message)
    return sql.insert(updated, new)


def _periods(batches: Microbatch, now: datetime) -> Iterator[tuple[datetime, datetime]]:
    for back in range(batches.lookback, -1, -1):
        yield _start(now, batches.period, -back), _start(now, batches.period, 1 - back)


def _start(now: datetime, period: Period, offset: int) -> datetime:
    """The start of the period that lies `offset` periods from the current one."""
    hour = now.replace(minute=0, second=0, microsecond=0)
    if period == "hour":
        return hour + timedelta(hours=offset)
    if period == "day":
        return hour.replace(hour=0) + timedelta(days=offset)
    months = now.year * 12 + (now.month - 1 + offset if period == "month" else 12 * offset)
    return hour.replace(year=months // 12, month=months % 12 + 1, day=1, hour=0)
