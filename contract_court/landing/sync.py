"""One landed table, as the loader's next sync leaves it with and without the migration.

Only what the migration did is carried over. The rows that it wrote are first brought up to date on both
sides, so a replica that lags shows no difference of its own.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from contract_court.engines.protocol import AssigningSandbox
from contract_court.landing.columns import LandedColumn, landed_columns, open_type, stored_columns
from contract_court.landing.dlt_schema import LoadSettings
from contract_court.landing.loaders import DeletionMark, Loader
from contract_court.landing.transfer import LandingError, Runner, derived, from_text, table_of
from contract_court.landing.written_rows import ColumnPair, TableChange, WrittenRows
from contract_court.sql.relations import Column, Table, literal, quote

# Our columns beside the landed ones. `place` is NULL for a row that has not landed yet.
_PLACE, _LIVING, _RECENT, _STAMP = (f"court_{name}" for name in ("place", "living", "recent", "stamp"))
_KIND, _NUMBER = "court_kind", "court_number"
_IS_NEW = f"{_PLACE} IS NULL"
_IS_WRITTEN = f"{_KIND} IN ('update', 'insert')"


@dataclass(frozen=True)
class Sync:
    """How a table is synced. The most recently synced `share` of its rows stands for those to come."""

    warehouse: Runner
    loader: Loader
    load: LoadSettings
    share: float
    instant: datetime


@dataclass(frozen=True)
class SyncedTable:
    """`before` is the landed table without the migration, and `after` with it.

    `stored` gives the warehouse's column for each of the application's, by its old name.
    """

    before: Table
    after: Table
    columns: Sequence[LandedColumn]
    stored: Mapping[str, Column]
    written: WrittenRows


def synced(sync: Sync, change: TableChange, written: WrittenRows, landed: Table) -> SyncedTable:
    """Raises LandingError."""
    pairs = change.pairs()
    stored = stored_columns(pairs, landed.columns, sync.loader)
    columns = landed_columns(pairs, landed.columns, sync.loader)
    if any(pair.number not in stored for pair in written.key):
        raise LandingError("its key is not in the warehouse")
    by_name = {pair.old.name: stored[pair.number] for pair in pairs if pair.old and pair.number in stored}
    is_reshaped = [(c.name, c.type) for c in columns] != [(c.name, c.type) for c in landed.columns]
    loses_values = any(c.is_emptied or (c.pair and c.pair.is_renamed) for c in columns)
    if not (written.rows or is_reshaped or loses_values):
        return SyncedTable(landed, landed, columns, by_name, written)
    query = _SyncQuery(sync, landed, stored, written, loses_values)
    return SyncedTable(*query.tables(pairs, columns), columns, by_name, written)


def without_recent_rows(sync: Sync, landed: Table) -> Table:
    """A table that is no longer synced, as if its latest rows had come after that."""
    listed = ", ".join(quote(column.name) for column in landed.columns)
    return derived(
        sync.warehouse,
        lambda name: f"SELECT {listed} FROM {name} WHERE NOT {_RECENT} ORDER BY {_PLACE}",
        _ranked(sync, landed, sync.share),
    )


def new_table(sync: Sync) -> Table:
    """What the loader starts from for a table that it has not seen: its own columns, and no rows."""
    loader = sync.loader
    types = (
        {loader.synced: "VARCHAR" if loader.synced.endswith("id") else "TIMESTAMPTZ"} if loader.synced else {}
    )
    types |= {mark.column: "BOOLEAN" for mark in loader.marks if mark.when == "true"}
    listed = ", ".join(f"CAST(NULL AS {type_}) AS {name}" for name, type_ in types.items())
    empty = derived(sync.warehouse, lambda: f"SELECT {listed or '1 AS nothing'} WHERE FALSE")
    return Table(empty.handle, empty.columns if types else (), 0)


def _ranked(sync: Sync, landed: Table, share: float) -> Table:
    """The table with each row's place, and whether it is living and recent."""
    synced_at = landed.column(sync.loader.synced)
    order = f"{quote(synced_at.name)} DESC NULLS LAST, " if synced_at else ""
    living = sync.loader.is_living(landed.columns)
    rank = f"row_number() OVER (PARTITION BY {_LIVING} ORDER BY {order}{_PLACE} DESC)"
    return derived(
        sync.warehouse,
        lambda name: (
            f"SELECT *, {_LIVING} AND {rank} - 1 < count(*) OVER (PARTITION BY {_LIVING}) * {share:.12f} "
            f"AS {_RECENT} FROM (SELECT *, row_number() OVER () AS {_PLACE}, {living} AS {_LIVING} "
            f"FROM {name}) AS numbered"
        ),
        landed,
    )


