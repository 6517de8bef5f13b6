"""Where the table is in a CSV file: its separator and header."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

from contract_court.errors import CourtError

_SEPARATORS = ",;\t|"
_SAMPLE_RECORDS = 200
_FIELD_CHARACTERS = 1 << 24
_NOT_A_NAME = re.compile(r"[-+]?\d[\d.,/: -]*")


@dataclass(frozen=True)
class Layout:
    """`header_line` is the line on which the header ends. A column with no name has an empty one."""

    separator: str
    header_line: int
    names: tuple[str, ...]


def find_layout(text: TextIO, path: Path) -> Layout:
    """The separator that splits the most rows evenly wins. Title rows above the header are passed over."""
    samples = {
        separator: list(islice(_records(text, path, separator, strict=False), _SAMPLE_RECORDS))
        for separator in _SEPARATORS
    }
    separator = max(samples, key=lambda candidate: _evenness(samples[candidate]))
    records = samples[separator]
    if not records:
        raise CourtError("The file is empty", file=path, remedy="It needs at least a row of column names.")
    line, header = _header(records)
    names = tuple(name.strip() for name in header)
    _check_names(names, path, line)
    return Layout(separator, line, names)


def rows(text: TextIO, path: Path, layout: Layout) -> Iterator[list[str]]:
    """The rows under the header, without the empty ones."""
    width = len(layout.names)
    for line, record in _records(text, path, layout.separator, strict=True):
        if line <= layout.header_line:
            continue
        if any(record[width:]) or any(layout.names[len(record) :]):
            raise CourtError(
                f"This row has {len(record)} fields and the header has {width}",
                file=path,
                line=line,
                remedy=f"Complete or remove the row, and put quotes around values with {layout.separator!r}.",
            )
        yield (record + [""] * width)[:width]


def _records(text: TextIO, path: Path, separator: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(max(csv.field_size_limit(), _FIELD_CHARACTERS))
    text.seek(0)
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=strict)
    start = 1
    try:
        for record in reader:
            if any(field.strip() for field in record):
                yield reader.line_num, record
            start = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise CourtError(
                f"This row is not valid CSV: {error}", file=path, line=start, remedy="Check its quotes."
            ) from error


def _usual_width(records: list[tuple[int, list[str]]]) -> tuple[int, int]:
    """The commonest number of fields, and how many records have it."""
    counts = Counter(len(record) for _, record in records)
    return max(counts.items(), key=lambda item: (item[1], item[0]), default=(0, 0))


def _evenness(records: list[tuple[int, list[str]]]) -> tuple[float, int]:
    width, count = _usual_width(records)
    return (count / len(records), width) if width > 1 else (0, 0)


def _header(records: list[tuple[int, list[str]]]) -> tuple[int, list[str]]:
    """The first record that fills most columns. A title fills one or two, even when it is padded."""
    filled = [sum(bool(field.strip()) for field in record) for _, record in records]
    widest = min(max(filled), _usual_width(records)[0])
    return next(record for record, count in zip(records, filled, strict=True) if count * 2 > widest)


def _check_names(names: tuple[str, ...], path: Path, line: int) -> None:
    given = [name for name in names if name]
    if all(map(_NOT_A_NAME.fullmatch, given)) or _NOT_A_NAME.fullmatch(given[0]):
        raise CourtError(
            "The first row starts with a value, not with a column's name",
            file=path,
            line=line,
            remedy="Add a row of column names.",
        )
    name, count = Counter(name.lower() for name in given).most_common(1)[0]
    if count > 1:
        raise CourtError(f"Two columns are called {name}", file=path, line=line, remedy="Rename one.")
