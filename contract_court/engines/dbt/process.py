"""The dbt process as the simulation sees it. This side never imports dbt."""

import multiprocessing.connection
import os
import subprocess
import sys
from pathlib import Path

from contract_court.engines.dbt.messages import Order, Setup
from contract_court.engines.protocol import Failure
from contract_court.errors import CourtError

# dbt's variables that would make a run read other relations or fewer rows, or stop at a warning.
_STEERING = (
    *(
        "DEFER",
        "FAVOR_STATE",
        "STATE",
        "DEFER_STATE",
        "EMPTY",
        "SAMPLE",
        "EVENT_TIME_START",
        "EVENT_TIME_END",
    ),
    *("WARN_ERROR", "WARN_ERROR_OPTIONS", "INTROSPECT", "UPLOAD_TO_ARTIFACTS_INGEST_API"),
)
_PARSE_SECONDS = 900.0


class DbtProcess:
    """It starts with the first order, and parses the project once. It ends when this process does."""

    def __init__(self, setup: Setup, folder: Path, seconds: float) -> None:
        self._setup = setup
        self._folder = folder
        self._seconds = seconds
        self._running: tuple[subprocess.Popen[bytes], multiprocessing.connection.Connection] | None = None

    def build(self, order: Order) -> Failure | None:
        if self._running is None and (failure := self._ask(self._setup, _PARSE_SECONDS)):
            self.close()
            raise CourtError(
                f"dbt {'did not start' if failure.kind == 'limit' else 'cannot parse the project'}: "
                f"{failure.message}",
                file=self._setup.root,
                remedy="Make `dbt parse` work there, or run without --with-dbt.",
            )
        return self._ask(order, self._seconds)

    def close(self) -> None:
        running, self._running = self._running, None
        if running:
            running[0].kill()
            running[0].wait()

    def _ask(self, message: Setup | Order, seconds: float) -> Failure | None:
        try:
            _, channel = self._running = self._running or self._start()
        except OSError as error:
            return Failure("limit", str(error))
        try:
            channel.send(message)
            if channel.poll(seconds):
                answer: Failure | None = channel.recv()
                return answer
            failure = Failure("limit", f"dbt ran longer than {seconds:g} s (query_seconds)")
        except (EOFError, OSError):
            last_words = (self._folder / "output.log").read_text(errors="replace").strip().rpartition("\n")[2]
            failure = Failure("limit", f"dbt's process ended unexpectedly. {last_words}".strip())
        self.close()
        return failure

    def _start(self) -> tuple["subprocess.Popen[bytes]", multiprocessing.connection.Connection]:
        dropped = {f"{prefix}{name}" for name in _STEERING for prefix in ("DBT_", "DBT_ENGINE_")}
        environment = {name: value for name, value in os.environ.items() if name not in dropped}
        ours, theirs = multiprocessing.Pipe()
        with theirs, (self._folder / "output.log").open("wb") as log:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.worker", str(theirs.fileno()), self._folder],
                cwd=self._setup.root,
                env={**environment, "DO_NOT_TRACK": "1"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
            )
        return process, ours
