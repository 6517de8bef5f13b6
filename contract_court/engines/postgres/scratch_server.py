"""One run's share of a scratch server: a role without privileges, and the databases that it owns."""

import hashlib
import hmac
import secrets
import time
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from itertools import count

import psycopg
from psycopg.conninfo import make_conninfo

from contract_court.engines.postgres.connections import Connection, connect, describe
from contract_court.engines.postgres.errors import PostgresUnavailableError
from contract_court.engines.postgres.source import Locale, PostgresSource, server_identity
from contract_court.engines.sources.postgres_url import PostgresUrl
from contract_court.errors import CourtError
from contract_court.sql.relations import literal, quote

# From this version on, a session's counts of reads and writes are complete once it has ended.
OLDEST_VERSION = 15
_PLACEHOLDER = "A placeholder made by Contract Court"
_RUNS = """
    SELECT rolname,
        EXISTS (SELECT FROM pg_stat_activity WHERE application_name = rolname AND usename <> rolname)
    FROM pg_roles WHERE rolname ~ '^contract_court_[0-9a-f]{16}$'
"""


@contextmanager
def scratch_server(
    conninfo: str, source: PostgresSource | None, url: PostgresUrl | None
) -> Iterator["ScratchServer"]:
    """Check the server, clear what killed runs left, and clean up afterwards. A shared one has a `url`."""
    role = f"contract_court_{secrets.token_hex(8)}"
    try:
        admin = connect(conninfo, application_name=role)
    except psycopg.Error as error:
        cause = url.scrub(describe(error)) if url else describe(error)
        raise CourtError(
            f"The scratch server can't be reached: {cause}",
            file=url.shown if url else None,
            remedy="Check scratch_url, and that the server is running.",
        ) from None
    with closing(admin):
        _check(admin, source, url.shown if url else None)
        server = ScratchServer(admin, conninfo, role)
        try:
            server.begin()
            yield server
        finally:
            # A private server goes as a whole.
            if url:
                server.end()


def _check(admin: Connection, source: PostgresSource | None, shown: str | None) -> None:
    if source and not source.identity.isdisjoint(server_identity(admin)):
        raise CourtError(
            "The scratch server is the source's own server, or a copy of its files such as a replica",
            file=shown,
            remedy="Give a throwaway server as scratch_url, or leave it out.",
        )
    major, least = (
        admin.info.server_version // 10000,
        max(source.major_version if source else 0, OLDEST_VERSION),
    )
    if major < least:
        raise PostgresUnavailableError(
            f"The scratch server is PostgreSQL {major}, and rehearsing this source needs {least} or later",
            file=shown,
            remedy="Give a newer one as scratch_url.",
        )
    if admin.info.parameter_status("is_superuser") != "on":
        raise PostgresUnavailableError(
            "The scratch server's role is no superuser, so it can't make the role that a migration runs as",
            file=shown,
            remedy="Give the superuser of a throwaway server in scratch_url.",
        )


def _scram_secret(password: str) -> str:
    """What Postgres stores for a password, with one round of hashing where it would take 4,096.

    Each connection repeats those rounds. They protect a password that can be guessed, and ours is random.
    """
    salt = secrets.token_bytes(16)
    salted = hashlib.pbkdf2_hmac("sha256", password.encode(), salt, 1)
    client_key, server_key = (hmac.digest(salted, name, "sha256") for name in (b"Client Key", b"Server Key"))
    parts = (b64encode(each).decode() for each in (salt, hashlib.sha256(client_key).digest(), server_key))
    return "SCRAM-SHA-256$1:{}${}:{}".format(*parts)


