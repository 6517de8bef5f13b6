"""The parts of a migration that the translation leaves out or approximates, and what each may touch."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from contract_court.blind_spots import BlindSpot
from contract_court.sql.relations import Relation


@dataclass
class Reach:
    """Whole tables, single columns and functions. Names of columns and functions are in lower case.

    What is renamed later stays here under both names.
    """

    tables: set[Relation] = field(default_factory=set)
    columns: set[tuple[Relation, str]] = field(default_factory=set)
    functions: set[str] = field(default_factory=set)
    everything: bool = False

    def __bool__(self) -> bool:
        return bool(self.tables or self.columns or self.functions or self.everything)

    @property
    def relations(self) -> set[Relation]:
        return self.tables | {relation for relation, _ in self.columns}

    def add(self, relation: Relation, columns: Iterable[str] = ()) -> "Reach":
        """Add these columns, or with none the whole table."""
        named = {(relation, name.lower()) for name in columns}
        self.columns |= named
        if not named:
            self.tables.add(relation)
        return self

    def update(self, other: "Reach") -> None:
        self.tables |= other.tables
        self.columns |= other.columns
        self.functions |= other.functions
        self.everything |= other.everything

    def holds(self, relation: Relation, column: str) -> bool:
        return relation in self.tables or (relation, column.lower()) in self.columns

    def copy_table(self, old: Relation, new: Relation) -> None:
        """Whatever is reached of `old` is reached of `new` too."""
        if old in self.tables:
            self.tables.add(new)
        self.columns |= {(new, name) for relation, name in self.columns if relation == old}

    def copy_column(self, relation: Relation, old: str, new: str) -> None:
        if (relation, old.lower()) in self.columns:
            self.columns.add((relation, new.lower()))

    def is_named_in(self, words: Collection[str]) -> bool:
        """Whether SQL that has these lower-case words could read any of the tables or columns."""
        every_column = any(word in words for word in ("*", "clone", "natural"))
        return any(relation.key[2] in words for relation in self.tables) or any(
            relation.key[2] in words and (every_column or name in words) for relation, name in self.columns
        )


@dataclass
class Gap:
    """A blind spot whose reach is still growing.

    Attributes:
        alters_rows: The sandbox may hold the wrong values there, so what is computed from them is unknown.
        alters_schema: It may have made tables or columns that later statements name.
    """

    blind_spot: BlindSpot
    reach: Reach
    alters_rows: bool = True
    alters_schema: bool = False
