from contract_court.settings.schema import ReportSettings
from tests.support.manifests import load, manifest, model, named

DOCUMENT = manifest(
    model("staged"),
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
    reports = ReportSettings(include=("stag*", "nothing"), exclude=("models/marts", "*ed"))
    project = load(tmp_path, DOCUMENT, {"reports": reports})
    assert {name for name, each in named(project).items() if each.is_report} == {"staged", "leaf"}
    assert project.notes == ("The pattern nothing under reports in court.yml matches no model.",)
