"""Writes that a kill, a full disk or a second process cannot leave half done."""

import os
import re
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import lock_descriptor

from contract_court.errors import CourtError

LOCK_SECONDS = 120.0
_DRAFT = re.compile(r"\.court-(\d{1,9})-[0-9a-f]+\.tmp(\.wal)?")
_ABANDONED_SECONDS = 24 * 3600
_WINDOWS = sys.platform == "win32"
_held: set[tuple[int, Path]] = set()


def write_atomic(path: Path, data: str | bytes) -> None:
    """Afterwards `path` holds all of `data`, or else what it held before. Text is written as UTF-8."""
    with replacing(path) as draft:
        draft.write_bytes(data.encode() if isinstance(data, str) else data)


def keep_out_of_git(folder: Path) -> None:
    """Make the folder if need be. A .gitignore that is there already is the user's, and stays."""
    if not (folder / ".gitignore").exists():
        write_atomic(folder / ".gitignore", "*\n")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A fresh name beside `path`. What is written there takes its place if the block ends well."""
    draft = path.with_name(f".court-{os.getpid()}-{os.urandom(6).hex()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        remove_leftovers(path.parent)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(path, draft)
        draft.replace(path)
    except OSError as error:
        raise CourtError(
            f"The file could not be written, and is as it was: {error.strerror or error}",
            file=path,
            remedy="Check the free space and the folder's permissions, then run the command again.",
        ) from error
    finally:
        with suppress(OSError):
            draft.unlink()
    # The rename itself survives a power cut only once the folder is flushed; not every system can.
    if not _WINDOWS:
        with suppress(OSError), _opened(path.parent) as folder:
            os.fsync(folder)


def remove_leftovers(folder: Path) -> None:
    """Delete the drafts of writers that were killed."""
    for entry in folder.glob(".court-*.tmp*"):
        if named := _DRAFT.fullmatch(entry.name):
            with suppress(OSError):
                if _has_ended(int(named[1])) or time.time() - entry.stat().st_mtime > _ABANDONED_SECONDS:
                    entry.unlink()


@contextmanager
def locked(folder: Path, seconds: float = LOCK_SECONDS) -> Iterator[None]:
    """Keep other threads and processes out of a folder, which is made if need be. Locks may nest.

    The system releases the lock when its process ends, so a kill leaves none behind.
    """
    key = (threading.get_ident(), folder.resolve())
    if key in _held:
        yield
        return
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            _wait_for_lock(stack.enter_context(_opened(folder)), folder, seconds)
        except OSError as error:
            raise CourtError(
                f"The folder cannot be locked for writing: {error.strerror}",
                file=folder,
                remedy="Check its path and permissions.",
            ) from error
        _held.add(key)
        stack.callback(_held.discard, key)
        remove_leftovers(folder)
        yield


def _wait_for_lock(descriptor: int, folder: Path, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not lock_descriptor(descriptor, blocking=False):
        if time.monotonic() >= deadline:
            raise CourtError(
                f"Another run has been writing here for {seconds:g} seconds",
                file=folder,
                remedy="Let it finish, then run the command again.",
            )
        time.sleep(0.02)


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    """The folder itself, so that no lock file turns up among the contracts in git. Windows needs a file."""
    descriptor = (
        os.open(folder / ".court.lock", os.O_RDWR | os.O_CREAT) if _WINDOWS else os.open(folder, os.O_RDONLY)
    )
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _has_ended(pid: int) -> bool:
    if _WINDOWS:
        return False  # There signal 0 would interrupt the process, so only age tells.
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
