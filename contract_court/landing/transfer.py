"""Rows as text, which is how they pass between the application's sandbox and the warehouse's."""

import json
from collections.abc import Callable, Sequence
from typing import Protocol, cast

from contract_court.engines.protocol import Failure, Sandbox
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


def derived(runner: Runner, select: Callable[..., str], *tables: Table) -> Table:
    return _table(runner.derive(select, *tables))


def fetched(runner: Runner, select: Callable[..., str], *tables: Table) -> list[tuple[object, ...]]:
    found = derived(runner, select, *tables)
    return runner.sandbox.fetch(found, found.rows)


def as_text(runner: Runner, table: Table, columns: Sequence[Column]) -> Table:
    """These columns as `c0`, `c1` and so on, with lists written as JSON."""
    values = (f"to_json({quote(c.name)})" if is_list(c.type) else quote(c.name) for c in columns)
    listed = ", ".join(f"CAST({value} AS VARCHAR) AS c{at}" for at, value in enumerate(values))
    return derived(runner, lambda name: f"SELECT {listed or '1 AS nothing'} FROM {name}", table)


def text_rows(runner: Runner, table: Table) -> list[TextRow]:
    """All rows of a table whose columns are text."""
    return cast(list[TextRow], runner.sandbox.fetch(table, table.rows))


def from_text(value: str, type_: str) -> str:
    return f"CAST(CAST({value} AS JSON) AS {type_})" if is_list(type_) else f"CAST({value} AS {type_})"


def is_list(type_: str) -> bool:
    return type_.endswith("[]")


def table_of(runner: Runner, names: Sequence[str], rows: Sequence[TextRow]) -> Table:
    """A new table of text columns in the runner's sandbox."""
    sandbox = runner.sandbox
    source, value = _UNPACKING[sandbox.dialect]
    listed = ", ".join(f"{value(at)} AS {name}" for at, name in enumerate(names))
    parts = []
    for start in range(0, len(rows) or 1, _ROWS_AT_ONCE):
        packed = json.dumps(rows[start : start + _ROWS_AT_ONCE], separators=(",", ":")).encode().hex()
        parts.append(
            _table(sandbox.build(f"SELECT {listed} FROM {source.format(packed)}", {}, sandbox.dialect))
        )
    if len(parts) == 1:
        return parts[0]
    whole = derived(runner, lambda *each: " UNION ALL ".join(f"SELECT * FROM {n}" for n in each), *parts)
    sandbox.drop(parts)
    return whole


def _table(built: Table | Failure) -> Table:
    if isinstance(built, Failure):
        raise LandingError(built.message)
    return built
