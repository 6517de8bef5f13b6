"""The one place where an exception becomes a message and an exit status."""

import errno
import io
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from enum import IntEnum
from types import FrameType

import typer

from contract_court.errors import CourtError
from contract_court.reporting.printable import inert, printable_lines


class ExitStatus(IntEnum):
    CLEAR = 0
    IMPACT = 1
    UNDECIDED = 2
    INTERRUPTED = 128 + signal.SIGINT
    TERMINATED = 128 + signal.SIGTERM


class Terminated(KeyboardInterrupt):
    """SIGTERM, raised like Ctrl-C so that sandboxes, locks and drafts are cleaned up on the way out."""


_OS_REMEDIES = {
    errno.ENOSPC: "Free some disk space, or point TMPDIR and cache_dir at a disk that has some.",
    errno.EDQUOT: "Free some disk space, or point TMPDIR and cache_dir at a disk that has some.",
    errno.EACCES: "Check its permissions.",
    errno.EROFS: "Choose a place that can be written to.",
}


def prepare_process() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, _terminate)


def _terminate(_number: int, _frame: FrameType | None) -> None:
    raise Terminated


def guarded(command: Callable[[], int], *, debug: bool = False, values: bool = True) -> int:
    """Python's own status for a crash is 1, which here means a finding. So every failure becomes 2."""
    try:
        return command()
    except (typer.Exit, typer.BadParameter):
        raise
    except (Exception, KeyboardInterrupt) as error:  # noqa: BLE001 - this is the boundary
        if debug:
            traceback.print_exc()
        if stop := _interruption(error):
            _complain("Stopped.")
            return ExitStatus.TERMINATED if isinstance(stop, Terminated) else ExitStatus.INTERRUPTED
        _complain(f"error: {_explain(error, values)}")
        return ExitStatus.UNDECIDED


def _interruption(error: BaseException | None) -> KeyboardInterrupt | None:
    """DuckDB reports a signal that arrives during a query as an error of its own, caused by ours."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error


def _explain(error: BaseException, values: bool) -> str:
    match error:
        case CourtError() if values:
            return str(error)
        case CourtError():
            from contract_court.reporting.redaction import without_quoted_values

            cause = without_quoted_values(error.cause)
            return str(CourtError(cause, file=error.file, line=error.line, remedy=error.remedy))
        case OSError():
            remedy = _OS_REMEDIES.get(error.errno or 0, "")
            return str(CourtError(error.strerror or str(error), file=error.filename, remedy=remedy))
        case MemoryError():
            return "Out of memory. Set a lower memory_limit in court.yml, or use --sample."
    detail = f"{type(error).__name__}: {error}" if values else type(error).__name__
    return (
        f"Contract Court failed through a fault of its own, not of your input ({detail}). "
        "Nothing was decided. Please report it, with the traceback that --debug prints."
    )


def _complain(message: str) -> None:
    print("\n".join(map(inert, printable_lines(message))), file=sys.stderr)
