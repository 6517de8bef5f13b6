"""One pass over the migrated source: build what the change reaches, and stop where it stops."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from contract_court.engines.differences import TableDiff
from contract_court.engines.pairing import strictly
from contract_court.engines.protocol import Failure
from contract_court.project.graph import Build, Model
from contract_court.project.steps import IncrementalStep, UnknownStep
from contract_court.simulation import blind_models
from contract_court.simulation.baseline import BaselineTables
from contract_court.simulation.blind_models import unmeasured
from contract_court.simulation.blind_translation import of_missing_locale, of_translation
from contract_court.simulation.deltas import BlindReach, Causes, Delta, TableState, delta_of
from contract_court.simulation.effects import MigratedSource
from contract_court.simulation.function_calls import all_sql, calls
from contract_court.simulation.model_lineage import ModelLineage
from contract_court.simulation.next_run.stored_tables import StoredTables
from contract_court.simulation.no_rows import hidden_by_missing_rows
from contract_court.simulation.patching import Built, build_patched, renames_shown
from contract_court.simulation.query_runner import QueryRunner
from contract_court.simulation.recompiled import recompiled
from contract_court.simulation.requirements import unmet_requirements
from contract_court.simulation.results import Outcome, Status
from contract_court.simulation.selection import Selection
from contract_court.simulation.source_views import SOURCE_VIEW
from contract_court.simulation.ties import only_ties_moved
from contract_court.simulation.visible_inputs import Inputs, seen_by_macros, visible_inputs
from contract_court.sql.dialects import traits
from contract_court.sql.relations import Column, Relation, Table, split_collation


def run_pass(
    runner: QueryRunner,
    selection: Selection,
    baseline: BaselineTables,
    migrated: MigratedSource,
    patched: bool,
    stored: StoredTables | None = None,
) -> "Pass":
    """Build and compare each model that the change reaches. With `patched`, references follow renames.

    With `stored`, incremental models and snapshots add to their stored tables, as in dbt's next run.
    """
    states = {**migrated.states, **(migrated.moved if patched else {})}
    done = Pass(runner, selection, baseline, migrated, patched, stored, states)
    runner.in_order(selection.reached, done.visit)
    return done


@dataclass(frozen=True)
class Pass:
    """What `run_pass` fills in. `outcomes`, `patches` and `built` go by model name."""

    runner: QueryRunner
    selection: Selection
    baseline: BaselineTables
    migrated: MigratedSource
    patched: bool
    stored: StoredTables | None
    states: dict[Relation, TableState]
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    patches: dict[str, str] = field(default_factory=dict)
    built: set[str] = field(default_factory=set)

    def state(self, relation: Relation) -> TableState:
        if relation in self.states:
            return self.states[relation]
        model = self.selection.project.producers.get(relation)
        return TableState(self.baseline.models.get(model.id) if model else self.baseline.tables.get(relation))

    def under_old_names(self, state: TableState) -> Table | Failure | None:
        if state.table is None or not self.patched:
            return state.table
        return self.runner.renamed(state.table, state.old_names)

    def behind_functions(self, sql: str) -> list[BlindReach]:
        """The blind spots of the functions that the SQL calls, and that the migration may have changed."""
        return [
            BlindReach(spot, Delta(rows=frozenset({name})))
            for name, spot in self.migrated.functions.items()
            if calls(sql, name)
        ]

    def visit(self, model: Model) -> None:
        inputs = visible_inputs(model, {r: self.state(r) for r in model.inputs}, self.baseline)
        self.outcomes[model.name], self.states[model.relation] = self._measure(model, inputs)

    def _measure(self, compiled: Model, inputs: Inputs) -> tuple[Outcome, TableState]:
        project, next_run = self.selection.project, self.stored is not None
        model, rewriting = recompiled(
            self.runner, project, self.baseline, compiled, inputs, patched=self.patched, next_run=next_run
        )
        inputs = {relation: inputs[relation] for relation in model.inputs}
        before = self.baseline.models.get(model.id)
        edited = model.id in self.selection.edited
        lineage = self._lineage(model, inputs)
        causes = _causes(lineage, inputs, edited) | (_named_by_step(model, inputs) if self.stored else set())
        causes |= rewriting
        blind = self._blind(lineage, inputs, causes)
        upstream = self._upstream_fault(inputs)
        untouched = Outcome(rows=before.rows if before else None)
        if not (causes or blind or upstream or edited):
            return untouched, TableState(before)
        blamed = causes.union(*(each.reach.causes for each in blind), upstream.causes if upstream else ())
        if fault := self._impediment(model, inputs, upstream):
            return _stopped(fault, blamed)
        if not (causes or edited):
            return _behind(untouched, TableState(before), blind)

        self.built.add(model.name)
        built = self._build(model, inputs, edited)
        if built.patch:
            self.patches[model.name] = built.patch
        if isinstance(built.result, Failure):
            return _stopped(_failed(model, built.result, blind), blamed)
        causes = causes or frozenset({model.name})
        if before is None:
            note = "It is new, so there is nothing to compare it with."
            state = TableState(built.result, Delta(rows=causes))
            return _behind(Outcome(rows=built.result.rows, notes=(note,)), state, blind)
        diff = self._compare(compiled, inputs, before, built.result, built.renames)
        if isinstance(diff, Outcome):
            return _stopped(diff, blamed)
        blind += hidden_by_missing_rows(self.runner, lineage, inputs, self.baseline, built.result)
        delta = delta_of(diff, before, built.result, lambda _: causes)
        tables = {**inputs, model.relation: TableState(built.result, delta, built.renames)}
        for unmet in unmet_requirements(self.runner, model, self.baseline.tables, tables, self.patched):
            if isinstance(unmet, Outcome):
                return _stopped(unmet, blamed)
            blind.append(unmet)
        status = Status.CHANGED if diff.changed else Status.UNCHANGED
        outcome = Outcome(status, built.result.rows, diff, causes=tuple(sorted(blamed)))
        # Equal rows in another order could tip a tie further down, so readers get the baseline's own table.
        return _behind(outcome, TableState(built.result if delta else before, delta, built.renames), blind)

    def _old_schemas(self, inputs: Inputs) -> dict[Relation, tuple[Column, ...]]:
        tables = {r: self.baseline.tables.get(r) or state.table for r, state in inputs.items()}
        return {relation: table.columns for relation, table in tables.items() if table}

    def _lineage(self, model: Model, inputs: Inputs) -> ModelLineage:
        schemas = self._old_schemas(inputs)
        if not (self.stored and self.stored.steps(model) and model.step and model.step.sql):
            return ModelLineage.of(model, self.runner.dialect, schemas)
        if model.step.sql != model.sql and isinstance(model.step, IncrementalStep):
            schemas[model.relation] = self.stored.tables[model.relation].columns
        stepping = ModelLineage.of(replace(model, sql=model.step.sql), self.runner.dialect, schemas)
        return replace(stepping, merges=True)

    def _blind(self, lineage: ModelLineage, inputs: Inputs, causes: Causes) -> list[BlindReach]:
        """The blind spots that are known before the model is built."""
        model = lineage.model
        if model.id in self.selection.edited and any(state.renames for state in inputs.values()):
            lineage = replace(lineage, schemas=None)  # It may read hidden columns under their new names.
        return [
            *blind_models.inherited(lineage, inputs, self.selection.project.producers),
            *(of_translation(lineage, inputs, self.runner.sandbox.dialect) if causes else ()),
            *(of_missing_locale(lineage, inputs) if causes and self.migrated.sorts_otherwise else ()),
            *blind_models.of_frozen_sql(model, seen_by_macros(model, inputs, self.baseline)),
            *self.behind_functions(all_sql(model)),
        ]

    def _upstream_fault(self, inputs: Inputs) -> Outcome | None:
        faults = [(relation, state.fault) for relation, state in inputs.items() if state.fault]
        if not faults:
            return None
        relation, fault = min(faults, key=lambda item: item[1].status is not Status.BROKEN)
        if fault.status is Status.UNMEASURED:
            spots = dict.fromkeys(spot for _, each in faults for spot in each.blind_spots)
            fault = replace(fault, blind_spots=tuple(spots))
        causes = sorted({cause for _, each in faults for cause in each.causes})
        root = fault.upstream or self.selection.project.producers[relation].name
        return replace(fault, upstream=root, causes=tuple(causes))

    def _impediment(self, model: Model, inputs: Inputs, upstream: Outcome | None) -> Outcome | None:
        """Why a model that the change reaches can't be built and compared, if it can't."""
        fault = self.baseline.faults.get(model.id)
        # A model that only we can't run works in production, so a broken parent does break it.
        if upstream and (fault is None or (model.obstacle and upstream.status is Status.BROKEN)):
            return upstream
        if model.obstacle:
            return unmeasured(blind_models.of_obstacle(model))
        if fault:
            return fault
        if self.stored and isinstance(model.step, UnknownStep) and model.build is not Build.DBT:
            return unmeasured(blind_models.of_unknown_step(model, model.step))
        for relation, state in inputs.items():
            parent = self.selection.project.producers.get(relation)
            if state.table is None and parent and (fault := self.baseline.faults.get(parent.id)):
                return replace(fault, upstream=fault.upstream or parent.name)
            if (
                state.table is None
                and state.delta
                and model.introspects == "none"
                and model.build is not Build.DBT
            ):
                return Outcome(Status.BROKEN, reason=f"The table {relation} no longer exists.")
        return None

    def _build(self, model: Model, inputs: Inputs, edited: bool) -> Built:
        tables = {relation: state.table for relation, state in inputs.items() if state.table}
        follows = self.patched or (
            model.materialized == SOURCE_VIEW and traits(self.runner.dialect).views_follow_renames
        )
        renames = {relation: state.renames for relation, state in inputs.items() if state.renames and follows}
        if self.stored and not renames:
            return Built(self.stored.build(self.runner, model, tables))
        if not renames:
            return Built(self.runner.build_model(model, tables))
        if edited and isinstance(as_written := self.runner.build_model(model, tables), Table):
            before = self.baseline.models.get(model.id)
            return Built(as_written, renames_shown(before, as_written, renames) if before else {})
        return build_patched(self.runner, model, tables, self._old_schemas(inputs), renames)

    def _compare(
        self, model: Model, inputs: Inputs, before: Table, after: Table, renames: Mapping[str, str]
    ) -> TableDiff | Outcome:
        """The diff as the model's readers see it, or the outcome of a model that goes no further."""
        diff = self.runner.compare(before, after, renames)
        if isinstance(diff, Failure):
            ours = replace(diff, kind="unsupported") if diff.kind == "error" else diff
            return unmeasured(blind_models.of_failure(model, ours))
        diff = replace(
            strictly(diff), missing=(*diff.missing, *renames), added=(*diff.added, *renames.values())
        )
        if breach := _contract_breach(model, self.selection.deployed.models.get(model.id), diff, after):
            return Outcome(Status.BROKEN, reason=breach)
        if model.id in self.selection.edited:
            return diff
        if (
            diff.changed
            and not (self.stored and self.stored.steps(model))
            and self._is_tie(model, inputs, before, diff)
        ):
            return unmeasured(blind_models.of_row_order(model))
        return diff

    def _is_tie(self, model: Model, inputs: Inputs, before: Table, diff: TableDiff) -> bool:
        if any(state.delta.values or state.delta.rows for state in inputs.values()):
            return False
        if not self.patched and any(state.renames for state in inputs.values()):
            return False
        tables = {r: self.baseline.tables[r] for r in inputs if r in self.baseline.tables}
        return only_ties_moved(self.runner, model, tables, before, diff)


