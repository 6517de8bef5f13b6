"""Readers that are not models, from loading to the verdict."""

import json
import shutil

import pytest

from contract_court.errors import CourtError
from contract_court.negotiation.needs import needs_of
from contract_court.project.load import load_project
from contract_court.settings.schema import BasePattern, ReportSettings, Settings
from tests.support.projects import finding, make_project, simulate, statuses

SOURCE = """
    create table raw.sales (id int, cents int, note text);
    insert into raw.sales values (1, 250, 'a'), (2, 700, 'b');
    create table raw.shops (shop int, rate int); insert into raw.shops values (1, 2), (2, 3);
"""
MODELS = {"revenue": "select id, cents from {{ source('raw', 'sales') }}"}
ADD = "alter table raw.sales add column colour text"
DROP = "alter table raw.sales drop column note"
SALES, SHOPS = "source.shop.raw.sales", "source.shop.raw.shops"


def with_exposure(root, sources, **meta):
    make_project(root, SOURCE, MODELS)
    file = root / "target" / "manifest.json"
    exposure = {"owner": {"name": "science"}, "depends_on": {"nodes": sources}, "meta": meta}
    file.write_text(
        json.dumps(json.loads(file.read_text()) | {"exposures": {"exposure.shop.churn": exposure}})
    )
    return root


def with_file(root, sql):
    make_project(root, SOURCE, MODELS)
    (root / "dashboards").mkdir()
    (root / "dashboards" / "tile.sql").write_text(sql)
    return root


def verdict(root, migration, **settings):
    readers = ("dashboards/*.sql",) if (root / "dashboards").exists() else ()
    return simulate(root, migration, readers=readers, **settings).verdict.value


@pytest.mark.parametrize(
    ("sources", "columns", "dropped"),
    [
        ([SALES], None, "silent"),
        ([SALES], ["id", "note"], "breaks"),
        ([SALES], "id, cents", "safe"),
        ([SALES], [{"name": "id"}], "silent"),
        ([SALES, SHOPS], {"sales": ["id"]}, "safe"),
        ([SALES, SHOPS], ["shops.rate"], "silent"),
        ([SALES, SHOPS], ["rate", "id"], "safe"),
        ([SALES, SHOPS], ["sales.id", "sails.note"], "silent"),
        ([SALES, SHOPS], {"sales": ["id"], "sails": ["note"]}, "silent"),
        ([SALES, SHOPS], ["sales.id", "shops.note"], "safe"),
        ([SALES, SHOPS], ["rate", "note"], "silent"),
    ],
)
def test_an_exposure_on_a_source_reads_its_stated_columns_or_else_all(tmp_path, sources, columns, dropped):
    root = with_exposure(tmp_path, sources, columns=columns)
    assert (verdict(root, DROP), verdict(root, ADD)) == (dropped, "safe")


@pytest.mark.parametrize(
    ("sources", "parties"), [([SALES], ["churn"]), ([SALES, SHOPS], ["churn", "churn.raw.sales"])]
)
def test_the_owner_of_an_exposure_on_a_source_is_a_party(tmp_path, sources, parties):
    root = with_exposure(tmp_path, sources, notice_days=20)
    settings = Settings(project_dir=root)
    affected = [report.name for report in simulate(root, DROP).affected_reports]
    needs = needs_of(affected, load_project(settings), settings)
    assert [(need.name, need.team, need.notice_days) for need in needs] == [
        (p, "science", 20) for p in parties
    ]


@pytest.mark.parametrize(
    "sql",
    [
        "select note from raw.sales;\n",
        "select 1;\n-- the second; query\nselect note from raw.sales",
        "select note from sales",
        "select note from production.raw.sales",
        "select note from {{ source('raw', 'sales') }}",
        "create or replace view tiles.notes as select note from raw.sales",
    ],
)
def test_a_query_in_a_reader_file_is_measured(tmp_path, sql):
    root = with_file(tmp_path, sql)
    assert (verdict(root, DROP), verdict(root, ADD)) == ("breaks", "safe")


@pytest.mark.parametrize(
    "sql",
    [
        "select note from raw.sales where id > {{ lowest }}",
        "select note from raw.sales where id > :lowest",
        "select note from raw.sales where ?!? [[ and id = 1 ]]",
        "set search_path = raw; select note from sales",
        "select note from {{ table }}",
    ],
)
def test_a_file_that_cannot_run_is_a_blind_spot_only_for_what_it_names(tmp_path, sql):
    root = with_file(tmp_path, sql)
    unnamed = "alter table raw.shops drop column rate; alter table raw.sales alter cents type bigint"
    assert [verdict(root, each) for each in (DROP, ADD, unnamed)] == ["inconclusive", "safe", "safe"]


def test_a_star_in_a_file_that_cannot_run_names_every_column_but_a_new_one(tmp_path):
    root = with_file(tmp_path, "select * from raw.sales where id > :lowest")
    assert (verdict(root, DROP), verdict(root, ADD)) == ("inconclusive", "safe")


def test_a_file_that_reads_a_model_has_its_owner_and_can_be_excluded(tmp_path):
    root = with_file(tmp_path, "-- owner: finance\nselect sum(cents) as cents from main.revenue")
    migration = "update raw.sales set cents = cents * 100"
    tile = finding(simulate(root, migration, readers=("dashboards",)), "dashboards/tile.sql")
    assert (tile.team, tile.parents, tile.affected, tile.is_report) == ("finance", ("revenue",), True, True)
    assert verdict(root, migration, reports=ReportSettings(exclude=("revenue", "dashboards"))) == "safe"


def test_a_file_that_may_read_another_targets_build_of_a_model_is_a_blind_spot(tmp_path):
    root = with_file(tmp_path, "select sum(cents) as cents from analytics.revenue")
    measured = simulate(root, "update raw.sales set cents = 1", readers=("dashboards",))
    assert statuses(measured)["dashboards/tile.sql"] == ("unmeasured", "unmeasured")


@pytest.mark.parametrize("ending", ["", " where current_date > '2020-01-01'"])
def test_the_state_folder_gives_the_deployed_version_of_an_edited_file(tmp_path, ending):
    root = with_file(tmp_path / "shop", f"select note from raw.sales{ending}")
    manifest = root / "target" / "manifest.json"
    content = json.loads(manifest.read_text())
    content["metadata"]["generated_at"] = "2100-01-01T00:00:00Z"
    manifest.write_text(json.dumps(content))
    state = shutil.copytree(root / "target", tmp_path / "deployed")
    shutil.copytree(root / "dashboards", state / "dashboards")
    (root / "dashboards" / "tile.sql").write_text(f"select remark as note from raw.sales{ending}")
    assert verdict(root, "alter table raw.sales rename column note to remark", state=state) == "safe"


def test_a_readers_pattern_without_a_file_is_an_error_unless_only_the_base_branch_has_it(tmp_path):
    root = with_file(tmp_path, "")
    with pytest.raises(CourtError, match="under readers"):
        load_project(Settings(project_dir=root, readers=("dashboards", "tiles/*")))
    project = load_project(Settings(project_dir=root, readers=("dashboards", BasePattern("tiles/*"))))
    assert project.notes == ("The pattern tiles/* under readers in court.yml matches no file.",)
