"""What a migration really does: it is applied, dbt builds, and the reports are compared with a control's.

Nothing here, or in what this imports, uses Contract Court.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path

from dbt.adapters.duckdb.connections import DuckDBConnectionManager
from dbt.artifacts.schemas.run import RunExecutionResult
from dbt.cli.main import dbtRunner

from benchmarks.trial.projects import Models
from benchmarks.trial.tables import FIRST_DAY
from benchmarks.trial.warehouses import Warehouse

SCHEMA = "analytics"
# The values of a report, by column.
Columns = Mapping[str, Sequence[object]]


@dataclass(frozen=True)
class Build:
    """`failed` has dbt's message for each model or snapshot that failed or was skipped."""

    failed: Mapping[str, str]
    reports: Mapping[str, Columns]


def dbt(project: Path, *arguments: str, writes_manifest: bool = False) -> dict[str, str]:
    """Run dbt in this process. Gives the message of each model or snapshot that it didn't build."""
    flags = ["--project-dir", str(project), "--profiles-dir", str(project), "--no-send-anonymous-usage-stats"]
    flags += ["--log-level", "none", "--log-level-file", "none", *["--no-write-json"] * (not writes_manifest)]
    # dbt inspects every frame of its stack as it starts, which is quick only in a thread of its own.
    with ThreadPoolExecutor(1) as thread:
        done = thread.submit(dbtRunner().invoke, [*arguments, *flags]).result()
    DuckDBConnectionManager.close_all_connections()
    if not isinstance(done.result, RunExecutionResult):
        raise RuntimeError(f"dbt {arguments[0]} failed in {project}") from done.exception
    return {
        result.node.name: result.message or str(result.status)
        for result in done.result.results
        if result.node.resource_type in ("model", "snapshot") and result.status != "success"
        if not result.node.is_ephemeral_model
    }


def next_build(
    project: Path, warehouse: Warehouse, models: Sequence[Models], statements: Iterable[str]
) -> Build:
    """From the saved state: the statements, then an ordinary `dbt build`."""
    warehouse.restore()
    with warehouse.connect() as connection:
        for statement in statements:
            connection.execute(statement)
    return _read(warehouse, models, dbt(project, "build"))


def rebuild(project: Path, warehouse: Warehouse, applications: Mapping[str, Models]) -> Build:
    """After `next_build`: these applications' stored tables, and all below them, are built from nothing.

    Their materialized views are stored too, and are refreshed. `applications` go by their schemas.
    """
    models = list(applications.values())
    stored = [name for each in models for name in each.stored]
    views = [(schema, name) for schema, name in warehouse.materialized_views() if schema in applications]
    if not stored and not views:
        return Build({}, {})
    with warehouse.connect() as connection:
        for schema, name in views:
            connection.execute(f'REFRESH MATERIALIZED VIEW {schema}."{name}"')
        for name in stored:
            connection.execute(f"DROP TABLE {SCHEMA}.{name} CASCADE")
    selected = [*(f"{name}+" for name in stored), *(f"source:{schema}+" for schema, _ in views)]
    return _read(warehouse, models, dbt(project, "build", "--exclude-resource-type", "test", "-s", *selected))


def _read(warehouse: Warehouse, models: Sequence[Models], failed: dict[str, str]) -> Build:
    reports = {}
    with warehouse.connect() as connection:
        # A snapshot makes a version's id from its key and its time, which may be the clock's.
        clocked = f"SELECT dbt_scd_id FROM {SCHEMA}.{{}} WHERE dbt_updated_at >= '{FIRST_DAY.year + 1}-01-01'"
        snapshots = (name for each in models for name in each.snapshots if name not in failed)
        from_clock = {
            row[0] for name in snapshots for row in connection.execute(clocked.format(name)).fetchall()
        }
        for name in (name for each in models for name in each.reports if name not in failed):
            try:
                cursor = connection.execute(f"SELECT * FROM {SCHEMA}.{name}")
                rows = cursor.fetchall()
            except Exception as error:  # noqa: BLE001  dbt can make a view that fails once it is read.
                failed[name] = str(error)
            else:
                reports[name] = {
                    each[0]: [row[n] for row in rows] for n, each in enumerate(cursor.description)
                }
                if ids := reports[name].get("dbt_scd_id"):
                    reports[name]["dbt_scd_id"] = ["now" if each in from_clock else each for each in ids]
    return Build(failed, reports)


def harm(control: Build, migrated: Build, schema: str) -> dict[str, str]:
    """The models of one application that are `broken`, and its reports that are `changed`."""
    found = dict.fromkeys(migrated.failed, "broken")
    for name, columns in migrated.reports.items():
        if not same_rows(control.reports[name], columns):
            found[name] = "changed"
    return {name: status for name, status in sorted(found.items()) if f"_{schema}_" in name}


def same_rows(before: Columns, after: Columns) -> bool:
    """Whether the old columns are all there, with the same multiset of rows. New columns don't count."""
    if not before.keys() <= after.keys():
        return False
    inexact = {name for name in before if any(isinstance(v, float) for v in (*before[name], *after[name]))}

    def rows(columns: Columns) -> Counter[tuple[object, ...]]:
        return Counter(
            zip(*([_plain(v, name in inexact) for v in columns[name]] for name in before), strict=True)
        )

    return rows(before) == rows(after)


def _plain(value: object, is_inexact: bool) -> object:
    """Numbers go by value, floats by their first 12 digits, and times by the warehouse's wall clock.

    A date is its midnight. The generated times all lie in one year. A later one is from the clock, which
    moves between two builds.
    """
    if isinstance(value, bool):
        return ("flag", value)
    if isinstance(value, datetime):
        return "now" if value.year > FIRST_DAY.year else value.replace(tzinfo=None)
    if isinstance(value, date):
        return datetime.combine(value, time())
    if is_inexact and isinstance(value, int | float | Decimal):
        return ("number", f"{float(value) + 0.0:.11e}")
    return value
