"""Exposures on sources and dbt's functions, as reports. They read tables without being models."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from contract_court.migrations.words import words
from contract_court.project.consumers import Consumer
from contract_court.project.graph import EVERY_COLUMN, EXPOSURE, FUNCTION, Model
from contract_court.project.manifest import Manifest
from contract_court.project.nodes import Node
from contract_court.project.references import References
from contract_court.project.reports import Reports
from contract_court.sql.dialects import traits
from contract_court.sql.lexer import code_only
from contract_court.sql.relations import Relation, quote

# Ways to read a column without naming it. It is slow to compile, and most runs never use it.
_UNNAMED = r"""(?x)
        (?:\bselect|\bdistinct|\ball|[,.)]|\btop\s+\d+)\s*\*\s*
        (?:[,)]|$|(?:from|except|exclude|replace|rename|into|i?like)\b)
      | \b(?:natural|(?:un)?pivot|summarize|describe)\b | (?:^|[(;])\s*(?:from|table)\b | \#\d
      | \b(?:columns|to_json\w*|row_to_json|jsonb?_agg|hstore|object_construct\w*)\s*\("""


@lru_cache(maxsize=1024)
def named_columns(sql: str) -> frozenset[str]:
    """The columns that text may read, whether or not it parses."""
    return words(sql) | ({EVERY_COLUMN} if re.search(_UNNAMED, code_only(sql).lower()) else set())


def reader_relation(reader_id: str, home: Relation) -> Relation:
    """A name that no table has, since nothing reads a reader."""
    return replace(home, name=f"__reader__{reader_id}")


def exposure_readers(manifest: Manifest, reports: Reports, home: Relation) -> Iterator[Model]:
    """One for each source or seed that an exposure reads."""
    for exposure in manifest.consumers:
        read = [manifest.nodes[key] for key in exposure.reads if key in manifest.nodes]
        tables = [node for node in read if node.kind in ("source", "seed")]
        for table in tables if exposure.kind == "exposure" else ():
            name = exposure.name if len(read) == 1 else f"{exposure.name}.{table.relation}"
            columns, is_sure = _stated_columns(exposure, table, read)
            selected = [_spelt(column, manifest.dialect) for column in columns] if is_sure else []
            reader = _table_reader(exposure.id, name, table, selected, manifest.dialect, home)
            yield replace(
                reader,
                materialized=EXPOSURE,
                team=reports.team_of_consumer(exposure),
                meta=exposure.meta,
                named_columns=None if is_sure else frozenset(column.lower() for column in columns),
                notes=()
                if columns
                else ("an exposure, which reads every column unless meta.columns is set",),
            )


def function_readers(
    manifest: Manifest, reports: Reports, references: References, home: Relation
) -> Iterator[Model]:
    """One for each table that a function reads. Anyone may call it, with any arguments."""
    by_relation = {node.relation: node for node in manifest.nodes.values() if node.kind != "function"}
    for function in (node for node in manifest.nodes.values() if node.kind == "function"):
        body = function.compiled or function.raw
        tables = {node.relation: node for node in manifest.parents_of(function) if node.kind != "function"}
        tables |= {table: by_relation[table] for table in references.mentioned(body) if table not in tables}
        for table in tables.values():
            name = function.name if len(tables) == 1 else f"{function.name}.{table.relation}"
            yield replace(
                _table_reader(function.id, name, table, (), manifest.dialect, home),
                materialized=FUNCTION,
                team=reports.team(function),
                meta=function.meta,
                # Until dbt has compiled it, a macro may hide any column.
                named_columns=named_columns(body) if function.compiled else None,
                notes=("a dbt function, which counts as changed when a column that it names does",),
            )


def _table_reader(
    owner_id: str, name: str, table: Node, columns: Sequence[str], dialect: str, home: Relation
) -> Model:
    reader_id = f"{owner_id}:{table.id}"
    is_spelt = not (table.is_file or table.is_ephemeral)
    spelt = table.written if is_spelt else table.relation.sql(traits(dialect).name_quote)
    return Model(
        id=reader_id,
        name=name,
        relation=reader_relation(reader_id, home),
        sql=f"select {', '.join(columns) or '*'} from {spelt}",
        inputs=(table.relation,),
        parents=(table.id,),
    )


def _stated_columns(exposure: Consumer, table: Node, read: Sequence[Node]) -> tuple[list[str], bool]:
    """The columns that `meta.columns` gives for a table, and whether they are surely all this table's.

    None means every column. So does a value in any other form, which some other tool may have put there.
    A column of a table that the exposure doesn't read may be this one's, under a mistyped name.
    """
    stated = exposure.meta.get("columns")
    if isinstance(stated, Mapping):
        pairs = [(str(owner), column) for owner, columns in stated.items() for column in _listed(columns)]
    else:
        pairs = [name.rpartition(".")[::2] for name in _listed(stated)]
    known = {name for node in read for name in _names_of(node)}
    own = [(owner, column) for owner, column in pairs if not owner or owner.lower() in _names_of(table)]
    strays = [column for owner, column in pairs if own and owner and owner.lower() not in known]
    is_alone = sum(node.kind in ("source", "seed") for node in read) == 1
    is_sure = not own or (not strays and (is_alone or all(owner for owner, _ in pairs)))
    return [column for _, column in own] + strays, is_sure


def _names_of(table: Node) -> set[str]:
    names = (table.name, table.relation.name, str(table.relation), f"{table.source_name}.{table.name}")
    return {name.lower() for name in names}


def _listed(value: object) -> list[str]:
    names = value.split(",") if isinstance(value, str) else value
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        return []
    names = [name.strip() for name in names if name.strip()]
    return [] if any(name.endswith(EVERY_COLUMN) for name in names) else names


def _spelt(column: str, dialect: str) -> str:
    """Quoted, as it may be a keyword. A name in one case is taken as the warehouse would fold it."""
    folds_to = traits(dialect).folds_names_to
    if folds_to and column.isidentifier() and (column.islower() or column.isupper()):
        column = column.upper() if folds_to == "upper" else column.lower()
    return quote(column, traits(dialect).name_quote)
