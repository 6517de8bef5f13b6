"""A generated dbt project of 20 ledger tables, with 16 models downstream of the first."""

import json
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import duckdb
from timing import BIN, run

TABLES = 20
MIGRATION = """\
ALTER TABLE raw.t0 RENAME COLUMN amount_cents TO amount;
ALTER TABLE raw.t0 ALTER COLUMN amount TYPE DOUBLE USING amount / 100;
"""
SIMULATE = ("simulate", "migrations/001_dollars.sql", "--format", "json")
PROFILE = """\
ledgers:
  target: dev
  outputs:
    dev: {type: duckdb, path: ledgers.duckdb, schema: main, threads: 2}
"""


def _family(name: str, table: int, neighbour: str) -> Iterator[tuple[str, str]]:
    """15 models: a staging view, three tables at the source's grain, and eleven reports."""

    def ref(model: str) -> str:
        return f"{{{{ ref('{model}_{name}') }}}}"

    yield (
        "staging/stg",
        "select id, account_id, region, status, quantity, booked_on, amount_cents / 100.0 as revenue "
        f"from {{{{ source('raw', 't{table}') }}}}",
    )
    yield "core/paid", f"select * from {ref('stg')} where status <> 'void'"
    yield "core/dated", f"select *, date_trunc('month', booked_on) as month from {ref('paid')}"
    yield "core/priced", f"select id, region, quantity, revenue / quantity as unit_price from {ref('paid')}"
    reports = {
        "monthly": f"select month, sum(revenue) as revenue from {ref('dated')} group by 1",
        "daily": f"select booked_on, sum(revenue) as revenue, count(*) as n from {ref('dated')} group by 1",
        "regions": f"select region, sum(revenue) as revenue from {ref('paid')} group by 1",
        "accounts": f"select account_id, sum(revenue) revenue, count(*) n from {ref('paid')} group by 1",
        "prices": f"select region, avg(unit_price) as price from {ref('priced')} group by 1",
        "statuses": f"select status, count(*) as n from {ref('stg')} group by 1",
        "volumes": f"select month, sum(quantity) as units from {ref('dated')} group by 1",
        "growth": f"select month, revenue - lag(revenue) over (order by month) gain from {ref('monthly')}",
        "top": f"select * from {ref('accounts')} order by revenue desc, account_id limit 100",
        "summary": f"select sum(revenue) as revenue, max(revenue) as best from {ref('regions')}",
        "versus": f"select a.region, a.revenue - b.revenue as lead from {ref('regions')} a "
        f"join {{{{ ref('regions_{neighbour}') }}}} b using (region)",
    }
    yield from ((f"marts/{report}", sql) for report, sql in reports.items())


def _write_models(root: Path, models: int) -> None:
    for family in range(models // 15):
        # Families past the first 20 read the other tables, so that the first table's reach stays at 16.
        table = family if family < TABLES else 1 + family % (TABLES - 1)
        neighbour = (family + 1) % TABLES if family < TABLES else table
        for path, sql in _family(f"f{family}", table, f"f{neighbour}"):
            file = root / "models" / f"{path}_f{family}.sql"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"{sql}\n")
    tables = [{"name": f"t{table}"} for table in range(TABLES)]
    (root / "models" / "sources.yml").write_text(json.dumps({"sources": [{"name": "raw", "tables": tables}]}))


def _write_source(file: Path, rows: int) -> None:
    with duckdb.connect(file) as connection:
        connection.execute("CREATE SCHEMA raw")
        for table in range(TABLES):
            connection.execute(f"""
                CREATE TABLE raw.t{table} AS
                SELECT i AS id, (hash(i, {table}, 1) % {rows // 20})::INT AS account_id,
                       'region ' || hash(i, {table}, 2) % 12 AS region,
                       ['paid', 'paid', 'paid', 'open', 'void'][(1 + hash(i, {table}, 3) % 5)::INT] AS status,
                       (1 + hash(i, {table}, 4) % 9)::INT AS quantity,
                       DATE '2025-01-01' + (hash(i, {table}, 5) % 730)::INT AS booked_on,
                       (100 + hash(i, {table}, 6) % 99900)::INT AS amount_cents
                FROM range({rows}) numbers(i)""")


def project(work: Path, models: int, rows: int, command: str = "run") -> Path:
    """The project, built (or only compiled) by dbt on today's data. It is made once."""
    root = work.resolve() / f"ledgers-{models}-{rows}"
    if not (root / "ready").exists():
        shutil.rmtree(root, ignore_errors=True)
        _write_models(root, models)
        _write_source(root / "ledgers.duckdb", rows)
        (root / "profiles.yml").write_text(PROFILE)
        (root / "dbt_project.yml").write_text(
            "name: ledgers\nprofile: ledgers\n"
            "models:\n  ledgers:\n    +materialized: table\n    staging: {+materialized: view}\n"
        )
        (root / "migrations").mkdir()
        (root / "migrations" / "001_dollars.sql").write_text(MIGRATION)
        run(BIN / "dbt", command, "--full-refresh", cwd=root)
        (root / "ready").touch()
    return root


def migrated(root: Path, name: str, patched: bool) -> Path:
    """A copy with the migration applied and, if `patched`, the reviewer's rename."""
    copy = root.with_name(f"{root.name}-{name}")
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(root, copy)
    with duckdb.connect(copy / "ledgers.duckdb") as connection:
        connection.execute(MIGRATION)
    if patched:
        staging = copy / "models" / "staging" / "stg_f0.sql"
        staging.write_text(staging.read_text().replace("amount_cents", "amount"))
    return copy


def two_dbt_runs(root: Path) -> Callable[[], None]:
    """Before the clock starts, the migration is applied and dbt's parse cache is warm."""
    broken, patched = migrated(root, "broken", False), migrated(root, "patched", True)

    def work() -> None:
        run(BIN / "dbt", "run", "-s", "source:raw.t0+", cwd=broken, expect=[1])
        run(BIN / "dbt", "run", "-s", "source:raw.t0+", cwd=patched)

    work()
    return work


def simulate_cold(root: Path) -> None:
    """With an empty cache, which the run then fills."""
    shutil.rmtree(root / ".court", ignore_errors=True)
    result = json.loads(run(BIN / "contract-court", *SIMULATE, cwd=root, expect=[1]))
    broken = [name for name, model in result["models"].items() if model["broken_pass"] == "broken"]
    ratio = result["models"]["monthly_f0"]["columns"]["revenue"]["ratio"]
    if (result["verdict"], len(broken), ratio) != ("silent", 16, 0.01):
        raise SystemExit(f"Wrong result: {result['verdict']}, {len(broken)} broken, ratio {ratio}")
