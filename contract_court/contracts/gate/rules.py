"""The gate: a pure function of the measurement, the contracts, what the source shows, and the day."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, timedelta

from contract_court.blind_spots import BlindSpot, BlindSpotKind
from contract_court.contracts.format.clauses import TABLE_REMOVALS, clause_of, describe, same
from contract_court.contracts.format.document import Clause
from contract_court.contracts.format.signatures import accepted, awaiting, unaccepted
from contract_court.contracts.format.store import StoredContract
from contract_court.contracts.gate.blame import causes, movers
from contract_court.contracts.gate.coverage import covers, is_accepted, is_party
from contract_court.contracts.gate.evidence import (
    Evidence,
    damages_successor,
    fills,
    fills_every_row,
    removes,
    touches,
)
from contract_court.contracts.gate.unchecked import blind_spots_of, unchecked
from contract_court.contracts.plan.stored_rows import only_stored_rows_are_wrong
from contract_court.contracts.results import Drift, Judgement, Rule, Violation
from contract_court.negotiation.talks import broken_model_warnings
from contract_court.negotiation.terms import abridged, days, listed
from contract_court.simulation.results import Effect, EffectKind, Finding, Measurement, Status


def judge(
    measurement: Measurement, records: Sequence[StoredContract], evidence: Evidence, today: date
) -> Judgement:
    """Apply every rule to one measured change. Waivers come afterwards, in `with_waivers`."""
    violations = list(unchecked(measurement))
    warnings = broken_model_warnings(measurement)
    for record in records:
        violations += _invalid(measurement, record)
        if ends_on := _ends_on(record):
            violations += _too_early(measurement, record, ends_on, today)
            violations += _no_overlap(measurement, record, evidence, ends_on, today)
            violations += _wrong_successors(measurement, record, evidence)
            warnings += _unverified(measurement, record) + _unfilled(measurement, record, evidence)
            warnings += _still_crashing(measurement, record, evidence) if today >= ends_on else []
    in_force = [record for record in records if _ends_on(record) and record.permits]
    violations += _no_contract(measurement, in_force, evidence)
    violations += _silent_change(measurement, in_force, evidence)
    ordered = sorted(dict.fromkeys(violations), key=lambda violation: list(Rule).index(violation.rule))
    return Judgement(
        measurement.change,
        measurement.file,
        tuple(ordered),
        tuple(dict.fromkeys(warnings)),
        measurement,
        blind_spots_of(measurement),
        measurement.cautions,
    )


def unverifiable_contracts(file: str, records: Sequence[StoredContract], today: date) -> list[str]:
    """A warning that a file which was waived unread could break the contracts that are running."""
    running = [r.contract.name for r in records if (ends_on := _ends_on(r)) and today < ends_on]
    return [f"{file} was not measured, so it was not held to {abridged(running)}."] if running else []


def _ends_on(record: StoredContract) -> date | None:
    """None unless the contract is in force: intact, signed by all, and not void."""
    return None if record.faults else record.contract.ends_on


def _invalid(measurement: Measurement, record: StoredContract) -> Iterator[Violation]:
    contract = record.contract
    columns = [(clause.table, clause.column) for clause in (*contract.effects, *record.all_clauses)]
    columns += [(promise.table, promise.successor) for promise in contract.successors]
    touched = [e for e in measurement.effects if any(touches(e, *column) for column in columns)]
    if touched and record.faults:
        problem, remedy = "; ".join(record.faults), "Restore the contract's files from git."
    elif touched and (teams := awaiting(contract)):
        problem = f"it lacks the signature of {listed(teams)}"
        remedy = f"Run: contract-court sign {contract.name} --team {shlex.quote(teams[0])} --by NAME"
    else:
        return
    subject = touched[0].subject
    message = f"The contract {contract.name} on {subject} is not valid: {problem}."
    yield Violation(Rule.INVALID_CONTRACT, message, remedy, subject, contract=contract.name)


def _too_early(
    measurement: Measurement, record: StoredContract, ends_on: date, today: date
) -> Iterator[Violation]:
    contract = record.contract
    early = [
        effect for effect in measurement.effects if _alters_protected(effect, contract.effects, measurement)
    ]
    if today >= ends_on or not early:
        return
    reports = tuple(party.name for party in contract.reports)
    remedy = f"Wait until {ends_on}."
    if contract.plan and contract.plan.expand:
        remedy = f"Ship {contract.plan.expand} first, and {contract.plan.retire} from {ends_on}."
    message = (
        f"The change {_describe(early, measurement)}, but the contract {contract.name} protects that "
        f"until {ends_on} for {abridged(reports)}."
    )
    yield Violation(Rule.TOO_EARLY, message, remedy, early[0].subject, reports, contract.name, ends_on)


def _alters_protected(effect: Effect, clauses: Sequence[Clause], measurement: Measurement) -> bool:
    """Whether the effect takes from a protected column its name, its type or its values."""
    does_harm = any(
        effect in causes(finding, measurement) for finding in measurement.findings if finding.affected
    )
    if effect.kind in (EffectKind.ADDED, EffectKind.ROWS_ADDED, EffectKind.ROWS_REMOVED):
        return does_harm and any(c.kind is effect.kind and same(c.subject, effect.subject) for c in clauses)
    if effect.kind is EffectKind.RETYPED and effect.lossless and not does_harm:
        return False
    return any(
        same(effect.table, clause.table)
        if clause.kind in TABLE_REMOVALS
        else touches(effect, clause.table, clause.column)
        for clause in clauses
    )


def _no_overlap(
    measurement: Measurement, record: StoredContract, evidence: Evidence, ends_on: date, today: date
) -> Iterator[Violation]:
    contract = record.contract
    overlap = contract.terms.overlap_days
    expand = contract.plan and contract.plan.expand
    for promise in contract.successors:
        if not removes(measurement, promise):
            continue
        since = evidence.successors.get(promise) or ends_on - timedelta(overlap)
        drift = evidence.drifts.get(promise)
        until = None
        if promise not in evidence.successors:
            problem = "is not in the source"
            remedy = f"Ship {expand} first, and keep both columns for {days(overlap)}."
        elif damages_successor(measurement, promise):
            problem, remedy = "is removed or rewritten along with it", "Leave the successor as it is."
        elif drift and not drift.in_step:
            problem, remedy = _out_of_step(drift), f"Fill it again as {expand} does."
        elif (today - since).days < overlap:
            until = since + timedelta(overlap)
            problem = f"has not been there for {days(overlap)}, counted from {since}"
            remedy = f"Wait until {until}."
        else:
            continue
        message = f"The change removes {promise.subject}, but its successor {promise.successor} {problem}."
        reports = tuple(party.name for party in contract.reports)
        yield Violation(Rule.NO_OVERLAP, message, remedy, promise.subject, reports, contract.name, until)


def _wrong_successors(
    measurement: Measurement, record: StoredContract, evidence: Evidence
) -> Iterator[Violation]:
    """An expand step must fill the successor as promised. No report reads it yet, so no diff would tell."""
    for promise in record.contract.successors:
        drift = evidence.drifts.get(promise)
        if not drift or drift.in_step or removes(measurement, promise):
            continue
        if drift.rows != drift.unfilled or fills_every_row(measurement, promise):
            message = f"The successor {promise.successor} of {promise.subject} {_out_of_step(drift)}."
            remedy = f"Fill it with {promise.expression}, as {promise.type}."
            reports = tuple(party.name for party in record.contract.reports)
            found = Violation(
                Rule.SILENT_CHANGE, message, remedy, promise.subject, reports, record.contract.name
            )
            if drift.rows is None:
                spot = BlindSpot(BlindSpotKind.UNREAD_MIGRATION, promise.subject, message, remedy, reports)
                found = replace(found, rule=Rule.UNCHECKED, blind_spot=spot)
            yield found


def _unverified(measurement: Measurement, record: StoredContract) -> list[str]:
    return [
        f"{record.contract.name} states no values for {promise.successor}, so they were not verified."
        for promise in record.contract.successors
        if promise.expression is None and (fills(measurement, promise) or removes(measurement, promise))
    ]


def _unfilled(measurement: Measurement, record: StoredContract, evidence: Evidence) -> list[str]:
    """A later migration, or a batch job, may fill the successor. The old column can't go before that."""
    drifts = (evidence.drifts.get(p) for p in record.contract.successors if not removes(measurement, p))
    return [
        f"{drift.successor} is still NULL in {drift.unfilled:,} of its rows. "
        "Fill it before any model moves to it."
        for drift in drifts
        if drift and drift.unfilled
    ]


