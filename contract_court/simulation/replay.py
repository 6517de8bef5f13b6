"""Measuring a migration that has already shipped."""

import math
import re
from dataclasses import replace

from contract_court.engines.differences import TableDiff
from contract_court.engines.pairing import digits
from contract_court.simulation.applied_change import AppliedChange
from contract_court.simulation.baseline import build_baseline
from contract_court.simulation.deltas import Delta, Doubt
from contract_court.simulation.effects import observe
from contract_court.simulation.query_runner import QueryRunner
from contract_court.simulation.results import Effect, EffectKind
from contract_court.sql.relations import Relation, Table

_LOSES_ROWS = re.compile(r"\s*(DELETE|TRUNCATE|MERGE)\b", re.IGNORECASE)


def for_todays_models(runner: QueryRunner, applied: AppliedChange) -> AppliedChange:
    """If the models have followed the renames, give the baseline the old values under the new names."""
    migrated, before = applied.migrated, dict(applied.before)
    for relation, then in {**migrated.held, **migrated.moved}.items():
        if relation in before and isinstance(table := runner.renamed(before[relation], then.renames), Table):
            now = applied.script.table_renames[relation] if relation in migrated.moved else relation
            del before[relation]
            before[now] = table
    as_it_was, renamed = (
        build_baseline(runner, applied.selection, tables) for tables in (applied.before, before)
    )
    if len(renamed.faults) >= len(as_it_was.faults):
        return applied
    seen = observe(runner, applied.script, before, applied.after)
    held = dict(seen.held)
    for relation, earlier in migrated.held.items():
        if earlier.doubt and relation in held:
            reach = earlier.doubt.reach
            new_names = {old.lower(): new.lower() for old, new in earlier.renames.items()}
            reach = replace(
                reach, values={new_names.get(name, name): why for name, why in reach.values.items()}
            )
            held[relation] = replace(held[relation], doubt=replace(earlier.doubt, reach=reach))
    seen = replace(seen, effects=migrated.effects, held=held)
    note = (
        "The models already use the new names, so both sides were built with today's models. "
        "To compare with the models of the time, pass their manifest's folder as --state."
    )
    return replace(applied, before=before, migrated=seen, notes=(*applied.notes, note))


def doubting_the_undo(runner: QueryRunner, applied: AppliedChange) -> AppliedChange:
    """Mark what the down section may not have brought back, so that it is never called unchanged."""
    held, lost = dict(applied.migrated.held), list[str]()
    for relation in applied.migrated.held:
        if relation in applied.before and (reach := _unrecoverable(runner, applied, relation)):
            lost += sorted(reach.causes)
            reason = (
                f"The down section can't bring back the old values of {', '.join(sorted(reach.causes))}. "
                "Pass an earlier copy of the source as --source."
            )
            held[relation] = replace(held[relation], doubt=Doubt(reason, reach))
    notes = ["The old values were made by running the down section in the sandbox."]
    if lost:
        notes.append(
            f"That can't bring back the old values of {', '.join(lost)}, so those figures are inexact."
        )
    return replace(applied, migrated=replace(applied.migrated, held=held), notes=(*applied.notes, *notes))


def _unrecoverable(runner: QueryRunner, applied: AppliedChange, relation: Relation) -> Delta:
    effects = [effect for effect in applied.migrated.effects if effect.table == str(relation)]
    lossy = {effect.column for effect in effects if effect.column and not _reversible(effect, effects)}
    # An UPDATE that the down section doesn't undo shows no effect here.
    explained = {effect.column.lower() for effect in effects if effect.column}
    updated = [
        hint.old for hint in applied.script.successors if hint.table == relation and hint.old == hint.new
    ]
    lossy.update(name for name in updated if name.lower() not in explained)
    named = [s.sql for s in applied.script.statements if relation.sql().lower() in s.sql.lower()]
    whole = any(_LOSES_ROWS.match(sql) for sql in named) or any(
        e.kind is EffectKind.TABLE_DROPPED for e in effects
    )
    if relation in applied.today and relation in applied.after:
        round_trip = runner.compare(applied.today[relation], applied.after[relation])
        whole = (
            whole or not isinstance(round_trip, TableDiff) or round_trip.rows_before != round_trip.rows_after
        )
        if isinstance(round_trip, TableDiff):
            old_names = {new: old for old, new in applied.migrated.held[relation].renames.items()}
            moved = (old_names.get(column.name, column.name) for column in round_trip.columns)
            lossy.update(name for name in moved if applied.before[relation].column(name))
    values = {name.lower(): frozenset({f"{relation}.{name}"}) for name in lossy}
    return Delta(values=values, rows=frozenset({str(relation)} if whole else ()))


def _reversible(effect: Effect, beside: list[Effect]) -> bool:
    """Judged by the types, as values that came from the down section always survive the way back up."""
    if effect.kind not in (EffectKind.RETYPED, EffectKind.RESCALED):
        return effect.lossless
    factor = next((e.factor for e in beside if e.column == effect.column and e.factor), 1.0)
    old, new = digits(effect.old_type or ""), digits(effect.new_type or "")
    if effect.new_type in ("DOUBLE", "VARCHAR") or (effect.old_type == effect.new_type and new is None):
        return effect.lossless
    return effect.lossless and bool(old and new and new[1] >= old[1] - math.log10(abs(factor)) - 1e-9)
