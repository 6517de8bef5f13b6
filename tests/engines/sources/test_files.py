import duckdb
import pytest

from contract_court.engines.protocol import ExternalTable
from contract_court.engines.sources.files import select_external
from contract_court.errors import CourtError


@pytest.fixture
def connection():
    with duckdb.connect() as connection:
        yield connection


@pytest.fixture
def base(tmp_path, connection):
    folder = tmp_path / "it's [a] project"
    folder.mkdir()
    (folder / "a.csv").write_text("id,name\n1,x\n")
    (folder / "b.csv").write_text("id,name\n2,y\n")
    (folder / "a.json").write_text('[{"id": 1, "name": "x"}]')
    connection.sql("SELECT 1 AS id, 'x' AS name").write_parquet(str(folder / "a.parquet"))
    return folder


@pytest.mark.parametrize(
    ("expression", "rows"),
    [
        ("'a.csv'", [(1, "x")]),
        ("'a.parquet'", [(1, "x")]),
        ("'a.json'", [(1, "x")]),
        ("'./*.csv'", [(1, "x"), (2, "y")]),
        ("READ_PARQUET('a.parquet')", [(1, "x")]),
        ("read_json_auto('a.json')", [(1, "x")]),
        ("read_csv(['b.csv', 'a.csv'], union_by_name=True)", [(2, "y"), (1, "x")]),
        ("read_csv('a.csv', types={'id': 'DECIMAL(4,1)'}, sample_size = -1) -- why", [(1.0, "x")]),
        ("read_csv('a.csv', header := false, delim=',', quote='''')", [("id", "name"), ("1", "x")]),
    ],
)
def test_a_source_is_read_as_duckdb_reads_it_from_the_project(connection, base, expression, rows):
    assert connection.sql(select_external(ExternalTable(expression, base), connection)).fetchall() == rows


@pytest.mark.parametrize(
    "expression",
    [
        "(select 1)",
        "read_text('a.csv')",
        "'a.csv'; drop table t",
        "'a.csv' union all select 1, 2",
        "read_csv('a' || '.csv')",
        "read_csv('a.csv', delim=(select ','))",
        "read_csv('a.csv', delim=chr(44))",
        "read_csv('a.csv'), read_csv('b.csv')",
        "'other.duckdb'",
        "'a.csv",
        "",
    ],
)
def test_anything_but_literal_files_is_refused(connection, base, expression):
    with pytest.raises(CourtError, match="is not plain files"):
        select_external(ExternalTable(expression, base), connection)


def test_a_url_is_refused_without_its_secrets(connection, base):
    table = ExternalTable("read_csv(['a.csv', 'https://me:hush@127.0.0.1/a.csv?sig=hush'])", base)
    with pytest.raises(CourtError, match="not on this machine") as raised:
        select_external(table, connection)
    assert "hush" not in str(raised.value)


def test_a_missing_file_is_named(connection, base):
    with pytest.raises(CourtError, match=r"gone\.parquet: This source can't be read"):
        select_external(ExternalTable("'gone.parquet'", base), connection)


def test_a_csv_source_in_another_encoding_is_still_read(connection, base):
    (base / "a.csv").write_bytes("id,name\n1,größe €\n".encode("cp1252"))
    query = select_external(ExternalTable("'a.csv'", base), connection)
    assert connection.sql(query).fetchall() == [(1, "größe €")]


def test_a_seed_gets_the_types_that_dbt_gives_it(connection, base):
    (base / "s.csv").write_text("n,zip,kept,x,note,blank\n1,00501,00501,1.5,null,\n2,7,7,2,a,\n")
    table = ExternalTable("'s.csv'", base, {"KEPT": "varchar(5)"})
    seed = connection.sql(select_external(table, connection, seed=True))
    assert list(map(str, seed.types)) == ["INTEGER", "INTEGER", "VARCHAR", "DOUBLE", "VARCHAR", "INTEGER"]
    assert seed.fetchall() == [(1, 501, "00501", 1.5, None, None), (2, 7, "7", 2.0, "a", None)]


@pytest.mark.parametrize(
    ("declared", "cause"), [("integer", "'x' in column name is not"), ("wibble", "unknown type")]
)
def test_a_declared_type_that_does_not_fit_is_named(connection, base, declared, cause):
    with pytest.raises(CourtError, match=cause):
        select_external(ExternalTable("'a.csv'", base, {"name": declared}), connection, seed=True)
