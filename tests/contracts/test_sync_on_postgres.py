"""The expand step's trigger on real Postgres, with one writer on the old column and another on the new."""

from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from tests.support.cases import court_on
from tests.support.postgres import new_database
from tests.support.postgres_projects import make_postgres_project, scratch_url
from tests.support.projects import write_migration

pytestmark = pytest.mark.postgres

ORDERS = """
    create table raw.orders (
        id int primary key, cents int not null default 500, status varchar(8) default 'new',
        updated_at date not null default '2026-01-01'
    );
    insert into raw.orders values (1, 1999, 'paid', '2026-01-02'), (2, 3000, 'new', '2026-01-03');
    create function raw.touch() returns trigger language plpgsql as
        $$ begin new.updated_at := '2030-01-01'; return new; end $$;
    create trigger touch before update on raw.orders for each row execute function raw.touch();
"""
MODELS = {
    "daily": "select updated_at, sum(cents) / 100.0 as dollars from @orders group by 1",
    "paid": "select count(*) as orders from @orders where status = 'paid'",
}
TO_DOLLARS = """
    alter table raw.orders rename cents to amount;
    alter table raw.orders alter amount type numeric(12, 2) using amount / 100.0;
"""
RELABEL = """alter table raw.orders alter status type varchar(8)
    using case status when 'paid' then 'settled' else status end"""


@pytest.fixture(scope="module")
def scratch():
    with scratch_url() as url:
        yield url


@pytest.fixture
def project(tmp_path, scratch):
    with new_database() as database:
        yield make_postgres_project(tmp_path / "shop", database, scratch, ORDERS, MODELS)


def court(project, on=0):
    return court_on(project.root, on, scratch_url=project.scratch)


def expanded(project, sql):
    settlement = court(project).negotiate(write_migration(project.root, sql)).settlement
    assert settlement.contract.plan.proven, settlement.contract.plan.proof
    assert court(project).check([settlement.expand]).violations == ()
    project.database.run(settlement.expand.read_text())
    return settlement


def test_no_row_drifts_whichever_column_is_written(project):
    settlement, run = expanded(project, TO_DOLLARS), project.database.run
    assert run("select count(*) from raw.orders where updated_at = '2030-01-01'") == [(0,)]

    def write(column, first_id, value):
        for n in range(20):
            run(
                f"insert into raw.orders (id, {column}) values ({first_id + n}, {value(n)});"
                f"update raw.orders set {column} = {value(n + 1)} where id = {1 + n % 2}"
            )

    with ThreadPoolExecutor(2) as writers:
        old = writers.submit(write, "cents", 100, lambda n: 101 * n)
        new = writers.submit(write, "amount", 200, lambda n: f"{n}.07")
        old.result(), new.result()
    run("insert into raw.orders (id) values (300); update raw.orders set status = 'paid' where id = 203")
    assert run("select cents, amount from raw.orders where id in (103, 203, 300) order by id") == [
        (303, Decimal("3.03")),
        (307, Decimal("3.07")),
        (500, Decimal("5.00")),
    ]
    assert [drift.rows for drift in court(project).drift()] == [0]
    assert run("select updated_at::text from raw.orders where id = 203") == [("2030-01-01",)]
    with pytest.raises(Exception, match="not-null"):
        run("insert into raw.orders (id, amount) values (301, null)")

    assert court(project, 99).check([settlement.retire]).violations == ()
    run(settlement.retire.read_text())
    assert run("insert into raw.orders (id) values (302) returning amount") == [(Decimal("5.00"),)]
    assert run("select tgname from pg_trigger") == [("touch",)]
    assert run("select proname from pg_proc where pronamespace = 'raw'::regnamespace") == [("touch",)]


def test_labels_are_kept_in_step_and_a_value_that_the_old_column_cannot_stand_for_is_refused(project):
    expanded(project, RELABEL)
    run = project.database.run
    run(
        "insert into raw.orders (id, status_v2) values (3, 'settled');"
        "update raw.orders set status = 'paid' where id = 2"
    )
    assert run("select distinct status, status_v2 from raw.orders") == [("paid", "settled")]
    with pytest.raises(Exception, match="must be able to hold"):
        run("update raw.orders set status_v2 = 'paid'")


def test_the_gate_takes_the_steps_in_a_hand_written_order_and_sees_a_backfill_that_fires_a_trigger(project):
    project.database.run(
        "create schema main; create view main.daily as select updated_at, cents from raw.orders"
    )
    rename = write_migration(project.root, "alter table raw.orders rename cents to price")
    settlement = court(project).negotiate(rename).settlement
    assert settlement.contract.plan.proven, settlement.contract.plan.proof
    write_migration(
        project.root,
        """alter table raw.orders add price int;
        create function raw.copy() returns trigger language plpgsql as
            $$ begin new.price := new.cents; return new; end $$;
        create trigger copy before insert or update on raw.orders
            for each row execute function raw.copy();""",
    )
    fill = "update raw.orders set price = cents where price is null;"
    backfill = write_migration(project.root, fill, "002_fill")
    assert {report for v in court(project).check([backfill]).violations for report in v.reports} == {"daily"}
    backfill.write_text(
        f"alter table raw.orders disable trigger touch; {fill} alter table raw.orders enable trigger touch;"
    )
    assert court(project).check().violations == ()
