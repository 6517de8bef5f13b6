"""Triggers and functions. Defining one changes no row, but the sandbox can't run it."""

from contract_court.errors import MigrationError
from contract_court.migrations.translation.cursor import Cursor
from contract_court.migrations.translation.draft import Draft
from contract_court.migrations.translation.passing import pass_over


def create_trigger(cursor: Cursor, draft: Draft) -> None:
    cursor.accept("IF NOT EXISTS")
    name = cursor.dotted()[-1]
    cursor.until("ON")
    cursor.expect("ON")
    table = draft.names.table(cursor.dotted())
    table.triggers.add(name.lower())
    draft.touches_triggers = True
    draft.note(f"the trigger {name} changes no existing row. What it does to later writes is not measured.")


def drop_trigger(cursor: Cursor, draft: Draft) -> None:
    cursor.accept("IF EXISTS")
    name = cursor.dotted()[-1].lower()
    pass_over(cursor, draft, "DROP TRIGGER")
    for table in draft.names.tracked:
        table.triggers.discard(name)
    draft.touches_triggers = True


def create_function(cursor: Cursor, draft: Draft) -> None:
    """A model could call any function but a trigger's, and would then give other numbers."""
    cursor.until("RETURNS TRIGGER")
    if cursor.done:
        raise _not_simulated()
    draft.touches_triggers = True
    draft.note("a trigger's function changes no existing row, so it is passed over.")


def drop_function(cursor: Cursor, draft: Draft) -> None:
    if not draft.touches_triggers:
        raise _not_simulated()
    pass_over(cursor, draft, "DROP FUNCTION")


def _not_simulated() -> MigrationError:
    return MigrationError(
        "A change to a function or macro can't be simulated, and models may call it",
        remedy="Move it out of the migration.",
    )
