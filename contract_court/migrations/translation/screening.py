"""Telling, before a statement is translated, whether DuckDB can run it and would give the same result."""

import re
from collections.abc import Iterator

from sqlglot import exp

from contract_court.blind_spots import BlindSpotKind
from contract_court.errors import UntranslatableError
from contract_court.migrations.translation import expressions, functions
from contract_court.migrations.translation.bodies import read_body, words_of
from contract_court.migrations.translation.state import TranslationState
from contract_court.migrations.translation.tracked import TrackedColumn, TrackedTable
from contract_court.sql import datatypes
from contract_court.sql.dialects import traits
from contract_court.sql.relations import Column
from contract_court.sql.translation.inference import type_of

_Type = exp.DataType.Type
_JSON = (_Type.JSON, _Type.JSONB)
_JSON_OPERATORS = (exp.DPipe, exp.Sub, exp.ArrayContainsAll, exp.ArrayContainedBy, exp.EQ, exp.NEQ)
_GIVES_JSON = (exp.JSONExtract, exp.JSONBExtract, exp.JSONObject)
_ORDERS = (exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between, exp.Ordered, exp.Min, exp.Max)
_KEEP_TEXT = (exp.Paren, exp.Lower, exp.Upper, exp.Trim, exp.Substring, exp.Left, exp.Coalesce, exp.DPipe)
_STRINGS = re.compile(r"'(?:[^']|'')*'|\"(?:[^\"]|\"\")*\"")
_ZONED_WORDS = frozenset({"timestamptz", "zone", "now", "current_date", "current_timestamp", "to_timestamp"})
_UTC = re.compile(r"(etc/)?(utc|uct|gmt|universal|zulu|greenwich)([+-]?0+)?", re.IGNORECASE)


def require_translatable(
    sql: str, tree: exp.Expr, state: TranslationState, table: TrackedTable | None = None
) -> None:
    """Raises UntranslatableError for SQL that is valid in its dialect and that DuckDB can't run."""
    for name in stored_calls(sql, state):
        raise UntranslatableError(f"It calls the stored function {name}()")
    if any(node is not tree and not isinstance(node.parent, exp.When) for node in tree.find_all(exp.DML)):
        raise UntranslatableError("It writes from inside another statement")
    if state.dialect == "duckdb":
        return
    for path in tree.find_all(exp.Dot):
        if isinstance(path.expression, exp.Func) and isinstance(path.this, exp.Identifier):
            raise UntranslatableError(f"It calls a function of the schema {path.this.name}")
    if state.dialect == "postgres" and _uses_json_operator(tree, _columns(sql, tree, state, table)):
        raise UntranslatableError("It uses a jsonb operator that DuckDB lacks")
    if any(not isinstance(node, exp.Cast | exp.Connector) for node in tree.find_all(exp.Func)):
        for name in sorted(_missing_functions(tree, state, table)):
            raise UntranslatableError(f"It calls {name}(), which DuckDB lacks")


def stored_calls(sql: str, state: TranslationState) -> list[str]:
    named = words_of(sql) & state.objects.own_functions
    return sorted(named & read_body(sql, state.dialect).calls) if named else []


def value(sql: str, state: TranslationState, table: TrackedTable | None = None) -> exp.Expr:
    """`expressions.value`, once it is known that DuckDB can compute it."""
    require_translatable(sql, expressions.parse(f"SELECT {sql}", state.dialect), state, table)
    return expressions.value(sql, state, table)


def approximations(
    sql: str, tree: exp.Expr, state: TranslationState, table: TrackedTable | None = None
) -> Iterator[tuple[BlindSpotKind, str]]:
    """Why the sandbox may compute other values than production, though it can run the SQL."""
    if _divides_in_an_unknown_dialect(sql, tree, state, table):
        yield (
            BlindSpotKind.DIALECT,
            f"It divides integers, which dialects do differently, and was taken for {state.dialect}.",
        )
    if state.dialect == "duckdb":
        return
    for node in tree.find_all(exp.DataType):
        if (name := unknown_type(node, state)) and state.dialect == "postgres":
            yield BlindSpotKind.TYPE, f"It casts to the type {name}, which was taken as plain text."
    if "nextval" in (words := words_of(sql)) and not words.isdisjoint(state.guessed_sequences):
        yield BlindSpotKind.FUNCTION, "It draws on a sequence of the source, which counted from 1 instead."
    named = _columns(sql, tree, state, table)
    read = {node.name.lower() for node in tree.find_all(exp.Column) if not _is_assigned(node)}
    for owner, column in named:
        if column.name.lower() in read and is_collated(state, owner, column):
            yield (
                BlindSpotKind.COLLATION,
                f"It reads {owner.relation}.{column.name}, whose text was compared byte by byte.",
            )
    texts = {column.name.lower() for _, column in named if datatypes.is_text(column.type)}
    rules = traits(state.dialect)
    groupings = (*tree.find_all(exp.Group), *tree.find_all(exp.Window))
    keys = [key for node in groupings for key in (*node.expressions, *(node.args.get("partition_by") or ()))]
    if (rules.text_ignores_case or rules.text_ignores_trailing_spaces) and any(
        _is_text(key, texts) for key in keys
    ):
        yield BlindSpotKind.COLLATION, "It groups by text, which was compared byte by byte."
    by_bytes = state.objects.sorts_by_bytes if state.objects.complete else rules.text_sorts_by_bytes
    if not by_bytes and any(
        _is_text(side, texts) for node in tree.find_all(*_ORDERS) for side in node.iter_expressions()
    ):
        yield BlindSpotKind.COLLATION, "It orders text, which was done by bytes, not by the database's rules."
    zoned = any(is_zoned(column.type) for _, column in named) or not _ZONED_WORDS.isdisjoint(words)
    if zoned and (zone := local_time_zone(state)):
        yield (
            BlindSpotKind.TIME_ZONE,
            f"It works with times, and the database's time zone {zone} was not used.",
        )


