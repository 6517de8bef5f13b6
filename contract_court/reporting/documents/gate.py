"""The gate's answer: which rule, which reports, until when, and what to do."""

import re
from itertools import groupby

from contract_court.contracts.results import GateResult, Judgement
from contract_court.reporting import answers, wording
from contract_court.reporting.blocks import Block, Bullets, Heading, Table, Text, Tone, folded, section
from contract_court.reporting.documents import measurement as measured
from contract_court.reporting.steps import plan_advice

_BEFORE_WAIVER = re.compile(r" (?=contract-court rule (?!--))")


def gate_document(result: GateResult) -> list[Block]:
    judgements = answers.worst_first(result)
    blocked = [judgement for judgement in judgements if not judgement.allowed]
    allowed: list[list[str | Text]] = []
    for judgement in (each for each in judgements if each.allowed):
        allowed.append([judgement.file or judgement.change, answers.judgement_fact(judgement)])
        allowed += [
            ["", f"{label.capitalize()}: {text}"] for label, text in answers.judgement_notes(judgement)
        ]
    blocks: list[Block] = [answers.gate_banner(result)]
    for index, judgement in enumerate(blocked):
        blocks += _blocked(judgement, alone=len(blocked) == 1, leading=index == 0)
    measurements = [judgement.measurement for judgement in judgements if judgement.measurement]
    plans = {each.steps: each.file or each.change for each in reversed(judgements) if each.steps}
    caveats = [caveat for each in measurements for caveat in wording.caveats(each)]
    return [
        *blocks,
        *section("Allowed", [Table(["", ""], allowed)]),
        *(
            block
            for plan in plans
            for block in section(f"The plan for {plans[plan]}", measured.steps(plan_advice(plan)))
        ),
        *section("Warnings", [Bullets(result.warnings)]),
        *section("Notes", [Bullets(list(dict.fromkeys([*caveats, *answers.gate_coverage(result)])))]),
    ]


def _blocked(judgement: Judgement, alone: bool, leading: bool) -> list[Block]:
    blocks: list[Block] = [Heading(f"Blocked: {judgement.file or judgement.change}")]
    if not leading and (fact := answers.judgement_fact(judgement)):
        blocks.append(Text(fact))
    blocks.append(_violations(judgement))
    measurement = judgement.measurement
    if measurement is None or judgement.waits_for:
        return blocks
    # Under a contract, the plan has the patch that fits its steps.
    gist = [
        *measured.who_is_affected(measurement),
        *(() if judgement.steps else measured.remedy(measurement)),
    ]
    rest = [*measured.change(measurement), *measured.details(measurement)]
    if alone:
        return [*blocks, *gist, *folded("What was measured", rest, essential=False)]
    return [*blocks, *folded("What was measured", [*gist, *rest], essential=False)]


def _violations(judgement: Judgement) -> Table:
    """Violations with one remedy are followed by it once."""
    rows: list[list[str | Text]] = []
    for remedy, violations in groupby(judgement.violations, key=lambda violation: violation.remedy):
        rows += [[Text(found.rule, Tone.BAD), answers.violation_cause(found)] for found in violations]
        # A long command gets a line of its own, so that it can be copied in one piece.
        rows += [["", Text(part, Tone.QUIET)] for part in _BEFORE_WAIVER.split(remedy) if part]
    rows += [[Text(label, Tone.UNKNOWN), text] for label, text in answers.judgement_notes(judgement)]
    return Table(["rule", "why, and what to do"], rows)
