"""The examples in the public API's docstrings, and those in docs/python.md."""

import doctest
from pathlib import Path

import pytest

import contract_court
from contract_court import Court
from tests.support.cases import PURE_RENAME, SIGNED_ON, shop
from tests.support.projects import write_migration

PUBLIC = {name: getattr(contract_court, name) for name in contract_court.__all__}
EXAMPLES = [
    found
    for name, value in PUBLIC.items()
    for found in doctest.DocTestFinder().find(value, name)
    if found.examples
]
PAGE = Path(__file__).parents[1] / "docs/python.md"
EXAMPLES.append(doctest.DocTestParser().get_doctest(PAGE.read_text(), {}, PAGE.name, str(PAGE), 0))


@pytest.mark.slow
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_an_example_prints_what_it_shows(example, tmp_path, monkeypatch):
    write_migration(shop(tmp_path), PURE_RENAME, "001_rename")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CONTRACT_COURT_TODAY", str(SIGNED_ON))
    example.globs |= {"court": Court.open(".")}
    failed, attempted = doctest.DocTestRunner().run(example, clear_globs=False)
    assert (failed, attempted > 0) == (0, True)
