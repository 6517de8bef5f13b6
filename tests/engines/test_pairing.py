import pytest

from contract_court.engines.differences import ColumnDiff, Retype, TableDiff
from contract_court.engines.pairing import Pair, common_type, factor_guesses, pair_columns, strictly
from contract_court.sql.relations import Column, Table


@pytest.mark.parametrize(
    ("first", "second", "common"),
    [
        ("INTEGER", "INTEGER", "INTEGER"),
        ("INTEGER", "DECIMAL(5,2)", "DECIMAL(12,2)"),
        ("DECIMAL(20,2)", "DECIMAL(6,4)", "DECIMAL(22,4)"),
        ("DECIMAL(36,0)", "DECIMAL(4,2)", "DECIMAL(38,2)"),
        ("DECIMAL(37,0)", "DECIMAL(4,2)", "VARCHAR"),
        ("FLOAT", "BIGINT", "DOUBLE"),
        ("DOUBLE", "VARCHAR", "VARCHAR"),
        ("DATE", "TIMESTAMP", "TIMESTAMP"),
        ("DATE", "INTEGER", "VARCHAR"),
        ("TIMESTAMP_NS", "TIMESTAMP WITH TIME ZONE", "VARCHAR"),
    ],
)
def test_two_types_meet_in_one_that_loses_nothing(first, second, common):
    assert common_type(first, second) == common_type(second, first) == common


@pytest.mark.parametrize(
    ("ratio", "guesses"),
    [
        (0.01, [(0.01, False), (0.01, True)]),
        (0.0101, [(0.01, False), (0.0101, False), (0.01, True)]),
        (-3.0, [(-3.0, False)]),
        (1.0, []),
        (0.0, []),
        (float("inf"), []),
    ],
)
def test_only_a_power_of_ten_is_allowed_rounding(ratio, guesses):
    assert factor_guesses(ratio) == guesses


@pytest.mark.parametrize(("type_", "step"), [("INTEGER", 1), ("DECIMAL(9,3)", 0.001), ("DOUBLE", 0.01)])
def test_rounding_is_to_the_last_place_of_the_new_type(type_, step):
    assert Pair(Column("a", "INTEGER"), Column("a", type_)).last_place == step


def test_columns_pair_up_in_any_letter_case_and_a_rename_to_nothing_is_no_rename():
    before, after = (Table("t", (Column(name, "INTEGER"),), 1) for name in ("Total", "TOTAL"))
    pairs, shape = pair_columns(before, after, {"Total": "absent"})
    assert ([pair.after.name for pair in pairs], shape) == (["TOTAL"], TableDiff(1, 1))


@pytest.mark.parametrize(
    ("before", "after", "rows", "changed"),
    [
        ("INTEGER", "VARCHAR", 1, True),
        ("VARCHAR", "DATE", 1, True),
        ("INTEGER", "VARCHAR", 0, False),
        ("INTEGER", "BIGINT", 1, False),
        ("UUID", "VARCHAR", 1, False),
    ],
)
def test_a_number_or_a_date_is_not_its_text(before, after, rows, changed):
    assert strictly(TableDiff(rows, rows, retyped=(Retype("a", before, after),))).changed is changed


def test_a_column_that_already_differs_is_listed_once():
    diff = TableDiff(1, 1, (ColumnDiff("a"),), retyped=(Retype("a", "INTEGER", "VARCHAR"),))
    assert strictly(diff) == diff
