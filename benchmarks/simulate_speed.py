"""A cold `simulate` beside the two dbt runs that make the same passes, and on ten times the models."""

import shutil
import statistics
import sys
from collections import defaultdict
from functools import partial
from pathlib import Path

import ledgers
from timing import parser, run, side_by_side

# The command as it is, with the clock noted at each step that it would show on a terminal.
TIMED = """
import atexit, contextlib, os, sys, time
marks = [("Starting: imports, settings and the manifest", time.perf_counter())]
def report():
    ends = [at for _, at in marks[1:]] + [time.perf_counter()]
    with open(os.environ["STEPS"], "w") as file:
        file.writelines(f"{end - at}\\t{step}\\n" for (step, at), end in zip(marks, ends))
import gc; gc.disable()
from contract_court.cli import console, main
@contextlib.contextmanager
def progress():
    yield lambda step: marks.append((step.partition(":")[0], time.perf_counter()))
    marks.append(("Writing the result", time.perf_counter()))
console.progress = progress
atexit.register(report)
main()
"""


def print_profile(root: Path, runs: int) -> None:
    """Median seconds by step. Python's own start and exit are not in them."""
    seconds, file = defaultdict(list), root / "steps.tsv"
    for _ in range(runs):
        shutil.rmtree(root / ".court", ignore_errors=True)
        run(sys.executable, "-c", TIMED, *ledgers.SIMULATE, cwd=root, expect=[1], env={"STEPS": str(file)})
        for taken, step in (line.split("\t") for line in file.read_text().splitlines()):
            seconds[step].append(float(taken))
    print(root.name)
    for step, each in seconds.items():
        print(f"  {step:56} {statistics.median(each):7.2f} s")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--profile", action="store_true", help="print only the time of each step")
    options = arguments.parse_args()
    small, large = (ledgers.project(options.work, 300, rows) for rows in (100_000, 1_000_000))
    if options.profile:
        for root in (small, large):
            print_profile(root, options.runs)
        return
    wide = ledgers.project(options.work, 3000, 100_000, "compile")
    ours_small, dbt_small, ours_large, dbt_large, ours_wide = side_by_side(
        {
            "simulate, 300 models, 100,000 rows": partial(ledgers.simulate_cold, small),
            "two dbt runs, 300 models, 100,000 rows": ledgers.two_dbt_runs(small),
            "simulate, 300 models, 1,000,000 rows": partial(ledgers.simulate_cold, large),
            "two dbt runs, 300 models, 1,000,000 rows": ledgers.two_dbt_runs(large),
            "simulate, 3,000 models, 100,000 rows": partial(ledgers.simulate_cold, wide),
        },
        options.runs,
    ).values()
    print(f"At 100,000 rows: {dbt_small / ours_small:.1f} times faster than dbt")
    print(f"At 1,000,000 rows: {dbt_large / ours_large:.1f} times faster than dbt")
    print(f"Ten times the rows take {ours_large / ours_small:.1f} times as long")
    print(f"Ten times the models take {ours_wide / ours_small:.1f} times as long")


if __name__ == "__main__":
    main()
