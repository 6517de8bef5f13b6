"""Adding, renaming, dropping and retyping columns."""

from dataclasses import replace

from sqlglot import exp

from contract_court.blind_spots import BlindSpotKind
from contract_court.errors import MigrationError, UntranslatableError
from contract_court.migrations.translation import (
    constraints,
    expressions,
    retypes,
    screening,
    sequences,
    side_effects,
    views,
)
from contract_court.migrations.translation.added_constraints import AddedCheck, AddedForeignKey
from contract_court.migrations.translation.bodies import words_of
from contract_court.migrations.translation.definitions import ColumnDefinition
from contract_court.migrations.translation.expressions import spell
from contract_court.migrations.translation.gaps import Reach
from contract_court.migrations.translation.state import TranslationState
from contract_court.migrations.translation.tracked import Derivation, TrackedColumn, TrackedTable
from contract_court.sql import datatypes
from contract_court.sql.dialects import traits
from contract_court.sql.relations import quote
from contract_court.sql.translation import arithmetic
from contract_court.sql.translation.inference import type_of
from contract_court.sql.translation.text import array_literal


def declare(state: TranslationState, table: TrackedTable, written: ColumnDefinition) -> str:
    """Track a new column, and give its name, type and default as DuckDB spells them."""
    _require_free(table, written.name)
    column = TrackedColumn(written.name, _resolved(written.type, state))
    table.columns.append(column)
    column.collated = retypes.is_collated(written, state)
    _limit_values(state, table, column, written.type)
    if column.type.this == datatypes.Type.UNKNOWN:
        if not written.generated:
            raise MigrationError(f"The column {written.name} has no type", remedy="Give it one.")
        formula = expressions.value(written.generated, state, table)
        column.type = type_of(formula, expressions.column_types(table))
    declaration = f"{quote(column.name)} {spell(column.type)}{_collate(state, written)}"
    if written.identity:
        column.derivation = Derivation()
        return f"{declaration} DEFAULT {sequences.for_identity(state, table, column)}"
    if not written.default:
        return declaration
    column.default = written.default
    default = _default(state, column, written.default)
    if default is None:
        return declaration
    column.derivation = Derivation(expression=default)
    return f"{declaration} DEFAULT {spell(default)}"


def complete(state: TranslationState, table: TrackedTable, written: ColumnDefinition) -> None:
    """Apply what DuckDB can't take in a column's declaration."""
    column = table.column(written.name)
    if written.generated:
        try:
            column.generated = table.formula(screening.value(written.generated, state, table))
        except UntranslatableError as error:
            column.unfilled = True
            mark_unknown(state, table, column, f"{error.cause}, so the generated column was not filled.")
        regenerate(state, table, column)
    if written.not_null and not column.unfilled:
        set_not_null(state, table, column, True)
    for constraint in written.constraints:
        constraints.add(state, table, constraint, column)
    if written.after is not None:
        move(table, column, written.after)


def add(state: TranslationState, table: TrackedTable, written: ColumnDefinition) -> None:
    state.alter(table, f"ADD COLUMN {declare(state, table, written)}")
    column = table.columns[-1]
    if column.unfilled:
        mark_unknown(state, table, column, "DuckDB can't compute the default, so the column was not filled.")
        if not state.objects.own_functions.isdisjoint(words_of(written.default)):
            reason = f"The default of {column.name} calls a stored function that writes, and was not run."
            writes = side_effects.reach_of(written.default, state)
            state.add_gap(BlindSpotKind.FUNCTION, f"{table.relation}.{column.name}", reason, writes)
    if state.family == "mysql" and written.not_null and not (written.default or written.identity):
        _fill_as_mysql_does(state, table, column)
    if written.default and column.type_constraint:
        state.require(table, column.type_constraint)
    complete(state, table, written)
    if state.tool in ("prisma", "alembic") and not written.generated:
        table.unpaired_additions.append(column)


def rename(state: TranslationState, table: TrackedTable, column: TrackedColumn, name: str) -> None:
    if name == column.name:
        return
    if name.lower() != column.name.lower():
        _require_free(table, name)
    state.alter(table, f"RENAME COLUMN {quote(column.name)} TO {quote(name)}")
    state.changed.add(table.relation, [column.name])
    for reach in (state.changed, *(gap.reach for gap in state.gaps)):
        reach.copy_column(table.relation, column.name, name)
    column.name = name


