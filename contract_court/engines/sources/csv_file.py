"""A CSV file as people save it, read as typed columns."""

import csv
import glob
import io
import tempfile
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection
from sqlglot import exp
from sqlglot.errors import SqlglotError

from contract_court.engines.sources.csv_layout import Layout, find_layout, rows
from contract_court.engines.sources.csv_spellings import CUSTOMS, DECIMAL_COMMA, MISSING, STANDARD, Spelling
from contract_court.errors import CourtError
from contract_court.files.text import decode
from contract_court.sql.relations import quote

# To `dbt seed`, leading zeros don't make a number text, and a whole number is an INTEGER.
_SEED = (
    Spelling("INTEGER", r"[-+]?\d+"),
    *STANDARD[:3],
    Spelling("DOUBLE", r"[-+]?\d*\.?\d+"),
    *STANDARD[3:],
)


def select_csv(
    path: Path, connection: DuckDBPyConnection, types: Mapping[str, str] | None = None, *, seed: bool = False
) -> str:
    """A query for the file's rows. Columns not in `types` get the type that fits all of their values."""
    try:
        layout, source = _in_place(path, connection) or _rewritten(path, connection)
    except OSError as error:
        raise CourtError(f"The file can't be read: {error.strerror}", file=path) from error
    text = _Text(path, connection, source, layout.separator, seed)
    declared = {name.lower(): type_ for name, type_ in (types or {}).items()}
    columns = []
    for position, name in enumerate(layout.names):
        field = f"c{position}"
        if name or text.first(field, "true") is not None:
            value = text.typed(field, name, declared.get(name.lower()))
            columns.append(f"{value} AS {quote(name or f'column{position}')}")
    fields = ", ".join(f"c{position}" for position in range(len(layout.names)))
    return f"SELECT {', '.join(columns)} FROM {text.source} WHERE trim(concat({fields})) <> ''"


def _in_place(path: Path, connection: DuckDBPyConnection) -> tuple[Layout, str] | None:
    """The fields as text, if DuckDB reads the file as it is: UTF-8, with a header and then even rows."""
    with (
        suppress(UnicodeError, CourtError, duckdb.InvalidInputException),
        path.open(encoding="utf-8-sig") as text,
    ):
        first_line = text.readline()
        layout = find_layout(text, path)
        # DuckDB would keep a space after the separator as part of each value. The control characters
        # are those of UTF-16 and of a workbook.
        if (
            layout.header_line == 1
            and f"{layout.separator} " not in first_line
            and not {"\0", "\x03"} & set(first_line)
        ):
            source = _read_csv(path, layout.separator, len(layout.names), header=True)
            connection.execute(f"SELECT count(COLUMNS(*)) FROM {source}").fetchall()
            return layout, source
    return None


def _rewritten(path: Path, connection: DuckDBPyConnection) -> tuple[Layout, str]:
    """The fields of any other file, by way of a regular copy. A row that doesn't fit is named by its line."""
    data = path.read_bytes()
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise CourtError("This is a workbook or an archive", file=path, remedy="Save it as CSV.")
    text = io.StringIO(decode(data, path))
    layout = find_layout(text, path)
    table = f"temp.main.court_csv_{uuid.uuid4().hex}"
    with tempfile.TemporaryDirectory(prefix="contract-court-") as folder:
        copy = Path(folder, "rows.csv")
        with copy.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(rows(text, path, layout))
        source = _read_csv(copy, ",", len(layout.names), header=False)
        connection.execute(f"CREATE TEMP TABLE {table} AS SELECT * FROM {source}")
    return layout, table


def _read_csv(path: Path, separator: str, width: int, *, header: bool) -> str:
    file, delimiter = quote(glob.escape(str(path)), "'"), quote(separator, "'")
    columns = ", ".join(f"c{position}: 'VARCHAR'" for position in range(width))
    return (
        f"read_csv({file}, auto_detect = false, hive_partitioning = false, header = {header}, "
        f"delim = {delimiter}, quote = '\"', escape = '\"', columns = {{{columns}}})"
    )


