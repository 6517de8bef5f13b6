import html
import json
import subprocess

import pytest

from contract_court.contracts.plan.spelling import Spelling
from contract_court.contracts.plan.steps import script
from contract_court.migrations.read import read_change
from contract_court.reporting.render import render
from tests.support.cases import DROP_CENTS, METAS, MODELS, PURE_RENAME, TO_DOLLARS, court_on, rules, shop
from tests.support.projects import compile_models, make_project, run_sql, write_migration

BY_REGION = {"by_region": "select region, count(*) as plans from {{ ref('stg_plans') }} group by 1"}


def planned(root, sql, **flags):
    return court_on(root, **flags).negotiate(write_migration(root, sql)).settlement


def carry_out(root, settlement):
    """Each step passes the gate on its day, and is then applied to the source."""
    for step, on in ((settlement.expand, 14), (settlement.retire, 35)):
        assert court_on(root, on).check([step]).violations == ()
        run_sql(root, step.read_text())


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("postgres", TO_DOLLARS.replace("DOUBLE", "numeric(10, 2)")),
        (
            "postgres",
            "ALTER TABLE raw.plans RENAME cents TO amount; UPDATE raw.plans SET amount = amount / 100",
        ),
        (
            "mysql",
            "ALTER TABLE raw.plans CHANGE cents amount DOUBLE; UPDATE raw.plans SET amount = amount / 100",
        ),
        ("snowflake", "ALTER TABLE raw.plans RENAME COLUMN cents TO price"),
        ("bigquery", "UPDATE raw.plans SET cents = cents * 10 WHERE TRUE"),
        ("databricks", "ALTER TABLE raw.plans RENAME COLUMN cents TO `List Price`"),
    ],
)
def test_the_plan_is_proven_in_the_migrations_dialect(tmp_path, dialect, sql):
    plan = planned(shop(tmp_path), sql, dialect=dialect).contract.plan
    assert (plan.dialect, plan.proven, bool(plan.expand)) == (dialect, True, True), plan.proof


def test_a_change_in_place_goes_on_under_another_name(tmp_path):
    root = shop(tmp_path)
    carry_out(root, planned(root, "UPDATE raw.plans SET cents = cents + 1 WHERE id = 1"))
    assert run_sql(root, "SELECT cents_v2 FROM raw.plans") == [(2000,), (4950,), (None,)]


def test_a_successor_has_the_collation_that_its_column_was_to_get(tmp_path):
    root = shop(tmp_path)
    shouted = "select count(*) as n from {{ source('raw', 'plans') }} where region = upper(region)"
    compile_models(root, MODELS | {"shouted": shouted}, nodes=METAS)
    run_sql(root, "UPDATE raw.plans SET region = 'north'")
    settlement = planned(root, "ALTER TABLE raw.plans ALTER region TYPE TEXT COLLATE nocase")
    run_sql(root, settlement.expand.read_text())
    assert run_sql(root, "SELECT count(*) FROM raw.plans WHERE region_v2 = 'NORTH'") == [(3,)]


def test_the_remedy_for_a_change_in_place_reads_the_plans_successor(tmp_path):
    root = shop(tmp_path)
    compile_models(root, MODELS | BY_REGION, nodes=METAS)
    case = court_on(root).negotiate(write_migration(root, "UPDATE raw.plans SET cents = cents * 10"))
    plan = case.settlement.contract.plan
    assert (case.measurement.remedy, plan.proven, plan.moved_reports) == (None, True, ())
    assert plan.remedy in case.settlement.steps[2].command
    assert any(line.split()[:1] == ["remedy"] for line in render(case, "text").splitlines())
    assert case.settlement.remedy.read_text().strip() in html.unescape(render(case, "html"))

    run_sql(root, case.settlement.expand.read_text())
    subprocess.run(["git", "apply", json.loads(render(case, "json"))["plan"]["remedy"]], cwd=root, check=True)
    staging = (root / "models/stg_plans.sql").read_text().replace("{{ source('raw', 'plans') }}", "raw.plans")
    run_sql(root, case.settlement.retire.read_text())
    assert run_sql(root, f"SELECT dollars FROM ({staging})") == [(19.99,), (49.5,), (None,)]


def test_the_retire_step_is_covered_when_the_expand_step_took_over_the_migrations_file(tmp_path):
    root = shop(tmp_path)
    first = planned(root, f"{PURE_RENAME}; ALTER TABLE raw.plans DROP COLUMN region")
    run_sql(root, write_migration(root, first.expand.read_text()).read_text())
    moved = {"stg_plans": MODELS["stg_plans"].replace("cents", "price")}
    compile_models(root, MODELS | moved, nodes=METAS)
    retire = write_migration(root, first.retire.read_text(), "002_retire")
    court = court_on(root, 35, applied_through="001_change")
    assert court.check().violations == ()
    assert court.negotiate(retire).settlement.contract == first.contract


