"""Google credentials from a dbt-bigquery profile, by each `method` that dbt-bigquery has."""

import base64
import json
from pathlib import Path
from typing import Any

import google.auth
import requests
from google.auth import identity_pool, impersonated_credentials
from google.auth.credentials import Credentials
from google.auth.exceptions import RefreshError
from google.oauth2 import credentials as user_credentials
from google.oauth2 import service_account

from contract_court.engines.sources.warehouse import Output
from contract_court.errors import CourtError

# Drive's is for external tables over Google Sheets.
_SCOPES = [f"https://www.googleapis.com/auth/{name}" for name in ("bigquery", "cloud-platform", "drive")]
_NEEDS = {
    "oauth": (),
    "oauth-secrets": (),
    "service-account": ("keyfile",),
    "service-account-json": ("keyfile_json",),
    "external-oauth-wif": ("workload_pool_provider_path", "token_endpoint"),
}
_SECRET_KEYS = ("token", "refresh_token", "client_secret", "private_key", "private_key_id")
TOKEN_EXCHANGE_URL = "https://sts.googleapis.com/v1/token"


class SignIn:
    def __init__(self, output: Output) -> None:
        self._output = output
        self._method = str(output.get("method") or "")
        if self._method not in _NEEDS:
            raise CourtError(
                f"The BigQuery profile's method is {self._method or 'missing'}",
                remedy=f"Set it to one of {', '.join(_NEEDS)}.",
            )
        for name in _NEEDS[self._method]:
            if not output.get(name):
                raise CourtError(f"The BigQuery profile has no {name}", remedy=f"{self._method} needs it.")
        self._key: Output = {}
        self._made: list[Credentials] = []

    @property
    def secrets(self) -> set[str]:
        found = [holder.get(name) for holder in (self._output, self._key) for name in _SECRET_KEYS]
        found += [getattr(made, name, None) for made in self._made for name in _SECRET_KEYS]
        found += [self._output.get("keyfile_json"), self._token_endpoint.get("request_data")]
        return {secret for secret in found if secret and isinstance(secret, str)}

    def credentials(self) -> Credentials:
        scopes = self._output.get("scopes") or _SCOPES
        self._made.append(self._own(scopes))
        if account := self._output.get("impersonate_service_account"):
            self._made.append(impersonated_credentials.Credentials(self._made[-1], account, scopes))
        return self._made[-1]

    def _own(self, scopes: list[str]) -> Any:
        output = self._output
        if self._method == "oauth":
            return google.auth.default(scopes)[0]
        if self._method == "oauth-secrets":
            names = ("token", "refresh_token", "client_id", "client_secret", "token_uri")
            return user_credentials.Credentials(**{n: output.get(n) or None for n in names}, scopes=scopes)
        if self._method == "external-oauth-wif":
            return identity_pool.Credentials(
                audience=output["workload_pool_provider_path"],
                subject_token_type="urn:ietf:params:oauth:token-type:jwt",
                token_url=TOKEN_EXCHANGE_URL,
                subject_token_supplier=_EntraTokens(self._token_endpoint),
                service_account_impersonation_url=output.get("service_account_impersonation_url") or None,
                scopes=scopes,
            )
        try:
            self._key = self._service_account_key()
            return service_account.Credentials.from_service_account_info(self._key, scopes=scopes)
        except (OSError, ValueError, KeyError, TypeError) as error:
            # The cause isn't shown, as it may quote the key.
            cause = error.strerror if isinstance(error, OSError) else "It is not a service account's key"
            raise CourtError(
                f"The BigQuery profile's {_NEEDS[self._method][0]} can't be used: {cause}",
                remedy="Give the JSON key as Google Cloud made it.",
            ) from None

    def _service_account_key(self) -> Output:
        if self._method == "service-account":
            key = json.loads(Path(self._output["keyfile"]).expanduser().read_bytes())
        elif isinstance(key := self._output["keyfile_json"], str):
            key = json.loads(key if key.lstrip().startswith("{") else base64.b64decode(key))
        # A key that came through an environment variable often has its line breaks written out.
        return {**key, "private_key": str(key["private_key"]).replace("\\n", "\n")}

    @property
    def _token_endpoint(self) -> Output:
        endpoint = self._output.get("token_endpoint")
        return endpoint if isinstance(endpoint, dict) else {}


class _EntraTokens(identity_pool.SubjectTokenSupplier):
    """The token from Microsoft Entra that Google takes in exchange for one of its own."""

    def __init__(self, endpoint: Output) -> None:
        if endpoint.get("type") != "entra" or not endpoint.keys() >= {"request_url", "request_data"}:
            raise CourtError(
                "The BigQuery profile's token_endpoint is incomplete",
                remedy="It needs `type: entra`, request_url and request_data.",
            )
        self._endpoint = endpoint

    def get_subject_token(self, context: object, request: object) -> str:
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        reply = requests.post(
            self._endpoint["request_url"], self._endpoint["request_data"], headers=form, timeout=60
        )
        if not reply.ok or "access_token" not in reply.json():
            raise RefreshError(f"The token_endpoint gave no token (HTTP {reply.status_code})")
        return str(reply.json()["access_token"])
