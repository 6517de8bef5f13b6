"""Where the scratch server comes from, and that nothing stays behind."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from contract_court.errors import CourtError, MigrationError

pytestmark = pytest.mark.postgres

RESCALE = "update raw.orders set total = total / 100"


def ask(url, sql):
    import psycopg

    with psycopg.connect(url) as server:
        return server.execute(sql).fetchall()


def contents(url):
    return ask(url, "SELECT datname FROM pg_database UNION SELECT rolname FROM pg_roles ORDER BY 1")


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return result


@pytest.fixture
def temporary():
    """A TMPDIR that the server's user can enter, which pytest's own folders are not."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


def start_sleeping(shop, temporary, *options):
    command = [
        sys.executable,
        "-m",
        "contract_court",
        "simulate",
        shop.write("select pg_sleep(600)"),
        *options,
    ]
    environment = os.environ | {"TMPDIR": str(temporary)}
    return subprocess.Popen(
        command,
        cwd=shop.root,
        env=environment,
        stderr=subprocess.DEVNULL,
        # A job in a shell's background starts with Ctrl-C ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def test_a_private_server_is_the_default_and_goes_after_a_verdict_or_an_error(
    project, temporary, monkeypatch
):
    shop = project()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    assert shop.simulate(RESCALE, scratch_url=None).rehearsed_on.startswith("postgres")
    with pytest.raises(MigrationError):
        shop.simulate("select nothing", scratch_url=None)
    assert list(temporary.iterdir()) == []


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_private_server_ends_with_the_run_however_that_ends(project, temporary, number, status):
    with start_sleeping(project(), temporary) as run:
        try:
            (file,) = wait_until(lambda: list(temporary.glob("*/pg/data/postmaster.pid")))
            wait_until(lambda: len(list(file.parent.glob("base/*"))) > 4)
            server = Path("/proc", file.read_text().split()[0])
        finally:
            run.send_signal(number)
    assert run.returncode == status
    wait_until(lambda: not (server.exists() or file.parent.exists()))
    assert number == signal.SIGKILL or list(temporary.iterdir()) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_shared_server_is_cleared_on_ctrl_c_or_by_the_run_after_a_kill(project, scratch, temporary, number):
    shop, clean = project(), contents(scratch)
    with start_sleeping(shop, temporary, "--scratch-url", scratch) as run:
        try:
            wait_until(lambda: ask(scratch, "SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
        finally:
            run.send_signal(number)
    if number == signal.SIGKILL:
        assert contents(scratch) != clean
        shop.simulate(RESCALE)
    assert contents(scratch) == clean


def test_runs_at_the_same_time_do_not_meet(project, scratch):
    shop, clean = project(), contents(scratch)

    def factor(number):
        sql = f"update {shop.database.name}.raw.orders set total = total * {number}; create role shared"
        return shop.simulate(sql, f"00{number}_change.sql").effects[0].factor

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(factor, (2, 3, 4))) == [2, 3, 4]
    assert contents(scratch) == clean


def test_without_postgres_programs_the_run_is_translated_unless_postgres_was_asked_for(project, monkeypatch):
    from contract_court.engines.postgres import private_server

    shop = project()
    monkeypatch.setattr(private_server, "_USUAL_FOLDERS", ())
    monkeypatch.setenv("PATH", "")
    measurement = shop.simulate(RESCALE, scratch_url=None)
    assert (measurement.verdict.value, measurement.rehearsed_on.split()[0]) == ("silent", "duckdb")
    assert any("Install PostgreSQL" in note for note in measurement.notes)
    with pytest.raises(CourtError, match="Install PostgreSQL"):
        shop.simulate(RESCALE, scratch_url=None, engine="postgres")


def test_a_server_that_is_too_old_is_named(project, monkeypatch):
    from contract_court.engines.postgres.source import PostgresSource

    monkeypatch.setattr(PostgresSource, "major_version", 99)
    with pytest.raises(CourtError, match=r"is PostgreSQL \d+, and rehearsing this source needs 99 or later"):
        project().simulate(RESCALE)


def test_a_missing_extension_is_named_only_where_it_matters(project, monkeypatch):
    from contract_court.engines.postgres.scratch_server import ScratchServer

    monkeypatch.setattr(ScratchServer, "extensions", lambda _: {})
    shop = project("create extension citext; create table raw.users (email citext);")
    assert shop.simulate(RESCALE, engine="postgres").verdict.value == "silent"
    for sql in ("update raw.users set email = ''", "create extension hstore"):
        with pytest.raises(MigrationError, match=r"extension (citext|hstore) is not installed"):
            shop.simulate(sql, engine="postgres")


def test_a_scratch_server_that_cannot_be_reached_is_an_error_without_its_password(project, tmp_path):
    with pytest.raises(CourtError, match="can't be reached") as caught:
        project().simulate(RESCALE, scratch_url=f"postgresql://me:hunter2@/db?host={tmp_path}")
    assert "hunter2" not in str(caught.value)
