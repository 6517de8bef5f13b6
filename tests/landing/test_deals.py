"""Contracts, `--base` and `init` for an application that is known by its landed tables."""

import ast
import doctest
from pathlib import Path

import pytest

from contract_court import Court
from contract_court.errors import CourtError
from contract_court.landing import loaders
from contract_court.migrations import new_files
from contract_court.migrations.read import read_change
from contract_court.migrations.revisions import Revision
from contract_court.settings.load import load_settings
from tests.support.application import landed_project, write
from tests.support.cli import run
from tests.support.plans import shell, step_of

COMMIT = "git add -A && git -c user.name=test -c user.email=test@example.com commit -q -m start"


@pytest.mark.parametrize("module", [loaders, new_files])
def test_the_examples_in_docstrings_run(module):
    result = doctest.testmod(module)
    assert result.attempted and not result.failed


def test_a_revision_gives_back_its_statements(tmp_path):
    statements = [
        "UPDATE t SET a = ':b', c = d::int",
        "CREATE FUNCTION f() AS $$\nBEGIN x := '\\\"'; END\n$$",
    ]
    file = tmp_path / "abc_step.py"
    file.write_text(new_files.revision_text(Revision("abc", ("a", "b")), statements, ['Say """ and \\']))
    assert [each.text for each in read_change(file, "postgres").up] == statements
    assert ast.get_docstring(ast.parse(file.read_text())) == 'Say """ and \\'


def test_a_plan_is_in_the_applications_names_and_its_patch_in_the_warehouses(tmp_path):
    root = landed_project(tmp_path, dialect="mysql")
    write(root, "V7__total.sql", "ALTER TABLE orders CHANGE cents totalCents INT")
    deal = Court.open(root).negotiate("V7__total").settlement
    assert deal.contract.plan.proven, deal.contract.plan.proof
    assert "ALTER TABLE orders ADD COLUMN `totalCents` INT" in deal.expand.read_text()
    assert "sum(total_cents)" in deal.remedy.read_text()
    assert "V8__retire_" in step_of(deal.steps, "retire").command


@pytest.fixture
def two_repositories(tmp_path):
    """The application's has the branch `shipped`, with one pending migration, and the project's has not."""
    shop = tmp_path / "shop"
    write(shop, "001_old.sql", "ALTER TABLE orders DROP COLUMN cents")
    analytics = landed_project(tmp_path / "analytics", migrations="../shop/migrations")
    shell(f"git init -q -b shipped && {COMMIT}", shop)
    shell(f"git init -q -b main && {COMMIT}", analytics)
    write(shop, "002_new.sql", "ALTER TABLE orders ADD COLUMN note text")
    return shop, analytics


def test_base_tells_the_new_migrations_of_another_repository(two_repositories, monkeypatch):
    shop, analytics = two_repositories
    monkeypatch.chdir(shop)
    result = Court.open(analytics).check(base="shipped", new_only=True)
    assert [judgement.change for judgement in result.judgements] == ["002_new"]
    assert result.allowed


def test_the_repository_of_the_pull_request_must_have_the_base(two_repositories, monkeypatch):
    _, analytics = two_repositories
    monkeypatch.chdir(analytics)
    with pytest.raises(CourtError, match="can't read --base shipped"):
        Court.open(analytics).check(base="shipped")


def test_a_pull_request_cannot_unmap_the_table_that_it_migrates(tmp_path, monkeypatch):
    root = landed_project(tmp_path)
    shell(f"git init -q -b main && {COMMIT}", root)
    landed_project(root, "", application={"tables": {"customers": "raw.app_customers"}})
    write(root, "001_drop.sql", "ALTER TABLE orders DROP COLUMN cents")
    (violation,) = Court.open(root).check(base="main").violations
    assert "application.tables" in violation.message


def test_init_writes_the_map_and_the_dialect(tmp_path):
    root = landed_project(tmp_path)
    Path(root, "court.yml").unlink()
    write(root, "001_start.sql", "CREATE TABLE `orders` (id INT AUTO_INCREMENT) ENGINE=InnoDB")
    assert "raw.app_{table}" in run("init", "--project-dir", root).stdout
    settings = load_settings(root)
    assert (settings.dialect, settings.application.loader) == ("mysql", "fivetran")
    assert settings.application.tables == {"*": "raw.app_{table}"}


def test_init_only_offers_the_map_if_the_migrations_name_the_warehouse(tmp_path):
    root = landed_project(tmp_path)
    Path(root, "court.yml").unlink()
    write(root, "001_start.sql", "ALTER TABLE raw.app_orders ADD COLUMN note text")
    assert "If the migrations run on that application" in " ".join(
        run("init", "--project-dir", root).stdout.split()
    )
    assert not load_settings(root).application.is_set
