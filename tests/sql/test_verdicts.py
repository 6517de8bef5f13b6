"""What a translated project's verdict is, where its dialect's traits decide it."""

import json

import pytest

from tests.support.projects import make_project, simulate

SOURCE = """
CREATE TABLE raw.payments AS SELECT * FROM (VALUES
    (1, 199, 10.00::DECIMAL(10, 2), 'paid', 'a'), (2, 250, 2.50, 'void', 'b'), (3, 7, 1.00, 'open', 'c')
) AS t (id, cents, amount, status, note)
"""
RELABEL = "UPDATE raw.payments SET status = 'PAID' WHERE id = 3"
RESCALE = "ALTER TABLE raw.payments ALTER COLUMN amount SET DATA TYPE DECIMAL(12, 4)"


def measure(root, adapter, select, change, dialect="duckdb"):
    make_project(root, SOURCE, {"revenue": select.replace("PAYMENTS", "{{ source('raw', 'payments') }}")})
    manifest = root / "target" / "manifest.json"
    document = json.loads(manifest.read_text().replace('\\"', ""))
    document["metadata"]["adapter_type"] = adapter
    manifest.write_text(json.dumps(document))
    return simulate(root, change, source=str(root / "shop.duckdb"), dialect=dialect)


@pytest.mark.parametrize("adapter", ["sqlserver", "fabric", "trino", "athena"])
def test_a_retype_that_ends_integer_division_is_silent(tmp_path, adapter):
    to = "SET DATA TYPE" if adapter in ("trino", "athena") else ""
    change = f"ALTER TABLE raw.payments ALTER COLUMN cents {to} DECIMAL(12, 2)"
    measured = measure(tmp_path, adapter, "select cents / 100 as dollars from PAYMENTS", change, None)
    assert measured.verdict.value == "silent"


@pytest.mark.parametrize(
    ("adapter", "select", "change", "kind"),
    [
        ("mysql", "select count(distinct status) as n from PAYMENTS", RELABEL, "collation"),
        (
            "sqlserver",
            "with p as (select status as s from PAYMENTS) select count(*) as n from p group by s",
            RELABEL,
            "collation",
        ),
        ("postgres", "select max(status) as last from PAYMENTS", RELABEL, "collation"),
        ("postgres", "select id from PAYMENTS order by status desc limit 1", RELABEL, "collation"),
        ("mysql", "select id, amount / 4 as quarter from PAYMENTS", RESCALE, "retype"),
        ("trino", "select id, amount / 100 as share from PAYMENTS", RESCALE, "retype"),
    ],
)
def test_a_change_that_meets_a_limit_of_translation_is_not_safe(tmp_path, adapter, select, change, kind):
    measured = measure(tmp_path, adapter, select, change)
    assert [(spot.kind, spot.reports) for spot in measured.blind_spots] == [(kind, ("revenue",))]
    assert measured.verdict.value != "safe"


@pytest.mark.parametrize(
    ("adapter", "select", "change"),
    [
        ("snowflake", "select count(distinct status) as n, max(status) as last from PAYMENTS", RELABEL),
        ("postgres", "select count(distinct status) as n from PAYMENTS", RELABEL),
        ("postgres", "select max(note) as last, count(status) as n from PAYMENTS order by 1", RELABEL),
        ("mysql", "select sum(amount) as total, sum(amount) / 100 as share from PAYMENTS", RESCALE),
        ("mysql", "select id, amount / 4 as quarter from PAYMENTS", RESCALE.replace("12, 4", "12, 2")),
        ("postgres", "select id, amount / 4 as quarter from PAYMENTS", RESCALE),
    ],
)
def test_a_change_that_meets_none_is_safe(tmp_path, adapter, select, change):
    assert measure(tmp_path, adapter, select, change).verdict.value == "safe"
