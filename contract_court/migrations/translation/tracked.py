"""Tables and columns as the statements so far have left them. They keep their identity through renames."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Protocol

from sqlglot import exp

from contract_court.errors import MigrationError
from contract_court.sql.relations import Relation

_LONGEST_DERIVATION = 200


@dataclass(frozen=True)
class Derivation:
    """Where a column's values come from: the source columns that feed it, and how, if that can be told."""

    inputs: frozenset[str] = frozenset()
    expression: exp.Expr | None = None


EMPTY = Derivation(expression=exp.Null())


@dataclass(frozen=True)
class Formula:
    """An expression over a table's columns that follows their renames. `columns` is keyed in lower case."""

    expression: exp.Expr
    columns: Mapping[str, "TrackedColumn"]

    def current(self) -> exp.Expr:
        def follow(node: exp.Expr) -> exp.Expr:
            column = self.columns.get(node.name.lower()) if isinstance(node, exp.Column) else None
            return column.reference() if column else node

        return self.expression.transform(follow)

    def sql(self) -> str:
        return self.current().sql("duckdb")


class AddedConstraint(Protocol):
    """A constraint that the script adds. It is checked by query: a real one would block later ALTERs."""

    @property
    def name(self) -> str: ...

    @property
    def columns(self) -> tuple["TrackedColumn", ...]: ...

    def violations(self, table: "TrackedTable") -> tuple[str, str]:
        """A query for the rows that break the constraint, and the message if it finds one."""


@dataclass(eq=False)
class TrackedColumn:
    """A column. `default`, `required`, `declared_type` and `collated` are None until the script sets them.

    Attributes:
        origin: The name that this very column has in the source. An added column has none.
        restated: Whether MySQL's MODIFY took away its default and its NOT NULL by not naming them.
        rewritten: Whether a statement could set its values.
        unfilled: Whether production gives it a default that the sandbox can't compute.
    """

    name: str
    type: exp.DataType
    origin: str | None = None
    derivation: Derivation = EMPTY
    type_name: str = ""
    type_constraint: AddedConstraint | None = None
    generated: Formula | None = None
    new_values: tuple[str, ...] = ()
    knows_old_values: bool = True
    default: str | None = None
    required: bool | None = None
    declared_type: exp.DataType | None = None
    collated: bool | None = None
    restated: bool = False
    rewritten: bool = False
    unfilled: bool = False

    def reference(self) -> exp.Column:
        return exp.column(self.name, quoted=True)


@dataclass(eq=False)
class TrackedTable:
    """`origin` is the source table that this is, and `copy_of` the one that its rows were copied from.

    A table is `opaque` when it came from a query whose columns could not all be worked out.
    `lifted_constraints` are dropped or not yet validated. The `unpaired` columns come from tools that write a
    rename as an addition and a drop.
    """

    relation: Relation
    columns: list[TrackedColumn]
    origin: Relation | None = None
    copy_of: Relation | None = None
    opaque: bool = False
    is_view: bool = False
    reordered: bool = False
    constraints: list[AddedConstraint] = field(default_factory=list)
    lifted_constraints: list[AddedConstraint] = field(default_factory=list)
    dropped_constraints: list[str] = field(default_factory=list)
    from_query: bool = False
    gains_or_loses_rows: bool = False
    unpaired_additions: list[TrackedColumn] = field(default_factory=list)
    unpaired_drops: list[TrackedColumn] = field(default_factory=list)

    @property
    def source(self) -> Relation | None:
        return self.origin or self.copy_of

    @property
    def kind(self) -> str:
        return "VIEW" if self.is_view else "TABLE"

    def find(self, name: str) -> TrackedColumn | None:
        return next((column for column in self.columns if column.name.lower() == name.lower()), None)

    def column(self, name: str) -> TrackedColumn:
        if found := self.find(name):
            return found
        if self.opaque:
            self.columns.append(TrackedColumn(name, exp.DataType.build("unknown"), derivation=Derivation()))
            return self.columns[-1]
        near = get_close_matches(name, [column.name for column in self.columns], n=1)
        hint = f"Did you mean {near[0]}? " if near else ""
        raise MigrationError(
            f"{self.relation} has no column {name}",
            remedy=f"{hint}If the migration has already been applied, set applied_through in court.yml.",
        )

    def formula(self, expression: exp.Expr) -> Formula:
        names = {node.name for node in expression.find_all(exp.Column)}
        return Formula(expression, {name.lower(): self.column(name) for name in sorted(names)})

    def derive(self, value: exp.Expr, alias: str = "") -> Derivation:
        """An expression over this table's row, restated over the source's row."""
        own_names = ("", (alias or self.relation.name).lower())

        def own(node: exp.Expr) -> TrackedColumn | None:
            is_own = isinstance(node, exp.Column) and node.table.lower() in own_names
            return self.find(node.name) if is_own else None

        read = [own(node) for node in value.find_all(exp.Column)]
        inputs = frozenset(name for column in read if column for name in column.derivation.inputs)
        if value.find(exp.Query) or not all(column and column.derivation.expression for column in read):
            return Derivation(inputs)

        def restate(node: exp.Expr) -> exp.Expr:
            column = own(node)
            earlier = column.derivation.expression if column else None
            return operand(earlier.copy(), node) if earlier else node

        expression = value.transform(restate)
        return Derivation(inputs, expression if size(expression) <= _LONGEST_DERIVATION else None)


def operand(value: exp.Expr, place: exp.Expr) -> exp.Expr:
    """`value`, in brackets if it needs them to stand where `place` does."""
    compound = isinstance(value, exp.Binary | exp.Predicate | exp.Not)
    return exp.Paren(this=value) if compound and place.parent else value


def size(expression: exp.Expr) -> int:
    return sum(1 for _ in expression.walk())
