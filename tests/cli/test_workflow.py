"""The workflow's own shell steps, and the pre-commit hook's patterns."""

import os
import re
import shlex
import shutil
import subprocess
from urllib.parse import urlsplit

import pytest
import yaml

from contract_court.settings.load import load_settings
from tests.support.cli import COMMAND, ROOT, environment
from tests.support.projects import write_migration

WORKFLOW = yaml.safe_load((ROOT / "examples/github/contract-court.yml").read_text())
STEPS = {step.get("name"): step.get("run") for step in WORKFLOW["jobs"]["gate"]["steps"]}
# Lists the ids in $COMMENT_IDS, and records every call that would write.
STAND_INS = f"""
gh() {{ if [ "$2" = --paginate ]; then echo "$COMMENT_IDS"; else echo "$@" >> "$RUNNER_TEMP/calls"; fi; }}
contract-court() {{ {shlex.join(COMMAND)} "$@"; }}
"""


def run_step(name, temp, **variables):
    command = ["bash", "-eo", "pipefail", "-c", STAND_INS + STEPS[name]]
    variables = environment(RUNNER_TEMP=str(temp), GITHUB_STEP_SUMMARY=str(temp / "summary"), **variables)
    return subprocess.run(command, env=variables, capture_output=True, text=True, check=False)


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    variables = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull}
    subprocess.run(["git", *identity, *arguments], env=variables, capture_output=True, check=True)


def test_the_check_step_judges_only_the_pull_requests_migration(shop, tmp_path):
    git("init")
    git("add", ".")
    git("commit", "-m", "base")
    shutil.copytree(shop / "target", tmp_path / "deployed")
    write_migration(shop, "alter table raw.orders drop column buyer", "3_drop")
    done = run_step("Check the new migrations", tmp_path, BASE="HEAD")
    verdict = (tmp_path / "verdict.md").read_text()
    assert done.returncode == 1
    assert "::error file=migrations/3_drop.sql" in done.stderr
    assert verdict.startswith("### Blocked: buyers fails to build")
    assert "1_dollars" not in verdict


def test_the_base_is_the_commit_that_the_pull_request_was_merged_into(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    git("init", "--initial-branch=main")
    git("commit", "--allow-empty", "-m", "where the pull request began")
    git("branch", "proposal")
    git("commit", "--allow-empty", "-m", "another's migration")
    base = (tmp_path / ".git/refs/heads/main").read_text()
    git("checkout", "proposal")
    git("commit", "--allow-empty", "-m", "proposal")
    assert run_step("Find the base commit", tmp_path, GITHUB_ENV="variables").returncode == 2
    git("checkout", "--detach", "main")
    git("merge", "proposal")
    assert run_step("Find the base commit", tmp_path, GITHUB_ENV="variables").returncode == 0
    assert (tmp_path / "variables").read_text() == f"BASE={base}"


@pytest.mark.parametrize(
    ("ids", "can_comment", "calls"),
    [
        ("", "true", ["POST repos/o/r/issues/7/comments"]),
        ("41\n42", "true", ["PATCH repos/o/r/issues/comments/41"]),
        ("", "false", []),
    ],
)
def test_the_comment_is_made_once_and_then_updated(tmp_path, ids, can_comment, calls):
    (tmp_path / "verdict.md").write_text("### Allowed\n")
    (tmp_path / "calls").touch()
    variables = {"COMMENT_IDS": ids, "CAN_COMMENT": can_comment, "NUMBER": "7", "GITHUB_REPOSITORY": "o/r"}
    assert run_step("Keep one comment up to date", tmp_path, **variables).returncode == 0
    assert re.findall(r"--method (\S+ \S+)", (tmp_path / "calls").read_text()) == calls
    assert (tmp_path / "summary").read_text() == "<!-- contract-court -->\n### Allowed\n"


def test_a_failed_run_does_not_leave_an_old_verdict_standing(tmp_path):
    run_step("Keep one comment up to date", tmp_path, CAN_COMMENT="false")
    assert "reached no verdict" in (tmp_path / "comment.md").read_text()


@pytest.mark.parametrize(
    ("path", "checked"),
    [
        ("migrations/001_a.sql", True),
        ("src/db/migration/V1__a.SQL", True),
        ("prisma/migrations/2026_a/migration.sql", True),
        ("migrations/7_markdown.sql", True),
        ("alembic/versions/ab12_a.py", True),
        ("alembic/versions/__init__.py", False),
        ("migrations/1_a.down.sql", False),
        ("db/migration/U1__a.sql", False),
        ("models/orders.sql", False),
    ],
)
def test_the_hook_takes_up_migrations_only(path, checked):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    assert bool(re.search(hook["files"], path) and not re.search(hook["exclude"], path)) is checked


def test_the_scratch_url_is_that_of_the_service_container(tmp_path, monkeypatch):
    job = WORKFLOW["jobs"]["gate"]
    for name, value in job["env"].items():
        monkeypatch.setenv(name, value)
    (tmp_path / "dbt_project.yml").write_text("name: shop")
    url, service = urlsplit(load_settings(tmp_path).scratch_url), job["services"]["scratch"]
    assert service["ports"] == [f"{url.hostname}:{url.port}:5432"]
    assert (url.username, url.password) == ("postgres", service["env"]["POSTGRES_PASSWORD"])
