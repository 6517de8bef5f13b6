"""What a migration or a model can't do. Every file, port and server here is the test's own."""

import socket
import tempfile
from pathlib import Path

import pytest

from contract_court.errors import CourtError, MigrationError

pytestmark = pytest.mark.postgres


@pytest.fixture
def folder():
    """One that the server's user could write to."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o777)
        (Path(name) / "secret").write_text("7\n")
        (Path(name) / "secret").chmod(0o644)
        yield Path(name)


def refusals(shop, statements, **settings):
    simulator = shop.simulator(**settings)
    with simulator.reusing_sandbox():
        for sql in statements:
            with pytest.raises(MigrationError) as caught:
                simulator.measure(simulator.read(shop.write(sql)), after=())
            yield caught.value


def test_a_migration_runs_no_program_and_reads_or_writes_no_file(project, folder):
    attempts = [
        f"copy (select 1) to program 'touch {folder}/made'",
        f"copy (select 1) to '{folder}/made'",
        f"copy raw.orders (id) from '{folder}/secret'",
        f"select pg_read_file('{folder}/secret')",
        f"select lo_import('{folder}/secret')",
        f"select lo_export(lo_from_bytea(0, 'x'), '{folder}/made')",
        f"create function raw.f() returns int language c as '{folder}/secret'",
        f"load '{folder}/secret'",
        "alter system set work_mem = '1MB'",
        f"alter role current_user superuser; set role contract_court; copy (select 1) to '{folder}/made'",
        f"grant pg_write_server_files to current_user; copy (select 1) to '{folder}/made'",
    ]
    for error in refusals(project(), attempts):
        assert error.cause.startswith("It can't be rehearsed")
    assert [file.name for file in folder.iterdir()] == ["secret"]


def test_a_function_of_the_sources_superuser_has_no_privileges_in_the_copy(project, folder):
    body = f"copy (select 1) to ''{folder}/made''"
    shop = project(f"create function raw.f() returns void language sql security definer as '{body}';")
    assert "superuser" in next(refusals(shop, ["select raw.f()"])).cause
    assert not (folder / "made").exists()


def test_a_migration_opens_no_connection(project):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"host=127.0.0.1 port={listener.getsockname()[1]} password=x connect_timeout=2"
        attempts = [
            f"select dblink_connect('{address}')",
            "create extension postgres_fdw",
            "do $$ begin execute 'create ext' || 'ension dblink'; end $$",
            f"create subscription s connection '{address}' publication p",
        ]
        errors = list(refusals(project("create extension dblink;"), attempts, engine="postgres"))
        assert "dblink" in errors[0].remedy
        assert "postgres_fdw" in errors[1].cause
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_migration_does_not_outlive_its_time_limit(project, scratch):
    import psycopg

    stubborn = """set statement_timeout = 0;
        do $$ begin loop
            begin perform pg_sleep(60); exception when query_canceled then null; end;
        end loop; end $$"""
    (error,) = refusals(project(), [stubborn], query_seconds=1)
    assert (error.line, "query_seconds" in error.remedy) == (2, True)
    with psycopg.connect(scratch) as server:
        assert not server.execute("SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'").fetchall()


def test_the_sources_own_server_is_refused_as_scratch(project):
    shop = project()
    everything = "SELECT datname FROM pg_database UNION ALL SELECT rolname FROM pg_roles"
    before = shop.database.run(everything)
    another_address = shop.database.url.replace("127.0.0.1", "localhost").replace(
        shop.database.name, "postgres"
    )
    with pytest.raises(CourtError, match="the source's own server"):
        shop.simulate("select 1", scratch_url=another_address)
    assert shop.database.run(everything) == before


def test_the_source_keeps_its_rows_and_no_lock_is_held_on_it(project):
    shop = project()
    simulator = shop.simulator()
    with simulator.start(simulator.read(shop.write("truncate raw.orders"))):
        assert shop.database.run("SELECT 1 FROM pg_locks WHERE relation = 'raw.orders'::regclass") == []
    assert shop.database.run("SELECT count(*) FROM raw.orders") == [(2,)]


def test_a_model_that_writes_is_unmeasured_and_alters_no_other_models_input(project):
    shop = project(
        "create table raw.rates as select 2 as rate;"
        "create function raw.wipe() returns int language sql as 'delete from raw.rates; select 1';",
        a_writer="select total, raw.wipe() as one from @orders",
        reader="select sum(total * rate) as total from @orders, @rates",
        rider="select total from @orders); delete from raw.rates; (select 1",
    )
    measurement = shop.simulate("update raw.orders set total = 1")
    found = {each.name: each.broken_pass for each in measurement.findings}
    assert [found[name].status.value for name in ("a_writer", "rider")] == ["unmeasured"] * 2
    assert found["reader"].diff.columns[0].before == 8000


def test_a_superuser_installs_a_harmless_extension_only_where_no_new_code_can_run(project):
    shop = project()
    simulator = shop.simulator(engine="postgres")
    code = simulator.read(shop.write("create function f() returns int language sql as 'select 1'"))
    extension = simulator.read(shop.write("create extension moddatetime", "002_extension.sql"))
    with simulator.reusing_sandbox():
        assert simulator.measure(extension).verdict.value == "safe"
        with pytest.raises(MigrationError, match="Only a superuser can install moddatetime"):
            simulator.measure(extension, after=[code])
