"""The tables that a sandbox holds, each in one of its databases, and their copies in the others."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from itertools import count

import psycopg

from contract_court.engines.postgres.catalog import STORE, Attribute, CatalogRelation, Name, read_attributes
from contract_court.engines.postgres.connections import configure
from contract_court.engines.postgres.database import ScratchDatabase, copy_in
from contract_court.engines.postgres.source import copy_out
from contract_court.engines.postgres.types import FIRST_USER_OID
from contract_court.sql.relations import Table, quote


@dataclass(frozen=True)
class StoredTable:
    """Where a Table's rows are. It is one of the source's own tables unless its schema is the store."""

    database: ScratchDatabase
    oid: int
    name: Name
    attributes: tuple[Attribute, ...]
    rows: int
    copies: dict[ScratchDatabase, Name] = field(default_factory=dict)


class Store:
    def __init__(self) -> None:
        self._tables: dict[str, StoredTable] = {}
        self._serial = count()
        self._origins: dict[str, Table] = {}
        self._changed: dict[ScratchDatabase, tuple[ScratchDatabase, frozenset[int]]] = {}

    def __getitem__(self, table: Table) -> StoredTable:
        return self._tables[table.handle]

    def oids_in(self, database: ScratchDatabase) -> list[int]:
        return [
            *database.catalog.relations,
            *(t.oid for t in self._tables.values() if t.database is database),
        ]

    def note_clone(self, clone: ScratchDatabase, original: ScratchDatabase, changed: frozenset[int]) -> None:
        """The clone's own tables serve for the original's, but for the `changed` ones."""
        self._changed[clone] = original, changed

    def forget(self, databases: Collection[ScratchDatabase]) -> None:
        """These are dropped, with all their tables."""
        self._tables = {h: table for h, table in self._tables.items() if table.database not in databases}
        for database in databases:
            self._changed.pop(database, None)
            for table in self._tables.values():
                table.copies.pop(database, None)

    def note_copy(self, copy: Table, of: Table) -> None:
        """`copy` holds the values of `of`, row by row. If it has the same columns too, it is that table."""
        own, theirs = ([(a.name, a.type, a.collation) for a in self[t].attributes] for t in (copy, of))
        if own == theirs and copy.rows == of.rows:
            self._origins[copy.handle] = self.origin(of)

    def origin(self, table: Table) -> Table:
        """The table that this one is known to be a copy of, or else itself."""
        found = self._origins.get(table.handle, table)
        return found if found.handle in self._tables else table

    def new_name(self, database: ScratchDatabase) -> Name:
        database.open_store()
        return Name(STORE, f"t{next(self._serial)}")

    def own_table(self, database: ScratchDatabase, table: CatalogRelation) -> Table:
        """One of the source's tables, as this database has it."""
        if (handle := f"{database.name}_{table.oid}") not in self._tables:
            database.load([table.oid])
            [(rows,)] = database.connection.execute(f"SELECT count(*) FROM {table.name.sql}").fetchall()
            self._tables[handle] = StoredTable(database, table.oid, table.name, table.attributes, rows)
        return self._table(handle)

    def add(self, database: ScratchDatabase, name: Name, rows: int) -> Table:
        """A table that was just made in the store."""
        [(oid,)] = database.connection.execute("SELECT %s::regclass::oid", (name.sql,)).fetchall()
        attributes = read_attributes(database.connection, [oid], database.catalog.types).get(oid, ())
        self._tables[name.name] = StoredTable(database, oid, name, attributes, rows)
        return self._table(name.name)

    def _table(self, handle: str) -> Table:
        stored = self._tables[handle]
        return Table(handle, tuple(each.column for each in stored.attributes), stored.rows)

    def fill(
        self, database: ScratchDatabase, columns: Sequence[str], blocks: Iterable[bytes]
    ) -> tuple[Name, int]:
        """A new table with these column definitions, from COPY's text format. Gives its name and length."""
        name = self.new_name(database)
        with database.site.time_limit(database.connection), database.connection.transaction():
            database.connection.execute(
                f"CREATE UNLOGGED TABLE {name.sql} ({', '.join(columns)}) WITH (autovacuum_enabled = off)"
            )
            return name, copy_in(database.connection, name.sql, blocks)

    def assign(
        self, database: ScratchDatabase, table: Table, types_of: Table, settings: Mapping[str, str]
    ) -> Table:
        """The table's rows, inserted into columns with the types that `types_of` has under their names."""
        theirs = {each.name.lower(): each for each in self[types_of].attributes}
        own = self[table].attributes
        wanted = [replace(theirs.get(each.name.lower(), each), name=each.name) for each in own]
        if [each.type for each in wanted] == [each.type for each in own]:
            return table
        rows, connection = self.name_in(database, table), database.connection
        name, _ = self.fill(database, column_definitions(database, wanted), ())
        with database.site.time_limit(connection), connection.transaction():
            configure(connection, settings, local=True)
            connection.execute(f"INSERT INTO {name.sql} TABLE {rows.sql}")
        return self.add(database, name, table.rows)

    def name_in(self, database: ScratchDatabase, table: Table) -> Name:
        """The name under which that database has these rows. They are copied there if need be."""
        stored = self[table]
        if stored.database is database:
            return stored.name
        if stored.name.schema != STORE and self._is_untouched(stored, database):
            database.load([stored.oid])
            return stored.name
        if database not in stored.copies:
            stored.copies[database] = self._copy(stored, database)
        return stored.copies[database]

    def _is_untouched(self, stored: StoredTable, database: ScratchDatabase) -> bool:
        beneath = stored.database.catalog.beneath([stored.oid])
        while database in self._changed and database is not stored.database:
            database, changed = self._changed[database]
            if not changed.isdisjoint(beneath):
                return False
        return database is stored.database

    def _copy(self, stored: StoredTable, database: ScratchDatabase) -> Name:
        """Where a migration dropped a type, or made it refuse the old values, they are kept as text."""

        def copy(typed: bool) -> Name:
            columns = column_definitions(database, stored.attributes, typed)
            with closing(copy_out(stored.database.connection, f"TABLE {stored.name.sql}")) as rows:
                return self.fill(database, columns, rows)[0]

        with suppress(psycopg.DataError, psycopg.IntegrityError, psycopg.ProgrammingError):
            return copy(typed=True)
        return copy(typed=False)

    def drop(self, table: Table) -> None:
        stored = self._tables.get(table.handle)
        if stored and stored.name.schema == STORE:
            del self._tables[table.handle]
            for database, name in {stored.database: stored.name, **stored.copies}.items():
                database.connection.execute(f"DROP TABLE {name.sql}")


def type_names(database: ScratchDatabase, attributes: Sequence[Attribute]) -> list[str]:
    """Each column's type as this database writes it, or `text` if it has no such type."""
    found = database.connection.execute(
        "SELECT coalesce(format_type(t.oid, modifier), 'text') FROM unnest(%s::oid[], %s::int[]) "
        "WITH ORDINALITY AS c (type, modifier, place) LEFT JOIN pg_type t ON t.oid = c.type ORDER BY place",
        ([each.type_oid for each in attributes], [each.modifier for each in attributes]),
    )
    return [name for (name,) in found]


def column_definitions(
    database: ScratchDatabase, attributes: Sequence[Attribute], typed: bool = True
) -> list[str]:
    """Unless `typed`, a column whose type is not one of Postgres's own holds text."""
    return [
        f"{quote(each.name)} {name if typed or each.type_oid < FIRST_USER_OID else 'text'}"
        + (f" COLLATE {each.collation}" if typed and each.collation else "")
        for each, name in zip(attributes, type_names(database, attributes), strict=True)
    ]
