"""Expressions and queries: parsed in their dialect, held to the source's tables, and spelt for DuckDB."""

import logging
import re
from collections.abc import Mapping
from difflib import get_close_matches
from functools import partial

from sqlglot import exp
from sqlglot.errors import ErrorLevel, ParseError, SqlglotError

from contract_court.errors import MigrationError, UntranslatableError
from contract_court.migrations.dialects import check_the_statement
from contract_court.migrations.translation import sequences
from contract_court.migrations.translation.state import TranslationState
from contract_court.migrations.translation.tracked import TrackedTable
from contract_court.sql.datatypes import (
    for_duckdb,
    source_type,
    user_type_name,
)
from contract_court.sql.dialects import traits
from contract_court.sql.relations import Column, Relation, matching
from contract_court.sql.translation import queries
from contract_court.sql.translation.inference import infer_types
from contract_court.sql.translation.rules import TRANSLATED, Translator

# sqlglot logs when it gives up on a statement. That becomes an error here, and one message is enough.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())

_SPARE_NODES = 20_000
_ROW_GENERATORS = frozenset({"generate_series", "range", "unnest", "explode", "json_each"})
_REACHES_OUT = re.compile(
    r"read_\w+|\w+_scan|glob|getenv|sniff_csv|query(_table)?|load_file|dblink\w*|lo_\w+|pg_(read|ls|sleep)\w*"
    r"|sleep\w*|set_config|current_setting|write_log"
)
_COMMON_TYPES = (
    "numeric",
    "decimal",
    "integer",
    "bigint",
    "varchar",
    "timestamp",
    "boolean",
    "double",
    "float",
)


def parse(sql: str, dialect: str) -> exp.Expr:
    """A statement or an expression."""
    remedy = check_the_statement(dialect)
    try:
        # The parser backtracks, and on some nested forms would take exponential time without a bound.
        trees = queries.parse(sql, dialect, max_nodes=_SPARE_NODES + 2 * len(sql))
    except ParseError as error:
        near = error.errors[0].get("highlight") if error.errors else None
        place = f" near {near[:40]}" if near else ""
        raise MigrationError(f"The statement cannot be parsed{place}", remedy=remedy) from error
    except (SqlglotError, ValueError, TypeError, AttributeError, IndexError) as error:
        # sqlglot builds functions from their arguments unchecked, so bad SQL can raise plain errors too.
        raise MigrationError("The statement cannot be parsed", remedy=remedy) from error
    if len(trees) != 1 or trees[0].find(exp.Command):
        raise MigrationError("The statement cannot be parsed", remedy=remedy)
    return trees[0]


def value(sql: str, state: TranslationState, table: TrackedTable | None = None) -> exp.Expr:
    """An expression over one row of `table`."""
    select = parse(f"SELECT {sql}", state.dialect)
    clauses = {name for name, clause in select.args.items() if clause}
    if clauses != {"expressions"} or len(select.expressions) != 1 or select.expressions[0].alias:
        raise MigrationError(f"{sql[:80]} is not one expression", remedy="Check for a missing semicolon.")
    translated: exp.Expr = translate(select, state, table).expressions[0].pop()
    return translated


def query(sql: str, state: TranslationState) -> exp.Expr:
    tree = parse(sql, state.dialect)
    if not isinstance(tree, exp.Query | exp.Values):
        raise MigrationError(f"{sql[:80]} is not a query", remedy="Mend the statement.")
    return translate(tree, state)


def translate(tree: exp.Expr, state: TranslationState, table: TrackedTable | None = None) -> exp.Expr:
    """Rewrite a statement in place so that it means in DuckDB what it meant in its dialect."""
    nodes = list(tree.walk())
    for node in nodes[1:]:
        _refuse_if_uncontained(node)
    tables = [found for node in nodes if isinstance(node, exp.Table) and (found := _qualify(node, state))]
    types = column_types(*tables, *([table] if table else []))
    for node in reversed(nodes[1:]):
        if (replacement := _resolved(node, state)) is not node:
            replacement.meta[TRANSLATED] = isinstance(node, exp.DataType)
            node.replace(replacement)
    infer = partial(_infer_derived_columns, tree, state.dialect, tables)
    try:
        Translator(state.dialect, types=types, in_migration=True).rewrite(tree, infer)
    except SqlglotError as error:
        raise _no_equivalent(error) from error
    # Nothing else writes to the sandbox, so a batch has no rows to lock or to skip.
    for select in tree.find_all(exp.Select):
        select.set("locks", None)
    return tree


def _infer_derived_columns(tree: exp.Expr, dialect: str, tables: list[TrackedTable]) -> None:
    """A column of a subquery or a CTE has a type that no table gives."""
    for query in tree.dfs(prune=lambda node: isinstance(node, exp.Query)):
        if dialect != "duckdb" and isinstance(query, exp.Query) and query.find(exp.With, exp.Subquery):
            schemas = {t.relation: [Column(c.name, c.type.sql("duckdb")) for c in t.columns] for t in tables}
            infer_types(query, dialect, schemas)


