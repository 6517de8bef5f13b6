"""One thread that interrupts queries which run too long."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

_PATROL_SECONDS = 0.05


class Watchdog:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._deadlines: dict[duckdb.DuckDBPyConnection, float] = {}
        self._changed = threading.Condition()
        self._stopped = False
        threading.Thread(target=self._patrol, daemon=True).start()

    @contextmanager
    def watching(self, cursor: duckdb.DuckDBPyConnection) -> Iterator[None]:
        with self._changed:
            if self._stopped:
                raise duckdb.InterruptException("The sandbox is closing")
            self._deadlines[cursor] = time.monotonic() + self._seconds
        try:
            yield
        finally:
            with self._changed:
                del self._deadlines[cursor]

    def stop(self) -> None:
        """Interrupt all that runs, wait for it to end, and let nothing more begin."""
        with self._changed:
            self._stopped = True
            self._changed.notify_all()
            while self._deadlines:
                self._interrupt(float("inf"))

    def _patrol(self) -> None:
        with self._changed:
            while not self._stopped:
                self._interrupt(time.monotonic())

    def _interrupt(self, now: float) -> None:
        # An interrupt that comes just before a query starts is lost, so it is repeated.
        for cursor, deadline in self._deadlines.items():
            if deadline <= now:
                cursor.interrupt()
        self._changed.wait(_PATROL_SECONDS)
