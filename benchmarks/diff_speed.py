"""The diff of two Parquet files of 10 million rows and 10 columns, beside datacompy's back ends."""

import re
import sys
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import duckdb
from timing import parser, rival, run, side_by_side

from contract_court.engines.differences import TableDiff
from contract_court.engines.duck.sandbox import DuckSandbox
from contract_court.engines.protocol import ExternalTable, SandboxConfig
from contract_court.sql.relations import Relation, literal

ROWS = f"""
    SELECT i AS id, (hash(i, 1) % 500000)::INT AS account_id, 'region ' || hash(i, 2) % 12 AS region,
           'SKU-' || hash(i, 3) % 90000 AS sku, (1 + hash(i, 4) % 9)::INT AS quantity,
           DATE '2025-01-01' + (hash(i, 5) % 730)::INT AS booked_on, hash(i, 6) % 7 = 0 AS gift,
           TIMESTAMP '2025-01-01' + to_seconds(hash(i, 7) % 60000000) AS seen_at,
           (hash(i, 8) % 10000) / 10000 AS score, (100 + hash(i, 9) % 99900) / 100 AS amount
    FROM range({10_000_000}) numbers(i)"""
EDITED = f"SELECT * REPLACE (if(id % 100 = 0, amount + 1, amount) AS amount) FROM ({ROWS})"
FILES = {"before": ROWS, "in order": EDITED, "shuffled": f"{EDITED} ORDER BY hash(id)"}
DATACOMPY = """
import importlib, sys, datacompy
frames = importlib.import_module(sys.argv[1].lower())
tables = map(frames.read_parquet, sys.argv[2:])
found = getattr(datacompy, sys.argv[1] + "Compare")(*tables, join_columns="id")
assert [stats["column"] for stats in found.column_stats if stats["unequal_cnt"]] == ["amount"]
"""


def diff(before: str, after: str, memory_limit: str | None = None) -> None:
    files = {Relation("", "main", name): ExternalTable(literal(name), Path()) for name in (before, after)}
    sandbox = DuckSandbox(SandboxConfig(datetime.now(UTC), external=files, memory_limit=memory_limit))
    try:
        tables = sandbox.load(files)
        sandbox.seal()
        found = sandbox.compare(*tables.values())
    finally:
        sandbox.close()
    if not (
        isinstance(found, TableDiff) and [c.name for c in found.columns] == ["amount"] and found.samples.after
    ):
        raise SystemExit(f"Wrong result: {found}")
    # Unlike getrusage, this peak is not inherited from the parent process.
    print(int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]) // 1024)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--diff", nargs="+", help="the timed process: two files, and a memory limit")
    options.add_argument("--backends", nargs="+", default=["Polars", "Pandas"])
    arguments = options.parse_args()
    if arguments.diff:
        return diff(*arguments.diff)
    work = arguments.work.resolve()
    python = rival(work, "datacompy", "datacompy==1.1.0", "pyarrow") / "python"
    for name, query in FILES.items():
        if not (work / f"{name}.parquet").exists():
            duckdb.execute(f"COPY ({query}) TO {literal(work / f'{name}.parquet')}")
    for order in ("in order", "shuffled"):
        files = ("before.parquet", f"{order}.parquet")
        ours = partial(run, sys.executable, Path(__file__).resolve(), "--diff", *files, cwd=work)
        theirs = {
            f"{order}: datacompy on {name}": partial(run, python, "-c", DATACOMPY, name, *files, cwd=work)
            for name in arguments.backends
        }
        mine, *others = side_by_side({f"{order}: Contract Court": ours, **theirs}, arguments.runs).values()
        print(f"{order}: {min(others) / mine:.1f} times faster than datacompy's fastest")
        print(f"{order}: with memory_limit 700MB it finishes, at a peak of {ours('700MB').strip()} MiB")
    return None


if __name__ == "__main__":
    main()
