"""The pages on commands, CI and settings say what the program does."""

import re
import shlex
from dataclasses import fields

import pytest
from typer.main import get_command

from contract_court.cli.app import build_app
from contract_court.settings.load import parse_settings
from contract_court.settings.schema import ReportSettings, Settings
from contract_court.settings.talks import LanguageModelSettings, NeedSettings, OwnerSettings
from tests.support.cli import ROOT, run


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def example_code(name, language):
    (code,) = re.findall(f"```{language}\n(.*?)```", page(name), re.DOTALL)
    return code


@pytest.mark.parametrize("name", [pytest.param("commands.md", marks=pytest.mark.slow), "ci.md"])
def test_the_commands_shown_exit_as_shown(example, monkeypatch, name):
    monkeypatch.chdir(example)
    for line in example_code(name, "sh").splitlines():
        status, word = re.search(r"# exits (\d)(?:: (.*))?$", line).groups("")
        done = run(*shlex.split(line, comments=True)[1:])
        assert done.exit_code == int(status), line + done.stderr
        assert word in done.stdout.lower()


def test_the_flags_documented_are_the_flags_that_exist():
    commands = get_command(build_app()).commands.values()
    flags = {
        flag for command in commands for option in command.params for flag in option.opts if "--" in flag
    }
    assert set(re.findall(r"--[a-z][a-z-]+", page("commands.md"))) == flags


def test_every_setting_is_documented_and_the_example_is_valid(tmp_path):
    sections = (Settings, ReportSettings, OwnerSettings, NeedSettings, LanguageModelSettings)
    names = {field.name for section in sections for field in fields(section)} - {"project_dir"}
    assert [name for name in names if not re.search(f"[`.]{name}[`.]", page("settings.md"))] == []
    assert parse_settings(example_code("settings.md", "yaml"), "court.yml", tmp_path).teams["finance"].freezes


def test_the_readme_shows_what_the_example_gives(example, monkeypatch):
    monkeypatch.chdir(example)
    headline = run("simulate", "migrations/001_amount_in_dollars.sql").stdout.partition("\n  As")[0]
    assert " ".join(headline.split()) in (ROOT / "README.md").read_text(encoding="utf-8")


def test_every_link_between_pages_leads_somewhere():
    for file in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        targets = re.findall(r'(?:\]\(|src=")(?!https?:)([\w./-]+)', file.read_text(encoding="utf-8"))
        assert [target for target in targets if not (file.parent / target).exists()] == [], file.name
