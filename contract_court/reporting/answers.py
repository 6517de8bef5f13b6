"""The sentences that every view of the talks and the gate shares."""

from collections.abc import Iterator, Sized
from dataclasses import replace
from datetime import date, timedelta
from itertools import groupby

from contract_court.contracts.format.document import Contract
from contract_court.contracts.format.waiver import Waiver
from contract_court.contracts.results import (
    Case,
    GateResult,
    Judgement,
    Settlement,
    TalksOutcome,
    Violation,
)
from contract_court.negotiation.terms import Limits, Need, days
from contract_court.negotiation.transcript import Talks, Turn
from contract_court.reporting.blocks import Banner, Tone
from contract_court.reporting.gaps import Gap, cautions_of, coverage, grouped
from contract_court.reporting.moves import moves
from contract_court.reporting.next_run import failing_tests, history_facts
from contract_court.reporting.phrases import count, listed, sentence
from contract_court.reporting.steps import plan_advice
from contract_court.reporting.wording import Advice, headline, measuring_advice, ruling_advice
from contract_court.simulation.results import Measurement, Status, Verdict


def talks_banner(talks: Talks, measurement: Measurement | None = None) -> Banner:
    """Talks also have no party when blind spots are waived, which only the `measurement` shows."""
    if talks.escalation:
        return Banner(
            "rejected" if talks.escalation.rejected else "escalated", Tone.BAD, talks.escalation.reason
        )
    if talks.terms:
        return Banner("deal", Tone.GOOD, str(talks.terms))
    if measurement and measurement.affected_reports:
        return Banner("waits", Tone.UNKNOWN, "it does no harm of its own, so there is nothing to agree on")
    unseen = "no report was seen to be affected"
    if measurement and any(report.has(Status.UNMEASURED) for report in measurement.reports):
        return Banner(
            "waived", Tone.UNKNOWN, f"{unseen}, and a person has taken the risk of what was not measured"
        )
    return Banner("no impact", Tone.GOOD, f"{unseen}, so there is nothing to agree on")


def settlement_banner(
    settlement: Settlement, talks: Talks | None = None, measurement: Measurement | None = None
) -> Banner:
    contract = settlement.contract
    match settlement.outcome:
        case TalksOutcome.SIGNED if contract:
            deal = f"{contract.terms}, until {contract.ends_on}"
            deal += f", imposed by {contract.ruling.by}" if contract.ruling else ""
            consent = "; the new numbers still need a person's consent" if needs_consent(settlement) else ""
            return Banner("signed", Tone.GOOD, deal + consent)
        case TalksOutcome.AWAITING_SIGNATURES if contract:
            wait = f"the clock starts when a person signs for {listed(settlement.awaiting)}"
            return Banner("awaiting signatures", Tone.UNKNOWN, f"{contract.terms}; {wait}")
        case TalksOutcome.WAIVED if waiver := settlement.waiver:
            return Banner("waived", Tone.UNKNOWN, waiver_words(waiver))
        case TalksOutcome.WITHDRAWN if contract and (ended := contract.withdrawal):
            return Banner("withdrawn", Tone.UNKNOWN, f"by {ended.by}: {ended.reason}")
        case TalksOutcome.REJECTED if contract and contract.ruling:
            return Banner("rejected", Tone.BAD, f"by {contract.ruling.by}: {contract.ruling.reason}")
    if talks:
        return talks_banner(talks, measurement)
    return Banner(settlement.outcome.replace("_", " "), Tone.UNKNOWN, "")


def needs_consent(settlement: Settlement) -> bool:
    """Whether numbers move even if the plan is followed, and no person has accepted that."""
    if settlement.steps:
        return any(step.kind == "consent" and not step.done for step in settlement.steps)
    return bool(settlement.unaccepted)


def need_origin(need: Need) -> str:
    said = [f"notice: {need.notice_origin}", f"overlap: {need.overlap_origin}"]
    if need.notice_origin == need.overlap_origin:
        said = [need.notice_origin]
    for index, freeze in enumerate(need.freezes):
        about = ", ".join(filter(None, (freeze.reason, *need.freeze_origins[index : index + 1])))
        said.append(f"frozen {freeze}{f' ({about})' if about else ''}")
    if need.approval == "human":
        said.append("a person must sign")
    return "; ".join(filter(None, said))


def limits_words(talks: Talks, name_settings: bool = True) -> str:
    limits = talks.limits
    origins = f" That is because {listed(limits.origins)}." if name_settings and limits.origins else ""
    return f"The limits of {limits.owner}: {_at_most(limits)}.{origins}"


def _at_most(limits: Limits) -> str:
    most = [f"{days(limits.max_notice_days)} of notice", f"{days(limits.max_overlap_days)} of overlap"]
    if limits.max_view_days:
        most.append(f"a compatibility view for {days(limits.max_view_days)}")
    deadline = f", ending by {limits.deadline}" if limits.deadline else ""
    return f"at most {listed(most)}{deadline}"


