"""A short seeded slice of benchmarks/trial: random migrations, held against real dbt."""

import ast
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks.trial.scoring import Result, passes

ROOT = Path(__file__).parents[1]
HARMLESS = Result(0, "duckdb", [], "", True, "", {}, {}, [], "safe", {}, "", 0)
HARMFUL = replace(HARMLESS, harm={"rpt_app0_0": "changed"})


@pytest.mark.parametrize(
    "warehouse",
    [pytest.param("duckdb", marks=pytest.mark.slow), pytest.param("postgres", marks=pytest.mark.postgres)],
)
def test_every_verdict_of_a_slice_is_right(tmp_path, warehouse):
    options = ["--seed", "1", "--count", "10", "--warehouse", warehouse, "--folder", tmp_path]
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.trial", *options], cwd=ROOT, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stdout + done.stderr
    [file] = tmp_path.glob("*/results-0.jsonl")
    results = [Result(**json.loads(line)) for line in file.read_text().splitlines()]
    assert {"harmless", "harmful"} <= {result.truth for result in results}
    assert [result for result in results if result.needs_a_look] == []


@pytest.mark.parametrize(
    ("result", "score"),
    [
        (HARMLESS, "right"),
        (HARMFUL, "false safe"),
        (replace(HARMLESS, refusal="no such column"), "missed refusal"),
        (replace(HARMLESS, verdict="breaks"), "false alarm"),
        (replace(HARMLESS, verdict="error"), "refused"),
        (replace(HARMFUL, verdict="inconclusive"), "inconclusive"),
        (replace(HARMFUL, verdict="silent"), "right"),
    ],
)
def test_a_run_passes_only_on_right_verdicts(result, score):
    assert (result.score, passes([result])) == (score, score == "right")


def test_only_the_file_that_asks_for_verdicts_imports_the_product():
    def packages(file):
        nodes = list(ast.walk(ast.parse(file.read_text())))
        names = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
        names += [each.name for node in nodes if isinstance(node, ast.Import) for each in node.names]
        return {name.partition(".")[0] for name in names}

    files = (ROOT / "benchmarks" / "trial").glob("*.py")
    assert [file.name for file in files if packages(file) & {"contract_court", "tests"}] == ["product.py"]
