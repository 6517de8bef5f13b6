"""Changes bound to a source: the statements to run, the tables that they touch, and successors."""

import re
from collections.abc import Sequence

from contract_court.blind_spots import BlindSpot, BlindSpotKind
from contract_court.errors import MigrationError
from contract_court.migrations.change import Change, OriginalStatement, Script
from contract_court.migrations.command import require_statements
from contract_court.migrations.translation import cautions, dependents, successors, tables
from contract_court.migrations.translation.gaps import Gap, Reach
from contract_court.migrations.translation.namespace import Namespace, SourceSchema
from contract_court.migrations.translation.state import TranslationState
from contract_court.migrations.translation.statements import translate_statement, unqualified_names

# What Django's sqlmigrate writes for RunPython, in its present wording and its earlier one.
_HAS_NO_SQL = re.compile(r"OPERATION (THAT )?CANNOT BE WRITTEN AS SQL")


def translate_changes(changes: Sequence[Change], source: SourceSchema, down: bool = False) -> Script:
    """One script for `changes` in order, or with `down` for their down sections in reverse."""
    state = TranslationState(Namespace(source), source.objects)
    for change in reversed(changes) if down else changes:
        _translate_change(change, _section(change, down), down, state)
    tables.restore_column_order(state)
    continued = successors.successors(state.names)
    return Script(
        statements=tuple(state.statements),
        reads=frozenset(state.names.named),
        writes=frozenset(state.writes),
        successors=continued,
        table_renames=successors.table_renames(state.names),
        widenings=successors.widenings(state.names),
        notes=tuple(dict.fromkeys(state.notes)),
        untranslated=dependents.untranslated(state, continued),
        future_risks=cautions.future_risks(state),
        value_writes=successors.value_writes(state.names),
        row_writes=successors.row_writes(state.names),
        objects=state.objects,
    )


def _section(change: Change, down: bool) -> Sequence[OriginalStatement]:
    if down and change.down_fault:
        raise MigrationError(f"The down section cannot be read. {change.down_fault}")
    require_statements(change)
    return change.down if down else change.up


def _translate_change(
    change: Change, originals: Sequence[OriginalStatement], down: bool, state: TranslationState
) -> None:
    state.open(change, (change.down_path if down else None) or change.path)
    state.notes += (f"{state.path.name}: {note}" for note in change.notes)
    if not down and _HAS_NO_SQL.search(change.comments):
        blind_spot = BlindSpot(
            BlindSpotKind.UNREAD_MIGRATION,
            state.path.name,
            f"{state.path.name} has a step in code, for which its tool could write no SQL.",
            "Write what that step does as SQL in the file.",
        )
        state.gaps.append(Gap(blind_spot, Reach(everything=True)))
    elif not originals:
        state.notes.append(f"{state.path.name}: there are no statements to run.")
    try:
        state.names.open_session(unqualified_names(originals, change.dialect))
        for original in originals:
            state.line = original.line
            translate_statement(original, state)
        state.check_constraints()
        state.names.require_none_mistaken()
        tables.drop_temporary(state)
    except MigrationError as error:
        line = error.line or state.line
        raise MigrationError(error.cause, file=state.path, line=line, remedy=error.remedy) from error
    except RecursionError:
        raise MigrationError(
            "The statement nests too deeply", file=state.path, line=state.line, remedy="Simplify it."
        ) from None
