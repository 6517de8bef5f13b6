"""A migration's statements, run as they are written by a role that has no privileges."""

import re
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Literal

import psycopg
from psycopg.pq import TransactionStatus

from contract_court.engines.postgres import all_triggers
from contract_court.engines.postgres.connections import Connection, connect, describe
from contract_court.engines.postgres.database import QueryTimeoutError, ScratchDatabase
from contract_court.engines.postgres.errors import INPUT_ERROR, PostgresUnavailableError
from contract_court.engines.postgres.schema import extension_problem
from contract_court.engines.protocol import Statement
from contract_court.errors import MigrationError
from contract_court.sql.lexer import code_only

_NAME = r'(?:"(?:[^"]|"")+"|[\w$]+)'
# These manage roles, ownership or replication. They alter no row and no column, and may be passed over.
_ADMINISTRATIVE = re.compile(
    r"(GRANT|REVOKE|COMMENT ON|SECURITY LABEL|REASSIGN OWNED|ALTER DEFAULT PRIVILEGES|CHECKPOINT"
    r"|(CREATE|ALTER|DROP) (ROLE|USER|GROUP)(?! MAPPING)"
    r"|SET (SESSION |LOCAL )?(ROLE|SESSION AUTHORIZATION|LOG_\w+))\b"
    rf"|ALTER ([^,(]|\([^)]*\))+ OWNER TO {_NAME}$",
    re.IGNORECASE,
)
_COPY_ROWS = re.compile(r"(COPY\s[^;]*;)[^\n]*\n(.*)\\\.", re.IGNORECASE | re.DOTALL)
_NEVER_RUN = re.compile(r"((CREATE|ALTER|DROP) PUBLICATION|ALTER (ROLE|USER)(?! MAPPING))\b", re.IGNORECASE)
# A superuser's way to fill a table faster. The rows are the same if its indexes are kept up meanwhile.
_INDEX_UPKEEP = re.compile(
    r"UPDATE (pg_catalog\.)?pg_index SET indisready ?= ?(TRUE|FALSE) WHERE\b", re.IGNORECASE
)
_AUTHORIZATION = re.compile(
    rf"(CREATE\s+SCHEMA\s.*?)\bAUTHORIZATION\s+({_NAME})\s*", re.IGNORECASE | re.DOTALL
)
_NEW_ROLE = re.compile(rf"\bCREATE\s+(?:ROLE|USER|GROUP)\s+(?!MAPPING\b)({_NAME})", re.IGNORECASE)
_NEW_EXTENSION = re.compile(
    rf"\bCREATE\s+EXTENSION\s+(?:IF\s+NOT\s+EXISTS\s+)?({_NAME})(?:\s+WITH)?(?:\s+SCHEMA\s+({_NAME}))?",
    re.IGNORECASE,
)
_ENDS_TRANSACTION = re.compile(
    r"(BEGIN|START TRANSACTION|COMMIT|END|ABORT|ROLLBACK(?!.* TO ))\b", re.IGNORECASE
)
# What Postgres refuses only because the statements share a transaction.
_NEEDS_AUTOCOMMIT = ("25001", "2D000", "55006", "55P04")
_CODE = """
    SELECT pronamespace::regnamespace::text, proname, md5(prosrc) FROM pg_proc p
    WHERE oid >= 16384 AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = p.oid AND deptype IN ('e', 'i'))
"""
_UNDEFINED = ("42883", "42704", "3F000")

Transaction = Literal["one", "none", "either"]


@dataclass(frozen=True)
class Batch:
    """Statements that run in `one` transaction, in `none`, or in `either` way that Postgres accepts.

    `autocommit_remedy` says how the migration's tool is told not to use a transaction.
    """

    statements: tuple[Statement, ...]
    transaction: Transaction = "either"
    autocommit_remedy: str = ""


class _RefusedError(Exception):
    def __init__(self, statement: Statement, error: psycopg.Error) -> None:
        self.statement = statement
        self.error = error


