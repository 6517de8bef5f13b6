"""The edit that gives the baseline's numbers back, proven by a further pass."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from contract_court.engines.differences import TableDiff
from contract_court.engines.pairing import strictly
from contract_court.engines.protocol import Failure
from contract_court.lineage.remedy import Edit, Restoration, restore_edits
from contract_court.project.graph import Model
from contract_court.simulation.applied_change import AppliedChange
from contract_court.simulation.baseline import BaselineTables
from contract_court.simulation.next_run.build import NextBaseline, next_pass
from contract_court.simulation.next_run.remedies import unrestored
from contract_court.simulation.passes import run_pass
from contract_court.simulation.query_runner import QueryRunner
from contract_court.simulation.results import Effect, EffectKind, Remedy
from contract_court.sql.relations import Relation, Table

_RESTORABLE = (EffectKind.RENAMED, EffectKind.RETYPED, EffectKind.RESCALED)
_NAMED = 3


def find_remedy(
    runner: QueryRunner, applied: AppliedChange, baseline: BaselineTables, next_baseline: NextBaseline
) -> Remedy | None:
    """None when the change is of no kind that an edit could undo."""
    restorations = list(_restorations(applied))
    if not restorations:
        return None
    edits = _Search(runner, applied, baseline, next_baseline, restorations).edits()
    selection = applied.selection
    edited = tuple(edits.get(model.id, model) for model in selection.reached)
    proof_selection = replace(selection, reached=edited, edited=selection.edited | edits.keys())
    proof = run_pass(runner, proof_selection, baseline, applied.migrated, patched=False)
    failing = {
        name
        for done in (proof, next_pass(next_baseline, proof))
        for name in unrestored(edited, done.outcomes)
    }
    changed = [
        model for model in selection.reached if model.id in edits and edits[model.id].raw_sql != model.raw_sql
    ]
    if failing or not changed:
        return Remedy(False, _why_not(applied.migrated.effects, sorted(failing)))
    diffs = [_unified_diff(selection.project.root, model, edits[model.id].raw_sql) for model in changed]
    files = ", ".join(model.path for model in changed)
    if not all(diffs):
        return Remedy(
            False, f"An edit was found, but {files} is not as the manifest has it. Compile, and run again."
        )
    return Remedy(
        True, f"Edit {files}. With this edit every report has the baseline's rows again.", "".join(diffs)
    )


def _restorations(applied: AppliedChange) -> Iterator[Restoration]:
    for relation, state in applied.migrated.states.items():
        effects = [e for e in applied.migrated.effects if e.table == str(relation) and e.kind in _RESTORABLE]
        for name in dict.fromkeys(effect.column or "" for effect in effects):
            old = applied.before[relation].column(name)
            new = state.table.column(state.renames.get(name, name)) if state.table else None
            factor = next((e.factor for e in effects if e.column == name and e.factor), None)
            if old and new:
                yield Restoration(relation, old, new, factor)


@dataclass(frozen=True)
class _Search:
    """For each model that reads a restored column, the first candidate that gives its baseline back."""

    runner: QueryRunner
    applied: AppliedChange
    baseline: BaselineTables
    next_baseline: NextBaseline
    restorations: Sequence[Restoration]

    def edits(self) -> dict[str, Model]:
        """The edited models, by id."""
        found: dict[str, Model] = {}
        inlined: dict[str, str] = {}
        restored = {restoration.relation for restoration in self.restorations}
        for model in self.applied.selection.reached:
            if restored.isdisjoint(model.inputs) or model.obstacle:
                continue
            edited = next(filter(self._restores, self._candidates(model, inlined)), None)
            if edited and (edited.sql, edited.step) != (model.sql, model.step):
                found[model.id] = edited
                if model.materialized == "ephemeral":
                    inlined[model.sql.strip()] = edited.sql.strip()
        return found

    def _candidates(self, model: Model, inlined: Mapping[str, str]) -> Iterator[Model]:
        """An edit to the file shows in the SQL of a full build, in that of the next run, or in both."""
        full = {edit.raw_sql: edit.sql for edit in reversed(list(self._edits(model, inlined)))}
        steps = (
            self._edits(replace(model, sql=model.step.sql), inlined) if model.step and model.step.sql else ()
        )
        stepped = {edit.raw_sql: edit.sql for edit in reversed(list(steps))}
        for raw_sql in dict.fromkeys((*reversed(full), *reversed(stepped))):
            step = model.step and replace(model.step, sql=stepped.get(raw_sql, model.step.sql))
            yield replace(model, raw_sql=raw_sql, sql=full.get(raw_sql, model.sql), step=step)

    def _edits(self, model: Model, inlined: Mapping[str, str]) -> Iterator[Edit]:
        edits = [Edit(model.sql, model.raw_sql)]
        if model.path and not model.package:
            own = self.baseline.schemas(
                [model.relation] if model.step and model.relation.name in model.sql else []
            )
            schemas = own | self.baseline.schemas(model.inputs)
            edits += restore_edits(model, self.runner.dialect, schemas, self.restorations)
            if model.id in self.applied.selection.edited:
                # A pull request may have followed the rename, which leaves only the values to restore.
                followed = [replace(r, old=replace(r.old, name=r.new.name)) for r in self.restorations]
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
        diff = self.runner.compare(before, after) if before and isinstance(after, Table) else None
        return isinstance(diff, TableDiff) and not strictly(diff).changed


def _why_not(effects: Sequence[Effect], unrestored: Sequence[str]) -> str:
    more = f" and {len(unrestored) - _NAMED} more" if len(unrestored) > _NAMED else ""
    failed = f"No edit is proven to restore {', '.join(unrestored[:_NAMED]) or 'the reports'}{more}"
    lost = dict.fromkeys(effect.subject for effect in effects if not effect.lossless)
    if lost:
        return f"{failed}: the migration loses part of {', '.join(lost)}, which no edit brings back."
    return f"{failed}."


def _unified_diff(root: Path, model: Model, raw_sql: str) -> str:
    """A patch of the file as it is on disk, line ends and all; empty if the model is not in it."""
    try:
        old = (root / model.path).read_bytes().decode()
    except (OSError, UnicodeDecodeError):
        return ""
    line_end = "\r\n" if "\r\n" in old else "\n"
    stale, fresh = (text.replace("\r\n", "\n").replace("\n", line_end) for text in (model.raw_sql, raw_sql))
    before, after = (_lines(text) for text in (old, old.replace(stale, fresh, 1)))
    path = Path(model.path).as_posix() + ("\t" if " " in model.path else "")
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
        for line in difflib.unified_diff(before, after, f"a/{path}", f"b/{path}")
    )


def _lines(text: str) -> list[str]:
    """Split as git does, at line feeds alone."""
    *whole, rest = text.split("\n")
    return [f"{line}\n" for line in whole] + ([rest] if rest else [])
