"""Stored functions that only a test, a header's macro or an incremental filter calls."""

import json

import pytest

from tests.support.postgres import new_database
from tests.support.postgres_projects import make_postgres_project
from tests.support.projects import make_project, simulate, statuses

T = "{{ source('raw', 't') }}"
TABLE = "CREATE TABLE raw.t AS SELECT 1 AS id, 100 AS c;"
MACRO = "CREATE OR REPLACE MACRO raw.floor_of() AS {};"
FUNCTION = "CREATE OR REPLACE FUNCTION raw.floor_of() RETURNS int LANGUAGE sql AS 'SELECT {}';"
COUNTED = {"counted": f"select count(*) as n from {T}"}
TESTS = {"above_floor": f"select id from {T} where c < raw.floor_of()"}
FILTER = "where id > raw.floor_of() and id <= (select max(id) from {{ this }})"
FILTERED = {"log": f"select id from {T} {{% if is_incremental() %}} {FILTER} {{% endif %}}"}
FIRST_RUN = 'select id from "shop"."raw"."t" '
INCREMENTAL = {"log": {"config": {"materialized": "incremental"}, "compiled_code": FIRST_RUN}}


@pytest.mark.parametrize(
    ("sql", "verdict"),
    [
        ("UPDATE raw.t SET c = -1", "breaks"),
        ("UPDATE raw.t SET c = 7", "safe"),
        (MACRO.format(500), "inconclusive"),
        ("CREATE MACRO raw.other() AS 1", "safe"),
    ],
)
def test_a_test_that_calls_a_stored_macro_counts(tmp_path, sql, verdict):
    root = make_project(tmp_path, TABLE + MACRO.format(5), COUNTED, tests=TESTS)
    assert simulate(root, sql).verdict == verdict


def test_a_test_that_was_not_compiled_counts_as_a_caller(tmp_path):
    tests = {"above_floor": TESTS["above_floor"] + " limit {{ 1 + 1 }}"}
    root = make_project(tmp_path, TABLE + MACRO.format(5), COUNTED, tests=tests)
    file = root / "target" / "manifest.json"
    manifest = json.loads(file.read_text())
    manifest["nodes"]["test.shop.above_floor"]["compiled_code"] = None
    file.write_text(json.dumps(manifest))
    assert simulate(root, MACRO.format(500)).verdict == "inconclusive"


def test_a_cast_to_a_type_that_is_redefined_is_unmeasured(tmp_path):
    models = {
        "short": f"select 'b'::size as s from {T}",
        "long": f"select cast('b' as main.\"size\") as s from {T}",
        "in_a_view": "select * from raw.sized",
        "in_a_macro": "select outer_size('b') as s",
        "namesake": f"select c::int as size from {T}",
    }
    stored = """
        CREATE TYPE size AS ENUM ('a', 'b'); CREATE VIEW raw.sized AS SELECT 'b'::size AS s;
        CREATE MACRO inner_size(x) AS x::size; CREATE MACRO outer_size(x) AS inner_size(x);
    """
    root = make_project(tmp_path, TABLE + stored, models)
    found = statuses(simulate(root, "-- Fewer sizes\nDROP TYPE size; CREATE TYPE size AS ENUM ('a')"))
    assert [found[name][0] for name in models] == ["unmeasured"] * 4 + ["unchanged"]


def test_a_function_that_only_the_next_run_calls_counts(tmp_path):
    root = make_project(tmp_path, TABLE + MACRO.format(5), FILTERED, nodes=INCREMENTAL)
    assert [spot.kind for spot in simulate(root, MACRO.format(0)).blind_spots] == ["function"]
    assert simulate(root, "UPDATE raw.t SET c = 7").verdict == "safe"


def test_a_function_that_a_headers_macro_calls_counts(tmp_path):
    header = "create or replace temp macro above(x) as x - raw.floor_of();"
    nodes = {"total": {"config": {"materialized": "table", "sql_header": header}}}
    models = {"total": f"select sum(above(c)) as n from {T}"}
    root = make_project(tmp_path, TABLE + MACRO.format(5), models, nodes=nodes)
    assert simulate(root, MACRO.format(0)).verdict == "inconclusive"
    assert simulate(root, "ALTER TABLE raw.t ALTER c TYPE SMALLINT").verdict == "safe"


def test_a_table_that_only_the_next_runs_function_reads_counts(tmp_path):
    floors = f"CREATE TABLE raw.floors AS SELECT 5 AS n; {MACRO.format('(SELECT max(n) FROM raw.floors)')}"
    root = make_project(tmp_path, TABLE + floors, FILTERED, nodes=INCREMENTAL)
    assert simulate(root, "UPDATE raw.floors SET n = 0").verdict == "inconclusive"


@pytest.mark.postgres
@pytest.mark.parametrize(
    ("models", "more", "harmful", "verdict"),
    [(COUNTED, {"tests": TESTS}, 500, "breaks"), (FILTERED, {"nodes": INCREMENTAL}, 0, "silent")],
)
def test_postgres_runs_such_callers_with_the_new_function(tmp_path, models, more, harmful, verdict):
    with new_database() as database:
        project = make_postgres_project(tmp_path, database, None, TABLE + FUNCTION.format(5), models, **more)
        assert project.simulate(FUNCTION.format(harmful)).verdict == verdict
        assert project.simulate(FUNCTION.format(6)).verdict == "safe"


@pytest.mark.postgres
def test_a_test_counts_that_reads_a_table_both_itself_and_through_a_function(tmp_path):
    source = TABLE + FUNCTION.format("max(c) FROM raw.t")
    tests = {"capped": f"select id from {T} where raw.floor_of() > 5000"}
    with new_database() as database:
        project = make_postgres_project(tmp_path, database, None, source, COUNTED, tests=tests)
        assert project.simulate("UPDATE raw.t SET c = c * 100").verdict == "breaks"
        assert project.simulate("UPDATE raw.t SET c = c * 2").verdict == "safe"
