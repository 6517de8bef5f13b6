"""Numbers and types mean in the sandbox what they mean in the migration's dialect."""

from decimal import Decimal

import pytest

from contract_court.errors import MigrationError
from contract_court.migrations.dialects import DIALECTS
from tests.support.migrations import migrate

EXACT = [Decimal("19.99"), Decimal("2.5"), Decimal("-7.5")]


def computed(expression, dialect, type_="DECIMAL(12, 2)"):
    return migrate(
        f"ALTER TABLE payments ADD x {type_}; UPDATE payments SET x = {expression}", dialect
    ).values("x")


@pytest.mark.parametrize("dialect", DIALECTS)
def test_integers_divide_as_the_dialect_divides_them(dialect):
    truncates = dialect in ("postgres", "redshift", "tsql", "fabric", "trino", "athena")
    assert computed("cents / 100", dialect) == ([19, 2, -7] if truncates else EXACT)
    assert computed("cents / (id - id + 100)", dialect) == ([19, 2, -7] if truncates else EXACT)
    assert computed("cents / 100.0", dialect) == EXACT
    assert computed("CAST(cents AS DECIMAL(9, 2)) / 100", dialect) == EXACT


def test_using_divides_the_old_type():
    result = migrate("ALTER TABLE payments ALTER cents TYPE numeric(9,2) USING cents / 100", "postgres")
    assert result.values("cents") == [19, 2, -7]


def test_a_column_retyped_earlier_divides_as_its_new_type():
    sql = "ALTER TABLE payments ALTER cents TYPE numeric(9,2); UPDATE payments SET cents = cents / 100"
    assert migrate(sql, "postgres").values("cents") == EXACT


@pytest.mark.parametrize("dialect", DIALECTS[1:])
def test_division_by_zero_fails_everywhere_but_in_duckdb(dialect):
    with pytest.raises(MigrationError, match="Division by zero"):
        computed("cents / (id - 1)", dialect, "FLOAT")
    assert computed("cents / NULLIF(id - 1, 0)", dialect)[0] is None


@pytest.mark.parametrize(
    ("dialect", "expected"),
    [("postgres", [20, 3, -8]), ("mysql", [20, 3, -8]), ("tsql", [19, 2, -7]), ("databricks", [19, 2, -7])],
)
def test_a_fraction_becomes_an_integer_by_the_dialects_rounding(dialect, expected):
    assert computed("cents / 100.0", dialect, "INT") == expected
    assert computed("CAST(cents / 100.0 AS INT)", dialect) == expected


def test_an_exact_half_rounds_away_from_zero():
    assert computed("1005 / 1000.0", "postgres")[0] == Decimal("1.01")
    assert computed("12345678999 / 100.0", "postgres", "numeric")[0] == Decimal("123456789.99")


def test_postgres_divides_a_sum_of_bigints_and_a_date_part_exactly():
    assert computed("(SELECT sum(id::bigint) FROM customers) / 2", "postgres")[0] == Decimal("10.5")
    assert computed("extract(year FROM date '2025-01-01') / 10", "postgres")[0] == Decimal("202.5")


def test_mysql_div_truncates_fractions_too():
    assert computed("cents DIV 100.0", "mysql") == [19, 2, -7]


def test_only_mysql_lets_an_assignment_see_the_one_before():
    sql = "UPDATE payments SET cents = cents + 1, customer_id = cents * 2"
    assert migrate(sql, "mysql").values("customer_id") == [4000, 502, -1498]
    assert migrate(sql, "postgres").values("customer_id") == [3998, 500, -1500]


def test_a_cast_to_a_short_varchar_cuts_the_text_in_postgres():
    assert computed("status::varchar(2)", "postgres", "text") == ["pa", "vo", "pa"]


def test_postgres_reads_no_fraction_as_an_integer():
    sql = "UPDATE payments SET status = '{}'; ALTER TABLE payments ALTER status TYPE int USING status::int"
    assert migrate(sql.format(" 2"), "postgres").values("status") == [2, 2, 2]
    with pytest.raises(MigrationError, match="decimal point"):
        migrate(sql.format("1.5"), "postgres")


@pytest.mark.parametrize(
    ("dialect", "types"),
    [
        ("duckdb", {"NUMERIC": "DECIMAL(18,3)", "FLOAT": "FLOAT", "STRUCT(a INT)": "STRUCT(a INTEGER)"}),
        (
            "postgres",
            {"numeric": "DECIMAL(38,9)", "numeric(5)": "DECIMAL(5,0)", "numeric[]": "DECIMAL(38,9)[]"},
        ),
        (
            "postgres",
            {"float": "DOUBLE", "float(24)": "FLOAT", "real": "FLOAT", "double precision": "DOUBLE"},
        ),
        ("postgres", {"jsonb": "JSON", "timestamp(3) with time zone": "TIMESTAMP WITH TIME ZONE"}),
        ("redshift", {"numeric": "DECIMAL(18,0)", "varchar(max)": "VARCHAR"}),
        ("mysql", {"DECIMAL": "DECIMAL(10,0)", "FLOAT": "FLOAT", "REAL": "DOUBLE", "YEAR": "SMALLINT"}),
        ("mysql", {"INT(11) UNSIGNED": "UINTEGER", "DATETIME(6)": "TIMESTAMP", "LONGTEXT": "VARCHAR"}),
        ("snowflake", {"NUMBER": "DECIMAL(38,0)", "FLOAT": "DOUBLE", "REAL": "DOUBLE", "INT": "BIGINT"}),
        (
            "databricks",
            {"DECIMAL": "DECIMAL(10,0)", "FLOAT": "FLOAT", "MAP<INT, INT>": "MAP(INTEGER, INTEGER)"},
        ),
        ("bigquery", {"NUMERIC": "DECIMAL(38,9)", "INT": "BIGINT", "DATETIME": "TIMESTAMP"}),
        ("tsql", {"DECIMAL": "DECIMAL(18,0)", "FLOAT": "DOUBLE", "BIT": "BOOLEAN", "MONEY": "DECIMAL(19,4)"}),
    ],
)
def test_types_keep_their_range_and_precision(dialect, types):
    definitions = ", ".join(f"c{index} {written}" for index, written in enumerate(types))
    result = migrate(f"CREATE TABLE raw.t ({definitions})", dialect)
    assert list(result.types("raw.t").values()) == list(types.values())


