"""The copy has the real schema, and only the rows that turn out to be needed."""

from contextlib import closing

import pytest

from contract_court.errors import CourtError

pytestmark = pytest.mark.postgres

CHAIN = """
    create table raw.first as select 'raw.second' as next;
    create table raw.second as select 100 as factor;
    create table raw.unrelated as select 1 as a;
"""
HIDDEN = (
    "create schema auth; create table auth.users (id int primary key); insert into auth.users values (1);"
)


def test_tables_that_no_statement_names_are_loaded_and_no_others(project, scratch):
    from contract_court.engines.postgres.sandbox import open_sandbox
    from contract_court.engines.postgres.script import Batch, run_batches
    from contract_court.engines.protocol import Statement

    shop = project(CHAIN)
    sql = """do $$ declare f int; begin
        execute 'select factor from ' || (select next from raw.first) into strict f;
        update raw.orders set total = total * f;
    end $$"""
    batches = [Batch((Statement(sql, "file", 1),))]
    with closing(open_sandbox(shop.simulator().session, shop.database.url, scratch)) as sandbox:
        (done,) = sandbox.rehearse([lambda database: run_batches(database, batches, "public")], (), False)
        tables = sandbox.original.catalog.relations
        assert {tables[oid].name.name for oid in sandbox.original.loaded} == {"first", "second", "orders"}
        (changed,) = done.changed
        assert [row[1] for row in sandbox.fetch(sandbox.table(done.after, tables[changed]), 9)] == [
            100000,
            300000,
        ]


def test_loading_fires_no_trigger_and_keeps_rows_that_break_a_later_check(project):
    shop = project(
        """create function raw.zero() returns trigger language plpgsql
            as $$ begin new.total := 0; return new; end $$;
        create trigger zero before insert on raw.orders for each row execute function raw.zero();
        alter table raw.orders enable always trigger zero, add check (total > 2000) not valid,
            add twice int generated always as (total * 2) stored;""",
        report="select sum(twice) as twice from @orders",
    )
    (column,) = shop.simulate("delete from raw.orders where id = 2").findings[0].broken_pass.diff.columns
    assert (column.before, column.after) == (8000, 2000)


def test_a_role_with_only_select_is_enough_and_sequences_go_on_from_the_rows(project):
    shop = project(
        f"{HIDDEN} create table raw.tags (id serial primary key); insert into raw.tags values (default);"
    )
    shop.database.grant_select("raw")
    sql = "insert into raw.tags default values; alter table raw.orders add who int references auth.users"
    measurement = shop.simulate(sql, source=shop.database.reader_url)
    assert (measurement.verdict.value, measurement.transpiled_from) == ("safe", None)


def test_a_write_that_depends_on_rows_which_the_role_cannot_read_is_a_blind_spot(project):
    shop = project(HIDDEN)
    shop.database.grant_select("raw")
    sql = "update raw.orders set total = 0 where id in (select id from auth.users)"
    measurement = shop.simulate(sql, source=shop.database.reader_url)
    assert [(spot.kind.value, spot.subject) for spot in measurement.blind_spots] == [
        ("row-security", "auth.users")
    ]


def test_a_table_that_a_model_needs_and_the_role_cannot_read_is_an_error(project):
    shop = project()
    with pytest.raises(CourtError, match=r"raw\.orders can't be read"):
        shop.simulate("alter table raw.orders add a int", source=shop.database.reader_url)


def test_lost_privileges_and_new_row_security_are_blind_spots_unless_dbts_role_is_exempt(project):
    shop = project()
    shop.database.grant_select("raw")
    for sql in (
        "alter table raw.orders enable row level security",
        f"revoke select on raw.orders from {shop.database.name}_reader",
    ):
        assert shop.simulate(sql, source=shop.database.reader_url).verdict.value == "inconclusive"
        assert shop.simulate(sql).verdict.value == "safe"


def test_a_foreign_table_is_copied_without_its_server_or_password(project):
    shop = project(
        """create extension postgres_fdw;
        create server elsewhere foreign data wrapper postgres_fdw;
        create user mapping for current_user server elsewhere options (password 'secret');
        create foreign table raw.remote (a int) server elsewhere;
        create view raw.on_remote as table raw.remote;"""
    )
    found = "select count(*) from pg_foreign_server union all select count(*) from pg_user_mappings"
    sql = (
        f"update raw.orders set total = total + (select sum(count) from ({found}) f); drop view raw.on_remote"
    )
    assert shop.simulate(sql).effects == ()


def test_the_sources_collation_orders_text(tmp_path, scratch):
    from tests.support.postgres import Database, new_database
    from tests.support.postgres_projects import make_postgres_project

    with new_database() as database:
        icu = "TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en-US'"
        Database("postgres").run(f"DROP DATABASE {database.name}")
        Database("postgres").run(f"CREATE DATABASE {database.name} {icu}")
        source, models = "create table raw.t as select 'a' as name", {"r": "select name from @t"}
        shop = make_postgres_project(tmp_path, database, scratch, source, models)
        assert shop.simulate("delete from raw.t where name < 'B'").verdict.value == "silent"


def test_a_model_whose_function_reads_what_the_role_cannot_is_unmeasured(project):
    users = "create function raw.users() returns int8 language sql as 'select count(*) from auth.users';"
    shop = project(HIDDEN + users, report="select sum(total) * raw.users() as total from @orders")
    shop.database.grant_select("raw")
    measurement = shop.simulate("update raw.orders set total = 1", source=shop.database.reader_url)
    assert "auth.users" in measurement.blind_spots[0].reason
