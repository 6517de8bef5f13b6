"""What dlt's own record in the warehouse says about how it loads a table."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

# Beside the tables that dlt loads. Each row holds a version of a pipeline's schema, as JSON.
VERSION_TABLE = "_dlt_version"


@dataclass(frozen=True)
class LoadSettings:
    """How one table is loaded, beyond the loader's traits.

    Attributes:
        reloads: Whether each sync replaces every row.
        required: The warehouse's NOT NULL columns, in lower case. A load without their values fails.
        copies_not_null: Whether a new NOT NULL column is declared so in the warehouse.
    """

    reloads: bool = False
    required: frozenset[str] = frozenset()
    copies_not_null: bool = False


def load_settings_of(table: str, schemas: Iterable[str]) -> LoadSettings:
    """`schemas` are the stored ones, newest first."""
    for text in schemas:
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            tables = json.loads(text)["tables"]
            own = {name.lower(): each for name, each in tables.items()}[table.lower()]
            return LoadSettings(
                reloads=own.get("write_disposition") == "replace",
                required=frozenset(name.lower() for name in _required(own)),
                copies_not_null=any(
                    not (column.get("primary_key") or column.get("merge_key"))
                    for name, each in tables.items()
                    if not name.startswith("_dlt_")
                    for column in _required(each).values()
                ),
            )
    return LoadSettings()


def _required(table: Any) -> dict[str, Any]:
    columns = table.get("columns", {}).items()
    return {name: c for name, c in columns if c.get("nullable") is False and not name.startswith("_dlt_")}
