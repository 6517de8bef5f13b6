"""The gate and the talks, where the harm shows only in dbt's next ordinary run."""

import pytest

from tests.simulation.next_run import test_next_run
from tests.simulation.next_run.test_next_run import INCREMENTAL, MENDED, NEW_IDS, RESCALE, SALES, TOTAL
from tests.support.cases import court_on, files_in, rules
from tests.support.projects import run_sql, write_migration

sales = test_next_run.sales

EVERY_COLUMN = f"select * from {SALES} {NEW_IDS}"
STORED_WHOLE = "CREATE TABLE main.stg_sales AS FROM raw.sales;"


def test_stored_rows_in_the_old_unit_get_a_conversion_and_need_a_person_to_vouch_for_it(sales):
    root, flags = sales(edited=MENDED)
    migration = write_migration(root, RESCALE)
    blocked = court_on(root, **flags).check()
    assert (rules(blocked), "stored rows" in blocked.violations[1].remedy) == (
        {"no-contract", "silent-change"},
        True,
    )
    settlement = court_on(root, **flags).negotiate(migration).settlement
    assert (list(settlement.plan_files), settlement.contract.plan.proven) == (["retire", "convert"], True)
    assert not court_on(root, **flags).negotiate(migration).settlement.written
    assert rules(court_on(root, 99, **flags).check([settlement.retire])) == {"silent-change"}
    court_on(root).sign(migration, team="unowned", by="the analyst", accept_numbers=True)
    assert court_on(root, 99, **flags).check([settlement.retire]).allowed

    before = run_sql(root, TOTAL.replace("{{ ref('stg_sales') }}", "stg_sales"))
    for step in settlement.plan_files.values():
        run_sql(root, step.read_text())
    assert run_sql(root, MENDED.replace("{{ ref('stg_sales') }}", "stg_sales")) == before


def test_with_no_conversion_the_plan_names_the_models_to_refresh(sales):
    root, flags = sales(edited=TOTAL.replace("sum(amount)", "sum(amount - 7)"))
    migration = write_migration(root, "UPDATE raw.sales SET amount = amount + 7")
    settlement = court_on(root, **flags).negotiate(migration).settlement
    assert list(settlement.plan_files) == ["retire", "refresh"]
    assert "\n  stg_sales\n" in settlement.refresh.read_text()


@pytest.mark.parametrize(("overlap", "steps"), [(0, ["retire", "convert"]), (5, ["expand", "retire"])])
def test_an_earlier_contract_gains_the_conversion_only_if_its_plan_runs_that_migration(sales, overlap, steps):
    root, _ = sales()
    (root / "court.yml").write_text(f"needs: {{revenue: {{overlap_days: {overlap}}}}}")
    migration = write_migration(root, RESCALE)
    first = court_on(root).negotiate(migration).settlement.contract
    before = files_in(root / "contracts")
    (root / "shop.duckdb").unlink()
    _, flags = sales(edited=MENDED)
    second = court_on(root, 1, **flags).negotiate(migration).settlement
    assert [step for step in second.plan_files if step != "remedy"] == steps
    assert (second.contract.ends_on, second.contract.signatures) == (first.ends_on, first.signatures)
    assert before.items() <= files_in(root / "contracts").items()


def test_a_report_that_dbt_would_skip_needs_a_contract_and_names_the_test(sales):
    tests = {"has_note": f"select * from {SALES} where note is null"}
    root, _ = sales(f"select id, amount from {SALES}", {"materialized": "view"}, "", tests=tests)
    (root / "court.yml").write_text("needs: {revenue: {overlap_days: 0}}")
    migration = write_migration(root, "UPDATE raw.sales SET note = NULL")
    (violation,) = court_on(root).check().violations
    assert violation.message.endswith("dbt would skip revenue, because has_note would fail.")
    court_on(root).negotiate(migration)
    ended = court_on(root, 99).check()
    assert (ended.allowed, "would still crash: revenue" in ended.warnings[0]) == (True, True)


def test_a_rename_does_not_take_the_blame_for_harm_in_the_next_run(sales):
    root, _ = sales(EVERY_COLUMN, source=STORED_WHOLE)
    both = "ALTER TABLE raw.sales RENAME amount TO cents; ALTER TABLE raw.sales DROP COLUMN note"
    contract = court_on(root).negotiate(write_migration(root, both)).settlement.contract
    assert set(contract.subjects) == {"raw.sales.amount", "raw.sales.note"}


@pytest.mark.parametrize(("on_schema_change", "proven"), [("fail", False), ("append_new_columns", True)])
def test_an_expand_step_is_proven_in_the_next_run_too(sales, on_schema_change, proven):
    root, _ = sales(EVERY_COLUMN, INCREMENTAL | {"on_schema_change": on_schema_change}, STORED_WHOLE)
    migration = write_migration(root, "ALTER TABLE raw.sales RENAME amount TO cents")
    settlement = court_on(root).negotiate(migration).settlement
    plan = settlement.contract.plan
    assert (plan.proven, "stg_sales and revenue" in plan.proof) == (proven, not proven)
    assert court_on(root).check([settlement.expand]).allowed is proven


def test_an_expand_step_that_makes_a_snapshot_keep_every_row_twice_is_not_proven(sales):
    config = {"materialized": "snapshot", "strategy": "check", "check_cols": "all", "unique_key": "id"}
    root, _ = sales(f"select * from {SALES}", config, "")
    migration = write_migration(root, "ALTER TABLE raw.sales RENAME amount TO cents")
    plan = court_on(root).negotiate(migration).settlement.contract.plan
    assert (plan.proven, "unchanged in dbt's next run" in plan.proof) == (False, True)
