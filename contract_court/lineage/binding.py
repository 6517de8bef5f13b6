"""What a walk over one model's SQL finds: each reference with its meaning, and each use without a name."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from sqlglot import exp

from contract_court.lineage.scope import Field, Match, Origin, Rows, Scan, Scope
from contract_court.lineage.text import Parsed
from contract_court.sql.relations import Column, Relation

Schemas = Mapping[Relation, Sequence[Column]]

Role = Literal["value", "output", "name", "fixed"]
"""What may stand in a reference's place.

value: any expression. output: any expression, given the old name as its alias. name: only another
bare name, as in EXCLUDE. fixed: nothing, because the spelling shows in the result.
"""


@dataclass(frozen=True, eq=False)
class Reference:
    parts: tuple[exp.Identifier, ...]
    scope: Scope
    match: Match
    role: Role

    @property
    def identifier(self) -> exp.Identifier:
        """The part that names the column."""
        return self.parts[self.match.part]

    @property
    def origins(self) -> list[Origin]:
        return origins(self.match.fields)


@dataclass(frozen=True)
class JoinKey:
    identifier: exp.Identifier
    left: Field
    right: Field


@dataclass(frozen=True, eq=False)
class UsingJoin:
    node: exp.Join
    left: Scope
    right: Scope
    keys: tuple[JoinKey, ...]


@dataclass(frozen=True)
class Pairing:
    """Two lists of columns that are matched up by name: a NATURAL JOIN or a UNION BY NAME."""

    left: tuple[Field, ...]
    right: tuple[Field, ...]


@dataclass(eq=False)
class Binding:
    """Filled by the walk, and only read after it.

    `carried` are the columns used without being named, as by a star that reaches the output. The names
    of `exposed` columns become data, as in `to_json(t)`. In each of `tables` no name may occur twice.
    `merging` holds the ids of the selects whose result depends on USING merging its keys.
    `reads_elsewhere` says that the SQL reads a table or a file that is not known to be an input.
    """

    parsed: Parsed
    inputs: Mapping[Relation, tuple[str, ...]]
    output: Rows = field(default_factory=Rows)
    scans: dict[Scan, tuple[Origin, ...]] = field(default_factory=dict)
    references: list[Reference] = field(default_factory=list)
    carried: set[Origin] = field(default_factory=set)
    exposed: set[Origin] = field(default_factory=set)
    shape_sensitive: set[Relation] = field(default_factory=set)
    using_joins: list[UsingJoin] = field(default_factory=list)
    tables: list[tuple[Field, ...]] = field(default_factory=list)
    pairings: list[Pairing] = field(default_factory=list)
    merging: set[int] = field(default_factory=set)
    reads_elsewhere: bool = False

    def use_all(self, rows: Rows) -> None:
        self.carried.update(origins(rows.fields))
        self.shape_sensitive.update(rows.starred)

    def expose(self, rows: Rows) -> None:
        self.use_all(rows)
        self.exposed.update(origins(rows.fields))

    @cached_property
    def used(self) -> frozenset[Origin]:
        """The columns that can affect the output or make the query fail."""
        named = [origin for reference in self.references for origin in reference.origins]
        maybe_named = [
            origin
            for scanned in self.scans.values()
            for origin in scanned
            if origin.name.lower() in self.parsed.stray_words
        ]
        return frozenset(self.carried.union(named, maybe_named, self.join_keys))

    @property
    def join_keys(self) -> list[Origin]:
        return origins(
            side for join in self.using_joins for key in join.keys for side in (key.left, key.right)
        )

    @property
    def unscanned(self) -> set[Relation]:
        return set(self.inputs) - {scan.relation for scan in self.scans}

    @property
    def unplaced(self) -> set[Relation]:
        """Inputs that the SQL may be reading under a name that was not recognised."""
        return self.unscanned if self.reads_elsewhere else set()


@dataclass(frozen=True)
class Walk:
    """What each step of the walk needs. `query` lets the steps for clauses descend into a subquery.

    A CTE is None while its name is taken and its columns are not yet known.
    """

    binding: Binding
    ctes: Mapping[str, Rows | None]
    query: Callable[[exp.Expr, Scope | None, "Walk"], Rows]

    @property
    def dialect(self) -> str:
        return self.binding.parsed.dialect


def origins(fields: Iterable[Field]) -> list[Origin]:
    return [field.origin for field in fields if field.origin is not None]
