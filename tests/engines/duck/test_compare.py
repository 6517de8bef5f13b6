from collections import Counter

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from contract_court.engines.duck import compare
from tests.support.table_pairs import two_tables

NUMBER_TYPES = ["INTEGER", "BIGINT", "DECIMAL(10,2)", "DOUBLE"]


def select(rows, number_type):
    values = ", ".join(repr(row).replace("None", "NULL") for row in rows)
    return f"SELECT a::{number_type} a, b::VARCHAR b, c::DOUBLE c FROM (VALUES {values}) v(a, b, c)"


@pytest.mark.slow
@pytest.mark.parametrize("large", [False, True], ids=["small tables", "in slices, as for large tables"])
def test_the_diff_agrees_with_python_multisets(duck_sandbox, monkeypatch, large):
    sandbox, _ = duck_sandbox("")
    if large:
        monkeypatch.setattr(compare, "_LARGE", 0)

    @settings(max_examples=120, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
    @given(two_tables(), st.sampled_from(NUMBER_TYPES), st.sampled_from(NUMBER_TYPES))
    def agrees(tables, old_type, new_type):
        before, after = tables
        diff = sandbox.compare(
            sandbox.build(select(before, old_type), {}), sandbox.build(select(after, new_type), {})
        )
        assert diff.changed == (Counter(before) != Counter(after))

        def bag(rows, names):
            return Counter(tuple(row["abc".index(name)] for name in names) for row in rows)

        named = {column.name for column in diff.columns}
        assert named >= {name for name in "abc" if bag(before, name) != bag(after, name)}
        rest = sorted(set("abc") - named)
        assert len(before) != len(after) or bag(before, rest) == bag(after, rest)
        assert bool(diff.samples.before or diff.samples.after) == diff.changed

    agrees()


@pytest.mark.parametrize(
    ("before", "after", "changed"),
    [
        ("INTERVAL 1 MONTH", "INTERVAL 30 DAY", True),
        ("'a' COLLATE NOCASE", "'A' COLLATE NOCASE", True),
        ("'a'::ENUM('a')", "'a'::ENUM('b', 'a')", False),
        ("NULL", "NULL::INTEGER", False),
        ("NULL", "0", True),
        ("100::HUGEINT", "100.00::DECIMAL(38,2)", False),
        ("100::HUGEINT", "1.00::DECIMAL(38,2)", True),
        ("0.1::FLOAT", "0.1::FLOAT::DOUBLE", False),
        ("0.1::DOUBLE", "0.1::FLOAT", True),
        ("[1, 2]", "[1, 2]::BIGINT[]", False),
        ("DATE '2026-01-01'", "TIMESTAMP '2026-01-01'", False),
        ("TIMESTAMP '2026-01-01 00:00:00.5'", "TIMESTAMP_NS '2026-01-01 00:00:00.5'", False),
        ("1::VARIANT", "2::VARIANT", True),
        ("1e308::DOUBLE", "(-1e308)::DOUBLE", True),
    ],
)
def test_types_that_only_duckdb_has(duck_sandbox, before, after, changed):
    sandbox, _ = duck_sandbox("")
    old, new = (sandbox.build(f"SELECT {value} AS a", {}) for value in (before, after))
    assert sandbox.compare(old, new).changed is changed


def test_a_profiles_collation_hides_nothing(duck_sandbox):
    sandbox, _ = duck_sandbox("", settings={"default_collation": "nocase"})
    old, new = (sandbox.build(f"SELECT '{value}' AS a", {}) for value in "aA")
    assert sandbox.compare(old, new).changed


def test_noise_is_noted_and_a_change_beside_it_is_found(duck_sandbox):
    sandbox, _ = duck_sandbox("")
    old = sandbox.build("SELECT 0.1::DOUBLE + 0.2 AS total, 1 AS n", {})
    new = sandbox.build("SELECT 0.3::DOUBLE AS total, 2 AS n", {})
    diff = sandbox.compare(old, new)
    assert (diff.noisy, [column.name for column in diff.columns]) == (("total",), ["n"])
    assert diff.samples.paired


def compared(sandbox, before, after, names="a", **options):
    old, new = (sandbox.build(f"FROM (VALUES {values}) v({names})", {}) for values in (before, after))
    return sandbox.compare(old, new, **options)


def test_noise_in_another_row_order_is_still_noted(duck_sandbox):
    sandbox, _ = duck_sandbox("")
    diff = compared(
        sandbox,
        "(0.1::DOUBLE + 0.2, 1.5::DOUBLE), (0.3, 2.5)",
        "(0.1::DOUBLE + 0.2, 2.5::DOUBLE), (0.3, 1.5)",
        "a, b",
    )
    assert (diff.changed, "a" in diff.noisy) == (False, True)
    diff = compared(sandbox, "(0.1::DOUBLE + 0.2), (7.5)", "(7.5::DOUBLE), (0.3)")
    assert (diff.changed, diff.noisy) == (False, ("a",))


def test_a_brief_diff_names_the_columns_and_no_more(duck_sandbox):
    diff = compared(duck_sandbox("")[0], "(1, 5)", "(1, 50)", "a, b", brief=True)
    assert ([(column.name, column.ratio) for column in diff.columns], diff.samples.columns) == (
        [("b", None)],
        (),
    )


def test_rows_that_came_in_another_order_are_not_shown_as_pairs(duck_sandbox):
    samples = compared(duck_sandbox("")[0], "(1, 5), (2, 6)", "(2, 7), (1, 5)", "a, b").samples
    assert (samples.paired, samples.before, samples.after) == (False, (("2", "6"),), (("2", "7"),))


def test_rows_with_a_value_that_moved_to_null_have_no_factor(duck_sandbox):
    (column,) = compared(duck_sandbox("")[0], "(100), (0), (NULL)", "(1), (NULL), (NULL)").columns
    assert (column.ratio, column.factor, column.nulls_before, column.nulls_after) == (0.01, None, 1, 2)


@pytest.mark.parametrize(
    ("before", "after", "names", "differing"),
    [
        ("(1), (2)", "(2::DECIMAL(12,2)), (1)", "a", []),
        ("(3::DOUBLE)", "(3::DOUBLE + 4e-16::DOUBLE)", "a", []),
        ("(3::DOUBLE + 4e-16::DOUBLE)", "(3::DOUBLE)", "a", []),
        ("(9007199254740994), (1)", "(9007199254740994::DOUBLE), (1)", "a", []),
        ("(0.25::DECIMAL(30,2))", "(0.25::DOUBLE)", "a", []),
        ("(9007199254740993::DOUBLE)", "(9007199254740993)", "a", ["a"]),
        ("(1, 'x', 5), (2, 'y', 6), (3, 'z', 7)", "(2, 'y', 7), (3, 'z', 6), (1, 'x', 5)", "a, b, c", ["c"]),
        (
            "(1, 1), (1, 1), (2, 2), (2, 2), (1, 2), (2, 1)",
            "(1, 1), (2, 2), (1, 2), (1, 2), (2, 1), (2, 1)",
            "a, b",
            ["b"],
        ),
        (
            "(NULL::INT, 1, 0.5::DOUBLE), (1, 2, 0.5), (2, 2, 0.5), (NULL, 3, 0.5)",
            "(NULL::INT, 2, 0.5::DOUBLE), (1, 1, 0.5), (2, 2, 0.5), (NULL, 3, 0.5)",
            "a, b, c",
            ["b"],
        ),
    ],
)
def test_just_the_columns_that_differ_are_named(duck_sandbox, before, after, names, differing):
    assert [
        column.name for column in compared(duck_sandbox("")[0], before, after, names).columns
    ] == differing


def test_a_renamed_column_is_read_under_each_sides_name(duck_sandbox):
    sandbox, _ = duck_sandbox("")
    old, new = sandbox.build("SELECT 100 AS cents", {}), sandbox.build("SELECT 1.0::DOUBLE AS amount", {})
    (column,) = sandbox.compare(old, new, {"cents": "amount"}).columns
    assert (column.name, column.before, column.after) == ("cents", 100, 1)
    assert sandbox.compare(old, new).missing == ("cents",)


def test_text_against_a_number_has_no_totals(duck_sandbox):
    (column,) = compared(duck_sandbox("")[0], "('abc')", "(1)").columns
    assert (column.before, column.after) == (None, None)


def test_totals_of_exact_numbers_are_exact_and_of_huge_ones_do_not_overflow(duck_sandbox):
    sandbox, _ = duck_sandbox("")
    (column,) = compared(sandbox, "(9007199254740993), (-9007199254740992)", "(5::DOUBLE), (0)").columns
    assert column.before == 1
    (column,) = compared(sandbox, "(1e38::HUGEINT), (1e38::HUGEINT)", "(1::HUGEINT), (1)").columns
    assert column.before == 2e38


def test_samples_show_a_row_in_which_any_column_moved_even_from_null(duck_sandbox):
    samples = compared(
        duck_sandbox("")[0], "(NULL, 1), (5, 2), (6, 3)", "(0, 1), (5, 9), (6, 3)", "a, b"
    ).samples
    assert (samples.before, samples.after) == (((None, "1"), ("5", "2")), (("0", "1"), ("5", "9")))


def test_a_row_more_is_no_factor_and_a_changed_column_is_not_noisy(duck_sandbox):
    sandbox, _ = duck_sandbox("")
    assert compared(sandbox, "(100)", "(1), (0)").columns[0].factor is None
    assert compared(sandbox, "(1.5::DOUBLE), (2.5)", "(1::DOUBLE), (3)").noisy == ()


def test_one_lost_row_of_many_is_found_for_the_samples(duck_sandbox):
    sandbox, _ = duck_sandbox("")
    old = sandbox.build("FROM range(150000)", {})
    for lost in (7, 8, 9):
        new = sandbox.build(f"FROM range(150000) WHERE range <> {lost}", {})
        assert sandbox.compare(old, new).samples.before == ((str(lost),),)


def test_each_column_whose_values_changed_rows_is_found_among_many(duck_sandbox):
    sandbox, _ = duck_sandbox("")

    def table(turned, order):
        listed = ", ".join(f"(i + {n} + {int(n in turned)}) % 6 AS c{n}" for n in range(12))
        return sandbox.build(f"SELECT {listed} FROM range(6) r(i) ORDER BY {order}", {})

    diff = sandbox.compare(table((), "i"), table((1, 6, 7, 11), "-i"), brief=True)
    assert [column.name for column in diff.columns] == ["c1", "c6", "c7", "c11"]
