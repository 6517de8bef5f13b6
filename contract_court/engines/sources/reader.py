"""What the DuckDB sandbox asks of a source."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from duckdb import DuckDBPyConnection

from contract_court.engines.sources.schema_objects import SchemaObjects
from contract_court.sql.relations import Column, Relation


@dataclass(frozen=True)
class Constraints:
    """What production enforces on a table. Expressions are in DuckDB's spelling.

    `unevaluated` columns are filled by a sequence or by a default that DuckDB can't compute.
    `lengths` holds the n of each VARCHAR(n). `uncomputed` are generated columns whose formula DuckDB lacks.
    """

    not_null: tuple[str, ...] = ()
    defaults: Mapping[str, str] = field(default_factory=dict)
    unique: tuple[tuple[str, ...], ...] = ()
    checks: tuple[str, ...] = ()
    generated: Mapping[str, str] = field(default_factory=dict)
    unevaluated: tuple[str, ...] = ()
    lengths: Mapping[str, int] = field(default_factory=dict)
    uncomputed: tuple[str, ...] = ()


class Reader(Protocol):
    """Made with the sandbox's connection and config, before the seal. Faults are CourtErrors."""

    connection: DuckDBPyConnection

    def catalog(self) -> Mapping[Relation, str | None]: ...

    def columns(self, relation: Relation) -> tuple[Column, ...]: ...

    def constraints(self, relation: Relation) -> Constraints: ...

    def schema_objects(self, called: Collection[str]) -> SchemaObjects:
        """`called` holds the functions that may be stored ones. With none, listing them can be spared."""

    def enums(self) -> Mapping[str, tuple[str, ...]]:
        """The labels of each named enum type."""

    def select(self, relation: Relation) -> str:
        """A query for all of the relation's rows, in order. It is run once, before the next call."""

    def close(self) -> None:
        """Release the source and leave nothing attached or registered. Safe to call twice."""


class RowsOnly:
    """The answers of a reader whose source holds nothing but rows: no rules, stored objects or enums."""

    def constraints(self, relation: Relation) -> Constraints:
        return Constraints()

    def schema_objects(self, called: Collection[str]) -> SchemaObjects:
        return SchemaObjects()

    def enums(self) -> Mapping[str, tuple[str, ...]]:
        return {}
