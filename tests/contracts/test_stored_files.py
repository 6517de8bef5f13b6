"""Contracts of every shape, as the first release wrote them on the small project.

Each folder of stored/ also has that release's answers: the gate's on given days, and the latest digest.
Never write these files again.
"""

import json
import shutil
from pathlib import Path

import pytest

from contract_court.contracts.format.store import read_folder, transcript_text
from contract_court.contracts.format.yaml_text import contract_text
from tests.support.cases import court_on, files_in, shop
from tests.support.projects import run_sql

SHAPES = sorted(path.parent for path in Path(__file__).parent.glob("stored/*/answers.json"))

pytestmark = pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape.name)


def answers(shape):
    return json.loads((shape / "answers.json").read_text())


def test_a_stored_contract_and_its_transcript_open_whole(shape):
    (record,) = read_folder(shape / "contracts").readable()
    assert (record.faults, record.contract.digest) == ((), answers(shape)["digest"])
    assert contract_text(record.contract) == record.path.read_text(encoding="utf-8")
    talks = court_on(shape).transcript(record.contract.name)
    assert transcript_text(talks) == record.path.with_name(record.contract.transcript).read_text()


def test_the_gate_gives_the_same_answers_and_talks_write_nothing(shape, tmp_path):
    root = shutil.copytree(shape, shop(tmp_path), dirs_exist_ok=True)
    court_on(root, 2).negotiate("001_change")
    assert files_in(root / "contracts").items() >= files_in(shape / "contracts").items()
    assert len(list(root.glob("contracts/*.yml"))) == len(list(shape.glob("contracts/*.yml")))
    applied = None
    for check in answers(shape)["checks"]:
        if check["applied"] != applied:
            applied = check["applied"]
            run_sql(root, (root / applied).read_text())
        result = court_on(root, check["day"]).check([check["file"]])
        violations = [f"{v.rule} {v.subject} {','.join(v.reports)} {v.until}" for v in result.violations]
        assert (result.exit_status, violations) == (check["exit_status"], check["violations"])
