"""A PostgreSQL server of this run's own, started from the machine's programs."""

import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import psycopg
from psycopg.conninfo import make_conninfo

from contract_court.engines.postgres.errors import PostgresUnavailableError
from contract_court.engines.scratch import Scratch

_USUAL_FOLDERS = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
    "Applications/Postgres.app/Contents/Versions/*/bin",
)
_ADMIN = "contract_court"
_PORT = 5432
_START_SECONDS = 60
_SETTINGS = {
    "listen_addresses": "",
    "port": _PORT,
    "autovacuum": "off",
    "fsync": "off",
    "full_page_writes": "off",
    "synchronous_commit": "off",
    "wal_level": "minimal",
    "wal_init_zero": "off",
    "max_wal_senders": 0,
    "max_locks_per_transaction": 1024,
    # Shared segments then lie in the data folder, and go with it.
    "dynamic_shared_memory_type": "mmap",
}
# The shell waits on a pipe from this process. However this one ends, the pipe closes and the server stops.
_SUPERVISOR = '"$@" </dev/null & server=$!; read -r _; kill -QUIT $server; wait $server; rm -rf "$PGDATA"'
_REMEDY = "Install PostgreSQL {} or later, or give a throwaway server as --scratch-url."


def find_program(name: str, least: int) -> Path:
    """The oldest copy of a PostgreSQL program that is of the major version `least` or later."""
    found = [file for folder in _USUAL_FOLDERS for file in Path("/").glob(f"{folder}/{name}")]
    # Debian's wrapper on the PATH only picks one of those, and is slow.
    if (on_path := shutil.which(name)) and Path(on_path).resolve().name == name:
        found.insert(0, Path(on_path).resolve())
    versions = {file: _major_version(file) for file in found}
    if fit := [file for file, major in versions.items() if major >= least]:
        return min(fit, key=versions.__getitem__)
    has = f"only that of PostgreSQL {max(versions.values())}" if versions else "none"
    remedy = f"Install the client programs of PostgreSQL {least} or later." if name == "pg_dump" else _REMEDY
    raise PostgresUnavailableError(
        f"A rehearsal needs the program `{name}` of PostgreSQL {least} or later, and this machine has {has}",
        remedy=remedy.format(least),
    )


def _major_version(program: Path) -> int:
    with suppress(OSError):
        said = subprocess.run([program, "--version"], capture_output=True, text=True, check=False).stdout
        if number := re.search(r"\d+", said):
            return int(number[0])
    return 0


@contextmanager
def private_server(least: int) -> Iterator[str]:
    """A superuser's connection string. The server listens only on a socket in a private folder."""
    if sys.platform == "win32":
        raise PostgresUnavailableError("A private server needs Unix sockets", remedy="Give --scratch-url.")
    postgres = find_program("postgres", least)
    password = secrets.token_hex(16)
    with closing(Scratch()) as scratch:
        home, log = scratch.path / "pg", scratch.path / "log"
        home.mkdir(mode=0o700)
        (home / "password").write_text(password)
        data = home / "data"
        environment = {"PATH": os.environ.get("PATH", os.defpath), "PGDATA": str(data), "LC_ALL": "C"}
        environment |= {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
        options: dict[str, Any] = {"cwd": "/", "env": environment, "stderr": subprocess.STDOUT}
        options |= _unprivileged(home)
        settings = {**_SETTINGS, "unix_socket_directories": f'"{home}"'}
        conninfo = make_conninfo(
            host=str(home), port=_PORT, user=_ADMIN, password=password, dbname="template1", sslmode="disable"
        )
        with log.open("ab") as output:
            create = ["-U", _ADMIN, "-A", "scram-sha-256", f"--pwfile={home / 'password'}", "-E", "UTF8"]
            initdb = [str(postgres.with_name("initdb")), *create, "--no-locale", "--no-sync"]
            if subprocess.run(initdb, stdout=output, check=False, **options).returncode:
                raise _not_started(log)
            command = ["/bin/sh", "-c", _SUPERVISOR, "sh", str(postgres)]
            command += [f"--{name}={value}" for name, value in settings.items()]
            with subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=output, start_new_session=True, **options
            ):
                with _first_connection(conninfo, log) as connection:
                    # The source's database may have this name, which a rehearsal then takes.
                    connection.execute("ALTER DATABASE postgres RENAME TO unused")
                yield conninfo


def _unprivileged(home: Path) -> dict[str, Any]:
    """PostgreSQL refuses to run as root, so there it runs as `nobody`, who is given the folder."""
    if os.geteuid() != 0:
        return {}
    import pwd

    nobody = pwd.getpwnam("nobody")
    home.parent.chmod(0o711)
    for path in (*home.iterdir(), home):
        os.chown(path, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _first_connection(conninfo: str, log: Path) -> psycopg.Connection[Any]:
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline:
        with suppress(psycopg.OperationalError):
            return psycopg.connect(conninfo, autocommit=True)
        if re.search(r"FATAL: ++(?!the database system is starting)", log.read_text(errors="replace")):
            break
        time.sleep(0.01)
    raise _not_started(log)


def _not_started(log: Path) -> PostgresUnavailableError:
    said = " ".join(log.read_text(errors="replace").strip().splitlines()[-4:])
    return PostgresUnavailableError(
        f"A private PostgreSQL server did not start: {said}",
        remedy="Point TMPDIR at a short path that every user can enter, or give --scratch-url.",
    )
