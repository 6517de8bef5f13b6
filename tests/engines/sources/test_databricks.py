"""What is particular to Databricks. test_warehouses.py has what all three readers share."""

import base64
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from contract_court.engines.sources.warehouse import Read
from contract_court.errors import CourtError
from contract_court.sql.relations import Relation
from tests.support.bigquery_databricks_server import isolate, rows_of

pytestmark = pytest.mark.warehouses

ORDERS = Relation("shop", "raw", "orders")
OAUTH = {"token": None, "auth_type": "oauth"}


@pytest.fixture(scope="module")
def running():
    from tests.support.databricks_stand_in import DatabricksStandIn

    with closing(DatabricksStandIn()) as server:
        server.add_table("shop.raw.orders", "SELECT range AS id, 'paid' AS status FROM range(3)")
        yield server


@pytest.fixture
def server(running, monkeypatch, tmp_path):
    isolate(monkeypatch, tmp_path)
    running.reset()
    return running


@pytest.fixture
def connect(server):
    from contract_court.engines.sources.databricks import open_warehouse

    with ExitStack() as opened:

        def connected(parameters=None, **changes):
            output = {**server.output, **changes}
            output["connection_parameters"] |= parameters or {}
            warehouse = opened.enter_context(closing(open_warehouse(output)))
            warehouse.connect()
            return warehouse

        yield connected


def test_only_the_warehouse_is_called_and_its_session_is_closed(connect, server):
    warehouse = connect({"enable_telemetry": True})
    assert rows_of(warehouse, ORDERS, "id") == [(0,), (1,), (2,)]
    warehouse.close()
    assert {request.path for request in server.requests} == {server.output["http_path"]}
    assert server.open_sessions == 0


def test_a_service_principal_signs_in_with_its_secret(connect, server):
    warehouse = connect(**OAUTH, client_id="robot", client_secret="dose-made-up")
    assert len(rows_of(warehouse, ORDERS)) == 3
    [request] = server.sign_ins
    assert request.headers["Authorization"] == f"Basic {base64.b64encode(b'robot:dose-made-up').decode()}"
    assert {"dose-made-up", *server.secrets} <= set(warehouse.secrets)


def test_a_wrong_secret_is_a_failure_to_sign_in(connect, server):
    fault = connect().fault
    with server.refusing_sign_in(), pytest.raises(Exception, match="Client authentication failed") as raised:
        connect(**OAUTH, client_id="robot", client_secret="dose-made-up")
    assert fault(raised.value) == "sign-in"


@pytest.mark.parametrize("prefix", ["azure_", ""])
def test_an_entra_principal_signs_in_under_either_name(connect, server, monkeypatch, prefix):
    from databricks.sdk.config import Config

    azure = SimpleNamespace(active_directory_endpoint=f"{server.url}/", service_management_endpoint="made-up")
    monkeypatch.setattr(Config, "arm_environment", azure)
    monkeypatch.setattr("contract_court.engines.sources.databricks_sign_in._AZURE_HOSTS", (server.url,))
    warehouse = connect(**OAUTH, **{f"{prefix}client_id": "robot", f"{prefix}client_secret": "made-up"})
    assert len(rows_of(warehouse, ORDERS)) == 3
    assert {(r.path, r.form["client_secret"]) for r in server.sign_ins} == {
        ("/tenant/oauth2/token", "made-up")
    }


def test_a_person_signs_in_once_in_the_browser_as_for_dbt(connect, server, monkeypatch):
    visits = []

    def consent(self):
        visits.append(self.authorization_url)
        return self.exchange("made-up-code", self.as_dict()["state"])

    monkeypatch.setattr("databricks.sdk.oauth.Consent.launch_external_browser", consent)
    assert [len(rows_of(connect(**OAUTH), ORDERS)) for _ in range(2)] == [3, 3]
    [visit] = visits
    assert "client_id=dbt-databricks" in visit


def test_a_ci_jobs_identity_is_exchanged_for_a_token(connect, server, monkeypatch):
    monkeypatch.setenv("DATABRICKS_OIDC_TOKEN", "made-up-identity")
    assert len(rows_of(connect(token=None, auth_type="env-oidc", client_id="robot"), ORDERS)) == 3
    assert server.sign_ins[0].form["subject_token"] == "made-up-identity"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"http_path": ""}, "has no http_path"),
        ({"token": ""}, "has no way to sign in"),
        ({**OAUTH, "client_secret": "hush"}, "has no client_id"),
        ({**OAUTH, "azure_client_id": "robot"}, "only one of azure_client_id and azure_client_secret"),
    ],
)
def test_a_profile_that_cannot_work_is_explained(connect, server, changes, message):
    with pytest.raises(CourtError, match=message):
        connect(**changes)
    assert server.requests == []


