"""The exact, keyless diff.

Rows usually come in the same order on both sides, and then one pass side by side settles it. Hashes only ever
prove that something differs; equality is always shown on the values.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Literal

from contract_court.engines.differences import FLOAT_TOLERANCE, SAMPLE_ROWS, ColumnDiff, Samples, TableDiff
from contract_court.engines.duck.database import Database, Rows, cores
from contract_court.engines.duck.shortcuts import Shortcuts
from contract_court.engines.pairing import Pair, digits, factor_guesses, pair_columns
from contract_court.sql.relations import Table, quote

Side = Literal["b", "a"]
_SIDES: tuple[Side, Side] = ("b", "a")
_LARGE = 200_000
_HEAD_ROWS = 2048
_WHOLE_FLOATS = 2**53
# DuckDB holds 1 month equal to 30 days, also inside a list or a struct.
_LOOSELY_EQUAL = re.compile(r"\b(INTERVAL|VARIANT)\b")
_CONTEXT_COLUMNS, _SHOWN_COLUMNS = 2, 6


@dataclass(frozen=True)
class _Summary:
    digest: int
    nulls: int
    total: float | None = None
    magnitude: float | None = None


def _column(pair: Pair, side: Side) -> str:
    return f"{side}.{quote((pair.before if side == 'b' else pair.after).name)}"


def _value(pair: Pair, side: Side) -> str:
    """The column as it is compared: in the common type, with no collation or loose equality."""
    column = _column(pair, side)
    if pair.type == "VARCHAR" and pair.numeric:
        return f"regexp_replace({column}::VARCHAR, '(\\.\\d*[1-9])0+$|\\.0+$', '\\1')"
    if pair.type in ("VARCHAR", '"NULL"') or _LOOSELY_EQUAL.search(pair.type):
        return f'({column}::VARCHAR COLLATE "binary")'
    return column if pair.before.type == pair.after.type == pair.type else f"{column}::{pair.type}"


def _apart(before: str, after: str) -> str:
    """Two floats differ by more than noise. Whole numbers carry none; a sum that cancels leaves dust."""
    size = f"greatest(abs({before}), abs({after}))"
    whole = f"{before} = trunc({before}) AND {after} = trunc({after}) AND {size} <= {_WHOLE_FLOATS}"
    close = f"abs({before} - {after}) <= {FLOAT_TOLERANCE} * {size} AND isfinite({size}) AND NOT ({whole})"
    return f"({before} IS DISTINCT FROM {after} AND NOT coalesce({close}, false))"


def _differs(pair: Pair, before: str, after: str) -> str:
    return _apart(before, after) if pair.inexact else f"({before} IS DISTINCT FROM {after})"


def _finite(number: float | None) -> float | None:
    """A total without the last digits, which only show in what order the floats were added."""
    return float(f"{number:.15g}") if number is not None and math.isfinite(number) else None


class Comparison:
    def __init__(
        self,
        database: Database,
        shortcuts: Shortcuts,
        before: Table,
        after: Table,
        renames: Mapping[str, str] | None,
    ) -> None:
        self._database = database
        self._shortcuts = shortcuts
        self._both = before, after
        self._tables = {"b": f"{before.handle} b", "a": f"{after.handle} a"}
        self._side_by_side = f"{before.handle} b POSITIONAL JOIN {after.handle} a"
        self._rows = max(before.rows, after.rows)
        # Only stored tables are read side by side as far as needed. A view is read whole, unless cut short.
        heads = [f"(FROM {table.handle} LIMIT {_HEAD_ROWS})" for table in self._both]
        cut = any(map(shortcuts.is_view, self._both))
        self._near_then_far = [f"{heads[0]} b POSITIONAL JOIN {heads[1]} a"] * cut + [self._side_by_side]
        self._pairs, self._shape = pair_columns(before, after, renames)
        self._noisy: set[Pair] = set()
        self._summaries: dict[Pair, tuple[_Summary, _Summary]] = {}

    def diff(self, brief: bool) -> TableDiff:
        if not self._rows or not self._pairs:
            return self._shape
        if self._shape.rows_before == self._shape.rows_after:
            differing, aligned = self._differing()
        else:
            differing, aligned = self._pairs, False
        noisy = tuple(pair.name for pair in self._pairs if pair in self._noisy and pair not in differing)
        if brief or not differing:
            return replace(
                self._shape, columns=tuple(ColumnDiff(pair.name) for pair in differing), noisy=noisy
            )
        self._summarise(differing)
        columns = tuple(self._describe(pair) for pair in differing)
        return replace(self._shape, columns=columns, noisy=noisy, samples=self._samples(differing, aligned))

    def _ask(self, queries: Sequence[str]) -> list[Rows]:
        if self._rows >= _LARGE and len(queries) > 1:
            return self._database.run_together(queries)
        return [self._database.run(query) for query in queries]

    def _ever(self, conditions: Sequence[str], source: str) -> list[bool]:
        """Whether each condition holds for any row. In a large table each search stops at its first hit."""
        if self._rows >= _LARGE:
            return [
                bool(hit)
                for hit in self._ask([f"SELECT 1 FROM {source} WHERE {c} LIMIT 1" for c in conditions])
            ]
        listed = ", ".join(f"count_if({condition})" for condition in conditions)
        return (
            [bool(n) for n in self._database.run(f"SELECT {listed} FROM {source}")[0]] if conditions else []
        )

    def _differing(self) -> tuple[list[Pair], bool]:
        """The columns that differ, and whether all the others agree row by row."""
        unknown = self._shortcuts.unknown(*self._both, self._pairs)
        moved = self._moved_in_place(unknown, tolerant=False)
        self._shortcuts.learn(*self._both, (pair for pair in unknown if pair not in moved))
        floats = [pair for pair in moved if pair.inexact]
        self._noisy = set(floats) - set(self._moved_in_place(floats, tolerant=True))
        found = set(self._beyond_doubles())
        suspects = [pair for pair in moved if pair not in self._noisy and pair not in found]
        self._summarise(suspects)
        found.update(pair for pair in suspects if self._values_differ(pair))
        undecided = [pair for pair in suspects if pair not in found]
        aligned = not undecided
        agreed = [pair for pair in self._pairs if pair not in found and pair not in undecided]
        if undecided and not self._same_rows(agreed + undecided):
            # Each column holds the values that it held, but some of them now stand in other rows.
            for pair in undecided:
                if self._same_rows([*agreed, pair]):
                    agreed.append(pair)
                else:
                    found.add(pair)
            aligned = found.issuperset(undecided)
        return [pair for pair in self._pairs if pair in found], aligned

    def _moved_in_place(self, pairs: Sequence[Pair], tolerant: bool) -> list[Pair]:
        moved: set[Pair] = set()
        for source in self._near_then_far:
            rest = [pair for pair in pairs if pair not in moved]
            sides = [(_value(pair, "b"), _value(pair, "a")) for pair in rest]
            tests = [_apart(b, a) if tolerant else f"{b} IS DISTINCT FROM {a}" for b, a in sides]
            moved.update(compress(rest, self._ever(tests, source)))
        return [pair for pair in pairs if pair in moved]

    def _beyond_doubles(self) -> list[Pair]:
        """Exact numbers that face floats, and that no float can hold: they only look equal as doubles."""
        found = []
        for pair in self._pairs:
            for side, column in zip(_SIDES, (pair.before, pair.after), strict=True):
                if pair.inexact and (size := digits(column.type)) and size[0] > 15:
                    name = _column(pair, side)
                    huge = f"abs({name}::DOUBLE) >= {_WHOLE_FLOATS}"
                    lost = f"{huge} AND TRY_CAST({name}::DOUBLE AS HUGEINT) IS DISTINCT FROM {name}::HUGEINT"
                    if self._ever([lost], self._tables[side])[0]:
                        found.append(pair)
        return found

    def _summarise(self, pairs: Sequence[Pair]) -> None:
        pairs = [pair for pair in pairs if pair not in self._summaries]
        if not pairs:
            return

        def fields(pair: Pair, side: Side) -> list[str]:
            column = _column(pair, side)
            counts = [f"sum(hash({_value(pair, side)}) >> 24)", f"count(*) - count({column})"]
            if not pair.numeric:
                return counts
            exact = digits((pair.before if side == "b" else pair.after).type)
            total = f"sum({column})::DOUBLE" if exact and sum(exact) <= 28 else f"fsum({column}::DOUBLE)"
            return [*counts, f"coalesce({total}, 0)", f"sum(abs({column}::DOUBLE))"]

        def read(row: tuple[Any, ...]) -> list[_Summary]:
            values = iter(row)
            return [_Summary(*(next(values) for _ in range(4 if pair.numeric else 2))) for pair in pairs]

        listed = {side: ", ".join(field for pair in pairs for field in fields(pair, side)) for side in _SIDES}
        before, after = self._ask([f"SELECT {listed[side]} FROM {self._tables[side]}" for side in _SIDES])
        self._summaries.update(zip(pairs, zip(read(before[0]), read(after[0]), strict=True), strict=True))

    def _values_differ(self, pair: Pair) -> bool:
        """True only if the column, taken alone, certainly holds other values."""
        before, after = self._summaries[pair]
        if before.digest == after.digest or not pair.inexact:
            return before.digest != after.digest
        gap = abs((before.total or 0) - (after.total or 0))
        if before.nulls != after.nulls or gap > 4 * FLOAT_TOLERANCE * (before.magnitude or 0):
            return True
        self._noisy.add(pair)
        return not self._same_when_sorted([pair])

    def _same_rows(self, pairs: Sequence[Pair]) -> bool:
        if self._same_exactly(pairs):
            return True
        floats = [pair for pair in pairs if pair.inexact]
        self._noisy.update(floats)
        return bool(floats) and self._same_when_sorted(pairs)

    def _same_exactly(self, pairs: Sequence[Pair]) -> bool:
        """Count each distinct row up on one side and down on the other. Each core takes a slice of them."""
        slices = cores() if self._rows >= _LARGE else 1

        def rows(side: Side, index: int) -> str:
            values = [_value(pair, side) for pair in pairs]
            named = ", ".join(f"{value} AS c{i}" for i, value in enumerate(values))
            part = f"(hash({', '.join(values[:2])}) >> 24) % {slices} = {index}"
            return (
                f"SELECT {named}, {1 if side == 'b' else -1} AS step FROM {self._tables[side]} WHERE {part}"
            )

        keys = ", ".join(f"c{i}" for i in range(len(pairs)))
        queries = [
            f"SELECT 1 FROM ({rows('b', i)} UNION ALL {rows('a', i)}) "
            f"GROUP BY {keys} HAVING sum(step) <> 0 LIMIT 1"
            for i in range(slices)
        ]
        return not any(self._ask(queries))

    def _sorted(self, pairs: Sequence[Pair], flip: bool = False) -> str:
        """Both sides in one order, as `b.c0, a.c0...`. Floats sort coarsely first, to ignore noise."""
        order = [f"c{i}" for i, pair in enumerate(pairs) if not pair.inexact]
        floats = [f"c{i}" for i, pair in enumerate(pairs) if pair.inexact]
        order += [f"TRY_CAST({name} AS FLOAT)" for name in floats if len(floats) > 1] + floats

        def rows(side: Side) -> str:
            named = ", ".join(f"{_value(pair, side)} AS c{i}" for i, pair in enumerate(pairs))
            direction = "DESC" if flip and side == "a" else "ASC"
            keys = ", ".join(f"{key} {direction} NULLS LAST" for key in order)
            return f"(FROM (SELECT {named} FROM {self._tables[side]}) ORDER BY {keys}) {side}"

        return f"{rows('b')} POSITIONAL JOIN {rows('a')}"

    def _same_when_sorted(self, pairs: Sequence[Pair]) -> bool:
        differs = " OR ".join(_differs(pair, f"b.c{i}", f"a.c{i}") for i, pair in enumerate(pairs))
        return not self._database.run(f"SELECT 1 FROM {self._sorted(pairs)} WHERE {differs} LIMIT 1")

    def _describe(self, pair: Pair) -> ColumnDiff:
        before, after = self._summaries[pair]
        found = ColumnDiff(pair.name, _finite(before.total), _finite(after.total), before.nulls, after.nulls)
        same_size = self._shape.rows_before == self._shape.rows_after and before.nulls == after.nulls
        if not (same_size and before.magnitude and after.magnitude):
            return found
        flipped = (before.total or 0) * (after.total or 0) < 0
        for factor, rounded in factor_guesses(after.magnitude / before.magnitude * (-1 if flipped else 1)):
            if self._scaled(pair, factor, rounded):
                return replace(found, factor=factor, rounded=rounded)
        return found

    def _scaled(self, pair: Pair, factor: float, rounded: bool) -> bool:
        def holds(source: str, before: str, after: str) -> bool:
            expected = f"{before}::DOUBLE * {factor!r}::DOUBLE"
            slack = f"{pair.last_place * 0.999999!r}" if rounded else f"1e-11 * abs({expected})"
            one_null = f"({before} IS NULL) <> ({after} IS NULL)"
            off = f"coalesce(abs({after}::DOUBLE - {expected}) > {slack}, {one_null})"
            return not self._database.run(f"SELECT 1 FROM {source} WHERE {off} LIMIT 1")

        if holds(self._side_by_side, _column(pair, "b"), _column(pair, "a")):
            return True
        # Sorting a large column is worth it only for a factor that a person would have written.
        plausible = self._rows < _LARGE or factor == float(f"{factor:.4g}")
        return (
            plausible
            and pair.type != "VARCHAR"
            and holds(self._sorted([pair], flip=factor < 0), "b.c0", "a.c0")
        )

    def _samples(self, differing: Sequence[Pair], aligned: bool) -> Samples:
        context = [pair for pair in self._pairs if pair not in differing][:_CONTEXT_COLUMNS]
        shown = [*context, *differing][:_SHOWN_COLUMNS]
        names = tuple(pair.name for pair in shown)
        text = {side: ", ".join(f"left({_column(p, side)}::VARCHAR, 80)" for p in shown) for side in _SIDES}
        if aligned:
            moved = " OR ".join(_differs(p, _value(p, "b"), _value(p, "a")) for p in shown[len(context) :])
            for source in self._near_then_far:
                query = f"SELECT {text['b']}, {text['a']} FROM {source} WHERE {moved} LIMIT {SAMPLE_ROWS}"
                if len(rows := self._database.run(query)) == SAMPLE_ROWS:
                    break
            cut = len(shown)
            return Samples(
                names, tuple(row[:cut] for row in rows), tuple(row[cut:] for row in rows), paired=True
            )
        digest = {side: f"hash({', '.join(_value(pair, side) for pair in shown)})" for side in _SIDES}
        # A thin slice of a large table usually holds enough examples.
        for stride in dict.fromkeys((self._rows // 50_000 + 1, 1)):
            part = {
                side: f"FROM {self._tables[side]} WHERE ({digest[side]} >> 24) % {stride} = 0"
                for side in _SIDES
            }
            before, after = self._ask(
                [
                    f"SELECT {text[side]} {part[side]} AND {digest[side]} IN "
                    f"(SELECT {digest[side]} {part[side]} "
                    f"EXCEPT ALL SELECT {digest[other]} {part[other]}) LIMIT {SAMPLE_ROWS}"
                    for side, other in (_SIDES, _SIDES[::-1])
                ]
            )
            if before or after:
                break
        return Samples(names, tuple(before), tuple(after))
