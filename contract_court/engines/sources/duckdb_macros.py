"""The macros that a DuckDB file stores, as statements that make them again."""

import re
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from typing import Any

import duckdb

from contract_court.engines.scratch import Scratch
from contract_court.sql.relations import Relation, literal, quote

LISTED = "function_name, macro_definition, function_type, parameters, parameter_types"

_PART = r'"(?:[^"]|"")*"|[^\s".(]+'
_EXPORTED = re.compile(rf"\s*CREATE MACRO (?:({_PART})\.)?({_PART}) ?(\(.*?)[;\s]*", re.DOTALL)


def macro_statements(listed: Iterable[tuple[Any, ...]], databases: Mapping[str, str]) -> dict[Relation, str]:
    """`listed` has a row for each overload: its database's alias, its schema, then the columns of `LISTED`.

    DuckDB doesn't list a parameter's default: see `macros_with_defaults`.
    """
    overloads: dict[Relation, list[str]] = {}
    for alias, schema, name, body, kind, names, types in listed:
        parameters = ", ".join(f"{quote(n)} {type_ or ''}" for n, type_ in zip(names, types, strict=True))
        result = f"TABLE ({body})" if kind == "table_macro" else f"({body})"
        overloads.setdefault(Relation(databases[alias], schema, name), []).append(
            f"({parameters}) AS {result}"
        )
    return {
        macro: f"CREATE MACRO IF NOT EXISTS {macro.sql()} {', '.join(each)}"
        for macro, each in overloads.items()
    }


def macros_with_defaults(
    connection: duckdb.DuckDBPyConnection, alias: str, database: str
) -> dict[Relation, str]:
    """The statements for one file's macros whose parameters may have defaults."""
    found = {}
    # Without them, a call that leaves an argument out fails in the baseline, which is a blind spot.
    with suppress(duckdb.Error):
        for statement in connection.extract_statements(_exported_schema(connection, alias)):
            if (match := _EXPORTED.fullmatch(statement.query)) and ":=" in match[3]:
                macro = Relation(database, _unquoted(match[1] or "main"), _unquoted(match[2]))
                found[macro] = f"CREATE MACRO IF NOT EXISTS {macro.sql()} {match[3]}"
    return found


def _exported_schema(connection: duckdb.DuckDBPyConnection, alias: str) -> str:
    """Only EXPORT spells defaults out. It writes every row too, so it is given a copy that has none."""
    copy = f"{alias}_schema"
    connection.execute(f"ATTACH ':memory:' AS {copy}")
    try:
        connection.execute(f"COPY FROM DATABASE {alias} TO {copy} (SCHEMA)")
        with closing(Scratch()) as scratch:
            folder = scratch.path / "export"
            connection.execute(f"EXPORT DATABASE {copy} TO {literal(folder)}")
            return (folder / "schema.sql").read_text(encoding="utf-8")
    finally:
        connection.execute(f"DETACH {copy}")


def _unquoted(name: str) -> str:
    return name[1:-1].replace('""', '"') if name.startswith('"') else name
