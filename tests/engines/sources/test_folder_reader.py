from datetime import UTC, datetime

import duckdb
import pytest

from contract_court.engines.protocol import SandboxConfig
from contract_court.engines.sources.folder_reader import FolderReader
from contract_court.errors import CourtError
from contract_court.sql.relations import Column, Relation

SESSION = SandboxConfig(datetime(2026, 1, 1, tzinfo=UTC), database="db")
T = Relation("db", "raw", "t")


@pytest.fixture
def connection():
    with duckdb.connect() as connection:
        yield connection


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "env=prod" / "it's here"
    (folder / "raw").mkdir(parents=True)
    return folder


@pytest.fixture
def write_delta(folder):
    deltalake, arrow = pytest.importorskip("deltalake"), pytest.importorskip("pyarrow")

    def write(mode="append", **columns):
        deltalake.write_deltalake(folder / "raw/t", arrow.table(columns), mode=mode)
        return deltalake.DeltaTable(folder / "raw/t")

    return write


def rows(reader, relation=T):
    return reader.connection.execute(reader.select(relation)).fetchall()


def test_files_are_tables_under_their_folders_name(connection, folder):
    connection.sql("SELECT 1.50::DECIMAL(6,2) AS a").write_parquet(str(folder / "raw/t.parquet"))
    (folder / "raw/U[1].CSV").write_text("b\n2\n")
    (folder / "top.csv").write_text("c\n3\n")
    (folder / "raw/notes.txt").write_text("not a table")
    reader = FolderReader(connection, SESSION, folder)
    assert set(map(str, reader.catalog())) == {"raw.t", "raw.U[1]", "main.top"}
    assert reader.columns(T) == (Column("a", "DECIMAL(6,2)"),)
    assert rows(reader, Relation("db", "raw", "u[1]")) == [(2,)]


def test_a_parquet_folder_is_one_table_with_its_partitions_and_without_leftovers(connection, folder):
    for part, value in (("year=2025", 1), ("year=2026", 2), ("_temporary", 3)):
        (folder / "raw/t" / part).mkdir(parents=True)
        connection.sql(f"SELECT {value} AS a").write_parquet(str(folder / "raw/t" / part / "0.parquet"))
    reader = FolderReader(connection, SESSION, folder)
    assert [column.name for column in reader.columns(T)] == ["a", "year"]
    assert rows(reader) == [(1, 2025), (2, 2026)]


def test_a_delta_table_gives_its_live_rows_at_any_version(connection, folder, write_delta):
    write_delta(a=[1, 2])
    write_delta(a=[3]).delete("a = 1")
    assert sorted(rows(FolderReader(connection, SESSION, folder))) == [(2,), (3,)]
    assert rows(FolderReader(connection, SESSION, folder, version=0)) == [(1,), (2,)]
    with pytest.raises(CourtError, match=r"no version 9\. Its latest is 2"):
        rows(FolderReader(connection, SESSION, folder, version=9))


def test_a_delta_table_keeps_one_row_order_and_leaves_nothing_behind(connection, folder, write_delta):
    for start in range(6):
        write_delta(a=[start, start + 10])
    reader = FolderReader(connection, SESSION, folder)
    assert reader.columns(T) == (Column("a", "BIGINT"),)
    assert len({tuple(rows(reader)) for _ in range(4)}) == 1
    reader.close()
    reader.close()
    assert connection.sql("SHOW ALL TABLES").fetchall() == []


@pytest.mark.parametrize(
    ("files", "version", "cause"),
    [
        ([], None, "holds no tables"),
        (["t.csv", "T.parquet"], None, "Keep one of them"),
        (["t.parquet"], None, r"t\.parquet: raw\.t can't be read"),
        (["t.csv"], 1, "Only Delta tables have versions"),
    ],
)
def test_a_folder_that_cannot_be_read_is_refused(connection, folder, files, version, cause):
    for name in files:
        (folder / "raw" / name).write_text("a\n1\n")
    with pytest.raises(CourtError, match=cause):
        FolderReader(connection, SESSION, folder, version).columns(T)
