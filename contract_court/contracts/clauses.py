"""From measured effects to the clauses and promises that bind them."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import count

from contract_court.contracts.digests import digest_of
from contract_court.contracts.document import Clause, Promise
from contract_court.engines.relations import quote
from contract_court.negotiation.sql_words import Words, statements
from contract_court.negotiation.terms import listed
from contract_court.simulation.results import Effect, EffectKind, Finding, Measurement

TABLE_REMOVALS = (EffectKind.TABLE_RENAMED, EffectKind.TABLE_DROPPED)
COLUMN_REMOVALS = (EffectKind.RENAMED, EffectKind.DROPPED)
VALUE_CHANGES = (EffectKind.RESCALED, EffectKind.REWRITTEN)
_TOLD_BY_SQL = (EffectKind.REWRITTEN, EffectKind.ROWS_ADDED, EffectKind.ROWS_REMOVED)
_FACTOR_TOLERANCE = 1e-9


def same(one: str | None, other: str | None) -> bool:
    """Warehouses fold names to either case."""
    return (one or "").casefold() == (other or "").casefold()


def causes(finding: Finding, measurement: Measurement) -> list[Effect]:
    """The effects that a model's trouble is put down to. An added column is the last to be blamed."""
    reaching = [effect for effect in measurement.effects if effect.subject in finding.causes]
    if not reaching and not is_edited(finding, measurement):
        reaching = list(measurement.effects)
    return [effect for effect in reaching if effect.kind is not EffectKind.ADDED] or reaching


def is_edited(finding: Finding, measurement: Measurement) -> bool:
    """Whether an edit to a model affects this one, apart from any effect. That cause is the model's name."""
    return not set(finding.causes).isdisjoint(other.name for other in measurement.findings)


def harmful(measurement: Measurement) -> list[Effect]:
    """The effects that affect a report, which are the ones that need a contract."""
    blamed = {effect for report in measurement.affected_reports for effect in causes(report, measurement)}
    return [effect for effect in measurement.effects if effect in blamed]


def clause_of(effect: Effect, sql: str) -> Clause:
    return Clause(
        kind=effect.kind,
        table=effect.table,
        column=effect.column,
        new_name=effect.new_name if effect.kind in (EffectKind.RENAMED, EffectKind.TABLE_RENAMED) else None,
        old_type=effect.old_type,
        new_type=effect.new_type if effect.kind in (EffectKind.RETYPED, EffectKind.ADDED) else None,
        factor=float(effect.factor) if effect.kind is EffectKind.RESCALED and effect.factor else None,
        statements=digest_of(statements_behind(effect, sql)) if effect.kind in _TOLD_BY_SQL else None,
    )


def is_bound(clause: Clause, by: Iterable[Clause]) -> bool:
    """The old type is no part of the match, because a column may be widened while it is protected."""
    return any(
        clause.kind is other.kind
        and same(clause.subject, other.subject)
        and same(clause.new_name, other.new_name)
        and same(clause.new_type, other.new_type)
        and math.isclose(clause.factor or 0, other.factor or 0, rel_tol=_FACTOR_TOLERANCE)
        and clause.statements == other.statements
        for other in by
    )


def are_alike(some: Collection[Clause], others: Collection[Clause]) -> bool:
    return all(is_bound(c, others) for c in some) and all(is_bound(c, some) for c in others)


def statements_behind(effect: Effect, sql: str) -> list[Words]:
    """The statements that can have had this effect: all but those that plainly concern something else."""
    every = statements(sql)
    table = effect.table.rpartition(".")[2].lower()
    columns = {name.lower() for name in (effect.column, effect.new_name) if name}
    # A table that the script creates may be what feeds the effect, or may take the old table's place.
    created = {name for words in every if words[0] == "create" for name in _created(words)}
    return [
        words
        for words in every
        if not created.isdisjoint(words)
        or (table in words and (words[0] != "alter" or not columns.isdisjoint(words)))
    ]


