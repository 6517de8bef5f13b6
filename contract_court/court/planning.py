"""Writes a draft's plan, and simulates the whole of it: expand, patch and retire."""

from collections.abc import Sequence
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
from contract_court.contracts.plan.steps import PlanSql, is_synced, steps_for
from contract_court.contracts.plan.stored_rows import only_stored_rows_are_wrong
from contract_court.court.evidence import EvidenceReader
from contract_court.court.table_rules import table_rules
from contract_court.errors import CourtError
from contract_court.migrations.change import Change
from contract_court.simulation.reader_moves import find_move
from contract_court.simulation.remedies import edit_search
from contract_court.simulation.results import Measurement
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
            with self._simulator.start(*original, after=()) as run:
                rules = table_rules(run, {promise.table for promise in contract.successors})
        steps = steps_for(
            original[-1], measurement, harmful(measurement), contract.successors, contract.terms.view, rules
        )
        try:
            proof = self._proof(steps, contract, measurement, original)
        except CourtError as error:
            proof = failed_proof(error)
        return drafting.with_plan(draft, steps, proof, measurement, change)

    def _proof(
        self, steps: PlanSql, contract: Contract, measurement: Measurement, original: Sequence[Change]
    ) -> Proof:
        if only_stored_rows_are_wrong(measurement):
            return STORED_ROWS_PROOF
        if not steps.expand:
            with self._simulator.start(*original, after=()) as run:
                return proof_without_successor(
                    find_move(edit_search(run), measurement.effects, {}).move, measurement
                )
        request, simulator = proof_request(steps, contract, measurement, original), self._simulator
        expanded = simulator.measure(request.expand, after=())
        rows = [(self._reader.rows(c.by_plan), self._reader.rows(c.by_migration)) for c in request.checks]
        successors = {promise.subject: promise.successor for promise in contract.successors}
        with simulator.start(request.expand, request.retire, after=()) as run:
            found = find_move(edit_search(run), harmful(measurement), successors)
        with simulator.start(request.expand, after=()) as run:
            move = found.tried_on(edit_search(run))
        move = replace(move, by_hand=(*move.by_hand, *steps.in_the_way))
        return proof_from(ProofResults(expanded, tuple(rows), move), steps, contract)
