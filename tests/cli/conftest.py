import pytest

from tests.support.projects import make_project, write_migration

SOURCE = """
create table raw.orders as
select * from (values (1, 70100, 'Zoë'), (2, 3300, 'secret')) t(id, amount_cents, buyer)
"""
MODELS = {
    "stg_orders": "select id, amount_cents / 100.0 as amount from {{ source('raw', 'orders') }}",
    "revenue": "select sum(amount) as revenue from {{ ref('stg_orders') }}",
    "buyers": "select buyer from {{ source('raw', 'orders') }}",
}
MIGRATIONS = {
    "1_dollars": "alter table raw.orders rename column amount_cents to amount;"
    "alter table raw.orders alter column amount type double using amount / 100.0",
    "2_add": "alter table raw.orders add column note text",
}


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """A three-model project with a silent and a safe migration, as the working directory."""
    root = make_project(tmp_path / "shop", SOURCE, MODELS)
    for name, sql in MIGRATIONS.items():
        write_migration(root, sql, name)
    monkeypatch.chdir(root)
    return root