@pytest.mark.parametrize(("condition", "proven"), [("id = 1", True), ("price > 40000", False)])
def test_the_retire_step_deletes_the_rows_and_does_not_rescale_again(tmp_path, condition, proven):
    sql = f"{PURE_RENAME}; UPDATE raw.plans SET price = price * 10; DELETE FROM raw.plans WHERE {condition}"
    settlement = planned(shop(tmp_path), sql)
    steps = [passage.text.split()[0] for passage in read_change(settlement.retire).up]
    assert (steps, settlement.contract.plan.proven) == (["DELETE", "ALTER"], proven)


def test_a_column_of_a_table_that_is_renamed_has_no_successor(tmp_path):
    settlement = planned(shop(tmp_path), f"{TO_DOLLARS} ALTER TABLE raw.plans RENAME TO tiers")
    assert (settlement.expand, "tiers" in settlement.retire.read_text()) == (None, True)


def test_several_columns_share_one_plan_and_what_needs_no_contract_is_named(tmp_path):
    root = shop(tmp_path)
    compile_models(root, MODELS | BY_REGION, nodes=METAS)
    drops = "ALTER TABLE raw.plans DROP COLUMN region; ALTER TABLE raw.plans DROP COLUMN note"
    settlement = planned(root, TO_DOLLARS + drops)
    assert "drops raw.plans.note" in settlement.contract.plan.proof
    carry_out(root, settlement)
    assert run_sql(root, "FROM raw.plans LIMIT 1") == [(1, "a", 19.99)]


@pytest.mark.parametrize("sql", [DROP_CENTS, "ALTER TABLE raw.plans RENAME TO tiers", "DROP TABLE raw.plans"])
def test_with_no_successor_the_change_is_its_own_retire_step(tmp_path, sql):
    root = shop(tmp_path)
    settlement = planned(root, sql)
    assert settlement.expand is None
    assert rules(court_on(root, 34).check([settlement.retire])) == {"too-early"}
    assert court_on(root, 35).check([settlement.retire]).allowed


def test_an_expand_step_that_would_break_a_report_is_not_called_proven(tmp_path):
    source = (
        "CREATE TABLE raw.a AS SELECT 1 AS id, 5 AS cents; CREATE TABLE raw.b AS SELECT 1 AS id, 2 AS amount"
    )
    joined = "select cents, amount from {{ source('raw', 'a') }} join {{ source('raw', 'b') }} using (id)"
    root = make_project(tmp_path, source, {"joined": joined})
    plan = planned(root, "ALTER TABLE raw.a RENAME COLUMN cents TO amount").contract.plan
    assert (plan.proven, "joined" in plan.proof) == (False, True)


def test_values_that_the_plan_cannot_reproduce_are_not_promised(tmp_path):
    root = shop(tmp_path)
    run_sql(root, "CREATE TABLE raw.rates AS SELECT 1 AS id, 3 AS rate")
    convert = "UPDATE raw.plans SET amount = amount * rate FROM raw.rates WHERE rates.id = plans.id"
    contract = planned(root, TO_DOLLARS + convert).contract
    assert (contract.plan.proven, contract.successors[0].expression) == (False, None)


def test_a_migration_outside_the_project_is_negotiated_too(tmp_path):
    outside = write_migration(tmp_path, TO_DOLLARS)
    assert court_on(shop(tmp_path / "shop")).negotiate(outside).settlement.contract.plan.proven


def test_a_view_serves_a_column_that_cannot_stay(tmp_path):
    root = shop(tmp_path)
    (root / "court.yml").write_text("owner: {max_overlap_days: 0, max_view_days: 30}")
    assert planned(root, DROP_CENTS).outcome == "escalated"
    settlement = planned(root, TO_DOLLARS)
    assert (settlement.contract.terms.view, settlement.contract.plan.proven) == (True, True), (
        settlement.contract.plan
    )
    carry_out(root, settlement)
    assert run_sql(root, "FROM raw.plans LIMIT 1") == [(1, "north", "a", 19.99)]


@pytest.mark.parametrize("tool", ["plain", "dbmate", "goose", "liquibase"])
def test_a_step_is_laid_out_for_the_users_tool(tmp_path, tool):
    step = tmp_path / "step.sql"
    step.write_text(script([f"{DROP_CENTS} -- at last", "DROP TABLE t;"], tool, "id", ["one\nDROP TABLE u;"]))
    change = read_change(step)
    assert (change.tool, len(change.up), change.down) == (tool, 2, ())


def test_names_are_quoted_only_where_they_must_be():
    names = ["cents", "CENTS", "Cents", "order", 'a"b']
    assert [Spelling("postgres").name(name) for name in names] == [
        "cents",
        '"CENTS"',
        '"Cents"',
        '"order"',
        '"a""b"',
    ]
    assert [Spelling("snowflake").name(name) for name in names[:2]] == ["cents", "CENTS"]
