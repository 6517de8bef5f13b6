"""One change through the stages: baseline, broken pass, patched pass, and the judgement of them."""

import hashlib
from dataclasses import replace
from functools import cached_property

from contract_court.errors import CourtError
from contract_court.settings.schema import Settings
from contract_court.simulation.baseline import Warehouse, build_baseline
from contract_court.simulation.cache import Cache
from contract_court.simulation.data_tests import run_tests
from contract_court.simulation.exhibit import Exhibit
from contract_court.simulation.findings import findings_of
from contract_court.simulation.passes import Pass
from contract_court.simulation.remedy import find_remedy
from contract_court.simulation.results import Baseline, Measurement, PassResult, SourceSummary
from contract_court.simulation.source_views import SOURCE_VIEW
from contract_court.simulation.what_if import what_ifs
from contract_court.simulation.workshop import Progress, Workshop


class Trial:
    """A stage builds whatever it needs of the earlier ones, so each can run in a process of its own."""

    def __init__(
        self,
        workshop: Workshop,
        exhibit: Exhibit,
        settings: Settings,
        cache: Cache | None,
        progress: Progress,
    ) -> None:
        self.workshop = workshop
        self.exhibit = exhibit
        self.settings = settings
        self.progress = progress
        self._cache = cache

    @cached_property
    def warehouse(self) -> Warehouse:
        self.progress(f"Building the baseline: {len(self.exhibit.scope.baseline)} models")
        return build_baseline(self.workshop, self.exhibit.scope, self.exhibit.before, self._cache)

    @cached_property
    def inputs(self) -> str:
        exhibit = self.exhibit
        facts = (
            [statement.sql for statement in exhibit.script.statements],
            sorted((model.id, model.sql) for model in (*exhibit.scope.baseline, *exhibit.scope.needed)),
            sorted(
                (relation.key, repr(table.columns), table.rows) for relation, table in exhibit.before.items()
            ),
        )
        return hashlib.sha256(repr(facts).encode()).hexdigest()

    def baseline(self) -> Baseline:
        warehouse, scope = self.warehouse, self.exhibit.scope
        names = {model.id: model.name for model in (*scope.baseline, *scope.needed)}
        return Baseline(
            self.exhibit.name,
            self.inputs,
            rows={names[id_]: warehouse.models[id_].rows for id_ in names if id_ in warehouse.models},
            failures={names[id_]: warehouse.faults[id_].reason for id_ in names if id_ in warehouse.faults},
            source_rows={str(relation): table.rows for relation, table in self.exhibit.before.items()},
            cached=self._cache.hits if self._cache else 0,
        )

    def broken_pass(self) -> PassResult:
        return self._broken

    @cached_property
    def _broken(self) -> PassResult:
        return self.run_pass(patched=False)

    def patched_pass(self) -> PassResult:
        return self.run_pass(patched=True) if self.exhibit.migrated.renames_anything else self._broken

    def run_pass(self, patched: bool) -> PassResult:
        scope, migrated, warehouse = self.exhibit.scope, self.exhibit.migrated, self.warehouse
        self.progress(
            f"Running the {'patched' if patched else 'broken'} pass: {len(scope.reached)} models in reach"
        )
        done = Pass(self.workshop, scope, warehouse, migrated, patched)
        outcomes = {model.name: done.outcomes[model.name] for model in scope.reached}
        tests = run_tests(self.workshop, scope, warehouse, done)
        patches = dict(sorted(done.patches.items()))
        return PassResult(
            self.exhibit.name, self.inputs, migrated.effects, outcomes, tests, patches, len(done.built)
        )

    def judge(self, baseline: Baseline, broken: PassResult, patched: PassResult) -> Measurement:
        exhibit, scope = self.exhibit, self.exhibit.scope
        if {baseline.inputs, broken.inputs, patched.inputs} != {self.inputs}:
            raise CourtError(
                f"The migration, the models or the data of {exhibit.name} changed between its stages",
                remedy="Run it again from the baseline.",
            )
        current, deployed = (
            {id_: model.name for id_, model in project.models.items() if model.materialized != SOURCE_VIEW}
            for project in (scope.project, scope.deployed)
        )
        foreign = scope.project.dialect != self.workshop.sandbox.dialect
        measurement = Measurement(
            change=exhibit.name,
            file=self._file(),
            sql=";\n".join(
                passage.text.rstrip("; \n") for change in exhibit.changes for passage in change.up
            ),
            effects=exhibit.migrated.effects,
            findings=findings_of(exhibit, self.warehouse, baseline.rows, broken.outcomes, patched.outcomes),
            tables=self._tables(),
            tests={"broken_pass": broken.tests, "patched_pass": patched.tests},
            what_ifs=tuple(what_ifs(self.workshop, exhibit, self.warehouse, self.settings.what_if_share)),
            added_models=tuple(name for id_, name in current.items() if id_ not in deployed),
            removed_models=tuple(name for id_, name in deployed.items() if id_ not in current),
            after=exhibit.earlier,
            engine=self.workshop.sandbox.engine,
            transpiled_from=scope.project.dialect if foreign else None,
            sample=exhibit.sample,
            notes=(*self._unread(), *exhibit.notes, *exhibit.script.notes, *scope.project.notes),
        )
        if not measurement.affected_reports:
            return measurement
        self.progress("Looking for a remedy")
        return replace(measurement, remedy=find_remedy(self.workshop, exhibit, self.warehouse))

    def measure(self) -> Measurement:
        return self.judge(self.baseline(), self.broken_pass(), self.patched_pass())

    def _unread(self) -> list[str]:
        read = {relation for model in self.exhibit.scope.reached for relation in model.inputs}
        tables = (r for r in self.exhibit.migrated.held if r in self.exhibit.before and r not in read)
        return [f"No model reads {relation}." for relation in tables]

    def _file(self) -> str:
        if not self.exhibit.changes:
            return ""
        path, root = self.exhibit.changes[-1].path.absolute(), self.settings.project_dir
        return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()

    def _tables(self) -> tuple[SourceSummary, ...]:
        owners = {
            source.relation: source.owner for source in self.exhibit.scope.project.sources if source.owner
        }
        migrated, before = self.exhibit.migrated, self.exhibit.before
        return tuple(
            SourceSummary(str(r), owners.get(r, ""), before[r].columns, before[r].rows, migrated.diffs.get(r))
            for r in migrated.held
            if r in before
        )
