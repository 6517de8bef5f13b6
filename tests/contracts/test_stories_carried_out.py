"""Each of the example's stories, by its printed steps and nothing else, with real dbt after every step.

The stories touch different tables, so they take each kind of step together and share dbt's builds.
"""

import json
import re
import shutil
from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal

import duckdb
import pytest

from contract_court.reporting.render import render
from tests.support.cases import court_on, day
from tests.support.dbt import dbt
from tests.support.plans import shell
from tests.support.stories import STORIES

pytestmark = pytest.mark.slow

PLANS = {
    "001_amount_in_dollars": ["replace", "expand", "readers", "retire"],
    "002_rename_country": ["replace", "expand", "readers", "retire"],
    "003_drop_ticket_priority": ["hold", "readers", "retire"],
    "004_storage_as_integer": ["replace", "expand", "consent", "readers", "retire"],
    "005_add_trial_days": [],
    "006_purge_card_bin": ["hold", "readers", "retire"],
    "007_backfill_refund_currency": ["hold", "consent", "retire", "refresh"],
}
AFTER_EVERY_END = 120
# The seeds would undo the migrations.
BUILD = ("build", "--exclude-resource-type", "seed")


@dataclass
class Team:
    """Takes the steps, and keeps the reports' rows after each build."""

    project: object
    cases: dict = field(default_factory=dict)
    numbers: dict = field(default_factory=dict)
    applied: str | None = None

    def court(self, on=0):
        return court_on(self.project, on, **({"applied_through": self.applied} if self.applied else {}))

    def take(self, *kinds):
        """Each story's steps of these kinds, as they are printed at that moment."""
        for story in (story for story, planned in PLANS.items() if set(planned) & set(kinds)):
            for step in (step for step in self.court().steps(story) if step.kind in kinds):
                assert not step.done, step
                if step.command:
                    shell(step.command, ".", CONTRACT_COURT_TODAY=str(day(0)))
                for place in step.lines[:1]:
                    self.stop_reading(story, *place.split(":"))

    def stop_reading(self, story, file, line):
        """What a person might do where a column is dropped: the first line that is listed gives NULL."""
        column = self.cases[story].measurement.effects[0].column
        lines = (self.project / file).read_text().split("\n")
        alias = f" as {column}" if lines[int(line) - 1].strip() == f"{column}," else ""
        lines[int(line) - 1] = lines[int(line) - 1].replace(column, f"cast(null as varchar){alias}")
        (self.project / file).write_text("\n".join(lines))

    def deploy(self, on):
        court = self.court(on)
        result = court.check()
        assert result.allowed, render(result)
        for name, path in zip(court.pending(), court.pending_files(), strict=True):
            self.sql(path.read_text())
            self.applied = name

    def sql(self, sql):
        with duckdb.connect(self.project / "warehouse.duckdb") as warehouse:
            return warehouse.execute(sql).fetchall()

    def record(self, moment):
        reports = [report.name for report in self.cases["005_add_trial_days"].measurement.reports]
        rows = {name: self.sql(f"from analytics.{name}") for name in reports if name != "plan_history"}
        self.numbers[moment] = {name: Counter(tuple(map(_cents, r)) for r in rows[name]) for name in rows}

    def build(self, moment):
        dbt(self.project, *BUILD)
        self.record(moment)


def _cents(value):
    return f"{value:.2f}" if isinstance(value, int | float | Decimal) else value


@pytest.fixture(scope="module")
def team(built_example, tmp_path_factory):
    project = tmp_path_factory.mktemp("stories") / "example"
    team = Team(shutil.copytree(built_example, project, ignore=shutil.ignore_patterns(".court", "logs")))
    court = team.court()
    with court.simulator.reusing_sandbox():
        team.cases = {story: court.negotiate(story) for story in PLANS}
        court.rule("006_purge_card_bin", by="the CTO", reason="The audit", notice_days=2, overlap_days=0)
    team.record("today")

    team.take("replace", "hold")
    team.deploy(on=1)
    team.build("expanded")

    team.take("consent")
    team.take("readers")
    team.build("moved")

    team.take("retire")
    team.deploy(on=AFTER_EVERY_END)
    refresh = team.court().steps("007_backfill_refund_currency")[-1]
    assert not refresh.done
    dbt(project, "run", "--full-refresh", "--select", *re.findall(r"(?m)^  (\w+)$", refresh.file.read_text()))
    team.build("retired")
    return team


def test_no_story_is_left_out():
    assert [f"{story}.sql" for story in PLANS] == STORIES


@pytest.mark.parametrize("story", PLANS)
def test_the_printed_steps_end_in_the_promised_numbers(team, story):
    steps = team.court().steps(story) if PLANS[story] else ()
    assert [(step.kind, step.done) for step in steps] == [(kind, True) for kind in PLANS[story]]
    assert team.numbers["expanded"] == team.numbers["today"]
    assert team.numbers["retired"] == team.numbers["moved"]

    contracts = {contract.change: contract for contract in team.court().contracts()}
    free = {party.name for c in contracts.values() if c.plan.by_hand for party in c.reports}
    moved = set(contracts["004_storage_as_integer"].plan.moved_reports)
    differing = {
        name for name, rows in team.numbers["retired"].items() if rows != team.numbers["today"][name]
    }
    assert moved <= differing <= moved | free
    if story in contracts:
        plan = contracts[story].plan
        assert plan.proven is not bool(plan.by_hand)
        changed = {party.name for party in contracts[story].reports} & differing
        assert plan.by_hand or changed == set(plan.moved_reports or ())


def test_the_rounded_numbers_are_those_that_were_put_to_the_team(team):
    case = json.loads(render(team.cases["004_storage_as_integer"], "json"))["simulation"]
    promised = case["models"]["storage_by_account"]["columns"]["peak_storage_gb"]["after"]
    assert team.sql("select sum(peak_storage_gb) from analytics.storage_by_account") == [(promised,)]
    assert "37 of 40 rows change" in case["headline"]
