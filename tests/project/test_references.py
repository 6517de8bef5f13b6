import random

import duckdb
import pytest

from contract_court.project.references import References
from contract_court.project.unrecorded import with_stored_functions
from contract_court.sql.relations import Relation
from tests.support.manifests import ORDERS, load, manifest, model, named

KNOWN = [Relation("db", "raw", "orders"), Relation("db", "main", "items")]


def found(sql, dialect="duckdb"):
    return {str(relation) for relation in References(KNOWN, "db", "main", dialect).undeclared(sql, [])}


@pytest.mark.parametrize(
    ("sql", "tables"),
    [
        ("select * from raw.orders", {"raw.orders"}),
        ('select * FROM "DB" . RAW."Orders"', {"raw.orders"}),
        ("select * from db.items, other", {"main.items", "main.other"}),
        ("select * from (select 1) a join (select 2) b on f(1, 2) = [1, 2], raw.x", {"raw.x"}),
        ("select * from (items join raw.orders using (id))", {"main.items", "raw.orders"}),
        ("select (select max(id) from/**/items)", {"main.items"}),
        ("with items as (select * from items) select * from items", {"main.items"}),
        ("with a as (from items), items as (select 1) from a", {"main.items"}),
        ("select * from (with items as (select 1) from items) a, items", {"main.items"}),
        ("pivot items on kind using sum(n)", {"main.items"}),
        ("unpivot items on a, b", {"main.items"}),
        ("from query_table('raw.orders')", {"raw.orders"}),
        ("from query_table(['items', 'raw.orders'])", {"main.items", "raw.orders"}),
        ("from query('select ''a'' from raw.orders')", {"raw.orders"}),
        ("from crosstab($$select * from items$$) as c(a int)", {"main.items"}),
        ("select identifier('id') from identifier('raw.orders')", {"raw.orders"}),
        ("select 'it''s', '\\' from items where a = 'b'", {"main.items"}),
        ("select ?!? from raw.x join items", {"raw.x", "main.items"}),
        ("select 'from raw.orders' -- from items\n/* join raw.x */", set()),
        ("with items as (select 1) select * from items", set()),
        ("with recursive r as (select 1 union all select * from r) from r", set()),
        ("select extract(year from o.items), trim(both 'x' from items), a is distinct from items", set()),
        ("select * from range(3) r, unnest(r.items), lateral (select 1), (values (1), (2))", set()),
        ("select valid_from items, a.from from information_schema.tables", set()),
        ("select * from 'items.csv'", set()),
        ("select * from raw.orders join 'items' using (id)", {"raw.orders", "main.items"}),
        ("select 'items', trim(both from 'items') where a in ('orders', 'items')", set()),
        ("with Items as (select 1) select * from (select * from ITEMS) a, raw.x", {"raw.x"}),
        ("select * from (describe items)", {"main.items"}),
    ],
)
def test_exactly_the_tables_that_a_query_reads_are_found(sql, tables):
    assert found(sql) == tables


def test_bigquery_paths_are_split_and_unnested_columns_are_not_tables():
    assert found("select * from `db.raw.orders` o, o.items", "bigquery") == {"raw.orders"}


def test_generated_queries_give_the_tables_that_duckdb_binds():
    draw = random.Random(2)

    def query(depth):
        ctes = [f"{name} as ({query(depth - 1)})" for name in draw.sample("abc", draw.randint(0, 2)) if depth]
        tables = [
            draw.choice("abc") if not depth or draw.random() < 0.7 else f"({query(depth - 1)})" for _ in "12"
        ]
        joint = draw.choice([",", "cross join", "/* x */ positional join"])
        return (
            f"{'with ' * bool(ctes)}{', '.join(ctes)} select 1 as n from {tables[0]} x {joint} {tables[1]} y"
        )

    references = References([Relation("db", "main", name) for name in "abc"], "db", "main", "duckdb")
    for _ in range(150):
        sql = query(draw.randint(1, 2))
        # DuckDB leaves out the tables of a CTE that nothing reads, which dbt would still list.
        assert {relation.name for relation in references.undeclared(sql, [])} >= duckdb.get_table_names(
            sql
        ), sql


def test_a_model_named_without_ref_is_built_first(tmp_path):
    project = load(tmp_path, manifest(model("a", "select * from main.z", []), model("z")))
    assert [each.name for each in project.downstream([KNOWN[0]])] == ["z", "a"]


def test_a_cycle_is_an_obstacle_that_a_change_still_reaches(tmp_path):
    nodes = model("a", "from z", []), model("z", f"from db.main.a, {ORDERS}", ["a"])
    project = load(tmp_path, manifest(*nodes))
    assert "It reads z" in named(project)["a"].obstacle
    assert len(project.downstream([KNOWN[0]])) == 2


def test_a_table_read_inside_a_sql_function_is_an_input_of_its_callers(tmp_path):
    start = model(
        "start", "create macro top() as (select max(id) from raw.orders)", [], resource_type="operation"
    )
    project = load(tmp_path, manifest(start, model("a", "select top()", []), model("b", "select 1", [])))
    assert [each.name for each in project.downstream([KNOWN[0]])] == ["a"]
    assert "function that reads raw.orders" in named(project)["a"].obstacle


def test_a_table_function_of_the_warehouse_may_read_any_source_unless_the_model_says_which(tmp_path):
    nodes = [
        model("blind", "select * from raw.open_orders(1)", []),
        model(
            "told",
            "select * from raw.open_orders(1)",
            ["scalar"],
            raw_code="-- depends_on: {{ source('a', 'b') }}",
        ),
        model("scalar", "select extract(year from raw.today()), raw.twice(1)", []),
    ]
    project = load(tmp_path, manifest(*nodes))
    assert [each.name for each in project.downstream([KNOWN[0]])] == ["blind"]
    assert {name for name, each in named(project).items() if each.obstacle} == {"blind", "told"}


def test_a_change_reaches_a_model_through_a_dbt_function(tmp_path):
    function = model("f", unique_id="function.shop.f", resource_type="function")
    project = load(tmp_path, manifest(function, model("a", "select main.f()", ["function.shop.f"])))
    assert named(project)["a"].inputs == (KNOWN[0],)


@pytest.mark.parametrize(
    ("functions", "reached"),
    [
        ({"twice": "x * 2", "top": "1"}, []),
        (
            {"twice": "x * 2", "top": "select inner_top()", "inner_top": "select max(id) from orders"},
            ["bare"],
        ),
        ({"twice": "x * 2", "top": "begin execute 'select 1 from ' || t; end"}, ["bare"]),
        ({}, ["qualified"]),
    ],
)
def test_a_change_reaches_a_model_through_the_body_of_a_stored_function(tmp_path, functions, reached):
    nodes = model("bare", "select top()", []), model("qualified", "select raw.twice(1)", [])
    project = with_stored_functions(load(tmp_path, manifest(*nodes)), functions)
    found = project.downstream([KNOWN[0]])
    assert [(each.name, each.obstacle_kind) for each in found] == [(n, "unrecorded-read") for n in reached]


def test_a_bare_name_may_be_in_any_schema_of_the_search_path_up_to_the_known_one():
    references = References(KNOWN, "db", "main", "postgres", ("app", "raw", "main"))
    assert [str(table) for table in references.undeclared("select * from orders", [])] == [
        "app.orders",
        "raw.orders",
    ]