class ScratchServer:
    """The superuser only makes and removes things. All SQL of the user's runs as `role`.

    The superuser's session is named after the role, which tells other runs that this one is alive.
    """

    def __init__(self, admin: Connection, conninfo: str, role: str) -> None:
        self.role = role
        self._admin = admin
        self._conninfo = conninfo
        self._password = secrets.token_hex(16)
        self._serial = count()

    @property
    def version(self) -> str:
        return (self._admin.info.parameter_status("server_version") or "").partition(" ")[0]

    def conninfo(self, database: str) -> str:
        """How the unprivileged role reaches one of this run's databases."""
        return make_conninfo(self._conninfo, dbname=database, user=self.role, password=self._password)

    def begin(self) -> None:
        self._admin.execute("SET idle_session_timeout = 0; SET statement_timeout = 0")
        with self.exclusively("roles"):
            self._remove_ended_runs()
            self._admin.execute(
                f"CREATE ROLE {self.role} LOGIN BYPASSRLS PASSWORD {literal(_scram_secret(self._password))};"
                f"ALTER ROLE {self.role} SET track_counts = on;"
                # Rows are loaded without firing triggers or checking foreign keys.
                f"GRANT SET ON PARAMETER session_replication_role TO {self.role}"
            )

    def end(self) -> None:
        """What can't be removed now, because the server is gone, is removed by the next run."""
        with suppress(psycopg.Error), self.exclusively("roles"):
            self._admin.execute("SET application_name = ''")
            self._remove_ended_runs()

    @contextmanager
    def exclusively(self, subject: str) -> Iterator[None]:
        """Wait until no other run on this server works on the subject."""
        key = (f"contract_court {subject}",)
        self._admin.execute("SELECT pg_advisory_lock(hashtextextended(%s, 0))", key)
        try:
            yield
        finally:
            self._admin.execute("SELECT pg_advisory_unlock(hashtextextended(%s, 0))", key)

    def _remove_ended_runs(self) -> None:
        runs = self._admin.execute(_RUNS).fetchall()
        for role in (role for role, is_alive in runs if not is_alive):
            owned = "SELECT datname FROM pg_database WHERE datdba = %s::regrole"
            for (database,) in self._admin.execute(owned, (role,)).fetchall():
                self.drop_database(database)
            self._admin.execute(f"DROP OWNED BY {role}; DROP ROLE {role}")
        if not any(is_alive for _, is_alive in runs):
            ours = "SELECT rolname FROM pg_roles WHERE shobj_description(oid, 'pg_authid') = %s"
            for (role,) in self._admin.execute(ours, (_PLACEHOLDER,)).fetchall():
                with suppress(psycopg.errors.DependentObjectsStillExist):
                    self._admin.execute(f"DROP ROLE {quote(role)}")

    def add_placeholder_roles(self, names: Iterable[str]) -> None:
        """Roles that can't log in and have no members, so that grants and policies can name them."""
        for name in sorted(set(names)):
            with (
                self.exclusively("roles"),
                suppress(psycopg.errors.DuplicateObject, psycopg.errors.ReservedName),
            ):
                self._admin.execute(
                    f"CREATE ROLE {quote(name)}; COMMENT ON ROLE {quote(name)} IS {literal(_PLACEHOLDER)}"
                )

    def create_database(self, locale: Locale) -> tuple[str, Locale]:
        """An empty database with this locale or, if the server lacks it, the nearest. Gives both."""
        for candidate in (locale, *locale.substitutes()):
            with suppress(psycopg.DataError, psycopg.ProgrammingError, psycopg.NotSupportedError):
                return self._create(f"TEMPLATE template0 {candidate.options()}"), candidate
        raise PostgresUnavailableError(
            f"The scratch server has neither the source's locale, {locale}, nor one like it",
            remedy="Install that locale, or give another server as scratch_url.",
        )

    def clone_database(self, original: str) -> str:
        self.disconnect(original)
        [(syncs,)] = self._admin.execute("SELECT current_setting('fsync')::bool").fetchall()
        return self._create(f"TEMPLATE {original} STRATEGY {'WAL_LOG' if syncs else 'FILE_COPY'}")

    def _create(self, options: str) -> str:
        name = f"{self.role}_{next(self._serial)}"
        self._admin.execute(f"CREATE DATABASE {name} OWNER {self.role} {options}")
        self._admin.execute(f"REVOKE ALL ON DATABASE {name} FROM PUBLIC")
        return name

    def drop_database(self, name: str) -> None:
        self._admin.execute(f"ALTER DATABASE {quote(name)} IS_TEMPLATE false")
        self._admin.execute(f"DROP DATABASE {quote(name)} WITH (FORCE)")

    def rename_database(self, name: str, new_name: str) -> bool:
        """False if the server has a database of that name."""
        self.disconnect(name)
        try:
            self._admin.execute(f"ALTER DATABASE {quote(name)} RENAME TO {quote(new_name)}")
        except psycopg.errors.DuplicateDatabase:
            return False
        return True

    def extensions(self) -> Mapping[str, bool]:
        """The extensions that the server can install, each with whether any role may."""
        return dict(
            self._admin.execute(
                "SELECT name, trusted FROM pg_available_extensions JOIN pg_available_extension_versions "
                "USING (name) WHERE version = default_version"
            ).fetchall()
        )

    def install_as_superuser(self, database: str, extension: str, schema: str | None) -> None:
        place = f"SCHEMA {quote(schema)}" if schema else ""
        self.run_as_superuser(database, f"CREATE EXTENSION IF NOT EXISTS {quote(extension)} {place} CASCADE")

    def run_as_superuser(self, database: str, sql: str) -> None:
        """Never for SQL of the user's."""
        with closing(connect(self._conninfo, dbname=database)) as admin:
            admin.execute(sql)

    def terminate(self, backend: int) -> None:
        """Unlike a cancelled query, this can't be caught, and no setting of the session turns it off."""
        with suppress(psycopg.Error):
            self._admin.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = %s AND usename = %s",
                (backend, self.role),
            )

    def disconnect(self, database: str) -> None:
        """End the role's sessions in a database, and wait until they are gone."""
        ending = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s AND usename = %s"
        while self._admin.execute(ending, (database, self.role)).fetchall():
            time.sleep(0.002)
