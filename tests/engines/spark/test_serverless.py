"""The real cluster, behind a gateway that refuses what Databricks serverless refuses."""

import os
import secrets
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from functools import partial

import pytest

from contract_court.engines.protocol import SandboxConfig, Statement
from contract_court.engines.sources.folder_reader import FolderReader
from contract_court.engines.sources.schema_objects import UNKNOWN_QUERY
from contract_court.errors import CourtError, MigrationError
from contract_court.sql.relations import Relation
from tests.support.cases import PURE_RENAME, shop
from tests.support.cli import environment
from tests.support.projects import INSTANT, simulate, statuses

pytestmark = pytest.mark.spark

T = Relation("", "raw", "t")
# Spark brings Derby along, which makes a real second catalog.
TWO_CATALOGS = {
    "spark.sql.catalog.other": "org.apache.spark.sql.execution.datasources.v2.jdbc.JDBCTableCatalog",
    "spark.sql.catalog.other.url": "jdbc:derby:memory:other;create=true",
    "spark.sql.catalog.other.driver": "org.apache.derby.jdbc.EmbeddedDriver",
    "spark.sql.defaultCatalog": "other",
}


@pytest.fixture
def scratch(spark):
    name = f"scratch_{secrets.token_hex(4)}"
    spark.sql(f"CREATE SCHEMA {name}")
    yield name
    spark.sql(f"DROP SCHEMA {name} CASCADE")


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def gateway(stack):
    from tests.support.serverless import serverless

    return lambda **rules: stack.enter_context(serverless(**rules))


@pytest.fixture
def open_on(scratch, stack, tmp_path):
    """Opens a sandbox on an empty folder or, given a database, on the cluster's catalog."""
    from contract_court.engines.spark.sandbox import SparkSandbox

    def open_on(remote, scratch_schema=f"spark_catalog.{scratch}", database=""):
        reader = None if database else partial(FolderReader, folder=tmp_path)
        config = SandboxConfig(INSTANT, database, dialect="spark")
        return stack.enter_context(closing(SparkSandbox(config, reader, remote, None, scratch_schema)))

    (tmp_path / "empty.csv").write_text("a\n")
    return open_on


def tables_in(spark, schema):
    return {row[1] for row in spark.sql(f"SHOW TABLES IN {schema}").collect()}


def test_a_change_gets_duckdbs_statuses_and_leaves_no_table(spark, scratch, gateway, tmp_path):
    root = shop(tmp_path)
    settings = {"engine": "spark", "spark_remote": gateway(), "spark_scratch_schema": scratch}
    found = simulate(root, PURE_RENAME, **settings)
    assert found.engine.startswith("spark")
    assert statuses(found) == statuses(simulate(root, PURE_RENAME))
    assert statuses(found)["mrr"] == ("broken", "unchanged")
    assert not tables_in(spark, scratch)


@pytest.mark.parametrize(
    ("name", "message"),
    [(None, "refuses checkpoints"), ("absent", "No table can be made in absent"), ("a.b.c", "not the name")],
)
def test_a_scratch_schema_that_is_missing_is_asked_for(open_on, gateway, name, message):
    with pytest.raises(CourtError, match=f"(?s){message}.*Set spark_scratch_schema"):
        open_on(gateway(), name)


def test_a_scratch_table_holds_what_a_checkpoint_would(spark, scratch, open_on, gateway, sandbox):
    sql = """select 1.50 as `a (b), c`, null as nothing, interval '1 02:03:04.5' day to second as span,
        timestamp_ntz'2026-01-31 12:00:00' as at, array(named_struct('x y', 1, 'z', null)) as nested,
        map('k', date'1500-01-01') as old"""
    serverless = open_on(gateway())
    kept, stored = sandbox.build(sql, {}), serverless.build(sql, {})
    assert (stored.columns, serverless.fetch(stored, 2)) == (kept.columns, sandbox.fetch(kept, 2))
    assert len(tables_in(spark, scratch)) == 2
    serverless.drop([stored])
    assert len(tables_in(spark, scratch)) == 1

    failure = serverless.build("select cast(concat('x', id) as int) as n from range(1)", {})
    assert (failure.kind, failure.message[:20]) == ("error", "[CAST_INVALID_INPUT]")
    assert serverless.build("select '${system:java.version}'", {}).kind == "unsupported"


def test_a_write_that_is_refused_is_not_the_models_fault(open_on, gateway):
    failure = open_on(gateway(denied="CREATE TABLE .* AS SELECT")).build("select 1 as a", {})
    assert failure.kind == "limit"
    assert "spark_scratch_schema" in failure.message


