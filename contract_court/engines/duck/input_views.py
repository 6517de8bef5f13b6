"""Stored tables under the names that the user's SQL expects, so that it runs exactly as dbt compiled it."""

import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from contract_court.engines.duck.database import Database
from contract_court.sql.relations import Relation, Table, quote


class InputViews:
    """A name is a view that lasts only while a query needs it: no query can read another pass's table."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._schemas: set[tuple[str, str]] = set()
        self._handles: dict[Relation, str] = {}
        self._users: Counter[Relation] = Counter()
        self._released = threading.Condition()

    def prepare(self, relation: Relation) -> None:
        """Make sure that the relation's database and schema exist."""
        if relation.key[:2] not in self._schemas:
            catalog = quote(relation.database or self._database.home)
            self._database.cursor.execute(
                f"ATTACH IF NOT EXISTS ':memory:' AS {catalog};"
                f"CREATE SCHEMA IF NOT EXISTS {catalog}.{quote(relation.schema or 'main')}"
            )
            self._schemas.add(relation.key[:2])

    @contextmanager
    def bound(self, tables: Mapping[Relation, Table]) -> Iterator[None]:
        cursor = self._database.cursor
        held: list[Relation] = []
        try:
            with self._released:
                self._released.wait_for(
                    lambda: all(self._handles.get(r, t.handle) == t.handle for r, t in tables.items())
                )
                for relation, table in tables.items():
                    if relation not in self._handles:
                        self.prepare(relation)
                        cursor.execute(f"CREATE VIEW {relation.sql()} AS FROM {table.handle}")
                        self._handles[relation] = table.handle
                    self._users[relation] += 1
                    held.append(relation)
            yield
        finally:
            with self._released:
                self._users.subtract(held)
                unused = [relation for relation in held if not self._users[relation]]
                for relation in unused:
                    del self._handles[relation]
                self._released.notify_all()
                for relation in unused:
                    cursor.execute(f"DROP VIEW IF EXISTS {relation.sql()}")
