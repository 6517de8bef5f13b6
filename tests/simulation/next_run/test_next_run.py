import json
import re
import shutil

import pytest

from contract_court.simulation.results import LostRows, StoredHistory
from contract_court.simulation.sweep.trials import sweep
from tests.support.projects import (
    compile_models,
    finding,
    make_project,
    run_sql,
    simulate,
    simulator_for,
    write_migration,
)

SOURCE = """
CREATE TABLE raw.sales AS SELECT i::INT AS id, (100 + i * 37)::INT AS amount, 'n' AS note,
    TIMESTAMP '2026-01-01' + to_hours(i) AS updated_at FROM range(5) r(i);
"""
STORED = "CREATE TABLE main.stg_sales AS SELECT id, amount FROM raw.sales;"
STORED_WHOLE = "CREATE TABLE main.stg_sales AS FROM raw.sales;"
SALES = "{{ source('raw', 'sales') }}"
NEW_IDS = "{% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}"
INCREMENTAL = {"materialized": "incremental"}
SNAPSHOT = {
    "materialized": "snapshot",
    "strategy": "timestamp",
    "updated_at": "updated_at",
    "unique_key": "id",
}
TOTAL = "select sum(amount) / 1 as revenue from {{ ref('stg_sales') }}"
MENDED = TOTAL.replace("/ 1", "/ 100")
RESCALE = "UPDATE raw.sales SET amount = amount * 100"


@pytest.fixture
def sales(tmp_path):
    """A project whose `stg_sales` is stored, and the settings for a pull request that leaves `edited`."""

    def make(sql=f"select id, amount from {SALES} {NEW_IDS}", config=INCREMENTAL, source=STORED, **options):
        root, edited, first_run = (
            tmp_path / "shop",
            options.pop("edited", None),
            options.pop("first_run", False),
        )
        compiled = re.sub(r"\{% if.*endif %\}" if first_run else r"\{%.*?%\}", "", sql)
        compiled = compiled.replace(SALES, '"shop"."raw"."sales"').replace(
            "{{ this }}", '"shop"."main"."stg_sales"'
        )
        kind = "snapshot" if config["materialized"] == "snapshot" else "model"
        nodes = {"stg_sales": {"config": config, "compiled_code": compiled, "resource_type": kind}}
        make_project(root, SOURCE + source, {"stg_sales": sql, "revenue": TOTAL}, nodes=nodes, **options)
        if edited is None:
            return root, {}
        state = shutil.copytree(root / "target", tmp_path / "deployed")
        compile_models(root, {"stg_sales": sql, "revenue": edited}, nodes=nodes)
        return root, {"state": state}

    return make


def revenue(measured):
    found = finding(measured, "revenue")
    return found.broken_pass.status.value, found.on_next_run.status.value


@pytest.mark.parametrize("first_run", [False, True])
def test_history_in_the_old_unit_is_silent_though_a_rebuild_is_right(sales, first_run):
    root, settings = sales(edited=MENDED, first_run=first_run)
    before = (root / "shop.duckdb").read_bytes()
    measured = simulate(root, RESCALE, **settings)
    assert (measured.verdict, revenue(measured)) == ("silent", ("unchanged", "changed"))
    assert finding(measured, "revenue").shown.diff.columns[0].ratio == 0.01
    assert measured.history == (StoredHistory("stg_sales", False, 5, False, 5, ("amount",), True),)
    assert (root / "shop.duckdb").read_bytes() == before


def test_a_table_that_is_not_stored_is_built_from_todays_source(sales):
    root, settings = sales(edited=MENDED, source="")
    measured = simulate(root, RESCALE, **settings)
    assert (revenue(measured), measured.history[0].built_from_source) == (("unchanged", "changed"), True)


def test_a_full_refresh_is_proven_and_names_the_rows_that_it_loses(sales):
    keyed = INCREMENTAL | {"unique_key": "id"}
    root, settings = sales(
        config=keyed, edited=MENDED, source=f"{STORED} DELETE FROM raw.sales WHERE id = 2;"
    )
    refresh = simulate(root, RESCALE, **settings).full_refresh
    assert (refresh.models, refresh.lost) == (("stg_sales",), (LostRows("stg_sales", 1, ("id",), (("2",),)),))


