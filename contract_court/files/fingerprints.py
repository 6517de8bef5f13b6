"""Digests that change when a file does. A file that can't be read has one too."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path


def digest(parts: Iterable[object]) -> str:
    return hashlib.sha256(repr(list(parts)).encode(errors="backslashreplace")).hexdigest()[:16]


def of_content(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        # The run that is launched for it will say what is wrong.
        return f"unreadable: {error.errno}"


def of_last_write(path: Path | str) -> tuple[int, int] | None:
    """Unlike the content, this shows an edit that has since been undone, and opens nothing."""
    try:
        status = os.stat(path)  # noqa: PTH116 - there may be thousands, every few seconds
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


def of_code(path: Path) -> object:
    """The last write of a file, or of each SQL and Python file in a folder."""
    if not path.is_dir():
        return of_last_write(path)
    files = (f"{parent}{os.sep}{name}" for parent, _, names in os.walk(path) for name in names)
    return [(file, of_last_write(file)) for file in sorted(files) if file.endswith((".sql", ".py"))]
