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
from contract_court.migrations.translation.bodies import words_of
from contract_court.migrations.translation.definitions import ColumnDefinition
from contract_court.migrations.translation.draft import Draft
from contract_court.migrations.translation.expressions import spell
from contract_court.migrations.translation.gaps import Reach
from contract_court.migrations.translation.rules import Check, Reference
from contract_court.migrations.translation.tracked import Derivation, TrackedColumn, TrackedTable
from contract_court.sql import datatypes
from contract_court.sql.relations import quote
from contract_court.sql.translation import arithmetic
from contract_court.sql.translation.inference import type_of
from contract_court.sql.translation.text import array_literal


def declare(draft: Draft, table: TrackedTable, written: ColumnDefinition) -> str:
    """Track a new column, and give its name, type and default as DuckDB spells them."""
    _require_free(table, written.name)
    column = TrackedColumn(written.name, _resolved(written.type, draft))
    table.columns.append(column)
    column.collated = retypes.is_collated(written, draft)
    _limit_values(draft, table, column, written.type)
    if column.type.this == datatypes.Type.UNKNOWN:
        if not written.generated:
            raise MigrationError(f"The column {written.name} has no type", remedy="Give it one.")
        formula = expressions.value(written.generated, draft, table)
        column.type = type_of(formula, expressions.column_types(table))
    declaration = f"{quote(column.name)} {spell(column.type)}{_collate(draft, written)}"
    if written.identity:
        column.derivation = Derivation()
        return f"{declaration} DEFAULT {sequences.for_identity(draft, table, column)}"
    if not written.default:
        return declaration
    column.default = written.default
    default = _default(draft, column, written.default)
    if default is None:
        return declaration
    column.derivation = Derivation(expression=default)
    return f"{declaration} DEFAULT {spell(default)}"


def complete(draft: Draft, table: TrackedTable, written: ColumnDefinition) -> None:
    """Apply what DuckDB can't take in a column's declaration."""
    column = table.column(written.name)
    if written.generated:
        try:
            column.generated = table.formula(screening.value(written.generated, draft, table))
        except UntranslatableError as error:
            column.unfilled = True
            mark_unknown(draft, table, column, f"{error.cause}, so the generated column was not filled.")
        regenerate(draft, table, column)
    if written.not_null and not column.unfilled:
        set_not_null(draft, table, column, True)
    for constraint in written.constraints:
        constraints.add(draft, table, constraint, column)
    if written.after is not None:
        move(table, column, written.after)


def add(draft: Draft, table: TrackedTable, written: ColumnDefinition) -> None:
    draft.alter(table, f"ADD COLUMN {declare(draft, table, written)}")
    column = table.columns[-1]
    if column.unfilled:
        mark_unknown(draft, table, column, "DuckDB can't compute the default, so the column was not filled.")
        if not draft.objects.own_functions.isdisjoint(words_of(written.default)):
            reason = f"The default of {column.name} calls a stored function that writes, and was not run."
            writes = side_effects.reach_of(written.default, draft)
            draft.add_gap(BlindSpotKind.FUNCTION, f"{table.relation}.{column.name}", reason, writes)
    if draft.family == "mysql" and written.not_null and not (written.default or written.identity):
        _fill_as_mysql_does(draft, table, column)
    if written.default and column.type_rule:
        draft.require(table, column.type_rule)
    complete(draft, table, written)
    if draft.tool in ("prisma", "alembic") and not written.generated:
        table.unpaired_additions.append(column)


def rename(draft: Draft, table: TrackedTable, column: TrackedColumn, name: str) -> None:
    if name == column.name:
        return
    if name.lower() != column.name.lower():
        _require_free(table, name)
    draft.alter(table, f"RENAME COLUMN {quote(column.name)} TO {quote(name)}")
    draft.changed.add(table.relation, [column.name])
    for reach in (draft.changed, *(gap.reach for gap in draft.gaps)):
        reach.copy_column(table.relation, column.name, name)
    column.name = name


