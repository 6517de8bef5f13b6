"""The SQL connector's credentials from a dbt-databricks profile, chosen in dbt-databricks' order."""

from collections.abc import Callable
from functools import cached_property
from typing import Any
from urllib.parse import parse_qs, urlsplit

from contract_court.engines.sources.warehouse import Output
from contract_court.errors import CourtError

# Databricks keeps a person's tokens by application. Under dbt's, one who has signed in for dbt needn't again.
_DBT_APPLICATION = "dbt-databricks"
_FEDERATED = ("env-oidc", "file-oidc")
_AZURE_HOSTS = (".azuredatabricks.net", ".databricks.azure.us", ".databricks.azure.cn")
_SECONDS = 20


class SignInError(Exception):
    """Databricks or Microsoft Entra gave no token."""


class SignIn:
    def __init__(self, output: Output) -> None:
        self._output = output
        self._method = {} if output.get("token") else _method(output)
        names = ("token", "client_secret", "azure_client_secret")
        self.secrets = {str(output[name]) for name in names if output.get(name)}

    def arguments(self) -> dict[str, Any]:
        if not self._method:
            return {"access_token": self._output["token"]}
        self._headers()
        return {"credentials_provider": lambda: self._headers}

    def _headers(self) -> dict[str, str]:
        try:
            headers = self._authenticate()
        except (ValueError, OSError) as error:
            raise SignInError(str(error)) from None
        self.secrets.update(value.removeprefix("Bearer ") for value in headers.values())
        return headers

    @cached_property
    def _authenticate(self) -> Callable[[], dict[str, str]]:
        # The SDK takes seconds to import, and a token needs none of it.
        from databricks.sdk.config import Config

        workspace = parse_qs(urlsplit(self._output["http_path"]).query).get("o", [None])[0]
        authenticate: Callable[[], dict[str, str]] = Config(
            host=self._output["host"],
            workspace_id=workspace,
            http_timeout_seconds=_SECONDS,
            retry_timeout_seconds=_SECONDS,
            **self._method,
        ).authenticate
        return authenticate


def _method(output: Output) -> dict[str, Any]:
    """Arguments of the SDK's Config. They name the method, so that it looks for no other credentials."""
    kind, client, secret = (output.get(name) for name in ("auth_type", "client_id", "client_secret"))
    azure_client, azure_secret = output.get("azure_client_id"), output.get("azure_client_secret")
    if kind not in ("oauth", *_FEDERATED):
        raise CourtError(
            "The Databricks profile has no way to sign in",
            remedy="Give it a token, or an auth_type of oauth, env-oidc or file-oidc.",
        )
    if not client and (secret or kind in _FEDERATED):
        raise CourtError("The Databricks profile has no client_id", remedy="Give the service principal's.")
    if bool(azure_client) != bool(azure_secret):
        raise CourtError(
            "The Databricks profile has only one of azure_client_id and azure_client_secret",
            remedy="Give both.",
        )
    if kind in _FEDERATED:
        return {
            "auth_type": kind,
            "client_id": client,
            "oidc_token_filepath": output.get("oidc_token_filepath"),
        }
    # Older profiles hold an Entra secret in client_secret. Databricks' own begin with `dose`.
    is_on_azure = str(output["host"]).rstrip("/").endswith(_AZURE_HOSTS)
    if secret and is_on_azure and not azure_client and not str(secret).startswith("dose"):
        azure_client, azure_secret = client, secret
    if azure_client:
        return {
            "auth_type": "azure-client-secret",
            "azure_client_id": azure_client,
            "azure_client_secret": azure_secret,
        }
    if secret:
        return {"auth_type": "oauth-m2m", "client_id": client, "client_secret": secret}
    return {"auth_type": "external-browser", "client_id": client or _DBT_APPLICATION}
