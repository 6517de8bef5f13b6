"""Changes that leave today's rows alone, and alter what future rows can hold."""

import re
from collections.abc import Iterator, Sequence

from sqlglot import exp

from contract_court.blind_spots import Caution, CautionKind
from contract_court.migrations.change import FutureRisk
from contract_court.migrations.translation.added_constraints import AddedUniqueKey
from contract_court.migrations.translation.state import TranslationState
from contract_court.migrations.translation.tracked import TrackedColumn, TrackedTable
from contract_court.sql import datatypes
from contract_court.sql.relations import Relation

_Type = exp.DataType.Type
# How many whole digits each holds in full.
_DIGITS = {
    **dict.fromkeys((_Type.TINYINT, _Type.UTINYINT), 2),
    **dict.fromkeys((_Type.SMALLINT, _Type.USMALLINT), 4),
    **dict.fromkeys((_Type.INT, _Type.UINT), 9),
    **dict.fromkeys((_Type.BIGINT, _Type.UBIGINT), 18),
    _Type.INT128: 38,
}
NAMES_A_UNIQUE_KEY = re.compile(r"(?<!f)key$|uniq|(^|_)(uq|uk|ux|pk)(_|$)|^primary$", re.IGNORECASE)


def add(
    state: TranslationState, kind: CautionKind, relation: Relation, columns: Sequence[str], message: str
) -> None:
    """A caution about a table under its present name. A new table has no readers to warn."""
    table = next((table for table in state.names.tracked if table.relation == relation), None)
    old = table.source if table else relation
    if old is not None:
        names = tuple((c.origin or name) if table and (c := table.find(name)) else name for name in columns)
        subject = f"{old}.{names[0]}" if len(names) == 1 else str(old)
        state.risks.append(FutureRisk(Caution(kind, subject, message), old, names))


def future_risks(state: TranslationState) -> tuple[FutureRisk, ...]:
    """They come from how the script leaves each table, so what it drops and puts back raises none."""
    for table in state.names.tracked:
        for column in table.columns if table.origin else ():
            for kind, message in _of_column(state, table, column):
                add(state, kind, table.relation, [column.name], f"{table.relation}.{column.name} {message}")
        for name in table.dropped_constraints:
            _of_constraint(state, table, name)
    was = {(trigger.name, trigger.table): trigger.enabled for trigger in state.names.source.objects.triggers}
    for trigger in state.objects.triggers:
        if was.get((trigger.name, trigger.table), trigger.enabled) != trigger.enabled:
            left = "enabled" if trigger.enabled else "disabled"
            message = f"The trigger {trigger.name} on {trigger.table} is left {left}."
            add(state, CautionKind.TRIGGER, trigger.table, (), message)
    return tuple(dict.fromkeys(state.risks))


def _of_column(
    state: TranslationState, table: TrackedTable, column: TrackedColumn
) -> Iterator[tuple[CautionKind, str]]:
    if not (table.origin and column.origin):
        return
    if column.new_values:
        listed = ", ".join(map(repr, column.new_values))
        yield (
            CautionKind.NEW_VALUE,
            f"{'can now also hold' if column.knows_old_values else 'can hold'} {listed}.",
        )
    if column.default is None and column.required is None and column.declared_type is None:
        return
    source = state.names.source
    declared = source.constraints(table.origin)
    # A copy of the rows declares nothing, so there the statement is taken at its word.
    is_known = source.objects.complete or bool(declared.not_null or declared.defaults)
    old_default = declared.defaults.get(column.origin, "")
    had_default = bool(old_default) or column.origin in declared.unevaluated
    if column.default and _bare(column.default) != _bare(old_default):
        was = f", not {old_default}" if old_default else ""
        yield (
            CautionKind.DEFAULT,
            f"has a new default: rows that leave it out will get {column.default}{was}.",
        )
    elif column.default == "" and (had_default or not (is_known or column.restated)):
        yield CautionKind.DEFAULT, "loses its default: rows that leave it out will get NULL, or be refused."
    was_required = column.origin in (*declared.not_null, *declared.unevaluated)
    if column.required is False and (was_required or not (is_known or column.restated)):
        yield CautionKind.NULLABLE, "can now be NULL, which filters, joins and totals leave out."
    if column.declared_type is not None:
        old = next(c for c in source.columns(table.origin) if c.name == column.origin)
        length = datatypes.length_limit(column.declared_type, state.dialect)
        if length and length < declared.lengths.get(column.origin, length + 1):
            yield CautionKind.NARROWED_TYPE, f"now holds at most {length} characters. Today's values fit."
        elif _is_narrower(column.type, datatypes.source_type(old.type)):
            yield (
                CautionKind.NARROWED_TYPE,
                f"narrows from {old.type} to {column.type.sql('duckdb')}. "
                "Later values that don't fit will be rounded or refused.",
            )


def _of_constraint(state: TranslationState, table: TrackedTable, name: str) -> None:
    objects = state.names.source.objects
    if any(added.name.lower() == name for added in (*table.constraints, *table.lifted_constraints)):
        return
    _, key = objects.unique_keys.get(name, (None, ()))
    if name in objects.unique_keys or (not objects.complete and NAMES_A_UNIQUE_KEY.search(name)):
        kept = (added for added in table.constraints if isinstance(added, AddedUniqueKey) and not added.where)
        if not any({column.origin for column in added.columns} <= set(key) for added in kept):
            what = f"values of ({', '.join(key)})" if key else "rows"
            message = f"{table.relation} loses the unique key {name}, so it can now hold duplicate {what}."
            add(state, CautionKind.UNIQUENESS, table.relation, (), message)
    elif not any(column.new_values for column in table.columns):
        columns = [column.name for column in table.columns if f"_{column.name.lower()}_" in f"_{name}_"]
        message = f"{table.relation} loses the constraint {name}, so it can now hold rows that break it."
        add(state, CautionKind.CONSTRAINT, table.relation, columns, message)


def _bare(default: str) -> str:
    """A default without the cast that Postgres adds to a constant."""
    return re.sub(r"(?is)^CAST\((.*) AS [\w ]+\)$", r"\1", default)


def _is_narrower(new: exp.DataType, old: exp.DataType) -> bool:
    if datatypes.is_text(old):
        return not datatypes.is_text(new)
    if datatypes.labels_of(old) and datatypes.labels_of(new):
        return not set(datatypes.labels_of(old)) <= set(datatypes.labels_of(new))
    if datatypes.family_of(old) == "time":
        return old.this != new.this and new.this in (_Type.DATE, _Type.TIME, _Type.TIMESTAMP_S)
    if datatypes.family_of(old) != "number":
        return False
    if new.this in (_Type.FLOAT, _Type.DOUBLE):
        return bool(new.this == _Type.FLOAT != old.this)
    before, after = _digits(old), _digits(new)
    if after is None:
        return bool(new.this == _Type.BOOLEAN)
    return before is None or after[0] < before[0] or after[1] < before[1]


def _digits(number: exp.DataType) -> tuple[int, int] | None:
    """The digits before and after the point. None for a type that isn't exact."""
    if number.this == _Type.DECIMAL and number.expressions and number.expressions[0].name.isdecimal():
        scale = datatypes.scale_of(number)
        return int(number.expressions[0].name) - scale, scale
    return (_DIGITS[number.this], 0) if number.this in _DIGITS else None
