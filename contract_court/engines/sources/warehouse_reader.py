"""Snowflake, BigQuery or Databricks as a source. Only what is needed is fetched, up to a limit."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

from duckdb import DuckDBPyConnection

from contract_court.engines.protocol import SandboxConfig, TablePart
from contract_court.engines.sources.read_tally import ReadTally
from contract_court.engines.sources.reader import Constraints
from contract_court.engines.sources.schema_objects import SchemaObjects
from contract_court.engines.sources.warehouse import Draw, Read, StoredColumn, Warehouse, ZonedWarehouse
from contract_court.engines.sources.warehouse_catalog import WarehouseCatalog
from contract_court.engines.sources.warehouse_columns import as_column, constraints_of
from contract_court.engines.sources.warehouse_functions import WarehouseFunctions
from contract_court.engines.sources.warehouse_session import WarehouseSession
from contract_court.errors import CourtError
from contract_court.sql.relations import Column, Relation, literal, quote

_BATCH = "court_warehouse_batch"
_FETCHED = "temp.court_warehouse_rows"
_DRAW_DIGITS = 6
_MEGABYTE = 2**20
# From this size on, a read is also logged, since progress shows only on a terminal.
LARGE_BYTES = 100 * _MEGABYTE


class WarehouseReader:
    def __init__(
        self,
        connection: DuckDBPyConnection,
        config: SandboxConfig,
        warehouse: Warehouse,
        limit_megabytes: int,
        progress: Callable[[str], None] | None = None,
    ) -> None:
        self.connection = connection
        self._dialect = config.dialect
        self._warehouse = warehouse
        self._limit_megabytes = limit_megabytes
        self._progress = progress
        self._session = WarehouseSession(warehouse)
        self._columns: dict[Relation, Sequence[StoredColumn]] = {}
        self.tally = ReadTally()
        self._holds_rows = False
        try:
            self._catalog = WarehouseCatalog(self._session, config)
            self._functions = WarehouseFunctions(self._session, self._catalog, config)
            self._functions.mark_blind_views()
        except BaseException:
            self._session.close()
            raise

    def catalog(self) -> Mapping[Relation, str | None]:
        return self._catalog.queries

    def columns(self, relation: Relation) -> tuple[Column, ...]:
        """Types are spelt as DuckDB spells them once the table is loaded."""
        columns = map(as_column, self._describe(relation))
        return tuple(replace(each, type=str(self.connection.sqltype(each.type))) for each in columns)

    def constraints(self, relation: Relation) -> Constraints:
        return constraints_of(self._describe(relation), self._dialect, self.connection)

    def schema_objects(self, called: Collection[str]) -> SchemaObjects:
        objects = SchemaObjects(functions=self._functions.called(called))
        if not isinstance(self._warehouse, ZonedWarehouse):
            return objects
        return replace(objects, time_zone=self._session.call("the time zone", self._warehouse.time_zone))

    def enums(self) -> Mapping[str, tuple[str, ...]]:
        return {}

    def expect(self, parts: Mapping[Relation, TablePart]) -> None:
        """The limit is on all that is in the tally."""
        new = [each for each in parts.items() if each not in self.tally.sizes]
        if not new:
            return
        sizes = {**self.tally.sizes, **{each: self._size(*each) for each in new}}
        if sum(sizes.values()) > self._limit_megabytes * _MEGABYTE:
            (largest, _), size = max(sizes.items(), key=lambda item: item[1])
            raise CourtError(
                f"This would read about {_megabytes(sum(sizes.values()))}, of which {largest} is "
                f"{_megabytes(size)}, and read_limit_megabytes is {self._limit_megabytes:,}",
                file=self._warehouse.address,
                remedy=self.tally.remedy,
            )
        self.tally.sizes = sizes
        size = sum(sizes[each] for each in new)
        notice = f"Reading about {_megabytes(size)} from {self._warehouse.address}"
        if size >= LARGE_BYTES:
            logging.getLogger("contract_court").warning(notice)
        if self._progress:
            self._progress(notice)

    def drawn(self, key: str, share: float) -> str:
        return f"md5({quote(key)}::VARCHAR) < {literal(_below(share))}"

    def select(self, relation: Relation) -> str:
        return self.select_part(relation, TablePart())

    def select_part(self, relation: Relation, part: TablePart) -> str:
        """A warehouse gives rows in no set order. They are sorted here, so that two runs agree."""
        self.expect({relation: part})
        read = self._read(relation, part)
        self._session.call(str(relation), partial(self._fetch, read))
        places = {column.name: f"c{place}" for place, column in enumerate(read.columns)}
        listed = ", ".join(
            f"CAST({places.get(column.name, 'NULL')} AS {column.type})"
            f"{f' COLLATE {column.collation}' if column.collation else ''} AS {quote(column.name)}"
            for column in self.columns(relation)
        )
        order = ", ".join(f"fetched.{place}" for place in places.values())
        return f"SELECT {listed} FROM {_FETCHED} AS fetched ORDER BY {order}"

    def close(self) -> None:
        self._session.close()
        if self._holds_rows:
            self._holds_rows = False
            self.connection.execute(f"DROP TABLE IF EXISTS {_FETCHED}")

    def _describe(self, relation: Relation) -> Sequence[StoredColumn]:
        if relation not in self._columns:
            ask = partial(self._warehouse.columns, self._catalog.stored_as(relation))
            columns, address = self._session.call(str(relation), ask), self._warehouse.address
            if not columns:
                cause = f"{relation} can't be read: it shows no columns"
                raise CourtError(cause, file=address, remedy=self._warehouse.grants)
            counts = Counter(column.name.lower() for column in columns)
            if twins := [quote(column.name) for column in columns if counts[column.name.lower()] > 1]:
                cause = f"The columns {' and '.join(twins)} of {relation} differ only in letter case"
                raise CourtError(cause, file=address, remedy="Rename one.")
            self._columns[relation] = columns
        return self._columns[relation]

    def _read(self, relation: Relation, part: TablePart) -> Read:
        columns = {column.name.lower(): column for column in self._describe(relation)}
        wanted = [column for name, column in columns.items() if part.columns is None or name in part.columns]
        draw = Draw(columns[part.sample_key.lower()], _below(part.share)) if part.sample_key else None
        # Where only the number of rows matters, any narrow column gives it.
        narrow = min(columns.values(), key=lambda column: column.type not in ("BOOLEAN", "BIGINT", "DATE"))
        return Read(self._catalog.stored_as(relation), wanted or [narrow], draw)

    def _size(self, relation: Relation, part: TablePart) -> float:
        size = self._session.call(str(relation), partial(self._warehouse.size, self._read(relation, part)))
        return (size or 0) * (part.share if part.sample_key else 1)

    def _fetch(self, read: Read) -> None:
        """Each try starts with an empty table, so that a lost connection neither drops nor doubles a row."""
        declared = ", ".join(f"c{place} {column.type}" for place, column in enumerate(read.columns))
        self.connection.execute(f"CREATE OR REPLACE TEMP TABLE {_FETCHED} ({declared})")
        self._holds_rows = True
        names = [f"c{place}" for place in range(len(read.columns))]
        values = ", ".join(
            re.sub(r"\bvalue\b", name, column.received)
            for name, column in zip(names, read.columns, strict=True)
        )
        for batch in self._warehouse.batches(read):
            self.connection.register(_BATCH, batch.rename_columns(names))
            try:
                self.connection.execute(f"INSERT INTO {_FETCHED} SELECT {values} FROM {_BATCH}")
            finally:
                self.connection.unregister(_BATCH)


def _below(share: float) -> str:
    """The bound below which this share of all MD5 digests sort."""
    return f"{min(round(share * 16**_DRAW_DIGITS), 16**_DRAW_DIGITS - 1):0{_DRAW_DIGITS}x}"


def _megabytes(size: float) -> str:
    return f"{max(size / _MEGABYTE, 1):,.0f} MB"
