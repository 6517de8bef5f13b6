import json
import os
import shlex
import subprocess

import pytest

from tests.support.cli import run
from tests.support.projects import make_project, write_migration

SILENT, SAFE = "migrations/1_dollars.sql", "migrations/2_add.sql"


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["simulate", SAFE], 0),
        (["simulate", SILENT], 1),
        (["negotiate", SAFE], 0),
        (["negotiate", SILENT, "--max-overlap", 0], 1),
        (["check", SAFE], 0),
        (["check"], 1),
        (["check", "--warn-only"], 0),
        (["rule", SILENT, "--by", "the lead", "--reason", "no", "--reject"], 1),
    ],
)
def test_a_result_goes_to_standard_output_and_sets_the_status(shop, arguments, status):
    done = run(*arguments)
    assert (done.exit_code, done.stderr) == (status, "")
    assert done.stdout.split(":")[0].isupper()


@pytest.mark.parametrize("command", ["simulate", "negotiate", "check"])
def test_an_unmeasured_report_exits_2_with_the_reason(tmp_path, command):
    models = {"r": "select a, missing from {{ source('raw', 't') }}"}
    root = make_project(tmp_path, "create table raw.t as select 1 as a", models)
    done = run(command, write_migration(root, "update raw.t set a = 2"), "--project-dir", root)
    assert done.exit_code == 2
    assert "could not be measured" in done.stdout
    assert '"missing"' in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["simulate", "absent.sql"], "absent.sql: There is no such file"),
        (["simulate", SAFE, "--today", "3/2/26"], "YYYY-MM-DD"),
        (["simulate", SAFE, "--sample", "7"], "0.05 or 5%"),
        (["simulate", SAFE, "--output", "models"], "could not be written"),
        (["negotiate", SAFE, "--max-notice", "-1"], "--max-notice"),
        (["negotiate", SAFE, "--pull-request", "absent.md"], "absent.md"),
        (["check", "--new"], "--base"),
    ],
)
def test_bad_input_exits_2_with_a_message_on_standard_error(shop, arguments, message):
    done = run(*arguments)
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_a_flag_beats_a_variable_which_beats_the_file(shop, monkeypatch):
    def today(*flags):
        return json.loads(run("check", SAFE, "--format", "json", *flags).stdout)["today"]

    (shop / "court.yml").write_text("today: 2026-01-01")
    assert today() == "2026-01-01"
    monkeypatch.setenv("CONTRACT_COURT_TODAY", "2026-01-02")
    assert today() == "2026-01-02"
    assert today("--today", "2026-01-03") == "2026-01-03"


def test_no_cache_leaves_the_project_as_it_was(shop):
    before = set(shop.rglob("*"))
    run("simulate", SILENT, "--no-cache")
    assert set(shop.rglob("*")) == before


def test_output_goes_to_the_file_and_keeps_the_status(shop):
    done = run("simulate", SILENT, "--format", "html", "--output", "out/case.html")
    assert (done.exit_code, done.stdout) == (1, "")
    assert "100 times lower" in (shop / "out/case.html").read_text(encoding="utf-8")


def test_output_to_a_pipe_writes_to_it_and_does_not_replace_it(shop):
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    run("simulate", SAFE, "--output", "pipe")
    assert os.read(reader, 4) == b"SAFE"
    os.close(reader)


def test_a_saved_remedy_is_a_patch_that_git_applies(shop):
    run("simulate", SILENT, "--write-remedy", "fix.patch")
    subprocess.run(["git", "apply", "fix.patch"], check=True)
    assert "/ 100" not in (shop / "models/stg_orders.sql").read_text()


def test_annotations_and_junit_leave_the_json_whole(shop):
    done = run("check", SILENT, "--format", "json", "--annotations", "--junit", "gate.xml")
    assert json.loads(done.stdout)["allowed"] is False
    assert f"::error file={SILENT},line=1," in done.stderr
    assert "<failure" in (shop / "gate.xml").read_text()


@pytest.mark.parametrize(
    ("sql", "value"),
    [
        ("alter table raw.orders alter buyer type int", "Zoë"),
        ("update raw.orders set amount_cents = amount_cents * 2", "734"),
    ],
)
@pytest.mark.parametrize(
    "command", [["simulate"], ["negotiate"], ["check", "--annotations", "--junit", "gate.xml"]]
)
def test_no_values_covers_both_streams_and_every_file(shop, command, sql, value):
    def everything(*flags):
        done = run(*command, "migrations/3.sql", *flags)
        return done.stdout + done.stderr + "".join(file.read_text() for file in shop.glob("*.xml"))

    write_migration(shop, sql, "3")
    assert value in everything()
    assert value not in everything("--no-values").replace(str(shop), "")


def test_a_person_signs_and_accepts_the_numbers(shop):
    (shop / "court.yml").write_text("teams: {unowned: {approval: human}}")
    waiting = run("negotiate", SILENT)
    assert waiting.exit_code == 1
    assert waiting.stdout.count("AWAITING SIGNATURES") == 1

    signed = run("sign", SILENT, "--team", "unowned", "--by", "the controller", "--accept-numbers")
    assert signed.exit_code == 0
    assert "the controller accepts new numbers in revenue" in signed.stdout


def test_a_waiver_takes_an_unreadable_file_from_unchecked_to_allowed_until_it_is_edited(shop):
    file = write_migration(shop, "call tidy_up()", "3")
    blocked = run("check", file)
    (advised,) = (line.strip() for line in blocked.stdout.splitlines() if "--waive --by" in line)
    assert blocked.exit_code == 2
    assert advised in run("simulate", "migrations/3.sql").stderr

    waived = run(*shlex.split(advised)[1:])
    assert (waived.exit_code, waived.stdout.split()[:3]) == (0, ["WAIVED:", "NAME", "waived"])
    allowed = run("check", file)
    assert allowed.exit_code == 0
    assert "with 1 waiver" in allowed.stdout

    file.write_text("call tidy_up(1)")
    assert run("check", file).exit_code == 2


@pytest.mark.parametrize("command", ["simulate", "negotiate", "check"])
def test_a_real_blind_spot_is_told_once_with_the_way_to_waive_it(tmp_path, command):
    models = dict.fromkeys("abc", "select sum(cents) as cents from {{ source('raw', 'refunds') }}")
    root = make_project(tmp_path / "empty", "create table raw.refunds (cents integer)", models)
    file = write_migration(root, "alter table raw.refunds alter cents type double using cents / 100.0")

    done = run(command, file, "--project-dir", root)

    said = " ".join(done.stdout.split())
    assert (done.exit_code, said.count("has no rows"), said.count("--waive")) == (2, 1, 1)
    assert "Measured raw.refunds on duckdb" in said
