"""Harm that equal rows in the sandbox don't rule out, and the harmless changes beside it."""

import hashlib
import json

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


@pytest.mark.parametrize(
    ("loaded", "divisor", "dialect", "is_blind"),
    [
        (True, "1", None, True),
        (True, "1", "duckdb", False),
        (True, "1.0", None, False),
        (False, "1", None, False),
    ],
)
def test_integers_are_not_divided_in_an_assumed_dialect_on_a_copy(
    tmp_path, loaded, divisor, dialect, is_blind
):
    source = SOURCE + "ALTER TABLE raw.sales ADD _fivetran_synced TIMESTAMP" * loaded
    make_project(
        tmp_path, source, {"revenue": f"select cents from {SALES}", "labels": f"select label from {SALES}"}
    )
    found = simulate(tmp_path, f"UPDATE raw.sales SET cents = cents / {divisor}", dialect=dialect)
    assert hidden(found) == ({("dialect", "revenue")} if is_blind else set())


@pytest.mark.parametrize(
    ("sql", "target", "reports"),
    [
        ("UPDATE raw.sales SET label = 'b'", "dev", [("revenue",)]),
        ("UPDATE raw.sales SET label = 'b'", "prod", []),
        ("ALTER TABLE raw.sales ADD n INT", "dev", []),
    ],
)
def test_sql_that_branches_on_the_target_is_a_caution(tmp_path, sql, target, reports):
    models = {"revenue": f"select cents from {SALES}", "plain": f"select cents from {SALES}"}
    make_project(tmp_path, SOURCE, models)
    branch = " {% if target.name == 'prod' %} where label = 'a' {% endif %}"
    file = tmp_path / "target" / "manifest.json"
    manifest = json.loads(file.read_text())
    node = manifest["nodes"]["model.shop.revenue"]
    node["raw_code"] += branch
    (tmp_path / "models" / "revenue.sql").write_text(node["raw_code"])
    node["checksum"]["checksum"] = hashlib.sha256(node["raw_code"].encode()).hexdigest()
    file.write_text(json.dumps(manifest))
    output = {"type": "duckdb", "path": str(tmp_path / "shop.duckdb")}
    (tmp_path / "profiles.yml").write_text(
        json.dumps({"shop": {"target": target, "outputs": {target: output}}})
    )
    found = simulate(tmp_path, sql)
    assert found.verdict.value == "safe"
    assert [caution.reports for caution in found.cautions] == reports


@pytest.mark.parametrize(
    ("condition", "sql", "verdict"),
    [
        ("region is null", "ALTER TABLE raw.sales ADD region TEXT", "breaks"),
        ("region is null", "ALTER TABLE raw.sales ADD region TEXT DEFAULT 'eu'", "safe"),
        ("label::int < 0", "UPDATE raw.sales SET label = 'b'", "inconclusive"),
        ("label::int < 0", "UPDATE raw.sales SET cents = 1", "safe"),
        ("label = 'a'", "ALTER TABLE raw.sales DROP label", "safe"),
    ],
)
def test_only_a_test_that_finds_rows_today_is_already_failing(tmp_path, condition, sql, verdict):
    tests = {"sound": f"select 1 as found from {SALES} where {condition}"}
    make_project(tmp_path, SOURCE, {"counted": f"select count(*) as n from {SALES}"}, tests=tests)
    assert simulate(tmp_path, sql).verdict == verdict
