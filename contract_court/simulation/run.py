"""One change through the stages: baseline, broken pass, patched pass, and the judgement of them."""

import hashlib
from dataclasses import replace
from functools import cached_property

from contract_court.errors import CourtError
from contract_court.settings.schema import Settings
from contract_court.simulation.applied_change import AppliedChange
from contract_court.simulation.baseline import BaselineTables, build_baseline
from contract_court.simulation.cache import Cache
from contract_court.simulation.data_tests import run_tests
from contract_court.simulation.findings import findings_of
from contract_court.simulation.passes import Pass
from contract_court.simulation.query_runner import Progress, QueryRunner
from contract_court.simulation.remedy import find_remedy
from contract_court.simulation.results import Baseline, Measurement, PassResult, SourceSummary
from contract_court.simulation.source_views import SOURCE_VIEW
from contract_court.simulation.what_if import what_ifs


class SimulationRun:
    """A stage builds whatever it needs of the earlier ones, so each can run in a process of its own."""

    def __init__(
        self,
        runner: QueryRunner,
        applied: AppliedChange,
        settings: Settings,
        cache: Cache | None,
        progress: Progress,
    ) -> None:
        self.runner = runner
        self.applied = applied
        self.settings = settings
        self.progress = progress
        self._cache = cache

    @cached_property
    def baseline_tables(self) -> BaselineTables:
        self.progress(f"Building the baseline: {len(self.applied.selection.baseline)} models")
        return build_baseline(self.runner, self.applied.selection, self.applied.before, self._cache)

    @cached_property
    def inputs(self) -> str:
        applied = self.applied
        facts = (
            [statement.sql for statement in applied.script.statements],
            sorted(
                (model.id, model.sql) for model in (*applied.selection.baseline, *applied.selection.needed)
            ),
            sorted(
                (relation.key, repr(table.columns), table.rows) for relation, table in applied.before.items()
            ),
        )
        return hashlib.sha256(repr(facts).encode()).hexdigest()

    def baseline(self) -> Baseline:
        baseline_tables, selection = self.baseline_tables, self.applied.selection
        names = {model.id: model.name for model in (*selection.baseline, *selection.needed)}
        return Baseline(
            self.applied.name,
            self.inputs,
            rows={
                names[id_]: baseline_tables.models[id_].rows for id_ in names if id_ in baseline_tables.models
            },
            failures={
                names[id_]: baseline_tables.faults[id_].reason
                for id_ in names
                if id_ in baseline_tables.faults
            },
            source_rows={str(relation): table.rows for relation, table in self.applied.before.items()},
            cached=self._cache.hits if self._cache else 0,
        )

    def broken_pass(self) -> PassResult:
        return self._broken

    @cached_property
    def _broken(self) -> PassResult:
        return self.run_pass(patched=False)

    def patched_pass(self) -> PassResult:
        return self.run_pass(patched=True) if self.applied.migrated.renames_anything else self._broken

    def run_pass(self, patched: bool) -> PassResult:
        selection, migrated, baseline_tables = (
            self.applied.selection,
            self.applied.migrated,
            self.baseline_tables,
        )
        self.progress(
            f"Running the {'patched' if patched else 'broken'} pass: {len(selection.reached)} models in reach"
        )
        done = Pass(self.runner, selection, baseline_tables, migrated, patched)
        outcomes = {model.name: done.outcomes[model.name] for model in selection.reached}
        tests = run_tests(self.runner, selection, baseline_tables, done)
        patches = dict(sorted(done.patches.items()))
        return PassResult(
            self.applied.name, self.inputs, migrated.effects, outcomes, tests, patches, len(done.built)
        )

    def judge(self, baseline: Baseline, broken: PassResult, patched: PassResult) -> Measurement:
        applied, selection = self.applied, self.applied.selection
        if {baseline.inputs, broken.inputs, patched.inputs} != {self.inputs}:
            raise CourtError(
                f"The migration, the models or the data of {applied.name} changed between its stages",
                remedy="Run it again from the baseline.",
            )
        current, deployed = (
            {id_: model.name for id_, model in project.models.items() if model.materialized != SOURCE_VIEW}
            for project in (selection.project, selection.deployed)
        )
        foreign = selection.project.dialect != self.runner.sandbox.dialect
        measurement = Measurement(
            change=applied.name,
            file=self._file(),
            sql=";\n".join(
                passage.text.rstrip("; \n") for change in applied.changes for passage in change.up
            ),
            effects=applied.migrated.effects,
            findings=findings_of(
                applied, self.baseline_tables, baseline.rows, broken.outcomes, patched.outcomes
            ),
            tables=self._tables(),
            tests={"broken_pass": broken.tests, "patched_pass": patched.tests},
            what_ifs=tuple(what_ifs(self.runner, applied, self.baseline_tables, self.settings.what_if_share)),
            added_models=tuple(name for id_, name in current.items() if id_ not in deployed),
            removed_models=tuple(name for id_, name in deployed.items() if id_ not in current),
            after=applied.earlier,
            engine=self.runner.sandbox.engine,
            transpiled_from=selection.project.dialect if foreign else None,
            sample=applied.sample,
            notes=(*self._unread(), *applied.notes, *applied.script.notes, *selection.project.notes),
        )
        if not measurement.affected_reports:
            return measurement
        self.progress("Looking for a remedy")
        return replace(measurement, remedy=find_remedy(self.runner, applied, self.baseline_tables))

    def measure(self) -> Measurement:
        return self.judge(self.baseline(), self.broken_pass(), self.patched_pass())

    def _unread(self) -> list[str]:
        read = {relation for model in self.applied.selection.reached for relation in model.inputs}
        tables = (r for r in self.applied.migrated.held if r in self.applied.before and r not in read)
        return [f"No model reads {relation}." for relation in tables]

    def _file(self) -> str:
        if not self.applied.changes:
            return ""
        path, root = self.applied.changes[-1].path.absolute(), self.settings.project_dir
        return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()

    def _tables(self) -> tuple[SourceSummary, ...]:
        owners = {
            source.relation: source.owner for source in self.applied.selection.project.sources if source.owner
        }
        migrated, before = self.applied.migrated, self.applied.before
        return tuple(
            SourceSummary(str(r), owners.get(r, ""), before[r].columns, before[r].rows, migrated.diffs.get(r))
            for r in migrated.held
            if r in before
        )