def rounds(talks: Talks) -> list[tuple[int, list[Turn]]]:
    """Agents of one team that say the same thing in a round share one line."""
    speakers: dict[Turn, list[str]] = {}
    for turn in talks.turns:
        speakers.setdefault(replace(turn, speaker=""), []).append(turn.speaker)
    shared = [
        replace(turn, speaker=listed(names) if len(names) < 3 else count(len(names), "agent"))
        for turn, names in speakers.items()
    ]
    return [(number, list(turns)) for number, turns in groupby(shared, key=lambda turn: turn.round)]


def speaker(turn: Turn) -> str:
    if turn.role == "agent" and turn.team != turn.speaker:
        return f"{turn.team}: {turn.speaker}"
    return f"{turn.speaker} (owner)" if turn.role == "owner" and "owner" not in turn.speaker else turn.speaker


def voice_mark(turn: Turn) -> str:
    """Says who wrote a line, where a language model was or should have been involved."""
    if turn.voice == "fallback":
        return f"fell back to the rules: {turn.fallback_reason}"
    return "language model" if turn.voice == "model" else ""


def talks_notes(talks: Talks, measurement: Measurement | None = None) -> list[str]:
    """Beside a `measurement`, which shows its blind spots itself, the notes on those are left out."""
    said = [note for note in talks.notes if not (measurement and _is_on_open_blind_spot(note, measurement))]
    if talks.model:
        spoken = sum(turn.voice == "model" for turn in talks.turns)
        fallen = sum(turn.voice == "fallback" for turn in talks.turns)
        said.append(
            f"{talks.model} spoke {count(spoken, 'turn')} and {fallen:,} fell back to the rules; "
            "the referee alone decided"
        )
    if talks.replayed:
        said.append(f"These are the saved talks of {talks.held_on}; nothing has changed since")
    return [sentence(note) for note in said]


def _is_on_open_blind_spot(note: str, measurement: Measurement) -> bool:
    return "--waive" in note and any(spot.reason in note for spot in measurement.blind_spots)


def escalation_words(talks: Talks, name_settings: bool = True) -> list[str]:
    """An engineer is told which setting to raise. The app's visitors have never seen the settings."""
    found, limits = talks.escalation, talks.limits
    if found is None:
        return []
    concession = found.concession
    if concession and not name_settings:
        concession = f"{limits.owner} would have to give {found.terms}. It offers {_at_most(limits)}"
    parts = {
        "In the way": listed(found.blockers, 12),
        "Smallest concession": concession,
        "Or else": found.alternative,
    }
    return [f"{label}: {sentence(text)}" for label, text in parts.items() if text]


def signed_on(contract: Contract) -> date | None:
    """The day that the notice began."""
    return contract.starts_on - timedelta(contract.terms.notice_days) if contract.starts_on else None


def signature_rows(contract: Contract) -> list[tuple[str, str, str]]:
    """Team, what was done and by whom, and the day."""
    rows = []
    for signature in contract.signatures:
        by = signature.by if signature.signer == "person" else "an agent, within the team's standing needs"
        if signature.side == "owner" and signature.signer == "agent":
            by = "an agent, within the owner's limits"
        reason = f": {signature.reason}" if signature.reason else ""
        rows.append((signature.team, f"signed by {by}{reason}", str(signature.signed_on)))
    for acceptance in contract.acceptances:
        reason = f": {acceptance.reason}" if acceptance.reason else ""
        accepted = f"{acceptance.by} accepts new numbers in {listed(acceptance.reports)}{reason}"
        rows.append((acceptance.team, accepted, str(acceptance.signed_on)))
    if ruling := contract.ruling:
        verb = "rejects the change" if contract.rejected else "imposes these terms"
        rows.append(("ruling", f"{ruling.by} {verb}: {ruling.reason}", str(ruling.signed_on)))
    if ended := contract.withdrawal:
        rows.append(("withdrawal", f"{ended.by} withdraws it: {ended.reason}", str(ended.signed_on)))
    return rows


def case_steps(case: Case) -> list[Advice]:
    if case.talks.escalation and case.talks.escalation.inconclusive:
        return measuring_advice(case.measurement)
    if case.talks.escalation and case.talks.escalation.rejected:
        return [ruling_advice(case.measurement.file, "Take the migration out, or have a person rule again:")]
    is_open = any(_is_on_open_blind_spot(note, case.measurement) for note in case.talks.notes)
    measuring = measuring_advice(case.measurement) if is_open else []
    return [*measuring, *settlement_steps(case.settlement, case.measurement.file)]


