"""The proof that a plan harms no report, and ends with the values that the migration itself would give.

`proof_request` says what has to be simulated, and `proof_from` weighs the results.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from contract_court.contracts.format.clauses import describe, is_carried_out, is_renamed_by_plan
from contract_court.contracts.format.document import Clause, Contract, Promise
from contract_court.contracts.plan.steps import PlanSql, script
from contract_court.errors import CourtError
from contract_court.migrations.change import Change
from contract_court.migrations.read import change_from_sql
from contract_court.negotiation.terms import listed
from contract_court.simulation.results import EffectKind, Measurement, Status, Verdict, verdict_of
from contract_court.sql.relations import quote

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
        needs_patch: Whether to measure both steps together, for a patch that moves the models to a
            successor which the migration doesn't name.
    """

    expand: Change
    retire: Change
    checks: tuple[ValueCheck, ...]
    needs_patch: bool


@dataclass(frozen=True)
class ProofResults:
    """The measurement of the expand step, both answers to each check, and that of both steps if asked."""

    expanded: Measurement
    rows: tuple[tuple[Rows, Rows], ...]
    retired: Measurement | None


@dataclass(frozen=True)
class Proof:
    """Whether a plan holds, and a sentence that says what was shown or what is wrong.

    `mismatched` are the promises whose expression doesn't give the values that the migration does.
    `patch` is a proven diff that moves the models to successors which the migration doesn't name.
    """

    holds: bool
    summary: str
    mismatched: tuple[Promise, ...] = ()
    patch: str = ""


NOTHING_TO_EXPAND = Proof(
    True, "There is no successor to add. The retire step is the migration that was measured."
)


def proof_request(
    steps: PlanSql, draft: Contract, measurement: Measurement, original: Sequence[Change]
) -> ProofRequest:
    """`original` is the measured change, after the pending ones that were measured with it."""
    dialect = original[-1].dialect
    expand = change_from_sql("expand", script(steps.expand, "", "", ()), dialect)
    retire = change_from_sql("retire", script(steps.retire, "", "", ()), dialect)
    checks = tuple(
        ValueCheck(
            SourceQuery(promise.table, partial(_values, promise.successor), (expand, retire)),
            SourceQuery(promise.table, partial(_values, _final_name(promise, measurement)), tuple(original)),
        )
        for promise in draft.successors
    )
    needs_patch = any(is_renamed_by_plan(promise, draft.effects) for promise in draft.successors)
    return ProofRequest(expand, retire, checks, needs_patch)


def failed_proof(error: CourtError) -> Proof:
    return Proof(False, f"The plan could not be simulated, so review it by hand: {error.cause}")


def proof_from(results: ProofResults, steps: PlanSql, draft: Contract) -> Proof:
    pairs = zip(draft.successors, results.rows, strict=True)
    if mismatched := [promise for promise, (by_plan, by_migration) in pairs if by_plan != by_migration]:
        successors = listed([promise.successor for promise in mismatched])
        summary = f"The plan fills {successors} otherwise than the migration. Mend its UPDATE by hand."
        return Proof(False, summary, tuple(mismatched))
    if lacking := _left_out(script(steps.retire, "", "", ()), draft):
        why = f"The migration also {describe(lacking)}, which the retire step can't do with the agreed SQL"
        return Proof(False, f"{why}. Move that to a migration of its own, and negotiate again.")
    expanded, retired = results.expanded, results.retired
    if expanded.sample is not None and not expanded.affected_reports:
        return Proof(False, "The plan holds on a sample of the rows, which is no proof.")
    if expanded.verdict is not Verdict.SAFE:
        harmed = [f for f in expanded.findings if f.affected or f.has(Status.UNMEASURED)]
        rebuilds = [(f.is_report, each.status) for f in harmed for each in (f.broken_pass, f.patched_pass)]
        when = " in dbt's next run" if verdict_of(rebuilds) is Verdict.SAFE else ""
        names = listed([finding.name for finding in harmed])
        return Proof(False, f"After the expand step, {names} would not be shown unchanged{when}.")
    summary = "Simulated: after the expand step every report is unchanged, with no model edited."
    if retired is None:
        return Proof(True, summary)
    patch = retired.remedy.diff if retired.remedy else ""
    return Proof(True, summary + _other_reports_note(retired, draft), patch=patch)


def _left_out(retire_sql: str, draft: Contract) -> list[Clause]:
    """The clauses that no successor stands for, and whose SQL the gate would not know in the retire step."""
    promised = {promise.subject for promise in draft.successors}
    rest = [clause for clause in draft.effects if clause.statements and clause.subject not in promised]
    return [clause for clause in rest if not is_carried_out(clause, retire_sql)]


def _other_reports_note(retired: Measurement, draft: Contract) -> str:
    """Names the reports that the migration leaves alone, but that lose a column in the retire step."""
    parties = {party.name for party in draft.reports}
    names = listed([report.name for report in retired.affected_reports if report.name not in parties])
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
