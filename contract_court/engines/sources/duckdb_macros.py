"""The macros that a DuckDB file stores, as statements that make them again."""

from collections.abc import Iterable, Mapping
from typing import Any

from contract_court.sql.relations import Relation, quote

LISTED = "function_name, macro_definition, function_type, parameters, parameter_types"


def macro_statements(listed: Iterable[tuple[Any, ...]], databases: Mapping[str, str]) -> dict[Relation, str]:
    """`listed` has a row for each overload: its database's alias, its schema, then the columns of `LISTED`.

    DuckDB doesn't list a parameter's default, so a call that leaves the argument out fails in the baseline.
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
