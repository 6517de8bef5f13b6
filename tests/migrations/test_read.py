"""Files as each tool and each editor saves them."""

import pytest

from contract_court import limits
from contract_court.errors import MigrationError
from contract_court.migrations.dialects import Guess, guess_dialect
from contract_court.migrations.read import change_from_sql, read_change
from tests.support.migrations import migrate, write

UP = "ALTER TABLE raw.payments RENAME COLUMN cents TO amount"
DOWN = "ALTER TABLE raw.payments RENAME COLUMN amount TO cents"
RENAMED = ["id", "amount", "status", "customer_id"]

TOOLS = {
    "flyway": {"V1_2__x.sql": UP, "U1.2__x.sql": DOWN},
    "dbmate": {"20260101120000_x.sql": f"-- migrate:up transaction:false\n{UP}\n-- migrate:down\n{DOWN};"},
    "goose": {
        "00001_x.sql": f"-- +goose Up\n-- +goose StatementBegin\n{UP};\n-- +goose StatementEnd\n"
        f"-- +goose Down\n{DOWN};"
    },
    "golang-migrate": {"1_x.up.sql": UP, "1_x.down.sql": DOWN},
    "liquibase": {"x.sql": f"--liquibase formatted sql\n--changeset billing:1\n{UP}\n--rollback {DOWN};"},
    "prisma": {"20260101_x/migration.sql": f"-- AlterTable\n{UP};", "20260101_x/down.sql": DOWN},
    "plain": {"x.sql": f"-- +migrate Up\n{UP};\n-- +migrate Down\n{DOWN};"},
}


def texts(passages):
    return [passage.text for passage in passages]


@pytest.mark.parametrize("tool", TOOLS)
def test_the_down_section_is_kept_apart_and_never_run(tmp_path, tool):
    change = read_change(write(tmp_path, TOOLS[tool])[0])
    assert (change.tool, texts(change.up), texts(change.down)) == (tool, [UP], [DOWN])
    assert list(migrate(change).types()) == RENAMED
    assert "cents" in migrate(change, source=UP, down=True).types()


@pytest.mark.parametrize("name", ["U1__x.sql", "1_x.down.sql", "2026_x/down.sql"])
def test_a_down_file_is_not_a_change(tmp_path, name):
    with pytest.raises(MigrationError, match="undoes a migration"):
        read_change(write(tmp_path, {name: DOWN})[0])


def test_a_broken_down_file_matters_only_to_a_replay(tmp_path):
    change = read_change(write(tmp_path, {"1_x.up.sql": UP, "1_x.down.sql": "\nSELECT 'open"})[0])
    assert list(migrate(change).types()) == RENAMED
    with pytest.raises(MigrationError, match=r"1_x\.down\.sql:2"):
        migrate(change, down=True)


CLEAN = f"-- Größe in €\n{UP};\nUPDATE raw.payments\nSET status = 'payé';\n"


@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(CLEAN.encode("utf-8-sig"), id="byte-order mark"),
        pytest.param(CLEAN.encode("utf-16"), id="UTF-16"),
        pytest.param(CLEAN.encode("utf-16-be"), id="UTF-16 unmarked"),
        pytest.param(CLEAN.encode("cp1252"), id="Windows-1252"),
        pytest.param(CLEAN.replace("\n", "\r\n").encode(), id="CRLF"),
        pytest.param(CLEAN.upper().replace("PAYÉ", "payé").encode(), id="capitals"),
        pytest.param(CLEAN.lower().encode(), id="lower case"),
        pytest.param(CLEAN.replace(" TO ", " /* it's; /* b */ */ TO -- ;'\n").encode(), id="comments"),
        pytest.param(CLEAN.rstrip(";\n").encode(), id="no last semicolon"),
        pytest.param(f"BEGIN;\n{CLEAN};;COMMIT;".encode(), id="transaction"),
        pytest.param(CLEAN.replace("raw.", "").encode(), id="unqualified"),
        pytest.param(CLEAN.replace(" ", "\u00a0").encode(), id="non-breaking spaces"),
    ],
)
def test_any_way_of_saving_gives_the_clean_result(tmp_path, saved):
    path = tmp_path / "my migrations" / "first one.sql"
    path.parent.mkdir()
    path.write_bytes(saved)
    result = migrate(read_change(path))
    assert list(result.types()) == RENAMED
    assert result.rows("amount, status") == [(1999, "payé"), (250, "payé"), (-750, "payé")]


