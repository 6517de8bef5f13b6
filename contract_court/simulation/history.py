"""The migrations' history, read from the tables of the source."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from contract_court.errors import CourtError
from contract_court.files.validation import suggestion
from contract_court.migrations.folder import tool_of
from contract_court.migrations.history import HISTORY_TABLES, History, format_of, read_history
from contract_court.migrations.history_tables import FORMATS, Row
from contract_court.settings.schema import Settings
from contract_court.simulation.query_runner import QueryRunner
from contract_court.simulation.source_catalog import SourceCatalog
from contract_court.sql.relations import Relation, Table, matching

NO_HISTORY_TABLE = "none"


def history_relations(
    source: SourceCatalog, paths: Sequence[Path], settings: Settings
) -> frozenset[Relation]:
    """The readable tables that may hold the history of `paths`. Call it before the source is loaded."""
    readable = set()
    for relation in _candidates(source, paths, settings):
        try:
            columns = {column.name.lower() for column in source.columns(relation)}
        except CourtError:
            if settings.history_table:
                raise
            continue
        format_ = format_of(relation.name, columns)
        if settings.history_table and format_ is None:
            raise CourtError(
                f"history_table is {relation}, whose columns are not those of a known migration tool",
                remedy="Correct it in court.yml, or remove it and set applied_through.",
            )
        if format_ and (settings.history_table or format_.table == relation.name.lower()):
            readable.add(relation)
    return frozenset(readable)


def read_source_history(
    runner: QueryRunner, source: SourceCatalog, paths: Sequence[Path], settings: Settings
) -> History:
    """Which of `paths` have been applied. It loads the history's tables, so call it before the seal."""
    tables = source.load(history_relations(source, paths, settings))
    candidates = _candidates(source, paths, settings)
    short_names = [str(relation) for relation in candidates]
    found: dict[str, Sequence[Row]] = {}
    for relation in candidates:
        name = str(relation) if short_names.count(str(relation)) == 1 else ".".join(relation.parts)
        found[name] = _rows(runner, tables[relation]) if relation in tables else ()
    # A loader's copy keeps dropped columns and lags behind new ones, so its columns prove nothing.
    is_landed = settings.application.is_set and not settings.application.url
    columns = None if settings.history_table or is_landed else partial(_columns, source)
    return read_history(paths, settings.applied_through, found, columns)


def _columns(source: SourceCatalog, name: Sequence[str]) -> set[str] | None:
    """A view may show any choice of its table's columns, so it tells nothing."""
    found = [r for r in matching(name, source.catalog) if r not in source.project.producers]
    if len(found) != 1 or source.catalog[found[0]] is not None:
        return None
    try:
        return {column.name.lower() for column in source.columns(found[0])}
    except CourtError:
        return None


def _candidates(source: SourceCatalog, paths: Sequence[Path], settings: Settings) -> list[Relation]:
    """The table that the settings name, or else those with the name that one of the files' tools uses."""
    wanted = (settings.history_table or "").lower().replace('"', "")
    if wanted == NO_HISTORY_TABLE:
        return []
    if not wanted:
        named = [r for r in source.catalog if r.name.lower() in (*HISTORY_TABLES, "migrations")]
        tools = set(map(tool_of, paths)) if named else set()
        usual = {format_.table for format_ in FORMATS if tools.intersection(format_.tools)}
        return [relation for relation in named if relation.name.lower() in usual]
    found = [r for r in source.catalog if f".{'.'.join(r.parts)}".lower().endswith(f".{wanted}")]
    if len(found) == 1:
        return found
    known = [".".join(r.parts) for r in found] or [
        str(r) for r in source.catalog if r.name.lower() in HISTORY_TABLES
    ]
    raise CourtError(
        f"history_table is {settings.history_table}, and the source has {len(found) or 'no'} such tables",
        remedy=suggestion(wanted, known) if known else "Correct it in court.yml, as schema.table.",
    )


def _rows(runner: QueryRunner, table: Table) -> list[Row]:
    """A loader keeps the row of a migration that was rolled back, and marks it as deleted."""
    names = [column.name.lower() for column in table.columns]
    rows = (dict(zip(names, row, strict=True)) for row in runner.sandbox.fetch(table, table.rows))
    return [row for row in rows if not (row.get("_fivetran_deleted") or row.get("_ab_cdc_deleted_at"))]
