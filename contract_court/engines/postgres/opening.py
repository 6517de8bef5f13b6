"""From two addresses to a scratch database that has the source's schema and no rows."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import psycopg

from contract_court.engines.postgres.connections import configure, describe
from contract_court.engines.postgres.database import ScratchDatabase, Site
from contract_court.engines.postgres.errors import PostgresUnavailableError
from contract_court.engines.postgres.private_server import private_server
from contract_court.engines.postgres.schema import restore_schema
from contract_court.engines.postgres.scratch_server import OLDEST_VERSION, scratch_server
from contract_court.engines.postgres.source import PostgresSource, open_source
from contract_court.engines.protocol import SandboxConfig
from contract_court.engines.sources.postgres_url import PostgresUrl
from contract_court.engines.watchdog import Watchdog
from contract_court.errors import CourtError


@contextmanager
def open_database(
    config: SandboxConfig,
    source_url: str,
    scratch_url: str | None,
    adapt: Callable[[PostgresSource], PostgresSource] = lambda source: source,
) -> Iterator[tuple[ScratchDatabase, tuple[str, ...]]]:
    """The database, with notes on how it differs from the source. With no URL, a server is started."""
    url = parsed_scratch_url(scratch_url) if scratch_url else None
    with ExitStack() as opened:
        source = adapt(opened.enter_context(open_source(PostgresUrl.parse(source_url))))
        locale, roles = source.locale(), source.role_names()
        with ThreadPoolExecutor(1) as beside:
            dump = beside.submit(source.dump_schema)
            least = max(source.major_version, OLDEST_VERSION)
            conninfo = url.full if url else opened.enter_context(private_server(least))
            server = opened.enter_context(scratch_server(conninfo, source, url))
        watchdog = Watchdog(config.query_seconds)
        opened.callback(watchdog.stop)
        try:
            server.add_placeholder_roles(roles)
            name, taken = server.create_database(locale)
            site = Site(source, server, watchdog, config, taken.sort_rules != locale.sort_rules)
            database = opened.enter_context(closing(ScratchDatabase(site, name, source.settings)))
            database.gaps = restore_schema(database.connection, dump.result(), source, server)
            database.close()
            database.refresh_catalog()
            refused = [name for name, value in source.settings.items() if not _accepts(database, name, value)]
            database.settings = {
                name: value for name, value in source.settings.items() if name not in refused
            }
            if config.preamble:
                database.create_project_functions()
                database.refresh_catalog()
            for view in database.catalog.relations.values():
                if view.kind == "m":
                    database.refresh(view)
        except psycopg.Error as error:
            raise PostgresUnavailableError(
                f"The source's schema can't be made on the scratch server: {describe(error)}",
                remedy="Give another server as --scratch-url, or use --engine duckdb.",
            ) from error
        notes = [f"The scratch server lacks the locale {locale}, so text sorts as in {taken}."] * (
            taken != locale
        )
        yield database, tuple(notes)


def parsed_scratch_url(scratch_url: str) -> PostgresUrl:
    try:
        return PostgresUrl.parse(scratch_url)
    except CourtError as error:
        raise CourtError(error.cause.replace("The source", "scratch_url"), remedy=error.remedy) from None


def _accepts(database: ScratchDatabase, name: str, value: str) -> bool:
    """A server may lack the locale that a setting names. One that lacks the time zone is not fit."""
    try:
        with database.connection.transaction(force_rollback=True):
            configure(database.connection, {name: value}, local=True)
    except (psycopg.DataError, psycopg.ProgrammingError):
        if name == "TimeZone":
            raise
        return False
    return True
