"""Lining rows up by a likely key may save time, and never alters a diff."""

import random
from dataclasses import replace

import pytest

from contract_court.engines.differences import Samples
from contract_court.engines.duck import compare, lined_up

KEYS = [
    "i",
    "i - 30",
    "(i * i * i)::HUGEINT << 90",
    "hash(i)",
    "nullif(i, 59)",
    "least(i, 50)",
    "i::DECIMAL(9,0)",
    "i::DECIMAL(9,2) * 0.25",
    "'key ' || (100 + i)",
    "DATE '2026-01-01' + i::INT",
    "[i, NULL]",
]
VALUES = {
    "k": "{key}",
    "n": "nullif(i % 4, 3)",
    "s": "['a', 'A', 'b', NULL][1 + i % 4] COLLATE NOCASE",
    "f": "['nan', '0.0', '1.5', NULL, 'inf'][1 + i % 5]::DOUBLE",
    "t": "[INTERVAL 1 MONTH, INTERVAL 2 DAY][1 + i % 2]",
}
# What is edited, and the columns that the diff must then name.
EDITS = [
    ({}, []),
    ({"f": "['-nan', '-0.0', '1.5', NULL, 'inf'][1 + i % 5]::DOUBLE"}, []),
    ({"f": f"if(i = 55, 0, {VALUES['f']})"}, ["f"]),
    ({"n": f"if(i = 59, 0, {VALUES['n']})"}, ["n"]),
    ({"n": "nullif((i + 1) % 4, 3)"}, ["n"]),
    ({"s": "['A', 'a', 'b', NULL][1 + i % 4] COLLATE NOCASE"}, ["s"]),
    ({"t": "[INTERVAL 30 DAY, INTERVAL 2 DAY][1 + i % 2]"}, ["t"]),
    ({"k": "if(i = 40, NULL, {key})"}, ["k"]),
]
ORDERS = ["i", "hash(i)", "-i", "if(i < 30, i, 100 - i)"]


@pytest.fixture
def sandbox(duck_sandbox, monkeypatch):
    monkeypatch.setattr(compare, "_LARGE", 0)
    monkeypatch.setattr(lined_up, "_HEAD_ROWS", 10)
    monkeypatch.setattr(lined_up, "_SLICE_VALUES", 100)
    return duck_sandbox("")[0]


def table(sandbox, key, order, edits=None):
    listed = ", ".join(f"{sql.format(key=key)} AS {name}" for name, sql in (VALUES | (edits or {})).items())
    return sandbox.build(f"SELECT {listed} FROM range(60) r(i) ORDER BY {order}", {})


def named(diff):
    return [column.name for column in diff.columns]


@pytest.mark.parametrize("key", KEYS)
def test_shuffled_rows_are_settled_by_any_kind_of_key(sandbox, monkeypatch, key):
    if key != "least(i, 50)":
        monkeypatch.delattr(compare.DuckDiffQueries, "same_exactly")
    before, after = table(sandbox, key, "i"), table(sandbox, key, "hash(i)", EDITS[2][0])
    assert named(sandbox.compare(before, after)) == ["f"]


@pytest.mark.parametrize(("edits", "differing"), EDITS)
def test_the_diff_is_the_one_found_without_a_key(sandbox, monkeypatch, edits, differing):
    dice = random.Random(str(edits))
    key, (old, new) = dice.choice(KEYS), dice.sample(ORDERS, 2)
    before, after = table(sandbox, key, old), table(sandbox, key, new, edits)
    found = sandbox.compare(before, after)
    with monkeypatch.context() as keyless:
        keyless.setattr(lined_up.LinedUp, "likely_key", lambda *_: None)
        expected = sandbox.compare(before, after)
    assert named(found) == differing, (key, old, new)
    assert replace(found, samples=Samples()) == replace(expected, samples=Samples())


def test_hashes_that_all_collide_hide_nothing(sandbox):
    key = "'key ' || (100 + i)"
    tables = [table(sandbox, key, "hash(i)", edits) for edits, _ in EDITS]
    before = table(sandbox, key, "i")
    sandbox._database.run("CREATE MACRO hash(a) AS 7::UBIGINT, (a, b) AS 7::UBIGINT")
    assert sandbox._database.run("SELECT hash(1) = hash(2)") == [(True,)]
    for after, (edits, differing) in zip(tables, EDITS, strict=True):
        assert named(sandbox.compare(before, after, brief=True)) == differing, edits


def test_a_row_of_nulls_is_not_taken_for_a_missing_row(sandbox):
    rows = "SELECT k, k + 1 AS v FROM (SELECT if(i < {}, i, NULL) AS k FROM range(60) r(i) ORDER BY {})"
    before, after = (sandbox.build(rows.format(*each), {}) for each in ((58, "i"), (58, "k DESC NULLS LAST")))
    assert named(sandbox.compare(before, after)) == []
    fewer = sandbox.build(rows.format(57, "k DESC NULLS LAST"), {})
    assert named(sandbox.compare(before, fewer)) == ["k", "v"]
