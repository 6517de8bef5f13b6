"""A dbt project whose sources a loader fills, made without running dbt or the loader."""

import json
import re

from tests.support.projects import make_project, simulator_for

# Orders 1 to 20 are living, in the order in which they were synced. The application has deleted 21.
FIVETRAN = """
    CREATE TABLE raw.app_customers AS SELECT i::INT AS id, i = 2 AS closed, FALSE AS _fivetran_deleted,
        TIMESTAMPTZ '2026-01-01' AS _fivetran_synced FROM range(1, 3) r(i);
    CREATE TABLE raw.app_orders AS SELECT i::INT AS id, (i % 2 + 1)::INT AS customer_id, 'paid' AS status,
        (i * 100)::INT AS cents, CASE WHEN i <= 20 THEN 'c' || i END AS coupon_code,
        i > 20 AS _fivetran_deleted, TIMESTAMPTZ '2026-01-01' + to_hours(i) AS _fivetran_synced
        FROM range(1, 22) r(i);
"""
REVENUE = "select sum(cents) as cents from @app_orders where status = 'paid' and not _fivetran_deleted"
TODAYS_REVENUE = 21_000


def with_sources(models):
    """In a model, `@t` stands for the source `raw.t`."""
    return {name: re.sub(r"@(\w+)", r"{{ source('raw', '\1') }}", sql) for name, sql in models.items()}


def landed_project(root, warehouse=FIVETRAN, models=None, loader="fivetran", **settings):
    make_project(root, warehouse, with_sources(models or {"revenue": REVENUE}))
    application = {"loader": loader, "tables": {"*": "raw.app_{table}"}, **settings.pop("application", {})}
    (root / "court.yml").write_text(json.dumps({"application": application, "cache": False, **settings}))
    return root


def write(root, name, sql):
    file = root / "migrations" / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(sql)
    return file


def measure(root, sql, name="900_change.sql", **settings):
    file = write(root, name, sql)
    simulator = simulator_for(root, **settings)
    return simulator.measure(simulator.read(file))


def total(measurement, report="revenue", column="cents", pass_="broken_pass"):
    """A report's column, summed before and after."""
    outcome = getattr(next(each for each in measurement.findings if each.name == report), pass_)
    moved = next(each for each in outcome.diff.columns if each.name == column)
    return moved.before, moved.after


def effects(measurement):
    return [(effect.kind.value, effect.subject) for effect in measurement.effects]


def blind_spots(measurement):
    return [(spot.kind.value, spot.subject) for spot in measurement.blind_spots]
