"""A sandbox for a database that can't be reached: its schema from its migrations, its rows from a copy."""

import json
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, fields
from typing import Protocol
from urllib.parse import quote as escaped
from urllib.parse import urlencode

import psycopg
from psycopg.conninfo import conninfo_to_dict

from contract_court.engines.postgres.catalog import Catalog, Name
from contract_court.engines.postgres.connections import describe
from contract_court.engines.postgres.database import ScratchDatabase, Site
from contract_court.engines.postgres.errors import PostgresUnavailableError
from contract_court.engines.postgres.opening import open_database, parsed_scratch_url
from contract_court.engines.postgres.private_server import private_server
from contract_court.engines.postgres.sandbox import PostgresSandbox
from contract_court.engines.postgres.scratch_server import OLDEST_VERSION, scratch_server
from contract_court.engines.postgres.script import Batch, run_batches
from contract_court.engines.postgres.source import Locale, PostgresSource, open_source
from contract_court.engines.protocol import SandboxConfig
from contract_court.engines.sources.postgres_url import PostgresUrl
from contract_court.engines.watchdog import Watchdog
from contract_court.sql.relations import quote

_COPY_ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"})


class CopiedRows(Protocol):
    """The rows of the tables that have a copy somewhere else."""

    def lacking(self, table: Name, columns: Sequence[str]) -> Sequence[str] | None:
        """Those of the columns that the copy doesn't have. None if the table has no copy."""

    def batches(self, table: Name, columns: Sequence[str]) -> Iterator[Sequence[Sequence[str | None]]]:
        """The rows as text, with lists as JSON, and NULL for a column that is lacking."""


@dataclass(frozen=True)
class _ReplayedSource(PostgresSource):
    catalog: Catalog
    copy: CopiedRows

    def copy_out(self, name: Name, columns: Sequence[str]) -> Generator[bytes, None, None]:
        if self.copy.lacking(name, columns) is None:
            yield from super().copy_out(name, columns)
            return
        arrays = {
            each.name for each in self.catalog.by_name[name].attributes if each.type.base.endswith("[]")
        }
        are_arrays = [column in arrays for column in columns]
        for batch in self.copy.batches(name, columns):
            yield "".join("\t".join(map(_copy_text, row, are_arrays)) + "\n" for row in batch).encode()


def open_replayed(
    config: SandboxConfig,
    files: Sequence[Sequence[Batch]],
    copy: CopiedRows,
    scratch_url: str | None,
    warehouse_url: str | None,
) -> PostgresSandbox:
    """Run the files in an empty database, and take that as the source. Raises CourtError.

    The scratch server must not be the one at `warehouse_url`.
    """
    url = parsed_scratch_url(scratch_url) if scratch_url else None
    with ExitStack() as opened:
        conninfo = url.full if url else opened.enter_context(private_server(OLDEST_VERSION))
        with ExitStack() as checking:
            warehouse = (
                checking.enter_context(open_source(PostgresUrl.parse(warehouse_url)))
                if warehouse_url
                else None
            )
            server = opened.enter_context(scratch_server(conninfo, warehouse, url))
        name, _ = server.create_database(Locale("UTF8", "C.UTF-8", "C.UTF-8"))
        address = _url(server.conninfo(name))
        with open_source(PostgresUrl.parse(address)) as empty:
            pass  # A snapshot that stayed open would hold up CREATE INDEX CONCURRENTLY.
        watchdog = Watchdog(config.query_seconds)
        opened.callback(watchdog.stop)
        site = Site(empty, server, watchdog, config)
        with closing(ScratchDatabase(site, name, empty.settings)) as database:
            for file in files:
                run_batches(database, file, config.schema)
            database.refresh_catalog()
            _allow_lacking_values(database, copy)

        def with_copied_rows(source: PostgresSource) -> PostgresSource:
            own = {field.name: getattr(source, field.name) for field in fields(source)}
            return _ReplayedSource(**own | {"identity": frozenset()}, catalog=database.catalog, copy=copy)

        original, notes = opened.enter_context(
            open_database(config, address, scratch_url or _url(conninfo), with_copied_rows)
        )
        return PostgresSandbox(config, original, notes, opened.pop_all())


def _allow_lacking_values(database: ScratchDatabase, copy: CopiedRows) -> None:
    """A loader is often told to leave out a column, such as a password's hash."""
    for table in (each for each in database.catalog.relations.values() if each.kind == "r"):
        required = [each.name for each in table.attributes if each.not_null and not each.is_generated]
        for column in copy.lacking(table.name, required) or ():
            try:
                database.connection.execute(
                    f"ALTER TABLE {table.name.sql} ALTER {quote(column)} DROP NOT NULL"
                )
            except psycopg.Error as error:
                raise PostgresUnavailableError(
                    f"The copy of {table.name} lacks its column {column}: {describe(error)}"
                ) from error


def _url(conninfo: str) -> str:
    parts: Mapping[str, object] = conninfo_to_dict(conninfo)
    return f"postgresql://?{urlencode(parts, quote_via=escaped)}"


def _copy_text(value: str | None, is_array: bool) -> str:
    if value is None:
        return "\\N"
    if is_array and value.startswith("["):
        value = _array(json.loads(value, parse_float=str, parse_int=str))
    return value.translate(_COPY_ESCAPES)


def _array(value: object) -> str:
    if isinstance(value, list):
        return "{" + ",".join(map(_array, value)) + "}"
    if value is None:
        return "NULL"
    text = value if isinstance(value, str) else json.dumps(value)
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