def _out_of_step(drift: Drift) -> str:
    if drift.rows is None:
        return f"could not be compared with it: {drift.reason}"
    return f"holds other values than promised in {drift.rows:,} of its rows"


def _no_contract(
    measurement: Measurement, in_force: Sequence[StoredContract], evidence: Evidence
) -> Iterator[Violation]:
    uncovered: dict[tuple[Effect, ...], list[str]] = {}
    for report in measurement.affected_reports:
        effects = causes(report, measurement)
        if not effects and report.name in evidence.moves and not report.has(Status.BROKEN):
            continue  # It follows a contract's successor. Its numbers are silent-change's matter.
        records = [record for record in in_force if is_party(report, record)]
        lacking = tuple(e for e in effects if not any(covers(r, e, measurement, evidence) for r in records))
        if lacking or not effects:
            uncovered.setdefault(lacking, []).append(report.name)
    for blamed, reports in uncovered.items():
        if blamed:
            what = _describe(blamed, measurement)
            message = f"The change {what}. No contract covers that for {abridged(reports)}."
            message += _skipped(reports, measurement)
            remedy = f"Run: contract-court negotiate {shlex.quote(measurement.file)}"
            yield Violation(Rule.NO_CONTRACT, message, remedy, blamed[0].subject, tuple(reports))
        else:
            message = f"The edits to the models affect {abridged(reports)}, and no contract covers that."
            remedy = "Mend the models, or ship the edits that the migration doesn't call for on their own."
            yield Violation(Rule.NO_CONTRACT, message, remedy, reports=tuple(reports))


