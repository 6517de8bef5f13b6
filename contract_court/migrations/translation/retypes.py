"""What a change of type does in production that converting the values in DuckDB doesn't show."""

from sqlglot import exp

from contract_court.blind_spots import BlindSpotKind
from contract_court.errors import MigrationError, UntranslatableError
from contract_court.migrations.translation import expressions, screening, side_effects, views
from contract_court.migrations.translation.definitions import ColumnDefinition
from contract_court.migrations.translation.expressions import spell
from contract_court.migrations.translation.gaps import Reach
from contract_court.migrations.translation.state import TranslationState
from contract_court.migrations.translation.tracked import TrackedColumn, TrackedTable
from contract_court.sql import datatypes
from contract_court.sql.relations import quote


def is_collated(written: ColumnDefinition, state: TranslationState) -> bool:
    """Whether production compares the column's text in a way that the sandbox doesn't."""
    by_bytes = written.collation.upper() in ("", "C", "POSIX")
    return state.dialect != "duckdb" and (not by_bytes or datatypes.user_type_name(written.type) == "citext")


def require_allowed(
    state: TranslationState, table: TrackedTable, column: TrackedColumn, written: ColumnDefinition
) -> None:
    """Postgres refuses under a view, and where it can't cast the default to an enum."""
    views.require_unread(state, table, column, "retype")
    name = datatypes.user_type_name(written.type)
    if state.dialect != "postgres" or not state.objects.complete or not (table.origin and column.origin):
        return
    old = state.names.source.constraints(table.origin).defaults.get(column.origin)
    labels = datatypes.labels_of(state.names.types[name]) if name in state.names.types else ()
    if labels and labels != datatypes.labels_of(column.type) and old and column.default is None:
        raise MigrationError(
            f"Postgres does not cast the default of {column.name} to {name} by itself",
            remedy="Drop the default first, and set it again afterwards.",
        )


def require_cast(
    state: TranslationState, table: TrackedTable, column: TrackedColumn, target: exp.DataType, value: exp.Expr
) -> None:
    """Postgres refuses casts that DuckDB makes: to another family without USING, and '1.5' to an integer."""
    old, new = datatypes.family_of(column.type), datatypes.family_of(target)
    if is_just(value, column) and old and new not in (old, "text", ""):
        raise MigrationError(
            f"Postgres does not cast the {old} in {column.name} to {spell(target)} by itself",
            remedy=f"Add: USING {column.name}::{spell(target)}",
        )
    cast = value.unnest()
    if (
        old == "text"
        and type(cast) is exp.Cast
        and datatypes.is_integer(cast.to)
        and is_just(cast.this, column)
    ):
        state.forbid(
            f"SELECT 1 FROM {table.relation.sql()} WHERE {quote(column.name)} LIKE '%.%'",
            f"{column.name} holds text with a decimal point, which Postgres does not read as an integer. "
            "Cast it to numeric first.",
        )


def is_just(value: exp.Expr, column: TrackedColumn) -> bool:
    return isinstance(value, exp.Column) and value.name.lower() == column.name.lower()


def record_gaps(
    state: TranslationState, table: TrackedTable, column: TrackedColumn, written: ColumnDefinition
) -> bool:
    """Add a gap for each difference, and say whether the values can be converted at all."""
    subject = f"{table.relation}.{column.name}"

    def record(kind: BlindSpotKind, reason: str, also: Reach | None = None, alters_rows: bool = True) -> None:
        if not any((gap.blind_spot.kind, gap.blind_spot.subject) == (kind, subject) for gap in state.gaps):
            reach = (also or Reach()).add(table.relation, [column.name])
            state.add_gap(kind, subject, reason, reach, alters_rows=alters_rows)

    if any(gap.alters_rows and gap.reach.holds(table.relation, column.name) for gap in state.gaps):
        return False
    if written.using:
        tree = expressions.parse(f"SELECT {written.using}", state.dialect)
        try:
            screening.require_translatable(written.using, tree, state, table)
        except UntranslatableError as error:
            reason = f"{subject} was not converted. {error.cause}."
            record(BlindSpotKind.FUNCTION, reason, side_effects.reach_of(written.using, state))
            return False
        for kind, reason in dict.fromkeys(screening.approximations(written.using, tree, state, table)):
            if kind != BlindSpotKind.TYPE:
                record(kind, reason)
    was_zoned, zone = screening.is_zoned(column.type), screening.local_time_zone(state)
    if zone and was_zoned != screening.is_zoned(written.type):
        record(BlindSpotKind.TIME_ZONE, f"{subject} gains or loses its time zone, and {zone} was not used.")
    was_collated, column.collated = screening.is_collated(state, table, column), is_collated(written, state)
    unknown = screening.unknown_type(written.type, state) if state.family == "postgres" else ""
    if unknown and (unknown != "citext" or state.models_run_here):
        record(BlindSpotKind.TYPE, f"{subject} gets the type {unknown}, which was taken as plain text.")
    elif _is_held_as_text(written.type, column, state):
        record(
            BlindSpotKind.TYPE, f"{subject} gets a type that the sandbox holds as text.", alters_rows=False
        )
    elif state.family == "postgres" and written.type.is_type("jsonb"):
        reason = f"{subject} becomes jsonb, which reorders keys and drops spaces. Its text was kept as it is."
        record(BlindSpotKind.TYPE, reason, alters_rows=False)
    elif state.models_run_here and (written.collation or was_collated):
        reason = f"{subject} gets another collation, and its text was compared byte by byte all the same."
        record(BlindSpotKind.COLLATION, reason, alters_rows=False)
    elif state.models_run_here and state.dialect == "postgres" and _limits_labels(state, column, written):
        reason = (
            f"{subject} becomes an enum or loses labels, and Postgres refuses a query that names another."
        )
        record(BlindSpotKind.TYPE, reason, alters_rows=False)
    return True


def _is_held_as_text(written: exp.DataType, column: TrackedColumn, state: TranslationState) -> bool:
    """Whether text gets a type that normalises and compares values in its own way, but is text here."""
    # MySQL restates a column's type to change anything else about it.
    if state.family == "mysql" or datatypes.is_text(written) or not datatypes.is_text(column.type):
        return False
    stand_in = datatypes.for_duckdb(written, state.dialect)
    is_spark = state.names.source.engine_dialect == "spark"
    return datatypes.is_text(stand_in) or (is_spark and stand_in.is_type("uuid", "json", "jsonb", "time"))


def _limits_labels(state: TranslationState, column: TrackedColumn, written: ColumnDefinition) -> bool:
    named = state.names.types.get(datatypes.user_type_name(written.type))
    old, new = datatypes.labels_of(column.type), datatypes.labels_of(named) if named else ()
    return bool(new) and not (old and set(old) <= set(new))
