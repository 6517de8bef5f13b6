"""Changes bound to a source: the statements to run, the tables that they touch, and hints."""

from collections.abc import Callable, Collection, Mapping, Sequence
from types import MappingProxyType

from contract_court.engines.sources.reader import Constraints
from contract_court.errors import MigrationError
from contract_court.migrations.change import Change, OriginalStatement, Script
from contract_court.migrations.translation import hints, tables
from contract_court.migrations.translation.draft import Draft
from contract_court.migrations.translation.namespace import Namespace, Source
from contract_court.migrations.translation.statements import bind_statement, unqualified_names
from contract_court.sql.relations import Column, Relation


def bind(
    changes: Sequence[Change],
    catalog: Collection[Relation],
    columns: Callable[[Relation], Sequence[Column]],
    home: Relation,
    preferred: Collection[Relation] = (),
    down: bool = False,
    *,
    constraints: Callable[[Relation], Constraints] = lambda _: Constraints(),
    enums: Mapping[str, Sequence[str]] = MappingProxyType({}),
) -> Script:
    """One script for `changes` in order, or with `down` for their down sections in reverse.

    `home` holds the default database and schema. Of several tables with one name, a `preferred` one wins.
    `constraints` and `enums` (a type's name to its labels) are what the source declares, where it is known.
    """
    source = Source(catalog, columns, constraints, enums, home, frozenset(preferred))
    draft = Draft(Namespace(source))
    for change in reversed(changes) if down else changes:
        _bind_change(change, _passages(change, down), down, draft)
    tables.restore_column_order(draft)
    return Script(
        statements=tuple(draft.statements),
        reads=frozenset(draft.names.named),
        writes=frozenset(draft.writes),
        successors=hints.successors(draft.names),
        table_renames=hints.table_renames(draft.names),
        widenings=hints.widenings(draft.names),
        notes=tuple(dict.fromkeys(draft.notes)),
    )


def _passages(change: Change, down: bool) -> Sequence[OriginalStatement]:
    if down and change.down_fault:
        raise MigrationError(f"The down section cannot be read. {change.down_fault}")
    return change.down if down else change.up


def _bind_change(change: Change, passages: Sequence[OriginalStatement], down: bool, draft: Draft) -> None:
    draft.open(change, (change.down_path if down else None) or change.path)
    draft.notes += (f"{draft.path.name}: {note}" for note in change.notes)
    if not passages:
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
