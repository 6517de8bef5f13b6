"""Changes that leave every value looking the same, and still move a report."""

import pytest

from contract_court.engines.duck import shortcuts
from contract_court.simulation import cache
from tests.support.projects import finding, make_project, run_sql, simulate, statuses

SOURCE = """
CREATE TABLE raw.t (k INT, plain VARCHAR, "Any ""Case"" at all" VARCHAR COLLATE nocase, waits INTERVAL[]);
INSERT INTO raw.t VALUES (1, 'a', 'a', [INTERVAL 1 MONTH]), (2, 'A', 'A', [INTERVAL 1 MONTH]);
"""
LOOSE = '"Any ""Case"" at all"'


def project(root, report):
    models = {
        "stg": "select * from {{ source('raw', 't') }}",
        "report": f"{report} from {{{{ ref('stg') }}}} s",
    }
    return make_project(root / "shop", SOURCE, models)


@pytest.mark.parametrize("least_rows", [0, 1000], ids=["as for large tables", "small tables"])
@pytest.mark.parametrize(
    ("migration", "report"),
    [
        ("ALTER TABLE raw.t ALTER plain TYPE TEXT COLLATE nocase", "select k, plain = 'a' as hit"),
        (f"ALTER TABLE raw.t ALTER {LOOSE} TYPE TEXT", f"select count(distinct {LOOSE}) n"),
        (f'ALTER TABLE raw.t ALTER {LOOSE} TYPE TEXT COLLATE "binary"', f"select count(distinct {LOOSE}) n"),
        ("UPDATE raw.t SET waits = [INTERVAL 30 DAY]", "select date '2026-01-01' + waits[1] as due"),
        ('ALTER TABLE raw.t RENAME k TO "K"', "select to_json(s) as document"),
    ],
)
def test_the_report_is_changed(tmp_path, monkeypatch, least_rows, migration, report):
    monkeypatch.setattr(shortcuts, "LEAST_ROWS", least_rows)
    assert statuses(simulate(project(tmp_path, report), migration))["report"] == ("changed", "changed")


def test_a_collation_that_moves_no_report_is_a_safe_retype(tmp_path):
    root = project(tmp_path, "select plain")
    measured = simulate(root, "ALTER TABLE raw.t ALTER plain TYPE TEXT COLLATE nocase")
    assert measured.verdict == "safe"
    assert [(e.kind, e.old_type, e.new_type) for e in measured.effects] == [
        ("retyped", "VARCHAR", "VARCHAR COLLATE nocase")
    ]


def test_a_collated_column_that_is_left_alone_has_no_effect(tmp_path):
    root = project(tmp_path, f"select count(distinct {LOOSE}) as n")
    for migration in ("ALTER TABLE raw.t ADD z INT", "UPDATE raw.t SET k = k + 1"):
        assert len(simulate(root, migration).effects) == 1


def test_the_cache_tells_collations_apart(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "LEAST_SECONDS", -1)
    root = project(tmp_path, "select sum(k) filter (plain = 'a') as total")

    def total_before():
        measured = simulate(root, "UPDATE raw.t SET k = k * 5")
        return finding(measured, "report").shown.diff.columns[0].before

    assert total_before() == 1
    run_sql(root, "ALTER TABLE raw.t ALTER plain TYPE TEXT COLLATE nocase")
    assert total_before() == 3
