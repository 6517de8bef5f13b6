"""Migrations, run on clones that hold only the rows which they turn out to need.

Postgres counts the scans and writes of each table. A run that touched a table without its rows is thrown
away, and made again with them. The last run touched only loaded tables, so it did what it would with all.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime

import psycopg

from contract_court.engines.postgres.catalog import Catalog, CatalogRelation
from contract_court.engines.postgres.clock import restamp, stamped_columns
from contract_court.engines.postgres.connections import configure
from contract_court.engines.postgres.database import ScratchDatabase
from contract_court.engines.postgres.errors import PostgresUnavailableError
from contract_court.engines.postgres.source import MEANINGFUL_SETTINGS
from contract_court.errors import MigrationError
from contract_court.sql.relations import quote

# Migrates the database that it is given, as its role. Raises MigrationError.
Migrate = Callable[[ScratchDatabase], None]

_COUNTS = """
    SELECT relid, seq_scan + coalesce(idx_scan, 0) > 0, n_tup_ins + n_tup_upd + n_tup_del > 0
    FROM pg_stat_user_tables
"""
# Any REFRESH writes the view's row in pg_class. One that isn't concurrent also gives it a new file.
_MATERIALIZED = "SELECT oid, xmin::text, relfilenode, relispopulated FROM pg_class WHERE relkind = 'm'"
_DATABASE_SETTINGS = """
    SELECT split_part(setting, '=', 1), substr(setting, strpos(setting, '=') + 1)
    FROM pg_db_role_setting, unnest(setconfig) AS setting
    WHERE setrole = 0 AND setdatabase = (SELECT oid FROM pg_database WHERE datname = current_database())
