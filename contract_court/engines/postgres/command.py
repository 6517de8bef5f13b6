"""A program of the user's, run with a scratch database as the only one that it is told of."""

import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlencode

from psycopg.conninfo import conninfo_to_dict

from contract_court.engines.postgres.database import QueryTimeoutError, ScratchDatabase

_ABOUT_A_DATABASE = re.compile(
    r"^(PG|DBT_|CONTRACT_COURT_|FLYWAY_(URL|USER|PASSWORD)|LIQUIBASE_COMMAND_(URL|USERNAME|PASSWORD))"
    r"|(^|_)(DB|PG|DATABASE|DATASOURCE|POSTGRES(QL)?)(_|$)|DBSTRING",
    re.IGNORECASE,
)
_AN_ADDRESS = re.compile(r"\b(postgres(ql)?|postgis|pgsql|psql)(\+\w+)?://|\bdbname\s*=", re.IGNORECASE)
_VARIABLES = {
    "host": "PGHOST",
    "hostaddr": "PGHOSTADDR",
    "port": "PGPORT",
    "user": "PGUSER",
    "password": "PGPASSWORD",
    "dbname": "PGDATABASE",
    "sslmode": "PGSSLMODE",
    "sslrootcert": "PGSSLROOTCERT",
}
_KEPT_BYTES = 1 << 16


@dataclass(frozen=True)
class Finished:
    """`output` is the end of what the program wrote, on both streams."""

    status: int
    output: str


def run_program(database: ScratchDatabase, words: Sequence[str], folder: Path, search_path: str) -> Finished:
    """Raises QueryTimeoutError after `query_seconds`, and OSError if it can't start. Its children end too."""
    parts = {key: str(value) for key, value in conninfo_to_dict(database.conninfo).items()}
    environment = _without_databases(os.environ) | _pointing_at(parts, search_path)
    with tempfile.TemporaryFile() as output:
        with subprocess.Popen(
            words,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        ) as process:
            try:
                status = process.wait(database.site.config.query_seconds)
            except subprocess.TimeoutExpired:
                raise QueryTimeoutError from None
            finally:
                _end(process)
        output.seek(max(output.tell() - _KEPT_BYTES, 0))
        return Finished(status, output.read().decode(errors="replace").replace(parts["password"], "***"))


def _end(process: "subprocess.Popen[bytes]") -> None:
    if hasattr(os, "killpg"):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()


def _without_databases(environment: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in environment.items()
        if not _ABOUT_A_DATABASE.search(name) and not _AN_ADDRESS.search(value)
    }


def _pointing_at(parts: Mapping[str, str], search_path: str) -> dict[str, str]:
    path = search_path.replace("\\", "\\\\").replace(" ", "\\ ")
    return {
        **{variable: parts[key] for key, variable in _VARIABLES.items() if key in parts},
        "DATABASE_URL": _url(parts),
        "PGPASSFILE": os.devnull,
        "PGSERVICEFILE": os.devnull,
        # No other server has this role, so it refuses a tool that goes there by an address of its own.
        "PGOPTIONS": f"-c role={parts['user']} -c search_path={path} -c synchronize_seqscans=off",
    }


def _url(parts: Mapping[str, str]) -> str:
    query = {key: parts[key] for key in ("sslmode", "sslrootcert") if key in parts}
    host, port = parts.get("host") or parts.get("hostaddr", ""), parts.get("port", "5432")
    if not host or host.startswith("/"):
        place, query = "", {"host": host, "port": port, **query}
    else:
        place = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    address = f"postgresql://{parts['user']}:{parts['password']}@{place}/{quote(parts['dbname'])}"
    return f"{address}?{urlencode(query, quote_via=quote, safe='/')}".removesuffix("?")
