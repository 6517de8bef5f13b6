"""What was not measured is never safe, and what no report lies behind costs nothing."""

import json
import re

import pytest

from contract_court.blind_spots import BlindSpotKind, CautionKind
from contract_court.migrations.read import change_from_sql
from contract_court.simulation.sweep.trials import sweep
from tests.support.cli import ROOT
from tests.support.projects import finding, simulate, simulator_for

SUBS, PAYS = "{{ source('raw', 'subs') }}", "{{ source('raw', 'pays') }}"


def hidden(measured):
    return {(spot.kind.value, spot.subject): spot.reports for spot in measured.blind_spots}


def compiled_for(root, adapter):
    file = root / "target" / "manifest.json"
    manifest = json.loads(file.read_text())
    manifest["metadata"]["adapter_type"] = adapter
    file.write_text(json.dumps(manifest))
    return root


def test_the_manual_has_a_row_for_every_kind():
    page = (ROOT / "docs" / "blind-spots.md").read_text(encoding="utf-8")
    for part, kinds in zip(page.split("## Cautions"), (BlindSpotKind, CautionKind), strict=True):
        assert sorted(re.findall(r"^\| `([a-z-]+)` \|", part, re.MULTILINE)) == sorted(kinds)


def test_an_empty_table_in_a_join_hides_a_change_to_the_other_table(shop):
    joined = f"select sum(p.cents * s.cents) as total from {PAYS} p join {SUBS} s on s.id = sub_id"
    root = shop("DELETE FROM raw.pays;", {"joined": joined})
    measured = simulate(root, "UPDATE raw.subs SET cents = cents * 100")
    assert hidden(measured)["no-rows", "raw.pays"] == ("joined",)
    assert simulate(root, "UPDATE raw.subs SET note = 'z'").verdict == "safe"
    assert simulate(root, "ALTER TABLE raw.subs ALTER cents TYPE BIGINT").verdict == "safe"


@pytest.mark.parametrize("selected", ["id, note", "max(note) as last", "max(note)"])
def test_changed_values_in_a_report_with_no_rows_are_unmeasured(shop, selected):
    root = shop(models={"late": f"select {selected} from {SUBS} where id > 1000"})
    measured = simulate(root, "UPDATE raw.subs SET note = 'z'")
    assert (measured.verdict, hidden(measured)) == ("inconclusive", {("no-rows", "late"): ("late",)})


def test_an_empty_staging_model_hides_only_the_readers_of_the_changed_column(shop):
    models = {
        "stg_late": f"select id, upper(note) as note from {SUBS} where id > 1000",
        "noted": "select count(note) as n from {{ ref('stg_late') }}",
        "counted": "select count(id) as n from {{ ref('stg_late') }}",
    }
    measured = simulate(shop(models=models), "UPDATE raw.subs SET note = 'z'")
    assert hidden(measured) == {("no-rows", "stg_late"): ("noted",)}


@pytest.mark.parametrize(
    ("sql", "reports"),
    [
        ("UPDATE raw.subs SET cents = cents / 100", ("revenue",)),
        ("ALTER TABLE raw.subs DROP cents; ALTER TABLE raw.subs ADD cents INT DEFAULT 0", ("revenue",)),
        ("DELETE FROM raw.subs WHERE id = 1", ("plans", "revenue")),
        ("UPDATE raw.subs SET note = 'z'", None),
        ("ALTER TABLE raw.subs ADD z INT; UPDATE raw.subs SET z = cents", None),
        ("ALTER TABLE raw.subs ALTER cents TYPE BIGINT", None),
    ],
)
def test_a_write_to_an_empty_table_hides_the_reports_that_read_it(shop, sql, reports):
    measured = simulate(shop("DELETE FROM raw.subs;"), sql)
    assert hidden(measured).get(("no-rows", "raw.subs")) == reports
    assert measured.verdict == ("inconclusive" if reports else "safe")


