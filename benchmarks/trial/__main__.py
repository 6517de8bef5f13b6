"""Judge random migrations with Contract Court, and hold each verdict against a real migration and dbt build.

The exit status is 1 after a fault, as docs/accuracy.md defines them, or if 2% of the cases with rows are
refused or inconclusive. Postgres needs the `postgres` extra, dbt-postgres and PostgreSQL's programs.
"""

import argparse
import gc
import json
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import partial
from itertools import groupby
from multiprocessing import get_context
from pathlib import Path
from urllib.parse import quote

from benchmarks.trial.scoring import Result, passes, summary
from benchmarks.trial.servers import USER, postgres_server


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.trial", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=1)
    add("--count", type=int, default=1000, help="the number of migrations")
    add("--first", type=int, default=0, help="the number of the first case, to split a run or go on with one")
    add("--warehouse", choices=("duckdb", "postgres"), help="only this one; by default they take turns")
    add("--without", choices=("next-run", "rehearsal"), help="leave this stage out, to see the trial fail")
    add("--jobs", type=int, default=1, help="the number of batches that run at once")
    add("--case", type=int, nargs="+", help="run only these, print their results and keep their projects")
    add("--folder", type=Path, default=Path(".court/trial"), help="for the projects and the results")
    add("--summarize", type=Path, nargs="+", metavar="FILE", help="only count the results that runs wrote")
    return parser.parse_args()


def _run(arguments: argparse.Namespace) -> list[Result]:
    from benchmarks.trial.batch import BATCH, Trial, run_batch

    # dbt's and the product's modules stay, so the collector need not walk them again and again.
    gc.freeze()
    gc.set_threshold(50_000)
    parts = ("seed", arguments.seed, arguments.warehouse, arguments.without, arguments.case and "cases")
    folder = arguments.folder.resolve() / "-".join(str(part) for part in parts if part is not None)
    folder.mkdir(parents=True, exist_ok=True)
    engines = (arguments.warehouse,) if arguments.warehouse else ("duckdb", "postgres")
    trial = Trial(arguments.seed, engines, folder, arguments.without, keep=bool(arguments.case))
    numbers = sorted(set(arguments.case or range(arguments.first, arguments.first + arguments.count)))
    batches = {batch: list(cases) for batch, cases in groupby(numbers, lambda number: number // BATCH)}
    results: list[Result] = []
    with ExitStack() as stack:
        if any(trial.engine(batch) == "postgres" for batch in batches):
            server, scratch = (stack.enter_context(postgres_server()) for _ in range(2))
            scratch_url = f"postgresql://{USER}@{quote(scratch, safe='')}/postgres"
            trial = replace(trial, server=server, scratch_url=scratch_url)
        work = partial(run_batch, trial)
        if arguments.jobs > 1:
            pool = stack.enter_context(ProcessPoolExecutor(arguments.jobs, get_context("spawn")))
            stack.callback(pool.shutdown, cancel_futures=True)
        file = stack.enter_context((folder / f"results-{numbers[0]}.jsonl").open("w"))
        for done in (pool.map if arguments.jobs > 1 else map)(work, batches.values()):
            results += done
            print(*(json.dumps(asdict(result)) for result in done), sep="\n", file=file, flush=True)
            print(f"{len(results)} of {len(numbers)} in {file.name}", file=sys.stderr)
    return results


def main() -> int:
    arguments = _arguments()
    if arguments.summarize:
        lines = [line for file in arguments.summarize for line in file.read_text().splitlines()]
        results = [Result(**json.loads(line)) for line in lines]
    else:
        results = _run(arguments)
        print(f"{sum(os.times()[:4]):.0f} CPU seconds, with dbt and the servers", file=sys.stderr)
    for result in results:
        if result.case in (arguments.case or ()):
            print(*(f"{name}: {value}" for name, value in asdict(result).items() if value), "", sep="\n")
    print(summary(results))
    return 0 if passes(results) else 1


if __name__ == "__main__":
    sys.exit(main())