def test_no_refresh_is_offered_for_a_model_that_forbids_one(sales):
    root, settings = sales(config=INCREMENTAL | {"full_refresh": False}, edited=MENDED)
    assert simulate(root, RESCALE, **settings).full_refresh is None


@pytest.mark.parametrize(
    ("migration", "edited"),
    [
        (RESCALE, MENDED),
        (
            "ALTER TABLE raw.sales ALTER amount TYPE DECIMAL(12, 2) USING amount / 100",
            TOTAL.replace("/ 1", "* 100"),
        ),
    ],
)
def test_a_snapshot_gets_a_conversion_that_works_and_never_a_refresh(sales, migration, edited):
    stored = """CREATE TABLE main.stg_sales AS SELECT *, md5(id::TEXT) dbt_scd_id, updated_at dbt_updated_at,
        updated_at dbt_valid_from, NULL::TIMESTAMP dbt_valid_to FROM raw.sales;"""
    root, settings = sales(f"select * from {SALES}", SNAPSHOT, stored, edited=edited)
    measured = simulate(root, migration, **settings)
    assert (revenue(measured), measured.full_refresh) == (("unchanged", "changed"), None)
    run_sql(root, measured.conversion.sql)
    assert run_sql(root, edited.replace("{{ ref('stg_sales') }}", "stg_sales")) == [(870,)]


def test_dropping_a_column_that_a_snapshot_checks_breaks_and_is_not_silent(tmp_path):
    config = {"materialized": "snapshot", "strategy": "check", "check_cols": ["note"], "unique_key": "id"}
    nodes = {"versions": {"resource_type": "snapshot", "config": config}}
    root = make_project(tmp_path, SOURCE, {"versions": f"select * from {SALES}"}, nodes=nodes)
    measured = simulate(root, "ALTER TABLE raw.sales DROP note")
    assert (finding(measured, "versions").broken_pass.status, measured.verdict) == ("changed", "breaks")


def test_a_change_that_loses_digits_gets_no_conversion(sales):
    root, settings = sales(edited=TOTAL.replace("/ 1", "* 100"))
    assert simulate(root, "UPDATE raw.sales SET amount = amount / 100", **settings).conversion is None


def test_the_remedy_edits_the_incremental_filter_too(sales):
    newer = "{% if is_incremental() %} where updated_at > timestamp '2026-01-01 02:00' {% endif %}"
    root, _ = sales(f"select id, amount from {SALES} {newer}")
    measured = simulate(root, "ALTER TABLE raw.sales RENAME updated_at TO modified_at")
    assert (measured.verdict, revenue(measured)) == ("breaks", ("unchanged", "broken"))
    assert measured.remedy.proven
    assert "where modified_at >" in measured.remedy.diff


def test_a_backfill_that_appends_rows_again_is_counted(sales):
    newer = "{% if is_incremental() %} where updated_at > timestamp '2026-02-01' {% endif %}"
    root, _ = sales(f"select id, amount from {SALES} {newer}")
    measured = simulate(root, "UPDATE raw.sales SET updated_at = TIMESTAMP '2026-06-01'")
    assert (revenue(measured), measured.history[0].extra_rows) == (("unchanged", "changed"), 5)


@pytest.mark.parametrize(("partitions", "status"), [({"partition_by": ["id"]}, "changed"), ({}, "unchanged")])
def test_insert_overwrite_replaces_the_partitions_that_it_selects(sales, partitions, status):
    config = INCREMENTAL | {"incremental_strategy": "insert_overwrite"} | partitions
    latest = "{% if is_incremental() %} where id > 2 {% endif %}"
    root, settings = sales(f"select id, amount from {SALES} {latest}", config, edited=MENDED)
    assert revenue(simulate(root, RESCALE, **settings)) == ("unchanged", status)


def test_a_custom_strategy_is_a_blind_spot_only_where_the_change_reaches_it(sales):
    root, settings = sales(config=INCREMENTAL | {"incremental_strategy": "ours"}, edited=MENDED)
    (spot,) = simulate(root, RESCALE, **settings).blind_spots
    assert (spot.kind, spot.subject, spot.reports) == ("stored-history", "stg_sales", ("revenue",))
    assert simulate(root, "ALTER TABLE raw.sales ADD colour TEXT").verdict == "safe"


