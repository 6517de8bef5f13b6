"""What only Spark has to get right. The suite that both engines share is in tests/engines."""

import secrets
import socket
import traceback
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial

import duckdb
import pytest

from contract_court.engines.protocol import Failure, Sample, SandboxConfig, Statement
from contract_court.engines.sources.duckdb_file import DuckDBFileReader
from contract_court.engines.sources.folder_reader import FolderReader
from contract_court.errors import CourtError, MigrationError
from contract_court.sql.relations import Column, Relation

pytestmark = pytest.mark.spark

T = Relation("", "raw", "t")


@pytest.fixture(scope="module")
def schema(spark):
    name = f"test_{secrets.token_hex(4)}"
    spark.sql(f"CREATE SCHEMA {name}")
    spark.sql(f"CREATE TABLE {name}.t USING parquet AS SELECT id, id * 100 AS cents FROM range(400)")
    spark.sql(f"CREATE VIEW {name}.v AS SELECT cents FROM {name}.t")
    yield name
    spark.sql(f"DROP SCHEMA {name} CASCADE")


def everything(spark):
    schemas = [name for (name,) in spark.sql("SHOW SCHEMAS").collect()]
    return {name: spark.sql(f"SHOW TABLES IN {name}").collect() for name in schemas}


@pytest.mark.parametrize("database", ["", "spark_catalog", "not_a_catalog"])
def test_catalog_tables_are_read_by_two_or_three_part_names_and_never_altered(
    open_sandbox, spark, schema, database
):
    found = everything(spark)
    sandbox, table = open_sandbox(database=database), Relation(database, schema, "t")
    assert sandbox.catalog()[table] is None
    assert sandbox.catalog()[Relation(database, schema, "v")] == f"SELECT cents FROM {schema}.t"
    assert sandbox.columns(table) == (Column("id", "BIGINT"), Column("cents", "BIGINT"))
    tables = sandbox.load([table])
    sandbox.seal()
    migrated = sandbox.migrate(
        [Statement(f"UPDATE {table.sql()} SET cents = 1", "m.sql", 1)], tables, [table]
    )
    total = sandbox.build(f"select sum(cents) from {table.sql('`')}", migrated)
    assert sandbox.fetch(total, 1) == [(400,)]
    assert everything(spark) == found
    assert spark.sql(f"SELECT max(cents) FROM {schema}.t").collect()[0][0] == 39900


def test_a_sample_draws_the_same_keys_in_every_table(open_sandbox, schema):
    sandbox, table, view = open_sandbox(), Relation("", schema, "t"), Relation("", schema, "v")
    tables = sandbox.load([table, view], Sample(0.25, {table: "cents", view: "cents"}))
    kept = [sorted(row[-1] for row in sandbox.fetch(tables[relation], 400)) for relation in (table, view)]
    assert kept[0] == kept[1]
    assert 50 < len(kept[0]) < 150


