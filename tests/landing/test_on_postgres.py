"""A Postgres application, rehearsed as written, with and without access to it."""

import json

import pytest

from contract_court.errors import CourtError, MigrationError
from contract_court.landing import transfer
from contract_court.simulation.results import Verdict
from tests.support.application import (
    FIVETRAN,
    REVENUE,
    TODAYS_REVENUE,
    blind_spots,
    effects,
    landed_project,
    measure,
    total,
    write,
)
from tests.support.postgres import new_database
from tests.support.postgres_projects import make_postgres_project, scratch_url

pytestmark = pytest.mark.postgres

SCHEMA = """
    create type order_status as enum ('open', 'paid');
    create table customers (id int primary key, closed boolean, password text not null default '');
    create table orders (id int primary key, customer_id int references customers on delete cascade,
        status order_status, cents int, "couponCode" text);
    create table refunds (id int primary key);
"""
ROWS = """
    insert into customers select i, i = 2 from generate_series(1, 2) i;
    insert into orders select i, i % 2 + 1, 'paid', i * 100, 'c' || i from generate_series(1, 20) i;
"""
OF_THE_CLOSED_CUSTOMER = sum(range(100, 2000, 200))


@pytest.fixture(scope="module")
def scratch():
    with scratch_url() as url:
        yield url


@pytest.fixture
def application():
    with new_database() as database:
        database.run(SCHEMA + ROWS)
        yield database


def test_a_replica_that_lags_raises_no_alarm(tmp_path, application, scratch):
    application.run("insert into orders values (30, 1, 'paid', 5); update orders set cents = 1 where id = 1")
    application.run("delete from orders where id = 2")
    root = landed_project(tmp_path, application={"url": application.url}, scratch_url=scratch)
    expand = "alter table orders add amount numeric; update orders set amount = cents / 100.0;"
    assert measure(root, expand).verdict is Verdict.SAFE
    assert measure(root, f"{expand} alter table orders drop cents").remedy.proven
    before, after = total(measure(root, "update orders set cents = 0 where id = 30"))
    assert before - after == 5


def test_what_postgres_refuses_blocks_only_if_a_model_reads_the_table(tmp_path, application, scratch):
    root = landed_project(tmp_path, application={"url": application.url}, scratch_url=scratch)
    assert measure(root, "alter table refunds add shape no_such_type").verdict is Verdict.SAFE
    with pytest.raises(MigrationError, match="no_such_type"):
        measure(root, "alter table orders add shape no_such_type")


def test_a_map_that_fits_no_table_of_the_application_is_an_error(tmp_path, application, scratch):
    settings = {"url": application.url, "tables": {"shop.*": "raw.app_{table}"}}
    with pytest.raises(CourtError, match="both the application and the warehouse"):
        measure(landed_project(tmp_path, application=settings, scratch_url=scratch), "drop table orders")


def test_without_a_url_the_applied_migrations_give_the_schema(tmp_path, scratch):
    root = landed_project(tmp_path, FIVETRAN, applied_through="001_start", scratch_url=scratch)
    write(root, "001_start.sql", SCHEMA)
    cascade = measure(root, "delete from customers where closed; alter table refunds add note text")
    assert cascade.rehearsed_on.startswith("postgres")
    assert ("rows_removed", "public.orders") in effects(cascade)
    assert total(cascade) == (TODAYS_REVENUE, TODAYS_REVENUE - OF_THE_CLOSED_CUSTOMER)
    assert measure(root, 'alter table orders alter "couponCode" set not null').verdict is Verdict.SAFE
    unknown = measure(root, "update orders set cents = 0 where id in (select id from refunds)")
    assert blind_spots(unknown) == [("no-rows", "public.refunds")]


def test_rows_pass_between_the_engines_a_batch_at_a_time(tmp_path, scratch, monkeypatch):
    monkeypatch.setattr(transfer, "_ROWS_AT_ONCE", 3)
    root = landed_project(tmp_path, FIVETRAN, applied_through="001_start", scratch_url=scratch)
    write(root, "001_start.sql", SCHEMA)
    doubled = measure(root, "update orders set cents = cents * 2")
    assert doubled.rehearsed_on.startswith("postgres")
    assert total(doubled) == (TODAYS_REVENUE, 2 * TODAYS_REVENUE)


def test_a_postgres_warehouse_lands_on_postgres(tmp_path, application, scratch):
    landed = """
        create table raw.app_orders as select i as id, i % 2 + 1 as customer_id, 'paid'::varchar(9) as status,
            i * 100 as cents, false as _fivetran_deleted,
            timestamptz '2026-01-01' + i * interval '1 hour' as _fivetran_synced from generate_series(1, 20) i
    """
    with new_database() as warehouse:
        root = make_postgres_project(tmp_path, warehouse, scratch, landed, {"revenue": REVENUE}).root
        settings = {"url": application.url, "loader": "fivetran", "tables": {"*": "raw.app_{table}"}}
        (root / "court.yml").write_text(json.dumps({"application": settings}))
        sql = "delete from customers where closed; alter table orders drop cents"
        found = measure(root, sql, scratch_url=scratch)
    assert found.engine.startswith("postgres")
    assert total(found) == (TODAYS_REVENUE, TODAYS_REVENUE - OF_THE_CLOSED_CUSTOMER - 2000)
