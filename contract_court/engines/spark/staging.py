"""Sources outside the cluster's catalog, brought within Spark's reach."""

import re
from itertools import count
from pathlib import Path

import duckdb
from pyarrow import parquet
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema
from sqlglot import exp

from contract_court.engines.duck.sandbox import OpenReader
from contract_court.engines.protocol import SandboxConfig
from contract_court.engines.scratch import Scratch
from contract_court.engines.sources.folder_reader import FolderReader
from contract_court.engines.sources.with_files import WithFiles
from contract_court.engines.spark.cluster import Cluster
from contract_court.engines.spark.failures import if_allowed
from contract_court.errors import CourtError
from contract_court.limits import MIB
from contract_court.sql.relations import Column, Relation, literal, quote

_UPLOAD_BYTES = 256 * MIB
_Type = exp.DataType.Type
# Types that Spark has no match for, or that Parquet would blur.
_STAND_INS = {
    **dict.fromkeys((_Type.INT128, _Type.UINT128), "DECIMAL(38, 0)"),
    **dict.fromkeys((_Type.TIMESTAMP_NS, _Type.TIMESTAMP_MS, _Type.TIMESTAMP_S), "TIMESTAMP"),
    **dict.fromkeys((_Type.BIT, _Type.ENUM, _Type.INTERVAL, _Type.JSON, _Type.UUID), "TEXT"),
    **dict.fromkeys((_Type.TIME, _Type.TIMETZ, _Type.UNION, _Type.VARIANT), "TEXT"),
    _Type.UTINYINT: "SMALLINT",
    _Type.USMALLINT: "INTEGER",
    _Type.UINT: "BIGINT",
    _Type.UBIGINT: "DECIMAL(20, 0)",
}


class Staging:
    """Parquet is read in place if the cluster sees it. The rest passes through DuckDB into Parquet.

    Call `frame` while the cluster is `running`.
    """

    def __init__(self, cluster: Cluster, config: SandboxConfig, open_reader: OpenReader | None) -> None:
        self._cluster = cluster
        self._serial = count()
        self._scratch = Scratch()
        self._connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "temp_directory": str(self._scratch.path / "spill"),
            }
        )
        try:
            source = open_reader(self._connection, config) if open_reader else None
        except BaseException:
            self._connection.close()
            self._scratch.close()
            raise
        self.reader = WithFiles(self._connection, config, source)
        stored = source.tables if isinstance(source, FolderReader) else {}
        self._in_place = {
            r: t.path for r, t in stored.items() if t.kind == "parquet" and r not in config.external
        }

    def frame(self, relation: Relation) -> DataFrame:
        if relation in self._in_place:
            with if_allowed():
                return self._read(self._in_place[relation])
        file = self._scratch.path / f"{next(self._serial)}.parquet"
        try:
            columns = ", ".join(map(_carried, self.reader.columns(relation)))
            self._connection.execute(
                f"COPY (SELECT {columns} FROM ({self.reader.select(relation)})) TO {literal(file)}"
            )
        except duckdb.Error as error:
            raise CourtError(
                f"{relation} cannot be read from the source: {str(error).splitlines()[0]}"
            ) from error
        return self._upload(relation, file) if self._cluster.remote else self._read(file)

    def release(self) -> None:
        """Let go of the source. The staged files stay until `close`."""
        self.reader.close()

    def close(self) -> None:
        self.reader.close()
        self._connection.close()
        self._scratch.close()

    def _read(self, path: Path) -> DataFrame:
        pattern = re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", path.as_posix())
        frame = self._cluster.spark.read.option("mergeSchema", True).parquet(f"file:{pattern}")
        # Spark Connect looks at the files only when it is asked for the schema.
        return frame.to(frame.schema)

    def _upload(self, relation: Relation, file: Path) -> DataFrame:
        metadata = parquet.read_metadata(file)
        if sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups)) > _UPLOAD_BYTES:
            raise CourtError(
                f"{relation} is larger than the {_UPLOAD_BYTES // MIB} MiB that are sent to a remote cluster",
                remedy="Put it in the cluster's catalog, or in Parquet files that the cluster can read.",
            )
        table = parquet.read_table(file)
        schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
        return self._cluster.spark.createDataFrame(table, schema)


def _carried(column: Column) -> str:
    def stand_in(node: exp.Expr) -> exp.Expr:
        known = isinstance(node, exp.DataType) and node.this in _STAND_INS
        return exp.DataType.build(_STAND_INS[node.this], dialect="duckdb") if known else node

    type_ = exp.DataType.build(column.type, dialect="duckdb", udt=True)
    name, carried = quote(column.name), type_.transform(stand_in)
    return name if carried == type_ else f"CAST({name} AS {carried.sql('duckdb')}) AS {name}"