@pytest.mark.parametrize(
    ("preset", "gap"),
    [
        ({"spark.sql.session.timeZone": "Etc/UTC"}, None),
        (
            {"spark.sql.session.timeZone": "Asia/Tokyo", "spark.sql.ansi.enabled": "false"},
            r"refuses the time zone UTC \(it keeps Asia/Tokyo\) and ANSI mode",
        ),
    ],
)
def test_a_refused_setting_that_would_change_results_lets_nothing_pass(open_on, gateway, preset, gap):
    sandbox = open_on(gateway(settable=(), preset=preset))
    table = sandbox.build("select 1 as a", {})

    def migrate(sql):
        return sandbox.migrate([Statement(sql, "m.sql", 1)], {T: table}, [T])[T]

    assert sandbox.compare(table, migrate("ALTER TABLE raw.t ADD COLUMN b INT")).added == ("b",)
    if gap is None:
        assert not sandbox.compare(table, table).changed
        return
    assert sandbox.compare(table, table).kind == "unsupported"
    with pytest.raises(MigrationError, match=gap):
        migrate("UPDATE raw.t SET a = 2 WHERE false")


@pytest.mark.parametrize("denied", [None, "SET CATALOG", "SET CATALOG|DESCRIBE"])
def test_a_view_outside_the_current_catalog_never_passes_for_a_table(
    spark, scratch, open_on, gateway, denied
):
    query = f"SELECT * FROM spark_catalog.{scratch}.t"
    spark.sql(f"CREATE TABLE {scratch}.t (`View Text` STRING, Type STRING) USING parquet")
    spark.sql(f"CREATE VIEW {scratch}.v AS {query}")
    catalog = open_on(gateway(preset=TWO_CATALOGS, denied=denied), database="spark_catalog").catalog()
    found = {relation.name: text for relation, text in catalog.items() if relation.schema == scratch}
    is_hidden = "DESCRIBE" in (denied or "")
    assert found == (dict.fromkeys("tv", UNKNOWN_QUERY) if is_hidden else {"t": None, "v": query})


def test_a_catalog_that_only_a_view_names_is_listed_too(scratch, open_on, gateway, stack):
    from contract_court.engines.spark.connect import end_session, open_spark

    remote = gateway(preset=TWO_CATALOGS)
    session = open_spark(remote, None)
    stack.callback(end_session, session)
    table = scratch.upper()
    session.sql(f"CREATE TABLE other.APP.{table} (a INT)")
    session.sql(f"CREATE VIEW spark_catalog.{scratch}.v AS SELECT a FROM other.APP.{table}")
    assert open_on(remote, database="spark_catalog").catalog()[Relation("other", "app", table)] is None


DOOMED_RUN = """
import sys
from datetime import UTC, datetime
from contract_court.engines.protocol import SandboxConfig
from contract_court.engines.spark.cluster import Cluster

cluster = Cluster(SandboxConfig(datetime.now(UTC)), *sys.argv[1:])
cluster.store(cluster.sql("SELECT 1 AS a"))
print("stored", flush=True)
sys.stdin.read()
"""


def test_dead_runs_tables_are_dropped_and_no_others(spark, scratch, open_on, gateway):
    def make(run, suffix, /, **properties):
        listed = ", ".join(f"'contract_court.{key}' = '{value}'" for key, value in properties.items())
        name = f"contract_court_{run * 16}_{suffix}"
        spark.sql(f"CREATE TABLE {scratch}.{name} (a INT) USING parquet TBLPROPERTIES ({listed})")
        return name

    # A run whose machine was lost, one that lost its lease, and a table that only has a name like ours.
    abandoned = {
        make("a", "lease", run="a" * 16, until=round(time.time()) - 60),
        make("a", 0, run="a" * 16),
        make("b", 0, run="b" * 16),
    }
    theirs = make("a", 1, owner="somebody")
    remote = gateway()
    live = open_on(remote)
    table = live.build("select 7 as a", {})
    kept = tables_in(spark, scratch)
    assert (theirs in kept, kept & abandoned, len(kept)) == (True, set(), 3)

    command, pipe = [sys.executable, "-c", DOOMED_RUN, remote, scratch], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment(), start_new_session=True) as run:
        assert run.stdout.readline() == b"stored\n"
        assert len(tables_in(spark, scratch) - kept) == 2
        os.killpg(run.pid, signal.SIGKILL)
    deadline = time.monotonic() + 120
    while tables_in(spark, scratch) != kept and time.monotonic() < deadline:
        time.sleep(0.5)
    assert tables_in(spark, scratch) == kept
    assert live.fetch(table, 1) == [(7,)]


def test_a_long_run_renews_its_lease(spark, scratch, open_on, gateway, monkeypatch):
    monkeypatch.setattr("contract_court.engines.spark.scratch_schema._RENEWAL_SECONDS", 0.5)
    open_on(gateway())
    (lease,) = tables_in(spark, scratch)

    def until():
        return int(spark.sql(f"SHOW TBLPROPERTIES {scratch}.{lease} ('contract_court.until')").first()[1])

    first, deadline = until(), time.monotonic() + 60
    while until() == first and time.monotonic() < deadline:
        time.sleep(0.2)
    assert until() > first
