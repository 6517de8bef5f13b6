"""The next run agrees with real dbt's second `build`. NEXT_RUN_SEED and NEXT_RUN_CASES draw other cases."""

import os
from collections import Counter
from datetime import UTC, datetime
from urllib.parse import urlsplit

import duckdb
import pytest

from tests.support.postgres import new_database
from tests.support.stored_history import draw, statuses

CASES = draw(int(os.environ.get("NEXT_RUN_SEED", "1")), int(os.environ.get("NEXT_RUN_CASES", "48")))


def assert_agreement(ours, real):
    print(Counter(real.values()))
    wrong = [case for case in CASES if ours[case].status != real[case]]
    assert not wrong, "\n".join(f"{c}: {real[c]}, not {ours[c].status} {ours[c].reason}" for c in wrong)
    assert set(real.values()) == {"unchanged", "changed", "broken"}


@pytest.mark.slow
def test_on_duckdb(tmp_path):
    def execute(sql):
        with duckdb.connect(tmp_path / "w.duckdb") as connection:
            return connection.execute(sql).fetchall()

    target = {"type": "duckdb", "path": "w.duckdb"}
    assert_agreement(*statuses(tmp_path, CASES, target, execute, datetime.now(UTC)))


@pytest.mark.postgres
def test_on_postgres(tmp_path):
    with new_database() as database:
        url = urlsplit(database.url)
        target = {"type": "postgres", "host": url.hostname, "port": url.port, "dbname": database.name}
        target |= {"user": url.username, "password": url.password}
        assert_agreement(*statuses(tmp_path, CASES, target, database.run, datetime.now(UTC)))
