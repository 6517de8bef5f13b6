"""What is particular to BigQuery. test_warehouses.py has what all three readers share."""

import base64
import json
from contextlib import ExitStack, closing

import duckdb
import pytest

from contract_court.engines.sources.warehouse import Read
from contract_court.errors import CourtError
from contract_court.sql.relations import Relation
from tests.support.bigquery_databricks_server import isolate, rows_of

pytestmark = pytest.mark.warehouses

ORDERS = Relation("shop", "raw", "orders")
ROBOT = "robot@shop.iam.gserviceaccount.com"


@pytest.fixture(scope="module")
def running():
    from tests.support.bigquery_stand_in import BigQueryStandIn

    with closing(BigQueryStandIn()) as server:
        server.add_table("shop.raw.orders", "SELECT range AS id, 'paid' AS status FROM range(3)")
        yield server


@pytest.fixture
def server(running, monkeypatch, tmp_path):
    isolate(monkeypatch, tmp_path)
    running.reset()
    return running


@pytest.fixture
def connect(server):
    from contract_court.engines.sources.bigquery import open_warehouse

    with ExitStack() as opened:

        def connected(**changes):
            warehouse = opened.enter_context(closing(open_warehouse({**server.output, **changes})))
            warehouse.connect()
            return warehouse

        yield connected


@pytest.fixture(scope="module")
def key(running):
    from cryptography.hazmat.primitives import serialization as s
    from cryptography.hazmat.primitives.asymmetric import rsa

    private = rsa.generate_private_key(65537, 1024)
    text = private.private_bytes(s.Encoding.PEM, s.PrivateFormat.PKCS8, s.NoEncryption()).decode()
    token_uri = f"{running.url}/token"
    return {"type": "service_account", "client_email": ROBOT, "private_key": text, "token_uri": token_uri}


def signer(request):
    claims = request.form["assertion"].split(".")[1]
    return json.loads(base64.urlsafe_b64decode(claims + "=="))["iss"]


@pytest.mark.parametrize("form", ["file", "mapping", "escaped", "text", "base64", "default"])
def test_a_service_account_signs_in_with_its_key_in_any_form(
    connect, server, key, form, tmp_path, monkeypatch
):
    file = tmp_path / "key.json"
    file.write_text(json.dumps(key | {"project_id": "shop"}))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(file))
    escaped = key | {"private_key": key["private_key"].replace("\n", "\\n")}
    inline = {
        "mapping": key,
        "escaped": escaped,
        "text": file.read_text(),
        "base64": base64.b64encode(file.read_bytes()).decode(),
    }
    method = {"file": "service-account", "default": "oauth"}.get(form, "service-account-json")
    warehouse = connect(method=method, keyfile="~/key.json", keyfile_json=inline.get(form))
    assert rows_of(warehouse, ORDERS, "id") == [(0,), (1,), (2,)]
    assert [signer(request) for request in server.sign_ins] == [ROBOT]
    assert form == "default" or key["private_key"] in warehouse.secrets


def test_an_access_token_needs_no_sign_in(connect, server):
    warehouse = connect(token=server.secrets[0], refresh_token=None, token_uri=None)
    assert (len(rows_of(warehouse, ORDERS)), server.sign_ins) == (3, [])


def test_the_named_account_is_impersonated(connect, server, monkeypatch):
    monkeypatch.setattr(
        "google.auth.iam._build_iam_endpoint",
        lambda account, *_: f"{server.url}/{account}:generateAccessToken",
    )
    assert len(rows_of(connect(impersonate_service_account=ROBOT), ORDERS)) == 3
    assert [request.path for request in server.sign_ins] == ["/token", f"/{ROBOT}:generateAccessToken"]


def test_an_entra_token_is_exchanged_for_googles(connect, server, monkeypatch):
    monkeypatch.setattr(
        "contract_court.engines.sources.bigquery_sign_in.TOKEN_EXCHANGE_URL", f"{server.url}/sts"
    )
    endpoint = {
        "type": "entra",
        "request_url": f"{server.url}/entra",
        "request_data": "client_secret=made-up",
    }
    warehouse = connect(
        method="external-oauth-wif", workload_pool_provider_path="pool", token_endpoint=endpoint
    )
    assert len(rows_of(warehouse, ORDERS)) == 3
    assert server.sign_ins[-1].form["subject_token"] == "made-up-entra-token"
    assert "client_secret=made-up" in warehouse.secrets


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"method": None}, "method is missing. Set it to one of oauth, "),
        ({"method": "service-account"}, "has no keyfile"),
        ({"method": "service-account", "keyfile": "~/absent.json"}, "keyfile can't be used: No such file"),
        (
            {"method": "service-account-json", "keyfile_json": {"private_key": "hush"}},
            "not a service account",
        ),
        ({"method": "service-account-json", "keyfile_json": "{hush"}, "not a service account"),
        ({"maximum_bytes_billed": "1 GB"}, "maximum_bytes_billed is not a whole number"),
    ],
)
def test_a_profile_that_cannot_work_is_explained(connect, changes, message):
    with pytest.raises(CourtError, match=message) as raised:
        connect(**changes)
    assert "hush" not in str(raised.value)


