"""Writes a draft's plan, and simulates the whole of it: expand, patch and retire."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from contract_court.contracts import drafting
from contract_court.contracts.drafting import Draft
from contract_court.contracts.format.document import Contract
from contract_court.contracts.gate.blame import harmful
from contract_court.contracts.plan.proof import (
    STORED_ROWS_PROOF,
    Proof,
    ProofResults,
    failed_proof,
    proof_from,
    proof_request,
    proof_without_successor,
)
from contract_court.contracts.plan.step_files import StepFiles
from contract_court.contracts.plan.steps import PlanSql, is_synced, steps_for
from contract_court.contracts.plan.stored_rows import only_stored_rows_are_wrong
from contract_court.contracts.plan.sync import TableRules
from contract_court.court.evidence import EvidenceReader
from contract_court.court.table_rules import postgres_rules, table_rules
from contract_court.errors import CourtError
from contract_court.migrations.change import Change
from contract_court.migrations.revisions import revision_of
from contract_court.simulation.reader_moves import FoundMove, find_move
from contract_court.simulation.remedies import edit_search
from contract_court.simulation.results import Effect, Measurement
from contract_court.simulation.run import SimulationRun
from contract_court.simulation.simulator import Simulator


class Planner:
    def __init__(self, simulator: Simulator, reader: EvidenceReader) -> None:
        self._simulator = simulator
        self._reader = reader

    def with_plan(self, draft: Draft, measurement: Measurement, change: Change) -> Draft:
        contract = draft.contract
        original = self._reader.with_earlier(measurement, [change])
        rules = {}
        if is_synced(change.dialect, contract.successors, contract.terms.view):
            rules = self._rules({promise.table for promise in contract.successors}, measurement, original)
        steps = steps_for(
            original[-1], measurement, harmful(measurement), contract.successors, contract.terms.view, rules
        )
        try:
            proof = self._proof(steps, contract, measurement, original)
        except CourtError as error:
            proof = failed_proof(error)
        # Code that has no successor is its own retire step, and the plan's file only says so.
        is_own_step = bool(change.up_fault) and not contract.successors
        is_revision = change.tool == "alembic" and change.path.suffix == ".py" and not is_own_step
        form = StepFiles(change, revision_of(change.path) if is_revision else None)
        return drafting.with_plan(draft, steps, proof, measurement, form)

    def _rules(
        self, tables: set[str], measurement: Measurement, original: Sequence[Change]
    ) -> dict[str, TableRules]:
        if measurement.landing:
            return self._simulator.where_migrations_run(
                lambda runner, source: postgres_rules(
                    runner.sandbox, filter(None, map(source.find, tables)), ()
                ),
                (),
            )
        with self._simulator.start(*original, after=()) as run:
            return table_rules(run, tables)

    def _proof(
        self, steps: PlanSql, contract: Contract, measurement: Measurement, original: Sequence[Change]
    ) -> Proof:
        if only_stored_rows_are_wrong(measurement):
            return STORED_ROWS_PROOF
        if not steps.expand:
            with self._simulator.start(*original, after=()) as run:
                return proof_without_successor(_move(run, measurement.effects, {}).move, measurement)
        request, simulator = proof_request(steps, contract, measurement, original), self._simulator
        expanded = simulator.measure(request.expand, after=())
        rows = [(self._reader.rows(c.by_plan), self._reader.rows(c.by_migration)) for c in request.checks]
        successors = {promise.subject: promise.successor for promise in contract.successors}
        with simulator.start(request.expand, request.retire, after=()) as run:
            found = _move(run, harmful(measurement), successors)
        with simulator.start(request.expand, after=()) as run:
            move = found.tried_on(edit_search(run))
        move = replace(move, by_hand=(*move.by_hand, *steps.in_the_way))
        return proof_from(ProofResults(expanded, tuple(rows), move), steps, contract)


def _move(run: SimulationRun, effects: Sequence[Effect], successors: Mapping[str, str]) -> FoundMove:
    """The readers know an application's tables by the warehouse's names."""
    if run.applied.landed:
        effects, successors = run.applied.landed.in_the_warehouse(effects, successors)
    return find_move(edit_search(run), effects, successors)