def _causes(lineage: ModelLineage, inputs: Inputs, edited: bool) -> Causes:
    """The effects that can alter this model's result."""
    deltas = {relation: state.delta for relation, state in inputs.items() if state.delta}
    found = [lineage.reaching(relation, delta) for relation, delta in deltas.items()]
    # An edited model may name columns that the baseline doesn't have.
    if edited and deltas and (read := lineage.reads()):
        found += [
            why for delta in deltas.values() for name, why in delta.values.items() if name in read.names
        ]
    return Causes().union(*found)


def _named_by_step(model: Model, inputs: Inputs) -> Causes:
    """The changed columns that a step may read where lineage doesn't see it, as in a batch's period."""
    step = model.step
    if isinstance(step, IncrementalStep):
        text = " ".join(step.microbatch.filters.values()) if step.microbatch else ""
    else:
        text = model.raw_sql if step and not step.sql else ""
    words = set(re.findall(r"\w+", text.lower()))
    return Causes().union(*(state.delta.causes_named(words) for state in inputs.values()))


def _failed(model: Model, failure: Failure, blind: Sequence[BlindReach]) -> Outcome:
    if failure.kind != "error":
        return unmeasured(blind_models.of_failure(model, failure))
    if doubt := blind_models.excusing(model, blind):
        outcome = unmeasured(doubt.blind_spot, upstream=doubt.root)
        return replace(
            outcome, reason=f"{outcome.reason} As it stands, {model.name} fails: {failure.message}"
        )
    return Outcome(Status.BROKEN, reason=failure.message)


