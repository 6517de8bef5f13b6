"""A query in one dialect as a query in another, with the same results."""

from functools import partial

from sqlglot import Dialect, ErrorLevel, TokenType, exp
from sqlglot.errors import ParseError, SqlglotError

from contract_court.sql.datatypes import is_double
from contract_court.sql.dialects import grammar_of, traits
from contract_court.sql.translation.errors import TranslationError
from contract_court.sql.translation.inference import Schemas, expand_stars, infer_types
from contract_court.sql.translation.refusals import refuse_as_the_warehouse_would
from contract_court.sql.translation.rules import Translator

# sqlglot's `spark` turns a failing cast into NULL. Spark 4 raises an error, as its `databricks` does.
_READ_AS = {"spark": "databricks"}


def translate(sql: str, read: str, write: str, schemas: Schemas) -> str:
    """The query in the dialect `write`. `schemas` are the columns of the tables that it reads.

    >>> translate("select 199 / 100", "postgres", "duckdb", {})
    'SELECT 199 // 100'
    """
    if _READ_AS.get(read, read) == _READ_AS.get(write, write):
        return sql
    return translate_query(parse_query(sql, read), read, write, schemas)


def parse(sql: str, dialect: str, max_nodes: int = -1) -> list[exp.Expr]:
    """The statements in the text. It raises sqlglot's errors."""
    grammar = Dialect.get_or_raise(_READ_AS.get(dialect) or grammar_of(dialect))
    tokens = grammar.tokenize(sql)
    for token in tokens:
        # sqlglot gives FLOAT and REAL one type, and the tree forgets which was written.
        if token.token_type == TokenType.FLOAT and is_double(token.text, dialect):
            token.token_type = TokenType.DOUBLE
    trees = grammar.parser(max_nodes=max_nodes).parse(tokens, sql)
    return [tree for tree in trees if tree is not None and not isinstance(tree, exp.Semicolon)]


def parse_query(sql: str, dialect: str) -> exp.Query:
    """The text as one query that writes nothing."""
    try:
        statements = parse(sql, dialect)
    except ParseError as error:
        where = f" near line {error.errors[0]['line']}" if error.errors else ""
        raise TranslationError(f"its SQL could not be read as {dialect}{where}") from error
    except (SqlglotError, ValueError, RecursionError) as error:
        raise TranslationError(f"its SQL could not be read as {dialect}: {error}") from error
    match statements:
        case [exp.Query() as query] if not query.find(exp.DML, exp.Into):
            return query
    raise TranslationError("its SQL is not a single query")


def translate_query(query: exp.Query, read: str, write: str, schemas: Schemas) -> str:
    """As `translate`, for a parsed query, which it changes."""
    read = _READ_AS.get(read, read)
    try:
        if traits(read).folds_names_to:
            grammar = Dialect.get_or_raise(read)
            for name in query.find_all(exp.Identifier):
                grammar.normalize_identifier(name)
        refuse_as_the_warehouse_would(query, read, write, schemas)
        if write == "spark" and _needs_helper_column(query):
            query = expand_stars(query, schemas)
        Translator(read, write).rewrite(query, partial(infer_types, query, read, schemas))
        return query.sql(write, unsupported_level=ErrorLevel.RAISE, comments=False, copy=False)
    except (SqlglotError, RecursionError) as error:
        cause = str(error).partition("\n")[0]
        raise TranslationError(f"its {read} SQL does not carry over to {write}: {cause}") from error


def _needs_helper_column(query: exp.Query) -> bool:
    """sqlglot spells QUALIFY and DISTINCT ON for Spark with an extra column, which a star would select."""
    return bool(query.find(exp.Qualify)) or any(node.args.get("on") for node in query.find_all(exp.Distinct))
