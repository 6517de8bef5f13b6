"""The SQL of the plainest tests, for a manifest from `dbt run`, which compiles none."""

from contract_court.project.manifest import Manifest
from contract_court.project.nodes import Node

_BUILT_IN = {
    "not_null": "select {column} from {rows} where {column} is null",
    "unique": "select {column} from {rows} where {column} is not null group by {column} having count(*) > 1",
}


def uncompiled_sql(test: Node, manifest: Manifest) -> str | None:
    """None unless it is dbt's own `not_null` or `unique`, or a file whose Jinja only names its tables."""
    parents = manifest.parents_of(test)
    if not test.test_arguments:
        from contract_court.project.full_refresh import without_compiling

        return without_compiling(test, parents) if test.raw else None
    name = next((name for name in _BUILT_IN if f"macro.dbt.test_{name}" in test.macros), None)
    column, where = test.test_arguments.get("column_name"), test.config.get("where")
    if not (name and isinstance(column, str) and len(parents) == 1) or parents[0].is_ephemeral:
        return None
    if not manifest.added_macro_names.isdisjoint((f"test_{name}", "get_where_subquery")):
        return None
    if "{" in f"{column}{where}" or test.config.get("fail_calc") not in (None, "count(*)"):
        return None
    table = parents[0].written
    rows = f"(select * from {table} where {where}\n) as dbt_subquery" if where else table
    return _BUILT_IN[name].format(column=column, rows=rows)