def run_batches(database: ScratchDatabase, batches: Sequence[Batch], search_path: str) -> list[Statement]:
    """Run one file in a session of its own. Gives the administrative statements that were passed over."""
    _provide(database, [statement for batch in batches for statement in batch.statements])
    path = search_path.replace("\\", "\\\\").replace(" ", "\\ ")
    options = f"-c search_path={path} -c client_connection_check_interval=1s -c synchronize_seqscans=off"
    passed_over = []
    with closing(connect(database.conninfo, options=options)) as connection:
        connection.execute("SELECT pg_catalog.setseed(0.5)")
        for batch in batches:
            try:
                passed_over += _run_batch(database, connection, batch)
            except _RefusedError as refused:
                raise _explained(refused.statement, refused.error, batch, database) from refused.error
    return passed_over


def _run_batch(database: ScratchDatabase, connection: Connection, batch: Batch) -> list[Statement]:
    def run(wrapped: bool) -> list[Statement]:
        if wrapped and batch.statements:
            connection.execute("BEGIN")
        passed_over = [each for each in batch.statements if not _execute(database, connection, each)]
        if batch.statements and connection.info.transaction_status is not TransactionStatus.IDLE:
            # Deferred constraints and triggers fire here.
            last = batch.statements[-1]
            _execute(database, connection, Statement("COMMIT", last.file, last.line))
        return passed_over

    if batch.transaction != "either":
        return run(wrapped=batch.transaction == "one")
    if not any(_ENDS_TRANSACTION.match(_plain(each.sql)) for each in batch.statements):
        try:
            return run(wrapped=True)
        except _RefusedError as refused:
            if refused.error.sqlstate not in _NEEDS_AUTOCOMMIT:
                raise
            connection.execute("ROLLBACK")
    return run(wrapped=False)


def _execute(database: ScratchDatabase, connection: Connection, statement: Statement) -> bool:
    """False if it was passed over."""
    plain, sql = _plain(statement.sql), statement.sql
    if _NEVER_RUN.match(plain):
        return False
    if _INDEX_UPKEEP.match(plain):
        return True
    sql = all_triggers.as_call(plain) or sql
    if (named := _AUTHORIZATION.fullmatch(sql)) is not None:
        sql = named[1] + (named[2] if re.search(r"(?i)(SCHEMA|EXISTS)\s+$", named[1]) else "")
    forgiven: tuple[type[psycopg.Error], ...] = ()
    if _ADMINISTRATIVE.match(plain):
        forgiven = (psycopg.errors.InsufficientPrivilege,)
    elif (new := _NEW_EXTENSION.match(sql)) and not database.site.server.extensions().get(_name(new[1])):
        forgiven = (psycopg.errors.DuplicateObject,)
    guarded = forgiven and connection.info.transaction_status is TransactionStatus.INTRANS
    try:
        with database.site.time_limit(connection), suppress(*forgiven):
            if guarded:
                with connection.transaction():
                    connection.execute(sql)
            elif copied := _COPY_ROWS.fullmatch(sql):
                with connection.cursor().copy(copied[1]) as copy:
                    copy.write(copied[2])
            else:
                connection.execute(sql)
            return True
    except QueryTimeoutError:
        raise MigrationError(
            f"The statement ran longer than {database.site.config.query_seconds:g} s",
            file=statement.file,
            line=statement.line,
            remedy="If it needs that long, raise query_seconds in court.yml.",
        ) from None
    except psycopg.Error as error:
        raise _RefusedError(statement, error) from error
    return False


