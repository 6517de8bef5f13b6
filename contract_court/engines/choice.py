"""From settings to an engine and a reader of the source. Each is imported only when it is chosen."""

import re
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

from contract_court.engines.duck.sandbox import DuckSandbox, OpenReader
from contract_court.engines.extras import needing
from contract_court.engines.protocol import Engine
from contract_court.engines.sources.warehouse_source import ADAPTERS, WarehouseSource
from contract_court.errors import CourtError
from contract_court.settings.schema import Settings

_SCHEME = re.compile(r"([a-z][a-z0-9]+)(\+\w+)?://", re.IGNORECASE)
_SOURCES = "Give a DuckDB file, a folder of Parquet, CSV or Delta tables, or a postgresql:// URL."


def choose_engine(
    settings: Settings, source: str | None, progress: Callable[[str], None] | None = None
) -> Engine:
    """The engine that translates. With no source, DuckDB has only dbt's files, and Spark its catalog too.

    Spark finds a cloud warehouse's tables in that catalog, so that they never pass through this machine.
    """
    open_reader = None
    if source and not (settings.engine == "spark" and isinstance(source, WarehouseSource)):
        open_reader = source_reader(source, settings.source_version, settings.read_limit_megabytes, progress)
    if settings.engine == "spark":
        with needing("spark"):
            from contract_court.engines.spark.sandbox import SparkSandbox
        return partial(
            SparkSandbox,
            open_reader=open_reader,
            remote=settings.spark_remote,
            version=settings.source_version,
            scratch_schema=settings.spark_scratch_schema,
        )
    return partial(DuckSandbox, open_reader=open_reader)


def is_postgres_url(source: str) -> bool:
    scheme = _SCHEME.match(source)
    return scheme is not None and scheme[1].lower() in {"postgres", "postgresql"}


def source_reader(
    source: str,
    version: int | None,
    limit_megabytes: int = Settings.read_limit_megabytes,
    progress: Callable[[str], None] | None = None,
) -> OpenReader:
    scheme = _SCHEME.match(source)
    if not scheme and Path(source).is_dir():
        from contract_court.engines.sources.folder_reader import FolderReader

        return partial(FolderReader, folder=Path(source), version=version)
    if version is not None:
        raise CourtError("Only a folder of Delta tables has versions", remedy="Leave out source_version.")
    if not scheme:
        from contract_court.engines.sources.duckdb_file import DuckDBFileReader

        if Path(source).suffix.lower() in {".csv", ".parquet"}:
            raise CourtError("One file is not a source", file=source, remedy=_SOURCES)
        return partial(DuckDBFileReader, file=Path(source))
    if isinstance(source, WarehouseSource):
        with needing(source.adapter):
            module = import_module(f"contract_court.engines.sources.{source.adapter}")
        from contract_court.engines.sources.warehouse_reader import WarehouseReader

        return lambda connection, config: WarehouseReader(
            connection, config, module.open_warehouse(source.output), limit_megabytes, progress
        )
    if scheme[1].lower() in ADAPTERS:
        raise CourtError(
            f"A {scheme[0]} URL is not a source",
            remedy="Leave out --source, and name the warehouse's target in profiles.yml with --target.",
        )
    if not is_postgres_url(source):
        raise CourtError(f"A {scheme[0]} URL is not a source", remedy=_SOURCES)
    with needing("postgres"):
        from contract_court.engines.sources.postgres import PostgresReader
    return partial(PostgresReader, url=source)
