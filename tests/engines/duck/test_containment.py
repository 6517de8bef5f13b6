"""The sandbox's own guards, reached without the migration reader that normally refuses these first."""

import pytest

from contract_court.engines.protocol import Failure, Statement
from contract_court.errors import MigrationError

SOURCE = "CREATE TABLE raw.t AS SELECT 1 AS a"


@pytest.fixture
def secret(tmp_path):
    file = tmp_path / "secret.csv"
    file.write_text("word\nhidden\n")
    return file


@pytest.mark.parametrize(
    "sql",
    [
        "CREATE TABLE shop.raw.t2 AS FROM read_csv('{secret}')",
        "COPY shop.raw.t TO '{folder}/out.csv'",
        "COPY shop.raw.t TO '{source}'",
        "ATTACH '{source}' AS again",
        "EXPORT DATABASE '{folder}/dump'",
        "LOAD '{secret}'",
        "SET enable_external_access = true",
        "SET SESSION integer_division = true",
        "CREATE OR REPLACE MACRO sum(x) AS 0",
        "UPDATE shop.raw.t SET a = 2; ATTACH '{source}' AS again",
    ],
)
def test_a_migration_reaches_nothing_outside(duck_sandbox, raw, tmp_path, secret, sql):
    sandbox, t = duck_sandbox(SOURCE)
    (source,) = tmp_path.glob("*.duckdb")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    statement = Statement(sql.format(secret=secret, folder=tmp_path, source=source), "m.sql", 1)
    with pytest.raises(MigrationError):
        sandbox.migrate([statement], {raw("t"): t["t"]}, [raw("t"), raw("t2")])
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    "sql",
    [
        "FROM read_csv('{secret}')",
        "FROM '{secret}'",
        "FROM read_text('{secret}')",
        "FROM glob('{folder}/*')",
        "SELECT 1; COPY (SELECT 1) TO '{folder}/out.csv'",
    ],
)
def test_a_model_that_reaches_outside_is_unsupported_not_broken(duck_sandbox, tmp_path, secret, sql):
    sandbox, _ = duck_sandbox(SOURCE)
    assert sandbox.build(sql.format(secret=secret, folder=tmp_path), {}).kind == "unsupported"
    assert not (tmp_path / "out.csv").exists()


def test_a_model_cannot_alter_its_inputs(duck_sandbox, raw):
    sandbox, t = duck_sandbox(SOURCE)
    built = sandbox.build("WITH gone AS (DELETE FROM raw.t RETURNING *) FROM gone", {raw("t"): t["t"]})
    assert isinstance(built, Failure)
    assert sandbox.fetch(t["t"], 5) == [(1,)]


def test_the_doors_are_locked_and_the_source_is_gone(duck_sandbox):
    sandbox, _ = duck_sandbox(SOURCE, settings={"enable_external_access": "true", "TimeZone": "Asia/Tokyo"})
    names = (
        "enable_external_access",
        "autoinstall_known_extensions",
        "autoload_known_extensions",
        "TimeZone",
    )
    settings = ", ".join(f"current_setting('{name}')" for name in (*names, "lock_configuration"))
    state = sandbox.build(f"SELECT {settings}, (SELECT count(path) FROM duckdb_databases())", {})
    assert sandbox.fetch(state, 1) == [(False, False, False, "Asia/Tokyo", True, 0)]


def test_names_with_quotes_stay_names(duck_sandbox, raw):
    name = 'a"; DROP TABLE x; --'
    quoted = raw(name).sql().partition(".")[2]
    sandbox, t = duck_sandbox(f"""CREATE TABLE {quoted} AS SELECT 1 AS "it's ""b"" " """)
    built = sandbox.build(f'SELECT * REPLACE (2 AS "it\'s ""b"" ") FROM {quoted}', {raw(name): t[name]})
    assert [column.name for column in sandbox.compare(t[name], built).columns] == ['it\'s "b" ']


def test_a_query_that_runs_too_long_hits_a_limit(duck_sandbox):
    sandbox, _ = duck_sandbox(SOURCE, query_seconds=0.2)
    assert sandbox.build("SELECT sum(hash(range)) FROM range(1000000000000)", {}).kind == "limit"


def test_a_query_that_needs_too_much_memory_hits_a_limit(duck_sandbox):
    sandbox, _ = duck_sandbox(SOURCE, memory_limit="30MB")
    assert sandbox.build("SELECT len(list(range)) FROM range(50000000)", {}).kind == "limit"