def drop(draft: Draft, table: TrackedTable, column: TrackedColumn) -> None:
    views.require_unread(draft, table, column, "drop")
    draft.alter(table, f"DROP COLUMN {quote(column.name)}")
    draft.changed.add(table.relation, [column.name])
    table.columns.remove(column)
    table.rules = [rule for rule in table.rules if column not in rule.columns]
    for other in draft.names.tracked:
        other.rules = [
            rule
            for rule in other.rules
            if not (isinstance(rule, Reference) and column in rule.parent_columns)
        ]
    for dependent in table.columns:
        if dependent.generated and column in dependent.generated.columns.values():
            raise MigrationError(
                f"The generated column {dependent.name} depends on {column.name}",
                remedy=f"Drop the expression of {dependent.name} first.",
            )
    if draft.tool in ("prisma", "alembic"):
        table.unpaired_drops.append(column)


def retype(draft: Draft, table: TrackedTable, column: TrackedColumn, written: ColumnDefinition) -> None:
    retypes.require_allowed(draft, table, column, written)
    column.declared_type = written.type
    if not retypes.record_gaps(draft, table, column, written):
        return
    target = _resolved(written.type, draft)
    if labels := datatypes.labels_of(target):
        _notice_new_labels(column, labels)
    if _stands_for(column.type, target, draft.dialect):
        target = column.type
    value = expressions.value(written.using, draft, table) if written.using else column.reference()
    bare = value.unnest()
    while isinstance(bare, exp.Cast):
        bare = bare.this.unnest()
    column.rewritten |= not retypes.is_just(bare, column)
    if draft.dialect == "postgres":
        retypes.require_cast(draft, table, column, target, value)
    value = arithmetic.narrowed(value, target, draft.dialect, expressions.column_types(table))
    if datatypes.family_of(column.type) == "time":
        value = arithmetic.rounded_time(value, target, datatypes.second_digits(written.type, draft.dialect))
    if (places := datatypes.float_places(written.type)) is not None:
        value = exp.Round(this=exp.cast(value, "DOUBLE"), decimals=exp.Literal.number(places))
    collate = _collate(draft, written)
    # A retype that names no collation takes away the one that the column had.
    resets_collation = draft.dialect == "duckdb" and datatypes.is_text(target)
    if collate or resets_collation or target != column.type or value != column.reference():
        convert(draft, table, column, target, value, collate)
    _limit_values(draft, table, column, written.type)
    draft.unverified[table] = draft.line
    draft.enforce_rules()


def convert(
    draft: Draft,
    table: TrackedTable,
    column: TrackedColumn,
    target: exp.DataType,
    value: exp.Expr,
    collate: str = "",
) -> None:
    using = f" USING {spell(value)}" if value != column.reference() else ""
    draft.alter(table, f"ALTER COLUMN {quote(column.name)} SET DATA TYPE {spell(target)}{collate}{using}")
    draft.changed.add(table.relation, [column.name])
    column.type = target
    column.derivation = stored_as(table.derive(value), target)


def stored_as(derivation: Derivation, target: exp.DataType) -> Derivation:
    """The values once a column of this type holds them."""
    value = derivation.expression
    if value is None or target.this == datatypes.Type.UNKNOWN or isinstance(value, exp.Null):
        return derivation
    return replace(derivation, expression=exp.cast(value.unnest(), target.copy(), dialect="duckdb"))


def set_not_null(draft: Draft, table: TrackedTable, column: TrackedColumn, required: bool) -> None:
    column.required = required
    if draft.rows_are_known or not required:
        draft.alter(table, f"ALTER COLUMN {quote(column.name)} {'SET' if required else 'DROP'} NOT NULL")


def set_default(draft: Draft, table: TrackedTable, column: TrackedColumn, sql: str) -> None:
    column.default, column.unfilled = sql, False
    default = _default(draft, column, sql) if sql else None
    action = f"SET DEFAULT {spell(default)}" if default else "DROP DEFAULT"
    draft.alter(table, f"ALTER COLUMN {quote(column.name)} {action}")


def make_identity(draft: Draft, table: TrackedTable, column: TrackedColumn) -> None:
    default = sequences.for_identity(draft, table, column)
    draft.alter(table, f"ALTER COLUMN {quote(column.name)} SET DEFAULT {default}")


