"""The diff's SQL for DuckDB.

Rows usually come in the same order on both sides, and then one pass side by side settles it.
"""

from collections.abc import Hashable, Sequence
from itertools import compress, islice

from contract_court.engines.comparison import SIDES, WHOLE_FLOATS, ColumnSummary, Side, column_on
from contract_court.engines.differences import FLOAT_TOLERANCE, SAMPLE_ROWS, Samples
from contract_court.engines.duck.database import Database, Rows, cores
from contract_court.engines.duck.shortcuts import Shortcuts
from contract_court.engines.duck.values import compared, stored
from contract_court.engines.pairing import Pair, digits
from contract_court.sql.relations import Table

_LARGE = 200_000
# From this many values on, a question about all columns is worth a core for each side.
_MANY_VALUES = 200_000
_HEAD_ROWS = 2048


def _texts(pairs: Sequence[Pair], side: Side) -> str:
    return ", ".join(f"left({stored(pair, side)}::VARCHAR, 80)" for pair in pairs)


def _apart(before: str, after: str) -> str:
    """Two floats differ by more than noise. Whole numbers carry none; a sum that cancels leaves dust."""
    size = f"greatest(abs({before}), abs({after}))"
    whole = f"{before} = trunc({before}) AND {after} = trunc({after}) AND {size} <= {WHOLE_FLOATS}"
    close = f"abs({before} - {after}) <= {FLOAT_TOLERANCE} * {size} AND isfinite({size}) AND NOT ({whole})"
    return f"({before} IS DISTINCT FROM {after} AND NOT coalesce({close}, false))"


def _differs(pair: Pair, before: str, after: str) -> str:
    return _apart(before, after) if pair.inexact else f"({before} IS DISTINCT FROM {after})"


