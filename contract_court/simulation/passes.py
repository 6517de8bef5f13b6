"""One pass over the migrated source: build what the change reaches, and stop where it stops."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from contract_court.engines.differences import TableDiff
from contract_court.engines.pairing import strictly
from contract_court.engines.protocol import Failure
from contract_court.lineage.patch import follow_renames
from contract_court.lineage.reads import Reads, reads
from contract_court.project.graph import Model
from contract_court.simulation.baseline import BaselineTables, unmeasured_by
from contract_court.simulation.deltas import Causes, Delta, Doubt, TableState, delta_of
from contract_court.simulation.effects import Migrated
from contract_court.simulation.query_runner import QueryRunner
from contract_court.simulation.results import Outcome, Status
from contract_court.simulation.selection import Selection
from contract_court.simulation.source_views import SOURCE_VIEW
from contract_court.simulation.ties import only_ties_moved
from contract_court.sql.relations import Column, Relation, Table, split_collation

# These keep a view working when a column beneath it is renamed.
_VIEWS_FOLLOW_RENAMES = ("postgres", "redshift")
_TIES = (
    "Its inputs hold the same values, and its result depends on the order of rows. "
    "Give its windows, limits and ordered aggregates a full ORDER BY."
)


@dataclass(frozen=True)
class _Attempt:
    result: Table | Failure
    renames: Mapping[str, str]


class Pass:
    """With `patched`, references follow the renames. `outcomes` and `patches` are keyed by model name."""

    def __init__(
        self,
        runner: QueryRunner,
        selection: Selection,
        baseline_tables: BaselineTables,
        migrated: Migrated,
        patched: bool,
    ) -> None:
        self._runner = runner
        self._selection = selection
        self._baseline = baseline_tables
        self._patched = patched
        self._held = {**migrated.held, **(migrated.moved if patched else {})}
        self.outcomes: dict[str, Outcome] = {}
        self.patches: dict[str, str] = {}
        self.built: set[str] = set()
        runner.in_order(selection.reached, self._visit)

    def held(self, relation: Relation) -> TableState:
        if relation in self._held:
            return self._held[relation]
        model = self._selection.project.producers.get(relation)
        return TableState(
            self._baseline.models.get(model.id) if model else self._baseline.tables.get(relation)
        )

    def under_old_names(self, held: TableState) -> Table | Failure | None:
        if held.table is None or not self._patched:
            return held.table
        return self._runner.renamed(held.table, {new: old for old, new in held.renames.items()})

    def _visit(self, model: Model) -> None:
        outcome, held = self._weigh(model, {relation: self.held(relation) for relation in model.inputs})
        self.outcomes[model.name] = outcome
        self._held[model.relation] = held

    def _weigh(self, model: Model, inputs: Mapping[Relation, TableState]) -> tuple[Outcome, TableState]:
        before = self._baseline.models.get(model.id)
        edited = model.id in self._selection.edited
        causes, doubt = self._reach(model, inputs, edited)
        upstream = self._upstream_fault(inputs)
        if not (causes or doubt or upstream or edited):
            return Outcome(rows=before.rows if before else None), TableState(before)
        blamed = causes.union(doubt.reach.causes if doubt else (), upstream.causes if upstream else ())
        if fault := self._impediment(model, inputs, upstream):
            return _stopped(fault, blamed)
        if not (causes or edited):
            return _doubted(Outcome(rows=before.rows if before else None), TableState(before), doubt, blamed)

        self.built.add(model.name)
        attempt = self._build(model, inputs, edited)
        if isinstance(attempt.result, Failure):
            return _stopped(_failed(model, attempt.result, doubt), blamed)
        after = attempt.result
        causes = causes or frozenset({model.name})
        if before is None:
            outcome = Outcome(rows=after.rows, notes=("It is new, so there is nothing to compare it with.",))
            return _doubted(outcome, TableState(after, Delta(rows=causes)), doubt, blamed)
        diff = self._runner.compare(before, after, attempt.renames)
        if isinstance(diff, Failure):
            return _stopped(Outcome(Status.UNMEASURED, reason=unmeasured_by(diff)), blamed)
        diff = replace(
            strictly(diff),
            missing=(*diff.missing, *attempt.renames),
            added=(*diff.added, *attempt.renames.values()),
        )
        if not edited and (breach := _contract_breach(model, diff)):
            return _stopped(Outcome(Status.BROKEN, reason=breach), blamed)
        if diff.changed and not edited and self._is_tie(model, inputs, before, diff):
            return _stopped(Outcome(Status.UNMEASURED, reason=_TIES), blamed)
        delta = delta_of(diff, before, after, lambda _: causes)
        status = Status.CHANGED if diff.changed else Status.UNCHANGED
        outcome = Outcome(status, after.rows, diff, causes=tuple(sorted(blamed)))
        # Equal rows in another order could tip a tie further down, so readers get the baseline's own table.
        return _doubted(
            outcome, TableState(after if delta else before, delta, attempt.renames), doubt, blamed
        )

    def _schemas(self, inputs: Mapping[Relation, TableState]) -> dict[Relation, tuple[Column, ...]]:
        tables = {
            relation: self._baseline.tables.get(relation) or held.table for relation, held in inputs.items()
        }
        return {relation: table.columns for relation, table in tables.items() if table}

    def _reach(
        self, model: Model, inputs: Mapping[Relation, TableState], edited: bool
    ) -> tuple[Causes, Doubt | None]:
        """The causes that can alter this model's result, and any reason not to trust an equal one."""
        disturbed = {relation: held for relation, held in inputs.items() if held.delta or held.doubt}
        read: Reads | None = None
        schemas = self._schemas(inputs) if disturbed else {}
        if disturbed and not model.obstacle and len(schemas) == len(inputs):
            read = reads(model.sql, self._runner.dialect, schemas)

        def through(relation: Relation, delta: Delta) -> Causes:
            if read is None:
                return delta.causes
            found = delta.reaching(relation, read)
            # An edited model may name columns that the baseline doesn't have.
            return found.union(*(c for name, c in delta.values.items() if edited and name in read.names))

        causes = frozenset[str]().union(
            *(through(relation, held.delta) for relation, held in disturbed.items())
        )
        for relation, held in disturbed.items():
            if held.doubt and (doubted := through(relation, held.doubt.reach)):
                root = held.doubt.root or (
                    self._name_of(relation) if relation in self._selection.project.producers else None
                )
                return causes, Doubt(held.doubt.reason, Delta(rows=doubted), root)
        return causes, _frozen(model, [held.delta for held in disturbed.values()])

    def _name_of(self, relation: Relation) -> str:
        return self._selection.project.producers[relation].name

    def _upstream_fault(self, inputs: Mapping[Relation, TableState]) -> Outcome | None:
        faults = [(relation, held.fault) for relation, held in inputs.items() if held.fault]
        if not faults:
            return None
        relation, fault = min(faults, key=lambda item: item[1].status is not Status.BROKEN)
        causes = sorted({cause for _, each in faults for cause in each.causes})
        return replace(fault, upstream=fault.upstream or self._name_of(relation), causes=tuple(causes))

    def _impediment(
        self, model: Model, inputs: Mapping[Relation, TableState], upstream: Outcome | None
    ) -> Outcome | None:
        """Why a model that the change reaches can't be built and compared, if it can't."""
        fault = self._baseline.faults.get(model.id)
        # A model that only we can't run works in production, so a broken parent does break it.
        if upstream and (fault is None or (model.obstacle and upstream.status is Status.BROKEN)):
            return upstream
        if model.obstacle:
            return Outcome(Status.UNMEASURED, reason=model.obstacle)
        if fault:
            return fault
        for relation, held in inputs.items():
            parent = self._selection.project.producers.get(relation)
            if held.table is None and parent and (fault := self._baseline.faults.get(parent.id)):
                return replace(fault, upstream=fault.upstream or parent.name)
            if held.table is None and held.delta and model.introspects == "none" and not model.by_dbt:
                return Outcome(Status.BROKEN, reason=f"The table {relation} no longer exists.")
        return None

    def _build(self, model: Model, inputs: Mapping[Relation, TableState], edited: bool) -> _Attempt:
        dialect = self._runner.dialect
        tables = {relation: held.table for relation, held in inputs.items() if held.table}
        follows = self._patched or (model.materialized == SOURCE_VIEW and dialect in _VIEWS_FOLLOW_RENAMES)
        renames = {relation: held.renames for relation, held in inputs.items() if held.renames and follows}
        if not renames:
            return _Attempt(self._runner.build_model(model, tables), {})
        if edited and isinstance(as_written := self._runner.build_model(model, tables), Table):
            return _Attempt(as_written, self._shown_through(model, as_written, renames))
        current = {relation: table.columns for relation, table in tables.items()}
        if patch := follow_renames(model.sql, dialect, self._schemas(inputs), renames, current=current):
            if patch.sql != model.sql:
                self.patches[model.name] = patch.sql
            built = self._runner.build(patch.sql, tables)
            shown = {
                old: new
                for old, new in patch.renames.items()
                if isinstance(built, Table) and built.column(new)
            }
            return _Attempt(built, shown)
        # A view that serves the new column under its old name gives the patch's values by construction.
        for relation, pairs in renames.items():
            aliased = self._runner.renamed(tables[relation], {new: old for old, new in pairs.items()})
            if isinstance(aliased, Failure):
                return _Attempt(replace(aliased, kind="unsupported"), {})
            tables[relation] = aliased
        return _Attempt(self._runner.build_model(model, tables), {})

    def _shown_through(
        self, model: Model, after: Table, renames: Mapping[Relation, Mapping[str, str]]
    ) -> dict[str, str]:
        """The renames that an edited model passes on to its own readers."""
        before = self._baseline.models.get(model.id)
        return {
            old: new
            for pairs in renames.values()
            for old, new in pairs.items()
            if before
            and before.column(old)
            and after.column(new)
            and not (after.column(old) or before.column(new))
        }

    def _is_tie(
        self, model: Model, inputs: Mapping[Relation, TableState], before: Table, diff: TableDiff
    ) -> bool:
        if any(held.delta.values or held.delta.rows for held in inputs.values()):
            return False
        if not self._patched and any(held.renames for held in inputs.values()):
            return False
        tables = {r: self._baseline.tables[r] for r in inputs if r in self._baseline.tables}
        return only_ties_moved(self._runner, model, tables, before, diff)


