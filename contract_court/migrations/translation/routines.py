"""Triggers, functions and procedures. Defining one changes no row, but the sandbox can't run it."""

from dataclasses import replace
from itertools import pairwise

from contract_court.blind_spots import BlindSpotKind, CautionKind
from contract_court.engines.sources.schema_objects import Trigger
from contract_court.migrations.translation import cautions, side_effects
from contract_court.migrations.translation.cursor import Cursor
from contract_court.migrations.translation.gaps import Reach
from contract_court.migrations.translation.passed_over import pass_over
from contract_court.migrations.translation.state import TranslationState
from contract_court.migrations.translation.tracked import TrackedTable

_EVENTS = frozenset({"INSERT", "UPDATE", "DELETE", "TRUNCATE"})


def create_trigger(cursor: Cursor, state: TranslationState) -> None:
    cursor.accept("IF NOT EXISTS")
    name = cursor.dotted()[-1].lower()
    timing = cursor.until("ON").ahead
    cursor.expect("ON")
    table = state.names.table(cursor.dotted())
    # T-SQL names the events after the table.
    timing = timing or cursor.until("AS").ahead
    keys = [token.key for token in timing]
    lists_columns = "OF" in keys[2:]
    cursor.until("EXECUTE FUNCTION", "EXECUTE PROCEDURE", "FOR EACH ROW", "AS")
    rest = cursor.until("EXECUTE FUNCTION", "EXECUTE PROCEDURE")
    calls = cursor.accept("EXECUTE FUNCTION", "EXECUTE PROCEDURE")
    trigger = Trigger(
        name,
        table.relation,
        _EVENTS.intersection(keys),
        function=cursor.dotted()[-1].lower() if calls else "",
        body="" if calls else rest.text(),
        columns=frozenset(token.content.lower() for token in timing if lists_columns),
        before="AFTER" not in keys,
    )
    _add_trigger(state, trigger)


def create_rule(cursor: Cursor, state: TranslationState) -> None:
    """A Postgres rule is the trigger that would do the same. One on SELECT redefines a view."""
    name = cursor.name().lower()
    cursor.expect("AS ON")
    event = cursor.expect("INSERT", "UPDATE", "DELETE")
    cursor.expect("TO")
    table = state.names.table(cursor.dotted())
    cursor.until("DO")
    instead = cursor.expect("DO INSTEAD", "DO ALSO", "DO") == "DO INSTEAD"
    body = f"{cursor.text()}; {'RETURN NULL;' * instead}"
    _add_trigger(state, Trigger(name, table.relation, frozenset({event}), body=body, before=instead))


def _add_trigger(state: TranslationState, trigger: Trigger) -> None:
    others = (t for t in state.objects.triggers if (t.name.lower(), t.table) != (trigger.name, trigger.table))
    state.objects = replace(state.objects, triggers=(*others, trigger))
    state.note(
        f"the trigger {trigger.name} changes no existing row. What it does to later writes is not measured."
    )
    warn_of(state, trigger, "will run on")


def drop_trigger(cursor: Cursor, state: TranslationState) -> None:
    cursor.accept("IF EXISTS")
    name = cursor.dotted()[-1].lower()
    table = state.names.find(cursor.dotted()) if cursor.accept("ON") else None
    pass_over(cursor, state, "DROP TRIGGER")
    _drop_triggers(
        state,
        [
            t
            for t in state.objects.triggers
            if t.name.lower() == name and (not table or t.table == table.relation)
        ],
    )


def switch_trigger(action: Cursor, state: TranslationState, table: TrackedTable) -> None:
    """ENABLE TRIGGER and DISABLE TRIGGER, with which a backfill keeps a trigger from firing."""
    enabled = action.expect("ENABLE", "DISABLE") == "ENABLE"
    action.accept("ALWAYS", "REPLICA")
    action.expect("TRIGGER", "RULE")
    name = "" if action.accept("ALL", "USER") else action.name().lower()
    action.finish()
    triggers = (
        replace(t, enabled=enabled) if t.table == table.relation and name in ("", t.name.lower()) else t
        for t in state.objects.triggers
    )
    state.objects = replace(state.objects, triggers=tuple(triggers))


