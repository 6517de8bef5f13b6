"""The example, in two git repositories, with real Postgres, Alembic, dlt and dbt."""

import json
import runpy
import shlex
import shutil
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pytest

from contract_court import Court
from tests.support.cli import ROOT, run
from tests.support.plans import shell
from tests.support.postgres import Database, new_database
from tests.support.postgres_projects import scratch_url

pytestmark = pytest.mark.postgres

REPORTS = ("revenue", "discounts", "open_orders")
GIT = "git -c user.name=test -c user.email=test@example.com"
REVISION = """import sqlalchemy as sa
from alembic import op

revision = "{id}"
down_revision = "{parent}"


def upgrade():
    {body}
"""
CENTS = "(customer_id, status, amount_cents, discount_cents) values (1, 'paid', 700, 30)"
NO_DISCOUNT = "(customer_id, status, amount_cents) values (1, 'paid', 700)"
DOLLARS = "(customer_id, status, amount) values (1, 'paid', 7)"


@dataclass
class Company:
    shop: Path
    analytics: Path
    database: Database

    def commit(self):
        for repository in (self.shop, self.analytics):
            shell(f"git add -A && {GIT} commit -q --allow-empty -m next", repository)

    def revise(self, id_, parent, body):
        text = REVISION.format(id=id_, parent=parent, body=body)
        (self.shop / f"migrations/versions/{id_}_change.py").write_text(text)

    def deploy(self, target="head"):
        from alembic import command, config

        command.upgrade(config.Config(self.shop / "alembic.ini"), target)
        self.commit()

    def sync_and_build(self):
        runpy.run_path(self.analytics / "load.py", run_name="__main__")
        shell("dbt build", self.analytics)
        with duckdb.connect(self.analytics / "warehouse.duckdb", read_only=True) as warehouse:
            return {name: warehouse.sql(f"from {name}").fetchall()[0][0] for name in REPORTS}

    def court(self, command, *arguments):
        """As the application's developer would run it."""
        with chdir(self.shop):
            done = run(command, *arguments, "--project-dir", self.analytics, "--format", "json")
        assert done.exit_code in (0, 1), done.output
        return json.loads(done.stdout)

    def violations(self, *arguments):
        answer = self.court("check", "--new", "--base", "shipped", *arguments)
        assert any(change["simulation"] for change in answer["changes"]), answer
        return {violation["rule"] for violation in answer["violations"]}


@pytest.fixture(scope="module")
def scratch():
    with scratch_url() as url:
        yield url


@pytest.fixture
def company(tmp_path, scratch, monkeypatch):
    """The shop at its first revision. Only its repository has the branch `shipped`."""
    shop, analytics = (
        shutil.copytree(ROOT / "examples/application" / name, tmp_path / name)
        for name in ("shop", "analytics")
    )
    shell("git init -q -b main", analytics)
    shell("git init -q -b shipped", shop)
    with new_database() as database:
        monkeypatch.setenv("DATABASE_URL", database.url)
        monkeypatch.setenv("RUNTIME__DLTHUB_TELEMETRY", "false")
        monkeypatch.setenv("DLT_DATA_DIR", str(tmp_path / "dlt"))
        monkeypatch.setenv("CONTRACT_COURT_APPLICATION_URL", database.reader_url)
        monkeypatch.setenv("CONTRACT_COURT_SCRATCH_URL", scratch)
        (shop / "migrations/versions/0002_dollars.py").rename(tmp_path / "0002_dollars.py")
        made = Company(shop, analytics, database)
        made.deploy()
        database.run((shop / "rows.sql").read_text())
        database.grant_select("public")
        yield made


def predicted(said, today):
    """Each report's total after the sync, as the measurement has it."""
    totals = dict(today)
    for report in said.reports:
        outcome = report.broken_pass
        if outcome.status != "unchanged":
            (column,) = outcome.diff.columns
            assert (outcome.status, column.before) == ("changed", today[report.name])
            totals[report.name] = column.after
    return totals