@pytest.mark.parametrize(
    ("setting", "kind"), [({"data": "fixture"}, "fixture"), ({"sample": 0.99}, "sample")]
)
def test_rows_that_are_not_productions_show_harm_but_not_its_absence(shop, setting, kind):
    root = shop()
    missed = "UPDATE raw.subs SET cents = cents * 100 WHERE id > 1000"
    assert simulate(root, missed).verdict == "safe"
    assert hidden(simulate(root, missed, **setting)) == {(kind, "raw.subs"): ("revenue",)}
    seen = simulate(root, "UPDATE raw.subs SET cents = cents * 100", **setting)
    assert (seen.verdict, seen.blind_spots) == ("silent", ())
    assert simulate(root, "UPDATE raw.subs SET note = 'z'", **setting).verdict == "safe"


def test_a_retype_across_families_hides_translated_models_that_compute_with_it(shop):
    models = {
        "stg_notes": f"select id, cents from {SUBS}",
        "shown": "select cents from {{ ref('stg_notes') }}",
        "ids": "select id from {{ ref('stg_notes') }}",
    }
    root, retype = shop(models=models), "ALTER TABLE raw.subs ALTER cents TYPE DOUBLE PRECISION"
    source = str(root / "shop.duckdb")
    assert simulate(root, retype).verdict == "safe"
    measured = simulate(compiled_for(root, "redshift"), retype, source=source)
    assert hidden(measured) == {("retype", "raw.subs.cents"): ("plans", "revenue")}


def test_a_dialect_that_is_not_declared_hides_what_reads_the_change(shop):
    root = compiled_for(shop(), "sqlite")
    settings = {"source": str(root / "shop.duckdb"), "dialect": "duckdb"}
    measured = simulate(root, "ALTER TABLE raw.pays ALTER cents TYPE BIGINT", **settings)
    assert hidden(measured) == {("dialect", "sqlite"): ("paid",)}
    assert simulate(root, "ALTER TABLE raw.pays ADD z INT", **settings).verdict == "safe"


def test_a_blind_spot_with_no_report_behind_it_costs_nothing(shop):
    root = shop(models={"stg_failing": f"select note::int as n from {SUBS}"})
    (root / "court.yml").write_text("reports: {exclude: [stg_failing]}")
    measured = simulate(root, "UPDATE raw.subs SET note = '1'")
    assert finding(measured, "stg_failing").broken_pass.blind_spots[0].kind == "failing-baseline"
    assert (measured.verdict, measured.blind_spots) == ("safe", ())


def test_a_result_names_its_tables_and_its_dialect(shop):
    measured = simulate(shop(), "UPDATE raw.subs SET note = 'z'", dialect="postgres")
    assert (measured.measured_tables, measured.dialect) == (("raw.subs",), "postgres")


def test_a_sweep_names_its_blind_spots(shop):
    found = sweep(simulator_for(shop("DELETE FROM raw.pays;")), ["pays"])
    assert hidden(found)["no-rows", "raw.pays"] == ("paid",)


def test_calls_in_one_block_share_a_sandbox_until_one_needs_another_table(shop, monkeypatch):
    simulator, opened = simulator_for(shop()), []
    open_sandbox = simulator.open_sandbox
    monkeypatch.setattr(simulator, "open_sandbox", lambda: opened.append(1) or open_sandbox())
    expand = change_from_sql("expand", "ALTER TABLE raw.subs ADD z INT; UPDATE raw.subs SET z = cents")
    with simulator.reusing_sandbox():
        assert simulator.measure(change_from_sql("c", "UPDATE raw.subs SET cents = 0")).verdict == "silent"
        assert simulator.measure(expand).verdict == "safe"
        assert simulator.probe("raw.subs", lambda t: f"SELECT sum(z) FROM {t}", [expand]) == [(4999,)]
        assert len(opened) == 1
        assert simulator.measure(change_from_sql("c", "UPDATE raw.pays SET cents = 0")).verdict == "silent"
        assert len(opened) == 2


def test_a_hidden_column_that_only_a_test_reads_hides_the_reports_that_dbt_would_skip(shop):
    root = shop(tests={"short_notes": f"select id from {SUBS} where length(note) > 9"})
    missed = "UPDATE raw.subs SET note = repeat('z', 10) WHERE id > 1000"
    assert hidden(simulate(root, missed, data="fixture")) == {("fixture", "raw.subs"): ("plans", "revenue")}
    assert simulate(root, missed).verdict == "safe"
