"""One run of a snapshot: close the versions that changed or went, and add the new ones."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from contract_court.project.steps import SnapshotStep
from contract_court.simulation.next_run.statements import BATCH, STORED, Statements, checked, names, timestamp
from contract_court.sql.relations import Relation, Table

_STAMP, _VERSION, _CLOSED = "dbt_new_stamp", "dbt_new_version", "dbt_closed_at"


def run_snapshot(
    sql: Statements, step: SnapshotStep, stored: Table, inputs: Mapping[Relation, Table], now: datetime
) -> Table:
    """The stored table as the run leaves it. Raises StepFailedError where dbt would fail."""
    batch = checked(sql.runner.build(step.sql, inputs))
    sql.require_known_conversions(stored, batch)
    clock, column = timestamp(now), step.column
    stamp = step.updated_at or clock
    keys = [f"dbt_unique_key_{number}" for number in range(len(step.keys))]
    keyed = ", ".join(f"{key} as {name}" for key, name in zip(step.keys, keys, strict=True))
    on = " and ".join(f"{STORED}.{key} = {BATCH}.{key}" for key in keys)
    current = f"(select *, {keyed} from {sql.stored} where {_is_current(step)}) as {STORED}"
    today = (
        f"(select *, {keyed}, {stamp} as {_STAMP}, {_version(sql, [*step.keys, stamp])} as {_VERSION} "
        f"from {sql.batch}) as {BATCH}"
    )
    changed, is_gone = _has_changed(sql, step, stored, batch), f"{BATCH}.{keys[0]} is null"
    records_deletes = step.hard_deletes == "new_record"
    if records_deletes:
        was_deleted = f"{STORED}.{column('dbt_is_deleted')} = 'True'"
        changed, is_gone = f"({changed} or {was_deleted})", f"{is_gone} and not {was_deleted}"

    def rows(values: str, version: str, since: str, deleted: bool, source: str) -> str:
        until = f"coalesce(nullif({since}, {since}), {step.valid_to_current or 'null'})"
        kept = {
            "dbt_scd_id": version,
            "dbt_updated_at": since,
            "dbt_valid_from": since,
            "dbt_valid_to": until,
        }
        kept |= {"dbt_is_deleted": f"'{deleted}'"} if records_deletes else {}
        bookkeeping = ", ".join(f"{value} as {column(name)}" for name, value in kept.items())
        return f"select {values}, {bookkeeping} from {source}"

    new_or_changed = f"{today} left join {current} on {on} where {STORED}.{keys[0]} is null or {changed}"
    added = rows(sql.listed(names(batch), BATCH), _VERSION, _STAMP, False, new_or_changed)
    version = f"{STORED}.{column('dbt_scd_id')}"
    updated = f"{current} join {today} on {on} where {changed}"
    closings = f"select {version} as {_VERSION}, {_STAMP} as {_CLOSED} from {updated}"
    if step.hard_deletes != "ignore":
        gone = f"{current} left join {today} on {on} where {is_gone}"
        closings += f" union all select {version}, {clock} from {gone}"
        if records_deletes:
            # One union, as in dbt, which fails where a stored type and a new one have none in common.
            last = ", ".join(
                sql.name(name, STORED if stored.column(name) else BATCH) for name in names(batch)
            )
            added += f" union all {rows(last, _version(sql, [version, clock]), clock, True, gone)}"

    result = sql.add_columns(_closed(sql, step, stored, sql.query(closings, stored, batch)), batch)
    return sql.insert(result, sql.query(added, stored, batch))


def _is_current(step: SnapshotStep) -> str:
    until = step.column("dbt_valid_to")
    return f"({until} is null or {until} = {step.valid_to_current or 'null'})"


def _version(sql: Statements, parts: Iterable[str]) -> str:
    text = "string" if sql.stored.startswith("`") else "varchar"
    return "md5({})".format(" || '|' || ".join(f"coalesce(cast({part} as {text}), '')" for part in parts))


def _has_changed(sql: Statements, step: SnapshotStep, stored: Table, batch: Table) -> str:
    if step.check is None:
        return f"{STORED}.{step.column('dbt_valid_from')} < {BATCH}.{_STAMP}"
    if step.check:
        batch = sql.query(f"select {', '.join(step.check)} from {sql.stored} where 1 = 0", batch)
    if not all(map(stored.column, names(batch))):
        return "1 = 1"  # dbt takes every row to have changed when it checks a new column.
    pairs = ((sql.name(name, STORED), sql.name(name, BATCH)) for name in names(batch))
    return "({})".format(" or ".join(f"{old} is distinct from {new}" for old, new in pairs))


def _closed(sql: Statements, step: SnapshotStep, stored: Table, closings: Table) -> Table:
    """The stored rows, with the end of its validity on each version that `closings` names."""
    if not closings.rows:
        return stored
    until = step.column("dbt_valid_to")
    values = {name: sql.name(name, STORED) for name in names(stored)}
    values |= {name: f"coalesce({_CLOSED}, {until})" for name in values if name.lower() == until.lower()}
    ends = f"select {_VERSION}, min({_CLOSED}) as {_CLOSED} from {sql.batch} group by {_VERSION}"
    closed = sql.query(
        f"select {sql.selected(values)} from {sql.stored} as {STORED} left join ({ends}) as {BATCH} "
        f"on {step.column('dbt_scd_id')} = {_VERSION} and {_is_current(step)}",
        stored,
        closings,
    )
    return sql.assign(closed, stored)
