"""Logs the run on standard input. If that fails, it says why on standard output, and exits with 1."""

import os
import pickle
import sys
import threading
from contextlib import suppress
from typing import Any, NoReturn

from contract_court.court.tracking import FinishedRun
from contract_court.tracking.contents import Contents, contents_of

# For the whole exchange: a request's own timeout starts anew with each byte.
_SERVER_SECONDS = 20
_LONGEST_PARAMETER = 500
_REMEDIES = {
    401: "Check MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD.",
    403: "Check that you may write to mlflow.experiment.",
}


def main() -> NoReturn:
    run: FinishedRun = pickle.load(sys.stdin.buffer)
    # MLflow prints links, which may hold the address's password.
    sys.stdout = sys.stderr
    try:
        from mlflow import MlflowClient
    except ImportError:
        _end(
            'The `mlflow` extra is not installed. In a clone of Contract Court, run: pip install ".[mlflow]"'
        )
    contents = contents_of(run)
    threading.Timer(_SERVER_SECONDS, _end, [f"The server took more than {_SERVER_SECONDS} s."]).start()
    try:
        _log(MlflowClient(), run, contents)
    except Exception as error:  # noqa: BLE001 - each kind of store raises its own library's errors
        _end(_explained(error))
    _end("")


def _log(client: Any, run: FinishedRun, contents: Contents) -> None:
    from mlflow.entities import Metric, Param

    started = round(run.started * 1000)
    ended = started + round(run.seconds["total"] * 1000)
    tags = {key: str(value) for key, value in contents.tags.items()}
    tags["mlflow.source.name"] = "contract-court"
    experiment = _experiment(client, run.settings.experiment)
    run_id = client.create_run(experiment, started, tags, contents.name).info.run_id
    client.log_batch(
        run_id,
        [Metric(key, value, ended, 0) for key, value in contents.metrics.items()],
        [Param(key, str(value)[:_LONGEST_PARAMETER]) for key, value in contents.parameters.items()],
        synchronous=True,
    )
    # The files may go to another store. If that fails, the numbers still stand in a finished run.
    client.set_terminated(run_id, end_time=ended)
    for name, text in contents.files.items():
        client.log_text(run_id, text, name)


def _experiment(client: Any, name: str) -> str:
    from mlflow.exceptions import MlflowException

    found = client.get_experiment_by_name(name)
    if found is None:
        try:
            return str(client.create_experiment(name))
        except MlflowException:
            # Another run may have just made it.
            if (found := client.get_experiment_by_name(name)) is None:
                raise
    if found.lifecycle_stage == "deleted":
        _end(f"The experiment {name} is deleted. Restore it, or change mlflow.experiment.")
    return str(found.experiment_id)


def _explained(error: Exception) -> str:
    """Only the error's kind is told, since its text may quote the address or what a proxy answered."""
    from mlflow.exceptions import MlflowException, RestException
    from mlflow.tracking.registry import UnsupportedModelRegistryStoreURIException
    from requests import ConnectionError, Timeout

    if isinstance(error, Timeout | ConnectionError) or isinstance(
        error.__context__, Timeout | ConnectionError
    ):
        return "The server could not be reached, or did not answer in time. Check mlflow.url."
    if isinstance(error, UnsupportedModelRegistryStoreURIException):
        return "mlflow.url is no address of a tracking server. Write it like https://mlflow.example.com."
    kind, status = type(error).__name__, 0
    if isinstance(error, MlflowException):
        status = error.get_http_status_code()
        kind = error.error_code if isinstance(error, RestException) or status in _REMEDIES else kind
    return f"It failed with {kind}. {_REMEDIES.get(status, 'Check mlflow.url and mlflow.experiment.')}"


def _end(problem: str) -> NoReturn:
    """At once, from any thread, and whatever MLflow's threads still wait for."""
    with suppress(OSError):
        os.write(1, problem.encode())
    os._exit(bool(problem))


if __name__ == "__main__":
    main()