def test_the_digest_follows_the_text_and_not_its_encoding(tmp_path):
    path = tmp_path / "x.sql"
    digests = []
    for saved in (CLEAN.encode(), CLEAN.replace("\n", "\r\n").encode("utf-16"), UP.encode()):
        path.write_bytes(saved)
        digests.append(read_change(path).digest)
    assert digests[0] == digests[1] != digests[2]


@pytest.mark.parametrize(
    ("dialect", "sql", "statements"),
    [
        ("postgres", "SELECT ';', \"a;b\", $x$;$$;$x$, E'\\';'; SELECT 2", 2),
        ("postgres", "SELECT '\\'; SELECT 2", 2),
        ("postgres", "SELECT '\n-- migrate:down\n'; SELECT 2", 2),
        ("mysql", "SELECT '\\';' # it's;\n; SELECT `;`", 2),
        ("mysql", "CREATE TRIGGER t BEFORE INSERT ON p BEGIN IF a THEN SET b = 1; END IF; END; SELECT 1", 2),
        ("mysql", "DELIMITER $$\nCREATE TRIGGER t BEGIN SET b = 1; END$$\nDELIMITER ;\nSELECT 1", 2),
        ("snowflake", "SELECT 1 // it's;\n; SELECT 2", 2),
        ("bigquery", "SELECT '''it's;'''; SELECT 2", 2),
        ("tsql", "SELECT [a;b]\nGO\nSELECT 2\ngo\nALTER TABLE t\nDROP COLUMN a\nUPDATE t SET b = 1", 4),
    ],
)
def test_statements_end_where_the_dialect_ends_them(dialect, sql, statements):
    assert len(change_from_sql("x", sql, dialect).up) == statements


def test_passages_know_their_lines_and_comments_are_kept():
    change = change_from_sql("x", "-- Rename only.\n\nSELECT 'a\nb';\n/* c\nd */ SELECT 2")
    assert [passage.line for passage in change.up] == [3, 6]
    assert change.comments == "Rename only.\nc\nd"


def test_liquibase_rolls_back_its_changesets_in_reverse():
    sql = (
        "--changeset a:1\nSELECT 1\n--rollback SELECT\n--rollback -1\n"
        "--changeset a:2 dbms:oracle\nSELECT 2\n/* liquibase rollback\nSELECT -2\n*/\n"
        "--changeset a:3\nSELECT 3\n--rollback empty"
    )
    change = change_from_sql("x", sql)
    assert [passage.changeset for passage in change.up] == ["a:1", "a:2", "a:3"]
    assert [" ".join(text.split()) for text in texts(change.down)] == ["SELECT -2", "SELECT -1"]


def test_placeholders_are_filled_and_a_missing_one_is_named(tmp_path):
    (path,) = write(tmp_path, {"V1__x.sql": "\nUPDATE ${Schema}.payments SET status = '${state}'"})
    change = read_change(path, placeholders={"schema": "raw", "state": "new"})
    assert migrate(change).values("status") == ["new"] * 3
    with pytest.raises(MigrationError, match=r"V1__x\.sql:2: The placeholder \$\{state\}"):
        read_change(path, placeholders={"schema": "raw"})


@pytest.mark.parametrize(
    ("sql", "dialect"),
    [
        ("ALTER TABLE `t` CHANGE a z INT", "mysql"),
        ("ALTER TABLE ONLY t DROP a", "postgres"),
        ("ALTER TABLE t SWAP WITH u", "snowflake"),
        ("ALTER TABLE `t` DROP COLUMNS (a)", "databricks"),
        ("ALTER TABLE `p.d.t` ADD COLUMN a FLOAT64", "bigquery"),
        ("EXEC sp_rename 't.a', 'z', 'COLUMN'\nGO", "tsql"),
        ("CREATE TABLE t (a INT) DISTSTYLE EVEN", "redshift"),
        ("CREATE TABLE t (a INT) COMPOUND SORTKEY (a)", "redshift"),
        ("CREATE TABLE t (a INT DISTKEY)", "redshift"),
        ("CREATE TABLE t (a VARCHAR(9) SORTKEY)", "redshift"),
        ("ALTER TABLE t ALTER DISTKEY a", "redshift"),
        ("ALTER TABLE t ALTER SORTKEY AUTO", "redshift"),
        ("-- `a` is NOT VALID\nUPDATE t SET a = 'rename table'", "duckdb"),
    ],
)
def test_a_file_plainly_in_another_dialect_is_read_in_it_with_a_note(tmp_path, sql, dialect):
    change = read_change(write(tmp_path, {"x.sql": sql})[0])
    assert change.dialect == dialect
    assert bool(change.notes) == (dialect != "duckdb")