def _skipped(names: Sequence[str], measurement: Measurement) -> str:
    skipped = [r for r in measurement.reports if r.name in names and r.on_next_run.skipped_by]
    tests = sorted({test for report in skipped for test in report.on_next_run.skipped_by})
    reports = abridged([report.name for report in skipped])
    return f" dbt would skip {reports}, because {abridged(tests)} would fail." if skipped else ""


def _silent_change(
    measurement: Measurement, in_force: Sequence[StoredContract], evidence: Evidence
) -> Iterator[Violation]:
    by_team: dict[str, list[Finding]] = {}
    for report in measurement.reports:
        consents = [record for record in in_force if (report.team, report.name) in accepted(record.contract)]
        if report.has(Status.CHANGED) and not is_accepted(report, consents, measurement, evidence):
            by_team.setdefault(report.team, []).append(report)
    for team, reports in by_team.items():
        names = [report.name for report in reports]
        way = _way_to_accept(reports[0], measurement, in_force, evidence)
        remedy = f"Mend the models and check with --state, or {way}"
        if only_stored_rows_are_wrong(measurement):
            remedy = (
                "A rebuild is right, but stored rows are not, and the gate can't see a deploy mend them. "
                f"Put the last step of the contract's plan into the deploy. To vouch for that, {way}"
            )
        yield Violation(
            Rule.SILENT_CHANGE,
            f"The numbers of {abridged(names)} move, and no person of {team} has accepted that.",
            remedy,
            reports=tuple(names),
        )


def _way_to_accept(
    report: Finding, measurement: Measurement, in_force: Sequence[StoredContract], evidence: Evidence
) -> str:
    effects = movers(report, measurement)
    for record in in_force:
        is_open = report.name in (party.name for party in unaccepted(record.contract))
        if is_open and any(covers(record, effect, measurement, evidence) for effect in effects):
            options = f"--team {shlex.quote(report.team)} --by NAME --accept-numbers"
            return f"run: contract-court sign {record.contract.name} {options}"
    return "negotiate a contract and sign it with --accept-numbers."


def _still_crashing(measurement: Measurement, record: StoredContract, evidence: Evidence) -> list[str]:
    crashing = [
        report.name
        for report in measurement.reports
        if Status.BROKEN in (report.broken_pass.status, report.on_next_run.status)
        and is_party(report, record)
        and any(covers(record, effect, measurement, evidence) for effect in causes(report, measurement))
    ]
    ended = f"The contract {record.contract.name} ended on {record.contract.ends_on}"
    return [f"{ended}, but these reports would still crash: {listed(crashing)}."] if crashing else []


def _describe(effects: Sequence[Effect], measurement: Measurement) -> str:
    return describe(clause_of(effect, measurement.sql) for effect in effects)
