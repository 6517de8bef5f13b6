"""Ends contracts: on a person's word, or because the change that agents signed for was given up."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from contract_court.contracts.format import signatures, store
from contract_court.contracts.format.document import Withdrawal
from contract_court.contracts.format.store import StoredContract
from contract_court.contracts.matching import is_proposed_by
from contract_court.court.evidence import EvidenceReader
from contract_court.court.plan_files import is_kept_aside, original_of
from contract_court.court.progress import ProgressReader
from contract_court.court.workspace import Workspace
from contract_court.errors import CourtError
from contract_court.migrations.folder import change_name
from contract_court.negotiation.sql_words import mentions
from contract_court.simulation.results import Effect

_GIVEN_UP = "No pending migration proposes its effects or is a step of its plan, and no step has shipped."


def withdraw(workspace: Workspace, record: StoredContract, withdrawal: Withdrawal) -> StoredContract | None:
    """Write the withdrawal as the next version. None if another run has written that version meanwhile."""
    draft = signatures.withdrawn(record.contract, withdrawal)
    return store.write_next_version(workspace.settings.contracts, record, draft, {})


class AbandonedContracts:
    """Finds the contracts that only agents signed, and that nobody is carrying out."""

    def __init__(self, workspace: Workspace, reader: EvidenceReader) -> None:
        self._workspace = workspace
        self._simulator = workspace.simulator
        self._reader = reader
        self._effects = cache(self._effects_of)

    def withdraw(self, but: str = "") -> tuple[str, ...]:
        """The names of those that it has withdrawn. In doubt a contract stands."""
        workspace, names = self._workspace, []
        for record in store.read_folder(workspace.settings.contracts).readable():
            contract = record.contract
            if (
                contract.name == but
                or record.faults
                or contract.is_void
                or signatures.has_persons_word(contract)
            ):
                continue
            with suppress(CourtError):
                withdrawal = Withdrawal("agent", f"agent of {contract.owner}", _GIVEN_UP, workspace.today)
                if self._is_abandoned(record) and withdraw(workspace, record, withdrawal):
                    names.append(contract.name)
        return tuple(names)

    def _is_abandoned(self, record: StoredContract) -> bool:
        contract, reader = record.contract, self._reader
        if self._simulator.migrations_folder is None or is_kept_aside(record):
            return False
        if any(map(reader.log.will_add, contract.successors)) or reader.log.carried_out(contract):
            return False
        if any(self._may_propose(path, record) for path in self._candidates(record)):
            return False
        progress = ProgressReader(self._workspace, reader).progress(record)
        return not (progress.retired or any(reader.has(p.table, p.successor) for p in contract.successors))

    def _candidates(self, record: StoredContract) -> Iterator[Path]:
        """Its own file first, which may lie outside the migrations folder."""
        own = original_of(record, self._workspace.settings.project_dir, self._reader.paths)
        if own and own.is_file() and record.contract.change not in self._reader.log.applied:
            yield own
        yield from self._simulator.history().pending

    def _may_propose(self, path: Path, record: StoredContract) -> bool:
        """A file that can't be applied may be half written: it counts by its name, or by a table's."""
        contract = record.contract
        with suppress(CourtError):
            if contract.plan and contract.plan.migration_digest == (
                self._simulator.read(path).digest or None
            ):
                return True
        if (measured := self._effects(path)) is not None:
            return is_proposed_by(contract, *measured)
        sql = self._reader.log.sql_of(change_name(path)) if change_name(path) in self._reader.paths else ""
        tables = {clause.table.rpartition(".")[2] for clause in contract.effects}
        return change_name(path) == contract.change or any(mentions(sql, table) for table in tables)

    def _effects_of(self, path: Path) -> tuple[tuple[Effect, ...], str] | None:
        with suppress(CourtError), self._simulator.start(self._simulator.read(path)) as run:
            sql = ";\n".join(each.text.rstrip("; \n") for change in run.applied.changes for each in change.up)
            return run.applied.migrated.effects, sql
        return None
