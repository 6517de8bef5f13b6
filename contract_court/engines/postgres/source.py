"""The database that is copied. It is only read, in one snapshot, and no lock is kept between readings."""

import os
import re
import subprocess
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from contract_court.engines.postgres.catalog import USER_SCHEMA, Name
from contract_court.engines.postgres.connections import (
    EXACT_TEXT,
    REPEATABLE,
    Connection,
    Rows,
    configure,
    connect,
    describe,
)
from contract_court.engines.postgres.errors import PostgresUnavailableError
from contract_court.engines.postgres.private_server import find_program
from contract_court.engines.sources.postgres_url import PostgresUrl
from contract_court.errors import CourtError
from contract_court.sql.relations import literal, quote

# The settings that can alter what a statement or a query computes.
MEANINGFUL_SETTINGS = (
    *EXACT_TEXT,
    "array_nulls",
    "default_text_search_config",
    "lc_numeric",
    "lc_time",
    "timezone_abbreviations",
    "transform_null_equals",
)
_SETTINGS = """
    SELECT name, current_setting(name, true) FROM (
        SELECT unnest(%s::text[])
        UNION SELECT split_part(setting, '=', 1) FROM pg_db_role_setting, unnest(setconfig) AS setting
        WHERE setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
          AND split_part(setting, '=', 1) LIKE '%%.%%'
    ) AS wanted (name) WHERE name NOT IN (SELECT name FROM pg_settings WHERE name LIKE '%%.%%')
"""
_RELATIONS = f"""
    SELECT nspname, relname, c.oid, relkind::text,
           has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT'),
           coalesce(pg_partition_root(c.oid)::oid, c.oid), row_security_active(c.oid),
           pg_has_role(relowner, 'USAGE')
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND {USER_SCHEMA}
"""
_LOCK_SECONDS = 30


@dataclass(frozen=True)
class Locale:
    """How a database encodes, sorts and classifies text. `provider` is `libc`, `icu` or `builtin`."""

    encoding: str
    collate: str
    ctype: str
    provider: str = "libc"
    name: str = ""

    def __str__(self) -> str:
        return f"{self.name or self.collate} ({self.provider})"

    @property
    def sort_rules(self) -> str:
        """Equal for two locales that put text in the same order."""
        name = (self.collate if self.provider == "libc" else self.name).partition(".")[0]
        return "bytes" if self.provider == "builtin" or name in ("C", "POSIX") else f"{self.provider} {name}"

    def options(self) -> str:
        named = f"{self.provider}_LOCALE {literal(self.name)}" if self.name else ""
        return (
            f"ENCODING {literal(self.encoding)} LC_COLLATE {literal(self.collate)} "
            f"LC_CTYPE {literal(self.ctype)} LOCALE_PROVIDER {self.provider} {named}"
        )

    def substitutes(self) -> list["Locale"]:
        """ICU's rules for the same language. Machines often lack the C library's."""
        language = re.match(r"[a-z]{2,3}_[A-Z]{2}", self.collate)
        name = self.name if self.provider == "icu" else language and language[0].replace("_", "-")
        plain = [replace(self, collate=each, ctype=each) for each in ("C.UTF-8", "C")]
        return [replace(each, provider="icu", name=name) for each in plain] if name else plain


@dataclass(frozen=True)
class SourceRelation:
    """`root` is the topmost partitioned table, or the relation itself. The flags are the reading role's."""

    name: Name
    oid: int
    kind: str
    is_readable: bool
    root: int
    is_filtered: bool
    is_own: bool


@dataclass(frozen=True)
class ReadingRole:
    """`memberships` are the roles whose privileges it has, itself included."""

    name: str
    memberships: frozenset[str]
    bypasses_row_security: bool


def server_identity(connection: Connection) -> frozenset[object]:
    """Two addresses of one server, or a server and its replica, have one of these in common."""
    found: set[object] = set()
    for query in ("SELECT system_identifier FROM pg_control_system()", "SELECT pg_postmaster_start_time()"):
        with suppress(psycopg.ProgrammingError, psycopg.NotSupportedError):
            found.update(connection.execute(query).fetchall())
    return frozenset(found)


@contextmanager
def open_source(url: PostgresUrl) -> Iterator["PostgresSource"]:
    with _explained(url, "Postgres can't be reached", "Check the URL or the profile, and the server."):
        connection = connect(url.full)
    with closing(connection):
        with _explained(url, "Postgres can't be read", "Check the role and the server."):
            identity = server_identity(connection)
            connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            settings = dict(connection.execute(_SETTINGS, (list(MEANINGFUL_SETTINGS),)).fetchall())
            [(snapshot, path)] = connection.execute(
                "SELECT pg_export_snapshot(), current_setting('search_path')"
            ).fetchall()
            settings["search_path"] = re.sub(r'"?\$user"?', lambda _: quote(connection.info.user), path)
            configure(connection, EXACT_TEXT | REPEATABLE | {"lock_timeout": f"{_LOCK_SECONDS}s"}, local=True)
        known = {name: value for name, value in settings.items() if value is not None}
        yield PostgresSource(url, connection, snapshot, identity, known)


