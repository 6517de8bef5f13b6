"""Statements that can't change data, which are noted and passed over, and those that are refused."""

from contract_court.errors import MigrationError
from contract_court.migrations.history import HISTORY_TABLES
from contract_court.migrations.translation.cursor import Cursor
from contract_court.migrations.translation.state import TranslationState

OUR_LIMIT = "If the file is valid, this is a limit of the translation to DuckDB: check the reports by hand."

_TRANSACTION = (
    r"(BEGIN|COMMIT|END)( (TRANSACTION|TRAN|WORK)( \S+)?)?$"
    r"|(BEGIN|START) (TRANSACTION )?(ISOLATION|READ WRITE)"
    r"|START TRANSACTION$|(RELEASE )?SAVEPOINT \S+$"
)
_HARMLESS_SETTINGS = (
    *("LOCK_TIMEOUT", "STATEMENT_TIMEOUT", "TRANSACTION_TIMEOUT", "IDLE_IN_TRANSACTION_SESSION_TIMEOUT"),
    *("LOCK_WAIT_TIMEOUT", "CLIENT_ENCODING", "CLIENT_MIN_MESSAGES", "CHECK_FUNCTION_BODIES", "XMLOPTION"),
    *("STANDARD_CONFORMING_STRINGS (=|TO) '?ON'?", "ROW_SECURITY", "DEFAULT_TABLESPACE", "WORK_MEM"),
    *("DEFAULT_TABLE_ACCESS_METHOD", "MAINTENANCE_WORK_MEM", "NAMES", "FOREIGN_KEY_CHECKS", "UNIQUE_CHECKS"),
    *("AUTOCOMMIT", "SQL_SAFE_UPDATES", "NOCOUNT", "XACT_ABORT", "ANSI_NULLS ON", "QUOTED_IDENTIFIER ON"),
    *("IDENTITY_INSERT", "TRANSACTION", "CONSTRAINTS", "ROLE", "SESSION_REPLICATION_ROLE"),
    *("SYNCHRONOUS_COMMIT", "APPLICATION_NAME", r"MAX_PARALLEL_\w+", r"@ OLD_\w+ = @ @ \w+"),
    *("DEFAULT_WITH_OIDS", r"(TIME ZONE|TIME_?ZONE (=|TO)) '?(UTC|\+00:00)'?$"),
    # The sandbox is as strict as these, and the old mode is put back when a script ends.
    r"SQL_MODE = (@ OLD_SQL_MODE|'(TRADITIONAL|ONLY_FULL_GROUP_BY,STRICT_TRANS_TABLES)[\w,]*')",
)
_HARMLESS = (
    r"GRANT|COMMENT ON|ANALYZE|VACUUM|(FORCE )?CHECKPOINT|REINDEX|OPTIMIZE|CLUSTER|NOTIFY"
    r"|(REORG|REFRESH) TABLE|ALTER SESSION (UN)?SET QUERY_TAG|(CREATE|ALTER|DROP) PUBLICATION"
    r"|(CREATE|ALTER|DROP) (ROLE|USER|STATISTICS)(?!.* (SET|RESET|RENAME|NOBYPASSRLS)\b)"
    r"|CREATE COLLATION"
    r"|ALTER TRIGGER .* RENAME TO|CREATE TEXT SEARCH|ALTER DOMAIN \S+( \. \S+)? (ADD|VALIDATE|OWNER)"
    r"|ALTER SCHEMA .* SET OPTIONS"
    r"|LOCK|UNLOCK TABLES|PRINT|USE (ROLE|WAREHOUSE)"
    r"|CREATE (CLUSTERED |NONCLUSTERED |FULLTEXT |SPATIAL )?INDEX|ALTER (INDEX|SEQUENCE|DEFAULT PRIVILEGES)"
    r"|DROP SEQUENCE|CREATE EXTENSION|ALTER (SCHEMA|TYPE|FUNCTION|PROCEDURE) .* OWNER TO"
    r"|SELECT (PG_CATALOG \. )?(SETVAL|PG_SLEEP|PG_ADVISORY_\w+) \("
    r"|SELECT (PG_CATALOG \. )?SET_CONFIG \( 'SEARCH_PATH' , '' , FALSE \)$"  # pg_dump's preamble
    rf"|(RE)?SET (LOCAL |SESSION )?({'|'.join(_HARMLESS_SETTINGS)})"
)
_BOOKKEEPING = (
    r"(INSERT INTO|UPDATE|DELETE FROM|CREATE TABLE( IF NOT EXISTS)?|DROP TABLE) (\S+ \. )*"
    rf"[\"`\[]?({'|'.join(HISTORY_TABLES).upper()}|DATABASECHANGELOGLOCK)[\"`\]]?(?! [.,])"
)
_WRITES = (
    r"(ALTER|CREATE|RENAME) TABLE|DROP (TABLE|VIEW|SCHEMA) [\w\"`\[]+|(INSERT|MERGE) INTO|DELETE FROM"
    r"|TRUNCATE (?!ON )[\w\"`\[]+|UPDATE .* (SET|JOIN)|SP_RENAME|CREATE OR REPLACE"
)
_WRITE_VERBS = (
    "ALTER",
    "CREATE",
    "RENAME",
    "DROP",
    "INSERT",
    "MERGE",
    "DELETE",
    "TRUNCATE",
    "UPDATE",
    "SP_RENAME",
)
_REFUSALS = {
    r"ROLLBACK|ABORT": (
        "The migration rolls itself back, so it is not clear what would be deployed",
        "End it with COMMIT.",
    ),
    r"DO|CALL|EXEC(UTE)?|DECLARE|IF|BEGIN|WHILE|PREPARE": (
        "{} runs procedural code, which can't be simulated",
        OUR_LIMIT,
    ),
    r"ATTACH|DETACH|COPY|EXPORT|IMPORT|INSTALL|FORCE|LOAD|UNLOAD|PUT|GET|CREATE .*SECRET|\\": (
        "{} reaches outside the source's tables, which a simulated migration may not do",
        OUR_LIMIT,
    ),
    r"SET|RESET|PRAGMA|ALTER (SESSION|SYSTEM|DATABASE)": (
        "{} changes a setting, which a simulated migration may not do",
        OUR_LIMIT,
    ),
}


