"""`negotiate`, `sign` and `rule`: from a measurement to a contract on file."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from contract_court.contracts import drafting
from contract_court.contracts.drafting import Draft, settlement_of
from contract_court.contracts.format import signatures, store
from contract_court.contracts.format.clauses import are_alike, is_reversible
from contract_court.contracts.format.document import Contract, Withdrawal
from contract_court.contracts.format.store import StoredContract
from contract_court.contracts.gate.blame import harmful
from contract_court.contracts.gate.unchecked import unchecked
from contract_court.contracts.gate.waiving import with_waivers
from contract_court.contracts.matching import ContractMatch, up_to_date_contract, with_former_parties
from contract_court.contracts.plan.stored_rows import only_stored_rows_are_wrong, stored_rows_text
from contract_court.contracts.results import Case, Judgement, PlanStep, Preview, Settlement, TalksOutcome
from contract_court.contracts.standing import is_shorter, set_by, with_standing_terms
from contract_court.court.advice import waiting_words
from contract_court.court.evidence import EvidenceReader
from contract_court.court.judged_files import judged_files
from contract_court.court.planning import Planner
from contract_court.court.progress import ProgressReader
from contract_court.court.withdrawing import AbandonedContracts, withdraw
from contract_court.court.workspace import Workspace
from contract_court.errors import CourtError
from contract_court.migrations.change import Change
from contract_court.negotiation.needs import limits_for, needs_of, unused_settings
from contract_court.negotiation.overrides import Overrides, overridden, require_configured_needs, with_origin
from contract_court.negotiation.referee import accepts
from contract_court.negotiation.talks import TalksInput, hold_talks
from contract_court.negotiation.terms import Need, Terms
from contract_court.negotiation.transcript import Escalation, Talks
from contract_court.settings.schema import Settings
from contract_court.settings.talks import LanguageModelSettings, OwnerSettings
from contract_court.simulation.results import Measurement, SweepTrial
from contract_court.simulation.sweep.trials import trial_change

_NO_MODEL = LanguageModelSettings()


class Negotiator:
    """The private methods take a measurement whose blame has been narrowed."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._simulator = workspace.simulator
        self._settings = workspace.settings
        self._today = workspace.today
        self._reader = EvidenceReader(workspace.simulator)

    def negotiate(self, change: Change, flags: OwnerSettings, pull_request: str) -> Case:
        measurement = self._simulator.measure(change)
        narrowed = self._reader.with_blame_narrowed(measurement)
        talks = self._talks(self._talks_input(narrowed, change, flags, pull_request))
        return Case(measurement, talks, self._with_withdrawals(self._settle(narrowed, change, talks)))

    def hold_talks(
        self,
        measurement: Measurement,
        change: Change,
        flags: OwnerSettings,
        pull_request: str,
        overrides: Overrides | None,
    ) -> Talks:
        narrowed = self._reader.with_blame_narrowed(measurement)
        return self._talks(self._talks_input(narrowed, change, flags, pull_request, overrides))

    def settle(
        self, measurement: Measurement, change: Change, talks: Talks, unattended: bool = False
    ) -> Settlement:
        require_configured_needs(talks, self._needs(measurement, self._settings))
        if talks.terms:
            measurement = self._reader.with_blame_narrowed(measurement)
            match = self._match(measurement)
            ended = match.record.contract.withdrawal if match.record else None
            is_ended = unattended and ended and ended.signer == "person"
            if is_ended and match.record and are_alike(match.clauses, match.record.contract.effects):
                return settlement_of(match.record)
        return self._with_withdrawals(self._settle(measurement, change, talks))

    def preview(self, trial: SweepTrial) -> Preview:
        """The talks that a sweep's trial would lead to."""
        change = trial_change(trial)
        with self._simulator.translating():
            measurement = self._reader.with_blame_narrowed(self._simulator.measure(change, after=()))
            given = self._talks_input(measurement, change, OwnerSettings())
        return Preview(trial, hold_talks(given, self._settings.llm))

    def rule(self, change: Change, terms: Terms | None, by: str, reason: str) -> Settlement:
        """Impose `terms`, or reject the change if there are none."""
        measurement = self._reader.with_blame_narrowed(self._simulator.measure(change))
        return self._rule(self._talks_input(measurement, change, OwnerSettings()), change, terms, by, reason)

    def sign(
        self, reference: Path | str, team: str, by: str, accept_numbers: bool, reason: str
    ) -> Settlement:
        record = store.read_folder(self._settings.contracts).find(reference)
        record.require_intact()
        if record.contract.is_void:
            ended = "The change was rejected" if record.contract.rejected else "The contract was withdrawn"
            raise CourtError(f"{ended}, so there is nothing to sign", file=record.path)
        team = signatures.team_named(record.contract, team)
        signed = signatures.signed_by_person(record.contract, team, by, self._today, reason)
        if accept_numbers:
            signed = signatures.accepted_by_person(signed, team, by, reason, self._today)
        return self._save(record, signed) or self.sign(reference, team, by, accept_numbers, reason)

    def withdraw(self, reference: Path | str, by: str, reason: str) -> Settlement:
        record = store.read_folder(self._settings.contracts).find(reference)
        record.require_intact()
        if record.contract.withdrawal and record.contract.withdrawal.signer == "person":
            return settlement_of(record)
        written = withdraw(self._workspace, record, Withdrawal("person", by, reason, self._today))
        return settlement_of(written, written=True) if written else self.withdraw(reference, by, reason)

    def on_file(self, measurement: Measurement) -> Settlement | None:
        """What is on file for the change as it now is. Nothing is written."""
        match = self._match(self._reader.with_blame_narrowed(measurement))
        return self.settlement(match.record) if match.record and match.binds else None

    def withdraw_abandoned(self, but: str = "") -> tuple[str, ...]:
        return AbandonedContracts(self._workspace, self._reader).withdraw(but)

    def steps(self, record: StoredContract) -> tuple[PlanStep, ...]:
        return ProgressReader(self._workspace, self._reader).steps(record)

    def _with_withdrawals(self, settlement: Settlement) -> Settlement:
        own = settlement.contract.name if settlement.contract else ""
        return replace(settlement, withdrawn=self.withdraw_abandoned(own))

    def settlement(self, record: StoredContract, written: bool = False) -> Settlement:
        return replace(settlement_of(record, written), steps=self.steps(record))

    def _needs(self, measurement: Measurement, settings: Settings) -> tuple[Need, ...]:
        affected = {report.name for report in measurement.affected_reports}
        return needs_of(affected, self._simulator.project, settings)

    def _talks_input(
        self,
        measurement: Measurement,
        change: Change,
        flags: OwnerSettings,
        pull_request: str = "",
        overrides: Overrides | None = None,
    ) -> TalksInput:
        project, settings = self._simulator.project, self._settings
        if overrides:
            settings = overridden(settings, overrides, measurement.change, project)
        needs = self._needs(measurement, settings)
        limits = limits_for(measurement, project, settings, flags)
        # A loader copies tables, so a view can't stand in for one.
        if (
            measurement.landing
            or not is_reversible(harmful(measurement))
            or only_stored_rows_are_wrong(measurement)
        ):
            limits = replace(limits, max_view_days=0)
        gaps = self._gaps(measurement, change)
        waits = [waiting_words(measurement)] if self._reader.only_waits(measurement) else []
        needs = () if waits else needs
        return TalksInput(
            measurement,
            tuple(with_origin(need, overrides) for need in needs) if overrides else needs,
            limits,
            self._today,
            change.comments,
            pull_request,
            notes=(*waits, *unused_settings(project, settings), *map(str, gaps.waivers), *gaps.warnings),
            gaps=tuple(f"{violation.message} {violation.remedy}".strip() for violation in gaps.violations),
            edited_in=overrides.origin if overrides and overrides.edits_anything else "",
        )

    def _gaps(self, measurement: Measurement, change: Change) -> Judgement:
        """What the gate would say of the change's blind spots."""
        judgement = Judgement(measurement.change, violations=tuple(unchecked(measurement)))
        if judgement.allowed:
            return judgement
        waivers = tuple(store.read_folder(self._settings.contracts).waivers.values())
        return with_waivers(judgement, waivers, judged_files(self._workspace, [change.path], waivers))

    def _talks(self, given: TalksInput) -> Talks:
        """New talks, unless the contract is up to date: then its own are replayed, and no model is called."""
        self._workspace.progress("Holding the talks")
        llm = self._settings.llm
        if not given.needs:
            return hold_talks(given, llm)
        try:
            match = self._match(given.measurement)
        except CourtError as error:
            talks = hold_talks(given, _NO_MODEL)
            return replace(talks, turns=(), terms=None, escalation=Escalation(str(error), inconclusive=True))
        if match.record and match.is_retire_step:
            given = replace(given, needs=with_former_parties(given.needs, match.record.contract))
        talks = hold_talks(given, _NO_MODEL)
        if record := up_to_date_contract(match, talks, self._today):
            saved = None
            # The transcript is only a record of words: the contract holds without it.
            with suppress(CourtError):
                saved = store.read_transcript(record)
            return drafting.replayed_talks(record.contract, saved, talks, keep_intent=not given.pull_request)
        if match.record and set_by(match.record.contract):
            return hold_talks(with_standing_terms(given, match.record.contract, bool(given.edited_in)), llm)
        return hold_talks(given, llm) if llm.model else talks

    def _settle(self, measurement: Measurement, change: Change, talks: Talks) -> Settlement:
        if talks.terms is None:
            return Settlement(TalksOutcome.ESCALATED if talks.escalation else TalksOutcome.NO_IMPACT)
        match = self._match(measurement)
        if record := up_to_date_contract(match, talks, self._today):
            draft = Draft(drafting.with_moved_numbers(record.contract, measurement), {})
            if stored_rows_text(measurement, record.contract.name) != store.read_stored_rows_step(record):
                draft = drafting.with_stored_rows(draft, match, measurement)
            saved = self._save(record, draft.contract, draft.files)
        elif match.record and _undercuts(talks, match.record.contract):
            raise CourtError(
                f"These terms are shorter than those that {set_by(match.record.contract)} has set since",
                remedy="Hold the talks again.",
            )
        elif accepts(talks.terms, talks.parties, talks.limits, self._today):
            draft = self._draft(match, measurement, change, talks, talks.terms)
            saved = self._save(
                match.record, signatures.signed_by_agents(draft.contract, self._today), draft.files
            )
        else:
            raise CourtError(
                f"The terms agreed on {talks.held_on} don't fit if they are signed on {self._today}",
                remedy="Hold the talks again.",
            )
        return saved or self._settle(measurement, change, talks)

    def _rule(
        self, given: TalksInput, change: Change, terms: Terms | None, by: str, reason: str
    ) -> Settlement:
        match = self._match(given.measurement)
        if match.record and match.binds:
            # The contract protects its column even after every report has moved off it.
            given = replace(given, needs=with_former_parties(given.needs, match.record.contract))
        if not given.needs:
            raise CourtError(
                "No report was seen to be affected, so there is nothing to rule on",
                file=change.path,
                remedy=" ".join(given.gaps),
            )
        draft = self._draft(match, given.measurement, change, hold_talks(given, _NO_MODEL), terms)
        ruled = signatures.ruled(draft.contract, "impose" if terms else "reject", by, reason, self._today)
        if match.record and signatures.repeats_ruling(ruled, match.record.contract):
            return self.settlement(match.record)
        return self._save(match.record, ruled, draft.files) or self._rule(given, change, terms, by, reason)

    def _match(self, measurement: Measurement) -> ContractMatch:
        return self._reader.match(measurement, store.read_folder(self._settings.contracts).readable())

    def _draft(
        self,
        match: ContractMatch,
        measurement: Measurement,
        change: Change,
        talks: Talks,
        terms: Terms | None,
    ) -> Draft:
        """The next version, with a plan that has been simulated."""
        repeats = self._reader.log.runs_of(match.clauses)
        draft = drafting.draft_version(match, measurement, talks, terms, repeats)
        if draft.needs_plan:
            draft = Planner(self._simulator, self._reader).with_plan(draft, measurement, change)
        return drafting.with_stored_rows(draft, match, measurement)

    def _save(
        self, earlier: StoredContract | None, contract: Contract, files: Mapping[str, str] | None = None
    ) -> Settlement | None:
        """Write the next version, unless nothing is new. None tells the caller to start again."""
        if earlier and contract == earlier.contract:
            return self.settlement(earlier)
        record = store.write_next_version(self._settings.contracts, earlier, contract, files or {})
        return self.settlement(record, written=True) if record else None


def _undercuts(talks: Talks, contract: Contract) -> bool:
    """Whether agents alone would shorten a person's terms."""
    return bool(
        talks.terms and set_by(contract) and not talks.edited_in and is_shorter(talks.terms, contract.terms)
    )
