"""What the simulation asks of an engine."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Literal, Protocol, runtime_checkable

from contract_court import limits
from contract_court.engines.differences import TableDiff
from contract_court.engines.sources.reader import Constraints
from contract_court.engines.sources.schema_objects import SchemaObjects
from contract_court.sql.relations import Column, Relation, Table


@dataclass(frozen=True)
class Statement:
    """One action of a migration. A translated one is in DuckDB's spelling, with every table's full name.

    With `violation` it is a query instead: if it returns a row, the migration fails with that message.
    """

    sql: str
    file: str
    line: int
    violation: str = ""


@dataclass(frozen=True)
class Failure:
    """A query that gave no table. Only an `error` is the query's own fault."""

    kind: Literal["error", "limit", "unsupported"]
    message: str


@dataclass(frozen=True)
class ExternalTable:
    """A relation that dbt reads from files. `expression` is a quoted path or a `read_csv(...)` call."""

    expression: str
    base: Path
    types: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class SandboxConfig:
    """What all queries in a sandbox share. `dialect` is the models'; `settings` are the dbt profile's.

    `external` tables are always read from their files, and `seeds` only where the source lacks them.
    `databases` are all that the project reads from. `search_path` is where a bare table name is looked for.
    `schemas` are all that the project reads from or builds in, each with its database.
    `guessed_schemas` may matter too, as when a migration names one. They may be absent, or closed to us.
    `built` are the relations that dbt builds, and `wildcards` the names ending in * that it reads.
    """

    instant: datetime
    database: str = ""
    schema: str = "main"
    dialect: str = "duckdb"
    settings: Mapping[str, str] = field(default_factory=dict)
    preamble: tuple[str, ...] = ()
    attachments: Mapping[str, Path] = field(default_factory=dict)
    external: Mapping[Relation, ExternalTable] = field(default_factory=dict)
    seeds: Mapping[Relation, ExternalTable] = field(default_factory=dict)
    memory_limit: str | None = None
    query_seconds: float = limits.QUERY_SECONDS
    databases: tuple[str, ...] = ()
    search_path: tuple[str, ...] = ()
    schemas: tuple[tuple[str, str], ...] = ()
    built: frozenset[Relation] = frozenset()
    wildcards: frozenset[Relation] = frozenset()
    guessed_schemas: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Sample:
    """Keep `share` of the rows. A table with a key keeps the rows whose key is drawn, so joins hold."""

    share: float
    keys: Mapping[Relation, str]


@dataclass(frozen=True)
class TablePart:
    """What is needed of a source table. `columns` are in lower case, and None stands for all of them.

    With `sample_key`, only the rows whose value in that column is drawn, which are about `share` of them.
    """

    columns: frozenset[str] | None = None
    sample_key: str | None = None
    share: float = 1.0


@runtime_checkable
class PartReader(Protocol):
    """A reader that leaves what isn't needed in the source, where fetching it would cost time or money."""

    def expect(self, parts: Mapping[Relation, TablePart]) -> None:
        """Announce the next calls of `select_part`. Raises CourtError if they are too much to read."""

    def drawn(self, key: str, share: float) -> str:
        """DuckDB's condition for the rows that its sample keeps, so that dbt's files can keep the same."""

    def select_part(self, relation: Relation, part: TablePart) -> str:
        """As `Reader.select`, with every column and type. Columns that aren't needed may hold NULLs.

        A value of the sample's key must be drawn alike in every table.
        """


