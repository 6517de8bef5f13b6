"""The loaders, each as a row of traits. docs/landing.md says where each trait was checked."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from contract_court.engines.pairing import digits, is_numeric
from contract_court.sql.relations import Column, quote

_WIDEST_DECIMAL = 38
_INSTANTS = ("DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE")
_COMMON_TYPES = {r".*\[\]|STRUCT.*": "JSON", r"ENUM\(.*|UUID": "VARCHAR"}
_WIDE_NUMBERS = {"U?(TINYINT|SMALLINT|INTEGER)": "BIGINT", "FLOAT": "DOUBLE"}


@dataclass(frozen=True)
class DeletionMark:
    """A column of the loader's that tells the rows which the application no longer has.

    It marks them by being `true`, `false` or `set` to a time. With `versions`, the table also keeps each
    row's earlier states. A mark that is `optional` may be there while the loader removes deleted rows.
    """

    column: str
    when: Literal["true", "false", "set"]
    versions: bool = False
    optional: bool = False

    def is_living(self, column: Column) -> str:
        name = quote(column.name)
        if self.when == "set":
            return f"{name} IS NULL"
        return f"coalesce({name}, TRUE)" if self.when == "false" else f"NOT coalesce({name}, FALSE)"


@dataclass(frozen=True)
class Loader:
    """How a loader copies a table.

    Attributes:
        prefixes: How the names of its own columns start.
        synced: The column that tells which rows it wrote last.
        row_ids: Its own columns that are unique.
        sees_deletes: Whether it notices every deleted row, whatever its settings.
        snake_case: Whether it writes `createdAt` as `created_at`.
        types: The type that it gives a new column, by a pattern for the application's.
        keeps_columns: Whether a dropped or renamed column or table stays in the warehouse.
        on_retype: Whether the warehouse's column `follows`, `widens` to hold both types, or `stays`.
    """

    name: str
    title: str
    prefixes: tuple[str, ...] = ()
    synced: str = ""
    row_ids: tuple[str, ...] = ()
    marks: tuple[DeletionMark, ...] = ()
    sees_deletes: bool = True
    snake_case: bool = False
    types: Mapping[str, str] = field(default_factory=dict)
    keeps_columns: bool = True
    on_retype: Literal["follows", "widens", "stays"] = "stays"

    def owns(self, name: str) -> bool:
        return name.lower().startswith(self.prefixes)

    def marks_in(self, columns: Iterable[Column]) -> list[tuple[DeletionMark, Column]]:
        return [(mark, c) for c in columns for mark in self.marks if c.name.lower() == mark.column]

    def is_living(self, columns: Iterable[Column]) -> str:
        """A condition for the rows of a landed table that the application still has."""
        return " AND ".join(mark.is_living(column) for mark, column in self.marks_in(columns)) or "TRUE"

    def spelt(self, name: str) -> str:
        """The warehouse's name for a new table or column.

        >>> LOADERS["dlt"].spelt("Order-Line"), LOADERS["dlt"].spelt("unitPriceUSD")
        ('order_line', 'unit_price_usd')
        """
        if not self.snake_case:
            return name
        parted = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name)
        return re.sub(r"^(?=\d)", "_", re.sub(r"[^a-z0-9]+", "_", parted.lower()))

    def landed_type(self, type_: str) -> str:
        return next((new for pattern, new in self.types.items() if re.fullmatch(pattern, type_)), type_)

    def after_retype(self, landed: str, new: str) -> str:
        """The type of a warehouse column once the application's has become `new`."""
        if self.on_retype == "stays":
            return landed
        return new if self.on_retype == "follows" else holding_both(landed, self.landed_type(new))


LOADERS = {
    loader.name: loader
    for loader in (
        Loader("mirror", "the mirror", keeps_columns=False, on_retype="follows"),
        Loader(
            "fivetran",
            "Fivetran",
            prefixes=("_fivetran_",),
            synced="_fivetran_synced",
            row_ids=("_fivetran_id",),
            marks=(
                DeletionMark("_fivetran_deleted", "true"),
                DeletionMark("_fivetran_active", "false", versions=True),
            ),
            snake_case=True,
            types=_COMMON_TYPES,
            on_retype="widens",
        ),
        Loader(
            "airbyte",
            "Airbyte",
            prefixes=("_airbyte_", "_ab_cdc_"),
            synced="_airbyte_extracted_at",
            row_ids=("_airbyte_raw_id",),
            marks=(DeletionMark("_ab_cdc_deleted_at", "set", optional=True),),
            sees_deletes=False,
            types=_COMMON_TYPES | _WIDE_NUMBERS,
        ),
        Loader(
            "dlt",
            "dlt",
            prefixes=("_dlt_",),
            synced="_dlt_load_id",
            row_ids=("_dlt_id",),
            marks=(DeletionMark("_dlt_valid_to", "set", versions=True),),
            sees_deletes=False,
            snake_case=True,
            types=_COMMON_TYPES | _WIDE_NUMBERS,
        ),
    )
}


def loader_of(columns: Iterable[Column]) -> Loader | None:
    """The loader whose own columns a table has."""
    return next((each for c in columns for each in LOADERS.values() if each.owns(c.name)), None)


def letters(name: str) -> str:
    """What every loader's spelling of a name has in common."""
    return re.sub(r"[\W_]", "", name.lower())


def holding_both(first: str, second: str) -> str:
    """The narrowest type that holds the values of both.

    >>> holding_both("INTEGER", "DECIMAL(8,2)"), holding_both("BIGINT", "SMALLINT")
    ('DECIMAL(12,2)', 'BIGINT')
    """
    if first == second:
        return first
    if (one := digits(first)) and (other := digits(second)):
        whole, scale = max(one[0], other[0]), max(one[1], other[1])
        if (whole, scale) in (one, other):
            return first if (whole, scale) == one else second
        return f"DECIMAL({whole + scale},{scale})" if whole + scale <= _WIDEST_DECIMAL else "DOUBLE"
    if is_numeric(first) and is_numeric(second):
        return "DOUBLE"
    if first in _INSTANTS and second in _INSTANTS:
        return max(first, second, key=_INSTANTS.index)
    return "VARCHAR"
