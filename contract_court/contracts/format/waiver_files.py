"""Waivers in the contracts folder. Like a contract, a waiver's file is never written again."""

import hashlib
import re
from dataclasses import replace
from itertools import count
from pathlib import Path

from contract_court import limits
from contract_court.contracts.format.digests import digest_of, plain
from contract_court.contracts.format.waiver import Waiver
from contract_court.contracts.format.yaml_text import parse_document, to_yaml
from contract_court.errors import CourtError
from contract_court.files.atomic import locked, write_atomic

_LINE_END = re.compile(rb"\r\0?\n")  # UTF-16 has a NUL between the two.
_HEADER = (
    "# The gate ignores an edited waiver. `rule --waive` writes another; to revoke this one, delete it.\n"
)


def is_waiver_file(path: Path) -> bool:
    return path.name.lower().endswith((".waiver.yml", ".waiver.yaml"))


def content_digest(path: Path) -> str | None:
    """The digest of a file, in which line ends don't count. None if it won't open.

    It is taken from the bytes: a file that isn't text can be waived too, and no guess at an encoding may
    move a digest that users have stored.
    """
    digest = hashlib.sha256()
    try:
        with path.open("rb") as file:
            for line in file:
                digest.update(_LINE_END.sub(b"\n", line))
    except OSError:
        return None
    return f"sha256:{digest.hexdigest()}"


def sealed_waiver(waiver: Waiver) -> Waiver:
    """The waiver with its digest set."""
    return replace(waiver, digest=digest_of(replace(waiver, digest="")))


def parse_waiver(text: str, origin: str) -> Waiver:
    """Raises `CourtError` if the text is no waiver, or was edited."""
    waiver = parse_document(Waiver, "waiver", text, origin)
    if sealed_waiver(waiver) != waiver:
        raise CourtError("It was edited after it was given", file=origin, remedy="Restore it from git.")
    return waiver


def write_waiver(folder: Path, waiver: Waiver) -> Path:
    """Write a sealed waiver under the first free name."""
    text = f"{_HEADER}format: {waiver.format}\n{to_yaml(plain(waiver))}"
    if len(text.encode()) > limits.YAML_BYTES:
        raise CourtError("The waiver would be too large to read back", remedy="Split the migration.")
    with locked(folder):
        names = (folder / f"{waiver.change}.v{number}.waiver.yml" for number in count(1))
        path = next(path for path in names if not path.exists())
        write_atomic(path, text)
    return path
