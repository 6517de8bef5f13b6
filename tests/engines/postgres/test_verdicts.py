"""What Postgres itself makes of a migration and of the models, where a translation would be wrong."""

import pytest

pytestmark = pytest.mark.postgres

TOUCH = """
    alter table raw.orders add edited date default '2024-01-05';
    create function raw.touch() returns trigger language plpgsql
        as $$ begin new.edited := now(); return new; end $$;
    create trigger touch before update on raw.orders for each row execute function raw.touch();
"""
RATES = """
    create table raw.rates as select 2 as rate, 'x' as label;
    create function raw.rate() returns int language sql as 'select max(rate) from raw.rates';
    create function raw.converted(n int) returns int language plpgsql as 'begin return n * raw.rate(); end';
"""
CONVERTED = "select sum(raw.converted(total)) as total from @orders"
STAGES = """
    create type raw.stage as enum ('open', 'won');
    alter table raw.orders add stage raw.stage default 'won';
"""
WON = "select count(*) as n from @orders where stage = 'won'"
YEARS = """
    create table raw.sales (yr int, total int) partition by list (yr);
    create table raw.sales_1 partition of raw.sales for values in (1);
    create table raw.sales_2 partition of raw.sales for values in (2);
    insert into raw.sales values (1, 10), (2, 30);
"""
SALES = "select sum(total) as total from @sales"
VIEW = "create view raw.big as select id, total from raw.orders, generate_series(1, 1) where total > 100;"
STORED = f"{VIEW.replace('create view', 'create materialized view')} create unique index on raw.big (id);"
LAGGING = f"{STORED} insert into raw.orders values (3, 500, 'late');"
REFRESH = "refresh materialized view raw.big"
REMAKE = f"drop materialized view raw.big; {STORED}"
BIG = "select sum(total) as total from @big"
TOTAL = "select sum(total) as total from @orders"
DAY = "alter table raw.orders add at timestamptz default '2025-02-01 03:00+00';"
BY_DAY = "select at::date as day from @orders"
ZONE = """do $$ begin
    execute format('alter database %I set timezone = %L', current_database(), 'America/Chicago');
end $$;"""
ADDRESS = "create type raw.address as (city text, zip int);"
TOWN = "alter type raw.address rename attribute city to town"
SIGNED = "alter type raw.stage rename value 'won' to 'signed'"
SUMMARY = f"{LAGGING} create table raw.summary as select 4500 as total;"
SUMMED = "select total from @summary"
SUM_UP = "update raw.summary set total = (select sum(total) from raw.big)"
BY_KEY = "select id, note, sum(total) as total from @orders group by id"
NEW_KEY = "alter table raw.orders drop constraint orders_pkey, add primary key (id, total)"

