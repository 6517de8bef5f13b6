"""From measured effects to the clauses and promises that bind them."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import count, pairwise

from contract_court.contracts.format.digests import digest_of
from contract_court.contracts.format.document import Clause, Contract, Promise
from contract_court.migrations.change import CODE_CALL
from contract_court.negotiation.sql_words import Words, assigned, statements
from contract_court.negotiation.terms import listed
from contract_court.simulation.results import Effect, EffectKind, Measurement
from contract_court.sql.relations import quote

TABLE_REMOVALS = (EffectKind.TABLE_RENAMED, EffectKind.TABLE_DROPPED)
COLUMN_REMOVALS = (EffectKind.RENAMED, EffectKind.DROPPED)
VALUE_CHANGES = (EffectKind.RESCALED, EffectKind.REWRITTEN)
_REPEATABLE = (*VALUE_CHANGES, EffectKind.ROWS_ADDED, EffectKind.ROWS_REMOVED)
_VOLATILE = re.compile(
    r"\b(?:now|today|random|\w*uuid\w*|\w*_timestamp)\(\)|\bnextval\("
    r'|(?<!")\b(?:current_|local)(?:date|time|timestamp)\b',
    re.IGNORECASE,
)
_BEFORE_STAR = ("select", "distinct", ",", ".", "(")
_FACTOR_TOLERANCE = 1e-9


def same(one: str | None, other: str | None) -> bool:
    """Whether two names are equal in any letter case, since warehouses fold them either way."""
    return (one or "").casefold() == (other or "").casefold()


def clause_of(effect: Effect, sql: str) -> Clause:
    return Clause(
        kind=effect.kind,
        table=effect.table,
        column=effect.column,
        new_name=effect.new_name if effect.kind in (EffectKind.RENAMED, EffectKind.TABLE_RENAMED) else None,
        old_type=effect.old_type,
        new_type=effect.new_type if effect.kind in (EffectKind.RETYPED, EffectKind.ADDED) else None,
        factor=float(effect.factor) if effect.kind is EffectKind.RESCALED and effect.factor else None,
        statements=digest_of(statements_behind(effect, sql)) if effect.kind in _REPEATABLE else None,
    )


def is_bound(clause: Clause, by: Iterable[Clause]) -> bool:
    """Whether one of these clauses is the same effect. The old type may differ, as after a widening."""
    return any(
        _is_same_effect(clause, other)
        and same(clause.subject, other.subject)
        and same(clause.new_name, other.new_name)
        and same(clause.new_type, other.new_type)
        for other in by
    )


def are_alike(some: Collection[Clause], others: Collection[Clause]) -> bool:
    return all(is_bound(c, others) for c in some) and all(is_bound(c, some) for c in others)


def statements_behind(effect: Effect | Clause, sql: str) -> list[Words]:
    """The statements that can have had this effect: all but those that plainly concern something else."""
    every = statements(sql)
    columns = {name.lower() for name in (effect.column, effect.new_name) if name}
    # A table that the script creates may be what feeds the effect, or may take the old table's place.
    created = {name for words in every if words[0] == "create" for name in _created(words)}
    tables = _names_of(effect.table, every) | created
    script = [words for words in every if not tables.isdisjoint(words)]
    if not script:
        return [words for words in every if " ".join(words[:2]) == CODE_CALL]
    alters = [words for words in script if words[0] == "alter"]
    unrelated = {words for words in alters if (columns | created).isdisjoint(words)}
    behind = [words for words in script if words not in unrelated]
    if created or not unrelated.issuperset(alters):
        return behind  # The column's values may go on under any name.
    return [words for words in _less_other_updates(script, columns) if words not in unrelated] or behind


def is_carried_out(clause: Clause, sql: str) -> bool:
    """Whether this SQL is the very SQL behind a clause that could be run twice."""
    behind = statements_behind(clause, sql) if clause.statements else None
    return bool(behind) and digest_of(behind) == clause.statements


def promises(effects: Sequence[Effect], measurement: Measurement) -> tuple[Promise, ...]:
    """A successor for each column that lives on under another name, type or meaning, in its own table."""
    going = {effect.table for effect in measurement.effects if effect.kind in TABLE_REMOVALS}
    found = []
    for table, column in dict.fromkeys((effect.table, effect.column) for effect in effects):
        by_kind = {e.kind: e for e in effects if (e.table, e.column) == (table, column)}
        if column is None or table in going or EffectKind.DROPPED in by_kind or EffectKind.ADDED in by_kind:
            continue
        renamed, retyped = by_kind.get(EffectKind.RENAMED), by_kind.get(EffectKind.RETYPED)
        expression = _expression(column, by_kind)
        if expression is None and not renamed:
            continue
        columns = (c for t in measurement.tables if t.name == table for c in t.columns)
        types = {c.name.lower(): c.declared_type for c in columns}
        name = _free_name((renamed and renamed.new_name) or column, types)
        type_ = (retyped and retyped.new_type) or types[column.lower()]
        found.append(Promise(table, column, name, type_, expression))
    return tuple(found)


def removed_by(contract: Contract) -> list[tuple[str, str | None]]:
    """The tables and columns that will be gone once the contract is carried out."""
    removed = [(c.table, c.column) for c in contract.effects if c.kind in COLUMN_REMOVALS + TABLE_REMOVALS]
    return list(dict.fromkeys([*removed, *((p.table, p.column) for p in contract.successors)]))


def is_renamed_by_plan(promise: Promise, clauses: Iterable[Clause]) -> bool:
    """Whether the successor has a name that the migration doesn't give it, as `cents_v2` has."""
    return not any(same(c.subject, promise.subject) and same(c.new_name, promise.successor) for c in clauses)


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


