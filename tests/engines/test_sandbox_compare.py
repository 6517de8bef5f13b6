"""What every engine's diff must say."""

import pytest


def rows(values, names="a"):
    return f"FROM (VALUES {values}) v({names})"


@pytest.fixture
def diff(sandbox_for):
    def compare(before, after, renames=None):
        sandbox, tables = sandbox_for(old=before, new=after)
        return sandbox.compare(tables["old"], tables["new"], renames)

    return compare


CHANGED = {
    "values that swap rows": (rows("(1, 'a'), (2, 'b')", "a, b"), rows("(1, 'b'), (2, 'a')", "a, b"), ["b"]),
    "duplicates": (rows("('x'), ('x'), ('y')"), rows("('x'), ('y'), ('y')"), ["a"]),
    "digits that run together": (rows("(1, 11)", "a, b"), rows("(11, 1)", "a, b"), ["a", "b"]),
    "null to zero": (rows("(NULL::INT)"), rows("(0)"), ["a"]),
    "null to empty text": (rows("(NULL::TEXT)"), rows("('')"), ["a"]),
    "a cent in a billion": (rows("(1000000000.00::DOUBLE)"), rows("(1000000000.01::DOUBLE)"), ["a"]),
    "past the reach of a double": (rows("(9007199254740993)"), rows("(9007199254740992)"), ["a"]),
    "rounded into a double": (rows("(9007199254740993)"), rows("(9007199254740993::DOUBLE)"), ["a"]),
    "whole doubles one apart": (rows("(1e14::DOUBLE)"), rows("(1e14::DOUBLE + 1)"), ["a"]),
    "leading zeros": (rows("('00501')"), rows("(501)"), ["a"]),
    "letter case": (rows("('a')"), rows("('A')"), ["a"]),
    "infinity to a number": (rows("('inf'::DOUBLE)"), rows("(1e308::DOUBLE)"), ["a"]),
    "nan to a number": (rows("('nan'::DOUBLE)"), rows("(1::DOUBLE)"), ["a"]),
    "floats with one total": (rows("(1.5::DOUBLE), (2.5)"), rows("(1::DOUBLE), (3)"), ["a"]),
    "floats that swap rows": (
        rows("(1, 1.5::DOUBLE), (2, 2.5)", "a, b"),
        rows("(1, 2.5::DOUBLE), (2, 1.5)", "a, b"),
        ["b"],
    ),
    "a swap beside a change": (
        rows("(1, 'a', 5), (2, 'b', 6)", "a, b, c"),
        rows("(1, 'b', 50), (2, 'a', 60)", "a, b, c"),
        ["b", "c"],
    ),
    "a time of day lost": (rows("(TIMESTAMP '2026-01-01 10:00')"), rows("(DATE '2026-01-01')"), ["a"]),
}

UNCHANGED = {
    "repeated null keys": (rows("(NULL::INT, 3), (NULL, 3)", "a, b"),) * 2,
    "nan and infinity": (
        rows("('nan'::DOUBLE), ('inf'), ('-inf')"),
        rows("('-inf'::DOUBLE), ('nan'), ('inf')"),
    ),
    "a sum in another order": (rows("(0.1::DOUBLE + 0.2 + 0.3)"), rows("(0.3::DOUBLE + 0.2 + 0.1)")),
    "noise and another row order": (
        rows("(1, 0.1::DOUBLE + 0.2), (2, 7.5)", "a, b"),
        rows("(2, 7.5::DOUBLE), (1, 0.3)", "a, b"),
    ),
    "columns in another order": (rows("(1, 'x')", "a, b"), rows("('x', 1)", "b, a")),
    "one instant in two zones": (
        rows("(TIMESTAMPTZ '2026-01-01 12:00:00+00')"),
        rows("(TIMESTAMPTZ '2026-01-01 14:00:00+02')"),
    ),
    "no rows": ("SELECT 1 a LIMIT 0",) * 2,
}

NESTED = {
    "struct": ("{'x': 1, 'y': 'a'}", "{'x': 1, 'y': 'b'}"),
    "list": ("[1, 2]", "[2, 1]"),
    "list of structs": ("[{'x': 1}]", "[{'x': NULL::INT}]"),
    "map": ("MAP {'k': 1}", "MAP {'k': 2}"),
    "json": ("""'{"k": 1}'::JSON""", """'{"k": 2}'::JSON"""),
    "uuid": ("'00000000-0000-0000-0000-000000000001'::UUID", "'00000000-0000-0000-0000-000000000002'::UUID"),
    "blob": (r"'\x00\x01'::BLOB", r"'\x00\x02'::BLOB"),
}