def drop(state: TranslationState, table: TrackedTable, column: TrackedColumn) -> None:
    views.require_unread(state, table, column, "drop")
    state.alter(table, f"DROP COLUMN {quote(column.name)}")
    state.changed.add(table.relation, [column.name])
    table.columns.remove(column)
    table.constraints = [added for added in table.constraints if column not in added.columns]
    for other in state.names.tracked:
        other.constraints = [
            added
            for added in other.constraints
            if not (isinstance(added, AddedForeignKey) and column in added.parent_columns)
        ]
    for dependent in table.columns:
        if dependent.generated and column in dependent.generated.columns.values():
            raise MigrationError(
                f"The generated column {dependent.name} depends on {column.name}",
                remedy=f"Drop the expression of {dependent.name} first.",
            )
    if state.tool in ("prisma", "alembic"):
        table.unpaired_drops.append(column)


def retype(
    state: TranslationState, table: TrackedTable, column: TrackedColumn, written: ColumnDefinition
) -> None:
    retypes.require_allowed(state, table, column, written)
    column.declared_type = written.type
    if not retypes.record_gaps(state, table, column, written):
        return
    target = _resolved(written.type, state)
    if labels := datatypes.labels_of(target):
        _notice_new_labels(column, labels)
    if _stands_for(column.type, target, state.dialect):
        target = column.type
    value = expressions.value(written.using, state, table) if written.using else column.reference()
    bare = value.unnest()
    while isinstance(bare, exp.Cast):
        bare = bare.this.unnest()
    column.rewritten |= not retypes.is_just(bare, column)
    if state.dialect == "postgres":
        retypes.require_cast(state, table, column, target, value)
    value = arithmetic.narrowed(value, target, state.dialect, expressions.column_types(table))
    if datatypes.family_of(column.type) == "time":
        value = arithmetic.rounded_time(value, target, datatypes.second_digits(written.type, state.dialect))
    if (places := datatypes.float_places(written.type)) is not None:
        value = exp.Round(this=exp.cast(value, "DOUBLE"), decimals=exp.Literal.number(places))
    collate = _collate(state, written)
    # A retype that names no collation takes away the one that the column had.
    resets_collation = state.dialect == "duckdb" and datatypes.is_text(target)
    if collate or resets_collation or target != column.type or value != column.reference():
        convert(state, table, column, target, value, collate)
    _limit_values(state, table, column, written.type)
    state.unverified[table] = state.line
    state.check_constraints()


def convert(
    state: TranslationState,
    table: TrackedTable,
    column: TrackedColumn,
    target: exp.DataType,
    value: exp.Expr,
    collate: str = "",
) -> None:
    using = f" USING {spell(value)}" if value != column.reference() else ""
    state.alter(table, f"ALTER COLUMN {quote(column.name)} SET DATA TYPE {spell(target)}{collate}{using}")
    state.changed.add(table.relation, [column.name])
    column.type = target
    column.derivation = stored_as(table.derive(value), target)


def stored_as(derivation: Derivation, target: exp.DataType) -> Derivation:
    """The values once a column of this type holds them."""
    value = derivation.expression
    if value is None or target.this == datatypes.Type.UNKNOWN or isinstance(value, exp.Null):
        return derivation
    return replace(derivation, expression=exp.cast(value.unnest(), target.copy(), dialect="duckdb"))


def set_not_null(state: TranslationState, table: TrackedTable, column: TrackedColumn, required: bool) -> None:
    column.required = required
    if state.rows_are_known or not required:
        state.alter(table, f"ALTER COLUMN {quote(column.name)} {'SET' if required else 'DROP'} NOT NULL")


def set_default(state: TranslationState, table: TrackedTable, column: TrackedColumn, sql: str) -> None:
    column.default, column.unfilled = sql, False
    default = _default(state, column, sql) if sql else None
    action = f"SET DEFAULT {spell(default)}" if default else "DROP DEFAULT"
    state.alter(table, f"ALTER COLUMN {quote(column.name)} {action}")


def make_identity(state: TranslationState, table: TrackedTable, column: TrackedColumn) -> None:
    default = sequences.for_identity(state, table, column)
    state.alter(table, f"ALTER COLUMN {quote(column.name)} SET DEFAULT {default}")


def move(table: TrackedTable, column: TrackedColumn, after: str) -> None:
    order = [other for other in table.columns if other is not column]
    anchor = table.column(after) if after else None
    order.insert(order.index(anchor) + 1 if anchor in order and anchor else 0, column)
    table.reordered |= order != table.columns
    table.columns = order