@pytest.mark.parametrize("name", ["sortkey", "distkey", "diststyle"])
@pytest.mark.parametrize(
    "sql",
    [
        "ALTER TABLE t ADD COLUMN {0} int NOT NULL, ALTER {0} SET DEFAULT 0",
        "ALTER TABLE t ALTER {0} TYPE bigint",
        "CREATE TABLE u (a varchar(9), {0} int); CREATE INDEX ON u ({0})",
        "UPDATE t SET {0} = {0} + 1 WHERE {0} IS NOT NULL",
    ],
)
def test_a_column_with_the_name_of_a_redshift_clause_shows_no_dialect(sql, name):
    assert guess_dialect(sql.format(name), "postgres") == Guess("postgres", is_open=True)


def test_a_stated_dialect_is_never_second_guessed(tmp_path):
    (path,) = write(tmp_path, {"x.sql": "ALTER TABLE ONLY t DROP a"})
    assert read_change(path, "DuckDB").dialect == "duckdb"
    with pytest.raises(MigrationError, match="Did you mean postgres"):
        read_change(path, "postgress")


def test_prisma_names_its_dialect_in_its_lock_file(tmp_path):
    path, _ = write(tmp_path, {"1_x/migration.sql": UP, "migration_lock.toml": 'provider = "postgresql"'})
    assert read_change(path).dialect == "postgres"
    assert read_change(path.parent) == read_change(path)


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        (" \n", "x.sql: The file is empty"),
        ("SELECT 1;\nSELECT 'open", "x.sql:2: The ' that opens here is never closed"),
        ("SELECT 1;\n/* open", r"x.sql:2: The /\* that opens here"),
        ("DO $$ open", r"x.sql:1: The \$\$ that opens here"),
        (f"{UP};\n-- migrate:up\nSELECT 1", "x.sql:1: This statement stands before the up marker"),
        ("-- Running downgrade b -> a\nSELECT 1", "x.sql:1: This is the output of an Alembic downgrade"),
        ("/*!50001 DROP TABLE t */; SELECT `a`", "x.sql:1: MySQL runs the SQL inside"),
        ("ALTER TABLE ONLY `t` ALTER a TYPE INT USING a / 100", "divide integers differently"),
        ("SELECT " + "(" * 101, "x.sql:1: .*limit of 100"),
        ("SELECT " + "CASE WHEN " * 101, "x.sql:1: .*limit of 100"),
        ("SELECT " + "NOT " * 3001, "x.sql:1: .*limit of 3000"),
        ("CREATE TABLE t (a " + "ARRAY<" * 101, "x.sql:1: .*limit of 100"),
        ("-" * (limits.MIGRATION_BYTES + 1), "larger than the limit of 5 MiB"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_file_is_refused_with_its_place(tmp_path, sql, message):
    with pytest.raises(MigrationError, match=message):
        read_change(write(tmp_path, {"x.sql": sql})[0])


def test_a_missing_file_is_a_migration_error(tmp_path):
    with pytest.raises(MigrationError, match="no such file"):
        read_change(tmp_path / "x.sql")


def test_a_file_of_comments_changes_nothing_and_says_so(tmp_path):
    script = migrate(read_change(write(tmp_path, {"x.sql": "-- This is an empty migration."})[0])).script
    assert (script.statements, script.notes) == ((), ("x.sql: there are no statements to run.",))


@pytest.mark.parametrize(
    ("comment", "ends_the_up_section"),
    [
        ("\n-- migrate:down", True),
        ("\n-- UP\n-- Down migration", True),
        ("\n-- Down migration", False),
        ("-- migrate:down", False),
        ("\n/* migrate:down */", False),
    ],
)
def test_only_a_comment_that_a_tool_would_honour_is_a_marker(comment, ends_the_up_section):
    change = change_from_sql("x", f"{UP}; {comment}\n{DOWN}")
    assert texts(change.up) == ([UP] if ends_the_up_section else [UP, DOWN])


def test_another_tools_marker_hides_nothing_from_flyway(tmp_path):
    with pytest.raises(MigrationError, match=r"V1__x\.sql:3: .*runs all of it"):
        read_change(write(tmp_path, {"V1__x.sql": "SELECT 1;\n-- migrate:down\nDROP TABLE payments"})[0])
