import json
import random

import pytest

from contract_court import limits
from contract_court.errors import CourtError
from contract_court.project.load import load_project
from contract_court.settings.schema import Settings
from tests.support.manifests import ORDERS, load, manifest, model, named, write

STAR = "select {{ dbt_utils.star(source('raw', 'orders')) }} from {{ source('raw', 'orders') }}"
NULLS = f"select cast(null as int) as id, cast(null as numeric(9, 2)) as fee, 'x' as origin from {ORDERS}"


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (manifest(model("a", None), model("b", None)), "a has no compiled SQL, nor.*dbt compile"),
        (manifest(model("a"), model("b", None)), "b has no compiled SQL.*partial.*1 of 2.*dbt compile"),
        (manifest(model("a", f"from (select * from {ORDERS} where false limit 0)")), "--empty.*dbt compile"),
        (manifest(model("a", NULLS, raw_code=STAR)), "empty database.*dbt compile.*--with-dbt"),
        (manifest(model("a", "select cast(null as text) as id limit 0", raw_code=STAR)), "empty database"),
        (
            manifest(model("a", "select /* no columns returned from star() */", raw_code=STAR)),
            "empty database",
        ),
        (manifest(model("a", "select null as id where false", raw_code=STAR)), "empty database"),
        (manifest(model("a", f"select  from {ORDERS}", raw_code=STAR)), "empty database"),
        (manifest(model("a", "select cast(null as int) as id limit 0")), "empty database"),
        (manifest(model("a", "\n")), "a has no compiled SQL"),
        (manifest(), "no models"),
        (manifest(model("a", config=[1])), "damaged: in model.shop.a, config"),
        (manifest(model("a"), metadata={"dbt_schema_version": "x/manifest/v4.json"}), "too old"),
        (manifest(model("a"), metadata={"dbt_schema_version": "x/catalog/v1.json"}), "not a dbt manifest"),
        (manifest(model("a"), metadata={"adapter_type": "abacus"}), "compiled for abacus"),
        ([], "not a dbt manifest"),
    ],
)
def test_an_unusable_manifest_is_refused_with_the_way_to_mend_it(tmp_path, document, message):
    with pytest.raises(CourtError, match=message):
        load(tmp_path, document)


def test_a_newer_manifest_is_read(tmp_path):
    document = manifest(model("a", novelty=1), metadata={"dbt_schema_version": "x/manifest/v20.json"})
    assert list(load(tmp_path, document).models) == ["model.shop.a"]


def test_a_model_that_a_failed_build_skipped_is_an_obstacle_and_no_error(tmp_path):
    results = [{"unique_id": "model.shop.b", "status": "skipped"}]
    project = load(tmp_path, manifest(model("a"), model("b", None, ["a"])), results=results, which="build")
    assert "dbt compile" in named(project)["b"].obstacle
    assert named(project)["b"].inputs == (named(project)["a"].relation,)


def test_one_absent_optional_table_is_tolerated_after_a_run_and_after_a_compile(tmp_path):
    document = manifest(model("a", NULLS, raw_code=STAR), model("b", raw_code=STAR))
    for command in ("run", "compile"):
        models = named(load(tmp_path, document, which=command))
        assert (models["a"].introspects, models["b"].introspects) == ("values", "columns")


def test_placeholders_are_not_refused_where_dbt_is_to_compile_them_again(tmp_path):
    document = manifest(model("a", NULLS, raw_code=STAR))
    assert named(load(tmp_path, document, {"with_dbt": True}, which="compile"))["a"].needs_dbt


def test_columns_looked_up_before_the_parent_was_built_are_not_trusted(tmp_path):
    document = manifest(
        model("a"), model("b", "select id from main.a", ["a"], raw_code="{{ star(ref('a')) }}")
    )
    assert named(load(tmp_path, document, which="compile"))["b"].introspects == "values"
    (tmp_path / "target/run/shop/models").mkdir(parents=True)
    (tmp_path / "target/run/shop/models/a.sql").touch()
    assert named(load(tmp_path, document, which="compile"))["b"].introspects == "columns"


def test_a_source_that_a_macro_left_out_of_the_sql_is_in_doubt_in_another_warehouse(tmp_path):
    raw = "{% if load_relation(source('raw', 'orders')) %}...{% endif %}"
    document = manifest(
        model("left_out", "select 0 as all_orders", raw_code=raw), model("read", raw_code=raw)
    )
    assert named(load(tmp_path, document, which="build"))["left_out"].introspects == "columns"
    models = named(load(tmp_path, document, {"source": "elsewhere.duckdb"}, which="build"))
    assert (models["left_out"].introspects, models["read"].introspects) == ("values", "columns")


