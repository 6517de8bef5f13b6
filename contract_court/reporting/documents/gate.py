"""The gate's answer: which rule, which reports, until when, and what to do."""

from contract_court.contracts.results import GateResult, Judgement
from contract_court.reporting import answers, wording
from contract_court.reporting.blocks import Block, Bullets, Heading, Table, Text, Tone, folded, section
from contract_court.reporting.documents import measurement as measured


def gate_document(result: GateResult) -> list[Block]:
    judgements = answers.worst_first(result)
    blocked = [judgement for judgement in judgements if not judgement.allowed]
    allowed = [
        [judgement.file or judgement.change, answers.judgement_fact(judgement)]
        for judgement in judgements
        if judgement.allowed
    ]
    blocks: list[Block] = [answers.gate_banner(result)]
    for index, judgement in enumerate(blocked):
        blocks += _blocked(judgement, alone=len(blocked) == 1, leading=index == 0)
    caveats = [
        caveat
        for judgement in judgements
        if judgement.measurement
        for caveat in wording.caveats(judgement.measurement)
    ]
    return [
        *blocks,
        *section("Allowed", [Table(["", ""], allowed)]),
        *section("Warnings", [Bullets(result.warnings)]),
        *section("Notes", [Bullets(list(dict.fromkeys(caveats)))]),
    ]


def _blocked(judgement: Judgement, alone: bool, leading: bool) -> list[Block]:
    blocks: list[Block] = [Heading(f"Blocked: {judgement.file or judgement.change}")]
    if not leading and (fact := answers.judgement_fact(judgement)):
        blocks.append(Text(fact))
    rows: list[list[str | Text]] = []
    for violation in judgement.violations:
        rows.append([Text(violation.rule, Tone.BAD), answers.violation_cause(violation)])
        rows += [["", Text(violation.remedy, Tone.QUIET)]] if violation.remedy else []
    blocks.append(Table(["rule", "why, and what to do"], rows))
    if measurement := judgement.measurement:
        damage = measured.damage(measurement)
        rest = [*measured.change(measurement), *measured.evidence(measurement), *measured.remedy(measurement)]
        blocks += damage if alone else []
        blocks += folded("What was measured", rest if alone else [*damage, *rest], essential=False)
    return blocks
