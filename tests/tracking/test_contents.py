"""What needs no tracking server."""

import subprocess
import sys

import pytest

from contract_court import Verdict
from contract_court.court.tracking import FinishedRun
from contract_court.settings.schema import MLflowSettings
from contract_court.tracking.contents import contents_of
from tests.support.cases import RENAME, TO_DOLLARS, court_on, measured, report, shop
from tests.support.projects import write_migration


@pytest.mark.parametrize(
    "sql",
    [
        "CREATE ROLE reader LOGIN PASSWORD 'it''s hush'",
        "CREATE USER reader IDENTIFIED WITH caching_sha2_password BY 'hush'",
        "CREATE USER MAPPING FOR reader SERVER s OPTIONS (user 'u', password 'hush')",
        "CREATE SUBSCRIPTION reader CONNECTION 'host=a password=hush' PUBLICATION p",
        "CREATE SUBSCRIPTION reader CONNECTION 'postgresql://u:hush@a/b' PUBLICATION p",
        "CREATE STAGE reader CREDENTIALS = (AWS_SECRET_KEY = 'hush')",
        "CREATE ROLE reader PASSWORD $$hush$$",
        "CREATE ROLE reader PASSWORD $x$it's $$ hush$x$",
        "DO $$ BEGIN EXECUTE 'CREATE ROLE reader PASSWORD ''hush'''; END $$",
        'CREATE USER reader IDENTIFIED BY "hush"',
    ],
)
def test_a_password_in_the_migration_is_not_logged(sql):
    contents = contents_of(FinishedRun(measured([RENAME], report(), sql=sql), MLflowSettings()))
    assert "reader" in contents.files["page.html"]
    assert "hush" not in repr(contents)


def test_a_password_in_the_migrations_comment_is_not_logged_as_its_intent(tmp_path):
    migration = write_migration(shop(tmp_path), f"-- Run on postgresql://reader:hush@a/b\n{TO_DOLLARS}")
    case = court_on(tmp_path).negotiate(migration)
    for result in (case, case.talks):
        contents = contents_of(FinishedRun(result, MLflowSettings()))
        assert "reader:***@a/b" in contents.files["result.json"]
        assert "hush" not in repr(contents)


def test_an_address_that_no_process_can_be_given_loses_no_verdict(tmp_path, caplog):
    migration = write_migration(shop(tmp_path), TO_DOLLARS)
    assert court_on(tmp_path, mlflow={"url": "runs\0"}).simulate(migration).verdict is Verdict.SILENT
    assert "not logged" in caplog.text


def test_without_the_extra_the_verdict_comes_with_a_warning(tmp_path, monkeypatch, caplog):
    (tmp_path / "mlflow.py").write_text("raise ImportError")
    monkeypatch.syspath_prepend(tmp_path)
    root = shop(tmp_path / "shop")
    court = court_on(root, mlflow={"url": str(tmp_path / "runs")})
    assert court.simulate(write_migration(root, TO_DOLLARS)).verdict is Verdict.SILENT
    assert 'pip install ".[mlflow]"' in caplog.text


def test_nothing_of_it_is_imported_unless_it_is_set(tmp_path):
    migration = write_migration(shop(tmp_path), TO_DOLLARS)
    program = (
        "import sys; from contract_court import Court; Court.open(sys.argv[1]).simulate(sys.argv[2]);"
        "print([name for name in sys.modules if 'mlflow' in name or 'tracking' in name])"
    )
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path, migration], text=True) == "[]\n"
