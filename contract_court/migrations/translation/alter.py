"""ALTER TABLE in every dialect's spelling, taken one action at a time."""

import re

from contract_court.blind_spots import BlindSpotKind
from contract_court.errors import MigrationError
from contract_court.migrations.translation import (
    access,
    columns,
    constraints,
    partitions,
    routines,
    tables,
    views,
)
from contract_court.migrations.translation.cursor import Cursor
from contract_court.migrations.translation.definitions import (
    EXCLUSION,
    INDEX,
    TABLE_CONSTRAINT,
    ColumnDefinition,
    column_definition,
    constraint,
)
from contract_court.migrations.translation.gaps import Reach
from contract_court.migrations.translation.passed_over import pass_over
from contract_court.migrations.translation.state import TranslationState
from contract_court.migrations.translation.tracked import TrackedColumn, TrackedTable
from contract_court.sql.datatypes import is_text
from contract_court.sql.dialects import traits

_TABLE_OPTION = (
    r"OWNER TO|COMMENT ([='\"].*)|(ALGORITHM|LOCK|ENGINE|AUTO_INCREMENT|ROW_FORMAT) =|(DEFAULT )?CHARSET ="
    r"|ALGORITHM (INSTANT|INPLACE|COPY)$|LOCK (NONE|SHARED|EXCLUSIVE)$|ENGINE INNODB$|FORCE$"
    r"|(SET|UNSET|RESET) (\(|TBLPROPERTIES|OPTIONS|TAGS?|COMMENT|TABLESPACE|LOGGED|UNLOGGED)"
    r"|SET (CHANGE_TRACKING|DATA_RETENTION_TIME_IN_DAYS)|CLUSTER (BY|ON)|DROP CLUSTERING KEY|REPLICA IDENTITY"
    r"|(ENABLE|DISABLE) KEYS|RENAME (CONSTRAINT|INDEX|KEY) \S+ TO"
    r"|ALTER (INDEX|CONSTRAINT) \S+ (?!TYPE)\w+"
    r"|(DEFAULT )?CHARACTER SET|SET WITHOUT (CLUSTER|OIDS)|ALTER (COMPOUND )?(SORTKEY|DISTKEY|DISTSTYLE)"
)
_COLUMN_OPTION = (
    r"(SET |UNSET )?COMMENT|SET (STATISTICS|STORAGE|COMPRESSION|OPTIONS|TAGS?|\()|DROP IDENTITY|RESTART"
    r"|SET (GENERATED|INCREMENT|START|MINVALUE|MAXVALUE|CACHE)"
)
_ROW_SECURITY = r"(ENABLE|DISABLE|(NO )?FORCE) ROW LEVEL SECURITY$"
_ASIDE = "__renaming"
_VERBS = ("ADD", "DROP", "ALTER", "MODIFY", "CHANGE", "RENAME", "SET SCHEMA", "SWAP WITH", "VALIDATE")


def alter_table(cursor: Cursor, state: TranslationState, is_view: bool = False) -> None:
    optional = cursor.accept("IF EXISTS")
    cursor.accept("ONLY")
    name = cursor.dotted()
    table = state.names.if_exists(name, state.line) if optional else state.names.table(name)
    if table is None:
        state.note(f"the source has no table {'.'.join(name)}, so IF EXISTS leaves this statement out.")
        return
    table.is_view |= is_view
    cursor.accept("WITH CHECK")
    verb, actions = "", cursor.items()
    if traits(state.dialect).renames_columns_at_once:
        _make_room(actions, state, table)
    for action in actions:
        if _is_handled_whole(action, state, table):
            continue
        # Snowflake and T-SQL don't repeat the verb: DROP COLUMN a, b.
        repeats = verb in ("ADD", "DROP", "ALTER", "MODIFY") and not action.at(*_VERBS)
        verb = verb if repeats else action.expect(*_VERBS)
        _act(verb, action, state, table)


