"""What a name means at one place in a query, today or after some input columns are renamed."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from sqlglot import exp

from contract_court.sql.relations import Relation

Precedence = Literal["columns", "aliases", "either"]


@dataclass(frozen=True, eq=False)
class Scan:
    """One mention of an input. A table that is joined twice has two."""

    relation: Relation
    table: exp.Table


@dataclass(frozen=True, eq=False)
class Origin:
    """An input's column, as one scan delivers it."""

    scan: Scan
    name: str


@dataclass(frozen=True, eq=False)
class Field:
    """A column that a name can refer to.

    It has an `origin` while only stars have carried it, and so still takes its name from the input.
    `qualifier` names its table in the FROM clause. `echoes` is set on the output of a plain `select a`.
    """

    name: str
    origin: Origin | None = None
    qualifier: exp.Identifier | None = None
    echoes: "Field | None" = None


UNKNOWN = Field("")
"""Stands for whichever column a table function, a pivot or an unknown table may have."""


@dataclass(frozen=True)
class Naming:
    """New names for input columns. `revealed` are join keys that a USING no longer merges."""

    names: Mapping[Origin, str] = dataclasses.field(default_factory=dict)
    revealed: frozenset[Field] = frozenset()

    def of(self, field: Field) -> str:
        return field.name if field.origin is None else self.names.get(field.origin, field.name)

    def first(self, name: str, fields: Iterable[Field]) -> Field | None:
        return next((field for field in fields if self.of(field).lower() == name), None)

    def renamed(self, fields: Iterable[Field]) -> set[Origin]:
        return {field.origin for field in fields if field.origin is not None and field.origin in self.names}


TODAY = Naming()


@dataclass(frozen=True)
class Rows:
    """The columns of a table or a query.

    A column added to one of the `starred` inputs would appear here. `partial` says that there may be
    columns besides `fields`.
    """

    fields: tuple[Field, ...] = ()
    starred: frozenset[Relation] = frozenset()
    partial: bool = False

    def __add__(self, other: "Rows") -> "Rows":
        return Rows(self.fields + other.fields, self.starred | other.starred, self.partial or other.partial)


@dataclass(frozen=True)
class Source:
    """An item of a FROM clause. `path` is its alias or its full name, in lower case."""

    path: tuple[str, ...]
    rows: Rows

    def answers_to(self, qualifier: Sequence[str]) -> bool:
        without_schema = (self.path[0], self.path[-1]) if len(self.path) == 3 else None
        return tuple(qualifier) in (self.path[-len(qualifier) :], without_schema)


@dataclass(frozen=True)
class Match:
    """Every field that a dotted name may mean, and which of its parts names the field."""

    fields: tuple[Field, ...] = ()
    part: int = 0


@dataclass(frozen=True)
class Scope:
    """`merged` are the copies of join keys that USING or NATURAL hides from bare names and from `*`.

    `keys` are the copies that it keeps, which a bare name means even if a third table has that name.
    `precedence` says who wins when a bare name is both a column and one of the select list's `aliases`.
    """

    sources: tuple[Source, ...] = ()
    merged: frozenset[Field] = frozenset()
    keys: frozenset[Field] = frozenset()
    aliases: tuple[Field, ...] = ()
    precedence: Precedence = "columns"
    outer: "Scope | None" = None

    def star(self) -> Rows:
        rows = sum((source.rows for source in self.sources), Rows())
        return dataclasses.replace(rows, fields=tuple(f for f in rows.fields if f not in self.merged))

    def source(self, qualifier: Sequence[str]) -> Source | None:
        found = next((source for source in self.sources if source.answers_to(qualifier)), None)
        return found or (self.outer.source(qualifier) if self.outer else None)

    def is_local(self, match: Match) -> bool:
        """Whether a name is settled here, so that it cannot mean the whole row of a table of that name."""
        own = [field for source in self.sources for field in source.rows.fields]
        own += self.aliases if self.precedence == "aliases" else ()
        return any(field in own for field in match.fields)

    def lookup(self, parts: Sequence[str], naming: Naming = TODAY) -> Match:
        """Resolve a dotted name in lower case. Parts after the field's own are members of a struct."""
        for part in range(min(len(parts) - 1, 3), 0, -1):
            named = [source for source in self.sources if source.answers_to(parts[:part])]
            if fields := _among(named, parts[part], naming, frozenset()):
                return Match(fields, part)
            if any(source.rows.partial for source in named):
                return Match((UNKNOWN,), part)

        columns = _among(self.sources, parts[0], naming, self.merged - naming.revealed)
        columns = tuple(f for f in columns if f in self.keys and f not in naming.revealed) or columns
        aliases = self._aliases(parts, naming)
        if aliases and self.precedence == "aliases":
            return Match(aliases)
        if columns:
            return Match(columns + aliases if self.precedence == "either" else columns)

        unknown = (UNKNOWN,) if any(source.rows.partial for source in self.sources) else ()
        outer = self.outer.lookup(parts, naming) if self.outer else Match()
        return outer if outer.part else Match(aliases + unknown + outer.fields)

    def _aliases(self, parts: Sequence[str], naming: Naming) -> tuple[Field, ...]:
        named = [alias for alias in self.aliases if naming.of(alias).lower() == parts[0]]
        if self.precedence == "aliases":
            return tuple(named)
        # `select a` competes with no column until a patch turns it into `z as a`.
        return tuple(a for a in named if a.echoes is None or naming.of(a.echoes).lower() != parts[0])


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
    sources: Iterable[Source], name: str, naming: Naming, hidden: frozenset[Field]
) -> tuple[Field, ...]:
    firsts = (naming.first(name, source.rows.fields) for source in sources)
    return tuple(field for field in firsts if field is not None and field not in hidden)