# The source's further SQL, the report, the migration, and the verdict.
CASES = {
    "a trigger that is there": (
        TOUCH,
        "select edited from @orders",
        "update raw.orders set note = 'b'",
        "silent",
    ),
    "a trigger that writes what nothing reads": (TOUCH, TOTAL, "update raw.orders set note = 'b'", "safe"),
    "a cascade": (
        "create table raw.lines (o int references raw.orders on delete cascade);"
        "insert into raw.lines values (1);",
        "select count(*) as n from @lines",
        "delete from raw.orders where id = 1",
        "silent",
    ),
    "a table that a function reads": (RATES, CONVERTED, "update raw.rates set rate = 200", "silent"),
    "a column that the function leaves alone": (RATES, CONVERTED, "update raw.rates set label = 'y'", "safe"),
    "a column that the function needs": (
        RATES,
        CONVERTED,
        "alter table raw.rates rename rate to r",
        "breaks",
    ),
    "a function with another body": (
        RATES,
        CONVERTED,
        "create or replace function raw.rate() returns int language sql as 'select 3'",
        "silent",
    ),
    "a function with the same values": (
        RATES,
        CONVERTED,
        "create or replace function raw.rate() returns int language sql as 'select 2'",
        "safe",
    ),
    "a dropped function": (RATES, CONVERTED, "drop function raw.converted", "breaks"),
    "a renamed label": (STAGES, WON, "alter type raw.stage rename value 'won' to 'signed'", "breaks"),
    "a renamed type": (
        STAGES,
        "select 'won'::raw.stage as s",
        "alter type raw.stage rename to step",
        "breaks",
    ),
    "a dropped partition": (YEARS, SALES, "drop table raw.sales_1", "silent"),
    "a detached partition": (YEARS, SALES, "alter table raw.sales detach partition raw.sales_1", "silent"),
    "a new partition": (
        YEARS,
        SALES,
        "create table raw.sales_3 partition of raw.sales for values in (3)",
        "safe",
    ),
    "a table beneath a view": (VIEW, BIG, "update raw.orders set total = total / 100", "silent"),
    "a column renamed beneath a view": (VIEW, BIG, "alter table raw.orders rename total to cents", "safe"),
    "a table renamed beneath a view": (VIEW, BIG, "alter table raw.orders rename to bought", "safe"),
    "a view with another query": (
        VIEW,
        BIG,
        "create or replace view raw.big as select id, total from raw.orders where total > 2000",
        "silent",
    ),
    "a view dropped by a cascade": (VIEW, BIG, "alter table raw.orders drop total cascade", "breaks"),
    "a table beneath a materialized view": (STORED, BIG, "update raw.orders set total = 200", "silent"),
    "a refresh of a current view": (STORED, BIG, REFRESH, "safe"),
    "a current view made again": (STORED, BIG, REMAKE, "safe"),
    "a refresh of a lagging view": (LAGGING, BIG, REFRESH, "inconclusive"),
    "a concurrent refresh of it": (
        LAGGING,
        BIG,
        REFRESH.replace("view", "view concurrently"),
        "inconclusive",
    ),
    "a lagging view made again": (LAGGING, BIG, REMAKE, "inconclusive"),
    "a lagging view beneath a view": (
        f"{LAGGING} create view raw.over as table raw.big;",
        BIG.replace("big", "over"),
        f"do $$ begin {REFRESH}; end $$",
        "inconclusive",
    ),
    "a refresh that no report reads": (LAGGING, TOTAL, REFRESH, "safe"),
    "a lagging view that is left alone": (
        LAGGING,
        BIG,
        "alter table raw.orders add n int; grant select on raw.big to public; create index on raw.big (id)",
        "safe",
    ),
    "a view left without data": (STORED, BIG, f"{REFRESH} with no data", "inconclusive"),
    "a view in a table's place": (
        "",
        TOTAL,
        "alter table raw.orders rename to bought; create view raw.orders as table raw.bought",
        "safe",
    ),
    "citext": (
        "update raw.orders set note = case id when 1 then 'a' else 'A' end;",
        "select count(distinct note) as n from @orders",
        "create extension citext; alter table raw.orders alter note type citext",
        "silent",
    ),
    "a call that no longer type-checks": (
        "",
        "select round(sum(total), 2) as total from @orders",
        "alter table raw.orders alter total type double precision",
        "breaks",
    ),
    "a number that prints otherwise": (
        "alter table raw.orders alter total type numeric;",
        "select md5(total::text) as key from @orders",
        "update raw.orders set total = total * 1.00",
        "silent",
    ),
    "the database's time zone": (
        DAY + ZONE,
        BY_DAY,
        "alter table raw.orders alter at type timestamp using at at time zone 'UTC'",
        "silent",
    ),
    "a new time zone": (DAY, BY_DAY, ZONE, "silent"),
    "a column that the model adds too": (
        "",
        "select *, total > 5 as big from @orders",
        "alter table raw.orders add big bool",
        "breaks",
    ),
    "a rename in a block": (
        "",
        TOTAL,
        "do $$ begin execute format('alter table raw.%I rename total to cents', 'orders'); end $$",
        "breaks",
    ),
    "a row stamped now": (
        DAY,
        "select count(*) as n from @orders where at <= now()",
        "insert into raw.orders (id, at) values (3, clock_timestamp())",
        "silent",
    ),
    "the clock and chance": (
        "create function raw.ago() returns timestamptz language sql as 'select clock_timestamp()';",
        "select total, now(), current_timestamp(3), localtime, raw.ago(), random(), "
        "gen_random_uuid() from @orders",
        "alter table raw.orders alter total type bigint",
        "safe",
    ),
    "a write to an empty table": (
        "truncate raw.orders;",
        TOTAL,
        "update raw.orders set total = 0",
        "inconclusive",
    ),
    "another column of an empty table": (
        "truncate raw.orders;",
        TOTAL,
        "update raw.orders set note = ''",
        "safe",
    ),
    "an empty table's trigger": (
        f"truncate raw.orders; {TOUCH}",
        "select edited from @orders",
        "do $$ begin update raw.orders set note = 'b'; end $$",
        "inconclusive",
    ),
    "a write from a lagging view": (SUMMARY, SUMMED, SUM_UP, "inconclusive"),
    "a write from it after a refresh": (SUMMARY, SUMMED, f"{REFRESH}; {SUM_UP}", "safe"),
    "a domain beneath a domain": (
        "create domain raw.amount as int; create domain raw.price as raw.amount;",
        "select (total - 2000)::raw.price as p from @orders",
        "alter domain raw.amount add check (value > 0)",
        "breaks",
    ),
    "a domain with another collation": (
        """create domain raw.bytes as text collate "C"; create domain raw.words as text collate "en-x-icu";
        update raw.orders set note = 'B' where id = 2; alter table raw.orders alter note type raw.bytes;""",
        "select min(note) as first from @orders",
        "alter table raw.orders alter note type raw.words",
        "silent",
    ),
    "a composite within a composite": (
        f"{ADDRESS} create type raw.site as (at raw.address);"
        "alter table raw.orders add site raw.site default row(row('x', 1));",
        "select ((site).at).city from @orders",
        TOWN,
        "breaks",
    ),
    "a label within a composite": (
        f"{STAGES} create type raw.deal as (stage raw.stage);"
        "create table raw.deals as select row('won')::raw.deal as deal;",
        "select (deal).stage::text from @deals",
        SIGNED,
        "silent",
    ),
    "the type of a function's result": (
        f"{ADDRESS} create function raw.home() returns raw.address language sql as $$select 'x', 1$$;",
        "select (raw.home()).city from @orders",
        TOWN,
        "breaks",
    ),
    "a table that serves as a type": (
        RATES,
        "select (jsonb_populate_record(null::raw.rates, '{}')).rate from @orders",
        "alter table raw.rates rename rate to r",
        "breaks",
    ),
    "a type in a list of columns": (
        STAGES,
        """select s::text from jsonb_to_record('{"s": "won"}') as r (s raw.stage)""",
        SIGNED,
        "breaks",
    ),
    "a dropped collation": (
        "create collation raw.english (provider = icu, locale = 'en');",
        "select min(note collate raw.english) as first from @orders",
        "drop collation raw.english",
        "breaks",
    ),
    "a text search that stops stemming": (
        "create text search configuration raw.search (copy = english);",
        "select to_tsvector('raw.search', 'running') as words from @orders",
        "alter text search configuration raw.search alter mapping for asciiword with simple",
        "silent",
    ),
    "an operator of a dropped extension": (
        "create extension pg_trgm;",
        "select id from @orders where note % 'a'",
        "drop extension pg_trgm",
        "breaks",
    ),
    "a dropped sequence": (
        "create sequence raw.numbers;",
        "select nextval('raw.numbers') > 0 as is_numbered from @orders",
        "drop sequence raw.numbers",
        "breaks",
    ),
    "a primary key that a report groups by": ("", BY_KEY, NEW_KEY, "breaks"),
    "a primary key that its grouping doesn't need": ("", f"{BY_KEY}, note", NEW_KEY, "safe"),
    "a table swapped for one without the key": (
        "",
        BY_KEY,
        "create table raw.next as table raw.orders; drop table raw.orders;"
        "alter table raw.next rename to orders",
        "breaks",
    ),
    "a function in an argument's default": (
        f"{RATES} create function raw.fee(n int default raw.rate()) returns int language sql as 'select n';",
        "select raw.fee() as fee from @orders",
        "update raw.rates set rate = 3",
        "silent",
    ),
    "a function in a domain's check": (
        f"{RATES} create domain raw.large as int check (value > raw.rate());",
        "select total::raw.large from @orders",
        "update raw.rates set rate = 2000",
        "breaks",
    ),
    "a function called like a column": (
        f"{RATES} create function public.due(raw.orders) returns int return $1.total * raw.rate();",
        "select o.due from @orders o",
        "update raw.rates set rate = 3",
        "silent",
    ),
    "a function renamed beneath a view": (
        f"{RATES} create view raw.big as select raw.converted(total) as total from raw.orders;",
        BIG,
        "alter function raw.converted rename to in_euros",
        "safe",
    ),
    "a label renamed beneath a view": (
        f"{STAGES} create view raw.big as select total from raw.orders where stage = 'won';",
        BIG,
        SIGNED,
        "safe",
    ),
    "roles and owners": (
        "",
        TOTAL,
        "create role reader; grant select on raw.orders to reader; alter table raw.orders owner to reader;"
        "create publication everything for all tables; create schema more authorization reader",
        "safe",
    ),
}


