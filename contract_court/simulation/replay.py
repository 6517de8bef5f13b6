"""Measuring a migration that has already shipped."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace

from contract_court.blind_spots import BlindSpot, BlindSpotKind
from contract_court.engines.differences import TableDiff
from contract_court.engines.pairing import digits
from contract_court.simulation.applied_change import AppliedChange
from contract_court.simulation.baseline import build_baseline
from contract_court.simulation.deltas import BlindReach, Delta
from contract_court.simulation.effects import observe
from contract_court.simulation.query_runner import QueryRunner
from contract_court.simulation.results import Effect, EffectKind
from contract_court.sql.relations import Relation, Table

_LOSES_ROWS = re.compile(r"\b(DELETE\s+FROM|TRUNCATE|MERGE\s+INTO)\b", re.IGNORECASE)


def for_todays_models(runner: QueryRunner, applied: AppliedChange) -> AppliedChange:
    """If the models have followed the renames, give the baseline the old values under the new names."""
    migrated, before = applied.migrated, dict(applied.before)
    for relation, then in {**migrated.states, **migrated.moved}.items():
        if relation in before and isinstance(table := runner.renamed(before[relation], then.renames), Table):
            now = (
                applied.script.table_renames.get(relation, relation)
                if relation in migrated.moved
                else relation
            )
            del before[relation]
            before[now] = table
    as_it_was, renamed = (
        build_baseline(runner, applied.selection, tables) for tables in (applied.before, before)
    )
    if len(renamed.faults) >= len(as_it_was.faults):
        return applied
    seen = observe(runner, applied.script, before, applied.after)
    states = dict(seen.states)
    for relation in states.keys() & migrated.states.keys():
        then = migrated.states[relation]
        states[relation] = states[relation].behind(*(_renamed(each, then.renames) for each in then.blind))
    seen = replace(seen, effects=migrated.effects, states=states, functions=migrated.functions)
    note = (
        "The models already use the new names, so both sides were built with today's models. "
        "To compare with the models of the time, pass their manifest's folder as --state."
    )
    return replace(applied, before=before, migrated=seen, notes=(*applied.notes, note))


def _renamed(blind: BlindReach, renames: Mapping[str, str]) -> BlindReach:
    new = {old.lower(): name.lower() for old, name in renames.items()}
    values, types = (
        {new.get(n, n): why for n, why in p.items()} for p in (blind.reach.values, blind.reach.types)
    )
    return replace(blind, reach=replace(blind.reach, values=values, types=types))


def with_lost_values(runner: QueryRunner, applied: AppliedChange) -> AppliedChange:
    """Mark what the down section may not have brought back, so that it is never called unchanged."""
    states, lost = dict(applied.migrated.states), list[str]()
    for relation in applied.migrated.states:
        if relation in applied.before and (reach := _unrecoverable(runner, applied, relation)):
            lost += sorted(reach.causes)
            reason = f"The down section can't bring back the old values of {', '.join(sorted(reach.causes))}."
            remedy = "Pass an earlier copy of the source as --source."
            spot = BlindSpot(BlindSpotKind.LOST_VALUES, str(relation), reason, remedy)
            states[relation] = states[relation].behind(BlindReach(spot, reach))
    notes = ["The old values were made by running the down section in the sandbox."]
    if lost:
        notes.append(
            f"That can't bring back the old values of {', '.join(lost)}, so those figures are inexact."
        )
    return replace(applied, migrated=replace(applied.migrated, states=states), notes=(*applied.notes, *notes))


def _unrecoverable(runner: QueryRunner, applied: AppliedChange, relation: Relation) -> Delta:
    effects = [effect for effect in applied.migrated.effects if effect.table == str(relation)]
    lossy = {effect.column for effect in effects if effect.column and not _reversible(effect, effects)}
    # An UPDATE that the down section doesn't undo shows no effect here.
    explained = {effect.column.lower() for effect in effects if effect.column}
    updated = [
        hint.old for hint in applied.script.successors if hint.table == relation and hint.old == hint.new
    ]
    lossy.update(name for name in updated if name.lower() not in explained)
    statements = applied.script.statements if relation in applied.script.row_writes else ()
    whole = any(_LOSES_ROWS.search(each.sql) for each in statements) or any(
        e.kind is EffectKind.TABLE_DROPPED for e in effects
    )
    if relation in applied.today and relation in applied.after:
        round_trip = runner.compare(applied.today[relation], applied.after[relation])
        whole = (
            whole or not isinstance(round_trip, TableDiff) or round_trip.rows_before != round_trip.rows_after
        )
        if isinstance(round_trip, TableDiff):
            old_names = applied.migrated.states[relation].old_names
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
