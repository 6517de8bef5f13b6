"""Results as JSON. Keys are a public interface: they may be added to, and never renamed."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from contract_court.engines.differences import TableDiff
from contract_court.reporting.wording import headline, notes_of
from contract_court.simulation.results import Finding, Measurement, Outcome, WhatIf

if TYPE_CHECKING:
    from contract_court.contracts.results import Case, GateResult, Judgement, Settlement, Survey
    from contract_court.negotiation.terms import Need
    from contract_court.negotiation.transcript import Talks

Payload = dict[str, Any]


def to_json(payload: Payload) -> str:
    return json.dumps(_plain(payload), indent=2, allow_nan=False) + "\n"


def measurement_payload(measurement: Measurement) -> Payload:
    return {
        "verdict": measurement.verdict,
        "headline": headline(measurement),
        "change": measurement.change,
        "file": measurement.file,
        "effects": measurement.effects,
        "models": {finding.name: _model(finding) for finding in measurement.findings},
        "tests": measurement.tests,
        "remedy": measurement.remedy,
        "what_ifs": [_what_if(what_if) for what_if in measurement.what_ifs],
        "added_models": measurement.added_models,
        "removed_models": measurement.removed_models,
        "after": measurement.after,
        "engine": measurement.engine,
        "rehearsed_on": measurement.rehearsed_on,
        "landing": measurement.landing,
        "transpiled_from": measurement.transpiled_from,
        "sample": measurement.sample,
        "notes": measurement.notes,
        "blind_spots": measurement.blind_spots,
        "cautions": measurement.cautions,
        "measured_tables": measurement.measured_tables,
        "dialect": measurement.dialect,
        "history": measurement.history,
        "full_refresh": measurement.full_refresh,
        "conversion": measurement.conversion,
    }


def _model(finding: Finding) -> Payload:
    shown = finding.shown
    passes = {
        "broken_pass": finding.broken_pass,
        "patched_pass": finding.patched_pass,
        "next_run": finding.on_next_run,
    }
    return {
        **{name: outcome.status for name, outcome in passes.items()},
        "rows_before": finding.rows_before,
        "rows_after": shown.rows,
        "changed_rows": finding.changed_rows,
        "columns": _columns(shown.diff),
        "id": finding.id,
        "report": finding.is_report,
        "team": finding.team,
        "path": finding.path,
        "exposures": finding.exposures,
        "reached": finding.reached,
        "causes": finding.causes,
        "problems": {
            name: {"reason": outcome.reason, "upstream": outcome.upstream}
            for name, outcome in passes.items()
            if (outcome.reason or outcome.upstream) and (finding.next_run or name != "next_run")
        },
        "blind_spots": [
            {"kind": kind, "subject": subject}
            for kind, subject in dict.fromkeys(
                (spot.kind, spot.subject) for outcome in finding.outcomes for spot in outcome.blind_spots
            )
        ],
        "skipped_by": finding.on_next_run.skipped_by,
        "added_columns": shown.diff.added if shown.diff else (),
        "retyped_columns": shown.diff.retyped if shown.diff else (),
        "samples": shown.diff.samples if shown.diff and shown.diff.samples.columns else None,
        "references": finding.references,
        "notes": notes_of(finding),
    }


def _columns(diff: TableDiff | None) -> Payload:
    if diff is None:
        return {}
    gone = {name: {"before": None, "after": None, "ratio": None, "missing": True} for name in diff.missing}
    differing = {
        column.name: {
            "before": column.before,
            "after": column.after,
            "ratio": column.ratio,
            "factor": column.factor,
            "rounded": column.rounded,
            "nulls_before": column.nulls_before,
            "nulls_after": column.nulls_after,
        }
        for column in diff.columns
    }
    return {**differing, **gone}


def _what_if(what_if: WhatIf) -> Payload:
    def outcome(found: Outcome) -> Payload:
        return {"status": found.status, "rows_after": found.rows, "columns": _columns(found.diff)}

    return {
        "subject": what_if.subject,
        "value": what_if.value,
        "share": what_if.share,
        "rows": what_if.rows,
        "models": {name: outcome(found) for name, found in what_if.outcomes.items()},
    }


def talks_payload(talks: Talks) -> Payload:
    def by_name(needs: tuple[Need, ...]) -> Payload:
        return {
            need.name: {key: part for key, part in _plain(need).items() if key != "name"} for need in needs
        }

    return {
        "needs": by_name(talks.needs),
        "exposures": by_name(talks.exposures),
        "limits": talks.limits,
        "terms": talks.terms,
        "escalation": talks.escalation,
        "intent": talks.intent,
        "transcript": talks.turns,
        "held_on": talks.held_on,
        "language_model": talks.model,
        "replayed": talks.replayed,
        "notes": talks.notes,
    }


def settlement_payload(settlement: Settlement) -> Payload:
    contract = settlement.contract
    terms = None
    if contract and not contract.is_void:
        terms = {**_plain(contract.terms), "starts_on": contract.starts_on, "ends_on": contract.ends_on}
    plan: Payload = {"expand": settlement.expand, **settlement.plan_files, "steps": settlement.steps}
    if contract and contract.plan:
        plan |= {"proven": contract.plan.proven, "proof": contract.plan.proof}
    return {
        "outcome": settlement.outcome,
        "terms": terms,
        "contract": None if settlement.waiver else settlement.path,
        "plan": plan if settlement.retire else None,
        "version": contract.version if contract else None,
        "written": settlement.written,
        "awaiting": settlement.awaiting,
        "unaccepted": settlement.unaccepted,
        "withdrawn": settlement.withdrawn,
        "waiver": {**_plain(settlement.waiver), "path": settlement.path} if settlement.waiver else None,
    }


def case_payload(case: Case) -> Payload:
    return {
        "outcome": case.settlement.outcome,
        **talks_payload(case.talks),
        **settlement_payload(case.settlement),
        "blind_spots": case.measurement.blind_spots,
        "cautions": case.measurement.cautions,
        "simulation": measurement_payload(case.measurement),
    }


def gate_payload(result: GateResult) -> Payload:
    def of_all(part: str) -> list[Payload]:
        return [
            {**_plain(item), "change": one.change} for one in result.judgements for item in getattr(one, part)
        ]

    return {
        "allowed": result.allowed,
        "violations": of_all("violations"),
        "warnings": result.warnings,
        "blind_spots": of_all("blind_spots"),
        "cautions": of_all("cautions"),
        "waivers": of_all("waivers"),
        "today": result.today,
        "warn_only": result.warn_only,
        "changes": [_judgement(judgement) for judgement in result.judgements],
    }


def _judgement(judgement: Judgement) -> Payload:
    return {
        "change": judgement.change,
        "file": judgement.file,
        "allowed": judgement.allowed,
        "plan": {"steps": judgement.steps} if judgement.steps else None,
        "waits_for": judgement.waits_for,
        "simulation": measurement_payload(judgement.measurement) if judgement.measurement else None,
    }


def survey_payload(survey: Survey) -> Payload:
    previews = [
        {"table": trial.table, "column": trial.column, "kind": trial.kind, **talks_payload(preview.talks)}
        for preview in survey.previews
        for trial in [preview.trial]
    ]
    return {**_plain(survey.sweep), "previews": previews}


def _plain(value: Any) -> Any:
    match value:
        case None | str() | int():
            return value
        case float():
            return value if math.isfinite(value) else None
        case date() | Path():
            return str(value)
        case Mapping():
            return {key: _plain(item) for key, item in value.items()}
        case tuple() | list():
            return [_plain(item) for item in value]
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    raise TypeError(f"no JSON form for {type(value).__name__}")
