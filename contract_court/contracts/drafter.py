"""The clerk opens the talks on a measurement and files what comes of them."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from contract_court.contracts import standing
from contract_court.contracts.format import signatures, store
from contract_court.contracts.format.clauses import clause_of, describe, is_reversible, promises
from contract_court.contracts.format.document import Clause, Contract, Plan
from contract_court.contracts.format.store import Record
from contract_court.contracts.gate.blame import harmful
from contract_court.contracts.gate.diagnosis import with_blame_narrowed
from contract_court.contracts.gate.evidence_reader import EvidenceReader
from contract_court.contracts.plan.proof import prove
from contract_court.contracts.plan.steps import script, steps_for
from contract_court.contracts.results import Settlement, TalksOutcome
from contract_court.errors import CourtError
from contract_court.files.atomic import locked
from contract_court.migrations.change import Change
from contract_court.negotiation.needs import limits_for, needs_of, unused_settings
from contract_court.negotiation.referee import accepts
from contract_court.negotiation.talks import Brief, hold_talks
from contract_court.negotiation.terms import Terms, listed
from contract_court.negotiation.transcript import Escalation, Talks
from contract_court.settings.talks import LanguageModelSettings, OwnerSettings
from contract_court.simulation.results import Measurement, Status
from contract_court.simulation.simulator import Simulator

_NO_MODEL = LanguageModelSettings()


@dataclass(frozen=True)
class _Precedent:
    """What is on file about a change. `binds` is false when the change has been edited since."""

    clauses: tuple[Clause, ...]
    records: tuple[Record, ...]
    record: Record | None = None
    binds: bool = False
    is_retire_step: bool = False


class ContractDrafter:
    def __init__(self, simulator: Simulator, today: date) -> None:
        self._simulator = simulator
        self._settings = simulator.settings
        self._folder = simulator.settings.contracts
        self._evidence_reader = EvidenceReader(simulator)
        self._today = today

    def brief(
        self, measurement: Measurement, change: Change, flags: OwnerSettings, pull_request: str = ""
    ) -> Brief:
        project = self._simulator.project
        measurement = with_blame_narrowed(measurement, self._simulator)
        limits = limits_for(measurement, project, self._settings, flags)
        if not is_reversible(harmful(measurement)):
            limits = replace(limits, max_view_days=0)
        needs = needs_of({report.name for report in measurement.affected_reports}, project, self._settings)
        notes = tuple(unused_settings(project, self._settings))
        return Brief(measurement, needs, limits, self._today, change.comments, pull_request, notes)

    def talks(self, brief: Brief) -> Talks:
        """New talks, unless a contract stands: then its own are replayed, and no model is called."""
        if not brief.needs:
            return hold_talks(brief, self._settings.llm)
        try:
            precedent = self._precedent(brief.measurement)
        except CourtError as error:
            talks = hold_talks(brief, _NO_MODEL)
            return replace(talks, turns=(), terms=None, escalation=Escalation(str(error), inconclusive=True))
        if precedent.record and precedent.is_retire_step:
            brief = replace(brief, needs=standing.with_absent(brief.needs, precedent.record.contract))
        talks = hold_talks(brief, _NO_MODEL)
        if record := self._standing(precedent, talks):
            return _replayed(record, talks, keep_intent=not brief.pull_request)
        return hold_talks(brief, self._settings.llm) if self._settings.llm.model else talks

    def settle(self, measurement: Measurement, change: Change, talks: Talks) -> Settlement:
        if talks.terms is None:
            return Settlement(TalksOutcome.ESCALATED if talks.escalation else TalksOutcome.NO_IMPACT)
        measurement = with_blame_narrowed(measurement, self._simulator)
        precedent = self._precedent(measurement)
        if record := self._standing(precedent, talks):
            filed = self._file(record, _with_moving(record.contract, _moving(measurement)))
        elif accepts(talks.terms, talks.parties, talks.limits, self._today):
            draft, beside = self._draft(precedent, measurement, change, talks, talks.terms)
            filed = self._file(precedent.record, signatures.signed_by_agents(draft, self._today), beside)
        else:
            raise CourtError(
                f"The terms agreed on {talks.held_on} don't fit if they are signed on {self._today}",
                remedy="Hold the talks again.",
            )
        return filed or self.settle(measurement, change, talks)

    def rule(self, brief: Brief, change: Change, terms: Terms | None, by: str, reason: str) -> Settlement:
        """Impose `terms`, or reject the change if there are none."""
        precedent = self._precedent(brief.measurement)
        if precedent.record and precedent.binds:
            # The contract protects its column even after every report has moved off it.
            brief = replace(brief, needs=standing.with_absent(brief.needs, precedent.record.contract))
        if not brief.needs:
            raise CourtError(
                "No report was seen to be affected, so there is nothing to rule on", file=change.path
            )
        draft, beside = self._draft(precedent, brief.measurement, change, hold_talks(brief, _NO_MODEL), terms)
        draft = signatures.ruled(draft, "impose" if terms else "reject", by, reason, self._today)
        if precedent.record and signatures.repeats_ruling(draft, precedent.record.contract):
            return _settlement(precedent.record)
        return self._file(precedent.record, draft, beside) or self.rule(brief, change, terms, by, reason)

    def sign(
        self, reference: Path | str, team: str, by: str, accept_numbers: bool, reason: str
    ) -> Settlement:
        record = store.read_register(self._folder).find(reference)
        record.require_intact()
        if record.contract.rejected:
            raise CourtError("The change was rejected, so there is nothing to sign", file=record.path)
        team = signatures.team_named(record.contract, team)
        draft = signatures.signed_by_person(record.contract, team, by, self._today)
        if accept_numbers:
            draft = signatures.accepted_by_person(draft, team, by, reason, self._today)
        return self._file(record, draft) or self.sign(reference, team, by, accept_numbers, reason)

    def _precedent(self, measurement: Measurement) -> _Precedent:
        clauses = tuple(clause_of(effect, measurement.sql) for effect in harmful(measurement))
        if measurement.affected_reports and not clauses:
            raise CourtError(
                "The reports are affected by edits to the models, not by the migration",
                remedy="A contract binds changes to the source. Review those edits on their own.",
            )
        records = store.read_register(self._folder).readable()
        if not records:
            return _Precedent(clauses, records)
        measured = [clause_of(effect, measurement.sql) for effect in measurement.effects]
        retired = standing.retired_by(clauses, measured, records, self._evidence_reader.expects_successor)
        unspent = [record for record in records if not self._evidence_reader.spent(record.contract)]
        record = retired or standing.about(clauses, measured, measurement.change, unspent)
        if record is None:
            return _Precedent(clauses, records)
        record.require_intact()
        binds = record is retired or standing.binds(record.contract, clauses, measured)
        return _Precedent(clauses, records, record, binds, is_retire_step=record is retired)

    def _standing(self, precedent: _Precedent, talks: Talks) -> Record | None:
        record = precedent.record
        # The limits for a retire step are looked up under another file's name, so they say nothing.
        limits = None if precedent.is_retire_step else talks.limits
        if (
            record
            and precedent.binds
            and standing.stands(record.contract, talks.parties, limits, self._today)
        ):
            return record
        return None

    def _draft(
        self,
        precedent: _Precedent,
        measurement: Measurement,
        change: Change,
        talks: Talks,
        terms: Terms | None,
    ) -> tuple[Contract, dict[str, str]]:
        """The next version, unsigned, and the files beside it. A rejection has no terms and no plan."""
        earlier = precedent.record.contract if precedent.record else None
        name = earlier.name if earlier else store.free_name(precedent.clauses[0], precedent.records)
        version = earlier.version + 1 if earlier else 1
        transcript = store.file_name(name, version, "transcript.json")
        beside = {transcript: store.transcript_text(talks)}
        draft = Contract(
            name=name,
            version=version,
            change=measurement.change,
            owner=talks.limits.owner,
            effects=precedent.clauses,
            repeats=self._evidence_reader.runs_of(precedent.clauses),
            reports=signatures.parties_of(talks.parties, _moving(measurement)),
            terms=terms or Terms(0, 0),
            deadline=talks.limits.deadline,
            transcript=transcript,
        )
        if earlier and precedent.binds:
            moved = [party.name for party in earlier.reports if party.numbers_move]
            kept = replace(
                draft, effects=earlier.effects, repeats=earlier.repeats, acceptances=earlier.acceptances
            )
            draft = _with_moving(kept, moved)
        if earlier and precedent.is_retire_step:
            kept = replace(draft, change=earlier.change, successors=earlier.successors, plan=earlier.plan)
            return kept, beside
        if terms is None:
            return draft, beside
        if earlier and precedent.binds and _keeps_plan(earlier, terms):
            return replace(draft, successors=earlier.successors, plan=earlier.plan), beside
        if terms.overlap_days:
            draft = replace(draft, successors=promises(harmful(measurement), measurement))
        draft, scripts = self._with_plan(draft, measurement, change)
        return draft, beside | scripts

    def _with_plan(
        self, draft: Contract, measurement: Measurement, change: Change
    ) -> tuple[Contract, dict[str, str]]:
        effects = harmful(measurement)
        original = self._evidence_reader.with_earlier(measurement, [change])
        steps = steps_for(original[-1], measurement, effects, draft.successors, draft.terms.view)
        proof = prove(steps, draft, measurement, original, self._simulator)
        summary = proof.summary
        others = [clause_of(e, measurement.sql) for e in measurement.effects if e not in effects]
        if steps.expand and others:
            summary += (
                f" The migration also {describe(others)}: that affects no report, and is left to ship apart."
            )

        endings = ("expand.sql", "retire.sql", "remedy.diff")
        expand, retire, remedy = (store.file_name(draft.name, draft.version, ending) for ending in endings)
        remarks = [
            f"Retire step of the contract {draft.name}. The gate allows it from the contract's ends_on."
        ]
        scripts = {retire: script(steps.retire, change.tool, retire, remarks)}
        if steps.expand:
            remarks = [f"Expand step of the contract {draft.name}. Apply it by starts_on.", steps.in_step]
            scripts[expand] = script(steps.expand, change.tool, expand, remarks)
        plan = Plan(
            retire, expand if steps.expand else None, change.dialect, steps.in_step, proof.holds, summary
        )
        if proof.remedy:
            scripts[remedy] = proof.remedy
            names = listed([promise.successor for promise in draft.successors])
            how = f"Once that step has shipped, `git apply` {remedy} to read {names} and keep the numbers."
            plan = replace(plan, remedy=remedy, proof=f"{summary} {how}")
        # The gate would hold a mended expand step to the wrong expression, so none is promised.
        successors = [replace(p, expression=None) if p in proof.unlike else p for p in draft.successors]
        return replace(draft, plan=plan, successors=tuple(successors)), scripts

    def _file(
        self, earlier: Record | None, draft: Contract, beside: Mapping[str, str] | None = None
    ) -> Settlement | None:
        """None if another run has written this version since `earlier` was read: the caller starts again.

        That keeps the lock short, however long a plan takes to prove. Nothing new, nothing written.
        """
        if earlier and draft == earlier.contract:
            return _settlement(earlier)
        contract = signatures.next_version(earlier.contract if earlier else None, draft)
        with locked(self._folder):
            records = store.read_register(self._folder).readable()
            latest = next(
                (record.contract.digest for record in records if record.contract.name == draft.name), None
            )
            if latest != contract.parent:
                return None
            record = store.write_version(
                earlier.path.parent if earlier else self._folder, contract, beside or {}
            )
        return replace(_settlement(record), written=True)


def _settlement(record: Record) -> Settlement:
    contract, plan = record.contract, record.contract.plan
    awaiting = signatures.awaiting(contract)
    outcome = TalksOutcome.AWAITING_SIGNATURES if awaiting else TalksOutcome.SIGNED
    return Settlement(
        outcome=TalksOutcome.REJECTED if contract.rejected else outcome,
        contract=contract,
        path=record.path,
        expand=_beside(record, plan.expand if plan else None),
        retire=_beside(record, plan.retire if plan else None),
        remedy=_beside(record, plan.remedy if plan else None),
        awaiting=awaiting,
        unaccepted=tuple(party.name for party in signatures.unaccepted(contract)),
    )


def _beside(record: Record, name: str | None) -> Path | None:
    return record.path.with_name(name) if name else None


def _keeps_plan(earlier: Contract, terms: Terms) -> bool:
    """The expand step may have shipped already, so an amendment keeps to it where it can."""
    return bool(earlier.successors and terms.overlap_days) and terms.view == earlier.terms.view


def _moving(measurement: Measurement) -> list[str]:
    return [report.name for report in measurement.reports if report.has(Status.CHANGED)]


def _with_moving(contract: Contract, moving: Collection[str]) -> Contract:
    """Numbers that have begun to move are put on record, so that a person can accept them."""
    reports = [
        replace(party, numbers_move=True) if party.kind == "report" and party.name in moving else party
        for party in contract.reports
    ]
    return replace(contract, reports=tuple(reports))


def _replayed(record: Record, by_rules: Talks, keep_intent: bool) -> Talks:
    contract = record.contract
    saved = replace(by_rules, turns=())
    # The transcript is only a record of words: the contract stands without it.
    with suppress(CourtError):
        saved = store.read_transcript(record)
    talks = replace(by_rules, held_on=saved.held_on, turns=saved.turns, model=saved.model, replayed=True)
    if keep_intent and saved.model and saved.change == talks.change:
        talks = replace(talks, intent=saved.intent)
    if ruling := contract.ruling:
        decided = "rejected the change" if contract.rejected else f"imposed {contract.terms}"
        note = f"On {ruling.signed_on}, {ruling.by} {decided}: {ruling.reason}"
        if contract.rejected:
            return replace(talks, terms=None, escalation=Escalation(note))
        talks = replace(talks, notes=(*talks.notes, note))
    return replace(talks, terms=contract.terms, escalation=None)
