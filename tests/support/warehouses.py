"""Cloud warehouses for tests: a stand-in on loopback, or a schema of their own in a user's account."""

import os
import secrets
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path

import duckdb
import pytest

from contract_court.engines.choice import choose_engine
from contract_court.engines.protocol import SandboxConfig
from contract_court.engines.sources.warehouse_source import WarehouseSource
from contract_court.project.layout import read_layout
from contract_court.project.profile import read_profile
from contract_court.settings.schema import Settings
from contract_court.sql.relations import Relation

# Taken before the tests clear dbt's variables, which a profile may need.
_ENVIRONMENT = dict(os.environ)
_INSERTED_ROWS = 12_500


def support_of(adapter):
    return import_module(f"tests.support.{adapter}_stand_in")


class SqlTables:
    """Makes the suite's tables with SQL that all three take. It needs `run`, `schema` and `types`."""

    def create(self, name, select):
        result = duckdb.sql(select)
        types = ["BIGINT" if str(type_) == "BIGINT" else "STRING" for type_ in result.types]
        columns = ", ".join(f"{column} {type_}" for column, type_ in zip(result.columns, types, strict=True))
        self.run(f"CREATE OR REPLACE TABLE {self.schema}.{name} ({columns})")
        self.fill(f"{self.schema}.{name}", result)

    def fill(self, table, result):
        every = result.fetchall()
        for start in range(0, len(every), _INSERTED_ROWS):
            rows = every[start : start + _INSERTED_ROWS]
            values = (", ".join("NULL" if value is None else repr(value) for value in row) for row in rows)
            self.run(f"INSERT INTO {table} VALUES ({'), ('.join(values)})")

    def create_view(self, name, table):
        self.run(f"CREATE OR REPLACE VIEW {self.schema}.{name} AS SELECT id FROM {self.schema}.{table}")

    def typed(self):
        listed = ", ".join(f"{sql} AS {name}" for name, (sql, *_) in self.types.items())
        self.run(f"CREATE OR REPLACE TABLE {self.schema}.typed AS SELECT {listed}")
        self.run(f"INSERT INTO {self.schema}.typed ({next(iter(self.types))}) VALUES (NULL)")
        return {name: (type_, text) for name, (_, type_, text) in self.types.items()}


class Account(SqlTables):
    statements = None

    def __init__(self, output):
        self.adapter, self.output = output["type"], output
        self.database = next(output[key] for key in ("catalog", "project", "database") if output.get(key))
        self.schema = f"court_test_{secrets.token_hex(4)}"
        self.types = support_of(self.adapter).TYPED

    def run(self, sql):
        support_of(self.adapter).execute(self.output, sql)


@contextmanager
def account(output):
    """A new schema in the profile's database, which is dropped afterwards."""
    made = Account(output)
    made.run(f"CREATE SCHEMA {made.schema}")
    try:
        yield made
    finally:
        made.run(f"DROP SCHEMA {made.schema} CASCADE")


def users_output():
    project = _ENVIRONMENT.get("COURT_TEST_PROJECT")
    if not project:
        pytest.skip("Set COURT_TEST_PROJECT to a dbt project whose profile names the warehouse")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in _ENVIRONMENT.items():
            patch.setenv(name, value)
        root = Path(project).expanduser().absolute()
        profile = read_profile(read_layout(root), Settings(project_dir=root))
    if not isinstance(profile.source, WarehouseSource):
        pytest.fail(str(profile.problem or "The profile's target is not Snowflake, BigQuery or Databricks"))
    return profile.source.output


def relation(warehouse, name):
    return Relation(warehouse.database, warehouse.schema, name)


def open_sandbox(warehouse, output=None, progress=None, config=None, **settings):
    made = SandboxConfig(
        datetime(2026, 1, 1, tzinfo=UTC),
        warehouse.database,
        warehouse.schema,
        warehouse.adapter,
        settings={"TimeZone": "UTC"},
    )
    source = WarehouseSource.of(warehouse.adapter, output or warehouse.output)
    return closing(choose_engine(Settings(**settings), source, progress)(replace(made, **config or {})))
