"""Effects and evidence made by hand, and the gate's answer to them."""

from dataclasses import replace

from contract_court.contracts.gate.evidence import Evidence
from contract_court.contracts.gate.rules import judge
from contract_court.contracts.results import Drift
from contract_court.simulation.results import Effect, EffectKind
from tests.support.cases import (
    DROP,
    PROMISE,
    day,
    measured,
    record,
    report,
)

IN_SOURCE = Evidence({PROMISE: None})
MOVED = Evidence(moves={"mrr": (PROMISE,)})
ADD = Effect(EffectKind.ADDED, "raw.plans", "amount")
WIDEN = Effect(EffectKind.RETYPED, "raw.plans", "cents", old_type="INTEGER", new_type="BIGINT")
REWRITE = Effect(EffectKind.REWRITTEN, "raw.plans", "cents")
DELETE = Effect(EffectKind.ROWS_REMOVED, "raw.plans", rows=2)
DROP_TABLE = Effect(EffectKind.TABLE_DROPPED, "raw.plans")
ELSEWHERE = replace(DROP, column="note")
RETIRE = measured([DROP], report(patched="broken"))
CHANGED = report(broken="changed", patched="changed")


def weigh(measurement, *contracts, on=0, evidence=Evidence()):  # noqa: B008
    return judge(measurement, [record(each) for each in contracts], evidence, day(on))


def drifting(rows, **fields):
    return Evidence(drifts={PROMISE: Drift("cents", PROMISE.subject, "amount", rows, "no memory")}, **fields)


def only(judgement):
    (violation,) = judgement.violations
    return violation
