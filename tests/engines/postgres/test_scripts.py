"""A file runs as written, under its tool's transaction rules, and an error is Postgres's own."""

import pytest

from contract_court.errors import MigrationError
from contract_court.reporting.redaction import error_words

pytestmark = pytest.mark.postgres

INDEX = "create index concurrently on raw.orders (total);\n"
COMMENT = "comment on table raw.orders is 'x';\n"
GOOSE, DBMATE = "-- +goose Up\n", "-- migrate:up\n"
LIQUIBASE = "--liquibase formatted sql\n--changeset a:1\n" + COMMENT + "--changeset a:2{}\n" + INDEX

ONLY_POSTGRES_READS = r"""
\restrict abc
create function raw.f(a int) returns int language sql
    begin atomic select case when a > 0 then 1 end; select 2; end;
create rule twice as on insert to raw.orders do also (select 1; select 2);
do $body$ begin raise notice $$ it's `100%%` ; $$; end $body$;
select E'it\'s; fine', 'back\', U&'d\0061t', '{"a": [1]}'::jsonb #> '{a,0}', '{}'::jsonb ?| array['a'], 5 # 3;
select (array[1, 2])[1:2], @ -5, 1 as "go;`"; /* a /* nested; */ comment */
create table raw.top (go int, delimiter text, identity int generated always as identity, during tsrange);
create procedure raw.p() language plpgsql as $$ begin update raw.orders set note = '${x}'; commit; end $$;
call raw.p();
copy raw.top (go, delimiter) from stdin;
1	it's; here
\.
update raw.orders set total = total + (select go from raw.top);
"""


def refusal(shop, sql, name="001_change.sql"):
    with pytest.raises(MigrationError) as caught:
        shop.simulate(sql, name)
    return caught.value


def test_sql_that_only_postgres_reads_is_run(project):
    measurement = project().simulate(ONLY_POSTGRES_READS)
    assert measurement.rehearsed_on.startswith("postgres")
    (column,) = measurement.findings[0].broken_pass.diff.columns
    assert (column.before, column.after) == (4000, 4002)


def test_a_tool_that_wraps_the_file_refuses_what_needs_autocommit(project):
    shop = project()
    for name, sql, line, advice in [
        ("001_a.sql", GOOSE + INDEX, 2, "NO TRANSACTION"),
        ("001_a.sql", DBMATE + INDEX, 2, "transaction:false"),
        ("001_a.sql", LIQUIBASE.format(""), 5, "runInTransaction:false"),
        ("001_a.up.sql", COMMENT + INDEX, 2, "a file of its own"),
    ]:
        error = refusal(shop, sql, name)
        assert "cannot run inside a transaction block" in error.cause
        assert (error.line, advice in error.remedy) == (line, True)


def test_a_tool_that_is_told_so_runs_without_a_transaction(project):
    shop = project()
    simulator = shop.simulator()
    with simulator.reusing_sandbox():
        for name, sql in [
            ("001_a.sql", "-- +goose NO TRANSACTION\n" + GOOSE + COMMENT + INDEX),
            ("001_a.sql", "-- migrate:up transaction:false\n" + INDEX),
            ("001_a.sql", LIQUIBASE.format(" runInTransaction:false")),
            ("001_a.up.sql", INDEX),
            ("001_a.sql", COMMENT + INDEX),
            ("001_a.sql", "lock table raw.orders; create temp table t (a int) on commit drop; table t"),
        ]:
            assert simulator.measure(simulator.read(shop.write(sql, name))).verdict.value == "safe"


def test_a_transaction_that_is_rolled_back_has_no_effect(project):
    assert project().simulate("begin; update raw.orders set total = 0; rollback;").effects == ()


def test_an_error_has_postgres_words_and_the_line_within_the_statement(project):
    shop = project()
    error = refusal(shop, "select 1;\n\nupdate raw.orders\nset total = 1\nwhere nothing;")
    assert (error.line, error.cause) == (5, 'Postgres refuses it: column "nothing" does not exist')
    assert str(error.file).endswith("001_change.sql")
    assert refusal(shop, "\ndo $$\nbegin\n  perform 1;\n  raise 'no';\nend $$").line == 5


@pytest.mark.parametrize(
    "sql",
    [
        "alter table raw.orders alter note type int using note::int",
        "select (note || ' up')::tsquery from raw.orders",
        "update raw.orders set total = note::regclass::int",
        "select to_tsvector(note::regconfig, 'a') from raw.orders",
        "do $$ begin execute (select max(note) from raw.orders); end $$",
        "do $$ begin raise 'bad: %', (select max(note) from raw.orders); end $$",
        "do $$ begin raise check_violation using message = (select max(note) from raw.orders); end $$",
    ],
)
def test_a_value_that_postgres_quotes_can_be_withheld(project, sql):
    error = refusal(project("update raw.orders set note = 'hush';"), sql)
    assert "hush" in str(error)
    assert "hush" not in error_words(error, values=False)


def test_a_view_of_dbts_makes_postgres_refuse_a_retype(project):
    shop = project(
        "create schema main; create view main.revenue as select sum(total) as total from raw.orders;"
    )
    retype = "alter table raw.orders alter total type bigint"
    assert "view main.revenue depends on" in refusal(shop, retype).cause
    assert shop.simulate(f"drop view main.revenue; {retype}").verdict.value == "safe"


def test_a_deferred_constraint_is_checked_at_the_commit(project):
    shop = project("create table raw.lines (o int references raw.orders initially deferred);")
    assert "violates foreign key" in refusal(shop, "insert into raw.lines values (9)").cause


def test_a_bare_name_is_found_in_the_schema_of_a_source(project):
    assert project().simulate("alter table orders drop total").verdict.value == "breaks"


def test_the_database_has_the_name_that_the_migration_asks_for(project):
    shop = project()
    name = shop.database.name
    sql = f"update {name}.raw.orders set total = 0 where current_database() = '{name}'"
    assert shop.simulate(sql).verdict.value == "silent"
