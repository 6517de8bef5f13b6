"""Small tables in a real DuckDB, and the alias view that a patch must agree with."""

from collections import Counter
from dataclasses import dataclass

import duckdb

from contract_court.sql.relations import Column, Relation, quote

TABLES = """
    create schema raw;
    create table raw.t as from (values
        (1, 1, 10, 'x', [1, 2]), (2, 2, 1, 'y', [3]), (3, 2, 30, 'x', []),
        (4, null, 2, 'y', [5]), (5, 7, 2, 'x', [0])
    ) v(id, a, b, k, l);
    create table raw.u as from (values (1, 2, 100), (2, 1, 200), (3, 9, 300), (6, 2, null)) v(id, a, c);
    create table raw.v as from (values (1, 5), (2, 2), (5, 1)) v(id, z);
    create table raw.odd as from (values
        (1, 2, 3, 4, {'a': 5, 'n': 6}, '{"k": 7}'::json, 'month', date '2026-03-04')
    ) v("Mixed Case", "order", größe, "Upper", s, j, unit, day);
"""


def relation(name):
    return Relation("memory", "raw", name)


def connect(script=TABLES):
    connection = duckdb.connect(config={"threads": 1})
    connection.execute(script)
    connection.execute("use raw")
    return connection


def schemas_of(connection):
    found = {}
    for table, name, type_ in connection.execute(
        "select table_name, column_name, data_type from duckdb_columns() where schema_name = 'raw'"
    ).fetchall():
        found.setdefault(relation(table), []).append(Column(name, type_))
    return found


@dataclass(frozen=True)
class Result:
    names: tuple
    rows: Counter


def run(connection, sql):
    """As a model is built: inside another statement, which numbers the names that occur twice."""
    cursor = connection.execute(f"select * from (\n{sql}\n)")
    return Result(tuple(c[0] for c in cursor.description), Counter(map(repr, cursor.fetchall())))


def renamed_database(renames, script=TABLES, *, behind_alias_views=False):
    """The tables after the renames. Behind alias views they keep their old names, which is the oracle."""
    connection = connect(script)
    for table, columns in schemas_of(connection).items():
        pairs = [(quote(c.name), quote(renames.get(table, {}).get(c.name, c.name))) for c in columns]
        forward = ", ".join(f"{old} as {new}" for old, new in pairs)
        back = ", ".join(f"{new} as {old}" for old, new in pairs)
        connection.execute(f"create table main.new_{table.name} as select {forward} from raw.{table.name}")
        connection.execute(f"drop table raw.{table.name}")
        served = back if behind_alias_views else "*"
        connection.execute(f"create view raw.{table.name} as select {served} from main.new_{table.name}")
    return connection