def create_function(cursor: Cursor, state: TranslationState) -> None:
    cursor.accept("IF NOT EXISTS")
    name = cursor.dotted()[-1].lower()
    text, is_readable = _definition(cursor)
    objects = state.objects
    # An overload leaves the others in place, and they can't be told apart here.
    known = objects.functions.get(name, "")
    state.objects = replace(
        objects,
        functions={**objects.functions, name: f"{known};\n{text}" if known else text},
        foreign_code=objects.foreign_code if is_readable else objects.foreign_code | {name},
    )
    state.note(f"the function {name} changes no existing row.")
    _record_change(state, name, "defines")
    for trigger in objects.triggers:
        if trigger.function == name:
            warn_of(state, trigger, "has a new function, and will run on")


def alter_function(cursor: Cursor, state: TranslationState) -> None:
    cursor.accept("IF EXISTS")
    name = cursor.dotted()[-1].lower()
    _record_change(state, name, "alters")
    cursor.until("RENAME TO")
    if cursor.accept("RENAME TO"):
        new, objects = cursor.name().lower(), state.objects
        _record_change(state, new, "defines")
        if name in objects.functions:
            state.objects = replace(objects, functions={**objects.functions, new: objects.functions[name]})


def drop_function(cursor: Cursor, state: TranslationState) -> None:
    cursor.accept("IF EXISTS")
    names = [item.dotted()[-1].lower() for item in cursor.items()]
    state.note(f"dropping the function {', '.join(names)} changes no existing row.")
    for name in names:
        _record_change(state, name, "drops")
    if cursor.restarted().ahead[-1].key == "CASCADE":
        _drop_triggers(state, [trigger for trigger in state.objects.triggers if trigger.function in names])
        for relation, column, function in state.objects.generated:
            if function in names:
                state.add_gap(
                    BlindSpotKind.CASCADE,
                    f"{relation}.{column}",
                    f"CASCADE drops the generated column {relation}.{column}, which calls {function}().",
                    Reach().add(relation, [column]),
                )


def drop_extension(cursor: Cursor, state: TranslationState) -> None:
    """Without CASCADE, Postgres refuses if a column needs the extension. A model may call its functions."""
    cursor.accept("IF EXISTS")
    for item in cursor.items():
        name = item.name().lower()
        item.accept("RESTRICT")
        if item.accept("CASCADE"):
            reach = Reach(everything=True)
        else:
            reach = Reach(functions=set(state.objects.extensions.get(name, ())))
        item.finish()
        reason = f"It drops the extension {name}, which models or columns may use."
        state.add_gap(BlindSpotKind.FUNCTION, name, reason, reach, alters_rows=False)


def alter_extension(cursor: Cursor, state: TranslationState) -> None:
    name = cursor.name().lower()
    reason = f"It updates or moves the extension {name}, whose functions models may call."
    reach = Reach(functions=set(state.objects.extensions.get(name, ())))
    state.note(f"ALTER EXTENSION {name} changes no existing row.")
    state.add_gap(BlindSpotKind.FUNCTION, name, reason, reach, alters_rows=False)


def warn_of(state: TranslationState, trigger: Trigger, what: str) -> None:
    """A caution for each table that the trigger may write in future."""
    reach = side_effects.reach_of_trigger(state, trigger)
    events = " or ".join(sorted(trigger.events))
    message = f"The trigger {trigger.name} {what} each later {events} of {trigger.table}."
    for relation in sorted(reach.relations or {trigger.table}, key=str):
        columns = (
            ()
            if relation in reach.tables
            else [c for r, c in sorted(reach.columns, key=str) if r == relation]
        )
        cautions.add(state, CautionKind.TRIGGER, relation, columns, message)


def _drop_triggers(state: TranslationState, dropped: list[Trigger]) -> None:
    for trigger in dropped:
        if trigger in state.names.source.objects.triggers:
            warn_of(state, trigger, "is dropped, and no longer runs on")
    kept = (trigger for trigger in state.objects.triggers if trigger not in dropped)
    state.objects = replace(state.objects, triggers=tuple(kept))


def _definition(cursor: Cursor) -> tuple[str, bool]:
    """A function's body, and whether it is written in SQL or in its database's procedural SQL."""
    tokens, text = cursor.ahead, cursor.text()
    following = {before.key: token for before, token in pairwise(tokens)}
    language = following["LANGUAGE"].content.lower() if "LANGUAGE" in following else "sql"
    quoted = following.get("AS")
    return quoted.content if quoted and quoted.kind == "string" else text, language in ("sql", "plpgsql")


def _record_change(state: TranslationState, name: str, verb: str) -> None:
    state.add_gap(
        BlindSpotKind.FUNCTION,
        name,
        f"It {verb} the function {name}(), which the sandbox doesn't run.",
        Reach(functions={name}),
        alters_rows=False,
    )
