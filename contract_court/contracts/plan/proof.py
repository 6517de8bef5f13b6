"""Proof by simulation that a plan harms no report, and ends where the change itself would."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from contract_court.contracts.format.clauses import describe, is_carried_out, is_renamed_by_plan
from contract_court.contracts.format.document import Clause, Contract, Promise
from contract_court.contracts.plan.steps import Steps, script
from contract_court.errors import CourtError
from contract_court.migrations.change import Change
from contract_court.migrations.read import change_from_sql
from contract_court.negotiation.terms import listed
from contract_court.simulation.results import EffectKind, Measurement, Status, Verdict
from contract_court.simulation.simulator import Simulator
from contract_court.sql.relations import quote


@dataclass(frozen=True)
class Proof:
    """`unlike` are the promises whose expression doesn't give the values that the migration does.

    `remedy` is a proven patch that moves the models to successors which the migration doesn't name.
    """

    holds: bool
    summary: str
    unlike: tuple[Promise, ...] = ()
    remedy: str = ""


def prove(
    steps: Steps, draft: Contract, measurement: Measurement, original: Sequence[Change], simulator: Simulator
) -> Proof:
    """`original` is the measured change, after the pending ones that were measured with it."""
    if not steps.expand:
        return Proof(
            True, "There is no successor to add. The retire step is the migration that was measured."
        )
    dialect = original[-1].dialect
    retire_sql = script(steps.retire, "", "", ())
    try:
        expand = change_from_sql("expand", script(steps.expand, "", "", ()), dialect)
        retire = change_from_sql("retire", retire_sql, dialect)
        expanded = simulator.measure(expand, after=())
        unlike = [
            promise
            for promise in draft.successors
            if simulator.probe(promise.table, partial(_values, promise.successor), [expand, retire])
            != simulator.probe(promise.table, partial(_values, _final_name(promise, measurement)), original)
        ]
        is_renamed = any(is_renamed_by_plan(promise, draft.effects) for promise in draft.successors)
        ended = simulator.measure(expand, retire) if is_renamed else None
    except CourtError as error:
        return Proof(False, f"The plan could not be simulated, so review it by hand: {error.cause}")
    if unlike:
        successors = listed([promise.successor for promise in unlike])
        summary = f"The plan fills {successors} otherwise than the migration. Mend its UPDATE by hand."
        return Proof(False, summary, tuple(unlike))
    if lacking := _beyond(retire_sql, draft):
        why = f"The migration also {describe(lacking)}, which the retire step can't do with the agreed SQL"
        return Proof(False, f"{why}. Move that to a migration of its own, and negotiate again.")
    if expanded.verdict is not Verdict.SAFE:
        names = [f.name for f in expanded.findings if f.affected or f.has(Status.UNMEASURED)]
        return Proof(False, f"After the expand step, {listed(names)} would not be shown unchanged.")
    if expanded.sample is not None:
        return Proof(False, "The plan holds on a sample of the rows, which is no proof.")
    summary = "Simulated: after the expand step every report is unchanged, with no model edited."
    if ended is None:
        return Proof(True, summary)
    return Proof(True, summary + _bystanders(ended, draft), remedy=ended.remedy.diff if ended.remedy else "")


def _beyond(retire_sql: str, draft: Contract) -> list[Clause]:
    """The clauses that no successor stands for, and whose SQL the gate would not know in the retire step."""
    promised = {promise.subject for promise in draft.successors}
    rest = [clause for clause in draft.effects if clause.statements and clause.subject not in promised]
    return [clause for clause in rest if not is_carried_out(clause, retire_sql)]


def _bystanders(ended: Measurement, draft: Contract) -> str:
    """A report that a change in place leaves alone can still lose its column to the plan."""
    parties = {party.name for party in draft.reports}
    names = listed([report.name for report in ended.affected_reports if report.name not in parties])
    return names and f" The retire step also affects {names}: move those models first, or amend the contract."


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