def is_passed_over(cursor: Cursor, state: TranslationState) -> bool:
    """Pass over the statement if it can't change data, and say whether it was."""
    # The commonest statement is never passed over whole, and need not wait for these patterns to compile.
    if cursor.at("ALTER TABLE"):
        return False
    if cursor.matches(_TRANSACTION):
        return True
    if cursor.matches(_BOOKKEEPING):
        require_one_statement(cursor.restarted())
        state.notes.append(f"{state.path.name}: the migration tool's own bookkeeping is passed over.")
        return True
    if cursor.matches(_HARMLESS):
        require_one_statement(cursor.restarted())
        pass_over(cursor, state)
        return True
    return False


def pass_over(cursor: Cursor, state: TranslationState, title: str = "") -> None:
    state.note(f"{title or _title(cursor)} changes no data, so it is passed over.")
    cursor.until()


def require_one_statement(cursor: Cursor) -> None:
    """A missing semicolon must not hide a real change in a part of a statement that is passed over."""
    if cursor.matches(r"CREATE (OR \w+ )?(CONSTRAINT )?TRIGGER"):
        # Only Postgres's triggers end in a call. The others have statements as their body.
        cursor.until("EXECUTE FUNCTION", "EXECUTE PROCEDURE")
    elif cursor.matches(r"CREATE .*(FUNCTION|PROCEDURE|PROC)") and cursor.ahead[-1].key == "END":
        return
    elif cursor.at("CREATE POLICY"):
        cursor.until("FOR UPDATE", "USING")
        cursor.accept("FOR")
    elif cursor.matches(r"ALTER PUBLICATION \S+ DROP TABLE"):
        cursor.until("TABLE")
    elif cursor.at("GRANT", "REVOKE"):
        cursor.until("ON", "TO", "FROM")
    # T-SQL may leave out the FROM of a DELETE and the INTO of an INSERT.
    writes = "|".join(_WRITE_VERBS) if cursor.at("PRINT") else _WRITES
    cursor.accept("EXEC", "EXECUTE")
    while not cursor.done:
        before = cursor.until(*_WRITE_VERBS, skip=1).ahead[-1]
        if before.key not in ("ON", "DO", "ALSO", "INSTEAD", "KEY", ".") and cursor.matches(writes):
            raise MigrationError(
                "A statement starts here before the last one has ended",
                line=cursor.take().line,
                remedy="Put a semicolon between them.",
            )


def refusal(cursor: Cursor) -> MigrationError:
    title = _title(cursor)
    for pattern, (cause, remedy) in _REFUSALS.items():
        if cursor.matches(pattern):
            return MigrationError(cause.format(title.split()[0]), remedy=remedy)
    return MigrationError(
        f"{title} is not a statement that can be simulated",
        remedy=f"Check its spelling. {OUR_LIMIT}",
    )


def _title(cursor: Cursor) -> str:
    words = [token.key[:30] for token in cursor.ahead[:4]]
    two_words = ("CREATE", "ALTER", "DROP", "SET", "UNSET", "OWNER", "RENAME", "USE", "SELECT")
    if words[1:3] == ["OR", "REPLACE"]:
        return " ".join(words)
    return " ".join(words[: 2 if words and words[0] in two_words else 1])
