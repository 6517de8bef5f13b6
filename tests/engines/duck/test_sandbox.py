import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import duckdb
import pytest

from contract_court.engines.duck.sandbox import DuckSandbox
from contract_court.engines.protocol import SandboxConfig, Statement
from contract_court.engines.sources.duckdb_file import DuckDBFileReader
from contract_court.errors import CourtError, MigrationError
from tests.support.projects import INSTANT

GUARDED = """
CREATE TYPE mood AS ENUM ('ok', 'sad'); CREATE SEQUENCE ids START 10;
CREATE TABLE raw.t (id INT PRIMARY KEY DEFAULT nextval('ids'),
    n INT NOT NULL CHECK (n > 0), m mood DEFAULT 'ok');
INSERT INTO raw.t (n) VALUES (5), (6);
"""


def migrate(sandbox, relation, table, *sql):
    statements = [Statement(s.format(t=relation.sql()), "m.sql", 1) for s in sql]
    return sandbox.migrate(statements, {relation: table}, [relation])[relation]


@pytest.mark.parametrize(
    ("sql", "rule"),
    [
        ("UPDATE {t} SET id = 1", "UNIQUE"),
        ("UPDATE {t} SET n = 0", "CHECK"),
        ("UPDATE {t} SET n = NULL", "NOT NULL"),
    ],
)
def test_the_sources_constraints_still_hold(duck_sandbox, raw, sql, rule):
    sandbox, t = duck_sandbox(GUARDED)
    with pytest.raises(MigrationError, match=rule):
        migrate(sandbox, raw("t"), t["t"], sql)


def test_a_dropped_constraint_no_longer_holds(duck_sandbox, raw):
    sandbox, t = duck_sandbox(GUARDED)
    after = migrate(
        sandbox, raw("t"), t["t"], "ALTER TABLE {t} DROP CONSTRAINT n_check", "UPDATE {t} SET n = 0"
    )
    assert [row[1] for row in sandbox.fetch(after, 5)] == [0, 0]


def test_keys_do_not_block_an_alter_and_defaults_fill_an_insert(duck_sandbox, raw):
    sandbox, t = duck_sandbox(GUARDED)
    after = migrate(
        sandbox, raw("t"), t["t"], "INSERT INTO {t} (n) VALUES (7)", "ALTER TABLE {t} ALTER id TYPE BIGINT"
    )
    assert sandbox.fetch(after, 5) == [(10, 5, "ok"), (11, 6, "ok"), (12, 7, "ok")]


def test_a_last_semicolon_is_no_error(duck_sandbox):
    sandbox, _ = duck_sandbox("")
    assert sandbox.build("SELECT 1 AS a; -- done\n", {}).rows == 1


def test_every_spelling_of_the_clock_stands_still(duck_sandbox):
    sandbox, _ = duck_sandbox("", settings={"TimeZone": "UTC"})
    calls = "current_timestamp, localtimestamp, today(), current_time, localtime, age(TIMESTAMP '2026-03-01')"
    clock = sandbox.build(f"SELECT columns(*)::VARCHAR FROM (SELECT {calls})", {})
    assert sandbox.fetch(clock, 1) == [
        ("2026-03-04 05:06:07+00", "2026-03-04 05:06:07", "2026-03-04", "05:06:07+00", "05:06:07", "3 days")
    ]


def test_a_source_that_another_process_holds_is_read_with_its_newest_rows(tmp_path, raw):
    file = tmp_path / "held.duckdb"
    hold = (
        "import duckdb, sys; c = duckdb.connect(sys.argv[1]);"
        "c.execute('CREATE SCHEMA raw; CREATE TABLE raw.t AS SELECT 1 a; CHECKPOINT');"
        "c.execute('INSERT INTO raw.t VALUES (2)');"
        "print('ready', flush=True); sys.stdin.read()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", hold, file], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        holder.stdout.readline()
        sandbox = DuckSandbox(SandboxConfig(INSTANT, "shop"), partial(DuckDBFileReader, file=file))
        try:
            assert sandbox.load([raw("t")])[raw("t")].rows == 2
        finally:
            sandbox.close()


