import doctest
import random
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest

from contract_court.errors import CourtError
from contract_court.settings import schema
from contract_court.settings.load import load_settings, parse_settings

SAMPLE = """\
applied_through: 1.10
contracts: deals
source: data/shop.duckdb
cache: no
reports:
  include: [mrr]
owner:
  name: platform
  max_notice_days: 20
teams:
  finance:
    freezes:
      - {start: 2026-03-28, end: 2026-04-05}
needs:
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "dbt_project.yml").write_text("name: shop")
    (tmp_path / "court.yml").write_text(SAMPLE)
    (tmp_path / "models").mkdir()
    monkeypatch.chdir(tmp_path / "models")
    return tmp_path


def test_the_project_is_found_upward_and_its_file_is_typed(project):
    settings = load_settings()
    assert settings.project_dir == project
    assert (settings.applied_through, settings.cache, settings.reports.include) == ("1.10", False, ("mrr",))
    assert settings.teams["finance"].freezes[0].end == date(2026, 4, 5)


def test_paths_in_the_file_start_at_the_project_and_flags_at_the_working_directory(project):
    settings = load_settings(Path(), manifest=Path("m.json"))
    assert (settings.contracts, settings.source) == (project / "deals", str(project / "data/shop.duckdb"))
    assert settings.manifest == project / "models" / "m.json"
    assert load_settings(source="postgresql://host/db").source == "postgresql://host/db"


def test_flags_beat_variables_which_beat_the_file(project, monkeypatch):
    monkeypatch.setenv("CONTRACT_COURT_APPLIED_THROUGH", "2")
    monkeypatch.setenv("CONTRACT_COURT_TODAY", "2026-01-01")
    monkeypatch.setenv("CONTRACT_COURT_OWNER__MAX_NOTICE_DAYS", "9")
    monkeypatch.setenv("CONTRACT_COURT_LLM_MODEL", "small")
    monkeypatch.setenv("CONTRACT_COURT_NOT_OURS", "x")
    settings = load_settings(today="2026-02-02", applied_through=None, owner={"max_overlap_days": 0})
    assert (settings.applied_through, settings.today, settings.llm.model) == ("2", date(2026, 2, 2), "small")
    owner = settings.owner
    assert (owner.name, owner.max_notice_days, owner.max_overlap_days) == ("platform", 9, 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cache: no\nmigration: db", r"court.yml:2: Unknown key migration. Did you mean migrations\?"),
        ("teams:\n  a:\n    Notice-Days: 3", r"court.yml:3: .*Did you mean notice_days\?"),
        ("owner:\ndeadline: 2026-01-01", "court.yml:2: .*indented under owner"),
        ("sample: 5", "court.yml:1: sample must be less than or equal to 1"),
        ("query_seconds: .nan", "query_seconds must be"),
        ("cache: no\nowner:\n  max_notice_days: -1", r"court.yml:\d: .*max_notice_days"),
        ("owner: {deadline: 01/02/2026}", "YYYY-MM-DD, not '01/02/2026'"),
        ("engine: flink", "'duckdb' or 'spark'"),
        ("arbiters: ana, bo", r"court.yml:1: arbiters must be a list, such as \[a, b\]"),
        ("teams:\n  a:\n    members:\n      -ana\n      -bo", "court.yml:3: teams.a.members must be a list"),
        ("- a", "must be a mapping"),
        ("project_dir: ..", "pass --project-dir"),
    ],
)
def test_a_bad_setting_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(CourtError, match=message):
        parse_settings(text, "court.yml", tmp_path)


@pytest.mark.parametrize("day", ["2026/03/14", "14.03.2026", "14/03/2026", "3/14/2026", "14 Mar 2026"])
def test_values_that_can_mean_only_one_thing_are_read(tmp_path, day):
    settings = parse_settings(f"today: {day}\nengine: Spark\nreports: {{include: mrr}}", "f", tmp_path)
    assert (settings.today, settings.engine, settings.reports.include) == (
        date(2026, 3, 14),
        "spark",
        ("mrr",),
    )


def test_a_bad_flag_variable_or_folder_is_named(project, monkeypatch):
    with pytest.raises(CourtError, match="--sample: sample must be greater than 0"):
        load_settings(sample=0.0)
    with pytest.raises(CourtError, match="does not exist"):
        load_settings(project / "typo")
    monkeypatch.setenv("CONTRACT_COURT_CACHE", "perhaps")
    with pytest.raises(CourtError, match="CONTRACT_COURT_CACHE: cache must be true or false"):
        load_settings()


def test_one_user_needs_no_list_and_a_name_in_a_list_may_hold_a_comma(tmp_path):
    settings = parse_settings("arbiters: ana\nteams: {a: {members: ['Lee, Bo']}}", "f", tmp_path)
    assert (settings.arbiters, settings.teams["a"].members) == (("ana",), ("Lee, Bo",))


@pytest.mark.parametrize(
    "text",
    [
        "engine: postgresql://me:secret@host/db",
        "application: me:secret@host/db",
        "application: host=db password=secret",
    ],
)
def test_a_password_in_the_wrong_place_is_not_repeated(tmp_path, text):
    with pytest.raises(CourtError) as raised:
        parse_settings(text, "court.yml", tmp_path)
    assert "secret" not in str(raised.value)


def test_with_nothing_to_validate_pydantic_is_not_imported(tmp_path):
    code = f"""
