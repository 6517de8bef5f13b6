import pytest

from contract_court.negotiation.intent import read_intent
from contract_court.negotiation.intent import with_contradictions as set_against
from contract_court.negotiation.sql_words import statements, without_values
from tests.support.cases import RENAME, RESCALE, measured, report


@pytest.mark.parametrize(
    ("text", "claims"),
    [
        ("Rename only.", True),
        ("just a rename", True),
        ("No data changes", True),
        ("the values stay the same", True),
        ("This is not just a rename", False),
        ("Store dollars instead of cents", False),
    ],
)
def test_rules_read_a_claim_to_keep_values_in_a_comment_or_a_pull_request(text, claims):
    assert read_intent("001_x", text, "").keeps_values is claims
    assert read_intent("001_x", "", text).keeps_values is claims


def test_with_no_words_the_files_name_is_the_summary():
    assert read_intent("V1_2__amount_in_dollars", "", "").summary == "amount in dollars"


def test_a_claim_is_flagged_only_where_values_moved():
    claim = read_intent("001_x", "rename only", "")
    assert set_against(claim, measured([RENAME], report())).contradictions == ()
    first, second = set_against(claim, measured([RENAME, RESCALE], report(patched="changed"))).contradictions
    assert "raw.plans.cents was multiplied by 0.01" in first
    assert "mrr" in second


def test_layout_case_quotes_and_comments_dont_alter_a_statements_words():
    assert statements("UPDATE \"T\"\r\n SET a = 'X;--' -- why; not\n;;") == statements(
        "update `t` set A='X;--'"
    )
    assert statements("update t set a = 'X'") != statements("update t set a = 'x'")


def test_constants_that_could_be_row_values_are_masked():
    sql = """insert into t values (7, 'ann');
        update t set "c" = c / 100, n = "bob", m = $$eve$$ where id = 42"""
    assert without_values(sql, {"c"}) == (
        "insert into t values (?);\nupdate t set c = c / 100 , n = ? , m = ? where id = ?"
    )
