"""`sweep` beside rebuilding and comparing every report for every trial in DuckDB. The answers must agree."""

import json
import shutil
import sys
from collections import Counter
from decimal import Decimal
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

import duckdb
from timing import BIN, parser, run, side_by_side


def _plain(value: object) -> object:
    return round(float(value), 6) if isinstance(value, Decimal | float) else value


def rebuild_everything(trials: list[dict[str, Any]]) -> list[list[list[str]]]:
    """For each trial, the broken and the changed reports. It uses none of Contract Court."""
    nodes = json.loads(Path("target/manifest.json").read_text())["nodes"]
    order = TopologicalSorter(
        {key: node["depends_on"]["nodes"] for key, node in nodes.items()}
    ).static_order()
    reports = {nodes[key]["name"]: nodes[key]["compiled_code"] for key in order if key in nodes}
    connection = duckdb.connect()
    connection.execute("ATTACH 'rentals.duckdb' AS s (READ_ONLY); ATTACH ':memory:' AS rentals; USE rentals")
    connection.execute("COPY FROM DATABASE s TO rentals; SET threads = 1")

    def build(name: str) -> Counter[tuple[object, ...]]:
        """The reports are small, so their rows compare faster here than by EXCEPT ALL."""
        connection.execute(f"DROP TABLE IF EXISTS {name}")
        connection.execute(f"CREATE TABLE {name} AS {reports[name]}")
        return Counter(tuple(map(_plain, row)) for row in connection.execute(f"FROM {name}").fetchall())

    baseline = {name: build(name) for name in reports}

    def one_pass() -> tuple[set[str], set[str]]:
        broken, changed = set(), set()
        for name in reports:
            try:
                changed |= {name} if build(name) != baseline[name] else set()
            except duckdb.Error:
                broken.add(name)
        return broken, changed

    answers = []
    for trial in trials:
        connection.execute(trial["sql"])
        broken, changed = one_pass()
        connection.execute(f"CREATE OR REPLACE TABLE {trial['table']} AS FROM s.{trial['table']}")
        if trial["kind"] == "rename":
            # The patched pass: the same values under the old name.
            changed |= one_pass()[1]
        answers.append([sorted(broken), sorted(changed)])
    return answers


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--rebuild", type=Path, help="the timed rival: a sweep's JSON, for its trials")
    arguments = options.parse_args()
    if arguments.rebuild:
        print(json.dumps(rebuild_everything(json.loads(arguments.rebuild.read_text())["trials"])))
        return
    import rentals

    root = rentals.project(arguments.work)

    def ours() -> None:
        shutil.rmtree(root / ".court", ignore_errors=True)
        command = ("sweep", "--negotiate-top", "6", "--format", "json")
        (root / "sweep.json").write_text(run(BIN / "contract-court", *command, cwd=root, expect=[0, 1]))

    def theirs() -> None:
        answers = json.loads(
            run(sys.executable, Path(__file__).resolve(), "--rebuild", "sweep.json", cwd=root)
        )
        trials = json.loads((root / "sweep.json").read_text())["trials"]
        wrong = [
            t["sql"]
            for t, answer in zip(trials, answers, strict=True)
            if [t["broken"], t["changed"]] != answer
        ]
        if wrong:
            raise SystemExit(f"The answers differ for {len(wrong)} trials: {wrong[:5]}")
        print(f"The same answers for all {len(trials)} trials")

    mine, other = side_by_side(
        {"sweep, and talks for six": ours, "rebuild everything": theirs}, arguments.runs
    ).values()
    print(f"{other / mine:.1f} times faster than rebuilding everything")


if __name__ == "__main__":
    main()
