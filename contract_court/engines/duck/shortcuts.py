"""What spares large tables a copy or a comparison: views for cheap queries, and columns known to be equal."""

from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING

import duckdb

from contract_court.engines.comparison import ColumnSummary
from contract_court.engines.duck.database import Database
from contract_court.engines.pairing import Pair
from contract_court.sql.relations import Column, Relation, Table, quote

if TYPE_CHECKING:
    from contract_court.engines.duck.rowwise import RowWise

# Below this many rows, storing a result costs less than reading its SQL.
LEAST_ROWS = 30_000
# Each reader of a view repeats the work of all the views beneath it.
_MOST_NESTED = 4


class Shortcuts:
    """`summaries` and `factors` hold what diffs have found out, under keys made of the columns' tokens."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._tokens: dict[str, dict[str, str]] = {}
        self._depths: dict[str, int] = {}
        # How many rows pass these filters, of how many.
        self._lengths: dict[tuple[tuple[str, ...], int], int] = {}
        self.summaries: dict[Hashable, ColumnSummary] = {}
        self.factors: dict[Hashable, tuple[float, bool] | None] = {}

    def view(self, sql: str, inputs: Mapping[Relation, Table]) -> Table | None:
        """The query's result without a copy of it; None if it has to be stored, or fails."""
        if len(inputs) != 1:
            return None
        ((relation, table),) = inputs.items()
        tokens, depth = self._tokens_of(table), self._depths.get(table.handle, 0) + 1
        if table.rows < LEAST_ROWS or depth > _MOST_NESTED or len(tokens) < len(table.columns):
            return None
        from contract_court.engines.duck.rowwise import row_wise

        query = row_wise(sql, relation, table.handle, tokens)
        if query is None:
            return None
        database, handle = self._database, self._database.new_handle()
        try:
            # OFFSET keeps a reader's filters out, or they could fail on rows that this query leaves out.
            database.run(database.parse(f"CREATE VIEW {handle} AS FROM (\n{query.sql}\n) OFFSET 0"))
            rows = self._count(handle, query, table)
            view = database.table(handle, rows, collated=False)
        except duckdb.InterruptException:
            raise
        except duckdb.Error:
            return None
        self._tokens[handle], self._depths[handle] = dict(query.tokens), depth
        return view

    def _count(self, handle: str, query: "RowWise", source: Table) -> int:
        """The view's rows. Every value is computed once now, so that an error is not a reader's."""
        rows = self._lengths.get((query.filters, source.rows)) if query.filters else source.rows
        if rows is None or query.computed:
            counts = ", ".join(["count(*)", *(f"max(hash({quote(name)}))" for name in query.computed)])
            rows = self._database.run(f"SELECT {counts} FROM {handle}")[0][0]
            self._lengths[query.filters, source.rows] = rows
        return rows

    def token(self, table: Table, column: Column) -> Hashable:
        """Columns with one token hold the same values, of one type, in the same order."""
        tokens = self._tokens_of(table)
        if len(tokens) < len(table.columns):
            return table.handle, column
        # A constant's token says nothing of its length.
        return tokens[column.name.lower()], table.rows, column.type

    def is_view(self, table: Table) -> bool:
        return table.handle in self._depths

    def unknown(self, before: Table, after: Table, pairs: Iterable[Pair]) -> list[Pair]:
        """The columns in which two tables of one length are not yet known to agree, row by row."""
        old, new = self._tokens_of(before), self._tokens_of(after)
        return [pair for pair in pairs if old[pair.before.name.lower()] != new[pair.after.name.lower()]]

    def learn(self, before: Table, after: Table, equal: Iterable[Pair]) -> None:
        """Keep that a comparison found these columns equal, row by row."""
        old, new = self._tokens_of(before), self._tokens_of(after)
        new.update(
            (pair.after.name.lower(), old[pair.before.name.lower()])
            for pair in equal
            if pair.before.declared_type == pair.after.declared_type
        )

    def _tokens_of(self, table: Table) -> dict[str, str]:
        if table.handle not in self._tokens:
            own = {c.name.lower(): f"{table.handle}.{place}" for place, c in enumerate(table.columns)}
            self._tokens.setdefault(table.handle, own)
        return self._tokens[table.handle]