def _frozen(model: Model, deltas: list[Delta]) -> Doubt | None:
    """SQL that macros wrote from the old columns or values need not be what dbt would write now."""
    if model.introspects == "none":
        return None
    causes = frozenset[str]().union(
        *(d.causes if model.introspects == "values" else d.schema_causes for d in deltas)
    )
    reason = (
        f"The SQL of {model.name} was compiled from the old {model.introspects} "
        f"(by {model.macro or 'a macro'}), and dbt may now compile it differently. Run again with --with-dbt."
    )
    return Doubt(reason, Delta(rows=causes)) if causes else None


def _failed(model: Model, failure: Failure, doubt: Doubt | None) -> Outcome:
    if failure.kind != "error":
        return Outcome(Status.UNMEASURED, reason=unmeasured_by(failure))
    if model.introspects != "none" and doubt:
        reason = f"{doubt.reason} As it stands, it fails: {failure.message}"
        return Outcome(Status.UNMEASURED, reason=reason, upstream=doubt.root)
    return Outcome(Status.BROKEN, reason=failure.message)


def _bare_type(declared_type: str) -> str:
    return split_collation(declared_type)[0].partition("(")[0]


def _contract_breach(model: Model, diff: TableDiff) -> str:
    """dbt refuses to build a model whose enforced contract no longer fits, sizes and collations aside."""
    if not model.enforced_types:
        return ""
    retyped = [r.name for r in diff.retyped if _bare_type(r.before) != _bare_type(r.after)]
    misfits = [*diff.missing, *diff.added, *retyped]
    return f"Its enforced dbt contract no longer fits: {', '.join(misfits)}." if misfits else ""


def _stopped(fault: Outcome, causes: Causes) -> tuple[Outcome, TableState]:
    outcome = replace(fault, causes=tuple(sorted(causes)))
    return outcome, TableState(None, fault=outcome)


def _doubted(
    outcome: Outcome, held: TableState, doubt: Doubt | None, causes: Causes
) -> tuple[Outcome, TableState]:
    if doubt is None:
        return outcome, held
    if outcome.status is Status.CHANGED:
        outcome = replace(outcome, notes=(*outcome.notes, doubt.reason))
    else:
        outcome = Outcome(
            Status.UNMEASURED, reason=doubt.reason, upstream=doubt.root, causes=tuple(sorted(causes))
        )
    return outcome, replace(held, doubt=doubt)
