"""What a cloud warehouse declares about its columns, in DuckDB's terms."""

import re
from collections.abc import Sequence

import duckdb
from sqlglot import exp, parse_one
from sqlglot.errors import SqlglotError

from contract_court.engines.protocol import Failure
from contract_court.engines.sources.reader import Constraints
from contract_court.engines.sources.warehouse import StoredColumn
from contract_court.engines.transpile import transpile
from contract_court.sql.relations import Column, Relation, quote

# The parts of a collation's name, such as `en-ci-ai`, `und:ci` or `UTF8_LCASE`, that make texts equal.
_COLLATIONS = {"nocase": {"ci", "lower", "upper", "lcase"}, "noaccent": {"ai"}}
_ROW = Relation("", "", "court_row")


def as_column(stored: StoredColumn) -> Column:
    parts = set(re.split(r"[-_:]", stored.collation.lower())) if stored.type == "VARCHAR" else set()
    collation = ".".join(name for name, marks in _COLLATIONS.items() if parts & marks)
    return Column(stored.name, stored.type, collation)


def constraints_of(
    columns: Sequence[StoredColumn], dialect: str, connection: duckdb.DuckDBPyConnection
) -> Constraints:
    """Keys are left out, since none of the three enforces them on an ordinary table."""
    row = tuple(map(as_column, columns))
    values = {c.name: _expression(c.default, row, dialect, connection) for c in columns if c.default}
    unevaluated = [c for c in columns if (c.is_computed or c.default) and not values.get(c.name)]
    return Constraints(
        not_null=tuple(c.name for c in columns if not (c.nullable or c.is_computed or c in unevaluated)),
        defaults={c.name: value for c in columns if not c.is_computed and (value := values.get(c.name))},
        generated={c.name: value for c in columns if c.is_computed and (value := values.get(c.name))},
        unevaluated=tuple(column.name for column in unevaluated),
        lengths={column.name: column.length for column in columns if column.length},
        uncomputed=tuple(column.name for column in unevaluated if column.is_computed and column.default),
    )


def _expression(
    sql: str, row: tuple[Column, ...], dialect: str, connection: duckdb.DuckDBPyConnection
) -> str | None:
    """A default or a formula in DuckDB's spelling, if DuckDB can evaluate it."""
    select = transpile(f"SELECT {sql} FROM {_ROW.name}", dialect, "duckdb", {_ROW: row})
    if isinstance(select, Failure):
        return None
    try:
        value = parse_one(select, read="duckdb", into=exp.Select).selects[0].unalias()
        for column in value.find_all(exp.Column):
            if column.table.lower() == _ROW.name:
                column.set("table", None)
        nulls = ", ".join(f"CAST(NULL AS {column.type}) AS {quote(column.name)}" for column in row)
        connection.execute(f"DESCRIBE SELECT {value.sql('duckdb')} FROM (SELECT {nulls})").fetchall()
    except (SqlglotError, duckdb.Error):
        return None
    return value.sql("duckdb")
