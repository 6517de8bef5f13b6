"""`BoardCourt`: one method for each use case of the app."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from contract_court.contracts.drafting import settlement_of
from contract_court.contracts.format.store import StoredContract
from contract_court.contracts.gate.waiving import open_blind_spots
from contract_court.contracts.results import Settlement
from contract_court.court.board import standing_needs, trying
from contract_court.court.board.offers import Authority, case_offers, contract_offers
from contract_court.court.board.results import (
    ORIGIN,
    Action,
    Board,
    CaseRecord,
    ContractRecord,
    Decision,
    Offer,
    Outline,
    SharedWaiver,
    StandingNeeds,
    SweepRecord,
    TeamRecord,
    TriedChange,
)
from contract_court.court.board.shared_waiver import shared_waiver
from contract_court.court.board.shown_talks import ShownTalks
from contract_court.court.board.store import to_json
from contract_court.court.board.stored_court import StoredCourt
from contract_court.court.court import Court
from contract_court.errors import CourtError
from contract_court.files.atomic import locked
from contract_court.files.fingerprints import digest, of_content
from contract_court.negotiation.overrides import Overrides
from contract_court.negotiation.transcript import Talks
from contract_court.simulation.results import Status

_Subject = CaseRecord | ContractRecord | SharedWaiver


class BoardCourt(StoredCourt):
    """`board`, `team`, `contract` and `last_sweep` only read what is on disk. The others may take long."""

    def board(self) -> Board:
        """Every pending change as it was last judged, and whether that still holds."""
        outline = self.outline()
        found = {name: self.stored_case(name) for name in outline.pending}
        return Board(self.fingerprint, outline, {name: case for name, case in found.items() if case})

    def outline(self) -> Outline:
        return self.store.load_once(self.store.path("outline.json"), Outline) or Outline()

    def stored_case(self, change: str) -> CaseRecord | None:
        return self.store.load_once(self.store.case_path(change), CaseRecord)

    def update_board(self) -> Iterator[str]:
        """Judge each change whose record is out of date, then all together. It may be left at any yield.

        Yields a few words on what comes next. Only what has other inputs than before is measured.
        """
        fingerprint, store = self.fingerprint, self.store
        with self.simulator.reusing_sandbox():
            pending = tuple(self.pending())
            outline = Outline(fingerprint, pending, self._teams(), trying.source_columns(self.simulator))
            store.save(store.path("outline.json"), outline)
            for number, name in enumerate(pending, 1):
                if (case := self.stored_case(name)) is None or case.fingerprint != fingerprint:
                    yield f"Change {number} of {len(pending)}, {name}"
                    self.update_case(name)
            yield "All the changes together"
            shared = [each for each in self.check().judgements if each.change not in pending]
            waiver = self._shared_waiver() if any(map(open_blind_spots, shared)) else None
        shared = [replace(each, measurement=None) for each in shared if each.violations or each.warnings]
        store.save(store.path("outline.json"), replace(outline, shared=tuple(shared), waiver=waiver))
        store.keep_only(store.path("cases"), set(map(store.case_path, pending)))
        store.keep_only(store.path("measurements"), {store.path("measurements", self.inputs)})

    def update_case(self, change: str) -> CaseRecord:
        """Judge one pending change, and keep the record."""
        case = self._case(change)
        self.store.save(self.store.case_path(change), case)
        return case

    def team(self, name: str, board: Board) -> TeamRecord:
        contracts = [
            self._contract(record)
            for record in self._folder().records
            if any(party.team == name for party in record.contract.reports)
        ]
        cases = [case for case in board.cases.values() if name in teams_reached(case)]
        if not (contracts or name in board.outline.teams):
            raise CourtError(f"The project has no team called {name}", remedy="Choose one on the board.")
        return TeamRecord(self.standing_needs(name), tuple(cases), tuple(contracts))

    def contract(self, name: str) -> ContractRecord:
        return self._contract(self._folder().find(name))

    def contract_with_steps(self, name: str) -> ContractRecord:
        """Its steps are left out while the source can't be read, since a signature doesn't need them."""
        record = self.contract(name)
        with suppress(CourtError), self.simulator.reusing_sandbox():
            return replace(record, settlement=replace(record.settlement, steps=self.steps(name)))
        return record

    def standing_needs(self, team: str) -> StandingNeeds:
        return standing_needs.stated_for(self.settings, team)

    def preview(self, case: CaseRecord | None, team: str, needs: Mapping[str, object]) -> Talks:
        """The talks on a case if the team stated these needs, shaped as in court.yml. It writes nothing."""
        if case is None or case.measurement is None or case.inputs != self._inputs_of(case.change):
            raise CourtError("The measurement is out of date", remedy="Reload the case, and edit again.")
        overrides = Overrides(ORIGIN, teams={standing_needs.key_of(self.settings.teams, team): needs})
        return ShownTalks(self).on_migration(case.measurement, overrides)

    def keep_needs(self, team: str, needs: Mapping[str, object], shown: str, user: str | None) -> None:
        """Write a team's needs to court.yml, unless somebody has changed them since the version `shown`."""
        Authority(self.settings, user).require_member(team)
        if team not in self._teams():
            raise CourtError(f"The project has no team called {team}", remedy="Choose one on the board.")
        standing_needs.keep(self.settings, team, needs, shown, ORIGIN)

    def decide(self, decision: Decision, user: str | None) -> Settlement:
        """Take an action, if the user may and if the case is still as it was shown.

        `user` is the identity that a proxy gave. It goes on the record, in place of any name that was typed.
        """
        offer = Offer(decision.action, decision.team)
        Authority(self.settings, user).require(offer)
        decision = replace(decision, by=user or " ".join(decision.by.split()))
        if decision.action is not Action.RECORD and not (decision.by and decision.reason.strip()):
            raise CourtError(
                "A name and a reason are needed", remedy="They go on the record, so fill both in."
            )
        with self.simulator.reusing_sandbox():
            # First without the lock, under which nothing is then left to measure.
            self._as_shown(decision, offer)
            with locked(self.settings.contracts):
                return self._carry_out(decision, self._as_shown(decision, offer))

    def try_change(self, table: str, column: str, kind: str) -> TriedChange:
        """Measure one of the sweep's changes, and hold the talks. Only the cache is written."""
        return trying.try_change(Court(self.settings, self.instant, self.progress), table, column, kind)

    def last_sweep(self) -> SweepRecord | None:
        return self.store.load_once(self.store.path("sweep.json"), SweepRecord)

    def update_sweep(self) -> None:
        inputs = self.inputs
        self.store.save(self.store.path("sweep.json"), SweepRecord(self.sweep(), inputs, datetime.now(UTC)))

    def _teams(self) -> tuple[str, ...]:
        project = self.project
        teams = {model.team for model in project.models.values() if model.is_report}
        teams |= {exposure.team or self.settings.default_team for exposure in project.exposures}
        return tuple(sorted(teams))

    def _case(self, change: str) -> CaseRecord:
        fingerprint = self.fingerprint
        with self.simulator.reusing_sandbox():
            if change not in self.pending():
                raise CourtError(f"{change} is not a pending change", remedy="It may have shipped.")
            path = self.migrations()[change]
            content = of_content(path)
            case = CaseRecord(change, self.relative(path), fingerprint, self._inputs_of(change))
            try:
                case = replace(case, gate=self.check([path]))
                if measurement := case.measurement:
                    case = replace(case, measured_at=self.simulator.measured_at.get(change))
                    shown = ShownTalks(self)
                    case = replace(case, talks=shown.on_migration(measurement))
                    case = replace(case, settlement=shown.on_file(measurement))
                    if measurement.affected_reports and not case.settlement:
                        case = replace(case, withdrawal=shown.withdrawal(measurement))
            except CourtError as error:
                return replace(case, error=str(error))
        assert case.gate is not None
        offers = case_offers(case.gate, measurement, case.talks, case.settlement)
        return replace(case, offers=offers, version=_version(case, content))

    def _inputs_of(self, change: str) -> str:
        path = self.migrations().get(change)
        return digest([self.inputs, path and of_content(path)])

    def _contract(self, record: StoredContract) -> ContractRecord:
        settlement = settlement_of(record)
        offers = () if record.faults else contract_offers(settlement)
        return ContractRecord(settlement, offers, record.contract.digest, record.faults)

    def _shared_waiver(self) -> SharedWaiver | None:
        return shared_waiver(self, self._checker(self._folder()))

    def _as_shown(self, decision: Decision, offer: Offer) -> _Subject:
        now: _Subject | None
        if decision.together:
            now = self._shared_waiver()
        else:
            now = self._case(decision.change) if decision.change else self.contract(decision.contract)
        if now is None or not decision.shown or now.version != decision.shown:
            raise CourtError(
                "The case has changed since your page was shown",
                remedy="Read it as it is now, and then decide again.",
            )
        if offer not in ((Offer(Action.WAIVE),) if isinstance(now, SharedWaiver) else now.offers):
            raise CourtError(
                "That action is not open on this case", remedy="Choose one that the page offers."
            )
        return now

    def _carry_out(self, decision: Decision, shown: _Subject) -> Settlement:
        action, by, reason = decision.action, decision.by, " ".join(decision.reason.split())
        if isinstance(shown, SharedWaiver):
            return self.rule(self.settings.project_dir / shown.file, by=by, reason=reason, waive=True)
        if action in (Action.SIGN, Action.ACCEPT, Action.WITHDRAW):
            assert shown.settlement and shown.settlement.contract
            name = shown.settlement.contract.name
            if action is Action.WITHDRAW:
                return self.rule(name, by=by, reason=reason, withdraw=True)
            accept = action is Action.ACCEPT
            return self.sign(name, team=decision.team, by=by, reason=reason, accept_numbers=accept)
        path: Path = self.migrations()[decision.change]
        if action is Action.RECORD:
            return self.negotiate(path).settlement
        if action is not Action.IMPOSE:
            return self.rule(
                path, by=by, reason=reason, reject=action is Action.REJECT, waive=action is Action.WAIVE
            )
        notice, overlap = decision.notice_days, decision.overlap_days
        if notice is None or overlap is None:
            raise CourtError("The terms are not complete", remedy="Give the days of notice and of overlap.")
        return self.rule(path, by=by, reason=reason, notice_days=notice, overlap_days=overlap)


def teams_reached(case: CaseRecord) -> set[str]:
    """The teams whose reports a change harms, or may harm unseen, and the parties to its contract."""
    reports = case.measurement.reports if case.measurement else ()
    contract = case.settlement.contract if case.settlement else None
    return {
        *(report.team for report in reports if report.affected or report.has(Status.UNMEASURED)),
        *(party.team for party in (case.talks.parties if case.talks else ())),
        *(party.team for party in (contract.reports if contract else ())),
    }


def _version(case: CaseRecord, content: str) -> str:
    """Another case's signature leaves it alone, and so does new data that measures the same."""
    talks, contract = case.talks, case.settlement.contract if case.settlement else None
    deal = talks and (talks.terms, talks.parties, talks.limits)
    spots = [violation.blind_spot for violation in case.gate.violations] if case.gate else []
    return digest([content, to_json(case.measurement), deal, contract and contract.digest, spots])
