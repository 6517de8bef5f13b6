"""What a failed call on a cloud warehouse may show."""

import traceback

import pytest

from contract_court.engines.sources import warehouse_session
from contract_court.errors import CourtError
from contract_court.reporting.redaction import error_words
from tests.support.warehouses import open_sandbox, relation, support_of

pytestmark = pytest.mark.warehouses


@pytest.fixture(scope="module", params=["bigquery", "databricks"])
def server(request, tmp_path_factory):
    with support_of(request.param).stand_in(tmp_path_factory.mktemp("home")) as server:
        yield server


@pytest.mark.parametrize("server", ["databricks"], indirect=True)
def test_a_credential_among_the_connections_parameters_is_not_shown(server, monkeypatch):
    monkeypatch.setattr(warehouse_session, "RETRY_SECONDS", ())
    key = "hush-hush"
    parameters = server.output["connection_parameters"] | {"http_headers": {"X-Api-Key": f"{key}\n"}}
    with pytest.raises(CourtError, match="Invalid header value") as raised:
        open_sandbox(server, {**server.output, "connection_parameters": parameters})
    assert key not in "".join(traceback.format_exception(raised.value))


def test_a_profile_that_the_connector_cannot_take_is_a_failure_to_sign_in(server):
    odd = {"scopes": 5, "http_path": 5}
    with pytest.raises(CourtError, match="Signing in failed"):
        open_sandbox(server, {**server.output, **odd})


def test_a_value_that_the_warehouse_quotes_can_be_withheld(server, monkeypatch):
    server.create("orders", "SELECT 1 AS id")
    orders = relation(server, "orders")
    with open_sandbox(server) as sandbox:
        sandbox.columns(orders)
        refusal = support_of(server.adapter).Refusal
        arguments = (400, "invalidQuery") if server.adapter == "bigquery" else ()

        def refuse(*_):
            raise refusal(*arguments, "Bad int64 value: hush")

        monkeypatch.setattr(server, "translated", refuse)
        with pytest.raises(CourtError, match="Bad int64 value: hush") as raised:
            sandbox.load([orders])
    assert "hush" not in error_words(raised.value, values=False)