"""


@dataclass(frozen=True)
class Migrated:
    """A database before and after one migration, and the oids of the tables concerned.

    `changed` tables came, went, or may show other rows or columns. `touched` ones were also merely read.
    `has_own_name` is False if the migration names its database, and the scratch one could not be called so.
    `refilled` has each materialized view that it made or refreshed, and whether that is left populated.
    """

    before: ScratchDatabase
    after: ScratchDatabase
    changed: frozenset[int]
    touched: frozenset[int]
    has_own_name: bool = True
    refilled: Mapping[int, bool] = field(default_factory=dict)


def rehearse(
    original: ScratchDatabase, migrations: Sequence[Migrate], expected: Collection[int], named: bool = False
) -> list[Migrated]:
    """Run each migration on a clone of what the one before it left. `original` only gains rows.

    `expected` are the tables to load for the first attempt. With `named`, the database has the source's
    name while a migration runs.
    """
    original.load(expected)
    while True:
        done: list[Migrated] = []
        error = None
        for migrate in migrations:
            step, error = _attempt(done[-1].after if done else original, migrate, named)
            done.append(step)
            if error:
                break
        touched = {oid for step in done for oid in step.touched}
        lacking = touched & original.catalog.relations.keys() - original.loaded
        if not lacking and not error:
            return done
        for step in done:
            step.after.close()
            original.site.server.drop_database(step.after.name)
        if error and not lacking:
            raise error
        original.load(lacking)


def _attempt(
    before: ScratchDatabase, migrate: Migrate, named: bool
) -> tuple[Migrated, MigrationError | None]:
    after, error = before.clone(), None
    given = _give_settings(after)
    start = _now(after)
    views = {oid: facts for oid, *facts in after.connection.execute(_MATERIALIZED)}
    with _under_the_sources_name(after, named) as has_own_name:
        try:
            migrate(after)
        except PostgresUnavailableError:
            raise
        except MigrationError as refusal:
            error = refusal
    # A session hands in its counts when it ends.
    after.close()
    after.site.server.disconnect(after.name)
    counts = after.connection.execute(_COUNTS).fetchall()
    after.refresh_catalog()
    now_given = _settings_of(after)
    kept = {name: value for name, value in before.settings.items() if name in now_given or name not in given}
    after.settings = {"search_path": "public", **kept, **dict(now_given.items() - given.items())}

    old, new = before.catalog, after.catalog
    changed = {oid for oid, _, is_written in counts if is_written} | set(_altered(old, new))
    changed = {oid for oid in changed if not (old.relations.get(oid) or new.relations[oid]).is_view}
    touched = changed | {oid for oid, is_read, _ in counts if is_read} | set(_reindexed(old, new))
    refilled = {
        oid: is_populated
        for oid, version, file, is_populated in after.connection.execute(_MATERIALIZED)
        if oid not in views or views[oid][1] != file or (views[oid][0] != version and oid in touched)
    }
    # A materialized view is refreshed again when it is next read.
    after.loaded |= new.relations.keys() - old.relations.keys()
    after.loaded = {oid for oid in after.loaded if oid in new.relations and not new.relations[oid].is_view}
    if not error:
        _restamp(before, after, changed, start)
    return Migrated(before, after, frozenset(changed), frozenset(touched), has_own_name, refilled), error


def _altered(old: Catalog, new: Catalog) -> Iterator[int]:
    def facts(catalog: Catalog, oid: int) -> object:
        table = catalog.relations.get(oid)
        return table and (table.name, table.file, table.shape, catalog.children.get(oid))

    return (oid for oid in {*old.relations, *new.relations} if facts(old, oid) != facts(new, oid))


def _reindexed(old: Catalog, new: Catalog) -> Iterator[int]:
    """The scans of an index are forgotten when it is dropped."""

    def indexes(table: CatalogRelation) -> set[int]:
        return {rule.oid for rule in table.rules if rule.kind in ("key", "index")}

    both = old.relations.keys() & new.relations.keys()
    return (oid for oid in both if indexes(old.relations[oid]) - indexes(new.relations[oid]))


def _give_settings(database: ScratchDatabase) -> Mapping[str, str]:
    """Set them on the database, so that every session has them and a migration can alter them."""
    connection = database.connection

    def is_taken(settings: Mapping[str, str]) -> bool:
        # The server may lack a locale or a text search configuration.
        with suppress(psycopg.DataError, psycopg.ProgrammingError), connection.transaction():
            configure(connection, settings, local=True)
            alter = f"ALTER DATABASE {database.name} SET"
            connection.execute(";".join(f"{alter} {quote(name)} FROM CURRENT" for name in settings))
            return True
        return False

    if not is_taken(database.settings):
        for name, value in database.settings.items():
            is_taken({name: value})
    return _settings_of(database)


def _settings_of(database: ScratchDatabase) -> dict[str, str]:
    found = database.connection.execute(_DATABASE_SETTINGS)
    return {name: value for name, value in found if name in MEANINGFUL_SETTINGS or "." in name}


@contextmanager
def _under_the_sources_name(database: ScratchDatabase, wanted: bool) -> Iterator[bool]:
    """Gives False if another database on the server has that name. Other runs wait their turn."""
    server, ours, theirs = database.site.server, database.name, database.site.source.database
    if not wanted:
        yield True
        return
    with server.exclusively(f"database {theirs}"):
        database.close()
        if not server.rename_database(ours, theirs):
            yield False
            return
        database.name = theirs
        try:
            yield True
        finally:
            database.close()
            server.rename_database(theirs, ours)
            database.name = ours


def _now(database: ScratchDatabase) -> datetime:
    [(now,)] = database.connection.execute("SELECT clock_timestamp()").fetchall()
    assert isinstance(now, datetime)
    return now


def _restamp(
    before: ScratchDatabase, after: ScratchDatabase, changed: Collection[int], start: datetime
) -> None:
    span = start, _now(after)
    zone = {"TimeZone": before.settings.get("TimeZone", "UTC")}
    for table in (t for oid in changed if (t := after.catalog.relations.get(oid)) and t.kind == "r"):
        with after.site.time_limit(after.connection), after.connection.transaction():
            configure(after.connection, zone, local=True)
            stamped = stamped_columns(after.connection, table, *span)
            old = before.catalog.relations.get(table.oid) or before.catalog.by_name.get(table.name)
            # Where the source has values of that moment, those of the migration can't be told from them.
            if stamped and old and old.kind == "r":
                with before.connection.transaction():
                    configure(before.connection, zone, local=True)
                    stamped = set() if stamped_columns(before.connection, old, *span) else stamped
            for column in sorted(stamped):
                restamp(after.connection, table, column, span, after.site.config.instant)
