"""The diff's queries in standard SQL, for engines that can't read two tables side by side.

Both tables are read as one, with a `side` of -1 or 1, and grouped. Only summaries and a few rows come back.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from contract_court.engines.comparison import SIDES, WHOLE_FLOATS, ColumnSummary, Side
from contract_court.engines.differences import FLOAT_TOLERANCE, SAMPLE_ROWS, Samples
from contract_court.engines.pairing import Pair

FEW_ROWS = 100_000
_SIGNS: dict[Side, int] = {"before": -1, "after": 1}


class GroupedDiffQueries(ABC):
    """A subclass spells the values. In the rows of both tables, the nth pair's value is called `vn`."""

    # These engines' sums are not compensated, so totals prove a difference only well beyond the tolerance.
    totals_tolerance = 1e-7

    def __init__(self, pairs: Sequence[Pair], before: str, after: str, rows: int) -> None:
        self.tables: dict[Side, str] = {"before": before, "after": after}
        self.rows = rows
        self._names = {pair: f"v{index}" for index, pair in enumerate(pairs)}

    @abstractmethod
    def run(self, sql: str) -> list[tuple[Any, ...]]:
        """The rows of a query."""

    @abstractmethod
    def column(self, pair: Pair, side: Side) -> str:
        """The column's quoted name."""

    @abstractmethod
    def value(self, pair: Pair, side: Side) -> str:
        """The column as it is compared: in the common type, with no collation or loose equality."""

    @abstractmethod
    def text(self, value: str) -> str:
        """A value as text."""

    @abstractmethod
    def double(self, value: str) -> str:
        """A number as a double."""

    @abstractmethod
    def coarse(self, double: str) -> str:
        """A double without its last digits, for sorting."""

    @abstractmethod
    def hashed(self, values: Sequence[str]) -> str:
        """A whole number that is the same for equal values, and whose sum doesn't overflow."""

    @abstractmethod
    def total(self, pair: Pair, side: Side) -> str:
        """The column's sum as a double, added up exactly where it can be."""

    @abstractmethod
    def fits_double(self, column: str) -> str:
        """A condition: this exact number comes back from a double as it was."""

    def subquery(self, query: str) -> str:
        return f"({query})"

    def summaries(self, pairs: Sequence[Pair]) -> list[tuple[ColumnSummary, ColumnSummary]]:
        def fields(pair: Pair, side: Side) -> list[str]:
            column = self.column(pair, side)
            counts = [f"sum({self.hashed([self.value(pair, side)])})", f"count(*) - count({column})"]
            if not pair.numeric:
                return counts
            return [*counts, f"coalesce({self.total(pair, side)}, 0)", f"sum(abs({self.double(column)}))"]

        def select(side: Side) -> str:
            listed = ", ".join(field for pair in pairs for field in fields(pair, side))
            rows = self.subquery(f"SELECT * FROM {self.tables[side]}")
            return f"SELECT {_SIGNS[side]}, {listed} FROM {rows} t"

        def read(row: tuple[Any, ...]) -> list[ColumnSummary]:
            values = iter(row[1:])
            return [ColumnSummary(*(next(values) for _ in range(4 if p.numeric else 2))) for p in pairs]

        before, after = sorted(self.run(" UNION ALL ".join(map(select, SIDES))), key=lambda row: row[0])
        return list(zip(read(before), read(after), strict=True))

    def exceeds_doubles(self, pair: Pair, side: Side) -> bool:
        column = self.column(pair, side)
        lost = f"abs({self.double(column)}) >= {WHOLE_FLOATS} AND NOT ({self.fits_double(column)})"
        return bool(self.run(f"SELECT 1 FROM {self.tables[side]} WHERE {lost} LIMIT 1"))

    def same_exactly(self, pairs: Sequence[Pair]) -> bool:
        unmatched = f"SELECT 1 FROM {self._both(pairs)} GROUP BY {self._listed(pairs)} HAVING sum(side) <> 0"
        return not self.run(f"{unmatched} LIMIT 1")

    def same_within_tolerance(self, pairs: Sequence[Pair]) -> bool:
        floats = [self._names[pair] for pair in pairs if pair.inexact]
        # Floats sort coarsely first, so that noise in one can't put the next out of order.
        order = [self.coarse(name) for name in floats if len(floats) > 1] + floats
        facing = self._facing(self._both(pairs), [pair for pair in pairs if not pair.inexact], order, floats)
        apart = " OR ".join(self._apart(f"before_{name}", f"after_{name}") for name in floats)
        return not self.run(f"SELECT 1 FROM {facing} WHERE sides <> 2 OR {apart} LIMIT 1")

    def fitting_factor(
        self, pair: Pair, guesses: Sequence[tuple[float, bool]], unchanged: Sequence[Pair]
    ) -> tuple[float, bool] | None:
        name = f"number_{self._names[pair]}"
        before, after = f"before_{name}", f"after_{name}"

        def misses(factor: float, rounded: bool) -> str:
            expected = f"{before} * {self._constant(factor)}"
            slack = self._constant(pair.last_place * 0.999999) if rounded else f"1e-11 * abs({expected})"
            off = f"coalesce(abs({after} - {expected}) > {slack}, ({before} IS NULL) <> ({after} IS NULL))"
            return f"count(CASE WHEN {off} THEN 1 END)"

        order = f"{name} * side" if guesses[0][0] < 0 else name
        both, listed = self._both([*unchanged, pair]), ", ".join(misses(*guess) for guess in guesses)
        # The unchanged columns usually hold a key, and then rows face each other without a sort.
        for sort in ([], [order]) if unchanged else ([order],):
            facing = self._facing(both, unchanged, sort, [name])
            [(most, *counts)] = self.run(f"SELECT max(sides), {listed} FROM {facing}")
            if most <= 2:
                break
        return next((guess for guess, missed in zip(guesses, counts, strict=True) if not missed), None)

    def unmatched_rows(self, context: Sequence[Pair], differing: Sequence[Pair]) -> Samples:
        shown = [*context, *differing]
        digest = self.hashed([self._names[pair] for pair in context or shown])
        # A thin slice of a large table usually holds enough examples.
        for stride in dict.fromkeys((self.rows // (FEW_ROWS // 10) + 1, 1)):
            if rows := self._surplus(shown, f"mod({digest}, {stride}) = 0" if stride > 1 else "true"):
                break
        before, after = (tuple(row[1:] for row in rows if row[0] * _SIGNS[side] > 0) for side in SIDES)
        keys = [row[: len(context)] for row in before]
        paired = keys == [row[: len(context)] for row in after] and len(set(keys)) == len(keys)
        return Samples(tuple(pair.name for pair in shown), before, after, paired)

    def _surplus(self, shown: Sequence[Pair], condition: str) -> list[tuple[Any, ...]]:
        """Each side's first rows that it has more often than the other: that surplus, then the text."""
        texts = [f"text_{self._names[pair]}" for pair in shown]
        surplus = (
            f"SELECT sum(side) AS surplus, {', '.join(f'min({text}) AS {text}' for text in texts)} "
            f"FROM {self._both(shown)} WHERE {condition} GROUP BY {self._listed(shown)}"
        )
        first = f"ORDER BY {', '.join(texts)} LIMIT {SAMPLE_ROWS}"
        firsts = (f"(SELECT * FROM unmatched WHERE surplus * {_SIGNS[side]} > 0 {first})" for side in SIDES)
        return self.run(f"WITH unmatched AS ({surplus}) {' UNION ALL '.join(firsts)}")

    def _both(self, pairs: Sequence[Pair]) -> str:
        def select(side: Side) -> str:
            fields = [f"{_SIGNS[side]} AS side"]
            for pair in pairs:
                name, column = self._names[pair], self.column(pair, side)
                fields.append(f"{self.value(pair, side)} AS {name}")
                fields.append(f"substr({self.text(column)}, 1, 80) AS text_{name}")
                if pair.numeric:
                    fields.append(f"{self.double(column)} AS number_{name}")
            return f"SELECT {', '.join(fields)} FROM {self.tables[side]}"

        return f"{self.subquery(' UNION ALL '.join(map(select, SIDES)))} both_sides"

    def _facing(self, both: str, exact: Sequence[Pair], order: Sequence[str], names: Sequence[str]) -> str:
        """Among rows that agree in the `exact` columns, the nth of each side in this order, side by side.

        With no order, all rows that agree make one group, whose size is `sides`.
        """
        place = f"row_number() OVER (PARTITION BY {self._listed(exact, 'side')} ORDER BY {', '.join(order)})"
        values = ", ".join(
            f"max(CASE WHEN side = {_SIGNS[side]} THEN {name} END) AS {side}_{name}"
            for name in names
            for side in SIDES
        )
        numbered = f"(SELECT *, {place} AS place FROM {both}) numbered" if order else both
        grouped = f"GROUP BY {self._listed(exact, 'place') if order else self._listed(exact)}"
        return f"(SELECT count(*) AS sides, {values} FROM {numbered} {grouped}) facing"

    def _apart(self, before: str, after: str) -> str:
        """Two floats differ by more than noise. Whole numbers carry none."""
        size = f"greatest(abs({before}), abs({after}))"
        whole = f"{before} = floor({before}) AND {after} = floor({after}) AND {size} <= {WHOLE_FLOATS}"
        # The halves of two finite doubles can be subtracted without overflow.
        gap = f"abs({before} / 2 - {after} / 2) <= {self._constant(FLOAT_TOLERANCE / 2)} * {size}"
        close = f"{gap} AND {size} < {self._constant('Infinity')} AND NOT ({whole})"
        return f"({before} IS DISTINCT FROM {after} AND NOT coalesce({close}, false))"

    def _constant(self, number: float | str) -> str:
        return self.double(f"'{number}'")

    def _listed(self, pairs: Sequence[Pair], *others: str) -> str:
        return ", ".join([*(self._names[pair] for pair in pairs), *others])
