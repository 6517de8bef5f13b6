"""The dbt process as the simulation sees it. This side never imports dbt."""

import json
import multiprocessing.connection
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

import duckdb

from contract_court.engines.dbt.interpreter import dbt_python
from contract_court.engines.dbt.messages import Order, Setup, failure_of
from contract_court.engines.dbt.warehouse import database_sql, make_readable, order_sql, profile_output
from contract_court.engines.protocol import Failure
from contract_court.errors import CourtError

WORKER = Path(__file__).with_name("worker.py")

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
_SWITCHES = (
    *("--no-defer", "--no-empty"),
    *("--no-send-anonymous-usage-stats", "--no-write-json", "--no-partial-parse"),
)
_PROFILE = "contract_court"
_PARSE_SECONDS = 900.0


class DbtProcess:
    """It starts with the first order, and serves them all in one dbt command. It ends when this one does."""

    def __init__(self, setup: Setup, folder: Path, seconds: float) -> None:
        self._setup = setup
        self._folder = folder
        self._seconds = seconds
        self._running: tuple[subprocess.Popen[bytes], multiprocessing.connection.Connection] | None = None
        self._versions: dict[str, str] = {}
        self._readable: set[Path] = set()

    def versions(self) -> Mapping[str, str]:
        """Those of its `dbt` and its `duckdb`. Asking starts it."""
        if self._running is None:
            self._start()
        return self._versions

    def build(self, order: Order) -> Failure | None:
        their_duckdb = self.versions()["duckdb"]
        try:
            for file in set(order.inputs.values()) - self._readable:
                make_readable(file, their_duckdb)
                self._readable.add(file)
        except (duckdb.Error, OSError) as error:
            return Failure("unsupported", f"Its inputs can't be written for DuckDB {their_duckdb}: {error}")
        self._readable.add(order.file)
        message = {
            "model_id": order.model_id,
            "with_hooks": order.with_hooks,
            **order_sql(self._setup, order),
        }
        answer = self._ask(message, self._seconds)
        return answer if isinstance(answer, Failure) else None

    def close(self) -> None:
        running, self._running = self._running, None
        if running:
            running[0].kill()
            running[0].wait()
            running[1].close()

    def _start(self) -> None:
        setup = self._setup
        python = dbt_python(setup.dbt, setup.root)
        try:
            self._launch(python)
            answer = self._ask(self._greeting(), _PARSE_SECONDS)
        except OSError as error:
            answer = Failure("limit", str(error))
        if isinstance(answer, Failure):
            self.close()
            what = f"did not start on {python}" if answer.kind == "limit" else "cannot parse the project"
            raise CourtError(
                f"dbt {what}: {answer.message}",
                file=setup.root,
                remedy="Make `dbt compile` work there, name another dbt with the dbt setting, "
                "or run without --with-dbt.",
            )
        self._versions = answer

    def _launch(self, python: str) -> None:
        outputs = {self._setup.target: profile_output(self._setup, self._folder)}
        (self._folder / "profiles.yml").write_text(json.dumps({_PROFILE: {"outputs": outputs}}))
        dropped = {f"{prefix}{name}" for name in _STEERING for prefix in ("DBT_", "DBT_ENGINE_")}
        environment = {name: value for name, value in os.environ.items() if name not in dropped}
        ours, theirs = multiprocessing.Pipe()
        with theirs, (self._folder / "output.log").open("wb") as log:
            process = subprocess.Popen(
                [python, WORKER, str(theirs.fileno())],
                cwd=self._setup.root,
                env={**environment, "DO_NOT_TRACK": "1", "PYTHONHASHSEED": "0"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
            )
        self._running = process, ours

    def _greeting(self) -> dict[str, object]:
        setup = self._setup
        options = {
            "project-dir": setup.root,
            "profiles-dir": self._folder,
            "profile": _PROFILE,
            "target": setup.target,
            "target-path": self._folder / "target",
            "log-path": self._folder / "logs",
            "log-level": "none",
            "log-level-file": "none",
            "vars": setup.variables,
        }
        return {
            "arguments": ["run", *_SWITCHES, *(f"--{name}={value}" for name, value in options.items())],
            "parse_record": setup.parse_record and str(setup.parse_record.absolute()),
            "instant": setup.instant.isoformat(),
            "relations": {key: (r.database, r.schema, r.name) for key, r in setup.relations.items()},
            **database_sql(setup, self._folder),
        }

    def _ask(self, message: Mapping[str, object], seconds: float) -> dict[str, str] | Failure:
        assert self._running is not None
        _, channel = self._running
        try:
            channel.send_bytes(json.dumps(message).encode())
            if channel.poll(seconds):
                answer: dict[str, str] = json.loads(channel.recv_bytes())
                if "unsupported" in answer:
                    return Failure("unsupported", answer["unsupported"])
                return failure_of(answer["error"]) if "error" in answer else answer
            failure = Failure("limit", f"dbt ran longer than {seconds:g} s (query_seconds)")
        except (EOFError, OSError):
            last_words = (self._folder / "output.log").read_text(errors="replace").strip().rpartition("\n")[2]
            failure = Failure("limit", f"dbt's process ended unexpectedly. {last_words}".strip())
        self.close()
        return failure
