"""Seeded properties, with DuckDB as the judge."""

import duckdb
import pytest

from contract_court.lineage.patch import follow_renames
from contract_court.lineage.reads import reads
from tests.support.generated_models import NAMES, Generator
from tests.support.lineage import connect, renamed_database, run, schemas_of

SEEDS = range(6)


def valid_models(generator, connection, count):
    while count:
        sql = generator.model()
        try:
            baseline = run(connection, sql)
        except (duckdb.ProgrammingError, duckdb.NotSupportedError, duckdb.DataError):
            continue
        count -= 1
        yield sql, baseline


def check_patch(sql, oracle, schemas, renames, renamed):
    patch = follow_renames(sql, "duckdb", schemas, renames)
    if patch is not None:
        patched = run(renamed, patch.sql)
        assert patched.rows == oracle.rows, (sql, renames, patch)
        expected = [patch.renames.get(name, name).lower() for name in oracle.names]
        assert [name.lower() for name in patched.names] == expected, (sql, renames, patch)
    return patch


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_the_patch_gives_the_same_values_as_the_alias_view(seed):
    generator = Generator(seed)
    script, renames = generator.tables_sql(), generator.renames()
    aliased = renamed_database(renames, script, behind_alias_views=True)
    schemas, renamed = schemas_of(aliased), renamed_database(renames, script)

    patches = [
        (sql, check_patch(sql, oracle, schemas, renames, renamed))
        for sql, oracle in valid_models(generator, aliased, 50)
    ]

    # DuckDB lets a CTE that nobody reads be invalid, and such a model is refused.
    assert sum(patch is None for _, patch in patches) <= 6
    edited = [(sql, patch.sql) for sql, patch in patches if patch and patch.sql != sql]
    assert any(before.count("(select ") == after.count("(select ") for before, after in edited)


def harmless_changes(found, schemas):
    """All that `reads` says cannot matter, in one script."""
    for table, columns in schemas.items():
        names = [column.name for column in columns]
        unread = [name for name in names if name not in found.columns[table]]
        yield from (f"alter table {table} alter {name} type date[] using null" for name in unread)
        if table not in found.shape_sensitive:
            unnamed = [name for name in NAMES if name not in names and name not in found.names]
            yield from (f"alter table {table} add {name} integer default 9" for name in [*unnamed, "added"])
        yield from (f"alter table {table} drop {name}" for name in unread[1:])


def check_reads(sql, baseline, schemas, connection):
    found = reads(sql, "duckdb", schemas)
    connection.begin()
    try:
        for statement in harmless_changes(found, schemas):
            connection.execute(statement)
        assert run(connection, sql) == baseline, (sql, found)
    finally:
        connection.rollback()
    return sum(len(schemas[table]) - len(read) for table, read in found.columns.items() if read)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_changing_what_a_model_does_not_read_changes_nothing(seed):
    generator = Generator(1000 + seed)
    connection = connect(generator.tables_sql())
    schemas = schemas_of(connection)

    spared = [
        check_reads(sql, baseline, schemas, connection)
        for sql, baseline in valid_models(generator, connection, 40)
    ]

    assert sum(spared) >= 10
