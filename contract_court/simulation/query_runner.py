"""A sandbox that does each piece of work once, and several at a time."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from copy import copy
from graphlib import TopologicalSorter
from typing import TypeVar

from contract_court.engines.differences import TableDiff
from contract_court.engines.protocol import Failure, Sandbox
from contract_court.project.graph import Build, Model
from contract_court.sql.relations import Relation, Table, quote

Progress = Callable[[str], None]
Item = TypeVar("Item")
Result = TypeVar("Result")


def silence(message: str) -> None:
    """The progress of a caller that wants none."""


class QueryRunner:
    """`dialect` is that of the models. With `brief`, diffs say what differs but not by how much."""

    def __init__(self, sandbox: Sandbox, dialect: str, brief: bool = False) -> None:
        self.sandbox = sandbox
        self.dialect = dialect
        self._brief = brief
        self._built: dict[object, Table | Failure] = {}
        self._compared: dict[object, TableDiff | Failure] = {}
        self._alone = sandbox.workers == 1
        self._pool = ThreadPoolExecutor(sandbox.workers)

    def build(
        self, sql: str, inputs: Mapping[Relation, Table], dialect: str | None = None
    ) -> Table | Failure:
        key = (sql, dialect, frozenset((relation, table.handle) for relation, table in inputs.items()))
        if key not in self._built:
            self._built[key] = self.sandbox.build(sql, inputs, dialect)
        return self._built[key]

    def build_model(self, model: Model, inputs: Mapping[Relation, Table]) -> Table | Failure:
        """Build the model as it is written, in the way that `model.build` names."""
        return self.build(model.sql, inputs)

    def recipe(self, model: Model) -> str | None:
        """All that the model's table depends on besides its inputs; None if that can't be told."""
        return None if model.build is Build.DBT else "\n".join((model.sql, *model.stored_bodies))

    def derive(self, select: Callable[..., str], *tables: Table) -> Table | Failure:
        """Run a query of our own, in DuckDB's spelling. `select` gets a name for each table."""
        names = [
            Relation("", "contract_court", table.handle.rpartition(".")[2].strip('`"')) for table in tables
        ]
        return self.build(
            select(*(name.sql() for name in names)), dict(zip(names, tables, strict=True)), "duckdb"
        )

    def renamed(self, table: Table, renames: Mapping[str, str]) -> Table | Failure:
        """The same rows, with each column that `renames` lists under its other name."""
        if not renames:
            return table
        other = {name.lower(): new for name, new in renames.items()}
        listed = ", ".join(
            f"{quote(c.name)} AS {quote(other.get(c.name.lower(), c.name))}" for c in table.columns
        )
        return self.derive(lambda name: f"SELECT {listed} FROM {name}", table)

    def compare(
        self, before: Table, after: Table, renames: Mapping[str, str] | None = None, brief: bool = False
    ) -> TableDiff | Failure:
        """A `brief` diff may only name the columns that differ, without totals, factors or rows."""
        key = (before.handle, after.handle, frozenset((renames or {}).items()))
        if key not in self._compared:
            if brief:
                return self.sandbox.compare(before, after, renames, brief)
            self._compared[key] = self.sandbox.compare(before, after, renames, self._brief)
        return self._compared[key]

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """The results in order, as they come."""
        return self._pool.map(work, items)

    def in_order(self, models: Sequence[Model], work: Callable[[Model], None]) -> None:
        """Work on each model once those that it reads are done."""
        if self._alone:
            for model in models:
                work(model)
            return
        by_relation = {model.relation: model for model in models}
        order = TopologicalSorter(
            {m.relation: [r for r in m.inputs if r in by_relation and r != m.relation] for m in models}
        )
        order.prepare()
        running: dict[Future[None], Relation] = {}
        while order.is_active():
            running.update(
                {self._pool.submit(work, by_relation[ready]): ready for ready in order.get_ready()}
            )
            for finished in wait(running, return_when=FIRST_COMPLETED).done:
                finished.result()
                order.done(running.pop(finished))

    @contextmanager
    def aside(self) -> Iterator["QueryRunner"]:
        """A runner for one thread's passing work. What is built there is dropped afterwards."""
        trial_runner = copy(self)
        trial_runner._built, trial_runner._compared, trial_runner._alone = {}, {}, True
        try:
            yield trial_runner
        finally:
            self.sandbox.drop([table for table in trial_runner._built.values() if isinstance(table, Table)])

    def close(self) -> None:
        # Closing the sandbox interrupts what is running, so don't wait for that first.
        self._pool.shutdown(wait=False, cancel_futures=True)
        self.sandbox.close()
        self._pool.shutdown()
