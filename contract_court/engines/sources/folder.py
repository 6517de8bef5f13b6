"""The tables in a source folder."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from contract_court.engines.protocol import SandboxConfig
from contract_court.errors import CourtError
from contract_court.sql.relations import Relation

_LAYOUT = "Lay it out as <schema>/<table>.parquet, <schema>/<table>.csv or <schema>/<table>/."


@dataclass(frozen=True)
class StoredTable:
    """`path` is a file, or a folder of Parquet files or of a Delta table."""

    kind: Literal["parquet", "csv", "delta"]
    path: Path

    def parquet_files(self) -> list[Path]:
        """The data files, without what writers leave beside them, such as `_temporary/`."""
        if self.path.is_file():
            return [self.path]
        return sorted(_parquet_files(self.path))


def stored_tables(folder: Path, config: SandboxConfig) -> dict[Relation, StoredTable]:
    """A file that is in no schema's folder belongs to the profile's schema."""
    tables: dict[Relation, StoredTable] = {}
    try:
        for entry in _visible(folder.absolute()):
            is_schema = entry.is_dir() and not _is_delta(entry)
            # Spark and Hive call a schema's folder `<schema>.db`.
            schema = entry.name.removesuffix(".db") if is_schema else config.schema
            for path in _visible(entry) if is_schema else [entry]:
                if (table := _table_at(path)) is None:
                    continue
                name = path.name if path.is_dir() and path.suffix != ".parquet" else path.stem
                relation = Relation(config.database, schema, name)
                if relation in tables:
                    raise CourtError(
                        f"{relation} is also in {tables[relation].path}",
                        file=path,
                        remedy="Keep one of them.",
                    )
                tables[relation] = table
    except OSError as error:
        raise CourtError(f"The source can't be listed: {error.strerror}", file=error.filename) from error
    if not tables:
        raise CourtError("This folder holds no tables", file=folder, remedy=_LAYOUT)
    return tables


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def _is_delta(path: Path) -> bool:
    return (path / "_delta_log").is_dir()


def _parquet_files(folder: Path) -> Iterator[Path]:
    for path in _visible(folder):
        if path.name.startswith("_") and "=" not in path.name:
            continue
        if path.is_dir():
            yield from _parquet_files(path)
        elif path.suffix.lower() == ".parquet":
            yield path


def _table_at(path: Path) -> StoredTable | None:
    if _is_delta(path):
        return StoredTable("delta", path)
    if path.is_dir():
        return StoredTable("parquet", path) if any(_parquet_files(path)) else None
    if path.suffix.lower() == ".parquet":
        return StoredTable("parquet", path)
    return StoredTable("csv", path) if path.suffix.lower() in {".csv", ".tsv"} else None
