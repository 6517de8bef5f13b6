"""What the command line and Dagster owe their readers."""

import ast
import doctest

import pytest

from contract_court import orchestration
from contract_court.reporting.render import render
from tests.support.cli import ROOT


def test_no_shell_reaches_into_the_court():
    """The import rules can't see an attribute."""
    files = [file for shell in ("cli", "orchestration") for file in ROOT.glob(f"contract_court/{shell}/*.py")]
    used = {
        (file.name, node.attr)
        for file in files
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(node, ast.Attribute) and ast.unparse(node.value).endswith("court")
    }
    assert ("check.py", "check") in used
    assert [(file, name) for file, name in used if name == "simulator" or name.startswith("_")] == []


@pytest.mark.parametrize("name", ["render", *orchestration.__all__])
def test_the_example_in_a_public_docstring_runs(example, monkeypatch, name):
    monkeypatch.chdir(example)
    public = render if name == "render" else getattr(orchestration, name)
    (test,) = doctest.DocTestFinder(recurse=False).find(public)
    failed, attempted = doctest.DocTestRunner().run(test)
    assert attempted
    assert not failed
