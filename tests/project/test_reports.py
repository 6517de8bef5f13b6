import pytest

from contract_court.errors import CourtError
from contract_court.settings.schema import ReportSettings
from tests.support.manifests import load, manifest, model, named

DOCUMENT = manifest(
    model("staged", original_file_path="models/staging/staged.sql"),
    model("mart", original_file_path="models\\marts\\core\\mart.sql"),
    model("owned", meta={"owner": {"name": "finance", "email": "f@example.com"}}, group="g"),
    model("grouped", group="g"),
    model("exposed"),
    model("leaf", parents=["staged", "mart", "owned", "grouped", "exposed"]),
    groups={"group.shop.g": {"name": "g", "owner": {"name": None, "email": "growth@example.com"}}},
    exposures={
        "exposure.shop.deck": {
            "owner": {"name": "leadership"},
            "depends_on": {"nodes": ["model.shop.exposed", "model.shop.grouped"]},
        }
    },
)


def test_reports_and_their_teams(tmp_path):
    project = load(tmp_path, DOCUMENT, {"default_team": "data"})
    assert {name: each.team for name, each in named(project).items() if each.is_report} == {
        "mart": "data",
        "owned": "finance",
        "grouped": "growth@example.com",
        "exposed": "leadership",
        "leaf": "data",
    }


def test_settings_override_the_rule_and_a_pattern_without_a_match_is_noted(tmp_path):
    reports = ReportSettings(include=("stag*",), exclude=("models/marts", "*ed", "nothing"))
    project = load(tmp_path, DOCUMENT, {"reports": reports})
    assert {name for name, each in named(project).items() if each.is_report} == {"staged", "leaf"}
    assert project.notes == ("The pattern nothing under reports.exclude in court.yml matches no model.",)


def test_an_include_pattern_without_a_match_is_an_error(tmp_path):
    with pytest.raises(CourtError, match=r"nothing under reports\.include"):
        load(tmp_path, DOCUMENT, {"reports": ReportSettings(include=("nothing",))})


@pytest.mark.parametrize(
    ("path", "fields", "is_report"),
    [
        ("models/sales_facts.sql", {}, True),
        ("models/core/customer_base.sql", {}, True),
        ("models/integrations/interest.sql", {}, True),
        ("models/stg_sales.sql", {}, False),
        ("models/core/int_sales.sql", {}, False),
        ("models/sales_tmp.sql", {}, False),
        ("models/01_Staging/app/sales.sql", {}, False),
        ("models/intermediate/sales.sql", {}, False),
        ("models/sales.sql", {"access": "private"}, False),
        ("models/sales.sql", {"config": {"materialized": "ephemeral"}}, False),
        ("models/marts/int_sales.sql", {}, True),
        ("models/stg_sales.sql", {"meta": {"owner": "finance"}}, True),
    ],
)
def test_a_model_with_a_child_is_a_report_unless_it_is_plainly_internal(tmp_path, path, fields, is_report):
    name = path.rpartition("/")[2].removesuffix(".sql")
    document = manifest(model(name, original_file_path=path, **fields), model("child", parents=[name]))
    assert named(load(tmp_path, document))[name].is_report == is_report
