"""The edit that gives the baseline's numbers back, proven by a further pass."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from contract_court.engines.differences import TableDiff
from contract_court.engines.pairing import strictly
from contract_court.engines.protocol import Failure
from contract_court.lineage.remedy import Edit, Restoration, restore_edits
from contract_court.project.graph import Model
from contract_court.simulation.applied_change import AppliedChange
from contract_court.simulation.baseline import BaselineTables
from contract_court.simulation.findings import file_of
from contract_court.simulation.next_run.build import NextBaseline, next_pass
from contract_court.simulation.next_run.remedies import unrestored
from contract_court.simulation.next_run.skipped import with_skipped
from contract_court.simulation.passes import run_pass
from contract_court.simulation.patch_text import model_diff, properties_diff
from contract_court.simulation.query_runner import QueryRunner
from contract_court.simulation.relabelling import relabelling
from contract_court.simulation.results import Effect, EffectKind, Outcome, Remedy
from contract_court.sql.relations import Relation, Table

_RESTORABLE = (EffectKind.RENAMED, EffectKind.RETYPED, EffectKind.RESCALED)
_NAMED = 3


def find_remedy(search: "EditSearch") -> Remedy | None:
    """None when the change is of no kind that an edit could undo."""
    applied = search.applied
    selection, effects = applied.selection, applied.migrated.effects
    restorations = search.restorations(effects, {})
    if not restorations:
        return None
    edits = search.edits(restorations)
    passes = search.outcomes(edits, restorations)
    failing = {name for outcomes in passes for name in unrestored(selection.reached, outcomes)}
    changed = [
        model for model in selection.reached if model.id in edits and edits[model.id].raw_sql != model.raw_sql
    ]
    if failing or not changed:
        return Remedy(False, _why_not(applied, sorted(failing), restorations))
    diffs = [model_diff(selection.project.root, model, edits[model.id].raw_sql) for model in changed]
    files = ", ".join(model.path for model in changed)
    if not all(diffs):
        return Remedy(
            False, f"An edit was found, but {files} is not as the manifest has it. Compile, and run again."
        )
    in_yaml, by_hand = properties_diff(selection.project, restorations)
    summary = f"Edit {files}. With this edit every report has the baseline's rows again."
    summary += " The patch also mends the YAML that names the column." if in_yaml else ""
    summary += f" Look at {', '.join(by_hand)}, which it leaves as it is." if by_hand else ""
    return Remedy(True, summary, "".join((*diffs, in_yaml)))


@dataclass(frozen=True)
class EditSearch:
    """Tries edits to the models on one migrated source."""

    runner: QueryRunner
    applied: AppliedChange
    baseline: BaselineTables
    next_baseline: NextBaseline

    def restorations(self, effects: Sequence[Effect], successors: Mapping[str, str]) -> list[Restoration]:
        """One for each column that lives on: where `successors` says by subject, or else as migrated."""
        found = []
        for relation, state in self.applied.migrated.states.items():
            own = [
                e
                for e in effects
                if e.table == str(relation)
                and (e.kind in _RESTORABLE or e.relabelled or e.subject in successors)
            ]
            for name in dict.fromkeys(effect.column or "" for effect in own):
                before, after = self.applied.before[relation], state.table
                now = successors.get(f"{relation}.{name}") or state.renames.get(name, name)
                old, new = before.column(name), after.column(now) if after else None
                if not (old and new and after):
                    continue
                about = [effect for effect in own if effect.column == name]
                factor = next((effect.factor for effect in about if effect.factor), None)
                is_relabelled = any(effect.relabelled for effect in about)
                labels = relabelling(self.runner, before, after, old.name, new.name) if is_relabelled else ()
                found.append(Restoration(relation, old, new, factor, labels, all(e.lossless for e in about)))
        return found

    def edits(self, restorations: Sequence[Restoration], or_follow: bool = False) -> dict[str, Model]:
        """By id, each model that reads a restored column, with the first edit that gives its baseline back.

        With `or_follow`, a model that no edit restores gets the first with which it builds.
        """
        found: dict[str, Model] = {}
        inlined: dict[str, str] = {}
        restored = {restoration.relation for restoration in restorations}
        followed = [restoration.followed for restoration in restorations]
        for model in self.applied.selection.reached:
            if restored.isdisjoint(model.inputs) or model.obstacle:
                continue
            edited = next(filter(self._restores, self._candidates(model, inlined, restorations)), None)
            for tried in (followed, restorations) if or_follow else ():
                edited = edited or next(filter(self._builds, self._candidates(model, inlined, tried)), None)
            if edited and (edited.sql, edited.step) != (model.sql, model.step):
                found[model.id] = edited
                if model.materialized == "ephemeral":
                    inlined[model.sql.strip()] = edited.sql.strip()
        return found

    def outcomes(
        self, edits: Mapping[str, Model], restorations: Sequence[Restoration], renames: Sequence[Effect] = ()
    ) -> list[Mapping[str, Outcome]]:
        """Each model's outcome with these edits: in a rebuild, and in dbt's next run.

        The patch edits the YAML too. So the tests on a restored source are left out, and a table that one
        of `renames` gives a new name is read under that name.
        """
        selection, migrated = self.applied.selection, self.applied.migrated
        restored = {restoration.relation for restoration in restorations}
        renamed = {effect.table for effect in renames if effect.kind is EffectKind.TABLE_RENAMED}
        moved = {relation: state for relation, state in migrated.moved.items() if str(relation) in renamed}
        selection = replace(
            selection,
            reached=tuple(edits.get(model.id, model) for model in selection.reached),
            edited=selection.edited | edits.keys(),
            tests=tuple(test for test in selection.tests if restored.isdisjoint(test.inputs)),
        )
        migrated = replace(migrated, states={**migrated.states, **moved})
        rebuilt = run_pass(self.runner, selection, self.baseline, migrated, patched=False)
        return [rebuilt.outcomes, with_skipped(next_pass(self.next_baseline, rebuilt))]

    def _candidates(
        self, model: Model, inlined: Mapping[str, str], restorations: Sequence[Restoration]
    ) -> Iterator[Model]:
        """An edit to the file shows in the SQL of a full build, in that of the next run, or in both."""
        full = {edit.raw_sql: edit.sql for edit in reversed(list(self._edits(model, inlined, restorations)))}
        steps = (
            self._edits(replace(model, sql=model.step.sql), inlined, restorations)
            if model.step and model.step.sql
            else ()
        )
        stepped = {edit.raw_sql: edit.sql for edit in reversed(list(steps))}
        for raw_sql in dict.fromkeys((*reversed(full), *reversed(stepped))):
            step = model.step and replace(model.step, sql=stepped.get(raw_sql, model.step.sql))
            yield replace(model, raw_sql=raw_sql, sql=full.get(raw_sql, model.sql), step=step)

    def _edits(
        self, model: Model, inlined: Mapping[str, str], restorations: Sequence[Restoration]
    ) -> Iterator[Edit]:
        edits = [Edit(model.sql, model.raw_sql)]
        if model.path and not model.package:
            own = self.baseline.schemas(
                [model.relation] if model.step and model.relation.name in model.sql else []
            )
            schemas = own | self.baseline.schemas(model.inputs)
            edits += restore_edits(model, self.runner.dialect, schemas, restorations)
            if model.id in self.applied.selection.edited:
                # A pull request may have followed the rename, which leaves only the values to restore.
                followed = [replace(r, old=replace(r.old, name=r.new.name)) for r in restorations]
                schemas = own | {r: table.columns for r, table in self._inputs(model, self.baseline).items()}
                edits += restore_edits(model, self.runner.dialect, schemas, followed)
        for edit in edits:
            sql = edit.sql
            for old, new in inlined.items():
                sql = sql.replace(old, new)
            yield Edit(sql, edit.raw_sql)

    def _inputs(self, model: Model, baseline: BaselineTables) -> dict[Relation, Table]:
        """The migrated sources, and other models as they were, which is how the remedy must leave them."""
        tables: dict[Relation, Table] = {}
        for relation in model.inputs:
            state = self.applied.migrated.states.get(relation)
            if table := state.table if state else baseline.tables.get(relation):
                tables[relation] = table
        return tables

    def _builds(self, model: Model) -> bool:
        if not isinstance(self.runner.build(model.sql, self._inputs(model, self.baseline)), Table):
            return False
        stored, then = self.next_baseline.stored, self.next_baseline.tables
        return not stored.steps(model) or isinstance(
            stored.build(self.runner, model, self._inputs(model, then)), Table
        )

    def _restores(self, model: Model) -> bool:
        if not self._equals(
            model, self.baseline, self.runner.build(model.sql, self._inputs(model, self.baseline))
        ):
            return False
        stored, then = self.next_baseline.stored, self.next_baseline.tables
        return not stored.steps(model) or self._equals(
            model, then, stored.build(self.runner, model, self._inputs(model, then))
        )

    def _equals(self, model: Model, baseline: BaselineTables, after: Table | Failure) -> bool:
        before = baseline.models.get(model.id)
        diff = self.runner.compare(before, after, brief=True) if before and isinstance(after, Table) else None
        return isinstance(diff, TableDiff) and not strictly(diff).changed


def _why_not(applied: AppliedChange, unrestored: Sequence[str], restorations: Sequence[Restoration]) -> str:
    more = f" and {len(unrestored) - _NAMED} more" if len(unrestored) > _NAMED else ""
    failed = f"No edit is proven to restore {', '.join(unrestored[:_NAMED]) or 'the reports'}{more}"
    lost = dict.fromkeys(effect.subject for effect in applied.migrated.effects if not effect.lossless)
    if lost:
        return f"{failed}: the migration loses part of {', '.join(lost)}, which no edit brings back."
    restored = {restoration.relation for restoration in restorations}
    for model in applied.selection.reached:
        if model.package and not restored.isdisjoint(model.inputs):
            return (
                f"{failed}: {file_of(model, applied.selection.project)} belongs to the installed package "
                f"{model.package}, and `dbt deps` would undo an edit. Upgrade the package, or disable that "
                "model and put an edited copy in the project."
            )
    return f"{failed}."
