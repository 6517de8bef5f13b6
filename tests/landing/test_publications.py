import pytest

from tests.support.application import blind_spots, landed_project, measure


@pytest.mark.parametrize(
    ("sql", "is_blind"),
    [
        ("ALTER PUBLICATION cdc DROP TABLE orders", True),
        ("ALTER PUBLICATION cdc SET TABLE customers", True),
        ("ALTER PUBLICATION cdc SET TABLE orders WHERE (cents > 0)", True),
        ("DROP PUBLICATION cdc", True),
        ("ALTER PUBLICATION cdc DROP TABLE customers", False),
        ("ALTER PUBLICATION cdc ADD TABLE orders", False),
        ("DROP PUBLICATION IF EXISTS cdc; CREATE PUBLICATION cdc FOR ALL TABLES", False),
        ("ALTER PUBLICATION supabase_realtime DROP TABLE orders", False),
    ],
)
def test_a_table_that_leaves_a_publication_may_stop_landing(tmp_path, sql, is_blind):
    found = measure(landed_project(tmp_path, engine="duckdb"), sql)
    assert blind_spots(found) == [("loader", "cdc")] * is_blind
