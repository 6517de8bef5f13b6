"""A cloud warehouse's profile, in the place of a source's path or URL."""

from collections.abc import Mapping
from typing import Any, Self
from urllib.parse import urlencode

ADAPTERS = ("snowflake", "bigquery", "databricks")

# What says which rows are read. None of it is secret.
_IDENTIFYING = ("account", "host", "project", "catalog", "database", "user", "role")


class WarehouseSource(str):
    """Its text holds no secret, so it can be shown, compared and digested like any other source."""

    adapter: str
    output: Mapping[str, Any]

    @classmethod
    def of(cls, adapter: str, output: Mapping[str, Any]) -> Self:
        source = cls(f"{adapter}://?{urlencode({key: output[key] for key in _IDENTIFYING if key in output})}")
        source.adapter, source.output = adapter, output
        return source
