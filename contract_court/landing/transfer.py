"""Rows as text, which is how they pass between the application's sandbox and the warehouse's."""

import json
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol, cast

from contract_court.engines.protocol import BatchingSandbox, Failure, Sandbox
from contract_court.sql.relations import Column, Table, quote

TextRow = Sequence[str | None]

_ROWS_AT_ONCE = 50_000
# By the engine's dialect: a query for the rows of a JSON array, and the nth value of one. The JSON is
# written in hexadecimal, so that nothing in a value can be taken for SQL.
_UNPACKING: dict[str, tuple[str, Callable[[int], str]]] = {
    "duckdb": (
        "(SELECT unnest(CAST(CAST(decode(unhex('{}')) AS JSON) AS VARCHAR[][])) AS r)",
        lambda n: f"r[{n + 1}]",
    ),
    "postgres": (
        "json_array_elements(convert_from(decode('{}', 'hex'), 'UTF8')::json) AS r",
        "r ->> {}".format,
    ),
    "spark": (
        "(SELECT explode(from_json(decode(unhex('{}'), 'UTF-8'), 'array<array<string>>')) AS r)",
        "r[{}]".format,
    ),
}


class Runner(Protocol):
    """Runs queries of our own in a sandbox. `select` is given a name for each table."""

    @property
    def sandbox(self) -> Sandbox: ...

    def derive(self, select: Callable[..., str], *tables: Table) -> Table | Failure: ...


class LandingError(Exception):
    """A step of the landing failed, as when a value doesn't fit the warehouse's column."""


class PackedRows:
    """Numbered rows of text. They wait in a temporary file, as they may not fit in memory."""

    def __init__(self, batches: Iterable[Sequence[TextRow]] = ()) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._count = 0
        for batch in batches:
            numbered = [(str(number), *row) for number, row in enumerate(batch, self._count + 1)]
            self._file.write(json.dumps(numbered, separators=(",", ":")).encode() + b"\n")
            self._count += len(batch)

    def __len__(self) -> int:
        return self._count

    def arrays(self) -> Iterator[bytes]:
        """Each batch as a JSON array. Without rows there is one, which is empty."""
        self._file.seek(0)
        yield from self._file if self._count else [b"[]"]


def derived(runner: Runner, select: Callable[..., str], *tables: Table) -> Table:
    return _table(runner.derive(select, *tables))


def fetched(runner: Runner, select: Callable[..., str], *tables: Table) -> list[tuple[object, ...]]:
    found = derived(runner, select, *tables)
    return runner.sandbox.fetch(found, found.rows)


def as_text(column: Column) -> str:
    """A list is written as JSON."""
    name = quote(column.name)
    return f"CAST({f'to_json({name})' if is_list(column.type) else name} AS VARCHAR)"


def text_batches(runner: Runner, table: Table) -> Iterator[Sequence[TextRow]]:
    """All rows of a table whose columns are text. Run nothing else in the sandbox until the last."""
    assert isinstance(runner.sandbox, BatchingSandbox)
    return cast(Iterator[Sequence[TextRow]], runner.sandbox.batches(table, _ROWS_AT_ONCE))


def from_text(value: str, type_: str) -> str:
    return f"CAST(CAST({value} AS JSON) AS {type_})" if is_list(type_) else f"CAST({value} AS {type_})"


def is_list(type_: str) -> bool:
    return type_.endswith("[]")


def table_of(runner: Runner, names: Sequence[str], rows: PackedRows) -> Table:
    """A new table of text columns in the runner's sandbox. The first name is for the rows' numbers."""
    sandbox = runner.sandbox
    source, value = _UNPACKING[sandbox.dialect]
    listed = ", ".join(f"{value(at)} AS {name}" for at, name in enumerate(names))
    parts = [
        _table(sandbox.build(f"SELECT {listed} FROM {source.format(array.hex())}", {}, sandbox.dialect))
        for array in rows.arrays()
    ]
    if len(parts) == 1:
        return parts[0]
    whole = derived(runner, lambda *each: " UNION ALL ".join(f"SELECT * FROM {n}" for n in each), *parts)
    sandbox.drop(parts)
    return whole


def _table(built: Table | Failure) -> Table:
    if isinstance(built, Failure):
        raise LandingError(built.message)
    return built
