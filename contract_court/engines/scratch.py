"""Private temporary folders that a later run clears away if their owner was killed."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

_PREFIX = "contract-court-scratch-"

if sys.platform == "win32":

    def _claim(folder: Path) -> int | None:
        return None

else:
    import fcntl

    def _claim(folder: Path) -> int | None:
        """Lock the folder until the descriptor is closed or the process ends; None if it is taken."""
        try:
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        except OSError:
            return None
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            os.close(descriptor)
            return None
        return descriptor


class Scratch:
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
