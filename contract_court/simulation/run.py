"""One change in an open sandbox: what the stages of the pipeline work on."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar

from contract_court.settings.schema import Settings
from contract_court.simulation.applied_change import AppliedChange
from contract_court.simulation.baseline import BaselineTables, build_baseline
from contract_court.simulation.cache import Cache
from contract_court.simulation.next_run.build import NextBaseline, next_baseline, next_pass
from contract_court.simulation.passes import Pass, run_pass
from contract_court.simulation.query_runner import Progress, QueryRunner

Result = TypeVar("Result")


@dataclass(frozen=True)
class SimulationRun:
    """Tables live only as long as their sandbox, so the stages share them here and hand on plain values.

    Each is built when a stage first asks for it, which lets a stage run alone in a process of its own.
    """

    runner: QueryRunner
    applied: AppliedChange
    settings: Settings
    cache: Cache | None
    progress: Progress
    instant: datetime
    _built: dict[object, Any] = field(default_factory=dict, repr=False)

    def baseline_tables(self) -> BaselineTables:
        selection = self.applied.selection
        return self.once(
            "baseline",
            progress=f"Building the baseline: {len(selection.baseline)} models",
            build=lambda: build_baseline(self.runner, selection, self.applied.before, self.cache),
        )

    def pass_tables(self, patched: bool) -> Pass:
        """With no rename to follow, the patched pass is the broken pass."""
        selection, migrated, baseline = self.applied.selection, self.applied.migrated, self.baseline_tables()
        patched = patched and migrated.renames_anything
        name = "patched" if patched else "broken"
        return self.once(
            name,
            progress=f"Running the {name} pass: {len(selection.reached)} models in reach",
            build=lambda: run_pass(self.runner, selection, baseline, migrated, patched),
        )

    def next_run_tables(self) -> tuple[NextBaseline, Pass]:
        """dbt's next run on today's source, and on the migrated one."""
        applied, broken = self.applied, self.pass_tables(patched=False)

        def build() -> tuple[NextBaseline, Pass]:
            baseline = next_baseline(
                self.runner, applied.selection, broken.baseline, applied.stored, self.instant
            )
            return baseline, next_pass(baseline, broken)

        count = len(applied.selection.stored)
        return self.once(
            "stored tables", build, f"Running dbt's next run on {count} stored tables" if count else ""
        )

    def once(self, name: str, build: Callable[[], Result], progress: str = "") -> Result:
        """What `build` gives. It is called only the first time that this run is asked for the name."""
        if name not in self._built:
            if progress:
                self.progress(progress)
            self._built[name] = build()
        built: Result = self._built[name]
        return built

    def inputs_digest(self) -> str:
        """Stages belong together if they have the same digest."""
        applied, selection = self.applied, self.applied.selection
        facts = (
            [text for change in applied.changes for text in change.texts],
            applied.earlier,
            sorted((model.id, model.sql) for model in (*selection.baseline, *selection.needed)),
            sorted((r.key, repr(table.columns), table.rows) for r, table in applied.before.items()),
        )
        return hashlib.sha256(repr(facts).encode()).hexdigest()
