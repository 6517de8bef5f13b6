from decimal import Decimal

import pytest

from contract_court.sql.relations import Relation
from tests.support.dialect_cases import CASES, FAILING, TABLE

pytestmark = pytest.mark.spark


@pytest.fixture(scope="module")
def inputs(sandbox):
    return {Relation("", "raw", "t"): sandbox.build(TABLE, {}, "duckdb")}


@pytest.mark.parametrize(("dialect", "sql", "expected"), CASES)
def test_a_query_gives_its_own_dialects_result(sandbox, inputs, dialect, sql, expected):
    values = [row[0] for row in sandbox.fetch(sandbox.build(sql, inputs, dialect), 9)]
    values.sort(key=lambda value: value is None)
    assert [float(v) if isinstance(v, Decimal) else v for v in values] == pytest.approx(expected)


@pytest.mark.parametrize(("dialect", "sql"), FAILING)
def test_what_fails_at_home_fails_here(sandbox, inputs, dialect, sql):
    assert sandbox.build(sql, inputs, dialect).kind == "error"
