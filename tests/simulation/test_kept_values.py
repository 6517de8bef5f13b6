import pytest

from contract_court.simulation import kept_values
from tests.support.projects import make_project, simulate

COLUMNS = ", ".join(f"nullif((i + {n}) % 5, 4) AS c{n}" for n in range(10))
WIDE = f"CREATE TABLE raw.t AS SELECT i AS id, {COLUMNS} FROM range(20) r(i)"
DELETE = "DELETE FROM raw.t WHERE id > 16"


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        (f"{DELETE}; ALTER TABLE raw.t RENAME c2 TO z", [("renamed", "c2"), ("rows_removed", None)]),
        # Each column's values were all there before, but c1 and c9 now hold one of them more often.
        (
            f"{DELETE}; UPDATE raw.t SET c1 = 0, c9 = NULL WHERE id < 4",
            [("rewritten", "c1"), ("rewritten", "c9"), ("rows_removed", None)],
        ),
        (
            "INSERT INTO raw.t (id) VALUES (20); UPDATE raw.t SET c5 = 7 WHERE id = 0",
            [("rewritten", "c5"), ("rows_added", None)],
        ),
    ],
)
def test_only_the_rewritten_columns_of_a_wide_table_are_named(tmp_path, monkeypatch, sql, expected):
    monkeypatch.setattr(kept_values, "_GROUP_SIZES", (4, 2, 1))
    root = make_project(tmp_path, WIDE, {"ids": "select id from {{ source('raw', 't') }}"})
    assert [(effect.kind, effect.column) for effect in simulate(root, sql).effects] == expected
