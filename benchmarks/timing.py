"""Timing whole processes, side by side."""

import argparse
import compileall
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import contract_court

BIN = Path(sys.executable).parent
QUIET = {"DBT_SEND_ANONYMOUS_USAGE_STATS": "false", "DO_NOT_TRACK": "1"}


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--work", type=Path, default=Path(".court/benchmarks"), help="kept between runs")
    options.add_argument("--runs", type=int, default=5)
    return options


def run(
    *command: str | Path, cwd: Path, expect: Sequence[int] = (0,), env: Mapping[str, str] | None = None
) -> str:
    done = subprocess.run(
        command,
        cwd=cwd,
        env={**os.environ, **QUIET, **(env or {})},
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode not in expect:
        sys.exit(
            f"{' '.join(map(str, command))} ended with {done.returncode}:\n{done.stdout[-2000:]}{done.stderr}"
        )
    return done.stdout


def rival(work: Path, name: str, *packages: str) -> Path:
    """The bin folder of an environment of its own. pip compiles its bytecode."""
    home = work.resolve() / name
    if not (home / "ready").exists():
        work.mkdir(parents=True, exist_ok=True)
        run(sys.executable, "-m", "venv", home, cwd=work)
        run(home / "bin" / "pip", "install", *packages, cwd=work)
        (home / "ready").touch()
    return home / "bin"


def side_by_side(contenders: Mapping[str, Callable[[], object]], runs: int) -> dict[str, float]:
    """Median seconds. The contenders take turns, so that a slow minute hits them all."""
    compileall.compile_dir(Path(contract_court.__file__).parent, quiet=1)
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(runs):
        for name, work in contenders.items():
            began = time.perf_counter()
            work()
            seconds[name].append(time.perf_counter() - began)
    for name, taken in seconds.items():
        print(
            f"{name:58} {statistics.median(taken):7.2f} s  ({min(taken):.2f} to {max(taken):.2f})", flush=True
        )
    return {name: statistics.median(taken) for name, taken in seconds.items()}
