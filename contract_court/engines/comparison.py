"""The exact, keyless diff of two tables: which questions are asked, in what order, and what follows.

An engine supplies only the SQL that answers them. Hashes only ever prove that something differs; equality is
always shown on the values.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Protocol

from contract_court.engines.differences import ColumnDiff, Samples, TableDiff
from contract_court.engines.pairing import Pair, digits, factor_guesses
from contract_court.sql.relations import Column

Side = Literal["before", "after"]
SIDES: tuple[Side, Side] = ("before", "after")
# A double holds every whole number up to this one.
WHOLE_FLOATS = 2**53
_DOUBLE_DIGITS = 15
_CONTEXT_COLUMNS, _SHOWN_COLUMNS = 2, 6


def column_on(pair: Pair, side: Side) -> Column:
    return pair.before if side == "before" else pair.after


@dataclass(frozen=True)
class ColumnSummary:
    """One side of a column. `digest` ignores row order. `magnitude` is the sum of the absolute values."""

    digest: int | None
    nulls: int
    total: float | None = None
    magnitude: float | None = None


class DiffQueries(Protocol):
    """The questions that an engine answers about two tables."""

    @property
    def totals_tolerance(self) -> float:
        """The share by which this engine's sums of the same floats can differ."""

    def summaries(self, pairs: Sequence[Pair]) -> list[tuple[ColumnSummary, ColumnSummary]]:
        """Each column before and after."""

    def exceeds_doubles(self, pair: Pair, side: Side) -> bool:
        """Whether this side holds an exact number that no double can hold."""

    def same_exactly(self, pairs: Sequence[Pair]) -> bool:
        """Whether these columns hold the same multiset of rows on both sides."""

    def same_within_tolerance(self, pairs: Sequence[Pair]) -> bool:
        """The same, but floats may differ by FLOAT_TOLERANCE."""

    def fitting_factor(
        self, pair: Pair, guesses: Sequence[tuple[float, bool]], unchanged: Sequence[Pair]
    ) -> tuple[float, bool] | None:
        """The first guess (a factor, and whether it may be rounded) that turns all old values into new."""

    def unmatched_rows(self, context: Sequence[Pair], differing: Sequence[Pair]) -> Samples:
        """A few rows that only one side has."""


class RowByRowQueries(Protocol):
    """Further questions for an engine that can read two tables side by side, which is often much quicker."""

    def moved(self, pairs: Sequence[Pair]) -> list[Pair]:
        """The columns in which some row differs from the row in the same place on the other side."""

    def moved_beyond_tolerance(self, floats: Sequence[Pair]) -> list[Pair]:
        """The same, but floats may differ by FLOAT_TOLERANCE."""

    def equal_in_another_order(self, pairs: Sequence[Pair], moved: Sequence[Pair]) -> list[Pair]:
        """Columns that together hold the same multiset of rows, as far as that is cheap to show."""

    def moved_rows(self, context: Sequence[Pair], differing: Sequence[Pair]) -> Samples:
        """A few rows that differ, each with the row in the same place on the other side."""


def compare_tables(
    pairs: Sequence[Pair],
    shape: TableDiff,
    queries: DiffQueries,
    row_by_row: RowByRowQueries | None = None,
    *,
    brief: bool = False,
) -> TableDiff:
    """Complete the diff that `pair_columns` began. A `brief` one names the columns and no more."""
    if not pairs or not (shape.rows_before or shape.rows_after):
        return shape
    search = _Search(pairs, queries, row_by_row)
    same_length = shape.rows_before == shape.rows_after
    differing, aligned = search.differing() if same_length else (list(pairs), False)
    unchanged = [pair for pair in pairs if pair not in differing]
    noisy = tuple(pair.name for pair in unchanged if pair in search.noisy)
    if brief or not differing:
        return replace(shape, columns=tuple(ColumnDiff(pair.name) for pair in differing), noisy=noisy)
    search.summarise(differing)
    keys = [pair for pair in unchanged if not pair.inexact]
    columns = tuple(search.describe(pair, keys, same_length) for pair in differing)
    context = (unchanged if aligned else keys)[:_CONTEXT_COLUMNS]
    examples = row_by_row.moved_rows if row_by_row and aligned else queries.unmatched_rows
    samples = examples(context, differing[: _SHOWN_COLUMNS - len(context)])
    return replace(shape, columns=columns, noisy=noisy, samples=samples)