class Sandbox(Protocol):
    """A private place to build tables in, which every engine has. Nothing done here reaches the source.

    Up to `workers` threads may call `build` and `compare` at once, if their `inputs` don't disagree.
    """

    @property
    def engine(self) -> str:
        """Name and version, such as `duckdb 2.0.1`."""

    @property
    def dialect(self) -> str: ...

    @property
    def workers(self) -> int: ...

    def catalog(self) -> Mapping[Relation, str | None]:
        """The source's relations under the config's database name: a view's query, or None for a table."""

    def columns(self, relation: Relation) -> tuple[Column, ...]:
        """A source relation's columns, without loading it."""

    def load(self, relations: Collection[Relation], sample: Sample | None = None) -> Mapping[Relation, Table]:
        """One consistent reading of these source relations, in their row order."""

    def build(
        self, sql: str, inputs: Mapping[Relation, Table], dialect: str | None = None
    ) -> Table | Failure:
        """Run one query, in the config's dialect unless told, with these tables under these names."""

    def compare(
        self, before: Table, after: Table, renames: Mapping[str, str] | None = None, brief: bool = False
    ) -> TableDiff | Failure:
        """An exact, keyless diff. `renames` maps a column of `before` to its name in `after`.

        A `brief` diff names the same columns, and may leave out totals, factors and samples.
        """

    def fetch(self, table: Table, limit: int) -> list[tuple[object, ...]]: ...

    def drop(self, tables: Collection[Table]) -> None: ...

    def close(self) -> None: ...


@runtime_checkable
class TranslatingSandbox(Sandbox, Protocol):
    """An engine that runs a migration once it is translated, on a copy that has only the source's rows.

    Use it in this order: look at the source, `load`, `seal`, then the rest.
    """

    def constraints(self, relation: Relation) -> Constraints:
        """What the source enforces on a table. After the seal, only for those that were loaded."""

    def schema_objects(self, called: Collection[str]) -> SchemaObjects:
        """The source's triggers, functions and the like. See `Reader.schema_objects`. Ask before the seal."""

    def enums(self) -> Mapping[str, tuple[str, ...]]:
        """The labels of each of the source's named enum types."""

    def seal(self) -> None:
        """Let go of the source. No SQL of the user's runs before this."""

    def migrate(
        self, statements: Sequence[Statement], tables: Mapping[Relation, Table], writes: Collection[Relation]
    ) -> Mapping[Relation, Table]:
        """`tables` as the statements leave them, with new tables and without dropped ones.

        Only relations in `writes` may change. Raises MigrationError.
        """


@runtime_checkable
class PruningSandbox(Protocol):
    """An engine that saves work by copying only some of a table's columns."""

    def is_worth_pruning(self, relation: Relation, is_shared: bool) -> bool:
        """`is_shared` says that later work may need the other columns, and then a new sandbox for them."""

    def load_columns(
        self, wanted: Mapping[Relation, frozenset[str] | None], sample: Sample | None = None
    ) -> Mapping[Relation, Table]:
        """As `load`. Only the named columns are sure to hold their values, and the others may be NULL.

        Names are in lower case, and None stands for all.
        """


@runtime_checkable
class RefusingSandbox(Protocol):
    """An engine whose source may be the very database that a migration is written for."""

    def require_accepted(
        self, earlier: Sequence[Statement], statements: Sequence[Statement], tables: Collection[Relation]
    ) -> None:
        """Raises MigrationError if an index or a key in the source would stop a statement.

        The statements are as written, and `tables` are those that they name.
        """


@runtime_checkable
class CachingSandbox(Sandbox, Protocol):
    """An engine whose tables can be kept in files between runs."""

    def fingerprint(self, table: Table) -> str | None:
        """A digest of the types, values and row order; None if they can't be read in time."""

    def save(self, tables: Mapping[str, Table], file: Path) -> None:
        """Write tables for `restore`, whole or not at all. Raises CourtError."""

    def restore(self, file: Path) -> Mapping[str, Table]:
        """The tables that `save` wrote; none if the file is damaged."""


@runtime_checkable
class BatchingSandbox(Sandbox, Protocol):
    """An engine that can hold an application's tables, whose rows then pass to the warehouse's engine."""

    def batches(self, table: Table, size: int) -> Iterator[list[tuple[object, ...]]]:
        """All rows in order, `size` at a time. Run nothing else in the sandbox until the last."""


@runtime_checkable
class AssigningSandbox(Protocol):
    """An engine whose INSERT converts values by other rules than its CAST, or has types of its own."""

    def assign(self, table: Table, types_of: Table) -> Table | Failure:
        """The table with each column converted as by an INSERT into the column of that name in `types_of`.

        Its other columns stay as they are.
        """


Engine = Callable[[SandboxConfig], TranslatingSandbox]