@dataclass(frozen=True)
class _Text:
    """The file's fields, before they have types."""

    path: Path
    connection: DuckDBPyConnection
    source: str
    separator: str
    seed: bool

    def first(self, field: str, condition: str) -> str | None:
        """The field's first value that is not missing and meets the condition."""
        present = f"lower(trim({field})) NOT IN {list(MISSING)}".replace("\\\\", "\\")
        query = f"SELECT {field} FROM {self.source} WHERE {present} AND ({condition}) LIMIT 1"
        row = self.connection.execute(query).fetchone()
        return None if row is None else str(row[0])

    def typed(self, field: str, name: str, declared: str | None) -> str:
        plain = f"CASE WHEN lower({field}) <> 'null' THEN {field} END" if self.seed else field
        if declared:
            return self._declared(field, name, plain, declared)
        example = self.first(field, "true")
        if example is None:
            return f"try_cast({plain} AS INTEGER)" if self.seed else plain
        standard = self._fitting(field, example, _SEED if self.seed else STANDARD)
        if standard:
            return self._in_thousands(field, example) or standard
        readings = [reading for custom in CUSTOMS if (reading := self._fitting(field, example, custom))]
        for other in readings[1:]:
            if (value := self.first(field, f"{readings[0]} <> {other}")) is not None:
                raise CourtError(
                    f"Conversion Error: {value!r} in column {name} can be read in two ways, "
                    "and no other value settles it",
                    file=self.path,
                    remedy="Write dates as 2026-01-31 and numbers as 1234.5.",
                )
        if readings:
            return readings[0]
        self._refuse_totals(field, name)
        return plain

    def _in_thousands(self, field: str, example: str) -> str | None:
        """1.999 is a whole number in a file that writes its fractions with a comma."""
        if self.seed or self.separator == "," or self.first(field, f"contains({field}, '.')") is None:
            return None
        reading = self._fitting(field, example, DECIMAL_COMMA[:1])
        has_comma = r"regexp_full_match(trim(COLUMNS(*)), '[-+]?[\d.]+,(\d\d?|\d{4,})')"
        query = f"SELECT bool_or({has_comma}) FROM {self.source}"
        return reading if reading and any(self.connection.execute(query).fetchall()[0]) else None

    def _refuse_totals(self, field: str, name: str) -> None:
        """A spreadsheet's row of totals would make a column text, and double every sum."""
        is_total = f"regexp_full_match(trim({field}), '(?i)(grand )?(totals?|sum):?')"
        if (word := self.first(field, is_total)) is None:
            return
        rest = replace(self, source=f"(FROM {self.source} WHERE NOT {is_total})")
        if (example := rest.first(field, "true")) and rest._fitting(field, example, STANDARD):
            raise CourtError(
                f"The row with {word!r} in column {name} holds totals", file=self.path, remedy="Remove it."
            )

    def _fitting(self, field: str, example: str, spellings: Sequence[Spelling]) -> str | None:
        """The first reading that fits every value. One example rules most out without a scan."""
        trials = ", ".join(spelling.read("trim($1)") + " IS NOT NULL" for spelling in spellings)
        [fits] = self.connection.execute(f"SELECT {trials}".replace("$1", quote(example, "'"))).fetchall()
        for spelling, fit in zip(spellings, fits, strict=True):
            reading = spelling.read(f"trim({field})")
            if fit and self.first(field, f"{reading} IS NULL") is None:
                return reading
        return None

    def _declared(self, field: str, name: str, plain: str, declared: str) -> str:
        try:
            type_ = exp.DataType.build(declared, dialect="duckdb").sql("duckdb")
            misfit = self.first(field, f"try_cast({field} AS {type_}) IS NULL")
        except (SqlglotError, duckdb.CatalogException, duckdb.BinderException) as error:
            raise CourtError(
                f"Column {name} has the unknown type {declared!r}",
                file=self.path,
                remedy="Check column_types.",
            ) from error
        if misfit is not None:
            raise CourtError(
                f"Conversion Error: {misfit!r} in column {name} is not a {declared}",
                file=self.path,
                remedy="Mend the value, or the column's entry in column_types.",
            )
        return f"try_cast({plain} AS {type_})"
