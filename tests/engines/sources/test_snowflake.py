"""What is particular to Snowflake, with its real connector against fakesnow."""

import base64
import socket

import pytest
import yaml

from contract_court.engines.sources import warehouse_reader, warehouse_session
from contract_court.engines.sources.schema_objects import UNKNOWN_QUERY
from contract_court.errors import CourtError
from contract_court.sql.relations import Relation
from tests.support import snowflake_stand_in
from tests.support.projects import make_project, simulate
from tests.support.snowflake_stand_in import ACCESS_TOKEN, PASSWORD, REFRESH_TOKEN
from tests.support.warehouses import account, open_sandbox, relation

pytestmark = pytest.mark.warehouses


@pytest.fixture(scope="module")
def snowflake(tmp_path_factory):
    with snowflake_stand_in.stand_in(tmp_path_factory.mktemp("snowflake")) as stand_in:
        yield stand_in


@pytest.fixture(scope="module")
def key():
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.asymmetric import rsa

    made = rsa.generate_private_key(65537, 2048)

    def written(encoding, passphrase=None):
        lock = forms.BestAvailableEncryption(passphrase.encode()) if passphrase else forms.NoEncryption()
        return made.private_bytes(getattr(forms.Encoding, encoding), forms.PrivateFormat.PKCS8, lock)

    return written


def sign_in(snowflake, **profile):
    with open_sandbox(snowflake, {**snowflake.output, "password": None, **profile}):
        return snowflake.logins[-1]


def test_a_password_signs_in_to_the_account_as_dbt_spells_it(snowflake):
    login = sign_in(snowflake, password=PASSWORD, port=str(snowflake.output["port"]))
    assert (login["LOGIN_NAME"], login["PASSWORD"], login["ACCOUNT_NAME"].lower()) == (
        "reader",
        PASSWORD,
        "made-up",
    )


@pytest.mark.parametrize("passphrase", [None, "open sesame"])
@pytest.mark.parametrize("form", ["file", "PEM", "DER"])
def test_a_key_pair_signs_in(snowflake, key, tmp_path, form, passphrase):
    (tmp_path / "key.p8").write_bytes(key("PEM", passphrase))
    profile = {
        "file": {"private_key_path": str(tmp_path / "key.p8")},
        "PEM": {"private_key": key("PEM", passphrase).decode()},
        "DER": {"private_key": base64.b64encode(key("DER", passphrase)).decode()},
    }[form]
    login = sign_in(snowflake, **profile, private_key_passphrase=passphrase)
    assert (login["AUTHENTICATOR"], login["TOKEN"].count(".")) == ("SNOWFLAKE_JWT", 2)


@pytest.mark.parametrize(
    ("profile", "method"),
    [
        ({"authenticator": "oauth", "token": ACCESS_TOKEN}, "OAUTH"),
        ({"authenticator": "jwt", "token": ACCESS_TOKEN}, "OAUTH"),
        ({"authenticator": "programmatic_access_token", "token": ACCESS_TOKEN}, "PROGRAMMATIC_ACCESS_TOKEN"),
        (
            {
                "authenticator": "oauth",
                "token": REFRESH_TOKEN,
                "oauth_client_id": "id",
                "oauth_client_secret": "hush",
            },
            "OAUTH",
        ),
    ],
)
def test_a_token_signs_in(snowflake, profile, method):
    login = sign_in(snowflake, **profile)
    assert (login["AUTHENTICATOR"], login["TOKEN"]) == (method, ACCESS_TOKEN)


@pytest.mark.parametrize("method", ["externalbrowser", "https://example.okta.com", "username_password_mfa"])
def test_single_sign_on_is_left_to_the_connector(method):
    from contract_court.engines.sources.snowflake_sign_in import connection_arguments

    output = {"account": "a", "user": "u", "authenticator": method, "threads": 4}
    assert connection_arguments(output) == {"account": "a", "user": "u", "authenticator": method}


def test_a_profile_that_cannot_sign_in_says_why_without_its_secrets(snowflake, key):
    locked = key("PEM", "right").decode()
    for profile, cause in [
        ({"private_key": locked, "private_key_passphrase": "hush"}, "Signing in failed"),
        ({"private_key_path": "absent.p8"}, "Signing in failed"),
        ({"private_key": locked, "private_key_path": "key.p8"}, "both private_key and"),
        ({"authenticator": "oauth", "token": "hush", "oauth_client_secret": "hush"}, "no access token"),
        ({"account": None}, "has no account"),
        ({"port": "x"}, "port is not a number"),
    ]:
        with pytest.raises(CourtError, match=cause) as raised:
            sign_in(snowflake, **profile)
        assert "hush" not in str(raised.value)
        assert locked.splitlines()[1] not in str(raised.value)


def test_an_account_that_cannot_be_reached_is_not_called_a_wrong_password(snowflake, monkeypatch):
    monkeypatch.setattr(warehouse_session, "RETRY_SECONDS", ())
    with socket.socket() as deaf, pytest.raises(CourtError, match="can't be reached"):
        deaf.bind(("127.0.0.1", 0))
        sign_in(snowflake, password=PASSWORD, port=deaf.getsockname()[1])


