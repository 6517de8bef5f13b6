"""Standard output for results; standard error for progress."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

from contract_court.reporting.blocks import Block
from contract_court.reporting.printable import printable
from contract_court.reporting.terminal import to_text

WIDEST = 120


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def wants_colour() -> bool:
    return is_terminal(sys.stdout) and not os.environ.get("NO_COLOR")


def width() -> int:
    return min(shutil.get_terminal_size().columns, WIDEST) if sys.stdout.isatty() else WIDEST


def show(blocks: Sequence[Block]) -> None:
    write(to_text(blocks, colour=wants_colour(), width=width()))


def write(text: str, *, utf8: bool = False) -> None:
    """Text for a person follows the terminal's encoding; a document is UTF-8 wherever it is sent."""
    try:
        if utf8:
            sys.stdout.flush()
            sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
        else:
            sys.stdout.write(text)
        sys.stdout.flush()
    except BrokenPipeError:
        # A reader such as `head` has had enough. The exit status must still tell the verdict.
        _discard_output()
    except OSError as error:
        _discard_output()
        raise OSError(error.errno, error.strerror, "standard output") from error


def _discard_output() -> None:
    """Python flushes again as it exits, and would replace the exit status if that failed."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Gives a function that says what is happening, on one line of a terminal and nowhere else."""
    if not is_terminal(sys.stderr):
        yield lambda _step: None
        return

    from rich.console import Console
    from rich.text import Text

    console = Console(stderr=True)
    spinner = "dots" if console.encoding.startswith("utf") else "line"
    with console.status("Starting", spinner=spinner) as status:
        yield lambda step: status.update(Text(printable(step), no_wrap=True, overflow="crop"))