def test_the_profiles_options_reach_the_connection(connect, server):
    server.cloud_fetch = True
    parameters = {"use_cloud_fetch": "false", "http_headers": {"X-Team": "data"}}
    session = {"databricks.catalog": "shop", "timezone": "Europe/Oslo"}
    warehouse = connect(parameters, catalog=None, session_properties=session)
    assert len(rows_of(warehouse, ORDERS)) == 3
    assert warehouse.address.endswith("/shop")
    assert warehouse.time_zone() == "Europe/Oslo"
    assert {request.headers["X-Team"] for request in server.requests} == {"data"}


def test_compute_that_is_starting_is_waited_for(connect, server):
    server.busy = 3
    assert len(rows_of(connect(), ORDERS)) == 3


def test_a_large_result_comes_from_cloud_storage(connect, server):
    server.cloud_fetch, server.page_rows = True, 2
    assert rows_of(connect(), ORDERS, "id") == [(0,), (1,), (2,)]
    assert any(request.path.startswith("/storage/") for request in server.requests)


def test_a_failed_download_is_a_lost_connection_and_its_link_is_secret(connect, server):
    server.cloud_fetch, server.page_rows = True, 2
    warehouse = connect()
    with server.losing(1), pytest.raises(Exception, match="made-up-signature") as raised:
        rows_of(warehouse, ORDERS)
    assert warehouse.fault(raised.value) == "lost"
    assert any("made-up-signature" in secret for secret in warehouse.secrets)


def test_views_are_found_in_another_catalog_with_the_place_that_their_names_mean(connect, server):
    server.add_table("crm.sales.leads", "SELECT 1 AS id")
    server.add_view("crm.sales.paid", "select id\nfrom orders", home="shop.raw")
    listed = [e.definition() if e.is_view else e for e in connect().relations("CRM", ["Sales", "absent"])]
    assert [(each.relation.parts, each.is_view, each.definition, each.home) for each in listed] == [
        (("crm", "sales", "leads"), False, "", None),
        (("crm", "sales", "paid"), True, "select id\nfrom orders", ("shop", "raw")),
    ]


def test_a_columns_rules_come_with_it(connect, server):
    create = """CREATE TABLE shop.raw.prices (
      id BIGINT NOT NULL GENERATED BY DEFAULT AS IDENTITY (START WITH 1 INCREMENT BY 1),
      `the code` VARCHAR(3) COLLATE UTF8_LCASE DEFAULT 'E, R' COMMENT 'NOT NULL',
      parts STRUCT<a: INT NOT NULL, b: ARRAY<MAP<STRING, DECIMAL(5,2)>>>,
      cheap BOOLEAN GENERATED ALWAYS AS ( coalesce(id, 0) < 5 ),
      CONSTRAINT `key` PRIMARY KEY (`id`))
    USING delta"""
    select = "SELECT 1 AS id, 'EUR' AS \"the code\", {'a': 1} AS parts, true AS cheap"
    server.add_table("shop.raw.prices", select, {"the code": "varchar(3) collate UTF8_LCASE"}, create=create)
    columns = connect().columns(Relation("shop", "raw", "prices"))
    assert [(c.nullable, c.default, c.is_computed, c.length, c.collation) for c in columns] == [
        (False, "", True, 0, ""),
        (True, "'E, R'", False, 3, "UTF8_LCASE"),
        (True, "", False, 0, ""),
        (True, "( coalesce(id, 0) < 5 )", True, 0, ""),
    ]


@pytest.mark.parametrize(("stored", "size"), [(10**9, 10**9 // 2), (10, 800)])
def test_the_size_is_the_needed_share_of_the_files_or_what_the_rows_must_hold(connect, server, stored, size):
    server.add_table("shop.raw.sized", "SELECT range AS id, 'x' AS note FROM range(100)", size=stored)
    warehouse, sized = connect(), Relation("shop", "raw", "sized")
    assert warehouse.size(Read(sized, warehouse.columns(sized)[:1])) == size
