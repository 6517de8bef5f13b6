"""Measurements and contracts made by hand, and a small project for the real thing."""

from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

from contract_court import Court
from contract_court.contracts.format import signatures
from contract_court.contracts.format.clauses import clause_of
from contract_court.contracts.format.document import Contract, Party, Plan, Promise
from contract_court.contracts.format.store import StoredContract
from contract_court.negotiation.terms import Terms
from contract_court.simulation.results import Effect, EffectKind, Finding, Measurement, Outcome, Status
from tests.support.projects import make_project

SIGNED_ON = date(2026, 3, 2)

RENAME = Effect(EffectKind.RENAMED, "raw.plans", "cents", new_name="amount")
RESCALE = Effect(EffectKind.RESCALED, "raw.plans", "cents", factor=0.01)
DROP = Effect(EffectKind.DROPPED, "raw.plans", "cents", lossless=False)
PROMISE = Promise("raw.plans", "cents", "amount", "DOUBLE", '"cents" / 100')


def day(offset):
    return SIGNED_ON + timedelta(offset)


def report(name="mrr", broken="broken", patched="unchanged", causes=("raw.plans.cents",), team="finance"):
    first, second = (Outcome(Status(status), causes=causes) for status in (broken, patched))
    return Finding(name, name, is_report=True, team=team, broken_pass=first, patched_pass=second)


def measured(effects, *findings, **fields):
    return Measurement("001_change", "migrations/001_change.sql", tuple(effects), findings, **fields)


def contract(effects=(RENAME, RESCALE), successors=(PROMISE,), sql="", **fields):
    """Signed on day 0. It starts on day 14 and ends on day 35."""
    draft = Contract(
        name="cents",
        version=1,
        change="001_change",
        owner="billing",
        effects=tuple(clause_of(effect, sql) for effect in effects),
        successors=tuple(successors),
        reports=(Party("mrr", "finance", 14, 21, numbers_move=True),),
        terms=Terms(14, 21),
        plan=Plan("cents.v1.retire.sql", "cents.v1.expand.sql" if successors else None),
    )
    return signatures.next_version(None, signatures.signed_by_agents(replace(draft, **fields), SIGNED_ON))


def accepted(signed, team="finance"):
    return signatures.next_version(
        signed, signatures.accepted_by_person(signed, team, "controller", "", day(1))
    )


def record(signed, **fields):
    return StoredContract(signed, Path(f"{signed.name}.v{signed.version}.yml"), **fields)


SOURCE = """
    CREATE TABLE raw.plans (id INTEGER, cents INTEGER, region VARCHAR, note VARCHAR);
    INSERT INTO raw.plans VALUES (1, 1999, 'north', 'a'), (2, 4950, 'south', 'b'), (3, NULL, 'south', 'c');
"""
MODELS = {
    "stg_plans": "select id, cents / 100.0 as dollars, region from {{ source('raw', 'plans') }}",
    "mrr": "select sum(dollars) as mrr from {{ ref('stg_plans') }}",
}
MOVED_RIGHTLY = MODELS | {"stg_plans": MODELS["stg_plans"].replace("cents / 100.0", "amount")}
MOVED_IN_HASTE = MODELS | {"stg_plans": MODELS["stg_plans"].replace("cents", "amount")}
METAS = {"mrr": {"meta": {"owner": "finance", "refresh_days": 7}}}

TO_DOLLARS = """
    ALTER TABLE raw.plans RENAME COLUMN cents TO amount;
    ALTER TABLE raw.plans ALTER COLUMN amount TYPE DOUBLE USING amount / 100.0;
"""
PURE_RENAME = "ALTER TABLE raw.plans RENAME COLUMN cents TO price"
DROP_CENTS = "ALTER TABLE raw.plans DROP COLUMN cents"


def shop(root):
    """Its one report needs 14 days of notice and 21 of overlap, so a contract of day 0 ends on day 35."""
    return make_project(root, SOURCE, MODELS, nodes=METAS)


def court_on(root, offset=0, **flags):
    return Court.open(root, today=day(offset), cache=False, **flags)


def rules(result):
    return {violation.rule.value for violation in result.violations}


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*")}
