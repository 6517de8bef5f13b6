"""What a name means at one place in a query, today or after some input columns are renamed."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from sqlglot import exp

from contract_court.sql.relations import Relation

Precedence = Literal["columns", "aliases", "either"]


@dataclass(frozen=True, eq=False)
class TableScan:
    """One mention of an input. A table that is joined twice has two."""

    relation: Relation
    table: exp.Table


@dataclass(frozen=True, eq=False)
class Origin:
    """An input's column, as one scan delivers it."""

    scan: TableScan
    name: str


@dataclass(frozen=True, eq=False)
class Field:
    """A column that a name can refer to.

    Attributes:
        origin: The input's column, if only stars lie between it and here, so that a rename shows here.
        qualifier: The name or alias of its table in the FROM clause.
        passes_on: For the output of a plain `select a`, the field `a`.
    """

    name: str
    origin: Origin | None = None
    qualifier: exp.Identifier | None = None
    passes_on: "Field | None" = None


UNKNOWN = Field("")
"""Stands for whichever column a table function, a pivot or an unknown table may have."""


@dataclass(frozen=True)
class Renaming:
    """New names for input columns. `unmerged_keys` are join keys that a USING no longer merges."""

    names: Mapping[Origin, str] = dataclasses.field(default_factory=dict)
    unmerged_keys: frozenset[Field] = frozenset()

    def of(self, field: Field) -> str:
        return field.name if field.origin is None else self.names.get(field.origin, field.name)

    def first(self, name: str, fields: Iterable[Field]) -> Field | None:
        return next((field for field in fields if self.of(field).lower() == name), None)

    def renamed(self, fields: Iterable[Field]) -> set[Origin]:
        return {field.origin for field in fields if field.origin is not None and field.origin in self.names}


NO_RENAMES = Renaming()


@dataclass(frozen=True)
class ColumnList:
    """The columns of a table or a query.

    A column added to one of the `starred` inputs would appear here. `may_have_more` says that there may be
    columns besides `fields`.
    """

    fields: tuple[Field, ...] = ()
    starred: frozenset[Relation] = frozenset()
    may_have_more: bool = False

    def __add__(self, other: "ColumnList") -> "ColumnList":
        return ColumnList(
            self.fields + other.fields,
            self.starred | other.starred,
            self.may_have_more or other.may_have_more,
        )


@dataclass(frozen=True)
class FromItem:
    """An item of a FROM clause. `path` is its alias or its full name, in lower case."""

    path: tuple[str, ...]
    columns: ColumnList

    def is_named(self, qualifier: Sequence[str]) -> bool:
        without_schema = (self.path[0], self.path[-1]) if len(self.path) == 3 else None
        return tuple(qualifier) in (self.path[-len(qualifier) :], without_schema)


@dataclass(frozen=True)
class NameMatch:
    """Every field that a dotted name may mean, and which of its parts names the field."""

    fields: tuple[Field, ...] = ()
    part: int = 0


@dataclass(frozen=True)
class NameScope:
    """The names that are visible at one place in a query.

    Attributes:
        hidden_keys: The copies of join keys that USING or NATURAL hides from bare names and from `*`.
        keys: The copies that it keeps, which a bare name means even if a third table has that name.
        aliases: The names that the select list gives.
        precedence: Which one a bare name means when it is both a column and an alias.
        outer: The scope of the enclosing query.
    """

    from_items: tuple[FromItem, ...] = ()
    hidden_keys: frozenset[Field] = frozenset()
    keys: frozenset[Field] = frozenset()
    aliases: tuple[Field, ...] = ()
    precedence: Precedence = "columns"
    outer: "NameScope | None" = None

    def star(self) -> ColumnList:
        columns = sum((from_item.columns for from_item in self.from_items), ColumnList())
        return dataclasses.replace(
            columns, fields=tuple(f for f in columns.fields if f not in self.hidden_keys)
        )

    def from_item(self, qualifier: Sequence[str]) -> FromItem | None:
        found = next((from_item for from_item in self.from_items if from_item.is_named(qualifier)), None)
        return found or (self.outer.from_item(qualifier) if self.outer else None)

    def is_local(self, match: NameMatch) -> bool:
        """Whether the match is a column of this query, which hides any table of the same name."""
        own = [field for from_item in self.from_items for field in from_item.columns.fields]
        own += self.aliases if self.precedence == "aliases" else ()
        return any(field in own for field in match.fields)

    def lookup(self, parts: Sequence[str], renaming: Renaming = NO_RENAMES) -> NameMatch:
        """Resolve a dotted name in lower case. Parts after the field's own are members of a struct."""
        for part in range(min(len(parts) - 1, 3), 0, -1):
            named = [from_item for from_item in self.from_items if from_item.is_named(parts[:part])]
            if fields := _among(named, parts[part], renaming, frozenset()):
                return NameMatch(fields, part)
            if any(from_item.columns.may_have_more for from_item in named):
                return NameMatch((UNKNOWN,), part)

        columns = _among(self.from_items, parts[0], renaming, self.hidden_keys - renaming.unmerged_keys)
        columns = tuple(f for f in columns if f in self.keys and f not in renaming.unmerged_keys) or columns
        aliases = self._aliases(parts, renaming)
        if aliases and self.precedence == "aliases":
            return NameMatch(aliases)
        if columns:
            return NameMatch(columns + aliases if self.precedence == "either" else columns)

        unknown = (UNKNOWN,) if any(from_item.columns.may_have_more for from_item in self.from_items) else ()
        outer = self.outer.lookup(parts, renaming) if self.outer else NameMatch()
        return outer if outer.part else NameMatch(aliases + unknown + outer.fields)

    def _aliases(self, parts: Sequence[str], renaming: Renaming) -> tuple[Field, ...]:
        named = [alias for alias in self.aliases if renaming.of(alias).lower() == parts[0]]
        if self.precedence == "aliases":
            return tuple(named)
        # `select a` competes with no column until a patch turns it into `z as a`.
        return tuple(a for a in named if a.passes_on is None or renaming.of(a.passes_on).lower() != parts[0])


def numbered(names: Iterable[str]) -> list[str]:
    """A table or a subquery cannot hold one name twice, so DuckDB calls the second `a` `a_1`."""
    taken: set[str] = set()
    unique = []
    for name in names:
        free, number = name, 0
        while free and free.lower() in taken:
            number += 1
            free = f"{name}_{number}"
        taken.add(free.lower())
        unique.append(free)
    return unique


def _among(
    from_items: Iterable[FromItem], name: str, renaming: Renaming, hidden: frozenset[Field]
) -> tuple[Field, ...]:
    firsts = (renaming.first(name, from_item.columns.fields) for from_item in from_items)
    return tuple(field for field in firsts if field is not None and field not in hidden)