def settlement_steps(settlement: Settlement, migration: str = "") -> Iterator[Advice]:
    if settlement.waiver:
        yield Advice(
            "Commit the waiver. It clears only the rule unchecked, and an edit to the file voids it."
        )
    if settlement.outcome is TalksOutcome.ESCALATED:
        yield ruling_advice(migration or "MIGRATION")
    if settlement.withdrawn:
        yield Advice(f"Commit the withdrawal of {listed(settlement.withdrawn)}, whose change was given up.")
    if settlement.outcome is TalksOutcome.WITHDRAWN:
        yield Advice("Commit the withdrawal. Any step that has shipped stays as it is.")
    yield from plan_advice(settlement.steps)


def gate_banner(result: GateResult) -> Banner:
    if not result.judgements:
        return Banner("allowed", Tone.GOOD, "no migration is pending")
    blocked = [judgement for judgement in worst_first(result) if not judgement.allowed]
    if not blocked:
        besides: dict[str, Sized] = {
            "waiver": {waiver for judgement in result.judgements for waiver in judgement.waivers},
            "caution": {caution for judgement in result.judgements for caution in judgement.cautions},
            "warning": result.warnings,
        }
        counts = [count(len(items), noun) for noun, items in besides.items() if items]
        warned = f", with {listed(counts)}" if counts else ""
        return Banner("allowed", Tone.GOOD, f"no rule is violated on {result.today}{warned}")
    fact = judgement_fact(blocked[0]) or blocked[0].violations[0].message.rstrip(".")
    files = [judgement.allowed for judgement in result.judgements if judgement.file]
    if len(files) > 1 and not all(files):
        fact += f"; {files.count(False):,} of {len(files):,} changes can't ship"
    if result.warn_only:
        return Banner("would be blocked", Tone.CHANGED, fact)
    return Banner("blocked", Tone.BAD, fact)


def judgement_fact(judgement: Judgement) -> str:
    """The measurement's headline, unless `no report changes` would seem to be why it is blocked."""
    measurement = judgement.measurement
    if judgement.waits_for:
        return f"{judgement.change} waits for {listed(judgement.waits_for)}"
    if judgement.allowed and judgement.waivers and not (measurement and measurement.affected_reports):
        return f"not fully measured; waived by {listed([waiver.by for waiver in judgement.waivers])}"
    if measurement is None or (measurement.verdict is Verdict.SAFE and not judgement.allowed):
        return ""
    return headline(measurement)


def waiver_words(waiver: Waiver) -> str:
    spots = listed([str(spot) for spot in waiver.blind_spots])
    place = "" if waiver.file in spots else f" in {waiver.file}"
    return sentence(f"{waiver.by} waived {spots}{place} on {waiver.signed_on}: {waiver.reason}")


def judgement_gaps(judgement: Judgement) -> list[Gap]:
    """The blind spots that no violation tells of already, such as those that are waived."""
    spots = [found.blind_spot for found in judgement.violations if found.blind_spot]
    told = {(spot.kind, spot.subject) for spot in spots}
    return grouped(spot for spot in judgement.blind_spots if (spot.kind, spot.subject) not in told)


def judgement_notes(judgement: Judgement) -> list[tuple[str, str]]:
    """What a reader must know besides the violations, each with a label."""
    found = judgement.measurement
    return [
        *(("waived", waiver_words(waiver)) for waiver in judgement.waivers),
        *(("not measured", gap.sentence) for gap in judgement_gaps(judgement)),
        *(("failing test", test) for test in (failing_tests(found) if found else ())),
        *(("history", fact) for fact in history_facts(found.history if found else ())),
        *(("caution", caution) for caution in cautions_of(judgement.cautions)),
    ]


def gate_coverage(result: GateResult) -> list[str]:
    """What was measured, once for all the changes that share an engine and a dialect."""
    merged: dict[tuple[str, str], Measurement] = {}
    for each in (judgement.measurement for judgement in result.judgements if judgement.measurement):
        earlier = merged.get((each.engine, each.dialect), each)
        tables = tuple(sorted({*earlier.measured_tables, *each.measured_tables}))
        merged[each.engine, each.dialect] = replace(earlier, measured_tables=tables)
    return [coverage(each) for each in merged.values()]


def worst_first(result: GateResult) -> list[Judgement]:
    """Leaves out a sequence that adds nothing to its blocked parts, since it would read as allowed."""

    def rank(judgement: Judgement) -> tuple[bool, bool, float]:
        moved = moves(judgement.measurement) if judgement.measurement else []
        return judgement.allowed, bool(judgement.waits_for), -moved[0].severity if moved else 0

    told = [one for one in result.judgements if one.file or not one.allowed or result.allowed]
    return sorted(told, key=rank)


def violation_cause(violation: Violation) -> str:
    if violation.until and str(violation.until) not in f"{violation.message} {violation.remedy}":
        return f"{sentence(violation.message)} This clears on {violation.until}."
    return sentence(violation.message)


def violation_words(violation: Violation) -> str:
    # A remedy often ends in a command, which a full stop would spoil.
    return f"{violation_cause(violation)} {violation.remedy}".strip()
