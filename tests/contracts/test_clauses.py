import pytest

from contract_court.contracts.format.clauses import clause_of, is_bound, promises
from contract_court.simulation.results import Effect, EffectKind, SourceSummary
from contract_court.sql.relations import Column
from tests.support.cases import RESCALE, measured
from tests.support.gate import DELETE, REWRITE

PLUS_ONE = "UPDATE raw.plans SET cents = cents * 2 + 1"


def binds(effect, agreed_sql, sql):
    return is_bound(clause_of(effect, sql), [clause_of(effect, agreed_sql)])


def test_a_refresh_that_makes_a_rewrite_look_like_a_rescale_does_not_void_the_clause():
    sql = "UPDATE raw.plans SET cents = cents / 100 WHERE region = 'north'"
    assert is_bound(clause_of(RESCALE, sql), [clause_of(REWRITE, sql)])
    assert is_bound(clause_of(REWRITE, sql), [clause_of(RESCALE, sql)])
    assert not is_bound(clause_of(REWRITE, PLUS_ONE), [clause_of(RESCALE, sql)])


def test_an_update_of_another_column_is_no_part_of_a_rewrite():
    other = "UPDATE raw.plans SET note = concat('a', id = 1), region = 'x' WHERE cents = 5"
    assert binds(REWRITE, PLUS_ONE, f"{other}; {PLUS_ONE}; {other}")


@pytest.mark.parametrize(
    ("effect", "sql"),
    [
        (DELETE, "ALTER TABLE raw.plans RENAME TO tiers; DELETE FROM raw.tiers WHERE id = 7"),
        (DELETE, "UPDATE raw.plans SET note = 7; DELETE FROM raw.plans WHERE note = 0"),
        (DELETE, "UPDATE plans SET a = 7; ALTER TABLE plans RENAME a TO b; DELETE FROM plans WHERE b = 0"),
        (DELETE, "UPDATE raw.plans SET id = 7; INSERT INTO raw.plans SELECT * FROM raw.plans"),
        (REWRITE, f"UPDATE raw.plans SET (note, cents) = (1, 7); {PLUS_ONE}"),
        (REWRITE, f"UPDATE raw.plans SET note = id IS DISTINCT FROM 1, cents = 7; {PLUS_ONE}"),
        (REWRITE, f"{PLUS_ONE}; ALTER TABLE plans RENAME cents TO amount; UPDATE plans SET amount = 7"),
    ],
)
def test_an_edit_to_any_statement_that_feeds_the_effect_loses_the_cover(effect, sql):
    assert not binds(effect, sql, sql.replace("7", "8"))


@pytest.mark.parametrize(
    ("expression", "count"),
    [("CAST(NOW() AS TEXT)", 0), ("CURRENT_DATE", 0), ("UUID()", 0), ('CAST("localtime" AS UUID)', 1)],
)
def test_values_from_the_clock_or_from_chance_are_not_promised(expression, count):
    effect = Effect(EffectKind.REWRITTEN, "raw.plans", "note", expression=expression)
    table = SourceSummary("raw.plans", "", (Column("note", "VARCHAR"),), 1)
    assert len(promises([effect], measured([effect], tables=(table,)))) == count
