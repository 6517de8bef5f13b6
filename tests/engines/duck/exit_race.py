"""A program that closes a database and exits with status 1, with its threads timed at their worst.

If a daemon thread frees the cursor of an ended worker, it does so after the close, and the main thread gets
the GIL that DuckDB releases meanwhile. A busy machine does the same by chance.
"""

import ctypes
import sys
import threading
import time
import weakref
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import duckdb

from contract_court.engines.duck.database import Database
from contract_court.engines.protocol import SandboxConfig


class SlowExit:
    def __del__(self, sleep=time.sleep):
        sleep(0.2)


def wait_for_the_close(_):
    if threading.current_thread().daemon:
        closed.wait(1)
    freeing.set()


def work():
    # The later callback runs first. The other keeps the GIL until the main thread has asked for it.
    keep_the_gil = partial(next, map(ctypes.PyDLL(None).usleep, [300_000]))
    callbacks.extend(weakref.ref(database.cursor, each) for each in (keep_the_gil, wait_for_the_close))
    with suppress(duckdb.InterruptException):
        database.run("SELECT count(*) FROM range(100000000000)")


sys.modules["slow_exit"] = SlowExit()
database = Database(SandboxConfig(datetime.now(UTC), query_seconds=0.01))
callbacks, closed, freeing = [], threading.Event(), threading.Event()
worker = threading.Thread(target=work)
worker.start()
worker.join()
database.close()
sys.setswitchinterval(0.1)
closed.set()
freeing.wait(10)
sys.exit(1)
