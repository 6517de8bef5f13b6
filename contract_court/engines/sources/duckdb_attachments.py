"""A DuckDB file and those that the profile attaches to it, opened read-only."""

import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import duckdb

from contract_court.engines.protocol import SandboxConfig
from contract_court.engines.scratch import Scratch
from contract_court.errors import CourtError
from contract_court.sql.relations import literal

_COPY_ATTEMPTS = 3
_HELD = re.compile(
    r"Could not set lock|Conflicting lock|file handle conflict|used by another process", re.IGNORECASE
)


class AttachedFiles:
    """`databases` gives, for each file's alias in the connection, the name that the project knows it by."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, config: SandboxConfig, file: Path) -> None:
        self._connection = connection
        self._copies: Scratch | None = None
        self.databases: dict[str, str] = {}
        try:
            for database, path in {**config.attachments, config.database: file}.items():
                self._attach(database, path)
        except BaseException:
            self.close()
            raise

    def _attach(self, database: str, file: Path) -> None:
        if not file.is_file():
            raise CourtError(
                "There is no such DuckDB file",
                file=file,
                remedy="Check the path in profiles.yml, or pass --source.",
            )
        alias = f"court_source_{len(self.databases)}"
        options = f"AS {alias} (READ_ONLY, TYPE duckdb)"
        try:
            try:
                self._connection.execute(f"ATTACH {literal(file)} {options}")
            except duckdb.Error as error:
                if not _HELD.search(str(error)):
                    raise
                self._connection.execute(f"ATTACH {literal(self._snapshot(file, alias))} {options}")
        except duckdb.Error as error:
            raise CourtError(
                f"It cannot be opened as a DuckDB database: {str(error).splitlines()[0]}",
                file=file,
                remedy="Check --source, or the path in profiles.yml.",
            ) from error
        self.databases[alias] = database

    def _snapshot(self, file: Path, name: str) -> Path:
        """A copy of a file that another process holds, with the log that has its newest commits."""
        self._copies = self._copies or Scratch()
        copy = self._copies.path / name

        def state() -> dict[str, tuple[int, int]]:
            found = {end: Path(f"{file}{end}") for end in ("", ".wal", ".wal.checkpoint")}
            return {end: (p.stat().st_size, p.stat().st_mtime_ns) for end, p in found.items() if p.exists()}

        for _ in range(_COPY_ATTEMPTS):
            with suppress(FileNotFoundError, PermissionError):
                before = state()
                for stale in copy.parent.glob(f"{name}.wal*"):
                    stale.unlink()
                for end in before:
                    shutil.copyfile(f"{file}{end}", f"{copy}{end}")
                if state() == before:
                    return copy
        raise CourtError(
            "Another process holds it open and is writing to it",
            file=file,
            remedy="Try again when that has finished.",
        )

    def listed(self, columns: str, listing: str, condition: str = "true") -> list[tuple[Any, ...]]:
        """The files' rows in one of DuckDB's catalog functions. Each starts with the alias and the schema."""
        aliases = ", ".join(literal(alias) for alias in self.databases)
        return self._connection.execute(
            f"SELECT database_name, schema_name, {columns} FROM {listing}() "
            f"WHERE database_name IN ({aliases}) AND {condition}"
        ).fetchall()

    def close(self) -> None:
        while self.databases:
            self._connection.execute(f"DETACH {self.databases.popitem()[0]}")
        if self._copies:
            self._copies.close()
