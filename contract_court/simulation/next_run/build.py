"""The next run twice, on today's source and on the migrated one, and how the reports then differ."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Protocol, runtime_checkable

from contract_court.simulation.baseline import BaselineTables, build_baseline
from contract_court.simulation.next_run.dependent_views import broken_by_views
from contract_court.simulation.next_run.stored_tables import StoredTables
from contract_court.simulation.passes import Pass, run_pass
from contract_court.simulation.query_runner import QueryRunner
from contract_court.simulation.results import Status
from contract_court.simulation.selection import Selection
from contract_court.sql.relations import Relation, Table


@runtime_checkable
class _SharesTypes(Protocol):
    def beside(self, table: Table, others: Collection[Table]) -> Table: ...


@dataclass(frozen=True)
class NextBaseline:
    """The models after dbt's next run on today's source.

    `built` are the models that had no stored table, and start from a full build.
    """

    tables: BaselineTables
    stored: StoredTables
    built: frozenset[Relation] = frozenset()


def next_baseline(
    runner: QueryRunner,
    selection: Selection,
    rebuilt: BaselineTables,
    stored: Mapping[Relation, Table],
    now: datetime,
) -> NextBaseline:
    """`rebuilt` is the baseline of a full rebuild, and `stored` holds the tables that the warehouse has."""
    stepping = selection.stored
    # What `dbt build --empty` leaves in a CI database is no history.
    stored = {
        r: t for r, t in stored.items() if t.rows or not (r in rebuilt.tables and rebuilt.tables[r].rows)
    }
    built = {r: rebuilt.tables[r] for r in stepping - stored.keys() if r in rebuilt.tables}
    tables = StoredTables({**built, **{r: stored[r] for r in stepping & stored.keys()}}, now, rebuilt.tables)
    return NextBaseline(after_steps(runner, selection, rebuilt, tables), tables, frozenset(built))


def after_steps(
    runner: QueryRunner, selection: Selection, rebuilt: BaselineTables, stored: StoredTables
) -> BaselineTables:
    """The baseline with each stored table stepped, and all that is built on one built again."""
    stepped = {model.relation for model in selection.baseline if stored.steps(model)}
    stepped.update(model.relation for model in selection.deployed.downstream(stepped))
    if not stepped:
        return rebuilt
    again = replace(selection, baseline=tuple(m for m in selection.baseline if m.relation in stepped))
    return build_baseline(runner, again, {}, stored=stored, start=rebuilt)


def next_pass(baseline: NextBaseline, broken: Pass) -> Pass:
    """With nothing stored behind the change, the next run builds what the broken pass did."""
    if not baseline.stored.tables:
        return broken
    stored = _as_migrated(baseline.stored, broken)
    done = run_pass(broken.runner, broken.selection, baseline.tables, broken.migrated, False, stored)
    for name, outcome in broken_by_views(done, broken).items():
        if name in done.outcomes and done.outcomes[name].status is not Status.BROKEN:
            done.outcomes[name] = outcome
    return done


def _as_migrated(stored: StoredTables, broken: Pass) -> StoredTables:
    """A stored column has the source's own enum, so a migration of that type alters it too."""
    sandbox = broken.runner.sandbox
    if not isinstance(sandbox, _SharesTypes):
        return stored
    migrated = [state.table for state in broken.migrated.states.values() if state.table]
    return replace(stored, tables={r: sandbox.beside(table, migrated) for r, table in stored.tables.items()})