class _Search:
    """What is known so far about the columns of two tables."""

    def __init__(
        self, pairs: Sequence[Pair], queries: DiffQueries, row_by_row: RowByRowQueries | None
    ) -> None:
        self._pairs = pairs
        self._queries = queries
        self._row_by_row = row_by_row
        self._summaries: dict[Pair, tuple[ColumnSummary, ColumnSummary]] = {}
        self._equal_together: set[Pair] = set()
        self.noisy: set[Pair] = set()

    def differing(self) -> tuple[list[Pair], bool]:
        """The columns that differ, and whether all the others agree row by row."""
        found = {pair for pair in self._pairs if self._only_looks_equal(pair)}
        suspects = [pair for pair in self._suspects() if pair not in found]
        if self._row_by_row and suspects:
            self._equal_together.update(self._row_by_row.equal_in_another_order(self._pairs, suspects))
        doubtful = [pair for pair in suspects if pair not in self._equal_together]
        self.summarise(doubtful)
        found.update(pair for pair in doubtful if self._values_differ(pair))
        undecided = [pair for pair in suspects if pair not in found]
        agreed = [pair for pair in self._pairs if pair not in found and pair not in undecided]
        found.update(self._misplaced(agreed, undecided))
        aligned = self._row_by_row is not None and found.issuperset(undecided)
        return [pair for pair in self._pairs if pair in found], aligned

    def _misplaced(self, agreed: Sequence[Pair], undecided: Sequence[Pair]) -> list[Pair]:
        """The columns whose values now stand in other rows. The earlier wins, as keys tend to come first."""
        if not undecided or self._same_rows([*agreed, *undecided]):
            return []
        if len(undecided) == 1:
            return list(undecided)
        first, second = undecided[: len(undecided) // 2], undecided[len(undecided) // 2 :]
        found = self._misplaced(agreed, first)
        return found + self._misplaced([*agreed, *(pair for pair in first if pair not in found)], second)

    def _suspects(self) -> Sequence[Pair]:
        if self._row_by_row is None:
            return self._pairs
        moved = self._row_by_row.moved(self._pairs)
        floats = [pair for pair in moved if pair.inexact]
        self.noisy = set(floats) - set(self._row_by_row.moved_beyond_tolerance(floats))
        return [pair for pair in moved if pair not in self.noisy]

    def _only_looks_equal(self, pair: Pair) -> bool:
        """An exact number that faces a float is compared as a double, which may not hold it."""
        return pair.inexact and any(
            (size := digits(column_on(pair, side).type))
            and size[0] > _DOUBLE_DIGITS
            and self._queries.exceeds_doubles(pair, side)
            for side in SIDES
        )

    def summarise(self, pairs: Sequence[Pair]) -> None:
        if missing := [pair for pair in pairs if pair not in self._summaries]:
            self._summaries.update(zip(missing, self._queries.summaries(missing), strict=True))

    def _values_differ(self, pair: Pair) -> bool:
        """True only if the column, taken alone, certainly holds other values."""
        before, after = self._summaries[pair]
        if before.nulls != after.nulls:
            return True
        if before.digest == after.digest or not pair.inexact:
            return before.digest != after.digest
        gap = abs((before.total or 0) - (after.total or 0))
        if gap > self._queries.totals_tolerance * (before.magnitude or 0):
            return True
        self.noisy.add(pair)
        # Settling one column alone takes a sort, which pays only if the others then agree row by row.
        return self._row_by_row is not None and not self._queries.same_within_tolerance([pair])

    def _same_rows(self, pairs: Sequence[Pair]) -> bool:
        if self._equal_together.issuperset(pairs):
            return True
        floats = [pair for pair in pairs if pair.inexact]
        if self.noisy.isdisjoint(floats) and self._queries.same_exactly(pairs):
            return True
        self.noisy.update(floats)
        return bool(floats) and self._queries.same_within_tolerance(pairs)

    def describe(self, pair: Pair, unchanged: Sequence[Pair], same_length: bool) -> ColumnDiff:
        before, after = self._summaries[pair]
        found = ColumnDiff(pair.name, _finite(before.total), _finite(after.total), before.nulls, after.nulls)
        if not (same_length and before.nulls == after.nulls and before.magnitude and after.magnitude):
            return found
        sign = -1 if (before.total or 0) * (after.total or 0) < 0 else 1
        guesses = factor_guesses(sign * after.magnitude / before.magnitude)
        fit = self._queries.fitting_factor(pair, guesses, unchanged) if guesses else None
        return replace(found, factor=fit[0], rounded=fit[1]) if fit else found


def _finite(number: float | None) -> float | None:
    """A total without the last digits, which only show in what order the floats were added."""
    return float(f"{number:.15g}") if number is not None and math.isfinite(number) else None