def test_queries_run_as_the_profile_says(connect, server):
    warehouse = connect(
        execution_project="billing",
        quota_project="quota",
        location="EU",
        priority="batch",
        reservation="projects/billing/locations/EU/reservations/ci",
        timeout_seconds="60",
    )
    rows_of(warehouse, ORDERS)
    [(job, *_)] = server.jobs.values()
    settings = job["configuration"]
    assert (job["jobReference"]["projectId"], job["jobReference"]["location"]) == ("billing", "EU")
    assert (settings["query"]["priority"], settings["jobTimeoutMs"]) == ("BATCH", "60000")
    assert settings["reservation"].endswith("/ci")
    assert server.requests[-1].headers["x-goog-user-project"] == "quota"


def test_the_profiles_limit_on_billing_holds(connect):
    warehouse = connect(maximum_bytes_billed="1")
    with pytest.raises(Exception, match="exceeded limit for bytes billed") as raised:
        rows_of(warehouse, ORDERS)
    assert warehouse.fault(raised.value) == "other"


def test_the_size_is_that_of_the_needed_columns_and_runs_no_job(connect, server):
    warehouse = connect()
    columns = warehouse.columns(ORDERS)
    assert 0 < warehouse.size(Read(ORDERS, columns[:1])) < warehouse.size(Read(ORDERS, columns))
    assert server.jobs == {}


@pytest.mark.parametrize(
    "partitioning",
    [
        {"timePartitioning": {"type": "DAY", "field": "day"}},
        {"timePartitioning": {"type": "DAY"}},
        {"rangePartitioning": {"field": "id"}},
    ],
)
def test_a_table_that_requires_a_partition_filter_is_read_whole(connect, server, partitioning):
    select = "FROM (VALUES (1, DATE '2024-01-01'), (NULL, NULL)) AS t (id, day)"
    server.add_table("shop.logs.visits", select, requirePartitionFilter=True, **partitioning)
    assert rows_of(connect(), Relation("shop", "logs", "visits"), "id") == [(1,), (None,)]


def test_a_listing_has_every_page_and_keeps_letter_case(connect, server):
    server.add_table("crm.Sales.Leads", "SELECT 1 AS id")
    server.add_table("crm.Sales.leads", "SELECT 2 AS id")
    server.add_view("crm.Sales.open", "select id from Sales.Leads")
    server.add_view("crm.Sales.kept", "select id from Sales.leads", type="MATERIALIZED_VIEW")
    server.page_rows = 1
    warehouse = connect()
    listed = warehouse.relations("crm", ["Sales", "sales"])
    assert {each.relation.name: each.definition and each.definition().definition for each in listed} == {
        "Leads": "",
        "leads": "",
        "open": "select id from Sales.Leads",
        "kept": "select id from Sales.leads",
    }
    assert [rows_of(warehouse, each.relation) for each in listed[:2]] == [[(1,)], [(2,)]]


def test_a_columns_rules_come_with_it(connect, server):
    code = {"mode": "REQUIRED", "maxLength": "3", "defaultValueExpression": "'EUR'", "collation": "und:ci"}
    wide = {"type": "BIGNUMERIC", "precision": "50", "scale": "4"}
    twice = {
        "type": "INT64",
        "generatedColumn": {"generatedExpressionInfo": {"generationExpression": "1 + 1"}},
    }
    select = "SELECT 'EUR' AS code, 1.50::DECIMAL(10,2) AS price, '1' AS wide, ['a'] AS tags, 2 AS twice"
    server.add_table("shop.raw.prices", select, {"code": code, "wide": wide, "twice": twice})
    code, *others, twice = connect().columns(Relation("shop", "raw", "prices"))
    assert (code.nullable, code.length, code.default, code.collation) == (False, 3, "'EUR'", "und:ci")
    assert [column.type for column in others] == ["DECIMAL(10,2)", "DECIMAL(38,4)", "VARCHAR[]"]
    assert (twice.type, twice.is_computed, twice.default) == ("BIGINT", True, "1 + 1")


def test_a_busy_service_is_asked_again(connect, server):
    warehouse = connect(job_retry_deadline_seconds=30)
    server.busy = 1
    assert len(rows_of(warehouse, ORDERS)) == 3
    assert server.busy == 0


def test_a_bignumeric_that_no_decimal_holds_is_refused_without_being_shown(connect, server):
    server.add_table("shop.raw.wallets", f"SELECT '{10**21}' AS wei", {"wei": {"type": "BIGNUMERIC"}})
    warehouse, wallets = connect(), Relation("shop", "raw", "wallets")
    [column], [row] = warehouse.columns(wallets), rows_of(warehouse, wallets)
    with pytest.raises(duckdb.Error, match="A BIGNUMERIC is too large for DECIMAL") as raised:
        duckdb.connect().execute(f"SELECT {column.received} FROM (SELECT ? AS value)", row).fetchall()
    assert str(10**21) not in str(raised.value)
