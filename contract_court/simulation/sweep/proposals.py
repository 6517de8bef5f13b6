"""The changes that a sweep tries on a column."""

from collections.abc import Iterator
from dataclasses import dataclass

from contract_court.engines.pairing import digits, is_numeric
from contract_court.engines.protocol import Statement
from contract_court.migrations.change import Script, Successor
from contract_court.simulation.results import SkippedTrial
from contract_court.sql.relations import Column, Relation, Table, quote

KINDS = ("rename", "drop", "retype", "rescale")


@dataclass(frozen=True)
class Proposal:
    """`action` is how a migration says it, and `selected` what a query puts in the column's place."""

    relation: Relation
    column: str
    kind: str
    action: str
    selected: str | None
    successor: Successor | None = None

    @property
    def key(self) -> tuple[str, str, str]:
        return str(self.relation), self.column, self.kind

    @property
    def sql(self) -> str:
        return f"ALTER TABLE {Relation('', self.relation.schema, self.relation.name).sql()} {self.action}"

    @property
    def script(self) -> Script:
        successors = (self.successor,) if self.successor else ()
        return Script(
            (Statement(self.sql, "sweep", 1),),
            writes=frozenset({self.relation}),
            successors=successors,
            value_writes=frozenset({(self.relation, self.column)} if self.kind == "rescale" else ()),
        )

    def select_list(self, table: Table) -> str:
        listed = (self.selected if c.name == self.column else quote(c.name) for c in table.columns)
        return ", ".join(filter(None, listed))


def proposals_for(relation: Relation, table: Table) -> Iterator[Proposal | SkippedTrial]:
    for column in table.columns:
        old, name = column.name, quote(column.name)
        fresh = f"{old}_renamed"
        while table.column(fresh):
            fresh += "_"
        new, other = quote(fresh), _other_type(column)
        hint = Successor(relation, old, fresh)
        yield Proposal(relation, old, "rename", f"RENAME COLUMN {name} TO {new}", f"{name} AS {new}", hint)
        if len(table.columns) > 1:
            yield Proposal(relation, old, "drop", f"DROP COLUMN {name}", None)
        else:
            yield SkippedTrial(str(relation), old, "drop", "It is the table's only column.")
        yield Proposal(
            relation, old, "retype", f"ALTER COLUMN {name} TYPE {other}", f"CAST({name} AS {other}) AS {name}"
        )
        if is_numeric(column.type):
            scaled = f"CAST({name} AS DOUBLE) / 100"
            action = f"ALTER COLUMN {name} TYPE DOUBLE USING {scaled}"
            hint = Successor(relation, old, old, scaled)
            yield Proposal(relation, old, "rescale", action, f"{scaled} AS {name}", hint)
        else:
            kind = column.type.partition("(")[0] if not column.type.endswith("]") else "list"
            yield SkippedTrial(str(relation), old, "rescale", f"A {kind} column is not a number.")


def _other_type(column: Column) -> str:
    """The retype that people make and regret: fractions rounded, times cut to days, codes made numbers."""
    exact = digits(column.type)
    if column.type == "VARCHAR" or (is_numeric(column.type) and not (exact and exact[1] == 0)):
        return "BIGINT"
    return "DATE" if column.type.startswith("TIMESTAMP") and not column.type.endswith("]") else "VARCHAR"
