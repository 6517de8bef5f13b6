"""dbt's statements on a stored table, each as a query for the table that it would leave.

Tables in a sandbox never change, and a query runs on every engine. The SQL is in the models' dialect,
because the user's keys and predicates are.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from contract_court.engines.protocol import AssigningSandbox, Failure
from contract_court.simulation.query_runner import QueryRunner
from contract_court.simulation.retypes import crosses_families
from contract_court.sql.dialects import traits
from contract_court.sql.relations import Relation, Table, quote

# dbt's own aliases, which users' predicates name.
STORED, BATCH = "DBT_INTERNAL_DEST", "DBT_INTERNAL_SOURCE"


@dataclass(frozen=True)
class UnsettledStep(Failure):
    """A step whose result can't be told here. `message` says why, and `remedy` what to do."""

    remedy: str


class StepFailedError(Exception):
    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


def refused(message: str) -> StepFailedError:
    """For a step on which dbt would fail."""
    return StepFailedError(Failure("error", message))


def unsettled(reason: str, remedy: str) -> StepFailedError:
    return StepFailedError(UnsettledStep("unsupported", reason, remedy))


def checked(result: Table | Failure) -> Table:
    if isinstance(result, Failure):
        raise StepFailedError(result)
    return result


def names(table: Table) -> list[str]:
    return [column.name for column in table.columns]


def lacking(table: Table, other: Table) -> list[str]:
    """The table's columns that the other doesn't have."""
    return [name for name in names(table) if not other.column(name)]


def retyped(table: Table, other: Table) -> list[str]:
    return [c.name for c in table.columns if (theirs := other.column(c.name)) and theirs.type != c.type]


def timestamp(moment: datetime) -> str:
    return f"cast('{moment:%Y-%m-%d %H:%M:%S}' as timestamp)"


