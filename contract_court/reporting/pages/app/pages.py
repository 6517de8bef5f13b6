"""Each page of the app, from the court's values. Results pass through `Frame.shown` on their way in."""

from collections.abc import Callable

from contract_court.contracts.format.clauses import describe
from contract_court.contracts.format.document import Contract
from contract_court.contracts.format.signatures import unaccepted
from contract_court.court.board.board_court import teams_reached
from contract_court.court.board.results import (
    Action,
    Board,
    CaseRecord,
    ContractRecord,
    Offer,
    Outline,
    StandingNeeds,
    SweepRecord,
    TeamRecord,
    TriedChange,
)
from contract_court.errors import CourtError
from contract_court.negotiation.transcript import Talks
from contract_court.reporting import heat
from contract_court.reporting.moves import moves
from contract_court.reporting.pages.app.frame import Frame, page_path, trial_path
from contract_court.reporting.pages.app.standing import own_step, standing_of
from contract_court.reporting.pages.app.timeline import counted_from, timeline_of
from contract_court.reporting.pages.case import FOR_TEMPLATES, CaseView
from contract_court.reporting.pages.environment import fill
from contract_court.reporting.pages.sweep import sweep_context
from contract_court.simulation.results import Status


def board_page(frame: Frame, board: Board) -> str:
    """What waits for a person comes first, and what may ship last."""
    rows = [(case, standing_of(case, frame.values)) for case in board.cases.values()]
    rows.sort(key=lambda row: (row[0].allowed, not row[1].awaited))
    shared = frame.shown(board.outline.shared or ())
    return _fill(
        "board", frame, board=board, rows=rows, shared=shared, waive=Offer(Action.WAIVE), names_in=_names_in
    )


def team_page(frame: Frame, board: Board, team: TeamRecord) -> str:
    name = team.standing.team
    by_contract = _cases_by_contract(board)
    contracts = [each.settlement.contract for each in team.contracts if each.settlement.contract]
    awaited: list[tuple[Action, Contract | None, CaseRecord | None, list[str]]] = []
    for record, contract in zip(team.contracts, contracts, strict=True):
        case = by_contract.get(contract.name)
        # The case has no form for a version that the talks would amend.
        is_amended = case and board.is_current(case.change) and _has_deal_to_record(case)
        for offer in (each for each in record.offers if each.team == name and not is_amended):
            reports = [party.name for party in unaccepted(contract) if party.team == name]
            awaited.append((offer.action, contract, case, reports))
    cases = {}
    for case in team.cases:
        measurement = frame.shown(case.measurement)
        reports_ = [report for report in measurement.reports if report.team == name] if measurement else []
        moved = [move for move in moves(measurement) if move.finding.team == name] if measurement else []
        cases[case.change] = (case, standing_of(case, frame.values), reports_, moved)
    to_record = [case for case in team.cases if board.is_current(case.change) and _has_deal_to_record(case)]
    awaited += [(Action.RECORD, None, case, []) for case in to_record]
    timeline = timeline_of(contracts, team.standing.needs.freezes, frame.today)
    return _fill(
        "team",
        frame,
        board=board,
        team=team,
        awaited=awaited,
        cases=cases,
        unknown=[case.change for case in board.cases.values() if case.has_unknown_reach],
        own_step=own_step,
        timeline=timeline,
    )


def case_page(
    frame: Frame,
    record: CaseRecord,
    outline: Outline,
    needs_of: Callable[[str], StandingNeeds],
    run_url: str | None,
) -> str:
    """While `frame.work` brings the record up to date, the page has no forms."""
    shown = frame.shown(record)
    # A contract that the talks would amend is not the deal that is on offer.
    is_escalated = shown.talks and shown.talks.escalation and not _is_rejected(record)
    settlement = None if _has_deal_to_record(record) or is_escalated else shown.settlement
    case = CaseView(shown.measurement, shown.talks, settlement, shown.gate, advise=False, name=record.file)
    teams = dict.fromkeys(party.team for party in record.talks.parties) if record.talks else {}
    return _fill(
        "case",
        frame,
        case=case,
        record=shown,
        standing=standing_of(record, frame.values),
        needs=[needs_of(team) for team in teams],
        run_url=run_url,
        is_blocked_together=outline.is_blocked_together,
        is_judged_together=outline.is_judged_for(record.fingerprint),
    )


def contract_page(frame: Frame, record: ContractRecord, board: Board) -> str:
    contract = record.settlement.contract
    pending = _cases_by_contract(board).get(contract.name) if contract else None
    what = describe(contract.effects) if contract else ""
    case = CaseView(settlement=frame.shown(record.settlement))
    return _fill("contract", frame, case=case, record=record, pending=pending, what=what)


def preview_page(frame: Frame, result: Talks | CourtError, record: CaseRecord | None = None) -> str:
    talks, error = (None, result) if isinstance(result, CourtError) else (frame.shown(result), None)
    return _fill("preview", frame, talks=talks, error=error, record=record)


def trial_page(frame: Frame, outline: Outline, asked: tuple[str, str, str], tried: TriedChange | None) -> str:
    context = {"outline": outline, "asked": asked, "kinds": heat.KINDS}
    if tried is None:
        return _fill("try", frame, **context)
    tried = frame.shown(tried)
    table, column, kind = asked
    case = CaseView(tried.measurement, tried.talks, advise=False, name=f"{kind} {table}.{column}")
    return _fill("tried", frame, case=case, **context)


def sweep_page(frame: Frame, record: SweepRecord | None, inputs: str) -> str:
    if record is None:
        return _fill("no_sweep", frame)
    context = sweep_context(frame.shown(record.survey))
    return _fill("sweep", frame, "sweep.js", record=record, is_current=record.inputs == inputs, **context)


def waiting_page(frame: Frame) -> str:
    return _fill("waiting", frame)


def _names_in(case: CaseRecord) -> list[str]:
    """What the board's filter finds a change by, since its row names only a few reports and teams."""
    reports = case.measurement.reports if case.measurement else ()
    harmed = [report.name for report in reports if report.affected or report.has(Status.UNMEASURED)]
    return [*sorted(teams_reached(case)), *harmed]


def _has_deal_to_record(record: CaseRecord) -> bool:
    return any(offer.action is Action.RECORD for offer in record.offers)


def _is_rejected(record: CaseRecord) -> bool:
    return bool(record.settlement and record.settlement.contract and record.settlement.contract.rejected)


def _cases_by_contract(board: Board) -> dict[str, CaseRecord]:
    settled = [(case.settlement.contract, case) for case in board.cases.values() if case.settlement]
    return {contract.name: case for contract, case in reversed(settled) if contract}


def _fill(name: str, frame: Frame, *scripts: str, **context: object) -> str:
    links = {"page_path": page_path, "trial_path": trial_path, "counted_from": counted_from}
    return fill(f"app/{name}.html", "app/app.js", *scripts, frame=frame, **FOR_TEMPLATES, **links, **context)