def sp_rename(cursor: Cursor, state: TranslationState) -> None:
    """T-SQL's rename, which names its object in a string."""
    arguments = dict[str, str]()
    for parameter, argument in zip(("objname", "newname", "objtype"), cursor.items(), strict=False):
        name = argument.name().lower() if argument.accept("@") else parameter
        argument.accept("=")
        arguments[name] = argument.string()
        argument.finish()
    old, new, kind = (arguments.get(name, "") for name in ("objname", "newname", "objtype"))
    parts = [part.strip('[]"') for part in re.findall(r'\[[^\]]*\]|"[^"]*"|[^.]+', old)]
    if not new or not parts or (kind.upper() == "COLUMN" and len(parts) < 2):
        raise MigrationError("sp_rename lacks a name", remedy="Write: sp_rename 'table.old', 'new', 'COLUMN'")
    if kind.upper() == "INDEX":
        state.note("renaming an index changes no data, so it is passed over.")
    elif kind.upper() == "COLUMN" or (parts[1:] and not kind and not state.names.find(parts)):
        table = state.names.table(parts[:-1])
        columns.rename(state, table, table.column(parts[-1]), new)
    else:
        tables.rename(state, state.names.table(parts), [new])


def _is_handled_whole(action: Cursor, state: TranslationState, table: TrackedTable) -> bool:
    """Deal with an action on the table as a whole, and say whether it was one."""
    if action.at("SET OPTIONS") and any("EXPIRATION" in token.key for token in action.ahead):
        reason = f"It sets when rows of {table.relation} expire, and none were deleted."
        state.add_gap(
            BlindSpotKind.UNTRANSLATED_STATEMENT, str(table.relation), reason, Reach({table.relation})
        )
    elif action.matches(_TABLE_OPTION):
        pass_over(action, state)
    elif action.matches(_ROW_SECURITY):
        access.change_row_security(state, table)
    elif action.matches(r"(ENABLE|DISABLE) (ALWAYS )?(TRIGGER|RULE)"):
        routines.switch_trigger(action, state, table)
    elif action.at(*partitions.ACTIONS):
        partitions.alter(action, state, table)
    elif action.at("CONVERT TO CHARACTER SET"):
        pass_over(action, state)
        if state.models_run_here and (texts := [c.name for c in table.columns if is_text(c.type)]):
            reason = f"It gives the text of {table.relation} another collation, which was not used."
            state.add_gap(
                BlindSpotKind.COLLATION, str(table.relation), reason, Reach().add(table.relation, texts)
            )
    else:
        return False
    return True


def _make_room(actions: list[Cursor], state: TranslationState, table: TrackedTable) -> None:
    """Where a statement's columns are renamed at once, one may take the name that another leaves."""
    renames = {}
    for action in (action.restarted() for action in actions):
        if action.accept("RENAME COLUMN IF EXISTS", "RENAME COLUMN", "CHANGE COLUMN", "CHANGE"):
            old = action.name().lower()
            action.accept("TO")
            renames[old] = action.name().lower()
    for old, new in renames.items():
        if old != new and old in renames.values():
            columns.rename(state, table, table.column(old), old + _ASIDE)


def _to_rename(table: TrackedTable, name: str) -> TrackedColumn:
    return table.find(name + _ASIDE) or table.column(name)


def _act(verb: str, action: Cursor, state: TranslationState, table: TrackedTable) -> None:
    if verb in ("ADD", "DROP", "ALTER", "MODIFY"):
        if action.matches(r"COLUMNS \S+|COLUMN \("):
            action.take()
        optional = bool(action.at("IF EXISTS (") and action.accept("IF EXISTS"))
        for item in action.group().items() if action.at("(") else [action]:
            if verb == "ADD":
                _add(item, state, table)
            elif verb == "DROP":
                _drop(item, state, table, optional)
            else:
                _alter_column(item, state, table)
            item.finish()
    elif verb == "CHANGE":
        _change(action, state, table)
    elif verb == "RENAME":
        _rename(action, state, table)
    elif verb == "SET SCHEMA":
        tables.rename(state, table, [action.name(), table.relation.name])
    elif verb == "SWAP WITH":
        tables.swap(state, table, state.names.table(action.dotted()))
    else:
        action.expect("CONSTRAINT")
        constraints.validate(state, table, action.name())
    action.finish()


def _add(action: Cursor, state: TranslationState, table: TrackedTable) -> None:
    if action.matches(INDEX):
        pass_over(action, state, "ADD INDEX")
    elif action.matches(EXCLUSION):
        pass_over(action, state, "ADD EXCLUDE")
    elif action.matches(r"(CONSTRAINT \S+ )?DEFAULT"):
        action.until("DEFAULT")
        action.expect("DEFAULT")
        default = action.until("FOR").text()
        action.expect("FOR")
        columns.set_default(state, table, table.column(action.name()), default)
    elif action.matches(TABLE_CONSTRAINT):
        constraints.add(state, table, constraint(action))
    else:
        action.accept("COLUMN")
        optional = action.accept("IF NOT EXISTS")
        written = column_definition(action)
        if not (optional and table.find(written.name)):
            columns.add(state, table, written)


