"""Private temporary folders that a later run clears away if their owner was killed."""

import os
import shutil
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import lock_descriptor

_PREFIX = "contract-court-scratch-"


def _claim(folder: Path) -> int | None:
    """Lock the folder until the descriptor is closed or the process ends. None if that can't be done."""
    with suppress(OSError), ExitStack() as stack:
        if folder.is_dir() and not folder.is_symlink():
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            if lock_descriptor(descriptor, blocking=False):
                return os.dup(descriptor)
    return None


class Scratch:
    """A temporary folder at `path`, which `close` deletes."""

    def __init__(self) -> None:
        for leftover in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
            if (claim := _claim(leftover)) is not None:
                shutil.rmtree(leftover, ignore_errors=True)
                os.close(claim)
        # It gets the name that others look for only once it is locked.
        fresh = Path(tempfile.mkdtemp(prefix="new-")).resolve()
        self._claim = _claim(fresh)
        self.path = fresh.rename(fresh.with_name(_PREFIX + fresh.name))

    def close(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        if self._claim is not None:
            os.close(self._claim)
            self._claim = None
