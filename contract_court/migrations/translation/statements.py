"""Each statement is translated, passed over, left out as a gap, or refused. None is skipped in silence."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial

from sqlglot import exp

from contract_court.errors import MigrationError, UntranslatableError
from contract_court.migrations.change import OriginalStatement
from contract_court.migrations.translation import (
    access,
    alter,
    blocks,
    constraints,
    enums,
    expressions,
    inserts,
    left_out,
    passed_over,
    routines,
    rows,
    screening,
    sequences,
    side_effects,
    tables,
    views,
)
from contract_court.migrations.translation.bodies import words_of
from contract_court.migrations.translation.cursor import Cursor
from contract_court.migrations.translation.gaps import Gap
from contract_court.migrations.translation.namespace import DEFAULT_SCHEMAS
from contract_court.migrations.translation.state import TranslationState
from contract_court.migrations.translation.tracked import TrackedTable

_BEFORE_A_TABLE = frozenset({"TABLE", "FROM", "INTO", "UPDATE", "ONLY", "EXISTS", "LIKE", "JOIN"})
_ROW_STATEMENTS = ("INSERT", "REPLACE INTO", "UPDATE", "DELETE", "MERGE", "WITH", "SELECT")
_OVERRIDING = re.compile(r"^(INSERT\s[^']*?)\bOVERRIDING\s+SYSTEM\s+VALUE\b", re.IGNORECASE)
_TEMPORARY = ("TEMPORARY", "TEMP", "LOCAL TEMPORARY", "GLOBAL TEMPORARY")


def translate_statement(original: OriginalStatement, state: TranslationState) -> None:
    cursor = Cursor.over(original, state.dialect)
    # A run of INSERTs is checked once, at its end.
    if not cursor.at("INSERT"):
        state.check_constraints()
    # A SELECT of setval() or of a lock is passed over, but not with a stored function's call inside it.
    may_call = cursor.at("SELECT") and screening.stored_calls(original.text, state)
    if cursor.done or (not may_call and passed_over.is_passed_over(cursor, state)):
        return
    doubts = left_out.gaps_read_by(original.text, state)
    try:
        with left_out.spreading(doubts, state):
            _translate(original, cursor, state, doubts)
    except UntranslatableError as error:
        left_out.leave_out(original.text, state, error.cause)
    except MigrationError:
        # It may name a column or a table that a statement which was left out would have made.
        if not any(gap.alters_schema for gap in doubts):
            raise
        left_out.extend(doubts, original.text, state)


def _translate(
    original: OriginalStatement, cursor: Cursor, state: TranslationState, doubts: list[Gap]
) -> None:
    if cursor.at("DO"):
        _run_block(cursor, state)
    elif cursor.matches(r"CALL \S+( \. \S+)* \(.*"):
        raise UntranslatableError("CALL runs procedural code")
    elif cursor.at(*_ROW_STATEMENTS):
        _translate_rows(original.text, state, doubts)
    elif handler := _HANDLERS.get(cursor.accept(*_HANDLERS)):
        passed_over.require_one_statement(cursor.restarted())
        handler(cursor, state)
    else:
        raise passed_over.refusal(cursor)


def _run_block(cursor: Cursor, state: TranslationState) -> None:
    for step in blocks.steps(cursor):
        state.line = step.statement.line
        if step.certain:
            translate_statement(step.statement, state)
        elif step.only_adds:
            # If it fails, that is what its condition guards against: what it adds is there already.
            with suppress(MigrationError):
                translate_statement(step.statement, state)
        else:
            left_out.leave_out(step.statement.text, state, "DO runs procedural code")


def unqualified_names(originals: Sequence[OriginalStatement], dialect: str) -> Iterator[str]:
    """The words that stand where a table would, without a schema."""
    for original in originals:
        tokens = Cursor.over(original, dialect).ahead
        for index, token in enumerate(tokens[1:], 1):
            qualified = index + 1 < len(tokens) and tokens[index + 1].text == "."
            if tokens[index - 1].key in _BEFORE_A_TABLE and token.content and not qualified:
                yield token.content


def _translate_rows(sql: str, state: TranslationState, doubts: list[Gap]) -> None:
    sql = _OVERRIDING.sub(r"\1", re.sub(r"(?i)^REPLACE\b", "INSERT OR REPLACE", sql))
    tree = expressions.parse(sql, state.dialect)
    if doubts and not tree.args.get("into"):
        left_out.extend(doubts, sql, state)
        return
    screening.require_translatable(sql, tree, state)
    approximations = list(screening.approximations(sql, tree, state))
    with views.reading_fresh_views(state, words_of(sql)):
        _change_rows(tree, state)
    for kind, reason in dict.fromkeys(approximations):
        reach = side_effects.reach_of(sql, state)
        state.add_gap(kind, ", ".join(sorted(map(str, reach.relations))), reason, reach)


def _change_rows(tree: exp.Expr, state: TranslationState) -> None:
    if isinstance(tree, exp.Insert):
        inserts.insert(tree, state)
    elif isinstance(tree, exp.Update):
        rows.update(tree, state)
    elif isinstance(tree, exp.Delete):
        rows.delete(tree, state)
    elif isinstance(tree, exp.Merge):
        rows.merge(tree, state)
    elif (into := tree.args.get("into")) and isinstance(into.this, exp.Table):
        table = TrackedTable(state.names.place([part.name for part in into.pop().this.parts]), [])
        tables.create_as(state, table, expressions.translate(tree, state))
    elif isinstance(tree, exp.Query):
        # It changes nothing, but must still work.
        state.run(f"SELECT count(*) FROM ({expressions.spell(expressions.translate(tree, state))})")
    else:
        raise MigrationError("The statement cannot be parsed", remedy="Mend it.")


def _create(cursor: Cursor, state: TranslationState) -> None:
    replace = bool(cursor.accept("OR REPLACE", "OR ALTER"))
    temporary = bool(cursor.accept(*_TEMPORARY))
    cursor.accept("UNLOGGED", "TRANSIENT", "SECURE", "CONSTRAINT", "SNAPSHOT")
    if cursor.at("ALGORITHM", "DEFINER", "SQL SECURITY"):
        cursor.until("VIEW", "TRIGGER", "FUNCTION", "PROCEDURE", "EVENT")
    if replace and cursor.at("SCHEMA"):
        tables.replace_schema(cursor, state)
        return
    if kind := cursor.accept("TABLE", "VIEW", "MATERIALIZED VIEW"):
        tables.create(cursor, state, replace=replace, temporary=temporary, is_view=kind == "VIEW")
    elif phrase := cursor.accept(*_CREATORS):
        _CREATORS[phrase](cursor, state)
    else:
        raise passed_over.refusal(cursor.restarted())


def _drop_index(cursor: Cursor, state: TranslationState) -> None:
    cursor.accept("CONCURRENTLY")
    cursor.accept("IF EXISTS")
    name = cursor.dotted()[-1]
    table = state.names.find(cursor.dotted()) if cursor.accept("ON") else None
    passed_over.pass_over(cursor, state, "DROP INDEX")
    constraints.drop_index(state, name, table)


def _use(cursor: Cursor, state: TranslationState, names_schemas: bool) -> None:
    """USE and SET search_path. A plain USE may name a database that only production has."""
    cursor.accept("TO", "=")
    path = []
    for item in cursor.items():
        quoted = item.ahead and item.ahead[0].kind == "string"
        names = item.string().split(",") if quoted else item.dotted()[-1:]
        item.finish()
        path += [name.strip(' "') for name in names]
    if state.names.use(path):
        return
    if names_schemas and not {name.lower() for name in path} & {"default", *DEFAULT_SCHEMAS}:
        raise MigrationError(f"The source has no schema {path[0]}", remedy="Check that --source is right.")
    state.note(f"{path[0]} is no schema of the source, so tables are found by their names.")


def _create_schema(cursor: Cursor, state: TranslationState) -> None:
    cursor.accept("IF NOT EXISTS")
    state.names.new_schemas.add(cursor.dotted()[-1].lower())


Handler = Callable[[Cursor, TranslationState], None]

_CREATORS: Mapping[str, Handler] = {
    **dict.fromkeys(
        ("UNIQUE INDEX", "UNIQUE CLUSTERED INDEX", "UNIQUE NONCLUSTERED INDEX"),
        constraints.create_unique_index,
    ),
    "SCHEMA": _create_schema,
    "TYPE": enums.create_type,
    "DOMAIN": enums.create_type,
    "SEQUENCE": sequences.create,
    "POLICY": access.change_policy,
    "TRIGGER": routines.create_trigger,
    "RULE": routines.create_rule,
    **dict.fromkeys(("FUNCTION", "PROCEDURE", "MACRO", "AGGREGATE"), routines.create_function),
}
_HANDLERS: Mapping[str, Handler] = {
    "CREATE": _create,
    "ALTER TABLE": alter.alter_table,
    "ALTER MATERIALIZED VIEW": alter.alter_table,
    "ALTER VIEW": partial(alter.alter_table, is_view=True),
    "ALTER TYPE": enums.alter_type,
    "ALTER SCHEMA": tables.rename_schema,
    **dict.fromkeys(
        ("DROP TABLE", "DROP TEMPORARY TABLE", "DROP MATERIALIZED VIEW"),
        partial(tables.drop_listed, is_view=False),
    ),
    "DROP VIEW": partial(tables.drop_listed, is_view=True),
    "DROP SCHEMA": tables.drop_schema,
    "DROP TYPE": enums.drop_type,
    "DROP DOMAIN": enums.drop_type,
    "REPLACE TABLE": partial(tables.create, replace=True, temporary=False, is_view=False),
    "DROP INDEX": _drop_index,
    **dict.fromkeys(("DROP TRIGGER", "DROP RULE"), routines.drop_trigger),
    "ALTER EXTENSION": routines.alter_extension,
    **dict.fromkeys(
        ("DROP FUNCTION", "DROP PROCEDURE", "DROP MACRO", "DROP AGGREGATE"), routines.drop_function
    ),
    **dict.fromkeys(("ALTER FUNCTION", "ALTER PROCEDURE"), routines.alter_function),
    "DROP EXTENSION": routines.drop_extension,
    **dict.fromkeys(("ALTER POLICY", "DROP POLICY"), access.change_policy),
    "REVOKE": access.revoke,
    "REFRESH MATERIALIZED VIEW": views.refresh_materialized,
    "RENAME TABLE": tables.rename_listed,
    "TRUNCATE": rows.truncate,
    **{
        f"{verb} {owner}SP_RENAME": alter.sp_rename
        for verb in ("EXEC", "EXECUTE", "")
        for owner in ("", "SYS . ", "DBO . ")
    },
    **dict.fromkeys(
        ("SET SEARCH_PATH", "SET LOCAL SEARCH_PATH", "SET SESSION SEARCH_PATH", "SET SCHEMA", "USE SCHEMA"),
        partial(_use, names_schemas=True),
    ),
    **dict.fromkeys(("USE DATABASE", "USE CATALOG", "USE"), partial(_use, names_schemas=False)),
}