def test_a_test_that_newly_fails_skips_the_reports_below_it(sales):
    tests = {
        "has_note": f"select * from {SALES} where note is null",
        "fails_anyway": f"select * from {SALES} where updated_at is not null",
    }
    root, _ = sales(f"select id, amount from {SALES}", {"materialized": "view"}, "", tests=tests)
    measured = simulate(root, "UPDATE raw.sales SET note = NULL")
    assert (measured.verdict, revenue(measured)) == ("breaks", ("unchanged", "broken"))
    assert (
        finding(measured, "revenue").on_next_run.skipped_by
        == measured.tests["next_run"].failed
        == ("has_note",)
    )
    assert simulate(root, "UPDATE raw.sales SET updated_at = now()").verdict == "safe"


def test_the_sweep_takes_the_next_run(sales):
    root, _ = sales(f"select * from {SALES} {NEW_IDS}", source=STORED_WHOLE)
    trials = {(trial.column, trial.kind): trial for trial in sweep(simulator_for(root)).trials}
    assert trials["note", "drop"].broken == ("revenue",)


GENERIC = {
    "raw_code": "{{ test_not_null(**_dbt_generic_test_kwargs) }}",
    "test_metadata": {"name": "not_null", "kwargs": {"column_name": "note"}},
    "depends_on": {"nodes": ["source.shop.raw.sales"], "macros": ["macro.dbt.test_not_null"]},
}


@pytest.mark.parametrize(
    ("node", "status"),
    [
        ({}, "broken"),
        (GENERIC, "broken"),
        (GENERIC | {"config": {"where": "id > 99"}}, "unchanged"),
        ({"raw_code": f"select id from {SALES} where note is null limit {{{{ 1 + 1 }}}}"}, "unmeasured"),
    ],
)
def test_a_test_that_was_not_compiled_runs_if_it_is_plain_and_is_else_a_blind_spot(sales, node, status):
    tests = {"has_note": f"select id from {SALES} where note is null"}
    root, _ = sales(f"select id, amount from {SALES}", {"materialized": "view"}, "", tests=tests)
    manifest = json.loads((root / "target" / "manifest.json").read_text())
    manifest["nodes"]["test.shop.has_note"] |= {"compiled_code": None, **node}
    if "raw_code" in node:
        (root / "tests/has_note.sql").write_text(node["raw_code"])
        manifest["nodes"]["test.shop.has_note"]["checksum"] = {}
    (root / "target" / "manifest.json").write_text(json.dumps(manifest))
    measured = simulate(root, "UPDATE raw.sales SET note = NULL")
    assert revenue(measured) == ("unchanged", status)
    spots = [("unrun-test", "has_note", ("revenue",))] if status == "unmeasured" else []
    assert [(spot.kind, spot.subject, spot.reports) for spot in measured.blind_spots] == spots
    assert simulate(root, "UPDATE raw.sales SET updated_at = now()").verdict == "safe"


def test_dbt_skips_no_model_that_names_the_tested_table_without_source(sales):
    tests = {"has_note": f"select id from {SALES} where note is null"}
    root, _ = sales("select id, amount from raw.sales", {"materialized": "view"}, "", tests=tests)
    assert revenue(simulate(root, "UPDATE raw.sales SET note = NULL")) == ("unchanged", "unchanged")


def rewrite(manifest, old, new):
    manifest.write_text(manifest.read_text().replace(old, new))


def test_a_state_from_another_target_steps_on_productions_table(sales):
    in_ci = "CREATE SCHEMA ci; CREATE TABLE ci.stg_sales AS SELECT id, amount * 100 amount FROM raw.sales;"
    root, settings = sales(edited=MENDED, source=f"{STORED} {in_ci} DELETE FROM raw.sales WHERE id = 2;")
    rewrite(root / "target/manifest.json", '"main', '"ci')
    measured = simulate(root, RESCALE, **settings)
    assert revenue(measured) == ("unchanged", "changed")
    assert measured.history == (StoredHistory("stg_sales", False, 5, False, 5, ("amount",), True),)


def test_an_edit_to_the_config_alone_is_measured(sales):
    again = f"select id, amount from {SALES}"
    root, settings = sales(again, INCREMENTAL | {"unique_key": "id"}, edited=TOTAL)
    assert simulator_for(root, **settings).measure().verdict == "safe"
    rewrite(root / "target/manifest.json", '"unique_key": "id"', '"unique_key": null')
    assert revenue(simulator_for(root, **settings).measure()) == ("unchanged", "changed")


