"""Calls of dbt's SQL functions as subqueries, so that a model runs where the functions don't exist."""

import re
from collections.abc import Sequence

from contract_court.project.names import NAME, arguments_at, name_parts, relation_named
from contract_court.project.nodes import Node
from contract_court.sql.dialects import traits
from contract_court.sql.lexer import code_only, masked

_CALL = re.compile(rf"({NAME})\s*\(")
# Moved into a subquery, these would be about that subquery's one row.
_ABOUT_ROWS = re.compile(r"\bover\b|\b(?:count|sum)\s*\(\s*[*\d]|=>|:=", re.IGNORECASE)


def definition(node: Node, dialect: str) -> str:
    """How dbt-postgres creates the function. Empty for any other node, kind of function or dialect."""
    if not (dialect == "postgres" and node.kind == "function" and node.compiled and _is_scalar_sql(node)):
        return ""
    arguments = ", ".join(f"{name} {type_}" for name, type_ in node.arguments)
    return (
        f"CREATE OR REPLACE FUNCTION {node.relation.sql()} ({arguments}) RETURNS {node.returns} "
        f"LANGUAGE SQL AS $dbt_function${node.compiled}$dbt_function$"
    )


def _is_scalar_sql(function: Node) -> bool:
    return (
        function.language == "sql"
        and function.config.get("type", "scalar") == "scalar"
        and bool(function.returns)
    )


def with_functions_inlined(sql: str, functions: Sequence[Node], dialect: str) -> str | None:
    """None if some call has no equivalent. `functions` are all that the SQL can reach."""
    by_relation = {function.relation: function for function in functions}
    code = masked(sql, traits(dialect), lambda kind, text: text if kind == "quoted" else " " * len(text))
    for call in _CALL.finditer(code):
        function = by_relation.get(relation_named(name_parts(call[1])))
        if function is None:
            continue
        arguments, end = arguments_at(sql, call.end(), dialect)
        others = [other for other in functions if other is not function]
        body = with_functions_inlined((function.compiled or "").strip().rstrip(";"), others, dialect)
        subquery = _subquery(function, body, arguments, dialect) if body and end else None
        if subquery is None:
            return None
        rest = with_functions_inlined(subquery[1] + sql[end:], functions, dialect)
        return None if rest is None else sql[: call.start()] + subquery[0] + rest
    return sql


def _subquery(function: Node, body: str, arguments: Sequence[str], dialect: str) -> tuple[str, str] | None:
    """The part that holds the body, and the part that holds the arguments, which may call functions too."""
    if not _is_scalar_sql(function) or len(arguments) != len(function.arguments):
        return None
    if ";" in code_only(body, dialect) or any(
        _ABOUT_ROWS.search(code_only(argument, dialect)) for argument in arguments
    ):
        return None
    if traits(dialect).family == "postgres":  # Its functions return their query's first row.
        body = f"select * from ({body}\n) as function_rows limit 1"
    given = ", ".join(
        f"cast(({argument}\n) as {type_})"
        for argument, (_, type_) in zip(arguments, function.arguments, strict=True)
    )
    names = ", ".join(name for name, _ in function.arguments)
    source = f" from (select {given}) as function_arguments ({names})" if given else ""
    return f"(select cast(({body}\n) as {function.returns}) as {function.name}", f"{source})"