def promises(effects: Sequence[Effect], measurement: Measurement) -> tuple[Promise, ...]:
    """A successor for each column that lives on under another name, type or meaning."""
    found = []
    for table, column in dict.fromkeys((effect.table, effect.column) for effect in effects):
        by_kind = {e.kind: e for e in effects if (e.table, e.column) == (table, column)}
        if column is None or EffectKind.DROPPED in by_kind or EffectKind.ADDED in by_kind:
            continue
        renamed, retyped = by_kind.get(EffectKind.RENAMED), by_kind.get(EffectKind.RETYPED)
        expression = _expression(column, by_kind)
        if expression is None and not renamed:
            continue
        types = {c.name.lower(): c.type for t in measurement.tables if t.name == table for c in t.columns}
        name = _free_name((renamed and renamed.new_name) or column, types)
        type_ = (retyped and retyped.new_type) or types[column.lower()]
        found.append(Promise(table, column, name, type_, expression))
    return tuple(found)


def is_reversible(effects: Sequence[Effect]) -> bool:
    """Whether a view could work the old columns out from their successors."""
    kinds = (EffectKind.RENAMED, EffectKind.RETYPED, EffectKind.RESCALED)
    return all(effect.kind in kinds and effect.lossless for effect in effects)


def describe(clauses: Iterable[Clause]) -> str:
    """For example `renames raw.t.a to b and rescales it by 0.01`."""
    phrases, last = [], None
    for clause in clauses:
        shown = replace(clause, table="it", column=None) if clause.subject == last else clause
        phrases.append(_PHRASES[clause.kind].format(c=shown))
        last = clause.subject
    return listed(phrases)


_PHRASES = {
    EffectKind.ADDED: "adds {c.subject}",
    EffectKind.RENAMED: "renames {c.subject} to {c.new_name}",
    EffectKind.DROPPED: "drops {c.subject}",
    EffectKind.RETYPED: "retypes {c.subject} to {c.new_type}",
    EffectKind.RESCALED: "rescales {c.subject} by {c.factor}",
    EffectKind.REWRITTEN: "rewrites {c.subject}",
    EffectKind.ROWS_ADDED: "adds rows to {c.subject}",
    EffectKind.ROWS_REMOVED: "removes rows from {c.subject}",
    EffectKind.TABLE_RENAMED: "renames {c.subject} to {c.new_name}",
    EffectKind.TABLE_DROPPED: "drops {c.subject}",
}


def _created(words: Words) -> list[str]:
    """The last part of the name in CREATE ... TABLE or VIEW."""
    if "table" not in words and "view" not in words:
        return []
    head = next((words[:at] for at, word in enumerate(words) if word in ("(", "as", "like")), words)
    return [head[-1]]


def _expression(column: str, by_kind: dict[EffectKind, Effect]) -> str | None:
    if stated := next((effect.expression for effect in by_kind.values() if effect.expression), None):
        return stated
    if (rescaled := by_kind.get(EffectKind.RESCALED)) and rescaled.factor:
        return scaled(quote(column), rescaled.factor)
    if EffectKind.REWRITTEN in by_kind and EffectKind.RETYPED not in by_kind:
        return None
    return quote(column)


def scaled(expression: str, factor: float) -> str:
    """Dividing by 100 is exact where multiplying by 0.01 is not."""
    divisor = round(1 / factor)
    if abs(divisor) > 1 and math.isclose(divisor * factor, 1, rel_tol=_FACTOR_TOLERANCE):
        return f"{expression} / {divisor}"
    return f"{expression} * {factor:.15g}"


def _free_name(wanted: str, taken: Collection[str]) -> str:
    """One name cannot hold two meanings, so a column that changes in place goes on as `name_v2`."""
    names = (wanted if number == 1 else f"{wanted}_v{number}" for number in count(1))
    return next(name for name in names if name.lower() not in taken)
