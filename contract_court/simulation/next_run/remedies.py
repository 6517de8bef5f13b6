"""What makes stored history right again: a full refresh, or a statement that converts the stored rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from contract_court.project.graph import Model
from contract_court.project.steps import IncrementalStep
from contract_court.simulation.baseline import BaselineTables
from contract_court.simulation.next_run.build import NextBaseline, after_steps
from contract_court.simulation.next_run.conversion import conversion_of
from contract_court.simulation.next_run.stored_tables import StoredTables
from contract_court.simulation.passes import Pass, run_pass
from contract_court.simulation.results import Conversion, FullRefresh, LostRows, Outcome, Status
from contract_court.sql.relations import Table, quote

_SAMPLE_ROWS = 3


def unrestored(models: Sequence[Model], outcomes: Mapping[str, Outcome]) -> list[str]:
    """The models that fail to build, and the reports that lack the baseline's rows."""
    return [
        model.name
        for model in models
        if (status := outcomes[model.name].status) is Status.BROKEN
        or (model.is_report and status is not Status.UNCHANGED)
    ]


@dataclass(frozen=True)
class HistoryRemedies:
    """`broken` is the full rebuild on the migrated source, with the models as they stand."""

    baseline: NextBaseline
    broken: Pass

    def full_refresh(self) -> FullRefresh | None:
        """As few incremental models as restore the reports. A snapshot's history can't be built again."""
        chosen = [model for model in self._stepping() if model.refreshable]
        if not chosen or not self._refresh_restores(chosen):
            return None
        for candidate in reversed(list(chosen)):
            fewer = [model for model in chosen if model is not candidate]
            if fewer and self._refresh_restores(fewer):
                chosen = fewer
        lost = (rows for model in chosen for rows in self._lost_rows(model))
        return FullRefresh(tuple(model.name for model in chosen), tuple(lost))

    def conversion(self) -> Conversion | None:
        found = {model.relation: each for model in self._stepping() if (each := self._converted(model))}
        tables = {**self.baseline.stored.tables, **{relation: each[1] for relation, each in found.items()}}
        if not found or not self._run(self.baseline.tables, replace(self.baseline.stored, tables=tables)):
            return None
        names = tuple(model.name for model in self._stepping() if model.relation in found)
        return Conversion(names, "".join(f"{each};\n" for sql, _ in found.values() for each in sql))

    def _stepping(self) -> list[Model]:
        return [model for model in self.broken.selection.reached if self.baseline.stored.steps(model)]

    def _converted(self, model: Model) -> tuple[list[str], Table] | None:
        return conversion_of(model, self.baseline.stored.tables[model.relation], self.broken)

    def _run(self, expected: BaselineTables, stored: StoredTables) -> Pass | None:
        """A next run on these stored tables, if it gives the expected reports."""
        selection = self.broken.selection
        # The stored tables are not those that the baseline stepped, so each model must take its step.
        forced = replace(selection, edited=selection.edited | {model.id for model in self._stepping()})
        done = run_pass(self.broken.runner, forced, expected, self.broken.migrated, False, stored)
        return None if unrestored(selection.reached, done.outcomes) else done

    def _refresh_restores(self, models: Sequence[Model]) -> bool:
        """The refresh must restore the reports, and so must the ordinary run after it.

        Today's side is refreshed too, which leaves out the rows that any refresh would lose.
        """
        runner, selection, stored = self.broken.runner, self.broken.selection, self.baseline.stored
        refreshing = stored.without(frozenset(model.relation for model in models))
        today = after_steps(runner, selection, self.broken.baseline, refreshing)
        done = self._run(today, refreshing)
        if done is None:
            return False
        old = {r: today.tables[r] for r in stored.tables if r in today.tables}
        new = {r: table for r in stored.tables if (table := done.state(r).table)}
        tomorrow = after_steps(runner, selection, self.broken.baseline, replace(stored, tables=old))
        return self._run(tomorrow, replace(stored, tables=new)) is not None

    def _lost_rows(self, model: Model) -> Iterator[LostRows]:
        """The stored rows that today's source no longer gives: by key, or else by all their values."""
        kept, rebuilt = self.baseline.tables.models.get(model.id), self.broken.baseline.models.get(model.id)
        if kept is None or rebuilt is None:
            return
        shared = [column.name for column in kept.columns if rebuilt.column(column.name)]
        step = model.step
        keys = step.keys if isinstance(step, IncrementalStep) and step.strategy != "insert_overwrite" else ()
        keyed = [name for name in shared if name.lower() in {key.strip('"`').lower() for key in keys}]
        columns = keyed if keys and len(keyed) == len(keys) else shared
        listed, runner = ", ".join(map(quote, columns)), self.broken.runner
        lost = runner.derive(
            lambda old, new: f"SELECT {listed} FROM {old} EXCEPT ALL SELECT {listed} FROM {new}",
            kept,
            rebuilt,
        )
        if not isinstance(lost, Table):
            yield LostRows(model.name, None)
        elif lost.rows:
            rows = runner.sandbox.fetch(lost, _SAMPLE_ROWS)
            samples = tuple(tuple(None if value is None else str(value) for value in row) for row in rows)
            yield LostRows(model.name, lost.rows, tuple(columns), samples)
