"""A changed model's sample rows, narrowed to the columns worth reading."""

from dataclasses import dataclass

from contract_court.reporting.moves import moves_of
from contract_court.reporting.phrases import shortened
from contract_court.simulation.results import Finding

MOST_COLUMNS = 6
CONTEXT_COLUMNS = 2


@dataclass(frozen=True)
class SampleRow:
    """`side` is `before` or `after`. `differs` marks the cells that moved."""

    side: str
    cells: tuple[str, ...]
    differs: tuple[bool, ...]


@dataclass(frozen=True)
class SampleTable:
    columns: tuple[str, ...]
    rows: tuple[SampleRow, ...]


def sample_table(finding: Finding) -> SampleTable | None:
    """The first columns, which usually say which row it is, and those that moved the most."""
    diff = finding.shown.diff
    if diff is None or not (diff.samples.before or diff.samples.after):
        return None
    samples = diff.samples
    moved = [samples.columns.index(m.column) for m in moves_of(finding) if m.column in samples.columns]
    steady = [index for index in range(len(samples.columns)) if index not in moved]
    kept = sorted([*steady[:CONTEXT_COLUMNS], *moved][:MOST_COLUMNS])

    def row(side: str, values: tuple[str | None, ...]) -> SampleRow:
        cells = tuple(_cell(values[index]) for index in kept)
        return SampleRow(side, cells, tuple(index in moved for index in kept))

    before = [row("before", values) for values in samples.before]
    after = [row("after", values) for values in samples.after]
    rows = [*before, *after]
    if samples.paired and len(before) == len(after):
        rows = [side for pair in zip(before, after, strict=True) for side in pair]
    return SampleTable(tuple(samples.columns[index] for index in kept), tuple(rows))


def _cell(value: str | None) -> str:
    return "NULL" if value is None else shortened(value, 32) or "''"