@contextmanager
def _explained(url: PostgresUrl, what: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        # The driver's own error is not chained, as it may quote the password.
        raise CourtError(f"{what}: {url.scrub(describe(error))}", file=url.shown, remedy=remedy) from None


@dataclass(frozen=True)
class PostgresSource:
    """`settings` are those that the reading role's sessions get, such as the time zone."""

    url: PostgresUrl
    connection: Connection
    snapshot: str
    identity: frozenset[object]
    settings: Mapping[str, str]

    @property
    def major_version(self) -> int:
        return self.connection.info.server_version // 10000

    @property
    def database(self) -> str:
        return self.connection.info.dbname

    @cached_property
    def relations(self) -> Mapping[Name, SourceRelation]:
        found = (SourceRelation(Name(schema, name), *rest) for schema, name, *rest in self.rows(_RELATIONS))
        return {relation.name: relation for relation in found}

    @cached_property
    def role(self) -> ReadingRole:
        [(name, memberships, bypasses)] = self.rows(
            "SELECT rolname, ARRAY(SELECT rolname::text FROM pg_roles WHERE pg_has_role(oid, 'USAGE')), "
            "rolsuper OR rolbypassrls FROM pg_roles WHERE rolname = current_user"
        )
        return ReadingRole(name, frozenset(memberships), bypasses)

    def role_names(self) -> list[str]:
        return [name for (name,) in self.rows("SELECT rolname FROM pg_roles WHERE rolname !~ '^pg_'")]

    def locale(self) -> Locale:
        [(encoding, row)] = self.rows(
            "SELECT pg_encoding_to_char(encoding), to_jsonb(d) FROM pg_database d "
            "WHERE datname = current_database()"
        )
        provider = {"i": "icu", "b": "builtin"}.get(row.get("datlocprovider"), "libc")
        name = row.get("datlocale") or row.get("daticulocale") or ""
        return Locale(encoding, row["datcollate"], row["datctype"], provider, name)

    def rows(self, query: str) -> Rows:
        with self._reading("Postgres can't be read"):
            return self.connection.execute(query).fetchall()

    def is_readable(self, name: Name) -> bool:
        return self._readable_through(self.relations[name]) is not None

    def _readable_through(self, relation: SourceRelation) -> SourceRelation | None:
        """A partition's rows can also be read through its partitioned table."""
        if relation.is_readable:
            return relation
        return next((r for r in self.relations.values() if r.oid == relation.root and r.is_readable), None)

    def copy_out(self, name: Name, columns: Sequence[str]) -> Generator[bytes, None, None]:
        """The relation's own rows, without those of tables that inherit from it, in COPY's text format."""
        relation = self.relations[name]
        through = self._readable_through(relation) or relation
        rows = (
            f"ONLY {name.sql}"
            if through is relation
            else f"{through.name.sql} WHERE tableoid = {relation.oid}"
        )
        with self._reading(f"{name} can't be read"):
            yield from copy_out(self.connection, f"SELECT {', '.join(map(quote, columns))} FROM {rows}")

    @contextmanager
    def _reading(self, what: str) -> Iterator[None]:
        """Going back to the savepoint releases the locks, which would hold up a real migration."""
        with _explained(self.url, what, "The role needs USAGE on schemas and SELECT on tables."):
            self.connection.execute("SAVEPOINT reading")
            try:
                yield
            finally:
                with suppress(psycopg.OperationalError):
                    self.connection.execute("ROLLBACK TO reading; RELEASE reading")

    def dump_schema(self) -> str:
        """`pg_dump` locks each table, which takes SELECT on it. So the unreadable ones are left out."""
        parts = conninfo_to_dict(self.url.full)
        password = parts.pop("password", None)
        closed = (r.name.sql for r in self.relations.values() if r.kind in "rp" and not r.is_readable)
        left_out = ("owner", "comments", "publications", "subscriptions", "security-labels", "tablespaces")
        done = subprocess.run(
            [
                find_program("pg_dump", self.major_version),
                *("--schema-only", "--encoding=UTF8", "--no-password", f"--snapshot={self.snapshot}"),
                *(f"--lock-wait-timeout={_LOCK_SECONDS}s", f"--dbname={make_conninfo('', **parts)}"),
                *(f"--no-{what}" for what in left_out),
                *(f"--exclude-table={name}" for name in closed),
            ],
            env=os.environ | ({"PGPASSWORD": str(password)} if password else {}),
            capture_output=True,
            check=False,
        )
        if done.returncode:
            cause = self.url.scrub(done.stderr.decode(errors="replace").partition("\n")[0])
            raise PostgresUnavailableError(
                f"The source's schema can't be copied: {cause}",
                file=self.url.shown,
                remedy="Check that pg_dump --schema-only works for this role.",
            )
        return done.stdout.decode()


def copy_out(connection: Connection, query: str) -> Generator[bytes, None, None]:
    """A query's rows in COPY's text format, in blocks."""
    block = bytearray()
    with connection.cursor().copy(f"COPY ({query}) TO STDOUT") as copy:
        for row in copy:
            block += row
            if len(block) > 1 << 16:
                yield bytes(block)
                block.clear()
    yield bytes(block)
