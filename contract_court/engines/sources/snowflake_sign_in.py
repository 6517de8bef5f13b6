"""From a dbt-snowflake profile to the connector's arguments."""

import base64
import json
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

from contract_court.engines.sources.warehouse import Output
from contract_court.errors import CourtError

SECRET_KEYS = ("password", "private_key", "private_key_passphrase", "token", "oauth_client_secret")

_AS_THEY_ARE = (
    "user",
    "password",
    "role",
    "warehouse",
    "database",
    "schema",
    "host",
    "protocol",
    "proxy_host",
    "authenticator",
    "query_tag",
    "workload_identity_provider",
    "workload_identity_entra_resource",
)
_TAKE_A_TOKEN = ("oauth", "jwt", "programmatic_access_token", "workload_identity")
_TOKEN_SECONDS = 30


def account_of(output: Output) -> str:
    """As in a host's name, which has no underscores."""
    return str(output.get("account") or "").replace("_", "-")


def connection_arguments(output: Output) -> dict[str, Any]:
    """With an OAuth client's id and secret, this asks the account for an access token."""
    if not account_of(output):
        raise CourtError("The snowflake profile has no account", remedy="Add it in profiles.yml.")
    arguments: dict[str, Any] = {key: str(output[key]) for key in _AS_THEY_ARE if output.get(key)}
    arguments |= {key: _port(output, key) for key in ("port", "proxy_port") if output.get(key)}
    arguments |= {"account": account_of(output), **_key_pair(output)}
    method = arguments.get("authenticator", "").lower()
    if method in _TAKE_A_TOKEN and output.get("token"):
        is_refresh_token = method == "oauth" and output.get("oauth_client_secret")
        arguments["token"] = _access_token(output) if is_refresh_token else str(output["token"])
    # dbt's `jwt` is a token from an identity provider, which the connector knows as OAuth.
    if method == "jwt":
        arguments["authenticator"] = "oauth"
    return arguments


def _port(output: Output, key: str) -> int:
    if not str(output[key]).isdecimal():
        raise CourtError(f"The snowflake profile's {key} is not a number", remedy="Mend it in profiles.yml.")
    return int(output[key])


def _key_pair(output: Output) -> dict[str, str]:
    """The connector reads PEM, and DER in Base64, with or without a passphrase."""
    key, path = output.get("private_key"), output.get("private_key_path")
    if key and path:
        raise CourtError(
            "The snowflake profile has both private_key and private_key_path", remedy="Remove one."
        )
    if not (key or path):
        return {}
    found = {"private_key": str(key)} if key else {"private_key_file": str(Path(str(path)).expanduser())}
    if passphrase := output.get("private_key_passphrase"):
        found["private_key_password"] = str(passphrase)
    return {**found, "authenticator": "snowflake_jwt"}


def _access_token(output: Output) -> str:
    host = output.get("host") or f"{account_of(output)}.snowflakecomputing.com"
    port = f":{_port(output, 'port')}" if output.get("port") else ""
    client = f"{output.get('oauth_client_id', '')}:{output['oauth_client_secret']}"
    request = Request(
        f"{output.get('protocol') or 'https'}://{host}{port}/oauth/token-request",
        urlencode({"grant_type": "refresh_token", "refresh_token": output["token"]}).encode(),
    )
    request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(client.encode()).decode()}")
    proxy = output.get("proxy_host") and f"http://{output['proxy_host']}:{output.get('proxy_port') or 80}"
    opener = build_opener(ProxyHandler({"https": proxy} if proxy else None))
    try:
        with opener.open(request, timeout=_TOKEN_SECONDS) as response:
            return str(json.load(response)["access_token"])
    except (HTTPError, ValueError, KeyError) as error:
        if isinstance(error, HTTPError) and error.code >= 500:
            raise
        raise CourtError(
            "Signing in failed: Snowflake gave no access token for the profile's refresh token",
            remedy="Renew the token, and check oauth_client_id and oauth_client_secret.",
        ) from None
