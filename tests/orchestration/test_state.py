"""The fixtures are what the last release left in .court/stages and in its sensor's cursor."""

import json
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from contract_court.contracts.results import GateResult, Settlement
from contract_court.negotiation.transcript import Talks
from contract_court.orchestration.state import ANSWER, RecordedAnswer, StageStore
from contract_court.orchestration.watch import Cursor
from contract_court.simulation.pipeline import stages

FIXTURES = Path(__file__).parent / "fixtures"
TYPES = {
    **{stage.name: stage.result for stage in stages()},
    "negotiation_transcript": Talks,
    "signed_contract": Settlement,
    ANSWER: RecordedAnswer,
    "deploy_gate": GateResult,
}


def leaves(value, path=()):
    if not isinstance(value, dict | list):
        return {(path, value)}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {leaf for key, item in items for leaf in leaves(item, (*path, key))}


@pytest.mark.parametrize(
    "file", sorted(FIXTURES.glob("stages/*/*.json")), ids=lambda file: f"{file.parent.name}/{file.stem}"
)
def test_a_stored_stage_opens_with_every_value(file):
    stamp, stored = json.loads(file.read_text().replace('"grounds"', '"depends_on"'))

    result = StageStore(FIXTURES / "stages").load(file.parent.name, file.stem, stamp, TYPES[file.stem])

    assert leaves(stored) <= leaves(TypeAdapter(TYPES[file.stem]).dump_python(result, mode="json"))


def test_a_stored_cursor_opens_with_every_value():
    text, cursors = (FIXTURES / "cursor.json").read_text(), TypeAdapter(Cursor)
    assert leaves(json.loads(text)) <= leaves(cursors.dump_python(cursors.validate_json(text)))
