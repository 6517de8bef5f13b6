import pytest

from tests.support.projects import make_project

SOURCE = """
CREATE TABLE raw.subs AS FROM (VALUES (1, 'a', 1999, 'x'), (2, 'a', 500, 'y'), (3, 'b', 2500, NULL))
    v(id, plan, cents, note);
CREATE TABLE raw.pays AS FROM (VALUES (1, 1, 700), (2, 3, 900)) v(id, sub_id, cents);
"""
MODELS = {
    "stg_subs": "select id, plan, cents / 100.0 as dollars from {{ source('raw', 'subs') }}",
    "stg_pays": "select sub_id, cents from {{ source('raw', 'pays') }}",
    "revenue": "select plan, sum(dollars) as total from {{ ref('stg_subs') }} group by 1",
    "plans": "select plan, count(*) as n from {{ ref('stg_subs') }} group by 1",
    "paid": "select sum(cents) as total from {{ ref('stg_pays') }}",
}


@pytest.fixture
def shop(tmp_path):
    """Makes a project of two tables and five models, with any further source SQL and models."""

    def make(source="", models=None, **options):
        return make_project(tmp_path / "shop", SOURCE + source, MODELS | (models or {}), **options)

    make.models = MODELS
    return make


@pytest.fixture
def to_dollars():
    return """
        ALTER TABLE raw.subs RENAME cents TO amount;
        ALTER TABLE raw.subs ALTER amount TYPE DOUBLE USING amount / 100"""
