"""What moved in each changed model, in words, and which of it matters most."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from contract_court.engines.differences import ColumnDiff, TableDiff
from contract_court.reporting.phrases import count, listed, number, number_pair, ratio_words
from contract_court.simulation.results import Finding, Measurement, Status

# Severity is in powers of ten, so a value that vanishes outranks any believable change of unit.
_VANISHED = 12.0
# A total of gains and losses lies near zero, so its sign turns easily and its ratio says little.
_CHANGE_OF_SIGN = 1.0
_NO_MEASURE = 1e-15


@dataclass(frozen=True)
class Move:
    """One difference in a model. Without a `column` it concerns the rows or the set of columns.

    `predicate` completes a sentence whose subject is the column, or the model. `gist` stands in a table
    beside the totals.
    """

    finding: Finding
    column: str | None
    predicate: str
    gist: str
    severity: float
    before: float | None = None
    after: float | None = None
    ratio: float | None = None

    @property
    def sentence(self) -> str:
        model = self.finding.name
        subject = model if self.column in (None, model) else f"{model}.{self.column}"
        return f"{subject} {self.predicate}"

    @property
    def size(self) -> float:
        """How far the total moves, without float noise."""
        return float(f"{abs((self.after or 0) - (self.before or 0)):.9g}")

    @property
    def totals(self) -> tuple[str, str]:
        if self.before is not None and self.after is not None:
            return number_pair(self.before, self.after)
        return "" if self.before is None else number(self.before), ""


def moves(measurement: Measurement) -> list[Move]:
    """The reports' moves, worst first. Of equals, a report that others are built on leads, then size."""
    found = [move for report in measurement.reports for move in moves_of(report)]
    built_on = {parent for move in found for parent in move.finding.parents}
    breadth = Counter(move.finding.id for move in found)

    def rank(move: Move) -> tuple[float, bool, float, int]:
        return move.severity, move.finding.name in built_on, move.size, breadth[move.finding.id]

    return sorted(found, key=rank, reverse=True)


def moves_of(finding: Finding) -> list[Move]:
    outcome = finding.shown
    if outcome.status is not Status.CHANGED:
        return []
    found = list(_moves(finding, outcome.diff)) if outcome.diff else []
    unexplained = Move(finding, None, "changes", outcome.reason or "values differ", _NO_MEASURE)
    return sorted(found, key=lambda move: (move.severity, move.size), reverse=True) or [unexplained]


def _moves(finding: Finding, diff: TableDiff) -> Iterator[Move]:
    if diff.rows_before != diff.rows_after:
        yield _rows_move(finding, diff.rows_before, diff.rows_after)
    for column in diff.columns:
        # Lost rows move every total, ids too. That is one fact, and the row count tells it best.
        severity = _column_severity(column, diff) if diff.rows_before == diff.rows_after else _NO_MEASURE
        predicate, gist = _column_words(column, diff)
        yield Move(finding, column.name, predicate, gist, severity, column.before, column.after, column.ratio)
    if diff.missing:
        words = f"loses {'the column' if len(diff.missing) == 1 else 'the columns'} {listed(diff.missing)}"
        words += f" and gains {listed(diff.added)}" if diff.added else ""
        yield Move(finding, None, words, words, 1.0)


def _rows_move(finding: Finding, before: int, after: int) -> Move:
    if after < before:
        words = f"loses {'all' if after == 0 else f'{before - after:,}'} of its {count(before, 'row')}"
    else:
        words = f"grows from {before:,} to {count(after, 'row')}"
    ratio = after / before if before else None
    return Move(finding, None, words, words, _severity(ratio or 0), before, after, ratio)


def _column_words(column: ColumnDiff, diff: TableDiff) -> tuple[str, str]:
    if _all_null(column, diff):
        return "becomes NULL in every row", "every value becomes NULL"
    for retype in diff.retyped:
        if (
            retype.name == column.name
            and column.before is None
            and "VARCHAR" in (retype.before, retype.after)
        ):
            return (f"turns from {retype.before} to {retype.after}",) * 2
    size = ratio_words(column.ratio) if column.ratio is not None else ""
    gist = f"values differ, total {size}" if size else "values differ"
    if column.factor is not None:
        factor = ratio_words(column.factor) or f"times {number(column.factor)}"
        gist = f"every value {factor}{', then rounded' if column.rounded else ''}"
    elif column.ratio == 1:
        gist = "values differ, same total"
    nulls = ""
    if column.nulls_before != column.nulls_after:
        nulls = f"NULLs go from {column.nulls_before:,} to {column.nulls_after:,}"

    if column.before is not None and column.after is not None and column.before != column.after:
        before, after = number_pair(column.before, column.after)
        verb = "falls" if column.after < column.before else "rises"
        predicate = f"{verb} from {before} to {after}{f', {size}' if size else ''}"
    elif size:
        predicate = f"is {size}"
    else:
        predicate = f"has different values{', though the same total' if column.ratio == 1 else ''}"
    return (f"{predicate} ({nulls})", f"{gist}; {nulls}") if nulls else (predicate, gist)


def _all_null(column: ColumnDiff, diff: TableDiff) -> bool:
    return 0 < column.nulls_after == diff.rows_after and column.nulls_before < diff.rows_before


def _column_severity(column: ColumnDiff, diff: TableDiff) -> float:
    if _all_null(column, diff):
        return _VANISHED
    ratio = column.factor if column.factor is not None else column.ratio
    if column.factor is None and ratio is not None and ratio < 0:
        return _CHANGE_OF_SIGN
    nulled = abs(column.nulls_after - column.nulls_before) / max(diff.rows_after, 1)
    return max(_NO_MEASURE if ratio is None else _severity(ratio), nulled)


def _severity(ratio: float) -> float:
    if not math.isfinite(ratio) or ratio <= 0:
        return _VANISHED
    # Two digits, so that rounding in a report can't decide which of two hundredfold errors leads.
    return max(float(f"{abs(math.log10(ratio)):.2g}"), _NO_MEASURE)