@pytest.mark.parametrize(("before", "after", "columns"), CHANGED.values(), ids=CHANGED)
def test_a_real_difference_is_found_and_shown(diff, before, after, columns):
    found = diff(before, after)
    assert found.changed
    assert [column.name for column in found.columns] == columns


@pytest.mark.parametrize(("before", "after"), UNCHANGED.values(), ids=UNCHANGED)
def test_the_same_rows_raise_no_alarm(diff, before, after):
    assert not diff(before, after).changed


@pytest.mark.parametrize(("value", "other"), NESTED.values(), ids=NESTED)
def test_nested_values_are_compared_inside(sandbox_for, value, other):
    sandbox, t = sandbox_for(
        old=rows(f"(1, {value}), (2, {other})", "a, b"),
        same=rows(f"(2, {other}), (1, {value})", "a, b"),
        new=rows(f"(1, {other}), (2, {other})", "a, b"),
    )
    assert not sandbox.compare(t["old"], t["same"]).changed
    assert [column.name for column in sandbox.compare(t["old"], t["new"]).columns] == ["b"]


@pytest.mark.parametrize("wider", ["BIGINT", "DECIMAL(10,2)", "DOUBLE"])
def test_a_wider_type_with_equal_values_is_only_noted(diff, wider):
    found = diff(rows("(-1)"), rows(f"((-1)::{wider})"))
    assert not found.changed
    assert [(r.name, r.before, r.after) for r in found.retyped] == [("a", "INTEGER", wider)]


def test_cents_to_dollars_has_totals_and_one_factor(diff):
    (column,) = diff(rows("(100), (250), (NULL)"), rows("(1.00::DECIMAL(10,2)), (2.50), (NULL)")).columns
    assert (column.before, column.after, column.ratio) == (350, 3.5, 0.01)
    assert (column.factor, column.rounded, column.nulls_before, column.nulls_after) == (0.01, False, 1, 1)


def test_a_factor_that_holds_only_to_the_last_place_is_marked(diff):
    (column,) = diff(rows("(1999), (4900)"), rows("(20), (49)")).columns
    assert (column.factor, column.rounded) == (0.01, True)


def test_a_factor_is_found_in_any_row_order_and_sign(diff):
    (column,) = diff(rows("(1), (2), (5)"), rows("(-15), (-3), (-6)")).columns
    assert (column.factor, column.rounded) == (-3, False)


def test_totals_in_proportion_are_no_factor(diff):
    (column,) = diff(rows("(1000), (3000)"), rows("(20), (20)")).columns
    assert (column.ratio, column.factor) == (0.01, None)


def test_a_total_of_zero_has_no_ratio(diff):
    (column,) = diff(rows("(0)"), rows("(5)")).columns
    assert (column.before, column.after, column.ratio) == (0, 5, None)


def test_an_infinite_total_is_left_out(diff):
    (column,) = diff(rows("(1::DOUBLE)"), rows("('inf'::DOUBLE)")).columns
    assert (column.before, column.after) == (1, None)


def test_an_added_column_is_noted_and_a_missing_one_is_a_change(diff):
    wider = diff(rows("(1)"), rows("(1, 2)", "a, b"))
    narrower = diff(rows("(1, 2)", "a, b"), rows("(1)"))
    assert (wider.changed, wider.added) == (False, ("b",))
    assert (narrower.changed, narrower.missing) == (True, ("b",))


def test_renames_pair_columns_across_a_swap(diff):
    assert not diff(rows("(1, 2)", "a, b"), rows("(1, 2)", "b, a"), {"a": "b", "b": "a"}).changed


def test_a_lost_row_is_shown(diff):
    found = diff(rows("(1), (2), (2)"), rows("(2), (2)"))
    assert (found.rows_before, found.rows_after) == (3, 2)
    assert (found.samples.before, found.samples.after) == ((("1",),), ())


def test_samples_hold_only_rows_that_moved(diff):
    samples = diff(rows("(1, 5), (2, 6)", "a, b"), rows("(1, 5), (2, 7)", "a, b")).samples
    assert (samples.columns, samples.before, samples.after) == (("a", "b"), (("2", "6"),), (("2", "7"),))
