"""How far a contract's plan has come, as the source, the migrations and the models show it."""

from collections.abc import Iterator
from contextlib import suppress

from contract_court.contracts.format.clauses import removed_by, same
from contract_court.contracts.format.document import Clause, Contract
from contract_court.contracts.format.store import StoredContract
from contract_court.contracts.plan.checklist import Progress, checklist
from contract_court.contracts.plan.spelling import Spelling
from contract_court.contracts.results import PlanStep
from contract_court.court.evidence import EvidenceReader
from contract_court.court.plan_files import original_of, plan_paths
from contract_court.court.workspace import Workspace
from contract_court.engines.differences import TableDiff
from contract_court.errors import CourtError
from contract_court.lineage.reads import reads
from contract_court.migrations.read import change_from_sql
from contract_court.negotiation.sql_words import mentions
from contract_court.project.graph import EVERY_COLUMN, Model
from contract_court.simulation.results import EffectKind
from contract_court.sql.relations import Column


class ProgressReader:
    def __init__(self, workspace: Workspace, reader: EvidenceReader) -> None:
        self._project_dir = workspace.settings.project_dir
        self._here = workspace.commands_folder
        self._simulator = workspace.simulator
        self._reader = reader

    def steps(self, record: StoredContract) -> tuple[PlanStep, ...]:
        """Where the manifest or the source can't be read, no step that they would show is marked done."""
        if record.contract.plan is None or record.contract.is_void:
            return ()
        progress, migrations = Progress(), {}
        with suppress(CourtError), self._simulator.reusing_sandbox():
            migrations = dict(self._reader.paths)
            progress = self.progress(record)
        paths = plan_paths(record, self._project_dir, migrations, self._here)
        return checklist(record.contract, progress, paths)

    def progress(self, record: StoredContract) -> Progress:
        contract, reader = record.contract, self._reader
        promises = contract.successors
        expanded = bool(promises) and all(reader.has(p.table, p.successor) for p in promises)
        if promises:
            retired = expanded and not any(reader.has(p.table, p.column) for p in promises)
        else:
            retired = all(self._is_carried_out(clause, contract) for clause in contract.effects)
        original = original_of(record, self._project_dir, reader.paths)
        is_replaced = any(reader.log.adds(promise, contract.change) for promise in promises)
        is_pending = bool(original and original.is_file()) and contract.change not in reader.log.applied
        plan = contract.plan
        moves_with_retire = bool(plan and plan.remedy and not plan.expand)
        return Progress(
            set_aside=is_replaced or not is_pending or (retired and not promises),
            expand_placed=expanded or all(map(reader.log.will_add, promises)),
            expanded=expanded,
            moved=not any(self.readers(contract)) and (retired or not moves_with_retire),
            retired=retired,
            stored_rows_mended=retired
            and bool(plan and (plan.convert or plan.refresh))
            and self._rebuilt(contract),
        )

    def _is_carried_out(self, clause: Clause, contract: Contract) -> bool:
        columns = self._simulator.columns(clause.table)
        if clause in self._reader.log.carried_out(contract) or columns is None:
            return True
        column = next((each for each in columns if same(each.name, clause.column)), None)
        if clause.kind is EffectKind.ADDED:
            return column is not None
        if clause.column and column is None:
            return True
        return bool(
            column and clause.kind is EffectKind.RETYPED and same(column.declared_type, clause.new_type)
        )

    def readers(self, contract: Contract) -> Iterator[Model]:
        """The models that read a column or a table which the plan takes away."""
        going = removed_by(contract)
        for model in self._simulator.project.models.values():
            if any(self._reading(model, table, column) for table, column in going):
                yield model

    def _reading(self, model: Model, table: str, column: str | None) -> bool:
        landed, name = self._simulator.landed_name(table, column or "")
        relation = next((each for each in model.inputs if same(str(each), landed)), None)
        if relation is None or column is None:
            return relation is not None
        if model.named_columns is not None:
            return not model.named_columns.isdisjoint((name.lower(), EVERY_COLUMN))
        columns, dialect = self._simulator.warehouse_columns(landed), self._simulator.project.dialect
        if not self._reader.has(table, column) and not mentions(model.sql, name, dialect):
            return False
        if not any(same(each.name, name) for each in columns):
            columns = (*columns, Column(name, "VARCHAR"))  # It is gone, and a model may still ask for it.
        return name.lower() in reads(model.sql, dialect, {relation: columns}).columns[relation]

    def _rebuilt(self, contract: Contract) -> bool:
        """Whether the stored tables are such that dbt's next run gives the reports of a full rebuild."""
        dialect = self._simulator.project.dialect
        tables = dict.fromkeys(Spelling(dialect).table(clause.table) for clause in contract.effects)
        # A statement that writes no row selects the models behind those tables.
        idle = change_from_sql(
            "stored-rows", "".join(f"DELETE FROM {t} WHERE 1 = 0;" for t in tables), dialect
        )
        with self._simulator.start(idle, after=()) as run:
            rebuilt, stepped = run.baseline_tables().models, run.next_run_tables()[0].tables.models
            names = {party.name for party in contract.reports}
            ids = [model.id for model in run.applied.selection.reached if model.name in names]
            diffs = [
                run.runner.compare(rebuilt[i], stepped[i]) if i in rebuilt and i in stepped else None
                for i in ids
            ]
        return bool(diffs) and all(isinstance(diff, TableDiff) and not diff.changed for diff in diffs)
