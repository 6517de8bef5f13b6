"""Long work, in threads of the server, so that it goes on whatever the browser does."""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from contract_court.errors import CourtError

_MOST_KEPT = 200
_RETRY_SECONDS = 60
_log = logging.getLogger(__name__)


class Queue(Enum):
    """Each has one thread, so a signature never waits for a sweep or for a hundred other changes."""

    BOARD = auto()
    CASE = auto()
    DECISION = auto()
    TRIAL = auto()
    SWEEP = auto()


class _Stopped(BaseException):
    """Unwinds a job as Ctrl-C would, so that its sandbox is cleaned up."""


@dataclass(eq=False)
class Job:
    """`about` is what its page needs to know of the request that started it."""

    about: Any = None
    id: str = field(default_factory=lambda: secrets.token_urlsafe(12))
    step: str = ""
    detail: str = ""
    result: Any = None
    error: Exception | None = None
    ended: threading.Event = field(default_factory=threading.Event)
    ended_at: float = 0
    is_superseded: bool = False
    is_stopped: bool = False

    @property
    def is_running(self) -> bool:
        return not self.ended.is_set()

    @property
    def progress(self) -> str:
        return ": ".join(filter(None, (self.step, self.detail)))

    def say(self, detail: str) -> None:
        if self.is_stopped:
            raise _Stopped
        self.detail = detail


class Jobs:
    def __init__(self) -> None:
        self._threads = {queue: ThreadPoolExecutor(1, f"court-{queue.name.lower()}") for queue in Queue}
        self._jobs: dict[tuple[Queue, Hashable], Job] = {}
        self._lock = threading.RLock()

    def once(self, queue: Queue, key: Hashable, work: Callable[[Job], object], about: object = None) -> Job:
        """The job that has this key, which is started if there is none, or if it failed a while ago."""
        with self._lock:
            job = self._jobs.get((queue, key))
            if job and not (job.error and time.monotonic() - job.ended_at > _RETRY_SECONDS):
                return job
            ended = [each for each, job in self._jobs.items() if not job.is_running]
            for each in ended[:-_MOST_KEPT]:
                del self._jobs[each]
            job = self._jobs[queue, key] = Job(about)
            self._threads[queue].submit(_run, job, work)
            return job

    def again(self, queue: Queue, key: Hashable, work: Callable[[Job], object]) -> Job:
        """As `once`, for work whose result is wanted anew: a job that has ended well doesn't count."""
        with self._lock:
            job = self._jobs.get((queue, key))
            if job and not job.is_running and not job.error:
                del self._jobs[queue, key]
            return self.once(queue, key, work)

    def of(self, queue: Queue) -> list[Job]:
        """Oldest first."""
        with self._lock:
            return [job for (its_queue, _), job in self._jobs.items() if its_queue is queue]

    def find(self, id_: str) -> Job | None:
        with self._lock:
            return next((job for job in self._jobs.values() if job.id == id_), None)

    def close(self) -> None:
        """Stop each job at its next stage. A decision that was taken is carried out."""
        for queue in set(Queue) - {Queue.DECISION}:
            for job in self.of(queue):
                job.is_stopped = True
        for queue, threads in self._threads.items():
            threads.shutdown(cancel_futures=queue is not Queue.DECISION)


def _run(job: Job, work: Callable[[Job], object]) -> None:
    job.detail = "Reading the project"
    try:
        job.result = work(job)
    except _Stopped:
        pass
    except Exception as error:  # noqa: BLE001 - its page shows it
        if not isinstance(error, CourtError | OSError):
            _log.exception("A job of the app failed")
        job.ended_at = time.monotonic()
        # The traceback would keep the job's project and sandbox in memory.
        job.error = error.with_traceback(None)
    finally:
        job.ended.set()
