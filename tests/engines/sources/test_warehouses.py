"""What the readers of Snowflake, BigQuery and Databricks all do, on stand-ins or in a user's account."""

import re
import traceback

import pytest

from contract_court.engines.protocol import ExternalTable, Sample
from contract_court.engines.sources import warehouse_session
from contract_court.engines.sources.warehouse_source import ADAPTERS
from contract_court.errors import CourtError
from contract_court.sql.relations import literal
from tests.support.warehouses import account, open_sandbox, relation, support_of, users_output

ORDERS = 25_000
STAND_INS = [pytest.param(adapter, marks=pytest.mark.warehouses) for adapter in ADAPTERS]


@pytest.fixture(scope="module", params=[*STAND_INS, pytest.param("account", marks=pytest.mark.accounts)])
def warehouse(request, tmp_path_factory):
    if request.param == "account":
        opened = account(users_output())
    else:
        opened = support_of(request.param).stand_in(tmp_path_factory.mktemp(request.param))
    with opened as warehouse:
        # The rows are stored against the order of their ids.
        warehouse.create(
            "orders",
            f"SELECT range AS id, range % 500 AS customer_id, repeat('x', 60) AS remark FROM range({ORDERS}) "
            "ORDER BY hash(range)",
        )
        warehouse.create("customers", "SELECT range::VARCHAR AS id, 'n' || range AS label FROM range(500)")
        warehouse.create("nothing_yet", "SELECT 1::BIGINT AS id, 'a' AS label LIMIT 0")
        warehouse.create_view("customer_ids", "customers")
        yield warehouse


@pytest.fixture
def stand_in(warehouse, monkeypatch):
    if warehouse.statements is None:
        pytest.skip("An account can't be made to fail, and doesn't show what it was sent")
    monkeypatch.setattr(warehouse_session, "RETRY_SECONDS", (0, 0))
    warehouse.statements.clear()
    return warehouse


def load(sandbox, warehouse, name):
    return sandbox.load([relation(warehouse, name)])[relation(warehouse, name)]


def rows(sandbox, table):
    return sandbox.fetch(table, table.rows)


def test_every_type_keeps_its_value_and_its_null(warehouse):
    expected = warehouse.typed()
    typed = relation(warehouse, "typed")
    with open_sandbox(warehouse) as sandbox:
        announced = sandbox.columns(typed)
        table = load(sandbox, warehouse, "typed")
        sandbox.seal()
        texts = sandbox.build(f"SELECT COLUMNS(*)::VARCHAR FROM {typed.sql()}", {typed: table}, "duckdb")
        values, nulls = sorted(rows(sandbox, texts), key=lambda row: row.count(None))
    assert announced == table.columns
    found = {c.name.lower(): (c.type, value) for c, value in zip(table.columns, values, strict=True)}
    assert found == {name.lower(): tuple(each) for name, each in expected.items()}
    assert set(nulls) == {None}


def test_an_empty_table_has_its_columns_and_types(warehouse):
    with open_sandbox(warehouse) as sandbox:
        table = load(sandbox, warehouse, "nothing_yet")
    assert [(c.name.lower(), c.type) for c in table.columns] == [("id", "BIGINT"), ("label", "VARCHAR")]
    assert table.rows == 0


def test_a_paged_result_has_each_row_once_and_in_an_order_that_repeats(warehouse):
    with open_sandbox(warehouse) as sandbox:
        found = rows(sandbox, load(sandbox, warehouse, "orders"))
    assert found == [(n, n % 500, "x" * 60) for n in range(ORDERS)]


def test_a_view_has_its_rows_and_a_query_that_runs_on_its_table(warehouse):
    view, customers = relation(warehouse, "customer_ids"), relation(warehouse, "customers")
    with open_sandbox(warehouse) as sandbox:
        catalog = sandbox.catalog()
        tables = sandbox.load([view, customers])
        sandbox.seal()
        again = sandbox.build(catalog[view], {customers: tables[customers]})
        assert rows(sandbox, again) == rows(sandbox, tables[view])
    assert (catalog[customers], again.rows) == (None, 500)


def test_a_schema_or_a_database_that_is_missing_holds_nothing(warehouse):
    missing = ((warehouse.database, "court_no_such_schema"), ("court-no-such-database", "raw"))
    with open_sandbox(warehouse, config={"schemas": missing}) as sandbox:
        assert {each.key[:2] for each in sandbox.catalog()} == {relation(warehouse, "").key[:2]}