@pytest.mark.parametrize(("source", "report", "migration", "verdict"), CASES.values(), ids=CASES)
def test_the_verdict_is_what_postgres_does(project, source, report, migration, verdict):
    measurement = project(source, report=report).simulate(migration)
    assert (measurement.verdict.value, measurement.transpiled_from) == (verdict, None)
    assert measurement.rehearsed_on.startswith("postgres ")


def test_an_alembic_revision_runs_in_postgres_own_spelling(project):
    body = """def upgrade():
    op.add_column("orders", sa.Column("made", sa.DateTime()), schema="raw")
    op.create_index("by_total", "orders", ["total"], schema="raw")
"""
    revision = (
        f'import sqlalchemy as sa\nfrom alembic import op\nrevision = "a"\ndown_revision = None\n{body}'
    )
    measurement = project().simulate(revision, name="a_index.py")
    assert (measurement.verdict.value, measurement.rehearsed_on.split()[0]) == ("safe", "postgres")


def effects(measurement):
    return [(e.kind.value, e.subject, e.new_name or e.factor or e.new_type) for e in measurement.effects]


def test_a_rename_and_a_rescale_are_observed_and_the_remedy_is_proven(project):
    measurement = project().simulate(
        "alter table raw.orders rename total to dollars;"
        "alter table raw.orders alter dollars type numeric(12, 2) using dollars / 100.0"
    )
    assert effects(measurement) == [
        ("renamed", "raw.orders.total", "dollars"),
        ("retyped", "raw.orders.total", "DECIMAL(12,2)"),
        ("rescaled", "raw.orders.total", 0.01),
    ]
    assert measurement.effects[-1].expression
    assert measurement.remedy.proven


