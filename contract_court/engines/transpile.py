"""A query in one dialect as the same query in another, with the same results."""

from sqlglot import ErrorLevel, exp, parse
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers

from contract_court.engines.dialects import meaning
from contract_court.engines.dialects.comparisons import arithmetic_fault, comparison_fault
from contract_court.engines.dialects.inference import Schemas, expand_stars, infer_types
from contract_court.engines.dialects.names import case_fault
from contract_court.engines.protocol import Failure

# sqlglot's `spark` turns a failing cast into NULL. Spark 4 raises an error, as its `databricks` does.
_READ_AS = {"spark": "databricks"}


def transpile(sql: str, read: str, write: str, schemas: Schemas) -> str | Failure:
    """`write` is `duckdb` or `spark`. `schemas` are the columns of the tables that the query reads."""
    if _READ_AS.get(read, read) == _READ_AS.get(write, write):
        return sql
    query = parse_query(sql, read)
    if isinstance(query, Failure):
        return query
    return transpile_query(query, read, write, schemas)


def parse_query(sql: str, dialect: str) -> exp.Query | Failure:
    """The text as one query that writes nothing."""
    try:
        parsed = parse(sql, read=_READ_AS.get(dialect, dialect))
    except ParseError as error:
        where = f" near line {error.errors[0]['line']}" if error.errors else ""
        return Failure("unsupported", f"its SQL could not be read as {dialect}{where}")
    except (SqlglotError, ValueError, RecursionError) as error:
        return Failure("unsupported", f"its SQL could not be read as {dialect}: {error}")
    match [tree for tree in parsed if tree is not None and not isinstance(tree, exp.Semicolon)]:
        case [exp.Query() as query] if not query.find(
            exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.Into
        ):
            return query
    return Failure("unsupported", "its SQL is not a single query")


def transpile_query(query: exp.Query, read: str, write: str, schemas: Schemas) -> str | Failure:
    """As `transpile`, for a parsed query, which it consumes."""
    read = _READ_AS.get(read, read)
    if read in {"postgres", "redshift", "snowflake"}:
        normalize_identifiers(query, dialect=read)
        if fault := case_fault(query, read, schemas):
            return fault
    try:
        if read in {"postgres", "bigquery"} and (fault := comparison_fault(query, read, schemas)):
            return fault
        strict = read in {"duckdb", "postgres", "bigquery"}
        if strict and write == "spark" and (fault := arithmetic_fault(query, read, schemas)):
            return fault
        if write == "spark" and _needs_subquery(query):
            query = expand_stars(query, schemas)
        for rules in meaning.stages(read, write):
            nodes = [node for node in query.dfs() if type(node) in rules]
            if nodes:
                infer_types(query, read, schemas)
            for node in reversed(nodes):
                _replace(node, rules[type(node)](node))
        return query.sql(write, unsupported_level=ErrorLevel.RAISE, comments=False, copy=False)
    except (SqlglotError, RecursionError) as error:
        cause = str(error).partition("\n")[0]
        return Failure("unsupported", f"its {read} SQL does not carry over to {write}: {cause}")


def _needs_subquery(query: exp.Query) -> bool:
    """sqlglot spells these for Spark with a helper column, which a star would let out."""
    return bool(query.find(exp.Qualify)) or any(node.args.get("on") for node in query.find_all(exp.Distinct))


def _replace(node: exp.Expr, replacement: exp.Expr | None) -> None:
    if replacement is not None:
        replacement.type = node.type
        node.replace(replacement)
