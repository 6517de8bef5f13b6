"""Gets what the gate and the talks need to know besides the change's own measurement."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path

from contract_court.contracts.format.clauses import same
from contract_court.contracts.format.document import Promise
from contract_court.contracts.format.store import StoredContract
from contract_court.contracts.gate.blame import adds_no_harm, narrowed
from contract_court.contracts.gate.diagnosis import retypes_to_try
from contract_court.contracts.gate.evidence import Evidence, fills, removes
from contract_court.contracts.gate.successors import drift_query, reports_moving_to
from contract_court.contracts.matching import ContractMatch, match_contract
from contract_court.contracts.migration_log import MigrationLog
from contract_court.contracts.plan.proof import SourceQuery
from contract_court.contracts.results import Drift
from contract_court.errors import CourtError
from contract_court.migrations.change import Change
from contract_court.migrations.folder import change_name, discover
from contract_court.simulation.results import Measurement
from contract_court.simulation.simulator import Simulator


class EvidenceReader:
    """Asks the simulator only what the contracts at hand call for."""

    def __init__(self, simulator: Simulator) -> None:
        self._simulator = simulator
        self._waited_for: dict[tuple[str, ...], Measurement] = {}

    @cached_property
    def log(self) -> MigrationLog:
        history = self._simulator.history()
        return MigrationLog(history.applied, [*map(change_name, history.pending)], cache(self._sql))

    @cached_property
    def paths(self) -> Mapping[str, Path]:
        """Every migration's file by its name, in order; none if the project has no migrations folder."""
        folder = self._simulator.migrations_folder
        return {change_name(path): path for path in discover(folder)} if folder else {}

    def evidence(
        self, measurement: Measurement, changes: Sequence[Change], records: Sequence[StoredContract]
    ) -> Evidence:
        """What the gate needs in order to judge this measurement of these changes."""
        successors, drifts = {}, {}
        for record in records:
            for promise in record.promises:
                if removes(measurement, promise):
                    if not self.has(promise.table, promise.successor):
                        continue
                    successors[promise] = self.log.added_on(promise)
                    after: Sequence[Change] = ()
                elif fills(measurement, promise):
                    after = self.with_earlier(measurement, changes)
                else:
                    continue
                if drift := self._drift(record, promise, after):
                    drifts[promise] = drift
        done = {(r.contract.name, clause) for r in records for clause in self.log.carried_out(r.contract)}
        return Evidence(successors, drifts, self.moves(records), frozenset(done))

    def with_blame_narrowed(self, measurement: Measurement, parts: Sequence[Measurement] = ()) -> Measurement:
        """The measurement, less each cause that is harmless alone. `parts` have been measured already."""
        measurement = narrowed(measurement, parts)
        retypes = retypes_to_try(measurement)
        return narrowed(measurement, self.measured_apart(retypes)) if retypes else measurement

    def measured_apart(self, changes: Sequence[Change]) -> list[Measurement]:
        """Each change by itself. One that can't be applied alone shows nothing, and is left out."""
        measurements = []
        for change in changes:
            with suppress(CourtError):
                measurements.append(self._simulator.measure(change, after=()))
        return measurements

    def only_waits(self, measurement: Measurement) -> bool:
        """Whether all the harm is that of the earlier pending changes, which this one needs."""
        if not (measurement.after and measurement.affected_reports):
            return False
        with suppress(CourtError):
            if measurement.after not in self._waited_for:
                earlier = self.with_earlier(measurement, [])
                self._waited_for[measurement.after] = self._simulator.measure(*earlier, after=())
            return adds_no_harm(measurement, self._waited_for[measurement.after])
        return False

    def drifts(self, records: Sequence[StoredContract]) -> tuple[Drift, ...]:
        found = (self._drift(record, promise) for record in records for promise in record.promises)
        return tuple(filter(None, found))

    def match(self, measurement: Measurement, records: tuple[StoredContract, ...]) -> ContractMatch:
        """The change, set against these contracts. Its blame must have been narrowed."""
        outstanding = [record for record in records if not self.log.carried_out(record.contract)]
        return match_contract(measurement, records, outstanding, self._expects_successor)

    def _expects_successor(self, promise: Promise) -> bool:
        """Whether it is in the source, or a pending migration adds it."""
        return self.has(promise.table, promise.successor) or self.log.will_add(promise)

    def moves(self, records: Sequence[StoredContract]) -> dict[str, tuple[Promise, ...]]:
        """By report: the promised columns that the edits since the deployed manifest move away from."""
        promises = [promise for record in records for promise in record.promises]
        state = self._simulator.state if promises else None
        moves: dict[str, tuple[Promise, ...]] = {}
        for promise in promises:
            reports = (
                reports_moving_to(self._landed(promise), state, self._simulator.project) if state else set()
            )
            # Once the old column is retired, its successor is a column like any other.
            if reports and self.has(promise.table, promise.column):
                moves |= {name: (*moves.get(name, ()), promise) for name in reports}
        return moves

    def _landed(self, promise: Promise) -> Promise:
        """The promise in the names by which the models know its columns."""
        table, column = self._simulator.landed_name(promise.table, promise.column)
        _, successor = self._simulator.landed_name(promise.table, promise.successor)
        return replace(promise, table=table, column=column, successor=successor)

    def with_earlier(self, measurement: Measurement, changes: Sequence[Change]) -> list[Change]:
        """What the measurement ran: with the pending changes that it needed, less applied changesets."""
        earlier = [self._simulator.read(self.paths[name]) for name in measurement.after]
        return [self._simulator.history().remaining(change) for change in (*earlier, *changes)]

    def _drift(self, record: StoredContract, promise: Promise, after: Sequence[Change] = ()) -> Drift | None:
        """None where there is nothing to compare: outside the overlap, or with no values promised."""
        if promise.expression is None:
            return None
        if not self.has(promise.table, promise.column, promise.successor, after=after):
            return None
        found = partial(Drift, record.contract.name, promise.subject, promise.successor)
        try:
            rows = self.rows(SourceQuery(promise.table, partial(drift_query, promise), tuple(after)))
        except CourtError as error:
            return found(None, error.cause)
        return found(int(str(rows[0][0])), unfilled=int(str(rows[0][1])))

    def rows(self, query: SourceQuery) -> list[tuple[object, ...]]:
        return self._simulator.probe(query.table, query.select, query.after)

    def has(self, table: str, *names: str, after: Sequence[Change] = ()) -> bool:
        columns = self._simulator.columns(table, after) or ()
        return all(any(same(column.name, name) for column in columns) for name in names)

    def _sql(self, name: str) -> str:
        try:
            return "\n;".join(self._simulator.read(self.paths[name]).texts)
        except CourtError:
            return ""  # An old file that we can't read shows nothing.
