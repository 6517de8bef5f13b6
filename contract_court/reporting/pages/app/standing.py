"""Where a change stands, in words: whether it may ship, why not, and who is next."""

from dataclasses import dataclass
from datetime import date
from weakref import WeakKeyDictionary

from contract_court.contracts.results import PlanStep, Rule, Violation
from contract_court.court.board.results import Action, CaseRecord
from contract_court.reporting import answers, wording
from contract_court.reporting.blocks import Tone
from contract_court.reporting.phrases import listed, sentence
from contract_court.reporting.redaction import without_values
from contract_court.reporting.steps import when

ARBITER = "an arbiter"
AUTHOR = "the change's author"

_REASONS = {
    Rule.UNCHECKED: "Not all of it could be measured",
    Rule.INVALID_CONTRACT: "Its contract is not in force",
    Rule.TOO_EARLY: "A contract still protects what it changes",
    Rule.NO_OVERLAP: "Old and new have not stood side by side as agreed",
    Rule.NO_CONTRACT: "No contract covers the reports that it affects",
    Rule.SILENT_CHANGE: "Numbers would move without consent",
}


@dataclass(frozen=True)
class Standing:
    """`teams` are those of `who` that have a page. `awaited` are the actions that would do it."""

    label: str
    tone: Tone
    headline: str
    reasons: tuple[str, ...]
    who: str
    what: str
    teams: tuple[str, ...] = ()
    awaited: tuple[Action, ...] = ()


_known: WeakKeyDictionary[CaseRecord, dict[bool, Standing]] = WeakKeyDictionary()


def standing_of(case: CaseRecord, values: bool) -> Standing:
    """It is worked out once for each record, since a board has many and each may have many models."""
    known = _known.setdefault(case, {})
    if values not in known:
        known[values] = _standing(case if values else without_values(case))
    return known[values]


def own_step(case: CaseRecord, team: str) -> PlanStep | None:
    """The step in which a party to the contract moves its reports, while that is still to do."""
    contract = case.settlement.contract if case.settlement else None
    if not (contract and any(party.team == team for party in contract.reports)):
        return None
    return next((step for step in _steps(case) if step.kind == "readers" and not step.done), None)


def _standing(case: CaseRecord) -> Standing:
    headline = wording.headline(case.measurement) if case.measurement else ""
    if case.gate is None:
        return Standing("no answer", Tone.UNKNOWN, headline, (), "an engineer", sentence(case.error))
    if case.allowed:
        facts = [answers.judgement_fact(each) for each in case.gate.judgements if each.change == case.change]
        earlier = case.measurement.after if case.measurement else ()
        what = f"Ship it after {listed(earlier, 3)}." if earlier else "Ship it."
        return Standing("may ship", Tone.GOOD, "".join(facts), (), AUTHOR, what)
    by_rule: dict[Rule, list[Violation]] = {}
    for violation in case.gate.violations:
        by_rule.setdefault(violation.rule, []).append(violation)
    if Rule.INVALID_CONTRACT in by_rule:
        by_rule.pop(Rule.NO_CONTRACT, None)  # It would seem to contradict that one.
    reasons = tuple(_reason(rule, found) for rule, found in by_rule.items())
    if waits := [each for each in case.gate.judgements if each.waits_for]:
        first = listed(waits[0].waits_for)
        return Standing("waits", Tone.UNKNOWN, f"It needs {first}", reasons, AUTHOR, f"Settle {first} first.")
    headline = headline or case.gate.violations[0].message
    contract = case.settlement.contract if case.settlement else None
    if contract and contract.rejected and contract.ruling:
        what = (
            f"Change the migration or remove it. {contract.ruling.by} rejected it: {contract.ruling.reason}"
        )
        return Standing("rejected", Tone.BAD, headline, reasons, AUTHOR, sentence(what))
    return Standing("blocked", Tone.BAD, headline, reasons, *_next(case))


def _reason(rule: Rule, violations: list[Violation]) -> str:
    days: list[date] = [found.until for found in violations if found.until]
    return f"{_REASONS[rule]}, until {max(days)}." if len(days) == len(violations) else f"{_REASONS[rule]}."


def _next(case: CaseRecord) -> tuple[str, str, tuple[str, ...], tuple[Action, ...]]:
    """Who, what, the teams among them, and the actions of the app that would do it."""
    assert case.gate is not None
    actions, talks = {offer.action for offer in case.offers}, case.talks
    if case.error:
        return "an engineer", sentence(case.error), (), ()
    if talks and talks.escalation and not talks.escalation.inconclusive:
        return (
            ARBITER,
            "No deal meets every need. Impose terms, or reject the change.",
            (),
            (Action.IMPOSE, Action.REJECT),
        )
    if talks and Action.RECORD in actions:
        teams = tuple(dict.fromkeys(party.team for party in talks.parties))
        what = "amendment" if case.settlement else "deal"
        return listed(teams, 4), f"Check the {what} and record it: {talks.terms}.", teams, (Action.RECORD,)
    owed = [step.who for step in _steps(case) if step.kind == "consent" and not step.done]
    consent = (Action.ACCEPT,) if owed else ()
    if talks and (teams := _teams(case, Action.SIGN)):
        what = f"Sign the contract: {talks.terms}, counted from the last signature."
        return listed(teams, 4), what, teams, (Action.SIGN, *consent)
    if Action.WAIVE in actions:
        return (
            f"an engineer or {ARBITER}",
            "Make it measurable, or take the risk with a waiver.",
            (),
            (Action.WAIVE, *consent),
        )
    if step := next((each for each in _steps(case) if not each.done), None):
        day = f" {sentence(when(step).capitalize())}" if when(step) else ""
        if step.kind == "consent":
            return step.who, step.what + day, (step.who,), (Action.ACCEPT,)
        if owed:
            also = f" It also needs the consent of {listed(owed, 4)} to the new numbers."
            return step.who, step.what + day + also, (), (Action.ACCEPT,)
        return step.who, step.what + day, (), ()
    if teams := _teams(case, Action.ACCEPT):
        return (
            listed(teams, 4),
            "Accept the new numbers, unless the models are mended.",
            teams,
            (Action.ACCEPT,),
        )
    return AUTHOR, case.gate.violations[0].remedy, (), ()


def _steps(case: CaseRecord) -> tuple[PlanStep, ...]:
    return case.settlement.steps if case.settlement else ()


def _teams(case: CaseRecord, action: Action) -> tuple[str, ...]:
    return tuple(offer.team for offer in case.offers if offer.action is action)