def move(table: TrackedTable, column: TrackedColumn, after: str) -> None:
    order = [other for other in table.columns if other is not column]
    anchor = table.column(after) if after else None
    order.insert(order.index(anchor) + 1 if anchor in order and anchor else 0, column)
    table.reordered |= order != table.columns
    table.columns = order


def regenerate(draft: Draft, table: TrackedTable, column: TrackedColumn) -> None:
    """DuckDB can't add a generated column, so it is a plain one that is filled again after each write."""
    if column.generated:
        draft.run(f"UPDATE {table.relation.sql()} SET {quote(column.name)} = {column.generated.sql()}", table)
        column.derivation = stored_as(table.derive(column.generated.current()), column.type)


def mark_unknown(draft: Draft, table: TrackedTable, column: TrackedColumn, reason: str) -> None:
    subject, reach = f"{table.relation}.{column.name}", Reach().add(table.relation, [column.name])
    draft.add_gap(BlindSpotKind.FUNCTION, subject, f"{subject}: {reason}", reach)


def _default(draft: Draft, column: TrackedColumn, sql: str) -> exp.Expr | None:
    """None if DuckDB can't compute it."""
    try:
        return array_literal(screening.value(sql, draft), column.type, draft.dialect)
    except UntranslatableError:
        column.unfilled = True
        return None


def _resolved(written: exp.DataType, draft: Draft) -> exp.DataType:
    holder = exp.Tuple(expressions=[written.copy()])
    translated: exp.DataType = expressions.translate(holder, draft).expressions[0].pop()
    return translated


def _collate(draft: Draft, written: ColumnDefinition) -> str:
    if not written.collation:
        return ""
    if draft.dialect == "duckdb":
        return f" COLLATE {'.'.join(map(quote, written.collation.split('.')))}"
    draft.note(f"the collation {written.collation} is not simulated: text is compared byte by byte.")
    return ""


def _stands_for(held: exp.DataType, declared: exp.DataType, dialect: str) -> bool:
    """Whether the source holds another warehouse's type in a type of its own, such as an enum as text."""
    if dialect == "duckdb":
        return False
    if dialect == "mysql" and declared.this == datatypes.Type.TINYINT:
        return bool(held.this == datatypes.Type.BOOLEAN)
    if dialect == "mysql" and declared.this == datatypes.Type.BOOLEAN:
        return datatypes.is_integer(held)
    return declared.this == datatypes.Type.ENUM and datatypes.is_text(held)


def _limit_values(draft: Draft, table: TrackedTable, column: TrackedColumn, written: exp.DataType) -> None:
    """Keep as a rule what the declared type forbids and DuckDB's would allow."""
    column.type_name, column.type_rule = datatypes.user_type_name(written), None
    labels = datatypes.labels_of(draft.names.types.get(column.type_name, written))
    condition: exp.Expr
    if length := datatypes.length_limit(written, draft.dialect):
        # Trailing spaces past the limit are cut without complaint.
        condition = exp.Length(this=exp.Trim(this=column.reference(), position="TRAILING")) <= length
        description = f"the limit of {length} characters on {column.name}"
    elif labels and datatypes.is_text(column.type):
        condition, description = column.reference().isin(*labels), f"the list of values of {column.name}"
    else:
        return
    column.type_rule = Check("", table.formula(condition), description)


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


def _fill_as_mysql_does(draft: Draft, table: TrackedTable, column: TrackedColumn) -> None:
    """MySQL gives existing rows the type's zero where others refuse NOT NULL without a default."""
    zero: exp.Expr
    if datatypes.family_of(column.type) in ("number", "boolean"):
        zero = exp.Literal.number(0)
    elif datatypes.is_text(column.type) or datatypes.labels_of(column.type):
        zero = exp.Literal.string(next(iter(datatypes.labels_of(column.type)), ""))
    else:
        return
    draft.run(f"UPDATE {table.relation.sql()} SET {quote(column.name)} = {spell(zero)}", table)