def _bare_type(declared_type: str) -> str:
    return split_collation(declared_type)[0].partition("(")[0]


def _contract_breach(model: Model, deployed: Model | None, diff: TableDiff, after: Table) -> str:
    """dbt refuses to build a model whose enforced contract no longer fits, sizes and collations aside."""
    if not model.enforced_types:
        return ""
    retyped = [r.name for r in diff.retyped if _bare_type(r.before) != _bare_type(r.after)]
    was, now = (
        {name.lower(): type_ for name, type_ in each.enforced_types.items()}
        for each in (deployed or model, model)
    )
    # A pull request may edit the contract along with the model.
    misfits = [
        *(name for name in diff.missing if name.lower() in now and not after.column(name)),
        *(name for name in diff.added if name.lower() not in now),
        *(name for name in retyped if was.get(name.lower()) == now.get(name.lower())),
    ]
    return f"Its enforced dbt contract no longer fits: {', '.join(misfits)}." if misfits else ""


def _stopped(fault: Outcome, causes: Causes) -> tuple[Outcome, TableState]:
    outcome = replace(fault, causes=tuple(sorted(causes)))
    return outcome, TableState(None, fault=outcome)


def _behind(outcome: Outcome, state: TableState, blind: Sequence[BlindReach]) -> tuple[Outcome, TableState]:
    each_once = blind_models.merged(blind)
    return blind_models.behind(outcome, each_once), state.behind(*each_once)
