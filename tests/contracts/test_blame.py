"""Effects that pass through one staging model, and the reports that each is blamed for."""

import shutil
from dataclasses import replace

import pytest

from contract_court.contracts.gate.blame import causes, harmful, narrowed
from contract_court.engines.differences import ColumnDiff, Samples, TableDiff
from contract_court.simulation.results import Outcome, Status
from tests.support.cases import (
    DROP_CENTS,
    METAS,
    MODELS,
    RENAME,
    RESCALE,
    court_on,
    measured,
    report,
    rules,
    shop,
)
from tests.support.gate import REWRITE, WIDEN
from tests.support.projects import compile_models, write_migration

BY_REGION = {"by_region": "select region, count(*) as plans from {{ ref('stg_plans') }} group by 1"}
REGION = replace(REWRITE, column="region")


def moved_to(total, *effects):
    subjects = tuple(effect.subject for effect in effects)
    diff = TableDiff(1, 1, (ColumnDiff("mrr", 100, total),), samples=Samples(subjects))
    outcome = Outcome(Status.UNCHANGED if total == 100 else Status.CHANGED, diff=diff, causes=subjects)
    return measured(effects, replace(report(), broken_pass=outcome, patched_pass=outcome))


@pytest.mark.parametrize(
    ("other", "total", "is_blamed"),
    [(REGION, 1, False), (REGION, 2, True), (replace(WIDEN, column="id"), 2, False)],
)
def test_new_values_that_are_harmless_alone_are_blamed_if_the_whole_moves_further(other, total, is_blamed):
    whole = narrowed(moved_to(total, RESCALE, other), [moved_to(1, RESCALE), moved_to(100, other)])
    assert causes(whole.findings[0], whole) == [RESCALE, other][: 1 + is_blamed]


def test_half_of_what_happens_to_a_column_does_not_clear_it():
    whole = narrowed(moved_to(1, WIDEN, RESCALE, REGION), [moved_to(100, WIDEN), moved_to(1, REGION)])
    assert causes(whole.findings[0], whole) == [WIDEN, RESCALE, REGION]


def test_a_report_that_the_patch_restores_was_harmed_by_the_rename_alone():
    assert harmful(measured([RENAME, REGION], report(causes=(RENAME.subject, REGION.subject)))) == [RENAME]


def test_an_accepted_rescale_and_another_contracts_rename_pass_in_one_sequence(tmp_path):
    root = shop(tmp_path)
    compile_models(root, MODELS | BY_REGION, nodes=METAS)
    (root / "court.yml").write_text("teams: {finance: {overlap_days: 0}, unowned: {overlap_days: 0}}")
    court_on(root).negotiate(write_migration(root, "UPDATE raw.plans SET cents = cents * 2"))
    court_on(root).negotiate(write_migration(root, "ALTER TABLE raw.plans RENAME region TO area", "002_area"))
    state = shutil.copytree(root / "target", root / "deployed")
    assert rules(court_on(root, 14, state=state).check()) == {"silent-change"}
    court_on(root).sign("001_change", team="finance", by="the controller", accept_numbers=True)
    assert court_on(root, 14).check().violations == ()
    assert court_on(root, 14, state=state).check().violations == ()


def test_a_key_that_is_widened_beside_a_drop_is_neither_bound_nor_replaced(tmp_path):
    root = shop(tmp_path)
    migration = write_migration(root, f"{DROP_CENTS}; ALTER TABLE raw.plans ALTER id TYPE BIGINT")
    contract = court_on(root).negotiate(migration).settlement.contract
    assert (contract.subjects, contract.successors) == (("raw.plans.cents",), ())
    assert court_on(root, 35).check().violations == ()