@pytest.mark.parametrize(
    ("since", "verdict"), [("", "safe"), ("DELETE FROM raw.sales WHERE id = 2", "silent")]
)
def test_a_new_alias_leaves_the_stored_history_behind(sales, since, verdict):
    root, settings = sales(edited=TOTAL, source=STORED + since)
    file = root / "target/manifest.json"
    rewrite(file, r"\"stg_sales\"", r"\"sales\"")
    manifest = json.loads(file.read_text())
    manifest["nodes"]["model.shop.stg_sales"] |= {"alias": "sales", "unrendered_config": {"alias": "sales"}}
    file.write_text(json.dumps(manifest))
    assert simulator_for(root, **settings).measure().verdict == verdict


@pytest.mark.parametrize("edit", [("insert_rows", "insert or replace"), ('"own"', '"other"')])
def test_an_edit_to_a_strategy_of_the_projects_own_is_not_safe(sales, edit):
    macros = {
        "get_incremental_own_sql": "{% macro get_incremental_own_sql(a) %} {{ write() }} {% endmacro %}",
        "write": "{% macro write() %} insert_rows {% endmacro %}",
    }
    root, settings = sales(config=INCREMENTAL | {"incremental_strategy": "own"}, macros=macros)
    settings["state"] = shutil.copytree(root / "target", root / "deployed")
    assert simulator_for(root, **settings).measure().verdict == "safe"
    rewrite(root / "target/manifest.json", *edit)
    measured = simulator_for(root, **settings).measure()
    assert revenue(measured) == ("unchanged", "unmeasured")
    assert [spot.kind for spot in measured.blind_spots] == ["stored-history"]


def test_an_empty_stored_table_is_no_history(sales):
    root, settings = sales(edited=MENDED, source=f"{STORED} DELETE FROM main.stg_sales;")
    measured = simulate(root, RESCALE, **settings)
    assert (revenue(measured), measured.history[0].built_from_source) == (("unchanged", "changed"), True)


def test_rows_that_would_not_fit_are_a_blind_spot_though_none_is_new_today(sales):
    root, _ = sales(f"select * from {SALES} {NEW_IDS}", source=STORED_WHOLE)
    (spot,) = simulate(root, "ALTER TABLE raw.sales ALTER updated_at TYPE TEXT USING 'soon'").blind_spots
    assert (spot.kind, spot.subject, spot.reports) == ("stored-history", "stg_sales", ("revenue",))
    assert simulate(root, "ALTER TABLE raw.sales ALTER updated_at TYPE TIMESTAMPTZ").verdict == "safe"


@pytest.mark.parametrize(("type_", "status"), [("text", "unmeasured"), ("int", "unchanged")])
def test_on_a_translated_model_an_insert_across_type_families_is_a_blind_spot(sales, type_, status):
    """The stored `amount` is of another family too, but no more so than today."""
    root, settings = sales(
        f"select id, amount, cast(1 as bigint) as shop from {SALES} {NEW_IDS}",
        INCREMENTAL,
        "CREATE TABLE stg_sales AS SELECT id, amount::DOUBLE amount, 1::BIGINT shop FROM raw.sales LIMIT 3",
        edited=TOTAL,
    )
    for folder in (root / "target", settings["state"]):
        rewrite(folder / "manifest.json", '"duckdb"', '"redshift"')
    rewrite(root / "target/manifest.json", "as bigint", f"as {type_}")
    measured = simulator_for(root, **settings).measure()
    assert revenue(measured) == ("unchanged", status)
    assert {spot.kind for spot in measured.blind_spots} <= {"stored-history"}


def test_a_replay_by_undoing_leaves_out_the_stored_rows_which_are_from_after_the_change(sales):
    root, _ = sales(f"select * from {SALES} {NEW_IDS}", source=STORED_WHOLE)
    sql = "-- migrate:up\nALTER TABLE sales ADD note TEXT;\n-- migrate:down\nALTER TABLE sales DROP note;"
    simulator = simulator_for(root)
    assert simulator.replay(simulator.read(write_migration(root, sql))).verdict == "safe"
