"""Harm that equal rows in the sandbox don't rule out, and the harmless changes beside it."""

import pytest

from tests.support.projects import make_project, simulate

SOURCE = """
CREATE TABLE raw.sales AS SELECT 300 AS cents, 'a' AS label;
CREATE TABLE raw.rates AS SELECT 100 AS rate, 'x' AS note;
"""
SALES, RATES = "{{ source('raw', 'sales') }}", "{{ source('raw', 'rates') }}"


def hidden(measurement):
    return {(spot.kind.value, name) for spot in measurement.blind_spots for name in spot.reports}


@pytest.mark.parametrize(
    ("second", "condition", "expected"),
    [
        ("rate = rate * 2", "context:eu", {("unread-migration", "revenue")}),
        ("rate = rate * 2", "", set()),
        ("note = 'y'", "context:eu", set()),
    ],
)
def test_a_changeset_that_may_be_skipped_cannot_offset_one_on_another_table(
    tmp_path, second, condition, expected
):
    models = {
        "revenue": f"select cents / rate as n from {SALES}, {RATES}",
        "notes": f"select count(*) as n from {RATES}",
    }
    sql = (
        "--liquibase formatted sql\n--changeset a:1\nUPDATE raw.sales SET cents = cents * 2;\n"
        f"--changeset a:2 {condition}\nUPDATE raw.rates SET {second};"
    )
    make_project(tmp_path, SOURCE, models)
    assert hidden(simulate(tmp_path, sql)) == expected
