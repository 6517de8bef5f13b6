"""Reads that leave no edge in the manifest: of the warehouse's catalog, and inside its stored functions."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from contract_court.blind_spots import BlindSpotKind
from contract_court.project.graph import EVERY_COLUMN, Model, Project, UnrecordedRead
from contract_court.project.readers import named_columns
from contract_court.project.references import References, is_clause
from contract_court.sql.lexer import code_only, statements

# Stands in text for a part that can't be worked out.
UNKNOWN = "__unknown__"

_TABLE_NAME = re.compile(r"""\b(?:from|join)\s+([\w."`$]+)(?![\w."`$]|\s*\()""")
_CATALOG_HINTS = ("information_schema", "pg_", "duckdb_", "pragma_", "sqlite_", "sys.", "svv_", "__tables__")
_CATALOG = r"""(?x)
        \binformation_schema["`]?\s*\. | \bsys\.(?:all_)?(?:columns|tables|views|objects|partitions)\b
      | \b(?: pg_(?:class|attribute|tables|table_def|views|matviews|indexes|constraint|stats|stat_\w+_tables)
            | duckdb_(?:columns|tables|views|constraints|indexes) | pragma_table_info | sqlite_master
            | svv_(?:columns|tables|table_info) | __tables__ )\b"""
_STATISTICS = (
    r"row_count|reltuples|estimated_size|table_rows|tbl_rows|total_rows|bytes|pg_stat|_size\s*\(|partitions"
)
_LITERALS = r"\s*(?:=\s*('[^']*')(?!\s*\|)|in\s*\(((?:\s*'[^']*'\s*,?)+)\))"
_WIDENING = re.compile(r"\b(?:or|not|case|filter|(?:left|right|full)\s+(?:outer\s+)?join)\b")
_DYNAMIC = re.compile(r"\bexecute\b|\bquery(?:_table)?\s*\(")
_CALL = re.compile(r"""(\w+)["`]?\s*\(""")
DECLARE_READS = "`-- depends_on:` lines for the sources that it reads keep other changes from it."


def table_patterns(sql: str) -> Iterator[UnrecordedRead]:
    """What the name after each FROM or JOIN could mean. It may have `UNKNOWN` parts, or lack its schema."""
    code = code_only(sql).lower()
    for found in _TABLE_NAME.finditer(code):
        if is_clause(code, found.start()):
            yield read_of(found[1], shape_only=False)


def read_of(name: str, shape_only: bool) -> UnrecordedRead:
    """The tables that a dotted name could mean, with or without `UNKNOWN` parts."""
    parts = re.sub(r"""["`\[\]\s]""", "", name).lower().replace(UNKNOWN, "*").split(".")
    return UnrecordedRead(parts[-2] or "*" if len(parts) > 1 else "*", parts[-1], shape_only)


def catalog_reads(sql: str, dialect: str = "") -> list[UnrecordedRead]:
    """The tables that a query could learn about from information_schema and its like."""
    lower = sql.lower()
    if not any(hint in lower for hint in _CATALOG_HINTS):
        return []
    code = code_only(lower, dialect)
    views = re.findall(_CATALOG, code)
    if not views:
        return []
    # A filter narrows the read only where it surely holds for all of it.
    is_plain = len(views) == 1 and not _WIDENING.search(code) and len(re.findall(r"\bwhere\b", code)) == 1
    condition = ";".join(statements(lower, dialect)).rpartition("where")[2] if is_plain else ""
    schemas = _filtered_on("table_schema|schemaname|schema_name", condition)
    names = _filtered_on("table_name|tablename|relname", condition)
    has_star = "*" in code.replace("(*)", "")
    shape_only = not re.search(_STATISTICS, code) and not (has_star and "tables" in code)
    return [UnrecordedRead(schema, name, shape_only) for schema in schemas for name in names]


def _filtered_on(columns: str, condition: str) -> list[str]:
    found = re.search(rf"\b(?:{columns}){_LITERALS}", condition)
    names = re.findall(r"'([^']*)'", found[1] or found[2]) if found else []
    return names if names and not any(UNKNOWN in name for name in names) else ["*"]


def declares_its_reads(raw: str) -> bool:
    """A line that names only a `ref` doesn't count: dbt asks for those wherever one is in a conditional."""
    return bool(re.search(r"\bdepends[_ ]on\s*:[^\n]*\bsource\s*\(", raw))


def with_unseen_reads(model: Model, reads: Iterable[UnrecordedRead], obstacle: str) -> Model:
    """The model as one that can't be replayed, since it reads more than the sandbox would give it."""
    return replace(
        model,
        unrecorded_reads=tuple(dict.fromkeys((*model.unrecorded_reads, *reads))),
        obstacle=model.obstacle or obstacle,
        obstacle_kind=model.obstacle_kind if model.obstacle else BlindSpotKind.UNRECORDED_READ,
    )


def with_catalog_reads(model: Model, dialect: str) -> Model:
    reads = catalog_reads(model.sql, dialect)
    remedy = "Check it by hand." if model.is_outside_reader else "Use --with-dbt."
    obstacle = f"It reads the warehouse's catalog, which the sandbox doesn't reproduce. {remedy}"
    return replace(with_unseen_reads(model, reads, obstacle), named_columns=None) if reads else model


def called_bodies(sql: str, functions: Mapping[str, str]) -> dict[str, str]:
    """The functions that the SQL calls, directly or through others, with their bodies."""
    found: dict[str, str] = {}
    texts = [sql] if functions else []
    while texts:
        for name in _CALL.findall(texts.pop().lower()):
            if name in functions and name not in found:
                found[name] = functions[name]
                texts.append(functions[name])
    return found


def _columns_named_with(model: Model, sql: str, bodies: Mapping[str, str]) -> frozenset[str] | None:
    """The columns that a model and its functions can read, if nothing else about it is unknown."""
    named = named_columns(";\n".join((sql, *bodies.values())))
    return None if model.obstacle or model.introspects != "none" or EVERY_COLUMN in named else named


def with_function_reads(model: Model, functions: Mapping[str, str], references: References) -> Model:
    """The model as a reader of the tables that the project's own SQL functions read for it."""
    bodies = called_bodies(model.sql, functions)
    read = [table for body in bodies.values() for table in references.mentioned(body)]
    if not read:
        return model
    remedy = "Check it by hand." if model.is_outside_reader else "Use --with-dbt."
    return replace(
        with_unseen_reads(model, (), f"It calls a SQL function that reads {read[0]}. {remedy}"),
        inputs=tuple(dict.fromkeys((*model.inputs, *read))),
        named_columns=_columns_named_with(model, model.sql, bodies),
    )


def with_stored_functions(project: Project, functions: Mapping[str, str]) -> Project:
    """The project with all that its models read inside the functions stored in the source.

    Args:
        project: The project as its manifest has it.
        functions: Each stored function's body by its lower-case name, or "" where that is not SQL.
    """
    sources = [source.relation for source in project.sources]
    known = [*sources, *project.producers]
    references = References(known, project.database, project.schema, project.dialect)
    own = {name.lower() for sql in project.preamble for name in _CALL.findall(sql)[:1]}
    stored = {name: body for name, body in functions.items() if name not in own}
    models = {key: _with_calls(model, stored, own, references) for key, model in project.models.items()}
    return replace(project, models=models).with_unrecorded_inputs(sources)


def _with_calls(model: Model, stored: Mapping[str, str], own: set[str], references: References) -> Model:
    full = (model.frozen_sql or model.raw_sql) if model.by_dbt else model.sql
    sql = f"{full};\n{model.step.sql if model.step else ''};\n{model.hook_sql}"
    bodies = called_bodies(code_only(sql, references.dialect), stored) if stored else {}
    model = replace(model, stored_bodies=tuple(bodies.values())) if bodies else model
    unread = [name for name, body in bodies.items() if not body or _DYNAMIC.search(body.lower())]
    unread += [
        name
        for name in references.qualified_calls(sql)
        if (bare := name.rpartition(".")[2]) not in stored and bare not in own
    ]
    # A body finds a bare name by its own search path, and may read a table that dbt doesn't know.
    reads = [read for body in bodies.values() for read in table_patterns(body)]
    reads += [read_of(str(table), False) for body in bodies.values() for table in references.mentioned(body)]
    reads += [read for body in bodies.values() for read in catalog_reads(body)]
    if unread and not declares_its_reads(model.raw_sql):
        obstacle = f"It calls the warehouse's function {unread[0]}, which may read any table. {DECLARE_READS}"
        return replace(with_unseen_reads(model, [UnrecordedRead()], obstacle), named_columns=None)
    if not reads:
        return model
    obstacle = (
        f"It calls the warehouse's function {next(iter(bodies))}, which reads tables. Check it by hand."
    )
    named = None if any(map(catalog_reads, bodies.values())) else _columns_named_with(model, sql, bodies)
    return replace(with_unseen_reads(model, reads, obstacle), named_columns=named)
