from contextlib import ExitStack, closing
from datetime import UTC, datetime
from functools import partial
from itertools import count

import duckdb
import pytest

from contract_court.engines.choice import choose_engine
from contract_court.engines.protocol import SandboxConfig
from contract_court.settings.schema import Settings
from contract_court.sql.relations import Relation
from tests.support.services import service_url

INSTANT = datetime(2026, 3, 4, 5, 6, 7, tzinfo=UTC)


@pytest.fixture
def sealed(tmp_path):
    """A sealed sandbox, and its tables by name, from the DuckDB SQL that fills the schema `raw`."""
    serial = count()
    with ExitStack() as opened:

        def open_sandbox(settings, source_sql, /, **session):
            file = tmp_path / f"source_{next(serial)}.duckdb"
            with duckdb.connect(file) as connection:
                connection.execute(f"CREATE SCHEMA raw; {source_sql}")
            engine = choose_engine(settings, str(file))
            sandbox = opened.enter_context(closing(engine(SandboxConfig(INSTANT, "shop", **session))))
            tables = sandbox.load(list(sandbox.catalog()))
            sandbox.seal()
            return sandbox, {relation.name: table for relation, table in tables.items()}

        yield open_sandbox


@pytest.fixture
def duck_sandbox(sealed):
    return partial(sealed, Settings())


@pytest.fixture(params=["duckdb", pytest.param("spark", marks=pytest.mark.spark)])
def sandbox_for(request, sealed):
    """The same on each engine, from a DuckDB query for each table."""
    remote = service_url("spark") if request.param == "spark" else None

    def open_sandbox(**queries):
        source_sql = "".join(f"CREATE TABLE raw.{name} AS {query};" for name, query in queries.items())
        return sealed(Settings(engine=request.param, spark_remote=remote), source_sql)

    return open_sandbox


@pytest.fixture
def raw():
    """The relation of a table that `sandbox_for` made."""
    return partial(Relation, "shop", "raw")
