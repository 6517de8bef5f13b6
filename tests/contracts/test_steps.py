"""The ordered plan, the readers' patch, and the gate's advice along the way."""

import json

import pytest

from contract_court.reporting.render import render
from tests.support.cases import DROP_CENTS, METAS, MODELS, PURE_RENAME, TO_DOLLARS, court_on, rules, shop
from tests.support.plans import done_kinds, models_in, shell, step_of
from tests.support.projects import compile_models, run_sql, write_migration

SOURCES = """\
sources:
  - name: raw
    tables:
      - name: plans  # billing's
        loaded_at_field: id
        columns:
          - name: cents
            description: The price in cents
            data_tests: [not_null]
          - name: region
            data_tests:
              - accepted_values: {values: [north, south]}
models:
  - name: mrr
    columns:
      - name: cents
        data_tests:
          - relationships: {to: "source('raw', 'plans')", field: cents}
"""
NORTH = {"northern": "select count(*) as n from {{ source('raw', 'plans') }} where region = 'north'"}


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.chdir(shop(tmp_path))
    (tmp_path / "models/sources.yml").write_text(SOURCES)
    return tmp_path


def planned(root, sql):
    return court_on(root).negotiate(write_migration(root, sql)).settlement


def test_the_steps_are_marked_done_as_they_are_taken_and_the_gate_names_the_next(root):
    steps = planned(root, TO_DOLLARS).steps
    assert [(s.kind, s.who, str(s.by or s.not_before)) for s in steps] == [
        ("replace", "table owner", "2026-03-16"),
        ("expand", "table owner", "2026-03-16"),
        ("readers", "finance", "2026-04-06"),
        ("retire", "table owner", "2026-04-06"),
    ]
    blocked = court_on(root).check()
    assert steps[0].command in blocked.violations[0].remedy
    assert blocked.judgements[0].steps == steps

    shell(steps[0].command, root)
    assert court_on(root).check().allowed
    run_sql(root, (root / "migrations/001_change.sql").read_text())
    shipped = {"applied_through": "001_change"}
    assert done_kinds(court_on(root, **shipped).steps("001_change")) == ["replace", "expand"]
    early = court_on(root, 20, **shipped).check([steps[3].file])
    assert early.violations[0].remedy.endswith(steps[2].command)

    shell(steps[2].command, root)
    compile_models(root, models_in(root), nodes=METAS)
    shell(steps[3].command, root)
    assert court_on(root, 20, **shipped).check().violations[0].remedy == "Wait until 2026-04-06."
    assert court_on(root, 35, **shipped).check().allowed
    (retire,) = root.glob("migrations/002_retire_*.sql")
    run_sql(root, retire.read_text())
    assert all(step.done for step in court_on(root, applied_through=retire.stem).steps("001_change"))


def test_every_view_has_the_same_steps(root):
    case = court_on(root).negotiate(write_migration(root, PURE_RENAME))
    listed = json.loads(render(case, "json"))["plan"]["steps"]
    gate = court_on(root).check()
    assert listed == json.loads(render(gate, "json"))["changes"][0]["plan"]["steps"]
    for text in (render(case, "text"), render(case, "markdown"), render(gate, "text")):
        places = [text.rindex(step["command"]) for step in listed if step["command"]]
        assert (len(places), places) == (3, sorted(places))


def test_the_patch_mends_the_yaml_that_names_the_source_column(root):
    shell(step_of(planned(root, PURE_RENAME).steps, "readers").command, root)
    expected = SOURCES.replace("name: cents", "name: price", 1).replace("field: cents", "field: price")
    assert (root / "models/sources.yml").read_text() == expected


def test_a_new_label_gets_an_edit_and_the_tests_list_follows(root):
    compile_models(root, MODELS | NORTH, nodes=METAS)
    migration = write_migration(root, "UPDATE raw.plans SET region = 'N' WHERE region = 'north'")
    measurement = court_on(root).simulate(migration)
    assert "had back" not in render(measurement, "text")
    assert measurement.remedy.proven
    for edit in ("where region = 'N'", "case region when 'N' then 'north' else region end", "[N, south]"):
        assert edit in measurement.remedy.diff


