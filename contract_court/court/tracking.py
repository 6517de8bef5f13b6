"""Times a use case, and has it logged as a run in MLflow.

The logging is done by `contract_court.tracking`, in a process of its own. So MLflow's client, with its
retries and its global state, can't delay or alter a result, and a program's own MLflow runs are left alone.
"""

import logging
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import TypeVar

from contract_court.contracts.results import Case, Survey
from contract_court.court.no_values import values_allowed
from contract_court.negotiation.model_calls import ModelCall, on_model_call
from contract_court.negotiation.transcript import Talks
from contract_court.settings.schema import MLflowSettings, Settings
from contract_court.simulation.pipeline import on_stage_end
from contract_court.simulation.results import Measurement

Logged = Measurement | Case | Talks | Survey
Result = TypeVar("Result", bound=Logged)

# The program limits its own wait for the server. This is for one that never gets that far.
_PROGRAM_SECONDS = 120
_PROGRAM_VARIABLES = {"MLFLOW_HTTP_REQUEST_TIMEOUT": "5", "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}

logger = logging.getLogger("contract_court.mlflow")


@dataclass(frozen=True)
class FinishedRun:
    """What the logging program is given. `started` is in seconds since 1970, and `seconds` are by stage."""

    result: Logged
    settings: MLflowSettings
    project: str = ""
    started: float = 0
    seconds: dict[str, float] = field(default_factory=dict)
    calls: tuple[ModelCall, ...] = ()


class TrackedRun:
    """Its clock starts when it is made."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._started = time.time()
        self._begun = self._last_end = time.monotonic()
        self._seconds: dict[str, float] = {}
        self._calls: list[ModelCall] = []

    def of(self, work: Callable[[], Result]) -> Result:
        """Do the work, and log it. Work that raises is not logged."""
        with ExitStack() as listening:
            listening.callback(on_stage_end.reset, on_stage_end.set(self.end_stage))
            listening.callback(on_model_call.reset, on_model_call.set(self._calls.append))
            result = work()
        if isinstance(result, Case | Talks):
            self.end_stage("talks")
        elif isinstance(result, Survey):
            self._seconds.clear()  # Only its previews go through the stages.
        self.log(result)
        return result

    def end_stage(self, name: str) -> None:
        """Add the time since the last stage ended to this one."""
        previous, self._last_end = self._last_end, time.monotonic()
        self._seconds[name] = self._seconds.get(name, 0) + self._last_end - previous

    def log(self, result: Logged) -> None:
        """Never raises: what goes wrong is a warning."""
        settings = self._settings.mlflow
        run = FinishedRun(
            result,
            replace(settings, values=settings.values and values_allowed()),
            self._settings.project_dir.name,
            self._started,
            {**self._seconds, "total": time.monotonic() - self._begun},
            tuple(self._calls),
        )
        if problem := _send(run):
            logger.warning("warning: This run was not logged to MLflow in full. %s", problem)


def _send(run: FinishedRun) -> str:
    """What went wrong, if anything. MLflow's own output may quote the address, so it is not shown."""
    variables = {
        **_PROGRAM_VARIABLES,
        **os.environ,
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_TRACKING_URI": run.settings.url or "",
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
    }
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", "contract_court.tracking"],
            input=pickle.dumps(run),
            env=variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            timeout=_PROGRAM_SECONDS,
            check=False,
        )
    except (OSError, ValueError, TypeError, subprocess.TimeoutExpired, pickle.PicklingError) as error:
        return f"The program that logs it failed ({type(error).__name__})."
    if not done.returncode:
        return ""
    return done.stdout.decode(errors="replace").strip() or "The program that logs it failed."
