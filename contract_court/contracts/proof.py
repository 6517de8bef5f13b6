"""Proof by simulation that a plan harms no report, and ends where the change itself would."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from contract_court.contracts.document import Promise
from contract_court.contracts.plan import Steps, script
from contract_court.engines.relations import quote
from contract_court.errors import CourtError
from contract_court.migrations.change import Change
from contract_court.migrations.read import change_from_sql
from contract_court.negotiation.terms import listed
from contract_court.simulation.results import EffectKind, Measurement, Status, Verdict
from contract_court.simulation.simulator import Simulator


@dataclass(frozen=True)
class Proof:
    """`unlike` are the promises whose expression doesn't give the values that the migration does."""

    holds: bool
    summary: str
    unlike: tuple[Promise, ...] = ()


def prove(
    steps: Steps,
    promises: Sequence[Promise],
    measurement: Measurement,
    original: Sequence[Change],
    simulator: Simulator,
) -> Proof:
    """`original` is the measured change, after the pending ones that were measured with it."""
    if not steps.expand:
        return Proof(
            True, "There is no successor to add. The retire step is the migration that was measured."
        )
    change = original[-1]
    try:
        expand = change_from_sql("expand", script(steps.expand, "", "", ()), change.dialect)
        retire = change_from_sql("retire", script(steps.retire, "", "", ()), change.dialect)
        expanded = simulator.measure(expand, after=())
        unlike = [
            promise
            for promise in promises
            if simulator.probe(promise.table, partial(_values, promise.successor), [expand, retire])
            != simulator.probe(promise.table, partial(_values, _final_name(promise, measurement)), original)
        ]
    except CourtError as error:
        return Proof(False, f"The plan could not be simulated, so review it by hand: {error.cause}")
    if unlike:
        successors = listed([promise.successor for promise in unlike])
        summary = f"The plan fills {successors} otherwise than the migration. Mend its UPDATE by hand."
        return Proof(False, summary, tuple(unlike))
    if expanded.verdict is not Verdict.SAFE:
        names = [f.name for f in expanded.findings if f.affected or f.has(Status.UNMEASURED)]
        return Proof(False, f"After the expand step, {listed(names)} would not be shown unchanged.")
    if expanded.sample is not None:
        return Proof(False, "The plan holds on a sample of the rows, which is no proof.")
    return Proof(True, "Simulated: after the expand step every report is unchanged, with no model edited.")


def _final_name(promise: Promise, measurement: Measurement) -> str:
    renames = [
        e for e in measurement.effects if e.kind is EffectKind.RENAMED and e.subject == promise.subject
    ]
    return next((effect.new_name for effect in renames if effect.new_name), promise.column)


def _values(column: str, table: str) -> str:
    """Each value's digest and count. The order scatters them, so that the first few stand for all."""
    digest = f"md5(CAST({quote(column)} AS VARCHAR))"
    counts = f"SELECT {digest} AS digest, count(*) AS times FROM {table} GROUP BY 1"
    return f"{counts} ORDER BY 1 NULLS FIRST LIMIT 1000"
