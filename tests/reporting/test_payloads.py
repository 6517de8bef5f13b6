import json
import math

from contract_court.engines.differences import ColumnDiff
from contract_court.reporting.render import render
from contract_court.simulation.results import Outcome
from tests.support.results import changed, hundredfold, measured, report


def models(measurement):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(render(measurement, "json"), parse_constant=refuse)["models"]


def test_every_model_is_listed_even_those_out_of_reach():
    listed = models(hundredfold())
    assert list(listed) == ["stg_subscriptions", "mrr", "tickets"]
    assert (listed["tickets"]["patched_pass"], listed["tickets"]["columns"]) == ("unchanged", {})


def test_numbers_come_from_the_broken_pass_when_only_it_moved():
    moved = report("r", changed(ColumnDiff("x", 10, 5), rows=(12, 6)), patched_pass=Outcome(rows=12))
    model = models(measured(moved))["r"]
    assert (model["rows_after"], model["columns"]["x"]["ratio"]) == (6, 0.5)


def test_nan_infinity_and_division_by_zero_are_null():
    columns = ColumnDiff("a", math.nan, math.inf), ColumnDiff("b", 0, 5), ColumnDiff("c", 1e-300, 1e300)
    measurement = measured(report("r", changed(*columns)))
    listed = models(measurement)["r"]["columns"]
    assert [column["ratio"] for column in listed.values()] == [None, None, None]
    assert (listed["a"]["before"], listed["a"]["after"]) == (None, None)


def test_a_column_that_is_gone_is_among_those_that_differ():
    assert models(measured(report("r", changed(missing=("a",)))))["r"]["columns"]["a"]["missing"]
