"""The Python that the user's dbt runs on."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from contract_court.errors import CourtError

_SHEBANG = re.compile(rb"#!(/\S*/python[\d.]*)(?: -\w+)*\r?\n")
_REPORTED = re.compile(r"python path: ([^\x1b\r\n]+)")
_NAME_IT = "Set dbt in court.yml to a dbt Core that has dbt-duckdb, or run without --with-dbt."
_SECONDS = 120


def dbt_python(setting: str | None, root: Path) -> str:
    """`setting` is a name on PATH, a path from the project's folder, or a command such as `uv run dbt`.

    Without one it is the `dbt` on PATH, or else the one that is installed with Contract Court.
    """
    if not setting and not shutil.which("dbt"):
        return sys.executable
    command = _command(setting or "dbt", root)
    if len(command) == 1:
        with Path(command[0]).open("rb") as program:
            if found := _SHEBANG.match(program.read(1024)):
                return os.fsdecode(found[1])
    return _reported_by(command, root)


def _command(setting: str, root: Path) -> list[str]:
    def program(name: str) -> str | None:
        found = shutil.which(root / os.path.expanduser(name) if "/" in name else name)  # noqa: PTH111
        return str(Path(found).absolute()) if found else None

    if whole := program(setting):
        return [whole]
    try:
        name, *arguments = shlex.split(setting)
    except ValueError:
        name, arguments = setting, []
    if found := program(name):
        return [found, *arguments]
    raise CourtError(f"The dbt setting names {setting!r}, and there is no such program", remedy=_NAME_IT)


def _reported_by(command: list[str], root: Path) -> str:
    """A shim hides the interpreter. Given no profile, `dbt debug` names it and connects nowhere."""
    with tempfile.TemporaryDirectory() as empty:
        places = (f"--{name}={empty}" for name in ("profiles-dir", "project-dir", "log-path"))
        try:
            done = subprocess.run(
                [*command, "debug", *places, "--no-quiet", "--log-format=text", "--log-level=info"],
                cwd=root,
                env={**os.environ, "DO_NOT_TRACK": "1"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_SECONDS,
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise CourtError(f"{shlex.join(command)} cannot be run: {error}", remedy=_NAME_IT) from error
    if (found := _REPORTED.search(done.stdout)) and shutil.which(found[1].strip()):
        return found[1].strip()
    raise CourtError(f"{shlex.join(command)} does not run on a Python of this machine", remedy=_NAME_IT)
