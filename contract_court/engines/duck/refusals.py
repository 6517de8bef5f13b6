"""Asking DuckDB whether the source's indexes, keys, checks and triggers would let a migration through.

The sandbox's tables have none of those. So the statements run once more, as written, on a copy of the
source's whole schema. It has the rows too where a foreign key could refuse a write.
"""

import re
from collections.abc import Collection, Sequence
from contextlib import closing
from pathlib import Path

import duckdb

from contract_court.engines.duck.database import Database
from contract_court.engines.protocol import SandboxConfig, Statement
from contract_court.engines.sources.duckdb_attachments import AttachedFiles
from contract_court.errors import MigrationError
from contract_court.sql.relations import Relation, quote

# A larger source is copied without its rows.
MOST_CELLS = 20_000_000

_WRITES_ROWS = re.compile(r"\b(insert|update|delete|merge|truncate)\b", re.IGNORECASE)
_DEPENDENT = re.compile(r"depends? on|constraint specified|foreign key|main key table", re.IGNORECASE)


def require_accepted(
    config: SandboxConfig,
    file: Path,
    earlier: Sequence[Statement],
    statements: Sequence[Statement],
    tables: Collection[Relation],
) -> None:
    """Raises MigrationError if, after `earlier`, something that depends on `tables` stops a statement.

    Any other error ends the attempt quietly. It may come from the missing rows, and the sandbox has those.
    """
    current, with_rows = None, False
    with closing(Database(config)) as database:
        try:
            with closing(AttachedFiles(database.connection, config, file)) as files:
                with_rows = _rows_matter(files, statements, tables)
                _copy(database, files, with_rows)
            database.seal()
            schemas = sorted({table.schema for table in tables if table.database == config.database})
            with database.searching(schemas):
                for statement in earlier:
                    database.run(database.parse(statement.sql))
                for current in statements:
                    database.run(database.parse(current.sql))
        except duckdb.Error as error:
            is_telling = with_rows or not isinstance(error, duckdb.ConstraintException)
            if current and is_telling and _DEPENDENT.search(message := database.describe(error)):
                raise _refusal(current, error, message) from error


def _rows_matter(files: AttachedFiles, statements: Sequence[Statement], tables: Collection[Relation]) -> bool:
    """Whether a foreign key could refuse a write. Views and triggers may bring in any table's rows."""
    if not any(_WRITES_ROWS.search(statement.sql) for statement in statements):
        return False
    keys = files.listed(
        "table_name, referenced_table", "duckdb_constraints", "constraint_type = 'FOREIGN KEY'"
    )
    tied = {Relation(files.databases[alias], schema, end) for alias, schema, *ends in keys for end in ends}
    cells = sum(row[2] or 0 for row in files.listed("estimated_size * column_count", "duckdb_tables"))
    return not tied.isdisjoint(tables) and cells <= MOST_CELLS


def _copy(database: Database, files: AttachedFiles, with_rows: bool) -> None:
    for alias, name in files.databases.items():
        copy = quote(name or database.home)
        database.run(f"ATTACH IF NOT EXISTS ':memory:' AS {copy}")
        database.run(f"COPY FROM DATABASE {alias} TO {copy}" + ("" if with_rows else " (SCHEMA)"))
    # COPY leaves triggers out.
    for alias, schema, sql in files.listed("sql", "duckdb_triggers"):
        if files.databases[alias] == database.config.database:
            with database.searching([schema]):
                database.run(database.parse(sql))


def _refusal(statement: Statement, error: duckdb.Error, message: str) -> MigrationError:
    if isinstance(error, duckdb.ConstraintException):
        # DuckDB's own words quote the row.
        message, mend = "the rows would break a foreign key", "Mend the rows on the key's other side first"
    else:
        mend = "Drop what depends on the table first and make it again afterwards, or copy the table"
    return MigrationError(
        f"DuckDB refuses it: {message.rstrip('!')}",
        file=statement.file,
        line=statement.line,
        remedy=f"{mend}. If the migration runs on another database, name that with --dialect.",
    )