def _drop(action: Cursor, state: TranslationState, table: TrackedTable, optional: bool) -> None:
    if action.accept("PRIMARY KEY"):
        constraints.drop(state, table, f"{table.relation.name}_pkey")
    elif action.matches(r"(CONSTRAINT|FOREIGN KEY|CHECK|INDEX|KEY) (?!CASCADE|RESTRICT)\S+"):
        kind = action.accept("CONSTRAINT", "FOREIGN KEY", "CHECK", "INDEX", "KEY")
        action.accept("IF EXISTS")
        constraints.drop(state, table, action.name(), is_index=kind in ("INDEX", "KEY"))
    else:
        action.accept("COLUMN")
        optional |= bool(action.accept("IF EXISTS"))
        name = action.name()
        if optional and not table.opaque and not table.find(name):
            state.note(f"{table.relation} has no column {name}, so IF EXISTS leaves this action out.")
        else:
            column = table.column(name)
            if action.at("CASCADE"):
                views.drop_readers(state, table.relation, column)
            columns.drop(state, table, column)
    action.accept("CASCADE", "RESTRICT")


def _rename(action: Cursor, state: TranslationState, table: TrackedTable) -> None:
    if action.accept("TO", "AS") or not action.matches(r"COLUMN|\S+ TO"):
        tables.rename(state, table, action.dotted())
        return
    action.accept("COLUMN")
    optional, old = action.accept("IF EXISTS"), action.name()
    action.expect("TO")
    new = action.name()
    if not optional or table.find(old) or table.find(old + _ASIDE):
        columns.rename(state, table, _to_rename(table, old), new)


def _change(action: Cursor, state: TranslationState, table: TrackedTable) -> None:
    """MySQL's `CHANGE old new TYPE`. Databricks also takes CHANGE as a synonym of ALTER."""
    if action.matches(r"(COLUMN )?\S+ (TYPE \S+|COMMENT ['\"].*|SET|DROP|FIRST$|AFTER \S+$)") and (
        state.family != "mysql"
    ):
        _alter_column(action, state, table)
        return
    action.accept("COLUMN")
    column = _to_rename(table, action.name())
    written = column_definition(action)
    columns.rename(state, table, column, written.name)
    _redefine(state, table, column, written)


def _alter_column(action: Cursor, state: TranslationState, table: TrackedTable) -> None:
    action.accept("COLUMN")
    action.accept("IF EXISTS")
    column = table.column(action.name())
    if action.matches(_COLUMN_OPTION):
        pass_over(action, state)
    elif nullability := action.accept("SET NOT NULL", "NOT NULL", "DROP NOT NULL"):
        columns.set_not_null(state, table, column, nullability != "DROP NOT NULL")
    elif default := action.accept("SET DEFAULT", "DROP DEFAULT"):
        columns.set_default(state, table, column, action.text() if default == "SET DEFAULT" else "")
    elif action.matches(r"ADD GENERATED .* AS IDENTITY"):
        action.until()
        columns.make_identity(state, table, column)
    elif action.accept("DROP EXPRESSION IF EXISTS", "DROP EXPRESSION"):
        column.generated = None
    elif position := action.accept("FIRST", "AFTER"):
        columns.move(table, column, action.name() if position == "AFTER" else "")
    elif action.accept("SET DATA TYPE", "SET TYPE", "TYPE"):
        written = column_definition(action, column.name)
        columns.retype(state, table, column, written)
        columns.complete(state, table, written)
    elif action.at("SET", "DROP", "ADD", "UNSET"):
        raise action.unexpected("a change of type, default or nullability")
    else:
        _redefine(state, table, column, column_definition(action, column.name))


def _redefine(
    state: TranslationState, table: TrackedTable, column: TrackedColumn, written: ColumnDefinition
) -> None:
    """In MySQL a definition replaces the old one whole, so what it doesn't restate is gone."""
    columns.retype(state, table, column, written)
    replaces = state.family == "mysql" and not written.identity
    column.restated = replaces
    if written.not_null is False or (replaces and not written.not_null):
        columns.set_not_null(state, table, column, False)
    if written.default or replaces:
        columns.set_default(state, table, column, written.default)
    columns.complete(state, table, written)
