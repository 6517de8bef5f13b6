"""The talks, and the contract that they end in."""

from contract_court.contracts.results import Case, Settlement
from contract_court.negotiation.terms import days
from contract_court.negotiation.transcript import Talks
from contract_court.reporting import answers
from contract_court.reporting.blocks import Block, Bullets, Table, Text, Tone, folded, section
from contract_court.reporting.documents import measurement as measured
from contract_court.reporting.paths import shown_path
from contract_court.reporting.phrases import listed, sentence


def case_document(case: Case) -> list[Block]:
    measurement = case.measurement
    return [
        measured.banner(measurement),
        answers.settlement_banner(case.settlement, case.talks, measurement),
        *measured.change(measurement),
        *measured.impact(measurement),
        *_bargaining(case.talks),
        *_contract(case.settlement),
        *measured.notes(measurement, answers.talks_notes(case.talks, measurement)),
        *folded("The measurement in full", measured.details(measurement), essential=False),
        *measured.remedy(measurement),
        *section("Next", measured.steps(answers.case_steps(case))),
    ]


def talks_document(talks: Talks) -> list[Block]:
    return [
        answers.talks_banner(talks),
        *_bargaining(talks),
        *section("Notes", [Bullets(answers.talks_notes(talks))]),
    ]


def settlement_document(settlement: Settlement) -> list[Block]:
    return [
        answers.settlement_banner(settlement),
        *_contract(settlement),
        *_waiver(settlement),
        *section("Next", measured.steps(answers.settlement_steps(settlement))),
    ]


def _bargaining(talks: Talks) -> list[Block]:
    blocks: list[Block] = []
    if talks.intent.contradictions:
        claims: list[Block] = [Text(sentence(talks.intent.summary)), Bullets(talks.intent.contradictions)]
        blocks += section("The measurement contradicts the stated intent", claims)
    if talks.parties:
        needs = [
            [need.team, need.name, days(need.notice_days), days(need.overlap_days), answers.need_origin(need)]
            for need in talks.parties
        ]
        table = Table(["team", "reader", "notice", "overlap", "from"], needs)
        blocks += section("Needs", [table, Text(answers.limits_words(talks))])
    for number, turns in answers.rounds(talks):
        lines = []
        for turn in turns:
            mark = answers.voice_mark(turn)
            lines.append([answers.speaker(turn), turn.action, f"{turn.line} [{mark}]" if mark else turn.line])
        blocks += folded(f"Round {number}", [Table(["", "", ""], lines)])
    return [*blocks, *section("No deal", [Bullets(answers.escalation_words(talks))])]


def _waiver(settlement: Settlement) -> list[Block]:
    if not (settlement.waiver and settlement.path):
        return []
    title = f"Waiver {shown_path(settlement.path)}{'' if settlement.written else ' (already on file)'}"
    rows = [[spot.kind, spot.subject, listed(spot.reports)] for spot in settlement.waiver.blind_spots]
    return section(title, [Table(["blind spot", "subject", "reports behind it"], rows)])


def _contract(settlement: Settlement) -> list[Block]:
    contract = settlement.contract
    if contract is None:
        return []
    files = {"contract": settlement.path, **settlement.plan_files}
    facts = [[label, shown_path(path)] for label, path in files.items() if path]
    if contract.starts_on:
        facts.append(["overlap", f"{contract.starts_on} to {contract.ends_on}"])
    if plan := contract.plan:
        about = {"proven" if plan.proven else "not proven": plan.proof, "in step": plan.in_step}
        facts += [[label, text] for label, text in about.items() if text]
    title = f"Contract {contract.name}, version {contract.version}"
    signed = [[team, day, what] for team, what, day in answers.signature_rows(contract)]
    return [
        *section(
            title if settlement.written else f"{title} (already on file)",
            [Table(["", ""], [[Text(label, Tone.QUIET), text] for label, text in facts])],
        ),
        *folded("Signatures", [Table(["", "", ""], signed)]),
    ]
