"""How a relation in a pass differs from the baseline, and whether that can reach a reader."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from contract_court.blind_spots import BlindSpot
from contract_court.engines.differences import TableDiff
from contract_court.simulation.results import Outcome
from contract_court.sql.relations import Relation, Table

if TYPE_CHECKING:
    from contract_court.lineage.reads import Reads

Causes = frozenset[str]


@dataclass(frozen=True)
class Delta:
    """Each part maps lower-case column names to their causes. Columns in no part are as they were.

    `shape` holds names that came, went or changed hands. `rows` reach every reader, and `order` those
    that take columns by position.
    """

    values: Mapping[str, Causes] = field(default_factory=dict)
    types: Mapping[str, Causes] = field(default_factory=dict)
    shape: Mapping[str, Causes] = field(default_factory=dict)
    rows: Causes = frozenset()
    order: Causes = frozenset()

    @property
    def causes(self) -> Causes:
        return self.schema_causes.union(self.rows, *self.values.values())

    @property
    def schema_causes(self) -> Causes:
        return self.order.union(*self.types.values(), *self.shape.values())

    def __bool__(self) -> bool:
        return bool(self.causes)

    def causes_named(self, words: Collection[str]) -> Causes:
        """The causes of the columns that have one of these lower-case names."""
        parts = (self.values, self.types, self.shape)
        return Causes().union(*(why for part in parts for name, why in part.items() if name in words))

    def reaching(self, relation: Relation, reads: "Reads") -> Causes:
        read = reads.columns.get(relation, frozenset())
        by_shape = relation in reads.shape_sensitive
        found = [
            causes for part in (self.values, self.types) for name, causes in part.items() if name in read
        ]
        found += [
            causes for name, causes in self.shape.items() if by_shape or name in read or name in reads.names
        ]
        return self.rows.union(*found, self.order if by_shape else ())


def delta_of(diff: TableDiff, before: Table, after: Table, blame: Callable[[str | None], Causes]) -> Delta:
    """`blame` gives the causes for a column's name, or for the table as a whole."""
    old, new = ([column.name.lower() for column in table.columns] for table in (before, after))
    reordered = [name for name in old if name in new] != [name for name in new if name in old]
    # Names are found whatever their case, but to_json and UNPIVOT turn them into values.
    recased = [c.name for c in before.columns if (now := after.column(c.name)) and now.name != c.name]
    return Delta(
        values={name.lower(): blame(name) for name in (*(c.name for c in diff.columns), *diff.noisy)},
        types={name.lower(): blame(name) for name in (*(retype.name for retype in diff.retyped), *recased)},
        shape={name.lower(): blame(name) for name in (*diff.missing, *diff.added)},
        rows=blame(None) if diff.rows_before != diff.rows_after else frozenset(),
        order=blame(None) if reordered else frozenset(),
    )


@dataclass(frozen=True)
class BlindReach:
    """A blind spot, and the columns or rows of one relation that lie behind it.

    `reach.values` hides every reader of those columns, and `reach.types` only one that computes with them.
    `root` names the model where it began, if it began in one.
    """

    blind_spot: BlindSpot
    reach: Delta
    root: str | None = None


@dataclass(frozen=True)
class TableState:
    """A relation in a pass. Without a table, `fault` says what became of the model that builds it."""

    table: Table | None
    delta: Delta = Delta()
    renames: Mapping[str, str] = field(default_factory=dict)
    fault: Outcome | None = None
    blind: tuple[BlindReach, ...] = ()

    @property
    def old_names(self) -> dict[str, str]:
        """The renames, from new to old."""
        return {new: old for old, new in self.renames.items()}

    def behind(self, *blind: BlindReach) -> "TableState":
        return replace(self, blind=(*self.blind, *(each for each in blind if each.reach)))