class _SyncQuery:
    """Joins the landed rows with the written ones, and selects both sides from that."""

    def __init__(
        self,
        sync: Sync,
        landed: Table,
        stored: Mapping[int, Column],
        written: WrittenRows,
        loses_values: bool,
    ) -> None:
        self._sync = sync
        self._landed = landed
        self._stored = stored
        self._written = written
        loader = sync.loader
        self._is_synced_again = _IS_WRITTEN
        if not loader.keeps_columns:
            self._is_synced_again = "TRUE"
        elif loses_values:
            self._is_synced_again += f" OR {_RECENT}"
        # Where the migration wrote every row, the others were deleted since the last sync.
        is_known = written.is_all and (loader.sees_deletes or sync.load.reloads)
        self._was_deleted = f"{_LIVING} AND {_KIND} IS NULL" if is_known else "FALSE"
        self._marks = {
            column.name: mark
            for mark, column in loader.marks_in(landed.columns)
            if written.key and (not mark.optional or self._is_in_use(mark, column))
        }

    def _is_in_use(self, mark: DeletionMark, column: Column) -> bool:
        marked = f"NOT ({mark.is_living(column)})"
        runner = self._sync.warehouse
        return bool(
            derived(runner, lambda t: f"SELECT 1 AS found FROM {t} WHERE {marked}", self._landed).rows
        )

    def tables(self, pairs: Sequence[ColumnPair], columns: Sequence[LandedColumn]) -> tuple[Table, Table]:
        joined = self._joined()
        by_column: dict[Column | None, ColumnPair] = {
            self._stored[pair.number]: pair for pair in pairs if pair.number in self._stored
        }
        before = {c.name: self._before(c, by_column.get(c), self._was_deleted) for c in self._landed.columns}
        is_deleted = f"({self._was_deleted}) OR {_KIND} = 'delete'"
        after = {c.name: self._after(c, by_column.get(c.stored), is_deleted) for c in columns}
        if not self._written.key and self._written.rows:
            was_gone, is_gone = _LIVING, f"{_LIVING} OR {_KIND} = 'delete'"
        else:
            was_gone, is_gone = ("FALSE", "FALSE") if self._marks else (self._was_deleted, is_deleted)
        return (
            self._select(joined, before, f"({was_gone}) OR {_KIND} = 'insert'") if before else self._landed,
            self._select(joined, after, is_gone),
        )

    def _joined(self) -> Table:
        sync, written = self._sync, self._written
        names = [f"court_{name}" for name in ("number", *(written.names or ["kind"]))]
        rows = table_of(sync.warehouse, names, written.rows)
        matches = [
            f"CASE WHEN {_LIVING} THEN {self._typed(column)} END = CASE WHEN {_KIND} <> "
            f"'insert' THEN {from_text(f'court_o{number}', open_type(column.type))} END"
            for number, column in ((pair.number, self._stored[pair.number]) for pair in written.key)
        ]
        on = " AND ".join(matches) or f"{_PLACE} = -CAST({_NUMBER} AS BIGINT)"
        return derived(
            sync.warehouse,
            lambda landed, changes: (
                f"SELECT *, {self._stamp()} AS {_STAMP} FROM {landed} AS l FULL JOIN {changes} AS w ON {on}"
            ),
            _ranked(sync, self._landed, 1 if sync.load.reloads else sync.share),
            rows,
        )

    def _stamp(self) -> str:
        """When the sync takes place. A load id must be one that the loader's own table of loads has."""
        column = self._landed.column(self._sync.loader.synced)
        if column is None:
            return "0"
        latest = f"max({quote(column.name)}) OVER ()"
        if not column.type.startswith("TIMESTAMP"):
            return latest
        return f"coalesce({latest} + INTERVAL '1' SECOND, {self._now(column)})"

    def _now(self, column: Column) -> str:
        return f"CAST({literal(self._sync.instant.isoformat(' '))} AS {column.type})"

    def _select(self, joined: Table, values: Mapping[str, str], is_gone: str) -> Table:
        listed = ", ".join(f"{value} AS {quote(name)}" for name, value in values.items())
        runner = self._sync.warehouse
        table = derived(
            runner,
            lambda name: (
                f"SELECT {listed} FROM {name} WHERE NOT coalesce({is_gone}, FALSE) "
                f"ORDER BY {_PLACE} NULLS LAST, CAST({_NUMBER} AS BIGINT)"
            ),
            joined,
        )
        if not isinstance(runner.sandbox, AssigningSandbox):
            return table
        # The engine has types that DuckDB's names don't tell apart. A column gets its own back if it can.
        same = [c for c in self._landed.columns if (now := table.column(c.name)) and now.type == c.type]
        if not same:
            return table
        names = ", ".join(quote(column.name) for column in same)
        model = derived(runner, lambda name: f"SELECT {names} FROM {name} WHERE FALSE", self._landed)
        assigned = runner.sandbox.assign(table, model)
        return assigned if isinstance(assigned, Table) else table

    def _typed(self, column: Column, type_: str = "") -> str:
        """The landed value in a type that a cast from text gives too."""
        type_ = open_type(type_ or column.type)
        is_plain = type_ == column.type and type_ != "JSON"
        return quote(column.name) if is_plain else f"CAST({quote(column.name)} AS {type_})"

    def _before(self, column: Column, pair: ColumnPair | None, is_deleted: str, type_: str = "") -> str:
        """The column without the migration, once the written rows have caught up."""
        type_ = open_type(type_ or column.type)
        if self._sync.loader.owns(column.name):
            return self._own(column, is_deleted)
        if pair is None or not self._written.rows:
            return quote(column.name) if type_ == open_type(column.type) else self._typed(column, type_)
        is_stale = f"{_KIND} IS NOT NULL" if pair.number in self._written.involved else _IS_NEW
        value = from_text(f"court_o{pair.number}", type_)
        return f"CASE WHEN {is_stale} THEN {value} ELSE {self._typed(column, type_)} END"

    def _after(self, column: LandedColumn, former: ColumnPair | None, is_deleted: str) -> str:
        """`former` is the application's column that has filled it so far."""
        type_, pair = open_type(column.type), column.pair
        nothing = f"CAST(NULL AS {type_})"
        kept = self._before(column.stored, former, is_deleted, type_) if column.stored else nothing
        if column.is_emptied:
            return f"CASE WHEN {self._is_synced_again} THEN NULL ELSE {kept} END"
        if pair is None:
            return kept
        cases = []
        if self._written.rows and pair.number in self._written.involved:
            cases.append(f"WHEN {_IS_WRITTEN} THEN {from_text(f'court_n{pair.number}', type_)}")
        if pair is not former and (source := self._stored.get(pair.number)):
            cases.append(f"WHEN {self._is_synced_again} THEN {self._before(source, pair, is_deleted, type_)}")
        elif pair is not former and former:
            cases.append(f"WHEN {self._is_synced_again} THEN {nothing}")
        return f"CASE {' '.join(cases)} ELSE {kept} END" if cases else kept

    def _own(self, column: Column, is_deleted: str) -> str:
        """Both sides get the same stamps and ids, so that only the application's values tell them apart."""
        loader, name = self._sync.loader, quote(column.name)
        mark = next((each for each in loader.marks if each.column == column.name.lower()), None)
        if mark:
            living, deleted = {"true": ("FALSE", "TRUE"), "false": ("TRUE", "FALSE")}.get(
                mark.when, ("NULL", self._now(column))
            )
            marking = f"WHEN {is_deleted} THEN {deleted} " if column.name in self._marks else ""
            return f"CASE {marking}WHEN {_IS_NEW} THEN {living} ELSE {name} END"
        if column.name.lower() == loader.synced:
            is_synced = f"{_KIND} IS NOT NULL OR {self._is_synced_again}"
            return f"CASE WHEN {is_synced} THEN {_STAMP} ELSE {name} END"
        if column.name.lower() in loader.row_ids and column.type == "VARCHAR":
            return f"CASE WHEN {_IS_NEW} THEN 'row-' || {_NUMBER} ELSE {name} END"
        return name
