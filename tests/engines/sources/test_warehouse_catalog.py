"""Which schemas must be open to the reading role, and what is known of a view that reads beyond them."""

import pytest

from contract_court.engines.sources.schema_objects import UNKNOWN_QUERY
from contract_court.errors import CourtError
from contract_court.sql.relations import Relation
from tests.support.warehouses import open_sandbox, relation, support_of

pytestmark = pytest.mark.warehouses


@pytest.fixture(scope="module", params=["bigquery", "databricks"])
def running(request, tmp_path_factory):
    with support_of(request.param).stand_in(tmp_path_factory.mktemp("home")) as server:
        server.create("orders", "SELECT 1 AS id")
        server.create_view("shown", "orders")
        server.add_view("shop.private.between", "select id from suite.orders")
        server.add_table("shop.public.log", "SELECT 1 AS id")
        yield server


@pytest.fixture
def server(running):
    running.reset()
    running.denied = {"shop.private"}
    return running


def query_of(server, definition, **config):
    server.tables["shop", "suite", "shown"].view = definition
    with open_sandbox(server, config=config) as sandbox:
        return sandbox.catalog()[relation(server, "shown")]


@pytest.mark.parametrize("hidden", ["private.`between`", "suite.unlisted"])
def test_a_view_of_what_the_role_cannot_see_may_read_anything(server, hidden):
    assert query_of(server, f"select id from {hidden}") == UNKNOWN_QUERY


@pytest.mark.parametrize(
    "definition",
    [
        "select id from public.log",
        "select id from marts.not_built_yet",
        "with Recent as (select id from suite.orders) select id from recent",
        "select table_name from suite.INFORMATION_SCHEMA.TABLES",
    ],
)
def test_a_view_of_what_is_known_keeps_its_query(server, definition):
    built = frozenset({Relation("shop", "marts", "not_built_yet")})
    assert query_of(server, definition, built=built) != UNKNOWN_QUERY


@pytest.mark.parametrize("running", ["bigquery"], indirect=True)
def test_an_array_of_an_outer_query_is_not_taken_for_a_table(server):
    assert "FROM o.items" in query_of(
        server, "select (select max(n) from o.items) as n from suite.orders as o"
    )


def test_a_view_that_is_nested_too_deeply_to_parse_may_read_anything(server):
    assert query_of(server, f"select {'(' * 500}id{')' * 500} from suite.orders") == UNKNOWN_QUERY


def test_a_view_whose_definition_is_denied_may_read_anything(server):
    server.denied = {"shop.suite.shown"}
    assert query_of(server, "select id from suite.orders") == UNKNOWN_QUERY


def test_a_closed_schema_is_an_error_only_if_the_project_uses_it(server):
    schemas = (("shop", "private"), ("shop", "public"))
    with pytest.raises(CourtError, match="The list of tables in shop can't be read"):
        open_sandbox(server, config={"schemas": schemas})
    with open_sandbox(server, config={"guessed_schemas": schemas}) as sandbox:
        assert {each.schema for each in sandbox.catalog()} == {"suite", "public"}
