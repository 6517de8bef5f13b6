import pytest

from tests.support.projects import simulate

T = "ALTER TABLE raw.subs"
CASES = {
    f"{T} ADD z INT": [("added", "z")],
    f"{T} DROP note": [("dropped", "note")],
    f"{T} RENAME cents TO z": [("renamed", "cents")],
    f"{T} ALTER cents TYPE BIGINT": [("retyped", "cents")],
    f"{T} ADD z INT; UPDATE raw.subs SET z = cents; {T} DROP cents": [("renamed", "cents")],
    "UPDATE raw.subs SET cents = cents * 3": [("rescaled", "cents")],
    "UPDATE raw.subs SET note = upper(note)": [("rewritten", "note")],
    "UPDATE raw.subs SET note = note": [],
    "DELETE FROM raw.subs WHERE id = 1": [("rows_removed", None)],
    "DELETE FROM raw.subs WHERE id = 1; UPDATE raw.subs SET cents = 0": [
        ("rewritten", "cents"),
        ("rows_removed", None),
    ],
    "INSERT INTO raw.subs (id) VALUES (9)": [("rows_added", None)],
    f"{T} RENAME TO s2": [("table_renamed", None)],
    "DROP TABLE raw.subs": [("table_dropped", None)],
    "CREATE TABLE raw.fresh (a INT)": [],
    "CREATE OR REPLACE TABLE raw.subs AS SELECT * RENAME (cents AS z) FROM (FROM raw.subs)": [
        ("renamed", "cents")
    ],
}


@pytest.mark.parametrize(("sql", "expected"), CASES.items())
def test_effects_are_observed(shop, sql, expected):
    assert [(effect.kind, effect.column) for effect in simulate(shop(), sql).effects] == expected


def test_one_column_can_have_three_effects(shop, to_dollars):
    renamed, retyped, rescaled = simulate(shop(), to_dollars).effects
    assert (renamed.new_name, retyped.old_type, retyped.new_type) == ("amount", "INTEGER", "DOUBLE")
    assert (rescaled.factor, rescaled.lossless) == (0.01, True)


def test_dividing_an_integer_in_place_loses_the_cents(shop):
    (effect,) = simulate(shop(), "UPDATE raw.subs SET cents = cents / 100").effects
    assert (effect.kind, effect.factor, effect.lossless) == ("rescaled", 0.01, False)


def test_an_expand_step_names_the_column_that_it_continues(shop):
    (effect,) = simulate(shop(), f"{T} ADD amount DOUBLE; UPDATE raw.subs SET amount = cents / 100").effects
    assert (effect.kind, effect.column, effect.predecessor, effect.factor) == (
        "added",
        "amount",
        "cents",
        0.01,
    )
