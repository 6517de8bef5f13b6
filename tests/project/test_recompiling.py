"""Models whose macros look at the warehouse, against what real dbt compiles after the migration."""

import json
import shutil
from pathlib import Path

import duckdb
import pytest

from contract_court.project.load import load_project
from contract_court.settings.schema import Settings
from contract_court.sql.relations import Column
from tests.support.dbt import dbt
from tests.support.manifests import named
from tests.support.projects import make_project, simulate, statuses

SOURCE = """
    create schema raw;
    create table raw.sales (id int, shop int, cents int, note text);
    insert into raw.sales values (1, 1, 250, 'a'), (2, 2, 700, 'b'), (3, 2, 90, 'c');
    create table raw.refunds as select 3 as id;
"""
MIGRATION = """
    alter table raw.sales add column colour text; alter table raw.sales drop column cents;
    alter table raw.sales alter id type bigint; update raw.sales set shop = 7 where id = 1;
    drop table raw.refunds;
"""


class DuckWarehouse:
    def __init__(self, connection):
        self.connection = connection

    def columns(self, relation):
        try:
            return [Column(*row[:2]) for row in self.connection.sql(f"describe {relation.sql()}").fetchall()]
        except duckdb.CatalogException:
            return None

    def query(self, sql):
        found = self.connection.sql(sql)
        return found.columns, found.fetchall()


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = shutil.copytree(Path(__file__).with_name("looking"), tmp_path_factory.mktemp("dbt") / "looking")
    with duckdb.connect(root / "looking.duckdb") as connection:
        connection.execute(SOURCE)
    dbt(root, "run")
    return root


@pytest.mark.slow
def test_the_sql_is_what_dbt_compiles_after_the_migration(root, tmp_path):
    migrated = shutil.copytree(root, tmp_path / "looking")
    with duckdb.connect(migrated / "looking.duckdb") as connection:
        connection.execute(MIGRATION)
    dbt(migrated, "compile")
    nodes = json.loads((migrated / "target" / "manifest.json").read_text())["nodes"]
    project = load_project(Settings(project_dir=root))
    with duckdb.connect(root / "looking.duckdb") as old, duckdb.connect(migrated / "looking.duckdb") as new:
        for name in ("starred", "fixed", "inlined", "outer_model", "typed", "pivoted", "optional"):
            model = named(project)[name]
            ours = project.recompiler.recompiled(model, model.sql, DuckWarehouse(old), DuckWarehouse(new))
            assert ours.split() == nodes[model.id]["compiled_code"].split() != model.sql.split(), name
    growing = named(project)["growing"]
    assert growing.step.sql == nodes[growing.id]["compiled_code"].strip() != growing.sql.strip()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("migration", "disturbed"),
    [
        ("alter table raw.sales add colour text", {"outer_model": "changed", "by_environment": "unmeasured"}),
        (
            "alter table raw.sales drop note",
            dict.fromkeys(("fixed", "inlined", "outer_model", "typed"), "changed")
            | {"by_environment": "unmeasured"},
        ),
        (
            "update raw.sales set note = 'a' where id = 2",
            dict.fromkeys(("fixed", "inlined", "outer_model"), "changed"),
        ),
        ("drop table raw.refunds", {"optional": "changed"}),
    ],
)
def test_only_a_model_that_needs_more_than_the_sandbox_has_stays_unmeasured(root, migration, disturbed):
    found = statuses(simulate(root, migration))
    assert {name: broken for name, (broken, _) in found.items() if broken != "unchanged"} == disturbed


LOOKS = (
    "{% set n = adapter.get_columns_in_relation(source('raw', 'sales')) | length %}select id from raw.sales"
)


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("", "unchanged"),
        ("{% if n > 4 %} where id > 1{% endif %}", "changed"),
        ("{% if n > 4 %} join raw.refunds using (id){% endif %}", "unmeasured"),
        (" where true", "unmeasured"),
        ("{% if n > 4 and graph.nodes is none %} where false{% endif %}", "unmeasured"),
        ("{% if n > 4 and var('strict', false) %} where false{% endif %}", "unmeasured"),
        ("{% if n > 4 and this.is_view %} where false{% endif %}", "unmeasured"),
        ("{% if n > 4 %}{{ this['__class__'] and '' }}{% endif %}", "unmeasured"),
        ("{% if n > 4 %}{{ lipsum.__globals__.keys() and '' }}{% endif %}", "unmeasured"),
    ],
)
def test_a_rendering_counts_only_if_nothing_in_it_is_a_guess(tmp_path, ending, status):
    compiled = {"raw_code": LOOKS + ending, "compiled_code": "select id from raw.sales"}
    source = SOURCE.replace("create schema raw;", "")
    make_project(
        tmp_path, source, {"ids": "select id from {{ source('raw', 'sales') }}"}, nodes={"ids": compiled}
    )
    assert statuses(simulate(tmp_path, "alter table raw.sales add colour text"))["ids"] == (status, status)