def _divides_in_an_unknown_dialect(
    sql: str, tree: exp.Expr, state: TranslationState, table: TrackedTable | None
) -> bool:
    """The source's own dialect is a safe assumption only if the migration runs on the source."""
    if not (state.change and state.change.dialect_is_assumed and tree.find(exp.Div)):
        return False
    named = _columns(sql, tree, state, table)
    types = {column.name.lower(): column.type for _, column in named}
    is_copy = state.change.is_tried_on_a_copy or any(
        state.names.source.is_loaded([Column(column.name, "") for column in owner.columns])
        for owner, _ in named
    )
    return is_copy and any(
        all(datatypes.is_integer(type_of(side.copy(), types)) for side in (node.left, node.right))
        for node in tree.find_all(exp.Div)
    )


def unknown_type(written: exp.DataType, state: TranslationState) -> str:
    """The name of a type that neither the dialect, the source's enums nor the script defines."""
    name = datatypes.user_type_name(written)
    return name if name not in state.names.types else ""


def local_time_zone(state: TranslationState) -> str:
    """The database's time zone, unless it is UTC."""
    return "" if _UTC.fullmatch(state.objects.time_zone) else state.objects.time_zone


def is_zoned(datatype: exp.DataType) -> bool:
    return datatype.this in (_Type.TIMESTAMPTZ, _Type.TIMESTAMPLTZ, _Type.TIMETZ)


def is_collated(state: TranslationState, table: TrackedTable, column: TrackedColumn) -> bool:
    if column.collated is not None:
        return column.collated
    return (table.relation, (column.origin or "").lower()) in state.objects.collated


def _columns(
    sql: str, tree: exp.Expr, state: TranslationState, table: TrackedTable | None
) -> list[tuple[TrackedTable, TrackedColumn]]:
    """The columns that the SQL could be naming."""
    words, ctes = words_of(sql), {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
    named = [node for node in tree.find_all(exp.Table) if node.name and node.name.lower() not in ctes]
    tables = filter(None, [table, *(state.names.find([part.name for part in node.parts]) for node in named)])
    return [(owner, column) for owner in tables for column in owner.columns if column.name.lower() in words]


def _is_text(node: exp.Expr, texts: set[str]) -> bool:
    """Whether it is one of these text columns, or text that is made from one."""
    if isinstance(node, exp.Column):
        return node.name.lower() in texts
    return isinstance(node, _KEEP_TEXT) and any(_is_text(part, texts) for part in node.iter_expressions())


def _is_assigned(node: exp.Column) -> bool:
    pair = node.parent
    return isinstance(pair, exp.EQ) and pair.this is node and pair.arg_key == "expressions"


def _uses_json_operator(tree: exp.Expr, columns: list[tuple[TrackedTable, TrackedColumn]]) -> bool:
    documents = {column.name.lower() for _, column in columns if column.type.this in _JSON}

    def is_json(node: exp.Expr) -> bool:
        node = node.unnest()
        if isinstance(node, exp.Coalesce):
            return is_json(node.this)
        if isinstance(node, exp.Cast):
            return node.to.this in _JSON
        if isinstance(node, exp.Anonymous):
            return re.fullmatch(r"to_jsonb?|jsonb?_build_\w+", node.name.lower()) is not None
        return isinstance(node, _GIVES_JSON) or (
            isinstance(node, exp.Column) and node.name.lower() in documents
        )

    return any(
        (is_json(node.left) or is_json(node.right))
        and not (isinstance(node.left, exp.Column) and _is_assigned(node.left))
        for node in tree.find_all(*_JSON_OPERATORS)
    ) or any(node.key.startswith(("jsonbcontains", "jsonbdelete", "jsonbpath")) for node in tree.walk())


def _missing_functions(tree: exp.Expr, state: TranslationState, table: TrackedTable | None) -> set[str]:
    translated = expressions.translate(tree.copy(), state, table)
    calls = [node for node in translated.walk(prune=_is_call) if _is_call(node)]
    sql = _STRINGS.sub("", " ".join(map(expressions.spell, calls))).lower()
    # An alias may list its columns in brackets, and MySQL's upsert has VALUES(column).
    aliases = {alias.name.lower() for alias in translated.find_all(exp.TableAlias)}
    return set(re.findall(r"\b([a-z_]\w*)\(", sql)) - aliases - functions.duckdb_words()


def _is_call(node: exp.Expr) -> bool:
    return isinstance(node, exp.Func) and not isinstance(node, exp.Connector)
