"""Each statement is translated, passed over, left out as a gap, or refused. None is skipped in silence."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial

from sqlglot import exp

from contract_court.errors import MigrationError, UntranslatableError
from contract_court.migrations.change import OriginalStatement
from contract_court.migrations.tokens import tokenize
from contract_court.migrations.translation import (
    access,
    alter,
    blocks,
    constraints,
    enums,
    expressions,
    inserts,
    left_out,
    passing,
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
from contract_court.migrations.translation.draft import Draft
from contract_court.migrations.translation.gaps import Gap
from contract_court.migrations.translation.namespace import DEFAULT_SCHEMAS
from contract_court.migrations.translation.tracked import TrackedTable

_BEFORE_A_TABLE = frozenset({"TABLE", "FROM", "INTO", "UPDATE", "ONLY", "EXISTS", "LIKE", "JOIN"})
_ROW_STATEMENTS = ("INSERT", "REPLACE INTO", "UPDATE", "DELETE", "MERGE", "WITH", "SELECT")
_OVERRIDING = re.compile(r"^(INSERT\s[^']*?)\bOVERRIDING\s+SYSTEM\s+VALUE\b", re.IGNORECASE)
_TEMPORARY = ("TEMPORARY", "TEMP", "LOCAL TEMPORARY", "GLOBAL TEMPORARY")


def bind_statement(passage: OriginalStatement, draft: Draft) -> None:
    cursor = Cursor.over(passage, draft.dialect)
    # A run of INSERTs is checked once, at its end.
    if not cursor.at("INSERT"):
        draft.enforce_rules()
    if cursor.done or passing.passes(cursor, draft):
        return
    doubts = left_out.gaps_read_by(passage.text, draft)
    try:
        with left_out.spreading(doubts, draft):
            _translate(passage, cursor, draft, doubts)
    except UntranslatableError as error:
        left_out.leave_out(passage.text, draft, error.cause)
    except MigrationError:
        # It may name a column or a table that a statement which was left out would have made.
        if not any(gap.alters_schema for gap in doubts):
            raise
        left_out.extend(doubts, passage.text, draft)


def _translate(passage: OriginalStatement, cursor: Cursor, draft: Draft, doubts: list[Gap]) -> None:
    if cursor.at("DO"):
        _run_block(cursor, draft)
    elif cursor.matches(r"CALL \S+( \. \S+)* \(.*"):
        raise UntranslatableError("CALL runs procedural code")
    elif cursor.at(*_ROW_STATEMENTS):
        _bind_rows(passage.text, draft, doubts)
    elif handler := _HANDLERS.get(cursor.accept(*_HANDLERS)):
        passing.require_one_statement(cursor.restarted())
        handler(cursor, draft)
    else:
        raise passing.refusal(cursor)


def _run_block(cursor: Cursor, draft: Draft) -> None:
    for step in blocks.steps(cursor):
        draft.line = step.statement.line
        if step.certain:
            bind_statement(step.statement, draft)
        elif step.only_adds:
            # If it fails, that is what its condition guards against: what it adds is there already.
            with suppress(MigrationError):
                bind_statement(step.statement, draft)
        else:
            left_out.leave_out(step.statement.text, draft, "DO runs procedural code")


def unqualified_names(passages: Sequence[OriginalStatement], dialect: str) -> Iterator[str]:
    """The words that stand where a table would, without a schema."""
    for passage in passages:
        tokens = [token for token in tokenize(passage.text, dialect, passage.line) if token.kind != "comment"]
        for index, token in enumerate(tokens[1:], 1):
            qualified = index + 1 < len(tokens) and tokens[index + 1].text == "."
            if tokens[index - 1].key in _BEFORE_A_TABLE and token.content and not qualified:
                yield token.content


def _bind_rows(sql: str, draft: Draft, doubts: list[Gap]) -> None:
    sql = _OVERRIDING.sub(r"\1", re.sub(r"(?i)^REPLACE\b", "INSERT OR REPLACE", sql))
    tree = expressions.parse(sql, draft.dialect)
    if doubts and not tree.args.get("into"):
        left_out.extend(doubts, sql, draft)
        return
    screening.require_translatable(sql, tree, draft)
    approximations = list(screening.approximations(sql, tree, draft))
    with views.reading_fresh_views(draft, words_of(sql)):
        _change_rows(tree, draft)
    for kind, reason in dict.fromkeys(approximations):
        reach = side_effects.reach_of(sql, draft)
        draft.add_gap(kind, ", ".join(sorted(map(str, reach.relations))), reason, reach)


def _change_rows(tree: exp.Expr, draft: Draft) -> None:
    if isinstance(tree, exp.Insert):
        inserts.insert(tree, draft)
    elif isinstance(tree, exp.Update):
        rows.update(tree, draft)
    elif isinstance(tree, exp.Delete):
        rows.delete(tree, draft)
    elif isinstance(tree, exp.Merge):
        rows.merge(tree, draft)
    elif (into := tree.args.get("into")) and isinstance(into.this, exp.Table):
        table = TrackedTable(draft.names.place([part.name for part in into.pop().this.parts]), [])
        tables.create_as(draft, table, expressions.translate(tree, draft))
    elif isinstance(tree, exp.Query):
        # It changes nothing, but must still work.
        draft.run(f"SELECT count(*) FROM ({expressions.spell(expressions.translate(tree, draft))})")
    else:
        raise MigrationError("The statement cannot be parsed", remedy="Mend it.")


def _create(cursor: Cursor, draft: Draft) -> None:
    replace = bool(cursor.accept("OR REPLACE", "OR ALTER"))
    temporary = bool(cursor.accept(*_TEMPORARY))
    cursor.accept("UNLOGGED", "TRANSIENT", "SECURE", "CONSTRAINT", "SNAPSHOT")
    if cursor.at("ALGORITHM", "DEFINER", "SQL SECURITY"):
        cursor.until("VIEW", "TRIGGER", "FUNCTION", "PROCEDURE", "EVENT")
    if replace and cursor.at("SCHEMA"):
        tables.replace_schema(cursor, draft)
        return
    if kind := cursor.accept("TABLE", "VIEW", "MATERIALIZED VIEW"):
        tables.create(cursor, draft, replace=replace, temporary=temporary, is_view=kind == "VIEW")
    elif phrase := cursor.accept(*_CREATORS):
        _CREATORS[phrase](cursor, draft)
    else:
        raise passing.refusal(cursor.restarted())


def _drop_index(cursor: Cursor, draft: Draft) -> None:
    cursor.accept("CONCURRENTLY")
    cursor.accept("IF EXISTS")
    name = cursor.dotted()[-1]
    table = draft.names.find(cursor.dotted()) if cursor.accept("ON") else None
    passing.pass_over(cursor, draft, "DROP INDEX")
    constraints.drop_index(draft, name, table)


def _use(cursor: Cursor, draft: Draft, names_schemas: bool) -> None:
    """USE and SET search_path. A plain USE may name a database that only production has."""
    cursor.accept("TO", "=")
    path = []
    for item in cursor.items():
        quoted = item.ahead and item.ahead[0].kind == "string"
        names = item.string().split(",") if quoted else item.dotted()[-1:]
        item.finish()
        path += [name.strip(' "') for name in names]
    if draft.names.use(path):
        return
    if names_schemas and not {name.lower() for name in path} & {"default", *DEFAULT_SCHEMAS}:
        raise MigrationError(f"The source has no schema {path[0]}", remedy="Check that --source is right.")
    draft.note(f"{path[0]} is no schema of the source, so tables are found by their names.")


def _create_schema(cursor: Cursor, draft: Draft) -> None:
    cursor.accept("IF NOT EXISTS")
    draft.names.new_schemas.add(cursor.dotted()[-1].lower())


Handler = Callable[[Cursor, Draft], None]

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