def test_five_changes_do_what_was_said(company, tmp_path):
    dollars = (tmp_path / "0002_dollars.py").read_text().partition("def upgrade():\n")[2].strip()
    harmless = """op.add_column("orders", sa.Column("note", sa.Text))
    op.execute("update orders set note = 'old'; update sessions set token = md5(token)")"""
    label = """op.execute("alter type order_status rename value 'open' to 'pending'")"""
    # Each change, the reports that it moves, the order that is then placed, and what that adds to them.
    changes = [
        (harmless, set(), CENTS, (700, 30, 0)),
        ('op.execute("delete from customers where closed")', set(REPORTS), CENTS, (700, 30, 0)),
        (label, {"open_orders"}, CENTS, (700, 30, 0)),
        ('op.drop_column("orders", "discount_cents")', {"discounts"}, NO_DISCOUNT, (700, 0, 0)),
        (dollars, {"revenue"}, DOLLARS, (0, 0, 0)),
    ]
    today = company.sync_and_build()
    for number, (body, moved, order, added) in enumerate(changes, 2):
        company.revise(f"{number:04}", f"{number - 1:04}", body)
        with chdir(company.shop):
            (judged,) = Court.open(company.analytics).check(base="shipped", new_only=True).judgements
        assert judged.allowed == (not moved)
        said = judged.measurement
        assert (said.verdict, said.rehearsed_on[:8]) == ("silent" if moved else "safe", "postgres")
        totals = predicted(said, today)
        assert {name for name in REPORTS if totals[name] != today[name]} == moved

        company.deploy()
        company.database.run(f"insert into orders {order}")
        today = company.sync_and_build()
        assert today == {name: totals[name] + more for name, more in zip(REPORTS, added, strict=True)}


def test_one_contract_from_the_first_block_to_the_retire_step(company, tmp_path, monkeypatch):
    revenue = company.sync_and_build()["revenue"]

    def trade(*orders):
        nonlocal revenue
        for order in orders:
            company.database.run(f"insert into orders {order}")
            revenue += 700
        assert company.sync_and_build()["revenue"] == revenue

    monkeypatch.setenv("CONTRACT_COURT_TODAY", "2031-03-03")
    shutil.copy(tmp_path / "0002_dollars.py", company.shop / "migrations/versions")
    blocked = company.court("check", "--new", "--base", "shipped")
    remedy = next(each["remedy"] for each in blocked["violations"] if each["rule"] == "no-contract")
    deal = company.court(*shlex.split(remedy.removeprefix("Run: "))[1:])
    steps = {step["kind"]: step for step in deal["plan"]["steps"]}
    assert list(steps) == ["replace", "expand", "readers", "retire"]
    assert "app_orders" not in Path(steps["replace"]["file"]).read_text()

    shell(steps["replace"]["command"], company.shop)
    shell(f"git add -A && {GIT} commit -q -m contract", company.analytics)
    assert company.violations() == set()
    company.deploy()
    trade(CENTS, DOLLARS)

    # An unrelated revision ships meanwhile, and the retire step has to follow it.
    company.revise("0003", "0002", 'op.create_index("by_token", "sessions", ["token"])')
    company.deploy()
    monkeypatch.setenv("CONTRACT_COURT_TODAY", steps["retire"]["not_before"])
    with chdir(company.shop):
        court = Court.open(company.analytics)
        (contract,) = court.contracts()
        assert [drift.rows for drift in court.drift()] == [0]
        shell(court.steps(contract.name)[-1].command, company.shop)
    assert company.violations() == {"silent-change"}

    shell(steps["readers"]["command"], company.shop)
    trade(CENTS)
    shell(f"git add -A && {GIT} commit -q -m readers", company.analytics)
    assert company.violations() == set()
    company.deploy()
    trade(DOLLARS)

    court = Court.open(company.analytics)
    assert court.drift() == ()
    assert all(step.done for step in court.steps(contract.name))