@pytest.mark.parametrize(
    ("dialect", "type_", "microseconds"),
    [
        ("postgres", "timestamp(2)", 130_000),
        ("postgres", "timestamptz(0)", 0),
        ("postgres", "timestamp", 126_456),
        ("mysql", "DATETIME", 0),
    ],
)
def test_a_coarser_timestamp_loses_its_fraction(dialect, type_, microseconds):
    source = "alter table raw.payments add seen timestamp default '2026-01-01 00:00:00.126456'"
    result = migrate(f"ALTER TABLE payments ALTER seen TYPE {type_}", dialect, source)
    assert result.values("microsecond(seen)") == [microseconds] * 3


def test_a_collation_is_applied_in_duckdb_and_otherwise_noted():
    sql = "ALTER TABLE payments ALTER status TYPE TEXT COLLATE nocase"
    assert migrate(sql).values("status = 'PAID'") == [True, False, True]
    assert "not simulated" in migrate(sql, "postgres").script.notes[0]


@pytest.mark.parametrize(
    ("dialect", "condition", "ids"),
    [
        ("postgres", r"status LIKE '%\_%'", [1]),
        ("snowflake", r"status LIKE '%^_%' ESCAPE '^'", [1]),
        ("mysql", r"status LIKE 'A\_%'", [1]),
        ("postgres", "status SIMILAR TO '%(oi|a.)_'", [2]),
        ("postgres", "status = 'PAID'", []),
        ("mysql", "status = 'PAID'", [3]),
        ("tsql", "status NOT IN ('PAID', 'A_B')", [2]),
        ("mysql", "CASE status WHEN 'Void' THEN true END", [2]),
        ("mysql", "status REGEXP '^P'", [3]),
        ("mysql", "status = BINARY 'PAID'", []),
    ],
)
def test_a_condition_on_text_finds_the_rows_that_the_dialect_finds(dialect, condition, ids):
    sql = f"UPDATE payments SET status = 'x' WHERE {condition}"
    result = migrate(sql, dialect, "update raw.payments set status = 'a_b' where id = 1")
    assert [id_ for id_, status in result.rows("id, status") if status == "x"] == ids


@pytest.mark.parametrize(
    ("dialect", "expression", "type_", "first"),
    [
        ("postgres", "round((cents - 994) / 1000.0, 2)", "numeric(9, 2)", Decimal("1.01")),
        ("mysql", "FLOOR(19.99 / 0.01)", "INT", 1999),
        ("bigquery", "CAST(CAST(2.5 AS FLOAT64) AS INT64)", "INT64", 3),
        ("postgres", "extract(second FROM timestamp '2026-01-01 00:00:01.5') * 10", "int", 15),
        ("mysql", "TIMESTAMPDIFF(MONTH, '2026-01-31', '2026-03-01')", "INT", 1),
        ("postgres", "format('%s-%s!', id, status)", "text", "1-paid!"),
        ("postgres", "substring(status FROM 'a(.)')", "text", "i"),
        ("postgres", "substring(status FROM 'x')", "text", None),
        ("mysql", """JSON_UNQUOTE(JSON_EXTRACT('{"a": "b"}', '$.a'))""", "TEXT", "b"),
        ("postgres", """'{a,"b c"}'""", "text[]", ["a", "b c"]),
    ],
)
def test_a_value_is_the_one_that_the_dialect_computes(dialect, expression, type_, first):
    assert computed(expression, dialect, type_)[0] == first


def test_mysql_rounds_to_the_places_of_a_double_and_keeps_the_numbers_in_a_boolean():
    sql = "ALTER TABLE payments MODIFY rate DOUBLE(8, 1), MODIFY customer_id BOOLEAN"
    result = migrate(sql, "mysql", "alter table raw.payments add rate double default 1.26")
    assert result.rows("rate, customer_id")[0] == (1.3, 10)


@pytest.mark.parametrize(
    ("dialect", "definition", "value"),
    [
        ("postgres", "text[] NOT NULL DEFAULT '{}'::text[]", []),
        ("postgres", "int[] DEFAULT '{1,2}'", [1, 2]),
        ("postgres", "daterange", None),
        ("snowflake", "ARRAY", None),
    ],
)
def test_arrays_and_types_that_duckdb_lacks_can_be_added(dialect, definition, value):
    assert migrate(f"ALTER TABLE payments ADD x {definition}", dialect).values("x")[0] == value


@pytest.mark.parametrize(("dialect", "kept"), [("mysql", [1, 2, 3]), ("mariadb", [1, 3])])
def test_mariadb_ignores_trailing_spaces_and_mysql_does_not(dialect, kept):
    sql = """ALTER TABLE `payments` MODIFY cents BIGINT, ADD seen DATETIME;
             DELETE FROM payments WHERE status = 'VOID ' AND id IN (SELECT id FROM (SELECT 2 AS id) AS t)"""
    assert migrate(sql, dialect).values("id") == kept
