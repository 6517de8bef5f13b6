import json

import duckdb
import pytest

from contract_court.reporting.redaction import without_quoted_values
from contract_court.reporting.render import Format, render
from contract_court.simulation.results import Outcome, Status
from tests.support.results import every_result, hundredfold, measured, report

VALUES = ("108,000", "108000", "1,080", "1080.", "9137", "91.37", "March")


@pytest.mark.parametrize("form", Format)
def test_no_total_or_row_value_is_left_in_any_view(form):
    assert any(value in render(hundredfold(), form) for value in VALUES)
    for result in every_result():
        shown = render(result, form, values=False)
        assert [value for value in VALUES if value in shown] == []


def test_ratios_and_row_counts_stay():
    assert "mrr is 100 times lower; the same 12 rows" in render(hundredfold(), values=False)
    column = json.loads(render(hundredfold(), "json", values=False))["models"]["mrr"]["columns"]["mrr"]
    assert (column["before"], column["after"], column["ratio"]) == (None, None, 0.01)


@pytest.mark.parametrize(
    "query",
    [
        "select cast(word as integer) from t",
        "select cast(amount as tinyint) from t",
        "select amount * amount from t",
        "select strptime(word, '%Y') from t",
        "select error('Binder Error: ' || word) from t",
        "select word::json from t",
        "create table u (a text primary key); insert into u select word from t, range(2)",
    ],
)
def test_a_value_that_the_engine_quotes_in_an_error_is_withheld(query):
    with duckdb.connect() as connection, pytest.raises(duckdb.Error) as raised:
        connection.execute(
            f"create table t as select 'secret' as word, 7654321 as amount; {query}"
        ).fetchall()
    message = str(raised.value)
    assert "secret" in message or "7654321" in message
    broken = report("a", Outcome(Status.BROKEN, reason=message))
    unmeasured = report("b", Outcome(Status.UNMEASURED, reason=f"It fails in the baseline: {message}"))
    for form in Format:
        shown = render(measured(broken, unmeasured), form, values=False)
        assert "secret" not in shown
        assert "7654321" not in shown
        assert "It fails in the baseline" in shown


def test_an_error_of_unknown_form_is_withheld_whole():
    measurement = measured(report("a", Outcome(Status.BROKEN, reason="bad value: secret")))
    assert "secret" not in render(measurement, "json", values=False)


def test_an_error_about_names_is_kept_and_one_of_sparks_about_a_value_is_not():
    about_names = 'Binder Error: Referenced column "a" not found'
    assert without_quoted_values(about_names) == about_names
    assert "secret" not in without_quoted_values("[CAST_INVALID_INPUT] The value 'secret' cannot be cast")
