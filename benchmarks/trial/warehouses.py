"""The database that holds a batch's applications and dbt's tables, and that can go back to a saved state."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any, Protocol

import duckdb

from benchmarks.trial.servers import USER


class Warehouse(Protocol):
    @property
    def profile(self) -> dict[str, object]:
        """The target in dbt's profile."""

    def connect(self) -> AbstractContextManager[Any]:
        """A connection in autocommit, whose `execute` gives a cursor."""

    def save(self) -> None: ...

    def restore(self) -> None: ...

    def materialized_views(self) -> list[tuple[str, str]]:
        """The schema and the name of each."""

    def refusal(self, statements: Sequence[str]) -> str:
        """The database's error for this migration, or nothing if it applies. Call `restore` afterwards."""


class DuckDB:
    def __init__(self, folder: Path, time_zone: str) -> None:
        self._file, self._saved = folder / "shop.duckdb", folder / "saved.duckdb"
        self._settings = {"TimeZone": time_zone, "threads": 1}

    @property
    def profile(self) -> dict[str, object]:
        return {"type": "duckdb", "path": str(self._file), "settings": self._settings}

    @contextmanager
    def connect(self) -> Iterator[Any]:
        with duckdb.connect(self._file) as connection:
            for name, value in self._settings.items():
                connection.execute(f"SET {name} = '{value}'")
            yield connection

    def save(self) -> None:
        shutil.copy(self._file, self._saved)

    def restore(self) -> None:
        shutil.copy(self._saved, self._file)

    def materialized_views(self) -> list[tuple[str, str]]:
        return []

    def refusal(self, statements: Sequence[str]) -> str:
        self.restore()
        with self.connect() as connection:
            connection.execute("PRAGMA disable_checkpoint_on_shutdown")
            try:
                for statement in statements:
                    connection.execute(statement)
                error = ""
            except duckdb.Error as refused:
                error = str(refused)
        self._file.with_suffix(".duckdb.wal").unlink(missing_ok=True)
        return error


class Postgres:
    def __init__(self, socket_folder: str, name: str, time_zone: str) -> None:
        self._host, self._name, self._time_zone = socket_folder, name, time_zone
        self._create("template0")

    @property
    def profile(self) -> dict[str, object]:
        place = {"host": self._host, "port": 5432, "dbname": self._name}
        return {"type": "postgres", "user": USER, "password": "", **place}

    def connect(self, database: str = "") -> AbstractContextManager[Any]:
        import psycopg
        from psycopg.types.string import TextLoader

        connection = psycopg.connect(
            host=self._host, user=USER, dbname=database or self._name, autocommit=True
        )
        for type_ in ("json", "jsonb"):
            connection.adapters.register_loader(type_, TextLoader)
        return closing(connection)

    def _create(self, template: str) -> None:
        with self.connect("postgres") as server:
            server.execute(f"DROP DATABASE IF EXISTS {self._name} WITH (FORCE)")
            server.execute(f"CREATE DATABASE {self._name} TEMPLATE {template} STRATEGY FILE_COPY")
            server.execute(f"ALTER DATABASE {self._name} SET TimeZone = '{self._time_zone}'")

    def save(self) -> None:
        with self.connect("postgres") as server:
            server.execute(f"CREATE DATABASE {self._name}_saved TEMPLATE {self._name} STRATEGY FILE_COPY")

    def restore(self) -> None:
        self._create(f"{self._name}_saved")

    def materialized_views(self) -> list[tuple[str, str]]:
        with self.connect() as connection:
            return list(connection.execute("SELECT schemaname, matviewname FROM pg_matviews"))

    def refusal(self, statements: Sequence[str]) -> str:
        import psycopg

        # What can't run in a transaction is undone by going back to the saved state, which is slower.
        commits = any(" CONCURRENTLY" in statement for statement in statements)
        try:
            with (
                self.connect() as connection,
                nullcontext() if commits else connection.transaction(force_rollback=True),
            ):
                for statement in statements:
                    if statement not in ("BEGIN", "COMMIT"):
                        connection.execute(statement)
        except psycopg.Error as refused:
            return str(refused)
        finally:
            if commits:
                self.restore()
        return ""