def test_quoted_names_keep_their_case_and_what_the_table_declares_is_known(snowflake):
    snowflake.run(
        """CREATE TABLE suite."Odd one" ("Unit Price" INT NOT NULL, code VARCHAR(3) DEFAULT 'USD', n TEXT)"""
    )
    snowflake.run("""INSERT INTO suite."Odd one" ("Unit Price") VALUES (5)""")
    odd = relation(snowflake, "odd one")
    with open_sandbox(snowflake) as sandbox:
        table, rules = sandbox.load([odd])[odd], sandbox.constraints(odd)
        assert sandbox.fetch(table, 9) == [(5, "USD", None)]
    assert [column.name for column in table.columns] == ["Unit Price", "CODE", "N"]
    assert (rules.not_null, rules.defaults, rules.lengths) == (
        ("Unit Price",),
        {"CODE": "'USD'"},
        {"CODE": 3},
    )


def test_a_view_brings_the_schema_that_it_reads_and_a_secure_one_is_no_table(snowflake):
    for sql in (
        "CREATE SCHEMA landed",
        "CREATE TABLE landed.visits AS SELECT 1 AS id",
        "CREATE VIEW suite.seen (visit) AS SELECT id FROM landed.visits",
    ):
        snowflake.run(sql)
    seen, visits = relation(snowflake, "seen"), Relation("shop", "landed", "visits")
    with open_sandbox(snowflake) as sandbox:
        tables = sandbox.load([visits])
        sandbox.seal()
        assert [column.name for column in sandbox.build(sandbox.catalog()[seen], tables).columns] == ["VISIT"]
    with (
        snowflake.rewriting({"SHOW VIEWS": "SELECT 'SEEN' AS name, '' AS text"}),
        open_sandbox(snowflake) as sandbox,
    ):
        assert sandbox.catalog()[seen] == UNKNOWN_QUERY


def test_a_view_of_all_columns_breaks_when_its_table_gains_one(snowflake):
    snowflake.run("CREATE TABLE suite.shops AS SELECT 1 AS id, 'a' AS town")
    snowflake.run("CREATE VIEW suite.all_shops AS SELECT * FROM suite.shops")
    shops = relation(snowflake, "shops")
    with open_sandbox(snowflake) as sandbox:
        query, tables = sandbox.catalog()[relation(snowflake, "all_shops")], sandbox.load([shops])
        sandbox.seal()
        assert sandbox.build(query, tables).columns == tables[shops].columns
        wider = sandbox.build(f"SELECT *, 2 AS floors FROM {shops.sql()}", tables)
        assert sandbox.build(query, {shops: wider}).kind == "error"


def test_a_migration_beneath_a_source_view_reaches_its_readers(snowflake, tmp_path):
    model = "select sum(cents) as cents from {{ source('raw', 'sales') }}"
    project = make_project(tmp_path, "", {"revenue": model})
    manifest = project / "target/manifest.json"
    manifest.write_text(manifest.read_text().replace('"duckdb"', '"snowflake"').replace('\\"', ""))
    profile = {"target": "dev", "outputs": {"dev": {**snowflake.output, "schema": "main"}}}
    (project / "profiles.yml").write_text(yaml.safe_dump({"shop": profile}))
    for sql in (
        "CREATE SCHEMA raw",
        "CREATE SCHEMA app",
        "CREATE TABLE app.sales AS SELECT 250::BIGINT AS cents, 'a' AS note",
        "CREATE VIEW raw.sales AS SELECT * FROM app.sales",
    ):
        snowflake.run(sql)
    verdicts = {
        "update app.sales set cents = cents * 2": "silent",
        "update app.sales set note = 'b'": "safe",
        "alter table app.sales add column tax int": "breaks",
    }
    assert {sql: simulate(project, sql).verdict.value for sql in verdicts} == verdicts


def test_a_large_read_is_logged(snowflake, monkeypatch, caplog):
    monkeypatch.setattr(warehouse_reader, "LARGE_BYTES", 800)
    snowflake.create("hundred", "SELECT range AS id FROM range(100)")
    with open_sandbox(snowflake) as sandbox:
        sandbox.load([relation(snowflake, "hundred")])
    assert "Reading about 1 MB from snowflake://made-up/shop" in caplog.messages


def test_a_collation_that_ignores_case_is_kept(snowflake):
    snowflake.create("towns", "SELECT unnest(['Oslo', 'OSLO']) AS town")
    described = (
        "SELECT * REPLACE ('en-ci' AS collation_name) FROM shop.information_schema.columns "
        "WHERE table_name = 'TOWNS'"
    )
    towns = relation(snowflake, "towns")
    with snowflake.rewriting({"SELECT * FROM": described}), open_sandbox(snowflake) as sandbox:
        tables = sandbox.load([towns])
        sandbox.seal()
        assert sandbox.build(f"SELECT DISTINCT town FROM {towns.sql()}", tables).rows == 1


def test_the_suite_for_accounts_works_in_a_schema_that_it_drops(snowflake):
    with account(snowflake.output) as made:
        made.create("few", "SELECT range AS id, 'a' AS label FROM range(3)")
        with open_sandbox(made) as sandbox:
            assert [table.rows for table in sandbox.load(sandbox.catalog()).values()] == [3]
    with open_sandbox(made) as sandbox:
        assert sandbox.catalog() == {}