@pytest.mark.parametrize(
    ("paths", "settings", "status", "introspects"),
    [
        (["compiled_path"], {}, "success", "columns"),
        (["compiled_path"], {"source": "elsewhere.duckdb"}, "success", "values"),
        (["compiled_path", "build_path"], {"source": "elsewhere.duckdb"}, "success", "columns"),
        (["compiled_path", "build_path"], {}, "error", "values"),
    ],
)
def test_a_list_of_columns_is_trusted_only_if_dbt_had_the_table(
    tmp_path, paths, settings, status, introspects
):
    node = model("a", f"select id from {ORDERS}", raw_code=STAR, **dict.fromkeys(paths, "target/a.sql"))
    results = [{"unique_id": "model.shop.a", "status": status}]
    assert named(load(tmp_path, manifest(node), settings, results=results))["a"].introspects == introspects


def test_an_incremental_model_that_fails_on_a_schema_change_is_held_to_its_columns_in_the_next_run(tmp_path):
    nodes = [
        model(mode, config={"materialized": "incremental", "on_schema_change": mode})
        for mode in ("fail", "ignore")
    ]
    models = named(load(tmp_path, manifest(*nodes)))
    assert [name for name, each in models.items() if each.step.on_schema_change == "fail"] == ["fail"]
    assert not any(each.enforced_types for each in models.values())


def test_a_snapshot_that_dbt_run_left_uncompiled_is_compiled_here(tmp_path):
    raw = "{{ config(strategy='check') }} select * from {{ source('raw', 'orders') }}"
    snapshot = model("s", None, resource_type="snapshot", raw_code=raw, config={"unique_key": "id"})
    loaded = named(load(tmp_path, manifest(model("a"), snapshot)))["s"]
    assert not loaded.obstacle
    assert f"as dbt_valid_to from ( select * from {ORDERS}" in loaded.sql


def test_a_missing_a_cut_and_an_oversized_manifest_are_named(tmp_path, monkeypatch):
    with pytest.raises(CourtError, match="not a dbt project"):
        load_project(Settings(project_dir=tmp_path))
    (tmp_path / "dbt_project.yml").write_text("name: shop")
    with pytest.raises(CourtError, match=r"no dbt manifest.*dbt compile"):
        load_project(Settings(project_dir=tmp_path))
    path = write(tmp_path / "target", manifest(model("a")))
    path.write_text(path.read_text()[:90])
    with pytest.raises(CourtError, match=r"manifest\.json:1: .*not valid JSON"):
        load_project(Settings(project_dir=tmp_path))
    monkeypatch.setattr(limits, "MANIFEST_BYTES", 50)
    with pytest.raises(CourtError, match="larger than the limit"):
        load_project(Settings(project_dir=tmp_path))


def test_dbt_target_path_beats_the_project_file(tmp_path, monkeypatch):
    (tmp_path / "dbt_project.yml").write_text("name: shop\ntarget-path: a\ntarget-path: b")
    monkeypatch.setenv("DBT_TARGET_PATH", "elsewhere")
    path = write(tmp_path / "elsewhere", manifest(model("a")))
    assert load_project(Settings(project_dir=tmp_path)).manifest == path


def _places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from _places(value[key])


def test_a_damaged_manifest_loads_or_is_refused_and_never_crashes(tmp_path):
    raw = "select * from {{ source('raw', 'orders') }} {% if is_incremental() %}{{ twice(1) }}{% endif %}"
    config = {"materialized": "incremental", "post-hook": [{"sql": "analyze"}], "meta": {"owner": "x"}}
    whole = manifest(
        model("a", raw_code=raw, config=config, extra_ctes=[{"sql": "x"}], relation_name='"db"."main"."a"'),
        model("s", resource_type="snapshot", config={"unique_key": ["id"], "updated_at": "at"}),
        model("t", resource_type="test", config={"error_if": "> 1", "limit": 5}),
        model("d", resource_type="seed", config={"column_types": {"id": "int"}, "delimiter": ";"}),
        macros={"twice(x)": "{{ x }} * 2"},
        exposures={"e": {"owner": {"name": "x"}, "depends_on": {"nodes": ["model.shop.a"]}}},
        groups={"g": {"name": "g", "owner": {"email": ["x"]}}},
        disabled={"m": [{"original_file_path": "x"}]},
    )
    junk = [None, 1, True, "", "{{", "'", 'from "', "a.b.c.d", [], [None], ["x"], {}, {"x": 1}]
    draw, refused = random.Random(1), 0
    for _ in range(400):
        document = json.loads(json.dumps(whole))
        holder, key = draw.choice(list(_places(document)))
        holder[key] = draw.choice(junk)
        try:
            load(tmp_path, document)
        except CourtError:
            refused += 1
    assert 0 < refused < 400
