import pytest

from contract_court.lineage.flow import EVERYWHERE, Flow, flow
from contract_court.sql.relations import Column, Relation

SALES, SHOPS = Relation("db", "raw", "Sales"), Relation("db", "raw", "shops")
SCHEMAS = {
    SALES: [Column("id", "INTEGER"), Column("shop", "INTEGER"), Column("Cents", "INTEGER")],
    SHOPS: [Column("shop", "INTEGER"), Column("cents", "INTEGER")],
}


def of_cents(sql):
    return flow(sql, "duckdb", SCHEMAS, {SALES: ["cents"]})


@pytest.mark.parametrize(
    ("sql", "columns", "rows", "computed"),
    [
        ("select id from raw.sales", "", False, False),
        ("select * from db.raw.sales", "cents", False, False),
        ("select * exclude (cents) from raw.sales", "", False, False),
        (
            'with s as (select id, "Cents" as c from raw.sales) select c as price, id from s',
            "price",
            False,
            False,
        ),
        (
            "select shop, sum(cents) / 100 as total, count(*) n from raw.sales group by 1",
            "total",
            False,
            True,
        ),
        ("select h.cents from raw.sales s join raw.shops h using (shop)", "", False, False),
        ("select id from raw.sales where cents > 0", "", True, True),
        ("select s.id from raw.sales s join raw.shops using (cents)", "", True, True),
        ("select cents, count(*) as n from raw.sales group by 1", "cents", True, True),
        ("select cents, count(*) as n from raw.sales group by all", "cents", True, True),
        ("select id from raw.sales natural join raw.shops", "", True, True),
        ("select distinct cents from raw.sales", "cents", True, True),
        ("select id, cents as c from raw.sales order by c limit 1", "c", True, True),
        ("select rank() over (order by cents) as r, id from raw.sales", "r", False, True),
        ("select shop a, cents b from raw.shops union all select id, cents from raw.sales", "b", False, True),
        ("select shop a from raw.shops except select cents from raw.sales", "a", True, True),
        ("select cents, id from raw.sales order by all limit 1", "cents", True, True),
        ("select cents, count(*) as n from raw.sales group by rollup (1)", "cents", True, True),
        ("select id, regexp_split_to_table(cents, '0') as part from raw.sales", "part", True, True),
        ("select id, jsonb_array_elements(cents) as part from raw.sales", "part", True, True),
        ("select cents, regexp_split_to_table(id, '0') as part from raw.sales", "cents", False, False),
        ("select cents, id + 1, shop.abs() as s from raw.sales", "cents", False, False),
        ("select id as a from raw.sales union all select cents + 1 from raw.sales", "a", False, True),
    ],
)
def test_a_column_is_followed_to_the_result(sql, columns, rows, computed):
    assert of_cents(sql) == Flow(frozenset(columns.split()), rows, computed)


@pytest.mark.parametrize(
    "sql",
    [
        "select to_json(s) as doc from raw.sales s",
        "select columns('c.*') from raw.sales",
        "select z from raw.sales s(x, y, z)",
        "select shop from raw.shops where shop in (select cents from raw.sales)",
        "select 1 as one from raw.shops",
        "select from where",
        "select sum(cents) from raw.sales",
        "select * from (select cents::double from raw.sales)",
        "select id as x, cents as x from raw.sales",
        "select cents.abs() as size from raw.sales",
        "select s.cents.abs() as size from raw.sales s",
        "select id from raw.sales, generate_series(1, cents)",
        "select date_trunc(cents, id) as day from raw.sales",
    ],
)
def test_what_cannot_be_followed_goes_everywhere(sql):
    assert of_cents(sql) is EVERYWHERE
