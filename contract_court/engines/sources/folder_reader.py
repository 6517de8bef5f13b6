"""A folder of Parquet, CSV and Delta tables as a source."""

import glob
from collections.abc import Mapping
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from contract_court.engines.extras import needing
from contract_court.engines.protocol import SandboxConfig
from contract_court.engines.sources.csv_file import select_csv
from contract_court.engines.sources.folder import StoredTable, stored_tables
from contract_court.engines.sources.reader import RowsOnly
from contract_court.errors import CourtError
from contract_court.sql.relations import Column, Relation, quote

_STREAM = "court_delta_stream"


class FolderReader(RowsOnly):
    """`version` picks an earlier version of the Delta tables."""

    def __init__(
        self, connection: DuckDBPyConnection, config: SandboxConfig, folder: Path, version: int | None = None
    ) -> None:
        self.connection = connection
        self.tables = stored_tables(folder, config)
        self._config = config
        self._version = version
        self._csv_queries: dict[Relation, str] = {}
        self._streaming = False
        if version is not None and all(table.kind != "delta" for table in self.tables.values()):
            raise CourtError(
                "Only Delta tables have versions, and this folder holds none",
                file=folder,
                remedy="Leave out source_version.",
            )

    def catalog(self) -> Mapping[Relation, str | None]:
        return dict.fromkeys(self.tables)

    def columns(self, relation: Relation) -> tuple[Column, ...]:
        try:
            described = self.connection.execute(f"DESCRIBE {self.select(relation)}").fetchall()
        except duckdb.Error as error:
            cause = str(error).splitlines()[0]
            raise CourtError(f"{relation} can't be read: {cause}", file=self.tables[relation].path) from error
        return tuple(Column(name, type_) for name, type_, *_ in described)

    def select(self, relation: Relation) -> str:
        table = self.tables[relation]
        if table.kind == "parquet":
            return _select_parquet(table)
        if table.kind == "delta":
            with needing("delta"):
                from contract_court.engines.sources.delta import read_delta
            self.connection.register(_STREAM, read_delta(table.path, self._version))
            self._streaming = True
            return f"SELECT * FROM {_STREAM}"
        if relation not in self._csv_queries:
            seed = self._config.seeds.get(relation)
            self._csv_queries[relation] = select_csv(table.path, self.connection, seed.types if seed else {})
        return self._csv_queries[relation]

    def close(self) -> None:
        if self._streaming:
            self.connection.unregister(_STREAM)
            self._streaming = False


def _select_parquet(table: StoredTable) -> str:
    files = table.parquet_files()
    listed = ", ".join(quote(glob.escape(str(file)), "'") for file in files)
    inside = _partition_keys(files[0].parent.relative_to(table.path)) if table.path.is_dir() else set()
    # DuckDB also takes a `key=value` folder above the table's own for one of its columns.
    outside = sorted(_partition_keys(table.path) - inside) if inside else []
    exclude = f" EXCLUDE ({', '.join(map(quote, outside))})" if outside else ""
    options = f"union_by_name = true, hive_partitioning = {bool(inside)}"
    return f"SELECT *{exclude} FROM read_parquet([{listed}], {options})"


def _partition_keys(folder: Path) -> set[str]:
    return {part.partition("=")[0] for part in folder.parts if part.count("=") == 1}