def test_a_sample_draws_the_same_keys_from_numbers_texts_and_a_seed(warehouse, tmp_path):
    (tmp_path / "tiers.csv").write_text("customer_id\n" + "".join(f"{n}\n" for n in range(500)))
    orders, customers, tiers = (relation(warehouse, name) for name in ("orders", "customers", "tiers"))
    seeds = {tiers: ExternalTable(literal(tmp_path / "tiers.csv"), tmp_path)}
    with open_sandbox(warehouse, config={"seeds": seeds}) as sandbox:
        keys = {orders: "customer_id", customers: "id", tiers: "customer_id"}
        tables = sandbox.load(keys, Sample(0.2, keys))
        drawn = {int(row[0]) for row in rows(sandbox, tables[customers])}
        assert {row[1] for row in rows(sandbox, tables[orders])} == drawn
        assert {row[0] for row in rows(sandbox, tables[tiers])} == drawn
    assert 70 < len(drawn) < 130
    assert tables[orders].rows == len(drawn) * ORDERS // 500


def test_only_reads_are_sent_and_only_for_what_is_needed(stand_in):
    orders = relation(stand_in, "orders")
    with open_sandbox(stand_in) as sandbox:
        table = sandbox.load_columns({orders: frozenset({"id"})}, Sample(0.5, {orders: "customer_id"}))[
            orders
        ]
        assert sandbox.fetch(table, 1)[0][2] is None
    assert [column.type for column in table.columns] == ["BIGINT", "BIGINT", "VARCHAR"]
    sent = [" ".join(sql.lower().split()) for sql in stand_in.statements]
    assert all(re.match(r"(select|show|describe|explain|use catalog)\b", sql) for sql in sent)
    assert "md5" in sent[-1]
    assert not any(re.search(r"remark|customers", sql) for sql in sent if "customer_ids" not in sql)


def test_a_table_of_which_no_column_is_needed_keeps_its_number_of_rows(warehouse):
    customers = relation(warehouse, "customers")
    with open_sandbox(warehouse) as sandbox:
        assert sandbox.load_columns({customers: frozenset()})[customers].rows == 500


def test_a_read_past_the_limit_is_refused_and_a_sample_of_it_says_its_size(stand_in):
    orders, said = relation(stand_in, "orders"), []
    with open_sandbox(stand_in, progress=said.append, read_limit_megabytes=1) as sandbox:
        with pytest.raises(
            CourtError, match=r"(?i)about \d MB.*orders.*read_limit_megabytes is 1\b"
        ) as raised:
            sandbox.load([orders])
        assert said == []
        assert sandbox.load([orders], Sample(0.1, {orders: "id"}))[orders].rows
    assert "--sample" in raised.value.remedy
    assert "--engine spark" in raised.value.remedy
    assert [line.partition("://")[0] for line in said] == [f"Reading about 1 MB from {stand_in.adapter}"]


def test_a_lost_connection_neither_drops_nor_doubles_a_row(stand_in):
    with open_sandbox(stand_in) as sandbox, stand_in.losing(1):
        assert [row[0] for row in rows(sandbox, load(sandbox, stand_in, "orders"))] == list(range(ORDERS))


def test_a_connection_that_stays_lost_is_an_error_and_not_a_shorter_table(stand_in):
    with open_sandbox(stand_in) as sandbox, stand_in.losing(1000), pytest.raises(CourtError) as raised:
        load(sandbox, stand_in, "orders")
    assert re.search(r"(?i)connection was lost while \w+\.orders was read, in each of 3", str(raised.value))
    assert "signature" not in str(raised.value)


def test_a_denied_table_is_named_with_the_grant_and_the_others_can_be_read(stand_in):
    with open_sandbox(stand_in) as sandbox, stand_in.denying("orders"):
        with pytest.raises(CourtError, match=r"(?i)orders can't be read") as raised:
            load(sandbox, stand_in, "orders")
        assert load(sandbox, stand_in, "customers").rows == 500
    assert re.search(r"SELECT|Viewer|getData", raised.value.remedy)


def test_a_refused_sign_in_shows_no_secret(stand_in):
    with stand_in.refusing_sign_in(), pytest.raises(CourtError, match="Signing in failed") as raised:
        open_sandbox(stand_in)
    shown = "".join(traceback.format_exception(raised.value))
    assert not any(secret in shown for secret in stand_in.secrets)
    assert raised.value.__context__ is None
