import shlex

import pytest

from contract_court.settings.load import load_settings, parse_settings
from tests.support.cli import run
from tests.support.migrations import write


def test_init_finds_the_migrations_and_their_tool_and_lists_reports_with_no_owner(shop):
    (shop / "db").mkdir()
    folder = (shop / "migrations").rename(shop / "db/migration")
    for file in list(folder.iterdir()):
        file.rename(folder / f"V{file.name.replace('_', '__')}")
    done = run("init")
    assert done.exit_code == 0
    assert "db/migration: 2 files, read as flyway migrations" in done.stdout
    assert "models/revenue.sql" in done.stdout
    assert "models/stg_orders.sql" not in done.stdout
    assert load_settings(shop).migrations == folder


def test_the_command_that_init_prints_gives_a_verdict_from_another_folder(shop, monkeypatch):
    monkeypatch.chdir(shop.parent)
    last_line = run("init", "--project-dir", shop).stdout.splitlines()[-1]
    assert run(*shlex.split(last_line)[1:]).stdout.startswith("SAFE")


def test_the_examples_in_the_written_file_are_valid_settings(shop):
    run("init")
    lines = (shop / "court.yml").read_text().splitlines()
    uncommented = [line.removeprefix("# ") for line in lines if not line.endswith(".")]
    settings = parse_settings("\n".join(uncommented), "court.yml", shop)
    assert (settings.applied_through, settings.teams["finance"].approval) == ("2_add", "human")


def test_an_existing_file_is_left_alone(shop):
    (shop / "court.yaml").write_text("default_team: data\n")
    assert run("init").exit_code == 0
    assert [(file.name, file.read_text()) for file in shop.glob("court.*")] == [
        ("court.yaml", "default_team: data\n")
    ]


def test_a_project_that_was_never_compiled_is_told_to_run_dbt(shop):
    (shop / "target/manifest.json").unlink()
    done = run("init")
    assert done.exit_code == 0
    assert "dbt compile" in done.stdout


def test_nothing_is_written_outside_a_dbt_project(tmp_path):
    assert run("init", "--project-dir", tmp_path).exit_code == 2
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("file", "folder"),
    [
        ("server/migrations/versions/ab12_x.py", "server/migrations"),
        ("packages/prisma/migrations/1_x/migration.sql", "packages/prisma/migrations"),
        ("../api/db/migrate/1_x.rb", "../api/db/migrate"),
    ],
)
def test_the_only_folder_in_the_repository_is_found(shop, file, folder):
    (shop / "migrations").rename(shop / "drafts")
    (shop.parent / ".git").mkdir()
    write(shop, {file: "", "node_modules/x/migrations/1_a.sql": "", "docs/migrations/README.md": ""})
    assert run("init").exit_code == 0
    assert load_settings(shop).migrations == (shop / folder).resolve()


def test_several_folders_are_offered_and_none_is_picked(shop):
    (shop / "migrations").rename(shop / "drafts")
    write(shop, {"billing/migrations/1_a.sql": "", "web/db/migrations/1_a.sql": ""})
    shown = run("init").stdout
    assert 'migrations: "billing/migrations"' in shown
    assert 'migrations: "web/db/migrations"' in shown
    assert load_settings(shop).migrations is None


def test_init_offers_with_dbt_only_where_a_model_needs_it(shop):
    assert "with_dbt" not in run("init").stdout
    manifest = shop / "target/manifest.json"
    manifest.write_text(
        manifest.read_text().replace('"name": "revenue"', '"name": "revenue", "language": "python"')
    )
    assert "with_dbt: true" in run("init").stdout