class DuckDiffQueries:
    """Both `DiffQueries` and `RowByRowQueries`."""

    totals_tolerance = 4 * FLOAT_TOLERANCE

    def __init__(self, database: Database, shortcuts: Shortcuts, before: Table, after: Table) -> None:
        self._database = database
        self._shortcuts = shortcuts
        self._both = before, after
        self._tables: dict[Side, str] = {"before": f"{before.handle} b", "after": f"{after.handle} a"}
        self._side_by_side = f"{before.handle} b POSITIONAL JOIN {after.handle} a"
        self._rows = max(before.rows, after.rows)
        # Only stored tables are read side by side as far as needed. A view is read whole, unless cut short.
        heads = [f"(FROM {table.handle} LIMIT {_HEAD_ROWS})" for table in self._both]
        cut = any(map(shortcuts.is_view, self._both))
        self._near_then_far = [f"{heads[0]} b POSITIONAL JOIN {heads[1]} a"] * cut + [self._side_by_side]

    def moved(self, pairs: Sequence[Pair]) -> list[Pair]:
        unknown = self._shortcuts.unknown(*self._both, pairs)
        moved = self._moved(unknown, tolerant=False)
        self._shortcuts.learn(*self._both, (pair for pair in unknown if pair not in moved))
        return moved

    def moved_beyond_tolerance(self, floats: Sequence[Pair]) -> list[Pair]:
        return self._moved(floats, tolerant=True)

    def equal_in_another_order(self, pairs: Sequence[Pair], moved: Sequence[Pair]) -> list[Pair]:
        # Another order moves most columns. A single one has nothing to be lined up with.
        if self._rows < _LARGE or len(moved) <= max(1, len(pairs) // 2):
            return []
        from contract_court.engines.duck.lined_up import LinedUp

        lined_up = LinedUp(self._database, self._tables, self._rows)
        key = lined_up.likely_key(pairs)
        return lined_up.equal(key, pairs) if key and key.pair in moved else []

    def moved_rows(self, context: Sequence[Pair], differing: Sequence[Pair]) -> Samples:
        shown = [*context, *differing]
        texts = ", ".join(_texts(shown, side) for side in SIDES)
        moved = " OR ".join(_differs(p, compared(p, "before"), compared(p, "after")) for p in differing)
        for source in self._near_then_far:
            rows = self._database.run(f"SELECT {texts} FROM {source} WHERE {moved} LIMIT {SAMPLE_ROWS}")
            if len(rows) == SAMPLE_ROWS:
                break
        before, after = tuple(row[: len(shown)] for row in rows), tuple(row[len(shown) :] for row in rows)
        return Samples(tuple(pair.name for pair in shown), before, after, paired=True)

    def summaries(self, pairs: Sequence[Pair]) -> list[tuple[ColumnSummary, ColumnSummary]]:
        known = self._shortcuts.summaries
        keys = {
            (pair, side): (self._token(pair, side), pair.type, pair.numeric)
            for pair in pairs
            for side in SIDES
        }
        missing = {side: [pair for pair in pairs if keys[pair, side] not in known] for side in SIDES}
        sides = [side for side in SIDES if missing[side]]
        answers = self._ask(
            [
                f"SELECT {', '.join(field for pair in missing[side] for field in self._fields(pair, side))} "
                f"FROM {self._tables[side]}"
                for side in sides
            ],
            together=self._rows * len(pairs) >= _MANY_VALUES,
        )
        for side, (row,) in zip(sides, answers, strict=True):
            values = iter(row)
            for pair in missing[side]:
                known[keys[pair, side]] = ColumnSummary(*islice(values, 4 if pair.numeric else 2))
        return [(known[keys[pair, "before"]], known[keys[pair, "after"]]) for pair in pairs]

    def _fields(self, pair: Pair, side: Side) -> list[str]:
        """Those of a `ColumnSummary`."""
        column = stored(pair, side)
        counts = [f"sum(hash({compared(pair, side)}) >> 24)", f"count(*) - count({column})"]
        if not pair.numeric:
            return counts
        exact = digits(column_on(pair, side).type)
        total = f"sum({column})::DOUBLE" if exact and sum(exact) <= 28 else f"fsum({column}::DOUBLE)"
        return [*counts, f"coalesce({total}, 0)", f"sum(abs({column}::DOUBLE))"]

    def _token(self, pair: Pair, side: Side) -> Hashable:
        return self._shortcuts.token(self._both[SIDES.index(side)], column_on(pair, side))

    def exceeds_doubles(self, pair: Pair, side: Side) -> bool:
        name = stored(pair, side)
        huge = f"abs({name}::DOUBLE) >= {WHOLE_FLOATS}"
        lost = f"{huge} AND TRY_CAST({name}::DOUBLE AS HUGEINT) IS DISTINCT FROM {name}::HUGEINT"
        return self._ever([lost], self._tables[side])[0]

    def same_exactly(self, pairs: Sequence[Pair]) -> bool:
        """Count each distinct row up on one side and down on the other. Each core takes a slice of them."""
        slices = cores() if self._rows >= _LARGE else 1

        def rows(side: Side, index: int) -> str:
            values = [compared(pair, side) for pair in pairs]
            named = ", ".join(f"{value} AS c{i}" for i, value in enumerate(values))
            part = f"(hash({', '.join(values[:2])}) >> 24) % {slices} = {index}"
            step = 1 if side == "before" else -1
            return f"SELECT {named}, {step} AS step FROM {self._tables[side]} WHERE {part}"

        keys = ", ".join(f"c{i}" for i in range(len(pairs)))
        queries = [
            f"SELECT 1 FROM ({rows('before', i)} UNION ALL {rows('after', i)}) "
            f"GROUP BY {keys} HAVING sum(step) <> 0 LIMIT 1"
            for i in range(slices)
        ]
        return not any(self._ask(queries))

    def same_within_tolerance(self, pairs: Sequence[Pair]) -> bool:
        differs = " OR ".join(_differs(pair, f"b.c{i}", f"a.c{i}") for i, pair in enumerate(pairs))
        return not self._database.run(f"SELECT 1 FROM {self._sorted(pairs)} WHERE {differs} LIMIT 1")

    def fitting_factor(
        self, pair: Pair, guesses: Sequence[tuple[float, bool]], unchanged: Sequence[Pair]
    ) -> tuple[float, bool] | None:
        known = self._shortcuts.factors
        key = (self._token(pair, "before"), self._token(pair, "after"), *guesses)
        if key not in known:
            known[key] = next((guess for guess in guesses if self._scaled(pair, *guess)), None)
        return known[key]

    def unmatched_rows(self, context: Sequence[Pair], differing: Sequence[Pair]) -> Samples:
        shown = [*context, *differing]
        digest = {side: f"hash({', '.join(compared(pair, side) for pair in shown)})" for side in SIDES}
        # A thin slice of a large table usually holds enough examples.
        for stride in dict.fromkeys((self._rows // 50_000 + 1, 1)):
            part = {
                side: f"FROM {self._tables[side]} WHERE ({digest[side]} >> 24) % {stride} = 0"
                for side in SIDES
            }
            before, after = self._ask(
                [
                    f"SELECT {_texts(shown, side)} {part[side]} AND {digest[side]} IN "
                    f"(SELECT {digest[side]} {part[side]} "
                    f"EXCEPT ALL SELECT {digest[other]} {part[other]}) LIMIT {SAMPLE_ROWS}"
                    for side, other in (SIDES, SIDES[::-1])
                ]
            )
            if before or after:
                break
        return Samples(tuple(pair.name for pair in shown), tuple(before), tuple(after))

    def _ask(self, queries: Sequence[str], together: bool = False) -> list[Rows]:
        if (together or self._rows >= _LARGE) and len(queries) > 1:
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

    def _moved(self, pairs: Sequence[Pair], tolerant: bool) -> list[Pair]:
        moved: set[Pair] = set()
        for source in self._near_then_far:
            rest = [pair for pair in pairs if pair not in moved]
            sides = [(compared(pair, "before"), compared(pair, "after")) for pair in rest]
            tests = [_apart(b, a) if tolerant else f"{b} IS DISTINCT FROM {a}" for b, a in sides]
            moved.update(compress(rest, self._ever(tests, source)))
        return [pair for pair in pairs if pair in moved]

    def _sorted(self, pairs: Sequence[Pair], flip: bool = False) -> str:
        """Both sides in one order, as `b.c0, a.c0...`. Floats sort coarsely first, to ignore noise."""
        order = [f"c{i}" for i, pair in enumerate(pairs) if not pair.inexact]
        floats = [f"c{i}" for i, pair in enumerate(pairs) if pair.inexact]
        order += [f"TRY_CAST({name} AS FLOAT)" for name in floats if len(floats) > 1] + floats

        def rows(side: Side) -> str:
            named = ", ".join(f"{compared(pair, side)} AS c{i}" for i, pair in enumerate(pairs))
            direction = "DESC" if flip and side == "after" else "ASC"
            keys = ", ".join(f"{key} {direction} NULLS LAST" for key in order)
            return f"(FROM (SELECT {named} FROM {self._tables[side]}) ORDER BY {keys}) {side[0]}"

        return f"{rows('before')} POSITIONAL JOIN {rows('after')}"

    def _scaled(self, pair: Pair, factor: float, rounded: bool) -> bool:
        def holds(source: str, before: str, after: str) -> bool:
            expected = f"{before}::DOUBLE * {factor!r}::DOUBLE"
            slack = f"{pair.last_place * 0.999999!r}" if rounded else f"1e-11 * abs({expected})"
            one_null = f"({before} IS NULL) <> ({after} IS NULL)"
            off = f"coalesce(abs({after}::DOUBLE - {expected}) > {slack}, {one_null})"
            return not self._database.run(f"SELECT 1 FROM {source} WHERE {off} LIMIT 1")

        if holds(self._side_by_side, stored(pair, "before"), stored(pair, "after")):
            return True
        # Sorting a large column is worth it only for a factor that a person would have written.
        plausible = self._rows < _LARGE or factor == float(f"{factor:.4g}")
        return (
            plausible
            and pair.type != "VARCHAR"
            and holds(self._sorted([pair], flip=factor < 0), "b.c0", "a.c0")
        )
