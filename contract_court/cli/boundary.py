"""The one place where an exception becomes a message and an exit status."""

import errno
import io
import signal
import sys
import traceback
from collections.abc import Callable
from enum import IntEnum
from types import FrameType

import typer

from contract_court.errors import CourtError
from contract_court.reporting.printable import inert, printable_lines
from contract_court.reporting.redaction import error_words


class ExitStatus(IntEnum):
    CLEAR = 0
    IMPACT = 1
    UNDECIDED = 2


# DuckDB turns an exception from a signal handler into an unrelated error, so the signal is noted here.
_signals_received: list[int] = []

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
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _stop)


def _stop(number: int, _frame: FrameType | None) -> None:
    """Unwinds the stack, so that sandboxes, locks and drafts are cleaned up on the way out."""
    _signals_received.append(number)
    raise KeyboardInterrupt


def guarded(command: Callable[[], int], *, debug: bool = False, values: bool = True) -> int:
    """Python's own status for a crash is 1, which here means a finding. So every failure becomes 2."""
    try:
        return command()
    except (typer.Exit, typer.BadParameter):
        raise
    except (Exception, KeyboardInterrupt) as error:  # noqa: BLE001 - this is the boundary
        if debug:
            traceback.print_exc()
        if _signals_received or isinstance(error, KeyboardInterrupt):
            _complain("Stopped.")
            return 128 + next(iter(_signals_received), signal.SIGINT)
        _complain(f"error: {_explain(error, values)}")
        return ExitStatus.UNDECIDED


def _explain(error: BaseException, values: bool) -> str:
    match error:
        case CourtError():
            return error_words(error, values)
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
