"""The diff's SQL for Postgres."""

from collections.abc import Callable, Mapping, Sequence

from contract_court.engines.comparison import SIDES, Side, column_on
from contract_court.engines.differences import Retype
from contract_court.engines.grouped_diff import GroupedDiffQueries
from contract_court.engines.pairing import Pair, digits
from contract_court.engines.postgres.catalog import Attribute
from contract_court.engines.postgres.connections import Rows
from contract_court.engines.postgres.store import StoredTable
from contract_court.sql.relations import quote

_MOMENTS = {"DATE": "date", "TIMESTAMP": "timestamp", "TIMESTAMP WITH TIME ZONE": "timestamptz"}
_INTEGERS = ("int2", "int4", "int8")
_PLAIN = (*_INTEGERS, "bool", "uuid")


class PostgresDiffQueries(GroupedDiffQueries):
    """`names` are the two tables' in the database where `run` runs. A copy may hold a column as text."""

    def __init__(
        self,
        run: Callable[[str], Rows],
        pairs: Sequence[Pair],
        tables: Sequence[StoredTable],
        names: Sequence[str],
    ) -> None:
        super().__init__(pairs, names[0], names[1], max(table.rows for table in tables))
        self._run = run
        self._attributes: Mapping[Side, Mapping[str, Attribute]] = {
            side: {each.name: each for each in table.attributes}
            for side, table in zip(SIDES, tables, strict=True)
        }

    def run(self, sql: str) -> Rows:
        return self._run(sql)

    def _both_attributes(self, pair: Pair) -> tuple[Attribute, Attribute]:
        return self._attributes["before"][pair.before.name], self._attributes["after"][pair.after.name]

    def column(self, pair: Pair, side: Side) -> str:
        name = column_on(pair, side).name
        is_money = self._attributes[side][name].type.base == "money"
        return quote(name) + ("::money::numeric" if is_money else "")

    def value(self, pair: Pair, side: Side) -> str:
        """Any other type is compared as text: `json` has no equality, and that of `citext` is loose."""
        column = self.column(pair, side)
        before, after = (each.type.base for each in self._both_attributes(pair))
        if pair.inexact:
            return self.double(column)
        if before == after and before in _PLAIN:
            return f"{column}::{before}"
        if pair.numeric:
            return f"{column}::numeric"
        return f"{column}::{_MOMENTS[pair.type]}" if pair.type in _MOMENTS else self.text(column)

    def text(self, value: str) -> str:
        return f'({value}::text COLLATE "C")'

    def double(self, value: str) -> str:
        return f"{value}::float8"

    def coarse(self, double: str) -> str:
        return f"CASE WHEN abs({double}) BETWEEN 1e-37 AND 1e38 THEN {double}::float4 ELSE {double} END"

    def hashed(self, values: Sequence[str]) -> str:
        return f"hash_record_extended(ROW({', '.join(values)}), 0)"

    def total(self, pair: Pair, side: Side) -> str:
        column = self.column(pair, side)
        if self._attributes[side][column_on(pair, side).name].type.base in _INTEGERS:
            return self.double(f"sum({column}::int8)")
        return (
            self.double(f"sum({column}::numeric)")
            if digits(column_on(pair, side).type)
            else f"sum({self.double(column)})"
        )

    def fits_double(self, column: str) -> str:
        return f"CASE WHEN abs({column}) < 9e18 THEN {column}::float8::int8 = {column} ELSE false END"

    def retypes(self, pairs: Sequence[Pair]) -> list[Retype]:
        """The columns whose types differ, though DuckDB has one name for both."""
        both = ((pair, *self._both_attributes(pair)) for pair in pairs if pair.before.type == pair.after.type)
        return [
            Retype(p.name, b.exact_type, a.exact_type) for p, b, a in both if b.exact_type != a.exact_type
        ]

    def rescaled(self, pairs: Sequence[Pair]) -> list[str]:
        """Among equal columns, those of a bare NUMERIC that prints otherwise, as 1.5 and 1.50 do."""
        bare = [p for p in pairs if all(each.type.exact == "DECIMAL" for each in self._both_attributes(p))]
        if not bare:
            return []
        before, after = (
            self.run(
                f"SELECT {', '.join(f'sum({self.hashed([self.text(self.column(p, side))])})' for p in bare)} "
                f"FROM {self.tables[side]}"
            )[0]
            for side in SIDES
        )
        return [pair.name for pair, old, new in zip(bare, before, after, strict=True) if old != new]