@dataclass(frozen=True)
class Statements:
    """`relation` is the model's own. The stored table goes by that name, as it does for dbt.

    `rebuilt` is the model's table as a full build on today's source gives it.
    """

    runner: QueryRunner
    relation: Relation
    rebuilt: Table | None = None

    @property
    def stored(self) -> str:
        return self.relation.sql(self._mark)

    @property
    def batch(self) -> str:
        return self._batch.sql(self._mark)

    @property
    def _batch(self) -> Relation:
        return Relation(self.relation.database, self.relation.schema, f"{self.relation.name}__dbt_tmp")

    @property
    def _mark(self) -> str:
        return traits(self.runner.dialect).name_quote

    def name(self, column: str, alias: str = "") -> str:
        return f"{alias}.{quote(column, self._mark)}" if alias else quote(column, self._mark)

    def listed(self, columns: Iterable[str], alias: str = "") -> str:
        return ", ".join(self.name(column, alias) for column in columns)

    def selected(self, expressions: Mapping[str, str]) -> str:
        return ", ".join(f"{value} as {self.name(column)}" for column, value in expressions.items())

    def query(self, sql: str, stored: Table, batch: Table | None = None) -> Table:
        return checked(
            self.runner.build(sql, {self.relation: stored} | ({self._batch: batch} if batch else {}))
        )

    def keep_columns(self, stored: Table, columns: Sequence[str]) -> Table:
        if list(columns) == names(stored):
            return stored
        return self.query(f"select {self.listed(columns)} from {self.stored}", stored)

    def add_columns(self, table: Table, other: Table) -> Table:
        """The table with the other's further columns, in their types, all NULL."""
        new = lacking(other, table)
        if not new:
            return table
        return self.query(
            f"select {self.listed(names(table), STORED)}, {self.listed(new, BATCH)} "
            f"from {self.stored} as {STORED} "
            f"left join (select * from {self.batch} where 1 = 0) as {BATCH} on 1 = 1",
            table,
            other,
        )

    @property
    def _has_warehouse_types(self) -> bool:
        """Whether the sandbox types and converts values just as the warehouse does."""
        sandbox = self.runner.sandbox
        exact = sandbox.dialect == "duckdb" or isinstance(sandbox, AssigningSandbox)
        return exact and sandbox.dialect == self.runner.dialect

    def type_changes(self, stored: Table, batch: Table) -> dict[str, tuple[str, str]]:
        """The stored and the new type of each column that differs in the warehouse too.

        A translated model may give another type than the stored one even today, which is no change.
        """
        today = self.rebuilt if self.rebuilt and not self._has_warehouse_types else None
        return {
            old.name: (old.type, new.type)
            for old in stored.columns
            if (new := batch.column(old.name))
            and new.type != old.type
            and not (today and (usual := today.column(old.name)) and usual.type == new.type)
        }

    def finer_type_changes(self, stored: Table, batch: Table) -> list[str]:
        """The columns that differ only in the engine's own types, such as `json` and `jsonb`.

        Two sizes of VARCHAR don't count, as dbt lengthens the stored column where it must.
        """
        if not isinstance(self.runner.sandbox, AssigningSandbox):
            return []
        old, new = (self.query(f"select * from {self.stored} where 1 = 0", each) for each in (stored, batch))
        diff = self.runner.compare(old, new)
        if isinstance(diff, Failure):
            raise StepFailedError(diff)
        return [
            each.name
            for each in diff.retyped
            if not all(type_.startswith("VARCHAR(") for type_ in (each.before, each.after))
        ]

    def require_known_conversions(self, stored: Table, batch: Table) -> None:
        """Each warehouse has its own rules for a value that goes into a column of another type family."""
        for name, (old, new) in () if self._has_warehouse_types else self.type_changes(stored, batch).items():
            if crosses_families(old, new):
                raise self.unsettled_retype(name, old, new)

    def unsettled_retype(self, column: str, old: str, new: str) -> StepFailedError:
        dialect = self.runner.dialect
        return unsettled(
            f"Its stored {column} is {old} and its new rows have {new}, which {dialect} may refuse.",
            f"Cast {column} to its old type in the model, or try the run on a {dialect} copy.",
        )

    def fitted(self, rows: Table, stored: Table) -> Table:
        """The rows in the stored table's types. dbt first lengthens text columns that are too short."""
        try:
            return self.assign(rows, stored)
        except StepFailedError:
            texts = {c.name for c in stored.columns if c.type == "VARCHAR"} - {*retyped(stored, rows)}
            if not texts:
                raise
        others = [name for name in names(stored) if name not in texts]
        return self.assign(rows, self.keep_columns(stored, others)) if others else rows

    def require_room_for(self, stored: Table, rows: Table) -> None:
        """For a run that has no new rows: the next to come will be like `rows`, and must fit."""
        try:
            self.fitted(rows, stored)
        except StepFailedError as error:
            raise unsettled(
                f"It has no new rows today, and rows like today's no longer fit its stored table: "
                f"{error.failure.message.rstrip('.')}.",
                "Keep the old type in the model, or convert its stored table.",
            ) from error

    def assign(self, table: Table, types_of: Table) -> Table:
        """The table's values as an INSERT into the other's columns would convert them."""
        sandbox = self.runner.sandbox
        if isinstance(sandbox, AssigningSandbox):
            return checked(sandbox.assign(table, types_of))
        types = {name: column.type for name in retyped(table, types_of) if (column := types_of.column(name))}
        if not types:
            return table
        listed = ", ".join(
            f"CAST({quote(name)} AS {types[name]}) AS {quote(name)}" if name in types else quote(name)
            for name in names(table)
        )
        return checked(self.runner.derive(lambda name: f"SELECT {listed} FROM {name}", table))

    def insert(self, stored: Table, rows: Table) -> Table:
        """Columns that the rows lack are NULL, and those that the stored table lacks are left out."""
        rows = self.add_columns(self.fitted(rows, stored), stored)
        theirs = [column.name for name in names(stored) if (column := rows.column(name))]
        return self.query(
            f"select {self.listed(names(stored))} from {self.stored} "
            f"union all select {self.listed(theirs)} from {self.batch}",
            stored,
            rows,
        )

    def delete(self, stored: Table, condition: str, batch: Table | None = None) -> Table:
        """A row for which the condition is NULL stays, as it does under DELETE."""
        keep = f"case when {condition} then 1 else 0 end = 0"
        return self.query(f"select * from {self.stored} as {STORED} where {keep}", stored, batch)
