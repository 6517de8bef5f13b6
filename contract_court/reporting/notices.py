"""What a notice says, as plain text."""

from urllib.parse import quote

from contract_court.contracts.format.clauses import describe
from contract_court.contracts.results import Notice
from contract_court.reporting.answers import escalation_words
from contract_court.reporting.phrases import listed, sentence
from contract_court.reporting.printable import printable
from contract_court.reporting.steps import plan_advice
from contract_court.reporting.wording import headline, ruling_advice
from contract_court.simulation.results import Measurement


def notice_title(notice: Notice) -> str:
    contract = notice.contract
    subject = listed(contract.subjects, 3) if contract else notice.change
    titles = {
        "signed": f"{subject} changes on {contract and contract.ends_on}",
        "signature": f"{subject}: {notice.team} is asked to sign",
        "consent": f"{subject}: {notice.team} is asked to accept new numbers",
        "reminder": f"{subject} goes on {contract and contract.ends_on}, and {notice.team} still reads it",
        "escalated": f"{subject} needs a person's decision",
    }
    return printable(f"Contract Court: {titles[notice.kind]}")


def notice_body(notice: Notice, measurement: Measurement | None = None, app_url: str = "") -> str:
    """Only the `measurement` can bring row values or totals into it."""
    lines = []
    if contract := notice.contract:
        reports = listed([party.name for party in contract.reports if party.team == notice.team], 20)
        dates = f", from {contract.starts_on} until {contract.ends_on}" if contract.ends_on else ""
        lines += [
            f"The migration {contract.change} of {contract.owner} {describe(contract.effects)}.",
            *([f"It affects these readers of {notice.team}: {reports}."] if reports else []),
            f"The contract {contract.name} gives {contract.terms}{dates}.",
        ]
    if measurement:
        lines.append(sentence(f"If it shipped as it is: {headline(measurement)}"))
    if (talks := notice.talks) and talks.escalation:
        lines += [f"The talks on {notice.change} ended with no deal. {sentence(talks.escalation.reason)}"]
        lines += escalation_words(talks)
        if talks.escalation.inconclusive:
            lines += [*talks.notes]
        else:
            ruling = ruling_advice(notice.change)
            lines += [ruling.text, f"    {ruling.command}"]
    lines += ["", "The plan:"] if notice.steps else []
    for advice in plan_advice(notice.steps):
        lines += [advice.text, *([f"    {advice.command}"] if advice.command else [])]
    if app_url:
        lines += ["", f"{app_url.rstrip('/')}/cases/{quote(notice.change, safe='')}"]
    return "\n".join(map(printable, lines))
