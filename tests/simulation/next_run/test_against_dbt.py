"""The next run agrees with real dbt's second `build`. NEXT_RUN_SEED and NEXT_RUN_CASES draw other cases."""

import os
from datetime import UTC, datetime

import duckdb
import pytest

from tests.support.stored_history import draw, statuses

CASES = draw(int(os.environ.get("NEXT_RUN_SEED", "1")), int(os.environ.get("NEXT_RUN_CASES", "44")))


def assert_agreement(ours, real):
    assert {case: (ours[case], real[case]) for case in CASES if ours[case] != real[case]} == {}
    assert set(real.values()) == {"unchanged", "changed", "broken"}


@pytest.mark.slow
def test_on_duckdb(tmp_path):
    def execute(sql):
        with duckdb.connect(tmp_path / "w.duckdb") as connection:
            return connection.execute(sql).fetchall()

    target = {"type": "duckdb", "path": "w.duckdb"}
    assert_agreement(*statuses(tmp_path, CASES, target, execute, datetime.now(UTC)))
