"""Constraints that a script adds, each as a query for the rows that would make production refuse it."""

from dataclasses import dataclass

from contract_court.migrations.translation.tracked import Formula, TrackedColumn, TrackedTable
from contract_court.sql.relations import quote

_REMEDY = "Production would refuse this statement. Mend those rows earlier in the migration."


@dataclass(frozen=True)
class AddedCheck:
    name: str
    condition: Formula
    description: str = ""

    @property
    def columns(self) -> tuple[TrackedColumn, ...]:
        return tuple(self.condition.columns.values())

    def violations(self, table: TrackedTable) -> tuple[str, str]:
        condition = self.condition.sql()
        return (
            f"SELECT 1 FROM {table.relation.sql()} WHERE NOT ({condition})",
            f"Rows of {table.relation} break {self.description or f'CHECK ({condition})'}. {_REMEDY}",
        )


@dataclass(frozen=True)
class AddedUniqueKey:
    name: str
    keys: tuple[Formula, ...]
    where: Formula | None = None
    primary: bool = False
    nulls_distinct: bool = True

    @property
    def columns(self) -> tuple[TrackedColumn, ...]:
        formulas = (*self.keys, self.where) if self.where else self.keys
        return tuple(column for formula in formulas for column in formula.columns.values())

    def violations(self, table: TrackedTable) -> tuple[str, str]:
        keys = [key.sql() for key in self.keys]
        filters = [f"({key}) IS NOT NULL" for key in keys if self.nulls_distinct]
        filters += [f"({self.where.sql()})"] if self.where else []
        return (
            f"SELECT 1 FROM {table.relation.sql()} WHERE {' AND '.join(filters) or 'TRUE'} "
            f"GROUP BY {', '.join(keys)} HAVING count(*) > 1",
            f"{table.relation} has duplicates in the unique key ({', '.join(keys)}). {_REMEDY}",
        )


@dataclass(frozen=True)
class AddedForeignKey:
    """A foreign key. `on_delete` is CASCADE, SET NULL or empty."""

    name: str
    columns: tuple[TrackedColumn, ...]
    parent: TrackedTable
    parent_columns: tuple[TrackedColumn, ...]
    on_delete: str = ""
    follows_updates: bool = False

    def orphans(self) -> str:
        """A condition that holds for the rows, known as `child`, that have no parent."""
        own = [f"child.{quote(column.name)}" for column in self.columns]
        pairs = zip(own, self.parent_columns, strict=True)
        match = " AND ".join(f"parent.{quote(theirs.name)} = {ours}" for ours, theirs in pairs)
        present = " AND ".join(f"{column} IS NOT NULL" for column in own)
        return (
            f"{present} AND NOT EXISTS (SELECT 1 FROM {self.parent.relation.sql()} AS parent WHERE {match})"
        )

    def violations(self, table: TrackedTable) -> tuple[str, str]:
        names = ", ".join(column.name for column in self.columns)
        return (
            f"SELECT 1 FROM {table.relation.sql()} AS child WHERE {self.orphans()}",
            f"{table.relation} has values of ({names}) that {self.parent.relation} lacks. {_REMEDY}",
        )
