"""The source's schema, made again in an empty scratch database by a role that has no privileges.

What needs a superuser, and could reach outside the database, is left out and listed.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import psycopg

from contract_court.engines.postgres.catalog import Name
from contract_court.engines.postgres.connections import Connection, describe
from contract_court.engines.postgres.scratch_server import ScratchServer
from contract_court.engines.postgres.source import PostgresSource, SourceRelation
from contract_court.sql.relations import quote

_HEADER = re.compile(r"^--\n-- Name: (.*); Type: ([A-Z ]+); Schema: (.*); Owner: .*\n--\n", re.MULTILINE)
_PSQL_COMMAND = re.compile(r"^\\(un)?restrict \w+$", re.MULTILINE)
# These hold addresses and passwords, and never reach the scratch server.
_OUTWARD = ("FOREIGN DATA WRAPPER", "SERVER", "USER MAPPING", "FOREIGN TABLE", "SUBSCRIPTION")
_PRIVILEGES = ("ACL", "DEFAULT ACL")
# A transaction can hold only so many locks.
_OBJECTS_AT_ONCE = 100
# Only a superuser may install these, and they compute without touching files or the network.
HARMLESS_EXTENSIONS = frozenset(
    {"autoinc", "bloom", "earthdistance", "hll", "hypopg", "insert_username", "intagg", "ip4r", "moddatetime"}
    | {"pg_bigm", "pg_buffercache", "pg_stat_statements", "pg_uuidv7", "pgrowlocks", "pgstattuple", "postgis"}
    | {"postgis_topology", "refint", "rum", "semver", "sslinfo", "vector"}
)
_STAND_IN = """
    SELECT ARRAY(SELECT ARRAY[attname::text, format_type(atttypid, atttypmod)] FROM pg_attribute
                 WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
        (SELECT inhparent::regclass || ' ' || pg_get_expr(relpartbound, c.oid) FROM pg_inherits
         WHERE inhrelid = c.oid AND relispartition),
        coalesce('PARTITION BY ' || pg_get_partkeydef(c.oid), ''),
        ARRAY(SELECT pg_get_constraintdef(oid) FROM pg_constraint
              WHERE conrelid = c.oid AND contype IN ('p', 'u'))
    FROM pg_class c WHERE c.oid = {:d}
"""


@dataclass(frozen=True)
class SchemaObject:
    """An entry of `pg_dump`, whose word for it is the `kind`. `problem` says why it could not be made."""

    kind: str
    name: Name
    sql: str
    problem: str = ""


@dataclass(frozen=True)
class SchemaGaps:
    """What the copy lacks. `extensions` gives the reason for each; `untyped` tables hold only text."""

    objects: tuple[SchemaObject, ...] = ()
    extensions: Mapping[str, str] = field(default_factory=dict)
    untyped: Mapping[Name, str] = field(default_factory=dict)

    def about_extensions(self) -> str:
        return " ".join(f"The extension {name} {reason}." for name, reason in self.extensions.items())


def extension_problem(name: str, available: Mapping[str, bool]) -> str:
    """Why a scratch database can't have this extension; empty if it can."""
    if name not in available:
        return "is not installed on the scratch server"
    if not available[name] and name not in HARMLESS_EXTENSIONS:
        return "needs a superuser and may reach outside the database, so a rehearsal goes without it"
    return ""


def restore_schema(
    connection: Connection, dump: str, source: PostgresSource, server: ScratchServer
) -> SchemaGaps:
    connection.execute("SET check_function_bodies = off; SET client_min_messages = error")
    lacking = {}
    failed: list[SchemaObject] = []
    inward = (each for each in _objects(dump) if each.kind not in _OUTWARD)
    for are_extensions, objects in groupby(inward, lambda each: each.kind == "EXTENSION"):
        if not are_extensions:
            failed += _create_all(connection, list(objects))
            continue
        available = server.extensions()
        for each in objects:
            if problem := extension_problem(each.name.name, available):
                lacking[each.name.name] = problem
            elif available[each.name.name]:
                failed += _create(connection, each)
            else:
                schema = re.search(r'WITH SCHEMA (?:"((?:[^"]|"")+)"|(\w+))', each.sql)
                place = schema and (schema[2] or schema[1].replace('""', '"'))
                server.install_as_superuser(connection.info.dbname, each.name.name, place)

    # What failed may only have lacked a table that the dump leaves out.
    untyped = _add_stand_ins(connection, source, "prf")
    failed = [again for each in failed for again in _create(connection, each)]
    untyped |= _add_stand_ins(connection, source, "vm")
    return SchemaGaps(tuple(each for each in failed if each.kind not in _PRIVILEGES), lacking, untyped)


def _objects(dump: str) -> Iterator[SchemaObject]:
    _, *parts = _HEADER.split(_PSQL_COMMAND.sub("", dump))
    for name, kind, schema, sql in zip(*[iter(parts)] * 4, strict=True):
        yield SchemaObject(kind, Name(schema, name), sql)


def _create_all(connection: Connection, objects: Sequence[SchemaObject]) -> Iterator[SchemaObject]:
    """Gives those that have a problem. One failure undoes its batch, which is then made one by one."""
    for start in range(0, len(objects), _OBJECTS_AT_ONCE):
        batch = objects[start : start + _OBJECTS_AT_ONCE]
        try:
            connection.execute("\n".join(each.sql for each in batch))
        except psycopg.Error:
            yield from (failed for each in batch for failed in _create(connection, each))


def _create(connection: Connection, each: SchemaObject) -> list[SchemaObject]:
    """The object with its problem, if it has one."""
    try:
        connection.execute(each.sql)
    except psycopg.Error as error:
        if connection.broken:
            raise
        return [SchemaObject(each.kind, each.name, each.sql, describe(error))]
    return []


def _add_stand_ins(connection: Connection, source: PostgresSource, kinds: str) -> dict[Name, str]:
    """Make a table for each absent relation of these kinds. Gives the problem of each that is untyped."""
    listed = "SELECT nspname, relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace"
    present = set(connection.execute(listed).fetchall())
    absent = (r for r in source.relations.values() if r.kind in kinds and r.name not in present)
    parents_first = sorted(absent, key=lambda r: (r.root != r.oid, r.kind != "p", r.oid))
    return {r.name: problem for r in parents_first if (problem := _stand_in(connection, source, r))}


def _stand_in(connection: Connection, source: PostgresSource, relation: SourceRelation) -> str:
    """A plain table with the same columns and keys. If its types can't be had, it gets text and says why."""
    [(columns, partition_of, partitioning, keys)] = source.rows(_STAND_IN.format(relation.oid))
    typed = ", ".join([*(f"{quote(name)} {type_}" for name, type_ in columns), *keys])
    body = f"PARTITION OF {partition_of}" if partition_of else f"({typed})"
    start = f"CREATE SCHEMA IF NOT EXISTS {quote(relation.name.schema)}; CREATE TABLE {relation.name.sql}"
    try:
        connection.execute(f"{start} {body} {partitioning}")
    except psycopg.Error as error:
        connection.execute(f"{start} ({', '.join(f'{quote(name)} text' for name, _ in columns)})")
        return describe(error)
    return ""
