"""The DuckDB files that dbt gets in place of its target. They are made afresh for each model."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb

from contract_court.engines.dbt.messages import RESULT, Order, Setup
from contract_court.engines.duck.clock import stopped_clock
from contract_court.sql.relations import Relation, literal, quote

_DELIVERY = "contract_court_delivery"


class Warehouse:
    def __init__(self, setup: Setup, folder: Path) -> None:
        self._setup = setup
        self._folder = folder / "warehouse"
        self._blank = folder / "blank"
        self._databases = {setup.database.lower(): setup.database}
        for relation in (*setup.relations.values(), *setup.shells):
            self._databases.setdefault(relation.key[0], relation.database)

    def output(self, plugin: str) -> dict[str, object]:
        """The target of a dbt profile."""
        (_, path), *others = self._files()
        return {
            "type": "duckdb",
            "path": str(path),
            "schema": self._setup.schema,
            "threads": 1,
            "keep_open": False,
            "attach": [{"path": str(file), "alias": quote(name)} for name, file in others],
            "config_options": {"threads": 1, "autoinstall_known_extensions": False},
            "settings": dict(self._setup.settings),
            "plugins": [{"module": plugin}],
        }

    def stock(self, order: Order) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        if not self._blank.exists():
            self._make_blank()
        shutil.copytree(self._blank, self._folder)
        with self._opened() as connection:
            connection.execute(f"ATTACH {literal(order.file)} AS {_DELIVERY}")
            for index, relation in enumerate(order.inputs):
                _create(connection, relation, f'AS FROM {_DELIVERY}.main."{index}"')
            for relation in self._setup.shells.keys() & order.absent:
                connection.execute(f"DROP TABLE IF EXISTS {relation.sql()}")

    def collect(self, order: Order) -> None:
        built = self._setup.relations[order.model_id]
        order.file.unlink()
        with self._opened() as connection:
            connection.execute(
                f"ATTACH {literal(order.file)} AS {_DELIVERY};"
                f"CREATE TABLE {_DELIVERY}.main.{RESULT} AS FROM {built.sql()}"
            )

    def _make_blank(self) -> None:
        self._folder.mkdir()
        with self._opened() as connection:
            connection.execute(stopped_clock(self._setup.instant))
            # As in the sandbox, what can't be made shows up as the error of the model that needs it.
            for relation, columns in self._setup.shells.items():
                listed = ", ".join(f"{quote(column.name)} {column.type}" for column in columns)
                with suppress(duckdb.Error):
                    _create(connection, relation, f"({listed})")
            for sql in self._setup.preamble:
                with suppress(duckdb.Error):
                    connection.execute(sql)
        self._folder.rename(self._blank)

    def _files(self) -> list[tuple[str, Path]]:
        """The first is the project's own database, which DuckDB names after its file."""
        home, *others = self._databases.values()
        numbered = [(name, self._folder / f"{index}.attached") for index, name in enumerate(others)]
        return [(home, self._folder / f"{home}.duckdb"), *numbered]

    @contextmanager
    def _opened(self) -> Iterator[duckdb.DuckDBPyConnection]:
        (_, home), *others = self._files()
        config = {
            "threads": "1",
            "autoinstall_known_extensions": "false",
            "storage_compatibility_version": "latest",
        }
        with duckdb.connect(home, config={**config}) as connection:
            for name, file in others:
                connection.execute(f"ATTACH {literal(file)} AS {quote(name)}")
            yield connection


def _create(connection: duckdb.DuckDBPyConnection, relation: Relation, definition: str) -> None:
    connection.execute(
        f"CREATE SCHEMA IF NOT EXISTS {quote(relation.database)}.{quote(relation.schema)};"
        f"CREATE OR REPLACE TABLE {relation.sql()} {definition}"
    )