@pytest.mark.parametrize("content", [None, b"not a database" * 1000], ids=["missing", "garbage"])
def test_a_bad_source_is_named_and_left_alone(tmp_path, content):
    file = tmp_path / "bad.duckdb"
    if content:
        file.write_bytes(content)
    with pytest.raises(CourtError, match=r"bad\.duckdb"):
        DuckSandbox(SandboxConfig(INSTANT, "shop"), partial(DuckDBFileReader, file=file))
    assert (file.read_bytes() if file.exists() else None) == content


def test_a_bad_memory_limit_is_a_clear_error():
    with pytest.raises(CourtError, match="memory_limit"):
        DuckSandbox(SandboxConfig(INSTANT, memory_limit="plenty"))


def test_a_killed_runs_scratch_is_cleared_and_a_live_ones_is_not(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)
    die = "import os; from contract_court.engines.scratch import Scratch; Scratch(); os._exit(1)"
    subprocess.run([sys.executable, "-c", die], check=False)
    (leftover,) = tmp_path.iterdir()
    first, second = DuckSandbox(SandboxConfig(INSTANT)), DuckSandbox(SandboxConfig(INSTANT))
    assert not leftover.exists()
    assert len(list(tmp_path.iterdir())) == 2
    first.close()
    second.close()
    assert not list(tmp_path.iterdir())


DIFFERENT = {
    "row order": ("FROM (VALUES (1), (2)) v(a)", "FROM (VALUES (2), (1)) v(a)"),
    "type": ("SELECT 100 a", "SELECT 1.00::DECIMAL(10,2) a"),
    "name": ("SELECT 1 a", "SELECT 1 b"),
    "columns swapped": ("SELECT 1 a, 2 b", "SELECT 2 a, 1 b"),
    "null": ("SELECT NULL::TEXT a", "SELECT '' a"),
    "interval": ("SELECT INTERVAL 1 MONTH a", "SELECT INTERVAL 30 DAY a"),
    "signed zero": ("SELECT 0::DOUBLE a", "SELECT '-0'::DOUBLE a"),
    "last bit": ("SELECT 0.3::DOUBLE a", "SELECT 0.1::DOUBLE + 0.2 a"),
    "nested": ("SELECT [[1], [2]] a", "SELECT [[1, 2], []] a"),
    "one cell of many": (
        "SELECT range a FROM range(300000)",
        "SELECT if(range = 250000, 7, range) a FROM range(300000)",
    ),
}


@pytest.mark.parametrize(("first", "second"), DIFFERENT.values(), ids=DIFFERENT)
def test_the_fingerprint_follows_the_content(duck_sandbox, first, second):
    sandbox, _ = duck_sandbox("")
    one, again, other = (sandbox.fingerprint(sandbox.build(query, {})) for query in (first, first, second))
    assert one == again != other


def test_saved_tables_come_back_in_another_sandbox(duck_sandbox, tmp_path):
    sandbox, t = duck_sandbox(GUARDED)
    sandbox.save({"kept": t["t"]}, tmp_path / "kept.duckdb")
    other, again = duck_sandbox(GUARDED)
    assert other.fingerprint(other.restore(tmp_path / "kept.duckdb")["kept"]) == other.fingerprint(again["t"])
    with duckdb.connect(tmp_path / "kept.duckdb", read_only=True) as connection:
        assert connection.execute("SELECT sum(n) FROM kept").fetchall() == [(11,)]


@pytest.mark.slow
def test_a_table_is_saved_while_another_thread_lists_the_tables(duck_sandbox, tmp_path):
    sandbox, t = duck_sandbox(GUARDED)
    with ThreadPoolExecutor(1) as pool:
        saving = pool.submit(lambda: [sandbox.save(t, tmp_path / "kept") for _ in range(100)])
        while not saving.done():
            sandbox.drop([sandbox.build("SELECT 'a' COLLATE nocase AS listed", {})])
        saving.result()
    assert sandbox.restore(tmp_path / "kept")["t"].rows == 2


def test_a_bare_table_name_is_found_on_the_search_path(duck_sandbox, raw):
    sandbox, t = duck_sandbox("CREATE TABLE raw.t AS SELECT 7 AS a", search_path=("other", "raw"))
    built = sandbox.build("SELECT a, year(now()) AS y FROM t", {raw("t"): t["t"]})
    assert sandbox.fetch(built, 1) == [(7, 2026)]