def test_a_folder_reaches_the_cluster_whatever_its_files_hold(open_sandbox, tmp_path):
    raw = tmp_path / "a [folder]" / "raw"
    raw.mkdir(parents=True)
    duckdb.sql("SELECT 1.5::DECIMAL(4,1) AS a, [{'k': 1}] AS b").write_parquet(str(raw / "plain.parquet"))
    odd = (
        "SELECT TIMESTAMP_NS '2026-01-31 12:00:00' AS a, ['a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::UUID] AS b"
    )
    duckdb.sql(odd).write_parquet(str(raw / "odd.parquet"))
    (raw / "typed.csv").write_text("a;b\n1,5;x\n")
    (raw / "empty.csv").write_text("a,b\n")
    sandbox = open_sandbox(partial(FolderReader, folder=raw.parent))
    tables = {relation.name: table for relation, table in sandbox.load(list(sandbox.catalog())).items()}
    assert {
        name: ([c.type for c in table.columns], sandbox.fetch(table, 9)) for name, table in tables.items()
    } == {
        "plain": (["DECIMAL(4,1)", "STRUCT(k INTEGER)[]"], [(Decimal("1.5"), [(1,)])]),
        "odd": (
            ["TIMESTAMP", "VARCHAR[]"],
            [(datetime.fromisoformat("2026-01-31 12:00"), ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"])],
        ),
        "typed": (["DOUBLE", "VARCHAR"], [(1.5, "x")]),
        "empty": (["VARCHAR", "VARCHAR"], []),
    }


def test_the_clock_and_random_values_repeat(sandbox):
    sql = (
        "select id, rand() as r, uuid() as u, string(current_date) as d, unix_timestamp() as s from range(4)"
    )
    first, second = (sorted(sandbox.fetch(sandbox.build(sql, {}), 4)) for _ in range(2))
    assert first == second
    assert len({row[2] for row in first}) == 4
    assert first[0][3:] == ("2026-03-01", datetime(2026, 3, 1, 12, tzinfo=UTC).timestamp())


def test_ties_fall_the_same_way_in_any_row_order(sandbox):
    sql = (
        "select k, id from (select *, row_number() over (partition by k order by k) n from raw.t) where n = 1"
    )
    tables = [sandbox.build(f"select id % 2 as k, id from range({span})", {}) for span in ("9", "8, -1, -1")]
    assert [sorted(sandbox.fetch(sandbox.build(sql, {T: t}), 9)) for t in tables] == [[(0, 0), (1, 1)]] * 2
    grouped = sandbox.build(
        "select k, row_number() over (order by k) n from raw.t group by k", {T: tables[0]}
    )
    assert sorted(sandbox.fetch(grouped, 9)) == [(0, 1), (1, 2)]


def test_variables_are_not_substituted(sandbox):
    assert sandbox.fetch(sandbox.build("select '${system:java.version}'", {}), 1) == [
        ("${system:java.version}",)
    ]


@pytest.mark.parametrize(
    ("sql", "dialect", "kind", "cause"),
    [
        ("select absent from range(1)", "spark", "error", "[UNRESOLVED_COLUMN"),
        ("select id, id from range(1)", "spark", "error", "[COLUMN_ALREADY_EXISTS]"),
        ("select raise_error('no') from range(1)", "spark", "error", "[USER_RAISED_EXCEPTION] no"),
        ("select jaro_similarity('a', 'b')", "duckdb", "unsupported", "[UNRESOLVED_ROUTINE]"),
    ],
)
def test_a_failure_says_whose_fault_it_is(sandbox, sql, dialect, kind, cause):
    failure = sandbox.build(sql, {}, dialect)
    assert failure.kind == kind
    assert failure.message.startswith(cause)


def test_a_lost_table_is_not_the_querys_fault(sandbox):
    table = sandbox.build("select 1 as a", {})
    sandbox.drop([table])
    assert sandbox.build("select a from raw.t", {T: table}).kind == "limit"
    assert sandbox.compare(table, table).kind == "limit"


def test_a_query_that_runs_out_of_time_is_not_at_fault(open_sandbox, tmp_path):
    (tmp_path / "t.csv").write_text("a\n1\n")
    sandbox = open_sandbox(partial(FolderReader, folder=tmp_path), query_seconds=2)
    endless = sandbox.build("select max(xxhash64(id)) as top from range(1000000000000000)", {})
    assert endless == Failure("limit", "the query ran longer than 2 s (query_seconds)")


def test_large_tables_are_compared_exactly_across_partitions(sandbox):
    def table(noise, cents):
        select = f"id, string(id % 7) as kind, (id + 0.5D) * {noise} as ratio, {cents} as cents"
        return sandbox.build(f"select {select} from range(120000)", {})

    diff = sandbox.compare(table("1D", "id"), table("1.0000000000001D", "if(id = 77, 0, id)"))
    assert ([column.name for column in diff.columns], diff.noisy) == (["cents"], ("ratio",))
    assert (diff.samples.before, diff.samples.after) == ((("77", "0", "77"),), (("77", "0", "0"),))
    assert diff.samples.paired


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("UPDATE raw.t SET n = 5", "beneath the generated column twice can't be expressed"),
        ("UPDATE raw.t SET id = 1", r"break its UNIQUE \(id\)"),
    ],
)
def test_a_staged_sources_own_rules_are_not_lost(open_sandbox, tmp_path, sql, message):
    with duckdb.connect(tmp_path / "source.duckdb") as connection:
        connection.execute(
            "CREATE SCHEMA raw; CREATE TABLE raw.t (id INT UNIQUE, n INT, twice INT AS (n * 2))"
        )
        connection.execute("INSERT INTO raw.t VALUES (1, 1), (2, 2)")
    sandbox = open_sandbox(partial(DuckDBFileReader, file=tmp_path / "source.duckdb"), database="shop")
    table = Relation("shop", "raw", "t")
    with pytest.raises(MigrationError, match=message):
        sandbox.migrate([Statement(sql, "m.sql", 1)], sandbox.load([table]), [table])


def test_a_server_that_is_not_there_is_named_without_the_token():
    from contract_court.engines.spark.sandbox import SparkSandbox

    with closing(socket.socket()) as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"sc://127.0.0.1:{unused.getsockname()[1]}"
        remote = f"{address}/;token=" + "hush"
        with pytest.raises(CourtError, match=f"{address}: Spark can't be used") as raised:
            SparkSandbox(SandboxConfig(datetime.now(UTC)), remote=remote)
    assert "hush" not in "".join(traceback.format_exception(raised.value))
