"""Names and handles that every layer shares."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True, eq=False)
class Relation:
    """A table's name as SQL knows it. It keeps its spelling and compares without regard to case.

    `database` is empty where the warehouse has only two-part names.
    """

    database: str
    schema: str
    name: str

    @property
    def parts(self) -> tuple[str, ...]:
        return tuple(part for part in (self.database, self.schema, self.name) if part)

    @cached_property
    def key(self) -> tuple[str, str, str]:
        return self.database.lower(), self.schema.lower(), self.name.lower()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Relation) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __str__(self) -> str:
        """The name in results and contracts. It has no database, which differs between environments."""
        return f"{self.schema}.{self.name}" if self.schema else self.name

    def sql(self, mark: str = '"') -> str:
        return ".".join(quote(part, mark) for part in self.parts)


def quote(name: str, mark: str = '"') -> str:
    """The one place where a name becomes SQL."""
    return f"{mark}{name.replace(mark, mark * 2)}{mark}"


def literal(text: object) -> str:
    """A string constant, for the places where DuckDB takes no bound parameter."""
    return quote(str(text), "'")


def matching(parts: Iterable[str], relations: Iterable[Relation]) -> list[Relation]:
    """The relations that a name of one, two or three parts could mean."""
    wanted = tuple(part.lower() for part in parts if part)
    return [relation for relation in relations if relation.key[-len(wanted) :] == wanted]


@dataclass(frozen=True)
class Column:
    """`type` is spelt as DuckDB spells it, whatever the engine, so that contracts are portable."""

    name: str
    type: str
    collation: str = ""

    @property
    def declared_type(self) -> str:
        return f"{self.type} COLLATE {self.collation}" if self.collation else self.type


def split_collation(declared_type: str) -> tuple[str, str]:
    """The type and the collation that make up a column's `declared_type`."""
    type_, _, collation = declared_type.partition(" COLLATE ")
    return type_, collation


@dataclass(frozen=True)
class Table:
    """Rows that a sandbox holds. They never change; only that sandbox can read `handle`."""

    handle: str
    columns: tuple[Column, ...]
    rows: int

    def column(self, name: str) -> Column | None:
        return next((column for column in self.columns if column.name.lower() == name.lower()), None)
