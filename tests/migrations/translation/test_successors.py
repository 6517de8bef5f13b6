import pytest

from contract_court.migrations.read import change_from_sql
from tests.support.migrations import migrate

A = "ALTER TABLE payments"
U = "UPDATE payments SET"


def successors(result):
    return {hint.old: hint.new for hint in result.script.successors}


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        (f"{A} RENAME cents TO a; {A} RENAME a TO b", {"cents": "b"}),
        (f"{A} RENAME cents TO a; {A} RENAME a TO cents", {}),
        (
            f"{A} RENAME cents TO t; {A} RENAME id TO cents; {A} RENAME t TO id",
            {"cents": "id", "id": "cents"},
        ),
        (f"{A} RENAME cents TO a; {A} DROP a", {}),
        (f"{A} ADD a INT; {U} a = cents; {A} DROP cents", {"cents": "a"}),
        (f"{A} ADD a DOUBLE; {U} a = cents / 100 WHERE a IS NULL", {"cents": "a"}),
        (f"{A} ADD a DOUBLE DEFAULT 0; {U} a = cents / 100 WHERE status = 'paid'", {"cents": "a"}),
        (f"{A} ADD t DOUBLE; {U} t = cents / 100; {A} DROP cents; {A} RENAME t TO cents", {"cents": "cents"}),
        (f"{A} RENAME cents TO old; {A} ADD cents DOUBLE; {U} cents = old / 100", {"cents": "cents"}),
        (f"{A} ADD a INT; {U} a = cents * id; {A} DROP cents", {"cents": "a"}),
        (f"{A} ADD a INT; {U} a = cents * id", {}),
        (f"{U} cents = cents + 1; {U} cents = cents * 2; {A} RENAME cents TO a", {"cents": "a"}),
        (f"{A} ALTER cents TYPE DECIMAL(9, 1) USING cents / 100", {"cents": "cents"}),
        (f"{A} RENAME TO charges; ALTER TABLE charges RENAME cents TO a", {"cents": "a"}),
        (f"{A} DROP cents; {A} ADD amount_cents INT", {}),
    ],
)
def test_a_successors_expression_gives_the_new_values_from_the_old_row(sql, expected):
    result = migrate(sql, source="create table raw.before as from raw.payments")
    assert successors(result) == expected
    for hint in result.script.successors:
        table = str(result.script.table_renames.get(hint.table, hint.table))
        assert result.values(hint.expression, "raw.before") == result.values(hint.new, table)


def test_values_from_another_table_have_no_expression():
    sql = f"{A} ADD a TEXT; {U} a = status || c.region FROM customers c WHERE c.id = customer_id"
    (hint,) = migrate(sql).script.successors
    assert (hint.old, hint.new, hint.expression) == ("status", "a", None)


def test_hints_compose_across_files():
    changes = [change_from_sql("a", f"{A} ADD a INT; {U} a = cents"), change_from_sql("b", f"{A} DROP cents")]
    assert successors(migrate(changes)) == {"cents": "a"}


@pytest.mark.parametrize(
    ("actions", "expected"),
    [
        ('DROP COLUMN "cents", ADD COLUMN "amount" INTEGER', {"cents": "amount"}),
        (
            "DROP cents, DROP status, ADD state TEXT, ADD net_cents INT",
            {"cents": "net_cents", "status": "state"},
        ),
        ("DROP cents, ADD paid_on DATE", {}),
    ],
)
def test_prismas_add_and_drop_is_a_rename_that_loses_the_values(actions, expected):
    result = migrate(f"-- AlterTable\n{A} {actions};", "postgres")
    assert successors(result) == expected
    assert all(result.values(new) == [None] * 3 for new in expected.values())
