"""What the source, the migration history and the models show about each contract and its successors."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path

from contract_court.contracts.format.clauses import is_carried_out, same
from contract_court.contracts.format.document import Clause, Contract, Promise
from contract_court.contracts.format.store import Record
from contract_court.contracts.gate.evidence import Evidence, fills, removes
from contract_court.contracts.plan.spelling import cast
from contract_court.contracts.results import Drift
from contract_court.engines.differences import FLOAT_TOLERANCE
from contract_court.errors import CourtError
from contract_court.migrations.change import Change
from contract_court.migrations.folder import change_name, discover
from contract_court.migrations.history import History
from contract_court.negotiation.sql_words import mentions, statements
from contract_court.project.graph import Project
from contract_court.simulation.results import Measurement
from contract_court.simulation.simulator import Simulator
from contract_court.sql.relations import quote


class EvidenceReader:
    """Asks the simulator only what the contracts at hand call for."""

    def __init__(self, simulator: Simulator) -> None:
        self._simulator = simulator
        self._texts: dict[Path, str] = {}

    @cached_property
    def history(self) -> History:
        return self._simulator.history()

    def evidence(
        self, measurement: Measurement, changes: Sequence[Change], records: Sequence[Record]
    ) -> Evidence:
        """`changes` are those that were measured."""
        successors, drifts = {}, {}
        for record in records:
            for promise in record.promises:
                if removes(measurement, promise):
                    if not self.has_successor(promise):
                        continue
                    successors[promise] = self._arrival(promise)
                    after: Sequence[Change] = ()
                elif fills(measurement, promise):
                    after = self.with_earlier(measurement, changes)
                else:
                    continue
                if drift := self.drift(record, promise, after):
                    drifts[promise] = drift
        spent = {(r.contract.name, clause) for r in records for clause in self.spent(r.contract)}
        return Evidence(successors, drifts, self.moves(records), frozenset(spent))

    def spent(self, contract: Contract) -> tuple[Clause, ...]:
        """The clauses that have been carried out: by the contract's own migration, or under another name."""
        own = [self._paths[contract.change]] if contract.change in self.history.applied else []
        if own and not any(any(self._expands(promise, own)) for promise in contract.successors):
            return contract.effects
        return tuple(
            clause for clause in contract.effects if set(self.runs_of([clause])) - {*contract.repeats}
        )

    def runs_of(self, clauses: Sequence[Clause]) -> tuple[str, ...]:
        """The applied migrations that hold the SQL behind one of these clauses."""
        if not any(clause.statements for clause in clauses):
            return ()
        return tuple(
            name
            for name in self.history.applied
            if any(is_carried_out(clause, self._sql(self._paths[name])) for clause in clauses)
        )

    def drift(self, record: Record, promise: Promise, after: Sequence[Change] = ()) -> Drift | None:
        """None where there is nothing to compare: outside the overlap, or with no values promised."""
        if promise.expression is None or not self._has(
            promise.table, (promise.column, promise.successor), after
        ):
            return None
        found = partial(Drift, record.contract.name, promise.subject, promise.successor)
        try:
            rows = self._simulator.probe(promise.table, partial(_disagreements, promise), after)
        except CourtError as error:
            return found(None, error.cause)
        return found(int(str(rows[0][0])))

    def has_successor(self, promise: Promise) -> bool:
        return self._has(promise.table, (promise.successor,), ())

    def expects_successor(self, promise: Promise) -> bool:
        """Whether it is in the source, or a pending migration adds it."""
        return self.has_successor(promise) or any(self._expands(promise, self.history.pending))

    def moves(self, records: Sequence[Record]) -> dict[str, tuple[Promise, ...]]:
        """By report: the promised columns that the edits since the deployed manifest move away from."""
        promises = [promise for record in records for promise in record.promises]
        state = self._simulator.state if promises else None
        moves: dict[str, tuple[Promise, ...]] = {}
        for promise in promises:
            reports = _moved(promise, state, self._simulator.project) if state else set()
            # Once the old column is retired, its successor is a column like any other.
            if reports and self._has(promise.table, (promise.column,), ()):
                moves |= {name: (*moves.get(name, ()), promise) for name in reports}
        return moves

    def with_earlier(self, measurement: Measurement, changes: Sequence[Change]) -> list[Change]:
        """What the measurement ran: with the pending changes that it needed, less applied changesets."""
        earlier = [self._simulator.read(self._paths[name]) for name in measurement.after]
        return [self.history.remaining(change) for change in (*earlier, *changes)]

    @cached_property
    def _paths(self) -> Mapping[str, Path]:
        folder = self._simulator.migrations_folder
        return {change_name(path): path for path in discover(folder)} if folder else {}

    def _has(self, table: str, names: Sequence[str], after: Sequence[Change]) -> bool:
        columns = self._simulator.columns(table, after) or ()
        return all(any(same(column.name, name) for column in columns) for name in names)

    def _arrival(self, promise: Promise) -> date | None:
        applied = self.history.applied
        dated = [self._paths[name] for name, day in applied.items() if day and name in self._paths]
        latest = next(self._expands(promise, dated[::-1]), None)
        return applied[change_name(latest)] if latest else None

    def _expands(self, promise: Promise, paths: Sequence[Path]) -> Iterator[Path]:
        return (path for path in paths if _brings(promise, self._sql(path)))

    def _sql(self, path: Path) -> str:
        if path not in self._texts:
            try:
                self._texts[path] = "\n;".join(passage.text for passage in self._simulator.read(path).up)
            except CourtError:
                self._texts[path] = ""  # An old file that we can't read shows nothing.
        return self._texts[path]


def _brings(promise: Promise, sql: str) -> bool:
    """Whether a statement sets the successor beside the old column, by ADD, CREATE or RENAME."""
    table, successor = promise.table.rpartition(".")[2].lower(), promise.successor.lower()
    for words in statements(sql):
        bare = [word for word in words if word not in ("column", "columns", "if", "not", "exists", "(")]
        pairs = set(pairwise(bare))
        creates = words[0] == "create" and not {"table", "view"}.isdisjoint(words[:4]) and successor in words
        renames_another = ("to", successor) in pairs and (promise.column.lower(), "to") not in pairs
        if table in words and (creates or ("add", successor) in pairs or renames_another):
            return True
    return False


def _moved(promise: Promise, deployed: Project, current: Project) -> set[str]:
    """The reports behind each model that names the successor more often, or in the old column's stead."""
    read = {relation for model in current.models.values() for relation in model.inputs}
    movers = []
    for model in current.downstream(relation for relation in read if same(str(relation), promise.table)):
        before = deployed.models[model.id].sql if model.id in deployed.models else ""
        if model.sql == before or not mentions(model.sql, promise.successor):
            continue
        takes_up = mentions(model.sql, promise.successor) > mentions(before, promise.successor)
        if takes_up or mentions(model.sql, promise.column) < mentions(before, promise.column):
            movers.append(model)
    behind = current.downstream(model.relation for model in movers)
    return {model.name for model in (*movers, *behind) if model.is_report}


def _disagreements(promise: Promise, table: str) -> str:
    found, promised = quote(promise.successor), cast(promise.expression or "", promise.type)
    differs = f"{found} IS DISTINCT FROM {promised}"
    if promise.type.upper() in ("DOUBLE", "FLOAT"):
        # The warehouse may have worked in decimals where we work in floats.
        differs += (
            f" AND NOT coalesce(abs({found} - {promised}) <= {FLOAT_TOLERANCE} * abs({promised}), FALSE)"
        )
    return f"SELECT count(*) AS disagreeing FROM {table} WHERE {differs}"
