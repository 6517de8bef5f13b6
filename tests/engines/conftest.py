from datetime import UTC, datetime
from functools import partial
from itertools import count

import duckdb
import pytest

from contract_court.engines.duck.sandbox import DuckSandbox
from contract_court.engines.protocol import Session
from contract_court.engines.relations import Relation
from contract_court.engines.sources.duckdb_file import DuckDBFileReader

INSTANT = datetime(2026, 3, 4, 5, 6, 7, tzinfo=UTC)


@pytest.fixture
def duck_sandbox(tmp_path):
    """A sealed DuckDB sandbox, and its tables by name, from the SQL that fills the schema `raw`."""
    opened, serial = [], count()

    def open_sandbox(source_sql, **session):
        file = tmp_path / f"source_{next(serial)}.duckdb"
        with duckdb.connect(file) as connection:
            connection.execute(f"CREATE SCHEMA raw; {source_sql}")
        sandbox = DuckSandbox(Session(INSTANT, "shop", **session), partial(DuckDBFileReader, file=file))
        opened.append(sandbox)
        tables = sandbox.load(list(sandbox.catalog()))
        sandbox.seal()
        return sandbox, {relation.name: table for relation, table in tables.items()}

    yield open_sandbox
    for sandbox in opened:
        sandbox.close()


@pytest.fixture
def sandbox_for(duck_sandbox):
    """The same for any engine, from a DuckDB query for each table."""

    def open_sandbox(**queries):
        return duck_sandbox(
            "".join(f"CREATE TABLE raw.{name} AS {query};" for name, query in queries.items())
        )

    return open_sandbox


@pytest.fixture
def raw():
    """The relation of a table that `sandbox_for` made."""
    return partial(Relation, "shop", "raw")