def test_a_retype_that_duckdb_has_no_word_for_is_still_an_effect(project):
    measurement = project("alter table raw.orders add extra json default '1';").simulate(
        "alter table raw.orders alter extra type jsonb"
    )
    assert [(e.kind.value, e.old_type, e.new_type) for e in measurement.effects] == [
        ("retyped", "JSON", "JSONB")
    ]


def test_a_new_label_is_a_caution_with_its_what_if(project):
    measurement = project(STAGES, report=WON).simulate("alter type raw.stage add value 'lost'")
    assert measurement.verdict.value == "safe"
    assert [(c.kind.value, c.reports) for c in measurement.cautions] == [("new-value", ("report",))]
    (what_if,) = measurement.what_ifs
    assert (what_if.value, list(what_if.outcomes)) == ("lost", ["report"])


def test_cautions_come_from_the_catalog(project):
    shop = project("alter table raw.orders alter total set not null, add check (total in (1000, 3000));")
    measurement = shop.simulate(
        """do $$ begin
            alter table raw.orders alter total drop not null, alter total set default 5,
                drop constraint orders_pkey, drop constraint orders_total_check,
                add check (total in (5, 1000, 3000)), alter total type smallint;
        end $$;
        create function raw.zero() returns trigger language plpgsql
        as $$ begin new.total := 0; return new; end $$;
        create trigger zero before insert on raw.orders for each row execute function raw.zero()"""
    )
    assert measurement.verdict.value == "safe"
    kinds = {caution.kind.value for caution in measurement.cautions}
    assert kinds == {"nullable", "default", "uniqueness", "new-value", "narrowed-type", "trigger"}


def test_a_change_is_measured_on_top_of_earlier_ones(project):
    shop = project(RATES, report=CONVERTED)
    simulator = shop.simulator()
    first = simulator.read(
        shop.write("alter table raw.rates add bonus int default 2; update raw.rates set rate = 7")
    )
    for sql, verdict in (("rate = bonus + 5", "safe"), ("rate = bonus", "silent")):
        second = simulator.read(shop.write(f"update raw.rates set {sql}", "002_next.sql"))
        assert simulator.measure(second, after=[first]).verdict.value == verdict


def test_a_probe_in_duckdbs_spelling_sees_the_migrated_rows(project):
    shop = project()
    simulator = shop.simulator()
    change = simulator.read(shop.write("update raw.orders set total = total + 1"))
    rows = simulator.probe(
        "raw.orders", lambda t: f"SELECT CAST(TOTAL / 2 AS DOUBLE) AS h FROM {t} ORDER BY 1", [change]
    )
    assert rows == [(500.5,), (1500.5,)]


def test_a_replay_runs_the_down_section_on_postgres(project):
    shop = project()
    simulator = shop.simulator()
    sql = "-- migrate:up\nupdate raw.orders set total = total * 100;\n"
    sql += "-- migrate:down\nupdate raw.orders set total = total / 100;"
    measurement = simulator.replay(simulator.read(shop.write(sql)))
    assert (measurement.verdict.value, effects(measurement)) == (
        "silent",
        [("rescaled", "raw.orders.total", 100)],
    )