def regenerate(state: TranslationState, table: TrackedTable, column: TrackedColumn) -> None:
    """DuckDB can't add a generated column, so it is a plain one that is filled again after each write."""
    if column.generated:
        state.run(f"UPDATE {table.relation.sql()} SET {quote(column.name)} = {column.generated.sql()}", table)
        column.derivation = stored_as(table.derive(column.generated.current()), column.type)


def mark_unknown(state: TranslationState, table: TrackedTable, column: TrackedColumn, reason: str) -> None:
    subject, reach = f"{table.relation}.{column.name}", Reach().add(table.relation, [column.name])
    state.add_gap(BlindSpotKind.FUNCTION, subject, f"{subject}: {reason}", reach)


def _default(state: TranslationState, column: TrackedColumn, sql: str) -> exp.Expr | None:
    """None if DuckDB can't compute it."""
    try:
        return array_literal(screening.value(sql, state), column.type, state.dialect)
    except UntranslatableError:
        column.unfilled = True
        return None


def _resolved(written: exp.DataType, state: TranslationState) -> exp.DataType:
    holder = exp.Tuple(expressions=[written.copy()])
    translated: exp.DataType = expressions.translate(holder, state).expressions[0].pop()
    return translated


def _collate(state: TranslationState, written: ColumnDefinition) -> str:
    if not written.collation:
        return ""
    if state.dialect == "duckdb":
        return f" COLLATE {'.'.join(map(quote, written.collation.split('.')))}"
    state.note(f"the collation {written.collation} is not simulated: text is compared byte by byte.")
    return ""


def _stands_for(held: exp.DataType, declared: exp.DataType, dialect: str) -> bool:
    """Whether the source holds another warehouse's type in a type of its own, such as an enum as text."""
    if dialect == "duckdb":
        return False
    if traits(dialect).family == "mysql" and declared.this == datatypes.Type.TINYINT:
        return bool(held.this == datatypes.Type.BOOLEAN)
    if traits(dialect).family == "mysql" and declared.this == datatypes.Type.BOOLEAN:
        return datatypes.is_integer(held)
    return declared.this == datatypes.Type.ENUM and datatypes.is_text(held)


def _limit_values(
    state: TranslationState, table: TrackedTable, column: TrackedColumn, written: exp.DataType
) -> None:
    """Keep as a constraint what the declared type forbids and DuckDB's would allow."""
    column.type_name, column.type_constraint = datatypes.user_type_name(written), None
    labels = datatypes.labels_of(state.names.types.get(column.type_name, written))
    condition: exp.Expr
    if length := datatypes.length_limit(written, state.dialect):
        # Trailing spaces past the limit are cut without complaint.
        condition = exp.Length(this=exp.Trim(this=column.reference(), position="TRAILING")) <= length
        description = f"the limit of {length} characters on {column.name}"
    elif labels and datatypes.is_text(column.type):
        condition, description = column.reference().isin(*labels), f"the list of values of {column.name}"
    else:
        return
    column.type_constraint = AddedCheck("", table.formula(condition), description)


def _notice_new_labels(column: TrackedColumn, labels: tuple[str, ...]) -> None:
    old = [label for label in datatypes.labels_of(column.type) if label not in column.new_values]
    if column.origin and (old or datatypes.is_text(column.type)):
        column.new_values = tuple(label for label in labels if label not in old)
        column.knows_old_values = bool(old)


def _require_free(table: TrackedTable, name: str) -> None:
    if table.find(name):
        raise MigrationError(
            f"{table.relation} already has a column {name}",
            remedy="If the migration has already been applied, set applied_through in court.yml.",
        )


def _fill_as_mysql_does(state: TranslationState, table: TrackedTable, column: TrackedColumn) -> None:
    """MySQL gives existing rows the type's zero where others refuse NOT NULL without a default."""
    zero: exp.Expr
    if datatypes.family_of(column.type) in ("number", "boolean"):
        zero = exp.Literal.number(0)
    elif datatypes.is_text(column.type) or datatypes.labels_of(column.type):
        zero = exp.Literal.string(next(iter(datatypes.labels_of(column.type)), ""))
    else:
        return
    state.run(f"UPDATE {table.relation.sql()} SET {quote(column.name)} = {spell(zero)}", table)
