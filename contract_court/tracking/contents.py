"""What MLflow is told of a run. Of the settings it gets none that could hold an address or a key."""

import json
import re
from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from importlib.metadata import version

from contract_court.contracts.results import Case, Survey
from contract_court.court.tracking import FinishedRun
from contract_court.negotiation.model_calls import ModelCall
from contract_court.negotiation.transcript import Talks
from contract_court.reporting.redaction import without_values
from contract_court.reporting.render import Format, render
from contract_court.simulation.results import Measurement, Status, Verdict

# As a migration gives one to a role, a user mapping or a connection: `PASSWORD 'x'`, `IDENTIFIED BY 'x'`.
_PASSWORD = re.compile(
    r"""(\b(?:password|secret|token|\w+_(?:key|secret|token)|identified(?:\s+with\s+\w+)?\s+by)\s*(?:=>?\s*)?)
    (?: ''(?:[^']|'{4})+''  # Inside another string, as for EXECUTE.
      | [EN]?'(?:[^']|'')*'
      | (?<=[\s=>]) (?: "[^"]*" | (?P<tag>\$\w*\$).*?(?P=tag) )
    )
    | (?P<in_address>\bpassword=|://[^\s/:@']*:(?=[^\s@']*@)) [^\s@';]+""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)


@dataclass
class Contents:
    """`tags` are the outcome, and `files` are texts by their names."""

    name: str = ""
    parameters: dict[str, object] = field(default_factory=dict)
    tags: dict[str, object] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)


def contents_of(run: FinishedRun) -> Contents:
    result, values = run.result, run.settings.values
    contents = Contents()
    match result:
        case Measurement():
            kind, subject, result = "simulation", result.change, _without_passwords(result)
            _add_measurement(contents, result)
        case Case():
            kind, subject = "negotiation", result.measurement.change
            measurement, talks = _without_passwords(result.measurement), _with_masked_intent(result.talks)
            result = replace(result, measurement=measurement, talks=talks)
            _add_measurement(contents, result.measurement)
            _add_talks(contents, result.talks)
            contents.tags["outcome"] = result.settlement.outcome
        case Talks():
            kind, subject, result = "negotiation", result.change, _with_masked_intent(result)
            _add_talks(contents, result)
        case Survey():
            kind, subject = "sweep", run.project
            _add_sweep(contents, result)
    contents.name = f"{kind} {subject}"
    contents.parameters |= {"project": run.project, "values": values, "version": version("contract-court")}
    contents.parameters = {key: each for key, each in contents.parameters.items() if each not in (None, "")}
    contents.tags["kind"] = kind
    contents.metrics |= {f"seconds.{stage}": seconds for stage, seconds in run.seconds.items()}
    contents.files["page.html"] = render(result, Format.HTML, values=values)
    contents.files["result.json"] = render(result, Format.JSON, values=values)
    if run.calls:
        _add_calls(contents, run.calls if values else without_values(run.calls))
    return contents


def _masked(text: str) -> str:
    return _PASSWORD.sub(lambda found: f"{found[1]}'***'" if found[1] else f"{found['in_address']}***", text)


def _without_passwords(measurement: Measurement) -> Measurement:
    """The page shows the migration with its placeholders filled in."""
    return replace(measurement, sql=_masked(measurement.sql))


def _with_masked_intent(talks: Talks) -> Talks:
    """The intent quotes the migration's comments."""
    return replace(talks, intent=replace(talks.intent, summary=_masked(talks.intent.summary)))


def _add_measurement(contents: Contents, measurement: Measurement) -> None:
    names = ("change", "file", "engine", "rehearsed_on", "dialect", "transpiled_from", "sample")
    contents.parameters |= {name: getattr(measurement, name) for name in names}
    contents.tags["verdict"] = measurement.verdict
    reports = measurement.reports
    contents.metrics |= {
        "effects": len(measurement.effects),
        "models": len(measurement.findings),
        "models.reached": sum(finding.reached for finding in measurement.findings),
        "reports": len(reports),
        "blind_spots": len(measurement.blind_spots),
        "cautions": len(measurement.cautions),
    }
    for status in (Status.BROKEN, Status.CHANGED, Status.UNMEASURED):
        contents.metrics[f"reports.{status}"] = sum(report.has(status) for report in reports)


def _add_talks(contents: Contents, talks: Talks) -> None:
    contents.parameters |= {
        "change": talks.change,
        "held_on": talks.held_on,
        "max_notice_days": talks.limits.max_notice_days,
        "max_overlap_days": talks.limits.max_overlap_days,
        "language_model": talks.model,
    }
    contents.tags["talks"] = "agreed" if talks.terms else "escalated" if talks.escalation else "no impact"
    contents.tags["replayed"] = talks.replayed
    contents.metrics |= {
        "parties": len(talks.parties),
        "rounds": max((turn.round for turn in talks.turns), default=0),
        "turns": len(talks.turns),
        "turns.fallback": sum(turn.voice == "fallback" for turn in talks.turns),
    }
    if talks.terms:
        contents.metrics |= {"notice_days": talks.terms.notice_days, "overlap_days": talks.terms.overlap_days}


def _add_sweep(contents: Contents, survey: Survey) -> None:
    sweep = survey.sweep
    tables = ", ".join(sorted({trial.table for trial in sweep.trials}))
    contents.parameters |= {"engine": sweep.engine, "sample": sweep.sample, "tables": tables}
    verdicts = Counter(trial.verdict for trial in sweep.trials)
    contents.metrics |= {
        "trials": len(sweep.trials),
        **{f"trials.{verdict}": verdicts[verdict] for verdict in Verdict},
        "trials.skipped": len(sweep.skipped),
        "trials.resumed": sweep.resumed,
        "previews": len(survey.previews),
        "blind_spots": len(sweep.blind_spots),
    }


def _add_calls(contents: Contents, calls: tuple[ModelCall, ...]) -> None:
    contents.metrics |= {
        "llm.calls": len(calls),
        "llm.input_tokens": sum(call.input_tokens for call in calls),
        "llm.output_tokens": sum(call.output_tokens for call in calls),
        "seconds.llm": sum(call.seconds for call in calls),
    }
    masked = [
        asdict(replace(call, reply=_masked(call.reply)))
        | {"messages": [{**each, "content": _masked(each["content"])} for each in call.messages]}
        for call in calls
    ]
    contents.files["language_model.json"] = json.dumps(masked, indent=2)
