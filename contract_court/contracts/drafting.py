"""From a measurement and its talks to a contract's next version. Nothing here reads a file or a database."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from contract_court.contracts.format import signatures, store
from contract_court.contracts.format.clauses import clause_of, describe, promises
from contract_court.contracts.format.document import Contract, Plan
from contract_court.contracts.format.store import StoredContract
from contract_court.contracts.gate.blame import harmful
from contract_court.contracts.matching import ContractMatch
from contract_court.contracts.plan.proof import Proof
from contract_court.contracts.plan.step_files import StepFiles
from contract_court.contracts.plan.steps import PlanSql
from contract_court.contracts.plan.stored_rows import only_stored_rows_are_wrong, with_stored_rows_step
from contract_court.contracts.results import Settlement, TalksOutcome
from contract_court.contracts.standing import set_by
from contract_court.negotiation.terms import Terms, listed
from contract_court.negotiation.transcript import Escalation, Talks
from contract_court.simulation.results import Measurement, Status


@dataclass(frozen=True)
class Draft:
    """An unsigned version, with the text of each file that goes beside it, by the file's name."""

    contract: Contract
    files: Mapping[str, str]
    needs_plan: bool = False


def draft_version(
    match: ContractMatch,
    measurement: Measurement,
    talks: Talks,
    terms: Terms | None,
    repeats: tuple[str, ...],
) -> Draft:
    """The next version. A rejection has no terms and no plan; an amendment keeps its plan where it can.

    `repeats` names the applied migrations that have run the same SQL.
    """
    earlier = match.record.contract if match.record else None
    name = earlier.name if earlier else store.free_name(match.clauses[0], match.records)
    version = earlier.version + 1 if earlier else 1
    transcript = store.file_name(name, version, "transcript.json")
    files = {transcript: store.transcript_text(talks)}
    moving = _moving(measurement)
    contract = Contract(
        name=name,
        version=version,
        change=measurement.change,
        owner=talks.limits.owner,
        effects=match.clauses,
        repeats=repeats,
        reports=signatures.parties_of(talks.parties, moving),
        terms=terms or Terms(0, 0),
        deadline=talks.limits.deadline,
        transcript=transcript,
        terms_set_by=talks.edited_in or (set_by(earlier) if earlier else ""),
    )
    if earlier and match.binds:
        moving += [party.name for party in earlier.reports if party.numbers_move]
        contract = replace(
            contract,
            effects=earlier.effects,
            repeats=earlier.repeats,
            acceptances=earlier.acceptances,
            reports=signatures.parties_of(talks.parties, moving),
        )
    if earlier and match.is_retire_step:
        kept = replace(contract, change=earlier.change, successors=earlier.successors, plan=earlier.plan)
        return Draft(kept, files)
    if terms is None:
        return Draft(contract, files)
    if earlier and match.binds and _keeps_plan(earlier, terms):
        return Draft(replace(contract, successors=earlier.successors, plan=earlier.plan), files)
    # Models that are written for the migrated source have no use for a successor beside the old column.
    if terms.overlap_days and not only_stored_rows_are_wrong(measurement):
        contract = replace(contract, successors=promises(harmful(measurement), measurement))
    return Draft(contract, files, needs_plan=True)


def with_plan(draft: Draft, steps: PlanSql, proof: Proof, measurement: Measurement, form: StepFiles) -> Draft:
    """The draft with its plan, and with the plan's files laid out for the change's migration tool."""
    contract, summary = draft.contract, proof.summary
    effects = harmful(measurement)
    others = [clause_of(e, measurement.sql) for e in measurement.effects if e not in effects]
    if steps.expand and others:
        summary += (
            f" The migration also {describe(others)}: that affects no report, and is left to ship apart."
        )

    endings = (f"expand.{form.suffix}", f"retire.{form.suffix}", "remedy.diff")
    expand, retire, patch = (store.file_name(contract.name, contract.version, ending) for ending in endings)
    remarks = [
        f"Retire step of the contract {contract.name}. The gate allows it from the contract's ends_on."
    ]
    files = {**draft.files, retire: form.retire(steps, retire, remarks)}
    if steps.expand:
        remarks = [f"Expand step of the contract {contract.name}. Apply it by starts_on.", steps.in_step]
        files[expand] = form.expand(steps, expand, remarks)
    plan = Plan(
        retire, expand if steps.expand else None, form.change.dialect, steps.in_step, proof.holds, summary
    )
    plan = replace(plan, migration=measurement.file, migration_digest=form.change.digest)
    if move := proof.move:
        files |= {patch: move.diff} if move.diff else {}
        # A report that fails or can't be measured may yet move, so then the measurement's word stands.
        moved = None if move.broken or move.unmeasured else move.changed
        plan = replace(plan, remedy=patch if move.diff else None, by_hand=move.by_hand, moved_reports=moved)
        contract = _with_moving(contract, move.changed)
        if strangers := [
            name for name in move.changed if name not in {party.name for party in contract.reports}
        ]:
            plan = replace(
                plan, proof=f"{summary} The contract doesn't cover {listed(strangers)}: amend it first."
            )
    # The gate would hold a mended expand step to the wrong expression, so none is promised.
    successors = [replace(p, expression=None) if p in proof.mismatched else p for p in contract.successors]
    return Draft(replace(contract, plan=plan, successors=tuple(successors)), files)


