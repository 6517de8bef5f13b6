"""A changed model's sample rows, each old row beside its new one."""

from dataclasses import dataclass

from contract_court.engines.differences import TableDiff
from contract_court.reporting.phrases import shortened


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


def sample_table(diff: TableDiff | None) -> SampleTable | None:
    if diff is None or not (diff.samples.before or diff.samples.after):
        return None
    samples = diff.samples
    moved = {column.name for column in diff.columns}

    def row(side: str, values: tuple[str | None, ...]) -> SampleRow:
        return SampleRow(side, tuple(map(_cell, values)), tuple(name in moved for name in samples.columns))

    before = [row("before", values) for values in samples.before]
    after = [row("after", values) for values in samples.after]
    rows = [*before, *after]
    if samples.paired and len(before) == len(after):
        rows = [side for pair in zip(before, after, strict=True) for side in pair]
    return SampleTable(samples.columns, tuple(rows))


def _cell(value: str | None) -> str:
    return "NULL" if value is None else shortened(value, 32) or "''"
