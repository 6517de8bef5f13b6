"""The client's peak memory while Spark measures one change on ever larger tables.

JIT=4 .ci/spark start && python benchmarks/spark_memory.py; .ci/spark stop
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LOCAL_CLUSTER = Path(__file__).parents[1] / ".court/services/spark/url"
PAYMENTS = """
SELECT range AS id, range % 1000 AS account, 100 + range * 7919 % 90000 AS amount_cents
FROM range({rows})
"""
REPORT = "select account, sum(amount_cents) / 100 as paid from raw.payments group by account"
MIGRATION = """
alter table raw.payments rename column amount_cents to amount;
alter table raw.payments alter column amount type decimal(12, 2) using amount / 100.0;
"""


def write_project(root: Path, rows: int) -> None:
    (root / "source/raw").mkdir(parents=True)
    copy = f"COPY ({PAYMENTS.format(rows=rows)}) TO 'source/raw/payments.parquet'"
    # In a process of its own, because a child's peak memory starts at its parent's.
    subprocess.run([sys.executable, "-c", f"import duckdb; duckdb.sql({copy!r})"], cwd=root, check=True)
    report = {
        "unique_id": "model.shop.by_account",
        "resource_type": "model",
        "package_name": "shop",
        "name": "by_account",
        "schema": "analytics",
        "config": {"materialized": "table"},
        "compiled_code": REPORT,
        "depends_on": {"nodes": ["source.shop.raw.payments"]},
    }
    manifest = {
        "metadata": {"project_name": "shop", "adapter_type": "spark"},
        "nodes": {report["unique_id"]: report},
        "sources": {"source.shop.raw.payments": {"name": "payments", "source_name": "raw", "schema": "raw"}},
    }
    (root / "manifest.json").write_text(json.dumps(manifest))
    (root / "migration.sql").write_text(MIGRATION)


def simulate(root: Path, remote: str) -> tuple[dict, float, float]:
    """The result, the peak resident memory in MiB, and the seconds."""
    arguments = (
        "simulate migration.sql --manifest manifest.json --source source --dialect duckdb --format json"
    )
    command = [sys.executable, "-m", "contract_court", *arguments.split(), "--engine", "spark"]
    started = time.perf_counter()
    with subprocess.Popen([*command, "--spark-remote", remote], cwd=root, stdout=subprocess.PIPE) as client:
        result = json.load(client.stdout)
        _, _, usage = os.wait4(client.pid, 0)
    return result, usage.ru_maxrss / 1024, time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--remote", help="a cluster that shares this machine's files; by default .ci/spark's")
    arguments = parser.parse_args()
    remote = arguments.remote or LOCAL_CLUSTER.read_text().strip()
    print("| rows | client's peak memory | time |\n|---|---|---|")
    for rows in arguments.rows:
        with tempfile.TemporaryDirectory() as folder:
            write_project(Path(folder), rows)
            result, mebibytes, seconds = simulate(Path(folder), remote)
        if result["models"]["by_account"]["columns"]["paid"]["ratio"] != 0.01:
            sys.exit(f"The result is wrong: {result}")
        print(f"| {rows:,} | {mebibytes:.0f} MiB | {seconds:.0f} s |", flush=True)


if __name__ == "__main__":
    main()
