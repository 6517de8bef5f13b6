"""The changes that a sweep tries on a column."""

from collections.abc import Iterator
from dataclasses import dataclass

from contract_court.engines.pairing import digits, is_numeric
from contract_court.engines.protocol import Statement
from contract_court.engines.relations import Column, Relation, Table, quote
from contract_court.migrations.change import Script, Successor
from contract_court.simulation.results import SkippedTrial

KINDS = ("rename", "drop", "retype", "rescale")


@dataclass(frozen=True)
class Proposal:
    relation: Relation
    column: str
    kind: str
    action: str
    successor: Successor | None = None

    @property
    def sql(self) -> str:
        """As a migration would say it."""
        return f"ALTER TABLE {Relation('', self.relation.schema, self.relation.name).sql()} {self.action}"

    @property
    def script(self) -> Script:
        statement = Statement(f"ALTER TABLE {self.relation.sql()} {self.action}", "sweep", 1)
        successors = (self.successor,) if self.successor else ()
        return Script((statement,), writes=frozenset({self.relation}), successors=successors)


def proposals_for(relation: Relation, table: Table) -> Iterator[Proposal | SkippedTrial]:
    for column in table.columns:
        name = quote(column.name)
        fresh = f"{column.name}_renamed"
        while table.column(fresh):
            fresh += "_"
        rename = Successor(relation, column.name, fresh)
        yield Proposal(relation, column.name, "rename", f"RENAME COLUMN {name} TO {quote(fresh)}", rename)
        yield Proposal(relation, column.name, "drop", f"DROP COLUMN {name}")
        yield Proposal(relation, column.name, "retype", f"ALTER COLUMN {name} TYPE {_other_type(column)}")
        if is_numeric(column.type):
            yield Proposal(
                relation, column.name, "rescale", f"ALTER COLUMN {name} TYPE DOUBLE USING {name} / 100"
            )
        else:
            kind = column.type.partition("(")[0] if not column.type.endswith("]") else "list"
            yield SkippedTrial(str(relation), column.name, "rescale", f"A {kind} column is not a number.")


def _other_type(column: Column) -> str:
    """The retype that people make and regret: fractions rounded, times cut to days, codes made numbers."""
    exact = digits(column.type)
    if column.type == "VARCHAR" or (is_numeric(column.type) and not (exact and exact[1] == 0)):
        return "BIGINT"
    return "DATE" if column.type.startswith("TIMESTAMP") and not column.type.endswith("]") else "VARCHAR"