def _is_same_effect(clause: Clause, other: Clause) -> bool:
    if clause.kind is other.kind is EffectKind.RESCALED:
        return math.isclose(clause.factor or 0, other.factor or 0, rel_tol=_FACTOR_TOLERANCE)
    # Whether one UPDATE moves every value by one factor depends on the day's rows.
    may_flip = {clause.kind, other.kind} == set(VALUE_CHANGES) and clause.statements != digest_of([])
    return (clause.kind is other.kind or may_flip) and clause.statements == other.statements


def _names_of(table: str, every: Sequence[Words]) -> set[str]:
    """The table's name, and those that the script renames it to."""
    names = {table.rpartition(".")[2].lower()}
    for words in every:
        if not names.isdisjoint(words) and (words[0] == "rename" or ("rename", "to") in pairwise(words)):
            names.add(words[-1])
    return names


def _less_other_updates(script: Sequence[Words], columns: Collection[str]) -> list[Words]:
    """Without each UPDATE that sets neither these columns nor any that a later statement reads."""
    kept: list[Words] = []
    read = set(columns)
    reads_all = False
    for words in reversed(script):
        if reads_all or not assigned(words) or not read.isdisjoint(assigned(words)):
            kept.append(words)
            read.update(words)
            reads_all |= any(word == "*" and last in _BEFORE_STAR for last, word in pairwise(words))
    return kept[::-1]


def _created(words: Words) -> list[str]:
    """The last part of the name in CREATE ... TABLE or VIEW."""
    if "table" not in words and "view" not in words:
        return []
    head = next((words[:at] for at, word in enumerate(words) if word in ("(", "as", "like")), words)
    return [head[-1]]


def _expression(column: str, by_kind: dict[EffectKind, Effect]) -> str | None:
    if stated := next((effect.expression for effect in by_kind.values() if effect.expression), None):
        # Values from the clock or from chance can't be worked out again, so they can't be promised.
        return None if _VOLATILE.search(stated) else stated
    if (rescaled := by_kind.get(EffectKind.RESCALED)) and rescaled.factor:
        return scaled(quote(column), rescaled.factor)
    if EffectKind.REWRITTEN in by_kind and EffectKind.RETYPED not in by_kind:
        return None
    return quote(column)


def scaled(expression: str, factor: float) -> str:
    """SQL for the expression times the factor. It divides where it can: `/ 100` is exact, `* 0.01` not."""
    divisor = round(1 / factor)
    if abs(divisor) > 1 and math.isclose(divisor * factor, 1, rel_tol=_FACTOR_TOLERANCE):
        return f"{expression} / {divisor}"
    return f"{expression} * {factor:.15g}"


def _free_name(wanted: str, taken: Collection[str]) -> str:
    """The wanted name or, if the table has it already, the first free one of `name_v2`, `name_v3`..."""
    names = (wanted if number == 1 else f"{wanted}_v{number}" for number in count(1))
    return next(name for name in names if name.lower() not in taken)
