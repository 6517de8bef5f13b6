"""What users' scripts depend on. Adding to these is fine; renaming or removing breaks someone."""

import inspect
import json

import pytest
from typer.main import get_command

import contract_court
from contract_court.cli.app import build_app
from tests.support.cli import run

PROJECT = (
    "--project-dir --manifest --source --state --contracts --dialect --today --no-cache --profiles-dir "
    "--target --source-version --engine --spark-remote --sample --memory-limit --with-dbt"
)
VIEW = f"{PROJECT} --format --output -o --no-values"
FLAGS = {
    "demo": "--keep",
    "ui": f"{PROJECT} --port",
    "init": "--project-dir --manifest --migrations",
    "simulate": f"{VIEW} --write-remedy",
    "negotiate": f"{VIEW} --max-notice --max-overlap --pull-request --llm-model --llm-base-url",
    "check": f"{VIEW} --base --new --warn-only --annotations --junit",
    "sign": f"{VIEW} --team --by --accept-numbers --reason",
    "rule": f"{VIEW} --by --reason --notice --overlap --reject",
    "export": f"{PROJECT} --odcs --output -o",
    "sweep": f"{VIEW} --negotiate-top",
    "replay": f"{VIEW} --transcript",
}
METHODS = {
    "open": "project_dir flags",
    "simulate": "migration",
    "replay": "migration",
    "negotiate": "migration max_notice max_overlap pull_request",
    "check": "migrations base new_only warn_only",
    "sign": "contract team by accept_numbers reason",
    "rule": "migration by reason notice_days overlap_days reject",
    "export": "contract",
    "sweep": "tables negotiate_top",
    "contracts": "",
    "transcript": "contract",
    "drift": "",
}
NAMES = (
    "Case Contract Court CourtError Drift GateResult Measurement Rule Settings Settlement Status Survey "
    "Talks TalksOutcome Verdict Violation"
)


def answer(*arguments):
    return json.loads(run(*arguments, "--format", "json", "--today", "2026-03-02").stdout)


def holds(found, expected):
    return {key: found[key] for key in expected} == expected


def test_the_commands_keep_their_flags():
    commands = get_command(build_app()).commands
    assert list(commands) == list(FLAGS)
    for name, command in commands.items():
        flags = {flag for parameter in command.params for flag in parameter.opts}
        assert flags >= {*FLAGS[name].split(), "--debug"}, name


@pytest.mark.parametrize("method", METHODS)
def test_the_python_api_keeps_its_parameters(method):
    parameters = inspect.signature(getattr(contract_court.Court, method)).parameters
    assert set(parameters) >= set(METHODS[method].split())


def test_the_package_keeps_its_names():
    assert [getattr(contract_court, name).__name__ for name in NAMES.split()] == NAMES.split()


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
