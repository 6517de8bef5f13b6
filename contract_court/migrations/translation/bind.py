"""Changes bound to a source: the statements to run, the tables that they touch, and hints."""

import re
from collections.abc import Sequence

from contract_court.blind_spots import BlindSpot, BlindSpotKind
from contract_court.errors import MigrationError
from contract_court.migrations.change import Change, OriginalStatement, Script
from contract_court.migrations.translation import cautions, dependents, hints, tables
from contract_court.migrations.translation.draft import Draft
from contract_court.migrations.translation.gaps import Gap, Reach
from contract_court.migrations.translation.namespace import Namespace, Source
from contract_court.migrations.translation.statements import bind_statement, unqualified_names

# What Django's sqlmigrate writes for RunPython, in its present wording and its earlier one.
_HAS_NO_SQL = re.compile(r"OPERATION (THAT )?CANNOT BE WRITTEN AS SQL")


def bind(changes: Sequence[Change], source: Source, down: bool = False) -> Script:
    """One script for `changes` in order, or with `down` for their down sections in reverse."""
    draft = Draft(Namespace(source), source.objects)
    for change in reversed(changes) if down else changes:
        _bind_change(change, _passages(change, down), down, draft)
    tables.restore_column_order(draft)
    successors = hints.successors(draft.names)
    return Script(
        statements=tuple(draft.statements),
        reads=frozenset(draft.names.named),
        writes=frozenset(draft.writes),
        successors=successors,
        table_renames=hints.table_renames(draft.names),
        widenings=hints.widenings(draft.names),
        notes=tuple(dict.fromkeys(draft.notes)),
        untranslated=dependents.untranslated(draft, successors),
        future_risks=cautions.future_risks(draft),
        value_writes=hints.value_writes(draft.names),
        row_writes=hints.row_writes(draft.names),
        objects=draft.objects,
    )


def _passages(change: Change, down: bool) -> Sequence[OriginalStatement]:
    if down and change.down_fault:
        raise MigrationError(f"The down section cannot be read. {change.down_fault}")
    return change.down if down else change.up


def _bind_change(change: Change, passages: Sequence[OriginalStatement], down: bool, draft: Draft) -> None:
    draft.open(change, (change.down_path if down else None) or change.path)
    draft.notes += (f"{draft.path.name}: {note}" for note in change.notes)
    if not down and _HAS_NO_SQL.search(change.comments):
        blind_spot = BlindSpot(
            BlindSpotKind.UNREAD_MIGRATION,
            draft.path.name,
            f"{draft.path.name} has a step in code, for which its tool could write no SQL.",
            "Write what that step does as SQL in the file.",
        )
        draft.gaps.append(Gap(blind_spot, Reach(everything=True)))
    elif not passages:
        draft.notes.append(f"{draft.path.name}: there are no statements to run.")
    try:
        draft.names.open_session(unqualified_names(passages, change.dialect))
        for passage in passages:
            draft.line = passage.line
            bind_statement(passage, draft)
        draft.enforce_rules()
        draft.names.require_none_mistaken()
        tables.drop_temporary(draft)
    except MigrationError as error:
        line = error.line or draft.line
        raise MigrationError(error.cause, file=draft.path, line=line, remedy=error.remedy) from error
    except RecursionError:
        raise MigrationError(
            "The statement nests too deeply", file=draft.path, line=draft.line, remedy="Simplify it."
        ) from None