import sys
from contract_court.settings.load import load_settings
load_settings({str(tmp_path)!r}, source="x.duckdb", manifest="m.json", cache=False)
sys.exit("pydantic" in sys.modules)
"""
    (tmp_path / "court.yml").write_text("# Nothing is set yet.\n")
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_mangled_file_is_read_or_refused_and_never_crashes(tmp_path):
    draw, refused = random.Random(6), 0
    for _ in range(1500):
        place = draw.randrange(len(SAMPLE))
        junk = draw.choice(["", " ", "\n", ":", "- ", "[", "~", "9" * 30, '"\\0"', "? ", "!!set ", "é"])
        try:
            parse_settings(
                SAMPLE[:place] + junk + SAMPLE[place + draw.randint(0, 9) :], "court.yml", tmp_path
            )
        except CourtError as error:
            assert error.file == "court.yml"
            refused += 1
    assert 0 < refused < 1500


def test_the_default_engine_can_be_told_from_the_same_one_stated(project, monkeypatch):
    assert (load_settings().engine, load_settings().engine_is_set) == ("duckdb", False)
    assert load_settings(engine="duckdb").engine_is_set
    assert parse_settings("engine: duckdb", "court.yml", project).engine_is_set
    monkeypatch.setenv("CONTRACT_COURT_ENGINE", "postgres")
    assert (load_settings().engine, load_settings().engine_is_set) == ("postgres", True)


def test_the_scratch_servers_password_is_not_in_the_repr(project):
    assert "secret" not in repr(load_settings(scratch_url="postgresql://me:secret@host/db"))


def test_the_example_in_the_docstring_runs():
    assert doctest.testmod(schema) == (0, 4)


def test_variables_hold_yaml_and_those_that_name_no_setting_are_passed_over(project, monkeypatch):
    variables = {"REPORTS_EXCLUDE": "[a, b]", "TEAMS": "{ops: {notice_days: 3}}", "APPLIED_THROUGH": "1.20"}
    variables |= {
        "LLM_API_KEY": "x",
        "SOURCE_OF_TRUTH": "x",
        "OWNER": "x",
        "DIALECT": "",
        "LLM_MODEL": "null",
    }
    for name, value in variables.items():
        monkeypatch.setenv(f"CONTRACT_COURT_{name}", value)
    settings = load_settings()
    assert (settings.reports.include, settings.reports.exclude) == (("mrr",), ("a", "b"))
    assert (sorted(settings.teams), settings.applied_through) == (["finance", "ops"], "1.20")
    assert (settings.dialect, settings.llm.model, settings.owner.name) == (None, "null", "platform")
    monkeypatch.setenv("CONTRACT_COURT_LLM_MAX_CALLS", "many")
    with pytest.raises(CourtError, match=r"CONTRACT_COURT_LLM_MAX_CALLS: llm\.max_calls must be a whole"):
        load_settings()
