"""The proof that a whole plan, expand, patch and retire, ends in the numbers that it states.

`proof_request` says what has to be simulated, and `proof_from` weighs the results.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from contract_court.contracts.format.clauses import describe, is_carried_out
from contract_court.contracts.format.document import Clause, Contract, Promise
from contract_court.contracts.plan.steps import PlanSql, script
from contract_court.errors import CourtError
from contract_court.migrations.change import Change
from contract_court.migrations.read import change_from_sql
from contract_court.negotiation.terms import abridged, listed
from contract_court.simulation.reader_moves import ReaderMove
from contract_court.simulation.results import EffectKind, Measurement, Status, Verdict, verdict_of
from contract_court.sql.relations import quote

_SAMPLED = "The plan holds on a sample of the rows, which is no proof."
_DROP_COLUMN = re.compile(r'ALTER TABLE .+ DROP COLUMN (\w+|".+")')

Rows = Sequence[tuple[object, ...]]


@dataclass(frozen=True)
class SourceQuery:
    """A DuckDB query on one source table as `after` leaves it. `select` is given the table's name."""

    table: str
    select: Callable[[str], str]
    after: tuple[Change, ...]


@dataclass(frozen=True)
class ValueCheck:
    """Two queries that give the same rows if the plan fills a successor as the migration would."""

    by_plan: SourceQuery
    by_migration: SourceQuery


@dataclass(frozen=True)
class ProofRequest:
    """What to simulate.

    Attributes:
        expand: The expand step, to be measured alone.
        retire: The retire step.
        checks: One for each of the contract's successors.
    """

    expand: Change
    retire: Change
    checks: tuple[ValueCheck, ...]


@dataclass(frozen=True)
class ProofResults:
    """The measurement of the expand step, both answers to each check, and how the readers fare."""

    expanded: Measurement
    rows: tuple[tuple[Rows, Rows], ...]
    move: ReaderMove


@dataclass(frozen=True)
class Proof:
    """Whether a plan holds, and a sentence that says what was shown or what is wrong.

    `mismatched` are the promises whose expression doesn't give the values that the migration does.
    `move` has the readers' patch; it is None if the plan was not simulated that far.
    """

    holds: bool
    summary: str
    mismatched: tuple[Promise, ...] = ()
    move: ReaderMove | None = None


STORED_ROWS_PROOF = Proof(
    True, "Simulated: after the retire step and the step for stored rows, every report has today's numbers."
)


def proof_request(
    steps: PlanSql, draft: Contract, measurement: Measurement, original: Sequence[Change]
) -> ProofRequest:
    """`original` is the measured change, after the pending ones that were measured with it."""
    dialect = original[-1].dialect
    expand = change_from_sql("expand", script(steps.expand, "", "", ()), dialect)
    # By the retire step dbt has made its views anew. Here they still read the old column, and must give way.
    cascades = measurement.rehearsed_on.startswith("postgres")
    last = [f"{sql} CASCADE" if cascades and _DROP_COLUMN.fullmatch(sql) else sql for sql in steps.retire]
    retire = change_from_sql("retire", script(last, "", "", ()), dialect)
    checks = tuple(
        ValueCheck(
            SourceQuery(promise.table, partial(_values, promise.successor), (expand, retire)),
            SourceQuery(promise.table, partial(_values, _final_name(promise, measurement)), tuple(original)),
        )
        for promise in draft.successors
    )
    return ProofRequest(expand, retire, checks)


def failed_proof(error: CourtError) -> Proof:
    return Proof(False, f"The plan could not be simulated, so review it by hand: {error.cause}")


def proof_without_successor(move: ReaderMove, measurement: Measurement) -> Proof:
    """The retire step is the migration that was measured."""
    if measurement.sample is not None:
        return Proof(False, _SAMPLED, move=move)
    return _ending(move, "Simulated: after the retire step" + " with the patch" * bool(move.diff))


def proof_from(results: ProofResults, steps: PlanSql, draft: Contract) -> Proof:
    if fault := _fault_of_migrations(results, steps, draft):
        return replace(fault, move=results.move)
    expanded = "Simulated: after the expand step every report is unchanged, with no model edited."
    return _ending(results.move, f"{expanded} After the patch, and again after the retire step")


def _ending(move: ReaderMove, simulated: str) -> Proof:
    if move.by_hand:
        why = f"A person must edit {abridged(move.by_hand)}, so the plan's end could not be simulated."
    elif move.broken:
        why = f"No edit was found with which {abridged(move.broken)} would build at the plan's end."
    elif move.unmeasured:
        why = f"At the plan's end, {abridged(move.unmeasured)} could not be measured."
    elif move.changed:
        ending = f"the numbers of {abridged(move.changed)} change, which needs a person's consent"
        return Proof(True, f"{simulated}, {ending}. No edit was found that restores them.", move=move)
    else:
        return Proof(True, f"{simulated}, every report has today's numbers.", move=move)
    return Proof(False, why, move=move)


def _fault_of_migrations(results: ProofResults, steps: PlanSql, draft: Contract) -> Proof | None:
    pairs = zip(draft.successors, results.rows, strict=True)
    if mismatched := [promise for promise, (by_plan, by_migration) in pairs if by_plan != by_migration]:
        successors = listed([promise.successor for promise in mismatched])
        summary = f"The plan fills {successors} otherwise than the migration. Mend its UPDATE by hand."
        return Proof(False, summary, tuple(mismatched))
    if lacking := _left_out(script(steps.retire, "", "", ()), draft):
        why = f"The migration also {describe(lacking)}, which the retire step can't do with the agreed SQL"
        return Proof(False, f"{why}. Move that to a migration of its own, and negotiate again.")
    expanded = results.expanded
    if expanded.sample is not None and not expanded.affected_reports:
        return Proof(False, _SAMPLED)
    if expanded.verdict is not Verdict.SAFE:
        harmed = [f for f in expanded.findings if f.affected or f.has(Status.UNMEASURED)]
        rebuilds = [(f.is_report, each.status) for f in harmed for each in (f.broken_pass, f.patched_pass)]
        when = " in dbt's next run" if verdict_of(rebuilds) is Verdict.SAFE else ""
        names = listed([finding.name for finding in harmed])
        return Proof(False, f"After the expand step, {names} would not be shown unchanged{when}.")
    return None


def _left_out(retire_sql: str, draft: Contract) -> list[Clause]:
    """The clauses that no successor stands for, and whose SQL the gate would not know in the retire step."""
    promised = {promise.subject for promise in draft.successors}
    rest = [clause for clause in draft.effects if clause.statements and clause.subject not in promised]
    return [clause for clause in rest if not is_carried_out(clause, retire_sql)]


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