def spell(tree: exp.Expr) -> str:
    try:
        return tree.sql("duckdb", comments=False, unsupported_level=ErrorLevel.RAISE)
    except (SqlglotError, ValueError, TypeError, AttributeError, IndexError) as error:
        raise _no_equivalent(error) from error


def all_of(query: exp.Expr, alias: str) -> exp.Select:
    """`SELECT * FROM (query) AS alias`"""
    named = exp.Subquery(this=query, alias=exp.TableAlias(this=exp.to_identifier(alias)))
    return exp.select("*").from_(named)


def _no_equivalent(error: Exception) -> MigrationError:
    return UntranslatableError(
        f"The statement has no equivalent in the sandbox: {error}",
        remedy="This is a limit of the translation to DuckDB, not a fault in the file.",
    )


def tracked(node: exp.Expr | None, state: TranslationState) -> TrackedTable | None:
    """The table that a translated reference names; None for a subquery, a CTE or a function."""
    if not isinstance(node, exp.Table) or not node.db:
        return None
    return state.names.at(Relation(node.catalog, node.db, node.name))


def column_types(*tables: TrackedTable) -> Mapping[str, exp.DataType]:
    return {column.name.lower(): column.type for table in reversed(tables) for column in table.columns}


def resolve_type(written: exp.DataType, state: TranslationState) -> exp.DataType:
    """The sandbox has none of the source's named types, so each is spelt out."""
    name = user_type_name(written)
    if not name:
        return for_duckdb(written, state.dialect)
    if name in state.names.types:
        return state.names.types[name].copy()
    if near := get_close_matches(name, _COMMON_TYPES, n=1, cutoff=0.8):
        raise MigrationError(f"There is no type {name}", remedy=f"Did you mean {near[0]}?")
    if traits(state.dialect).family != "postgres":
        return written
    state.note(f"the type {name} is not defined here, so it is taken as text.")
    return source_type("TEXT").copy()


def _refuse_if_uncontained(node: exp.Expr) -> None:
    if isinstance(node, exp.Func):
        name = _function_name(node)
        as_table = isinstance(node.parent, exp.Table) and node.arg_key == "this"
        generates = name in _ROW_GENERATORS or isinstance(node, exp.GenerateSeries)
        if _REACHES_OUT.fullmatch(name) or (as_table and not generates):
            raise MigrationError(
                f"{name}() reaches outside the source's tables, which a simulated migration may not do",
                remedy="Load that data into a table of the source first.",
            )
    elif isinstance(node, exp.Parameter | exp.Placeholder | exp.SessionParameter):
        raise MigrationError("The statement uses a variable", remedy="Write the value in its place.")
    elif isinstance(node, exp.DML | exp.DDL | exp.Into) and not isinstance(node.parent, exp.When):
        raise MigrationError(
            "A statement that writes from inside another can't be simulated",
            remedy="Write the two as separate statements.",
        )


def _function_name(node: exp.Func) -> str:
    return (node.name if isinstance(node, exp.Anonymous) else node.sql_name()).lower()


def _qualify(node: exp.Table, state: TranslationState) -> TrackedTable | None:
    if isinstance(node.this, exp.Func) or _names_a_cte(node):
        return None
    table = state.names.table([part.name for part in node.parts] or [node.name])
    relation = table.relation
    for key, part in (("catalog", relation.database), ("db", relation.schema), ("this", relation.name)):
        node.set(key, exp.to_identifier(part, quoted=True) if part else None)
    for key in ("only", "hints"):
        node.set(key, None)
    return table


def _names_a_cte(node: exp.Table) -> bool:
    """A CTE can't see itself or later ones, unless it is recursive."""
    visible: list[exp.Expr] = []
    child: exp.Expr = node
    while (parent := child.parent) is not None:
        if isinstance(parent, exp.With):
            visible += parent.expressions if parent.recursive else parent.expressions[: child.index]
        elif (clause := parent.args.get("with_")) and clause is not child:
            visible += clause.expressions
        child = parent
    return not node.db and any(cte.alias.lower() == node.name.lower() for cte in visible)


def _resolved(node: exp.Expr, state: TranslationState) -> exp.Expr:
    """The node with what only a migration can name put in its place: a row id, a sequence or a type."""
    match node:
        case exp.Column():
            return _column(node, state)
        case exp.DataType() if user_type_name(node):
            return resolve_type(node, state)
        case exp.Anonymous() if node.name.lower() == "nextval" and (written := node.find(exp.Literal)):
            return sequences.next_value(state, written.name)
    return node


def _column(node: exp.Column, state: TranslationState) -> exp.Expr:
    if node.db and matching([node.table], state.names.named):
        # The table's own qualifiers may have changed. Any other long name is a path into a struct.
        node.set("db", None)
        node.set("catalog", None)
    if node.name.upper() == "DEFAULT" and not node.this.args.get("quoted") and not node.table:
        return exp.var("DEFAULT")
    if node.name.lower() == "ctid" and state.dialect == "postgres":
        node.set("this", exp.to_identifier("rowid"))
    return node
