"""Gives the gate's violations the step that is really next, from what is on file and what has shipped."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from contract_court.contracts.format.signatures import awaiting
from contract_court.contracts.format.store import StoredContract
from contract_court.contracts.gate.evidence import fills
from contract_court.contracts.matching import ContractMatch
from contract_court.contracts.results import Judgement, PlanStep, Rule, Violation
from contract_court.court.evidence import EvidenceReader
from contract_court.court.progress import ProgressReader
from contract_court.court.workspace import Workspace
from contract_court.errors import CourtError
from contract_court.negotiation.needs import limits_for, needs_of
from contract_court.negotiation.referee import cheapest
from contract_court.negotiation.terms import listed
from contract_court.settings.talks import OwnerSettings
from contract_court.simulation.results import Measurement


class Adviser:
    """Alters remedies only, but for a change that merely waits for another."""

    def __init__(
        self, workspace: Workspace, reader: EvidenceReader, records: Sequence[StoredContract]
    ) -> None:
        self._workspace = workspace
        self._reader = reader
        self._records = tuple(records)

    def advised(self, judgement: Judgement, measurement: Measurement) -> Judgement:
        """`measurement` is one change's, with its blame narrowed."""
        if not judgement.allowed and self._reader.only_waits(measurement):
            return _waiting(judgement, measurement)
        match = self._match(measurement)
        record = match.record if match.binds else None
        record = record or next(
            (r for r in self._records if any(fills(measurement, p) for p in r.promises)), None
        )
        steps = ProgressReader(self._workspace, self._reader).steps(record) if record else ()
        violations = [
            replace(found, remedy=self._remedy(found, measurement, record, steps) or found.remedy)
            for found in judgement.violations
        ]
        return replace(judgement, violations=tuple(violations), steps=steps)

    def _match(self, measurement: Measurement) -> ContractMatch:
        if measurement.effects and self._records:
            with suppress(CourtError):
                return self._reader.match(measurement, self._records)
        return ContractMatch((), self._records)

    def _remedy(
        self,
        found: Violation,
        measurement: Measurement,
        record: StoredContract | None,
        steps: Sequence[PlanStep],
    ) -> str:
        if found.rule is Rule.UNCHECKED:
            return ""
        file = shlex.quote(measurement.file)
        rule = f"contract-court rule {file} --by NAME --reason TEXT --notice N --overlap N"
        if record is None:
            if found.rule is Rule.TOO_EARLY and found.contract:
                withdraw = f"contract-court rule {found.contract} --withdraw --by NAME --reason TEXT"
                return f"Wait until {found.until}. If that contract's change was given up, run: {withdraw}"
            if found.rule is Rule.NO_CONTRACT and found.subject and self._would_escalate(measurement):
                return f"No terms meet every need within the owner's limits, so a person decides: {rule}"
            return ""
        contract = record.contract
        if contract.rejected and contract.ruling:
            ruling = contract.ruling
            rejection = f"{ruling.by} rejected it on {ruling.signed_on}: {ruling.reason.rstrip('.')}."
            return f"{rejection} Take the migration out, or have a person rule again: {rule}"
        is_about_timing = found.rule is Rule.TOO_EARLY or (found.rule is Rule.NO_OVERLAP and not found.until)
        step = next((step for step in steps if not step.done), None)
        if (
            step
            and not record.faults
            and (awaiting(contract) or (is_about_timing and found.contract == contract.name))
        ):
            is_drift = found.rule is Rule.NO_OVERLAP and any(s.kind == "expand" and s.done for s in steps)
            return "" if is_drift else _as_remedy(step, found)
        return ""

    def _would_escalate(self, measurement: Measurement) -> bool:
        workspace = self._workspace
        with suppress(CourtError):
            needs = needs_of(
                {r.name for r in measurement.affected_reports}, workspace.project, workspace.settings
            )
            limits = limits_for(measurement, workspace.project, workspace.settings, OwnerSettings())
            return cheapest(needs, limits, workspace.today) is None
        return False


def waiting_words(measurement: Measurement) -> str:
    names = listed(measurement.after)
    return f"{measurement.change} waits for {names}, without which it can't run. It does no harm of its own."


def _waiting(judgement: Judgement, measurement: Measurement) -> Judgement:
    own = [found for found in judgement.violations if found.rule is Rule.UNCHECKED]
    borrowed = [found for found in judgement.violations if found.rule is not Rule.UNCHECKED]
    remedy = f"Get {listed(measurement.after)} through the gate first."
    waits = [replace(found, message=waiting_words(measurement), remedy=remedy) for found in borrowed[:1]]
    return replace(judgement, violations=(*own, *waits), waits_for=measurement.after)


def _as_remedy(step: PlanStep, found: Violation) -> str:
    wait = f"Wait until {found.until}." if found.until else ""
    if step.kind == "retire":
        return wait
    command = f" Run: {step.command}" if step.command else ""
    return f"Next, for {step.who}: {step.what}{command}"
