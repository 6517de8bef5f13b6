"""One thread that interrupts queries which run too long."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Interrupt = Callable[[], object]

_PATROL_SECONDS = 0.05


class Watchdog:
    """Its thread starts with the first query, and has ended when `stop` returns.

    The thread must not outlive its sandbox, or keep a cursor alive. DuckDB releases the GIL while it frees a
    cursor, and a daemon thread that asks for the GIL back while Python exits aborts the whole process.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._deadlines: dict[Interrupt, float] = {}
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._patrol, name="watchdog", daemon=True)
        self.stopped = False

    @contextmanager
    def watching(self, interrupt: Interrupt) -> Iterator[None]:
        """Around one query. `interrupt` is called, from another thread, until an overdue query has ended."""
        with self._changed:
            if self._thread.ident is None and not self.stopped:
                self._thread.start()
            self._deadlines[interrupt] = time.monotonic() + self._seconds
        try:
            yield
        finally:
            with self._changed:
                del self._deadlines[interrupt]

    def stop(self) -> None:
        """Interrupt all that runs, and wait for it to end. A watched query should check `stopped` first."""
        with self._changed:
            self.stopped = True
            self._changed.notify_all()
            while self._deadlines:
                self._interrupt_overdue(float("inf"))
                self._changed.wait(_PATROL_SECONDS)
        if self._thread.ident is not None:
            self._thread.join()

    def _patrol(self) -> None:
        with self._changed:
            while not self.stopped:
                self._interrupt_overdue(time.monotonic())
                self._changed.wait(_PATROL_SECONDS)

    def _interrupt_overdue(self, now: float) -> None:
        # An interrupt that comes just before a query starts is lost, so it is repeated.
        for interrupt, deadline in self._deadlines.items():
            if deadline <= now:
                interrupt()
