"""From settings to an engine. Each is imported only when it is chosen."""

from functools import partial
from pathlib import Path

from contract_court.engines.duck.sandbox import DuckSandbox, OpenReader
from contract_court.engines.protocol import Engine
from contract_court.settings.schema import Settings


def choose_engine(settings: Settings, source: str | None) -> Engine:
    return partial(DuckSandbox, open_reader=_reader(source) if source else None)


def _reader(source: str) -> OpenReader:
    from contract_court.engines.sources.duckdb_file import DuckDBFileReader

    return partial(DuckDBFileReader, file=Path(source))
