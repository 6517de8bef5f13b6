"""Throwaway PostgreSQL servers, which listen only on a socket in a private folder."""

import os
import pwd
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import which
from tempfile import TemporaryDirectory
from typing import Any

USER = "trial"
_SETTINGS = ("listen_addresses=", "fsync=off", "full_page_writes=off", "autovacuum=off", "jit=off")


def _programs() -> Path:
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [which("initdb")]
    if found[-1] is None:
        raise SystemExit("PostgreSQL's programs were not found. Install them, or pass --warehouse duckdb.")
    return Path(found[-1]).resolve().parent


@contextmanager
def postgres_server() -> Iterator[str]:
    """The folder of its socket. The server is a child of this process, so its CPU time is counted."""
    programs = _programs()
    with TemporaryDirectory(prefix="trial-") as home:
        options: dict[str, Any] = {"cwd": "/", "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(home, nobody.pw_uid, nobody.pw_gid)
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        data = ["-D", f"{home}/data"]
        create = ["-U", USER, "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run([programs / "initdb", *data, *create], check=True, **options)
        command = [programs / "postgres", *data, "-k", home, *(f"--{each}" for each in _SETTINGS)]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, **options) as server:
            try:
                while subprocess.run([programs / "pg_isready", "-q", "-h", home], check=False).returncode:
                    if server.poll() is not None:
                        raise SystemExit("PostgreSQL did not start. Point TMPDIR at a short path.")
                    time.sleep(0.05)
                yield home
            finally:
                server.send_signal(signal.SIGINT)
