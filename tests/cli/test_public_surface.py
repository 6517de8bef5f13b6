"""What users' scripts depend on. Adding to these is fine; renaming or removing breaks someone."""

import json
from pathlib import Path

import pytest

from tests.support import surface
from tests.support.cli import run


def released(part):
    text = (Path(__file__).parent / "fixtures/surface.txt").read_text(encoding="utf-8")
    lines = text.partition(f"## {part}\n")[2].partition("## ")[0].splitlines()
    assert lines
    return set(lines)


def answer(*arguments):
    return json.loads(run(*arguments, "--format", "json", "--today", "2026-03-02").stdout)


def holds(found, expected):
    return {key: found[key] for key in expected} == expected


@pytest.mark.parametrize("part", ["command_line", "python", "json_keys"])
def test_all_that_the_last_release_offered_is_still_there(shop, part):
    assert sorted(released(part) - set(getattr(surface, part)())) == []


def test_dagster_keeps_its_exports_keys_names_and_config(shop):
    assert sorted(released("dagster") - set(surface.dagster(shop))) == []


def test_simulate_keeps_its_json_keys(shop):
    found = answer("simulate", "migrations/1_dollars.sql")
    revenue = found["models"]["revenue"]
    assert found["verdict"] == "silent"
    assert set(found["models"]) == {"stg_orders", "revenue", "buyers"}
    assert holds(
        revenue, {"broken_pass": "broken", "patched_pass": "changed", "rows_before": 1, "rows_after": 1}
    )
    assert holds(revenue["columns"]["revenue"], {"before": 734, "after": pytest.approx(7.34), "ratio": 0.01})


def test_negotiate_and_check_keep_their_json_keys(shop):
    found = answer("negotiate", "migrations/1_dollars.sql")
    days = {"notice_days": 2, "overlap_days": 3}
    assert found["outcome"] == "signed"
    assert holds(found["needs"]["revenue"], days)
    assert holds(found["terms"], {**days, "starts_on": "2026-03-04", "ends_on": "2026-03-07"})
    for path in (found["contract"], found["plan"]["expand"], found["plan"]["retire"]):
        assert (shop / path).is_file()

    found = answer("check", "migrations/1_dollars.sql")
    assert found["allowed"] is False
    assert "2026-03-07" in {each["rule"]: each["message"] for each in found["violations"]}["too-early"]


def test_sweep_keeps_its_json_keys(shop):
    trials = {(trial["column"], trial["kind"]): trial for trial in answer("sweep")["trials"]}
    expected = {"table": "raw.orders", "verdict": "breaks", "broken": ["revenue"], "changed": []}
    assert holds(trials["amount_cents", "drop"], expected)
    assert holds(trials["amount_cents", "rescale"], {"verdict": "silent", "changed": ["revenue"]})
