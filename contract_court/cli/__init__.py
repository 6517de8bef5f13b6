"""The command line."""

import os
import signal
import sys

__all__ = ["main"]


def main() -> None:
    """Run the command in `sys.argv`, and exit with its status."""
    # Until a command runs there is nothing to clean up, and an exception raised inside an import can be
    # swallowed or become another. So a signal ends the process at once, and the imports come after this.
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _stop_at_once)

    from contract_court.cli.app import run

    sys.exit(run())


def _stop_at_once(number: int, _frame: object) -> None:
    os.write(2, b"Stopped.\n")
    os._exit(128 + number)
