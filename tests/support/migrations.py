"""Run a migration's statements in a real DuckDB, and look at what they leave."""

import re
from dataclasses import dataclass
from functools import cache

import duckdb

from contract_court.errors import MigrationError
from contract_court.migrations.change import Change, Script
from contract_court.migrations.read import change_from_sql
from contract_court.migrations.translation.namespace import SourceSchema
from contract_court.migrations.translation.script import translate_changes
from contract_court.sql.relations import Column, Relation

SOURCE = """
create schema raw;
create table raw.payments as select * from (values
    (1, 1999, 'paid', 10), (2, 250, 'void', 10), (3, -750, 'paid', null)
) as rows(id, cents, status, customer_id);
create table raw.customers as select * from (values (10, 'north'), (11, 'south')) as rows(id, region);
"""
PAYMENTS = Relation("db", "raw", "payments")
CUSTOMERS = Relation("db", "raw", "customers")
HOME = Relation("db", "main", "")


@dataclass
class Applied:
    script: Script
    connection: duckdb.DuckDBPyConnection

    def rows(self, columns="*", table="raw.payments"):
        return self.connection.execute(f"select {columns} from db.{table}").fetchall()

    def values(self, column, table="raw.payments"):
        return [row[0] for row in self.rows(column, table)]

    def types(self, table="raw.payments"):
        return {row[0]: row[1] for row in self.connection.execute(f"describe db.{table}").fetchall()}

    def tables(self):
        return {str(relation) for relation in _catalog(self.connection)}


def migrate(change, dialect="duckdb", source="", down=False, **options):
    """Apply SQL, a Change or a list of Changes to SOURCE plus `source`. The result lasts until the next."""
    if isinstance(change, str):
        change = change_from_sql("change", change, dialect)
    connection = _connection()
    connection.execute("use memory; detach database if exists db; attach ':memory:' as db; use db")
    connection.execute(SOURCE + source)
    catalog = _catalog(connection)
    changes = [change] if isinstance(change, Change) else change
    script = translate_changes(changes, SourceSchema(catalog, catalog.__getitem__, HOME, **options), down)
    # Every name must be written in full, so nothing may depend on the current database.
    connection.execute("use memory")
    for relation in script.writes:
        connection.execute(f"create schema if not exists {Relation(*relation.parts[:2], '').sql()}")
    for statement in script.statements:
        _run(connection, statement)
    return Applied(script, connection)


def write(folder, files):
    """Write texts by their relative names, and give the paths."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8", newline="")
    return [folder / name for name in files]


def _run(connection, statement):
    if re.match(r"ALTER TABLE .* DROP CONSTRAINT", statement.sql):
        return
    assert len(connection.extract_statements(statement.sql)) == 1
    try:
        found = connection.execute(statement.sql).fetchall()
    except duckdb.Error as error:
        raise MigrationError(str(error), file=statement.file, line=statement.line) from error
    if statement.violation and found:
        raise MigrationError(statement.violation, file=statement.file, line=statement.line)


@cache
def _connection():
    return duckdb.connect(config={"threads": 1})


def _catalog(connection):
    catalog = {}
    for schema, table, name, type_ in connection.execute(
        "select schema_name, table_name, column_name, data_type from duckdb_columns() "
        "where database_name = 'db' order by table_oid, column_index"
    ).fetchall():
        catalog.setdefault(Relation("db", schema, table), []).append(Column(name, type_))
    return catalog
