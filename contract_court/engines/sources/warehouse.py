"""What the shared reader asks of Snowflake, BigQuery and Databricks.

Each has a module of its adapter's name beside this one, with a function `open_warehouse(output)`.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol, runtime_checkable

from contract_court.sql.relations import Relation

if TYPE_CHECKING:
    import pyarrow

# One target of profiles.yml. Its Jinja is rendered at every depth, so a number or a flag may be text.
Output = Mapping[str, Any]

# `lost` is worth another try on a new connection. `denied` also covers a table that isn't there.
Fault = Literal["sign-in", "denied", "lost", "other"]


@dataclass(frozen=True)
class StoredRelation:
    """A table or a view, spelt as the warehouse stores it.

    A materialized view or a dynamic table is a view too. `definition` is its query or its whole CREATE
    statement, and is empty if the role may not see it. Where that takes a round trip, it is a function
    that gives the view again with the text, and is called only if the view matters. `home` is the database
    and the schema that bare names in the text mean, if those are not the view's own.
    """

    relation: Relation
    is_view: bool = False
    definition: str | Callable[[], "StoredRelation"] = ""
    home: tuple[str, str] | None = None
    # The number of columns, where the view fails once its `select *` gives another number.
    fixed_width: int = 0


@dataclass(frozen=True)
class StoredColumn:
    """`type` is in DuckDB's spelling, and `declared` and `default` in the warehouse's.

    `length` is the n of a VARCHAR(n). `is_computed` marks an identity, or a generated column, whose
    formula is then its `default`.
    `received` is DuckDB's SQL that makes the value from what Arrow brings, which it calls `value`. It is
    cast to `type` afterwards.
    """

    name: str
    type: str
    declared: str
    nullable: bool = True
    default: str = ""
    length: int = 0
    collation: str = ""
    is_computed: bool = False
    received: str = "value"


# The body of a function that has no way to query a table here, such as one in JavaScript.
READS_NOTHING = "null"


@dataclass(frozen=True)
class StoredFunction:
    """`body` fetches its SQL expression or query, which is empty if the role may not see it."""

    name: Relation
    body: Callable[[], str]


@dataclass(frozen=True)
class Draw:
    """Keeps a row if the MD5 of its key's text, in lower-case hexadecimal, sorts before `below`.

    Every warehouse and DuckDB can work that out alike, so a sampled table still joins a sampled seed.
    """

    key: StoredColumn
    below: str


@dataclass(frozen=True)
class Read:
    """At least one column of a stored relation, in the rows that are drawn."""

    relation: Relation
    columns: Sequence[StoredColumn]
    draw: Draw | None = None


class Warehouse(Protocol):
    """One connection, which issues only reads. Methods let the connector's errors through, for `fault`.

    Making one reaches no server. A profile that can't work is a CourtError, then or in `connect`.
    """

    @property
    def address(self) -> str:
        """Where it is, for messages, such as `snowflake://account/database`. It holds no secret."""

    @property
    def secrets(self) -> Collection[str]:
        """Every password, key and token so far, which are struck from the connector's messages."""

    @property
    def grants(self) -> str:
        """A sentence that says what a role needs in order to read a table."""

    def connect(self) -> None:
        """Sign in. After a lost connection it is called again, following `close`."""

    def relations(self, database: str, schemas: Collection[str]) -> Sequence[StoredRelation]:
        """What the role can see in these schemas, or at least there. Names are in the project's letter case.

        A database or a schema that doesn't exist holds nothing.
        """

    def columns(self, relation: Relation) -> Sequence[StoredColumn]:
        """In the table's order. `relation` is one that `relations` gave."""

    def size(self, read: Read) -> int | None:
        """About how many bytes the columns hold in all rows, whatever the draw. None if it can't be had."""

    def batches(self, read: Read) -> Iterator["pyarrow.Table | pyarrow.RecordBatch"]:
        """The rows, in any order, with the read's columns in its order. Their Arrow types may vary."""

    def fault(self, error: Exception) -> Fault | None:
        """What kind of failure this is. None for an error that isn't the connector's or the network's."""

    def close(self) -> None:
        """Safe to call twice, before `connect`, and on a lost connection."""


@runtime_checkable
class ZonedWarehouse(Protocol):
    """A warehouse whose sessions may be in another time zone than UTC."""

    def time_zone(self) -> str: ...


@runtime_checkable
class FunctionWarehouse(Protocol):
    """A warehouse in which a stored function can be called without its schema."""

    def functions(self, database: str, schema: str) -> Sequence[StoredFunction]:
        """The users' functions that the role can see, in any database. The arguments are the profile's."""


@runtime_checkable
class WildcardWarehouse(Protocol):
    """A warehouse in which one name can stand for many tables."""

    def wildcard(self, pattern: Relation) -> StoredRelation | None:
        """A name that ends in `*`, as a view of the tables that it matches. Ask once its schema is listed."""