def _provide(database: ScratchDatabase, statements: Sequence[Statement]) -> None:
    """Make beforehand the roles and the harmless extensions that only a superuser can."""
    server = database.site.server
    if any(all_triggers.as_call(_plain(each.sql)) for each in statements if "trigger" in each.sql.lower()):
        server.run_as_superuser(database.name, all_triggers.DEFINITION)
    for statement in statements:
        text = re.sub(r"--[^\n]*", "", statement.sql)
        server.add_placeholder_roles(_name(name) for name in _NEW_ROLE.findall(text))
        for name, schema in _NEW_EXTENSION.findall(text):
            available = server.extensions()
            if problem := extension_problem(_name(name), available):
                # A DO block may make it only where it can be had.
                if _NEW_EXTENSION.match(text):
                    raise PostgresUnavailableError(
                        f"The extension {_name(name)} {problem}",
                        file=statement.file,
                        line=statement.line,
                        remedy="Install it there, or use --engine duckdb, or waive this migration.",
                    )
            elif not available[_name(name)]:
                if _has_new_code(database):
                    raise PostgresUnavailableError(
                        f"Only a superuser can install {_name(name)}, and could run code that an earlier "
                        "migration or the project has put in the database",
                        file=statement.file,
                        line=statement.line,
                        remedy="Ship the extension before those, or use --engine duckdb.",
                    )
                if schema:
                    database.connection.execute(f"CREATE SCHEMA IF NOT EXISTS {schema}")
                with suppress(psycopg.Error):
                    server.install_as_superuser(database.name, _name(name), _name(schema) if schema else None)


def _has_new_code(database: ScratchDatabase) -> bool:
    return not set(database.connection.execute(_CODE)) <= set(database.site.source.rows(_CODE))


def _plain(sql: str) -> str:
    return " ".join(code_only(sql, "postgres").split())


def _name(identifier: str) -> str:
    return identifier[1:-1].replace('""', '"') if identifier.startswith('"') else identifier.lower()


def _may_name_a_value(error: psycopg.Error, sql: str) -> bool:
    """A cast to regclass and its like looks up a row's text as a name, which the statement doesn't hold."""
    diag = error.diag
    if error.sqlstate not in (*_UNDEFINED, "42P01") or diag.statement_position:
        return False
    quoted = " ".join(re.findall(r'"(.*?)"', diag.message_primary or "", re.DOTALL))
    written = f"{sql} {diag.internal_query or ''}".lower()
    return any(word not in written for word in re.findall(r"\w+", quoted.lower()))


def _explained(
    statement: Statement, error: psycopg.Error, batch: Batch, database: ScratchDatabase
) -> MigrationError:
    position = int(error.diag.statement_position or 1) - 1
    line = statement.line + statement.sql.count("\n", 0, position)
    inner = re.search(r"inline_code_block line (\d+)", error.diag.context or "")
    if inner and (body := re.search(r"\$\w*\$|'", statement.sql)):
        line = statement.line + statement.sql.count("\n", 0, body.end()) + int(inner[1]) - 1
    message = describe(error)
    if _may_name_a_value(error, statement.sql):
        message = f"{INPUT_ERROR}: {message}"
    # The details of other errors quote rows.
    if error.sqlstate in ("0A000", "2BP01") and error.diag.message_detail:
        message += f" ({'; '.join(error.diag.message_detail.splitlines()[:3])})"
    cause = f"Postgres refuses it: {message}"
    remedy = "Mend the migration, or check that the source is in the state that it expects."
    if error.sqlstate == "42501" or error.sqlstate is None:
        cause = f"It can't be rehearsed: {message}"
        remedy = (
            "A rehearsal runs without a superuser, files, programs or connections. "
            "Move this statement to a file of its own, and waive that."
        )
    elif error.sqlstate in _NEEDS_AUTOCOMMIT and batch.transaction == "one" and batch.autocommit_remedy:
        remedy = batch.autocommit_remedy
    elif "used by a view or rule" in message:
        remedy = "Drop that view first, in the migration. If it is dbt's, the next run makes it again."
    elif error.sqlstate in _UNDEFINED and database.gaps.extensions:
        remedy = (
            f"{database.gaps.about_extensions()} If the statement needs it, use --engine duckdb or waive it."
        )
    return MigrationError(cause, file=statement.file, line=line, remedy=remedy)
