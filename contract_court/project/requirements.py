"""The steps that dbt runs beside a model's SQL and that can fail it: constraints, indexes, partitions."""

import re
from collections.abc import Iterator, Sequence

from contract_court.migrations.words import words
from contract_court.project.graph import EVERY_COLUMN, Requirement
from contract_court.project.macros import Macros
from contract_court.project.names import name_parts
from contract_court.project.nodes import Constraint, Node
from contract_court.project.references import References
from contract_court.sql.dialects import traits
from contract_court.sql.jinja import without_comments
from contract_court.sql.lexer import code_only
from contract_court.sql.relations import Relation

# The configs that name columns, by the dialect families whose adapters act on them.
_LAYOUT_CONFIGS = {
    "postgres": ("sort", "dist"),
    "duckdb": ("partitioned_by",),
    "snowflake": ("cluster_by",),
    "bigquery": ("partition_by", "cluster_by"),
    "databricks": ("partition_by", "clustered_by", "liquid_clustered_by", "zorder"),
    "trino": ("partitioned_by", "bucketed_by"),
}
_KNOWN_MATERIALIZATIONS = frozenset(
    ("table", "view", "ephemeral", "incremental", "snapshot", "external", "materialized_view")
) | frozenset(("dynamic_table", "streaming_table"))
_MODEL_SQL = r"(?:sql|compiled_code|model\W+compiled_code\W+?)"
_CREATES_FROM_SQL = re.compile(
    rf"""create_(?:table|view)_as(?:_sql)? \s* \( [^()]*? ,\s* {_MODEL_SQL} \s* [,)]
       | create \s+ (?:\w+\s+){{0,3}} (?:table|view) \s [^;]*? \b as [\s(]*
         \{{\{{-? \s* {_MODEL_SQL} \s* -?\}}\}}""",
    re.IGNORECASE | re.VERBOSE,
)
_DOES_MORE = re.compile(
    rf"""\b(?: insert\s+(?:into|overwrite) | merge\s+into | delete\s+from | update\s.*?\sset | select
             | set\s+{_MODEL_SQL} | get_\w*(?:merge|insert|incremental)\w*)\b""",
    re.IGNORECASE | re.VERBOSE,
)


def duplicates(table: str, keys: Sequence[str], condition: str = "") -> str:
    """A query for the rows that a unique key would refuse. NULLs never clash."""
    conditions = [*(f"({key}) is not null" for key in keys), *([f"({condition})"] if condition else [])]
    return (
        f"select count(*) as n from {table} where {' and '.join(conditions)} "
        f"group by {', '.join(keys)} having count(*) > 1"
    )


def of_constraint(
    constraint: Constraint, step: str, table: Relation, spelt: str, references: References
) -> Iterator[Requirement]:
    """`spelt` is the table's name as the dialect writes it."""
    columns = constraint.columns
    named = words(code_only(" ".join((*columns, constraint.expression * (constraint.kind == "check")))))
    queries = []
    if constraint.kind in ("not_null", "primary_key") and columns:
        queries.append(_rows(spelt, " or ".join(f"{column} is null" for column in columns)))
    if constraint.kind in ("unique", "primary_key") and columns:
        queries.append(duplicates(spelt, columns))
    if constraint.kind == "check" and constraint.expression:
        queries.append(_rows(spelt, f"not ({constraint.expression}\n)"))
    yield from (Requirement(step, table, named, query) for query in queries)
    if constraint.kind != "foreign_key":
        return
    stated = re.fullmatch(r"\s*(\S+?)\s*\((.*)\)\s*", constraint.expression)
    to, keys = (stated[1], stated[2].split(",")) if stated else (constraint.to, list(constraint.to_columns))
    if (parts := name_parts(to)) and columns and len(keys) == len(columns):
        same = " and ".join(f"parent.{k.strip()} = child.{c}" for k, c in zip(keys, columns, strict=True))
        present = " and ".join(f"child.{column} is not null" for column in columns)
        orphans = f"{present} and not exists (select 1 from {to} as parent where {same})"
        query = _rows(f"{spelt} as child", orphans)
        yield Requirement(step, table, named, query)
        yield Requirement(step, references.resolve(parts), words(" ".join(keys)), query)
    else:
        yield Requirement(step, table, named, is_certain=False)


def of_contract(node: Node, dialect: str, references: References) -> Iterator[Requirement]:
    """The constraints that this warehouse enforces. dbt declares none on a view."""
    family = traits(dialect).family
    for constraint in node.constraints if node.materialized in ("table", "incremental") else ():
        is_check = constraint.kind == "check" and family == "databricks"
        if traits(dialect).enforces_keys or is_check or constraint.kind == "not_null":
            about = constraint.expression if constraint.kind == "check" else ", ".join(constraint.columns)
            step = f"Its contract's {constraint.kind} constraint ({about})"
            yield from of_constraint(constraint, step, node.relation, node.written, references)


def of_config(node: Node, dialect: str) -> Iterator[Requirement]:
    if node.materialized in ("view", "ephemeral"):
        return
    keys = () if dialect == "postgres" else _LAYOUT_CONFIGS.get(traits(dialect).family, ())
    for key in keys:
        stated = node.config.get(key)
        if named := _strings(stated.get("field") if isinstance(stated, dict) else stated):
            yield Requirement(f"Its {key} config", node.relation, words(" ".join(named)))
    indexes = node.config.get("indexes") if dialect == "postgres" else None
    for index in indexes if isinstance(indexes, list) else ():
        if isinstance(index, dict) and (columns := _strings(index.get("columns"))):
            query = duplicates(node.written, columns) if index.get("unique") else ""
            yield Requirement(
                f"Its index on {', '.join(columns)}", node.relation, words(" ".join(columns)), query
            )


def of_materialization(node: Node, macros: Macros) -> Iterator[Requirement]:
    """A materialization is harmless if its code only creates a table or a view from the model's SQL."""
    own = macros.materialization(node.materialized)
    if own is None:
        is_plain = node.materialized in _KNOWN_MATERIALIZATIONS
    else:
        code = "\n".join(map(without_comments, macros.texts(own)))
        is_plain = bool(_CREATES_FROM_SQL.search(code)) and not _DOES_MORE.search(code)
    if not is_plain and node.materialized not in ("incremental", "snapshot"):
        step = f"Its materialization, {node.materialized},"
        yield Requirement(step, node.relation, frozenset((EVERY_COLUMN,)), is_certain=False)


def _rows(table: str, condition: str) -> str:
    return f"select 1 as n from {table} where {condition}"


def _strings(value: object) -> list[str]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)]
