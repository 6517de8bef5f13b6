"""A source view whose query the user may not see."""

import pytest

from contract_court.engines.duck.sandbox import DuckSandbox
from contract_court.engines.sources.schema_objects import UNKNOWN_QUERY
from tests.support.projects import make_project, simulate, statuses

SOURCE = """
    CREATE TABLE raw.t AS SELECT 5 AS cents; CREATE TABLE raw.other AS SELECT 1 AS id;
    CREATE VIEW raw.v AS SELECT cents FROM raw.t
"""
MODELS = {
    "total": "select sum(cents) as cents from {{ source('raw', 'v') }}",
    "ids": "select id from {{ source('raw', 'other') }}",
}


@pytest.mark.parametrize("sql", ["UPDATE raw.t SET cents = 6", "ALTER TABLE raw.t RENAME COLUMN cents TO c"])
def test_its_readers_are_unmeasured_and_no_others(tmp_path, monkeypatch, sql):
    catalog = DuckSandbox.catalog
    monkeypatch.setattr(
        DuckSandbox, "catalog", lambda self: {r: text and UNKNOWN_QUERY for r, text in catalog(self).items()}
    )
    found = statuses(simulate(make_project(tmp_path, SOURCE, MODELS), sql))
    assert (found["total"][0], found["ids"][0]) == ("unmeasured", "unchanged")
