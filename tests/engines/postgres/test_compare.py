"""The diff on Postgres, with its own types."""

from collections import Counter
from contextlib import closing
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, given, settings

from contract_court.engines.protocol import SandboxConfig
from tests.support.postgres import new_database
from tests.support.table_pairs import two_tables

pytestmark = pytest.mark.postgres


@pytest.fixture(scope="module")
def sandbox(scratch):
    from contract_court.engines.postgres.sandbox import open_sandbox

    config = SandboxConfig(datetime.now(UTC), dialect="postgres")
    with new_database() as database:
        database.run("create extension citext; create type mood as enum ('a', 'b')")
        with closing(open_sandbox(config, database.url, scratch)) as sandbox:
            yield sandbox


def compared(sandbox, before, after, names="a"):
    old, new = (sandbox.build(f"SELECT * FROM (VALUES {rows}) v ({names})", {}) for rows in (before, after))
    return sandbox.compare(old, new)


def test_the_diff_agrees_with_python_multisets(sandbox):
    def values(rows, type_):
        return ", ".join(f"({a}::{type_}, {b!r}::text, {c}::float8)" for a, b, c in rows).replace(
            "None", "NULL"
        )

    @settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
    @given(two_tables())
    def agrees(tables):
        before, after = tables
        diff = compared(sandbox, values(before, "int"), values(after, "numeric(9, 2)"), "a, b, c")
        assert diff.changed == (Counter(before) != Counter(after))
        assert bool(diff.samples.before or diff.samples.after) == diff.changed

    agrees()


@pytest.mark.parametrize(
    ("before", "after", "changed"),
    [
        ("interval '1 month'", "interval '30 days'", True),
        ("'a'::citext", "'A'::citext", True),
        ("'a'::mood", "'a'::text", False),
        ("'{\"k\": 1}'::json", "'{\"k\": 1}'::json", False),
        ("point(1, 2)", "point(1, 3)", True),
        ("array[1, 2]", "array[1, 2]::int8[]", False),
        ("array[1, 2]", "array[2, 1]", True),
        ("'00501'::text", "501", True),
        ("1.5::money", "1.5", False),
        ("date '2026-01-01'", "timestamp '2026-01-01'", False),
        ("timestamp '2026-01-01 10:00'", "date '2026-01-01'", True),
        ("9007199254740993", "9007199254740993::float8", True),
        ("1e40 + 1", "1e40", True),
        ("0.1::float8 + 0.2", "0.3::float8", False),
        ("1e14::float8", "1e14::float8 + 1", True),
        ("'NaN'::float8", "'NaN'::float8", False),
        ("'NaN'::numeric", "1", True),
        ("'Infinity'::float8", "1e308::float8", True),
        ("1e308::float8", "-1e308::float8", True),
        ("0::float8", "'-0'::float8", False),
    ],
)
def test_values_are_compared_exactly(sandbox, before, after, changed):
    assert compared(sandbox, f"({before})", f"({after})").changed is changed


def test_cents_to_dollars_has_totals_a_factor_and_samples(sandbox):
    diff = compared(sandbox, "(1, 1999), (2, 4900), (3, NULL)", "(2, 49), (1, 20), (3, NULL)", "id, a")
    (column,) = diff.columns
    assert (column.before, column.after, column.factor, column.rounded) == (6899, 69, 0.01, True)
    assert (diff.samples.after, diff.samples.paired) == ((("1", "20"), ("2", "49")), True)


@pytest.mark.parametrize(
    ("after", "factor"), [("(1, 3), (1, 1), (2, 5)", 0.01), ("(1, 3), (1, 2), (2, 4)", None)]
)
def test_a_factor_must_fit_each_of_the_rows_that_share_their_other_columns(sandbox, after, factor):
    (column,) = compared(sandbox, "(1, 100), (1, 300), (2, 500)", after, "id, a").columns
    assert column.factor == factor