@pytest.mark.parametrize(
    "sql",
    [
        "UPDATE raw.plans SET region = CASE region WHEN 'north' THEN 'south' WHEN 'south' THEN 'north' END",
        "UPDATE raw.plans SET region = 'south'",
    ],
)
def test_where_no_edit_restores_the_numbers_the_readers_move_and_a_person_consents(root, sql):
    compile_models(root, MODELS | NORTH, nodes=METAS)
    settlement = planned(root, sql)
    plan = settlement.contract.plan
    assert (plan.moved_reports, "where region_v2 = 'north'" in settlement.remedy.read_text()) == (
        ("northern",),
        True,
    )
    assert [step.kind for step in settlement.steps] == ["replace", "expand", "consent", "readers", "retire"]
    assert "--team unowned --by NAME --accept-numbers" in settlement.steps[2].command


def test_a_drop_lists_the_lines_to_edit_and_is_not_called_proven(root):
    settlement = planned(root, DROP_CENTS)
    assert [step.kind for step in settlement.steps] == ["hold", "readers", "retire"]
    assert settlement.steps[1].lines == (
        "models/stg_plans.sql:1",
        "models/sources.yml:7",
        "models/sources.yml:18",
    )
    assert (settlement.remedy, settlement.contract.plan.proven) == (None, False)


def test_a_renamed_table_is_followed_by_the_sources_identifier(root):
    settlement = planned(root, "ALTER TABLE raw.plans RENAME TO tiers")
    readers = step_of(settlement.steps, "readers")
    shell(readers.command, root)
    assert (settlement.contract.plan.proven, readers.not_before) == (True, settlement.contract.ends_on)
    assert "      - name: plans\n        identifier: tiers" in (root / "models/sources.yml").read_text()


def test_a_reader_in_a_package_is_named_with_its_package_and_has_a_reason(root):
    compile_models(root, MODELS, nodes=METAS | {"stg_plans": {"package_name": "billing"}})
    (root / "dbt_packages/billing/models").mkdir(parents=True)
    (root / "models/stg_plans.sql").rename(root / "dbt_packages/billing/models/stg_plans.sql")
    measurement = court_on(root).simulate(write_migration(root, PURE_RENAME))
    assert measurement.reports[0].references[0].file == "dbt_packages/billing/models/stg_plans.sql"
    assert "installed package billing" in measurement.remedy.summary


def test_a_successor_may_be_added_in_one_migration_and_filled_in_the_next(root):
    planned(root, PURE_RENAME)
    write_migration(root, "ALTER TABLE raw.plans ADD COLUMN price INTEGER")
    alone = court_on(root).check()
    assert (alone.allowed, "still NULL in 2" in alone.warnings[0]) == (True, True)
    write_migration(root, "UPDATE raw.plans SET price = cents", "002_fill")
    assert court_on(root).check().allowed
    write_migration(root, "UPDATE raw.plans SET price = cents + 1", "002_fill")
    assert rules(court_on(root).check()) == {"silent-change"}


def test_a_migration_that_only_needs_a_blocked_one_waits_for_it(root):
    write_migration(root, f"{PURE_RENAME}; ALTER TABLE raw.plans ADD COLUMN t INTEGER")
    fill = write_migration(root, "UPDATE raw.plans SET t = 1", "002_fill")
    (violation,) = court_on(root).check([fill]).violations
    assert violation.message.startswith("002_fill waits for 001_change")
    assert (court_on(root).negotiate(fill).settlement.outcome, court_on(root).contracts()) == (
        "no_impact",
        (),
    )
    write_migration(root, "UPDATE raw.plans SET t = 1, price = 0", "002_fill")
    assert "silent-change" in rules(court_on(root).check([fill]))


def test_the_gate_names_the_signature_the_ruling_or_the_rejection(root):
    def remedies():
        return {violation.remedy for violation in court_on(root).check().violations}

    write_migration(root, PURE_RENAME)
    (root / "court.yml").write_text("owner: {max_notice_days: 1}")
    (escalated,) = remedies()
    assert "contract-court rule migrations/001_change.sql --by NAME" in escalated
    (root / "court.yml").write_text("teams: {finance: {approval: human}}")
    court_on(root).negotiate("001_change")
    (awaited,) = remedies()
    assert awaited.endswith("contract-court sign raw-plans-cents-renamed --team finance --by NAME")
    court_on(root).rule("001_change", by="the CTO", reason="Not now", reject=True)
    (rejected,) = remedies()
    assert rejected.startswith("the CTO rejected it on 2026-03-02: Not now.")
