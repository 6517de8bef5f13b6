"""Leaving out the columns that aren't needed never changes a result."""

import pytest

from contract_court.engines.duck.sandbox import DuckSandbox
from contract_court.engines.sources import with_files
from contract_court.reporting.render import render
from tests.support.projects import (
    compile_models,
    make_project,
    simulate,
    simulator_for,
    statuses,
    write_migration,
)

SOURCE = """
    CREATE TABLE raw.orders AS SELECT i AS id, i % 4 AS user_id, 100 * i AS cents, 'new' AS tier
        FROM range(9) t(i);
    CREATE TABLE raw.users AS SELECT i % 4 AS id, 'r' || i % 2 AS region, 'x' || i AS note, 'gold' AS tier,
        {'a': i} AS extra, 'a'::ENUM('a', 'b') AS kind FROM range(6) t(i)
"""
RESCALE = "UPDATE raw.orders SET cents = cents / 100"
ORDERS, USERS = "{{ source('raw', 'orders') }}", "{{ source('raw', 'users') }}"
STG = "{{ ref('stg') }}"
REPORT = f"select region, sum(cents) total from {ORDERS} o join {STG} u on user_id = u.id group by 1"
EVERY = None


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return make_project(tmp_path_factory.mktemp("needed"), SOURCE, {})


@pytest.fixture
def loads(monkeypatch):
    """The columns asked of each table, by load."""
    asked, load = [], DuckSandbox.load_columns

    def noting(self, wanted, sample=None):
        asked.append({relation.name: columns for relation, columns in wanted.items()})
        return load(self, wanted, sample)

    monkeypatch.setattr(DuckSandbox, "load_columns", noting)
    return asked


@pytest.fixture
def both_ways(root, monkeypatch, loads):
    """Gives the measurement and the columns of `users` that it loaded, once it equals the unpruned one."""

    def measure(migration=RESCALE, **settings):
        whole = simulate(root, migration, cache=False, **settings)
        assert loads[-1]["users"] is EVERY
        monkeypatch.setattr(with_files, "LEAST_CELLS", 0)
        pruned = simulate(root, migration, cache=False, **settings)
        assert render(pruned, "json") == render(whole, "json")
        assert loads[-1]["orders"] is EVERY
        columns = loads[-1]["users"]
        return pruned, columns if columns is EVERY else " ".join(sorted(columns))

    return measure


@pytest.mark.parametrize(
    ("staging", "needed"),
    [
        (f"select * from {USERS}", "id region"),
        (f"select id, note as region, region as unread, kind from {USERS}", "id note region"),
        (
            f"with s as (select * from {USERS}), r as (select id, note n, region from s) select * from r",
            "id region",
        ),
        (f"select id, region, note as n from {USERS} where n <> 'x1'", "id note region"),
        (f"select id, region, note::int as fails from {USERS}", "id note region"),
        (f"select id, region from (select *, extra.a as a from {USERS}) s where a > 1", "extra id region"),
        (f"select id, region from {USERS} qualify row_number() over (order by note) > 1", "id note region"),
        (f"select distinct id, region, note from {USERS}", "id note region"),
        (f"select id, region, note from {USERS} group by all", "id note region"),
        (f"select id, region from (select distinct * from {USERS})", EVERY),
        (f"select * from {USERS} union select * from {USERS}", EVERY),
        (f"select * from {USERS} order by 3 desc limit 3", EVERY),
        (f"select id, u::varchar as region from {USERS} u", EVERY),
        (f"select id, s::varchar as region from (select id, note as n from {USERS}) s", EVERY),
        (f"select id, concat(*columns('note|tier')) as region from {USERS}", EVERY),
        (f"select id, #3 as region from {USERS}", EVERY),
        (f"select * from {USERS} u(id, a, region)", EVERY),
        (
            f"select id, n_1 as region from (select id, tier as n, note as n from {USERS})",
            "id note region tier",
        ),
    ],
)
def test_a_staging_model_needs_what_its_readers_do_and_what_can_fail(root, both_ways, staging, needed):
    compile_models(root, {"stg": staging, "report": REPORT})
    measurement, loaded = both_ways()
    assert loaded == needed
    assert statuses(measurement)["report"][0] == ("unmeasured" if "fails" in staging else "changed")


@pytest.mark.parametrize(
    ("report", "needed"),
    [
        (f"select cents, note from {ORDERS} o join {USERS} u on user_id = u.id", "id note"),
        (f"select sum(cents) total from {ORDERS}, {USERS}", ""),
        (f"select cents, u.* from {ORDERS} o join {USERS} u on user_id = u.id", EVERY),
        (f"select sum(cents) total from {ORDERS} natural left join {USERS}", EVERY),
    ],
)
def test_a_model_in_reach_needs_all_that_it_shows(root, both_ways, report, needed):
    compile_models(root, {"report": report})
    assert both_ways()[1] == needed


def test_a_name_that_a_dropped_column_leaves_to_another_table_finds_its_values(root, both_ways):
    report = f"select count(*) n from {USERS} where exists (select 1 from {ORDERS} where tier is not null)"
    compile_models(root, {"report": report})
    assert both_ways("ALTER TABLE raw.orders DROP COLUMN tier")[1] == "tier"


def test_a_table_that_the_migration_reads_is_whole(root, both_ways):
    compile_models(root, {"stg": f"select * from {USERS}", "report": REPORT})
    assert both_ways("UPDATE raw.orders SET cents = (SELECT count(note) FROM raw.users)")[1] is EVERY


def test_the_columns_of_a_test_are_needed(root, both_ways):
    tests = {"noted": "select note from {{ ref('stg') }} where note is null"}
    compile_models(root, {"stg": f"select * from {USERS}", "report": REPORT}, tests=tests)
    measurement, loaded = both_ways()
    assert (loaded, measurement.tests["broken_pass"].passed) == ("id note region", 1)


def test_an_incremental_model_reads_whole_tables(root, both_ways):
    nodes = {"stg": {"config": {"materialized": "incremental", "unique_key": "note"}}}
    compile_models(root, {"stg": f"select * from {USERS}", "report": REPORT}, nodes=nodes)
    assert both_ways()[1] is EVERY


def test_a_sample_is_drawn_by_a_key_that_no_model_reads(root, both_ways):
    compile_models(root, {"report": f"select sum(cents) total, count(note) n from {ORDERS}, {USERS}"})
    assert both_ways(sample=0.6)[1] == "note"


def test_later_work_gets_the_columns_that_were_left_out(root, monkeypatch, loads):
    compile_models(root, {"stg": f"select * from {USERS}", "report": REPORT})
    monkeypatch.setattr(DuckSandbox, "is_worth_pruning", lambda *_: True)
    simulator = simulator_for(root, cache=False)
    with simulator.reusing_sandbox():
        simulator.measure(simulator.read(write_migration(root, RESCALE)))
        assert simulator.probe("raw.users", lambda name: f"SELECT count(note) FROM {name}") == [(6,)]
    assert [each["users"] for each in loads] == [{"id", "region"}, EVERY]
