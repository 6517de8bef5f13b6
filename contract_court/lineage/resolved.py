"""One model's SQL with its names resolved: which input columns it uses, and where."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from sqlglot import exp

from contract_court.lineage.scope import ColumnList, Field, NameMatch, NameScope, Origin, TableScan
from contract_court.lineage.text import ParsedSql
from contract_court.sql.relations import Column, Relation

Schemas = Mapping[Relation, Sequence[Column]]

Role = Literal["value", "output", "name", "fixed"]
"""What may stand in a reference's place.

value: any expression. output: any expression, given the old name as its alias. name: only another
bare name, as in EXCLUDE. fixed: nothing, because the spelling shows in the result.
"""


@dataclass(frozen=True, eq=False)
class ColumnReference:
    """A name in the SQL, such as `t.a`, with the columns that it means."""

    parts: tuple[exp.Identifier, ...]
    scope: NameScope
    match: NameMatch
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
    left: NameScope
    right: NameScope
    keys: tuple[JoinKey, ...]


@dataclass(frozen=True)
class PairedByName:
    """Two lists of columns that are matched up by name: a NATURAL JOIN or a UNION BY NAME."""

    left: tuple[Field, ...]
    right: tuple[Field, ...]


@dataclass(eq=False)
class ResolvedQuery:
    """What `queries.resolve` found. It is filled while the query is walked, and only read afterwards.

    Attributes:
        inputs: The names of the columns of each table that the model may read.
        scans: Each mention of an input, with the columns that it brings in.
        used_unnamed: Columns that are used without being named, as by a star that reaches the output.
        names_in_data: Columns whose names become values, as in `to_json(t)`.
        shape_sensitive: Inputs in which a new, dropped or moved column could alter the result.
        column_lists: The columns of each table and subquery. No name may occur twice in one list.
        selects_needing_using: The ids of the selects whose result depends on USING merging its keys.
        reads_elsewhere: Whether the SQL reads a table or a file that is not known to be an input.
    """

    parsed: ParsedSql
    inputs: Mapping[Relation, tuple[str, ...]]
    output: ColumnList = field(default_factory=ColumnList)
    scans: dict[TableScan, tuple[Origin, ...]] = field(default_factory=dict)
    references: list[ColumnReference] = field(default_factory=list)
    used_unnamed: set[Origin] = field(default_factory=set)
    names_in_data: set[Origin] = field(default_factory=set)
    shape_sensitive: set[Relation] = field(default_factory=set)
    using_joins: list[UsingJoin] = field(default_factory=list)
    column_lists: list[tuple[Field, ...]] = field(default_factory=list)
    pairings: list[PairedByName] = field(default_factory=list)
    selects_needing_using: set[int] = field(default_factory=set)
    reads_elsewhere: bool = False

    def use_all(self, columns: ColumnList) -> None:
        """Record that the values of all these columns matter, and which columns there are."""
        self.used_unnamed.update(origins(columns.fields))
        self.shape_sensitive.update(columns.starred)

    def use_names(self, columns: ColumnList) -> None:
        """As `use_all`, where their names matter too."""
        self.use_all(columns)
        self.names_in_data.update(origins(columns.fields))

    @cached_property
    def used(self) -> frozenset[Origin]:
        """The columns that can affect the output or make the query fail."""
        named = [origin for reference in self.references for origin in reference.origins]
        maybe_named = [
            origin
            for scanned in self.scans.values()
            for origin in scanned
            if origin.name.lower() in self.parsed.unparsed_words
        ]
        return frozenset(self.used_unnamed.union(named, maybe_named, self.join_keys))

    @property
    def join_keys(self) -> list[Origin]:
        return origins(
            side for join in self.using_joins for key in join.keys for side in (key.left, key.right)
        )

    @property
    def unscanned(self) -> set[Relation]:
        return set(self.inputs) - {scan.relation for scan in self.scans}

    @property
    def maybe_read_elsewhere(self) -> set[Relation]:
        """Inputs that the SQL may be reading under a name that was not recognised."""
        return self.unscanned if self.reads_elsewhere else set()


@dataclass(frozen=True)
class WalkState:
    """What is passed down while a query is walked. `query` resolves a subquery.

    A CTE is None while its name is taken and its columns are not yet known.
    """

    resolved: ResolvedQuery
    ctes: Mapping[str, ColumnList | None]
    query: Callable[[exp.Expr, NameScope | None, "WalkState"], ColumnList]

    @property
    def dialect(self) -> str:
        return self.resolved.parsed.dialect


def origins(fields: Iterable[Field]) -> list[Origin]:
    return [field.origin for field in fields if field.origin is not None]