def with_stored_rows(draft: Draft, match: ContractMatch, measurement: Measurement) -> Draft:
    """The draft with the measurement's step for stored rows, if what was measured is the retire step.

    The step is proven for the measured change only. Under a plan with successors, the original migration
    never runs, and a conversion for it would spoil rows that the moved models keep right.
    """
    contract = draft.contract
    is_retire_step = match.is_retire_step or not contract.successors
    if not (contract.plan and is_retire_step and only_stored_rows_are_wrong(measurement)):
        return draft
    version = match.record.contract.version + 1 if match.record else 1
    plan, files = with_stored_rows_step(contract.plan, measurement, contract.name, version)
    return Draft(replace(contract, plan=plan), {**draft.files, **files})


def with_moved_numbers(contract: Contract, measurement: Measurement) -> Contract:
    """Numbers that have begun to move are put on record, so that a person can accept them."""
    return _with_moving(contract, _moving(measurement))


def _with_moving(contract: Contract, moving: Sequence[str]) -> Contract:
    reports = [
        replace(party, numbers_move=True) if party.kind == "report" and party.name in moving else party
        for party in contract.reports
    ]
    return replace(contract, reports=tuple(reports))


def replayed_talks(contract: Contract, saved: Talks | None, by_rules: Talks, keep_intent: bool) -> Talks:
    """Today's needs and limits, with the turns and the outcome of the contract's own talks."""
    saved = saved or replace(by_rules, turns=())
    talks = replace(by_rules, held_on=saved.held_on, turns=saved.turns, model=saved.model, replayed=True)
    if keep_intent and saved.model and saved.change == talks.change:
        talks = replace(talks, intent=saved.intent)
    if ruling := contract.ruling:
        decided = "rejected the change" if contract.rejected else f"imposed {contract.terms}"
        note = f"On {ruling.signed_on}, {ruling.by} {decided}: {ruling.reason}"
        if contract.rejected:
            return replace(talks, terms=None, escalation=Escalation(note, rejected=True))
        talks = replace(talks, notes=(*talks.notes, note))
    elif set_by(contract) and by_rules.terms != contract.terms:
        note = f"The terms that {set_by(contract)} set stand until a person rules, or withdraws the contract"
        talks = replace(talks, notes=(*talks.notes, note))
    return replace(talks, terms=contract.terms, escalation=None)


def settlement_of(record: StoredContract, written: bool = False) -> Settlement:
    contract, plan = record.contract, record.contract.plan
    paths = (
        {step: record.path.with_name(name) for step, name in plan.files.items()}
        if plan and not contract.withdrawal
        else {}
    )
    awaiting = signatures.awaiting(contract)
    outcome = TalksOutcome.AWAITING_SIGNATURES if awaiting else TalksOutcome.SIGNED
    if contract.is_void:
        outcome = TalksOutcome.REJECTED if contract.rejected else TalksOutcome.WITHDRAWN
    return Settlement(
        outcome=outcome,
        contract=contract,
        path=record.path,
        expand=paths.get("expand"),
        retire=paths.get("retire"),
        written=written,
        remedy=paths.get("remedy"),
        convert=paths.get("convert"),
        refresh=paths.get("refresh"),
        awaiting=awaiting,
        unaccepted=tuple(party.name for party in signatures.unaccepted(contract)),
    )


def _keeps_plan(earlier: Contract, terms: Terms) -> bool:
    """The expand step may have shipped already, so an amendment keeps to it where it can."""
    return bool(earlier.successors and terms.overlap_days) and terms.view == earlier.terms.view


def _moving(measurement: Measurement) -> list[str]:
    return [report.name for report in measurement.reports if report.has(Status.CHANGED)]
