"""Importing modules while the engine works, which it does without holding Python's lock."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from threading import Thread


@contextmanager
def preloading(modules: Sequence[str]) -> Iterator[None]:
    """Import the modules beside the block, and wait for them at its end.

    The block should import none of them itself: two threads in one package may find it half loaded.
    """
    missing = [name for name in modules if name not in sys.modules]
    if not missing:
        yield
        return
    # The block asks for the lock back after each query, and by default would wait 5 ms each time.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(0.0002)
    thread = Thread(target=lambda: [import_module(name) for name in missing])
    thread.start()
    try:
        yield
    finally:
        sys.setswitchinterval(interval)
        thread.join()
