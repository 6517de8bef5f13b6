"""Named types. The sandbox has none, so a change to one is applied to each column that has it."""

import re
from collections.abc import Sequence

from sqlglot import exp

from contract_court.blind_spots import BlindSpotKind
from contract_court.errors import MigrationError
from contract_court.migrations.translation import columns, expressions, views
from contract_court.migrations.translation.cursor import Cursor
from contract_court.migrations.translation.definitions import data_type
from contract_court.migrations.translation.gaps import Reach
from contract_court.migrations.translation.state import TranslationState
from contract_court.migrations.translation.tracked import TrackedColumn, TrackedTable
from contract_court.sql.datatypes import enum_of, is_text, labels_of, source_type

Use = tuple[TrackedTable, TrackedColumn]


def create_type(cursor: Cursor, state: TranslationState) -> None:
    cursor.accept("IF NOT EXISTS")
    name = cursor.dotted()[-1].lower()
    if cursor.at("AS (", "AS RANGE"):
        state.note(f"the type {name} changes no data. Its values are taken as text.")
        return
    cursor.accept("AS")
    state.names.types[name] = expressions.resolve_type(data_type(cursor), state)
    # A domain's constraints can only make production refuse a value.
    if not cursor.at("CHECK", "CONSTRAINT", "NOT NULL", "NULL", "DEFAULT"):
        cursor.finish()


def drop_type(cursor: Cursor, state: TranslationState) -> None:
    cursor.accept("IF EXISTS")
    for item in cursor.items():
        name = item.dotted()[-1].lower()
        if item.accept("CASCADE", "RESTRICT") == "CASCADE":
            for table, column in _certain_uses(state, name):
                views.drop_readers(state, table.relation, column)
                columns.drop(state, table, column)
        item.finish()
        state.names.types.pop(name, None)


def alter_type(cursor: Cursor, state: TranslationState) -> None:
    name = cursor.dotted()[-1].lower()
    action = cursor.expect("ADD VALUE", "RENAME VALUE", "RENAME TO")
    if action == "ADD VALUE":
        cursor.accept("IF NOT EXISTS")
        label, side = cursor.string(), cursor.accept("BEFORE", "AFTER")
        _add_value(state, name, label, side, cursor.string() if side else "")
    elif action == "RENAME VALUE":
        old = cursor.string()
        cursor.expect("TO")
        _rename_value(state, name, old, cursor.string())
    else:
        _rename_type(state, name, cursor.name().lower())
    cursor.finish()


def _add_value(state: TranslationState, name: str, label: str, side: str, neighbour: str) -> None:
    def widened(labels: Sequence[str]) -> exp.DataType:
        at = labels.index(neighbour) + (side == "AFTER") if neighbour in labels else len(labels)
        return enum_of(dict.fromkeys((*labels[:at], label, *labels[at:])))

    uses = _uses(state, name)
    if not uses:
        state.note(f"no column is known to have the type {name}, so rows with {label!r} were not tried.")
    for table, column in uses:
        labels = labels_of(column.type)
        if label in labels:
            continue
        if labels:
            columns.convert(state, table, column, widened(labels), column.reference())
        # Where the column is text nothing is run, but the what-if needs the table and its readers.
        state.writes.add(table.relation)
        column.new_values, column.type_constraint = (*column.new_values, label), None
    if name in state.names.types:
        state.names.types[name] = widened(labels_of(state.names.types[name]))


def _rename_value(state: TranslationState, name: str, old: str, new: str) -> None:
    def relabelled(datatype: exp.DataType) -> exp.DataType:
        labels = labels_of(datatype)
        if labels and old not in labels:
            raise MigrationError(f"The type {name} has no value {old!r}", remedy="Check its spelling.")
        return enum_of(new if label == old else label for label in labels) if labels else datatype

    for table, column in _certain_uses(state, name):
        text = exp.cast(column.reference(), source_type("TEXT").copy())
        value = exp.case().when(text.eq(exp.Literal.string(old)), exp.Literal.string(new)).else_(text)
        columns.convert(state, table, column, relabelled(column.type), value)
        column.type_constraint, column.rewritten = None, True
        if state.models_run_here:
            state.add_gap(
                BlindSpotKind.TYPE,
                f"{table.relation}.{column.name}",
                f"The type {name} loses the label {old!r}, and Postgres refuses a query that names it.",
                Reach().add(table.relation, [column.name]),
                alters_rows=False,
            )
    if name in state.names.types:
        state.names.types[name] = relabelled(state.names.types[name])


def _rename_type(state: TranslationState, name: str, new: str) -> None:
    for _, column in _uses(state, name):
        column.type_name = new
    if name in state.names.types:
        state.names.types[new] = state.names.types.pop(name)


def _certain_uses(state: TranslationState, name: str) -> list[Use]:
    """For a statement that changes values, not finding the type's columns must not pass for safety."""
    uses = _uses(state, name)
    if not uses and name not in state.names.types:
        raise MigrationError(
            f"The source doesn't show which columns have the type {name}",
            remedy="Write the change as an UPDATE or an ALTER of those columns.",
        )
    return uses


def _uses(state: TranslationState, name: str) -> list[Use]:
    """The columns of a type: by its labels where the source keeps enums, and otherwise by its name."""
    names = state.names
    relations = [
        relation
        for relation in names.relations
        if relation in names.source.preferred or not names.source.preferred or relation in names.named
    ]
    every = [(table, column) for table in map(names.at, relations) for column in table.columns]
    unnamed = [(table, column) for table, column in every if column.origin and not column.type_name]
    labels = labels_of(names.types[name]) if name in names.types else ()
    found = [(table, column) for table, column in unnamed if labels and labels_of(column.type) == labels]
    if not found and (name not in names.types or name in map(str.lower, names.source.enums)):
        found = [(table, column) for table, column in unnamed if _is_named_after(name, table, column)]
        for table, column in found:
            state.note(f"{table.relation}.{column.name} is taken to have the type {name}, by its name.")
    for _, column in found:
        column.type_name = name
    uses = [(table, column) for table, column in every if column.type_name == name]
    names.named.update(table.relation for table, _ in uses)
    return uses


def _is_named_after(type_name: str, table: TrackedTable, column: TrackedColumn) -> bool:
    """Such as `status`, `order_status`, `OrderStatus` or `enum_orders_status` for orders.status."""
    if not is_text(column.type) and not labels_of(column.type):
        return False
    owner, field = (re.sub(r"[\W_]", "", name.lower()) for name in (table.relation.name, column.name))
    singular = re.sub(r"ies$", "y", owner).removesuffix("s")
    pattern = f"(enum)?({owner}|{singular})?{field}(enum|type|t)?"
    return re.fullmatch(pattern, re.sub(r"[\W_]", "", type_name)) is not None
