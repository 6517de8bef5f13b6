"""What the simulation and the dbt process say to each other."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from contract_court.engines.protocol import Failure
from contract_court.sql.relations import Column, Relation

RESULT = "result"

_CAUSE = re.compile(r"^\s*([\w. ]*(?:Error|Exception): .*)", re.MULTILINE)
_OUT_OF_REACH = re.compile(
    r"Permission ?Error|ModuleNotFoundError|HTTP ?Error|ConnectionError|INTERNAL Error"
)
_EXHAUSTED = re.compile(
    r"Out of Memory|MemoryError|IO Error|FATAL Error|INTERRUPT Error|TimeoutError|\[Errno \d+\]|No space left"
)


@dataclass(frozen=True)
class Setup:
    """`relations` says, by dbt's id, where each node's table is. `shells` are tables to make without rows,
    so that a macro which asks whether a table exists gets the answer that it would get in the source.
    `dbt` is the setting of that name. `parse_record` is the user's own parse, where it can be used again.
    """

    root: Path
    target: str
    database: str
    schema: str
    instant: datetime
    relations: Mapping[str, Relation]
    shells: Mapping[Relation, tuple[Column, ...]] = field(default_factory=dict)
    settings: Mapping[str, str] = field(default_factory=dict)
    preamble: tuple[str, ...] = ()
    variables: str = "{}"
    dbt: str | None = None
    parse_record: Path | None = None


@dataclass(frozen=True)
class Order:
    """Build one model into `file`. That and the `inputs` are DuckDB files, each with one table named RESULT.

    `absent` are inputs that don't exist in this pass. If the model's own table is among the inputs, that is
    what dbt has stored, and dbt takes its ordinary step on it in place of a full build.
    """

    model_id: str
    with_hooks: bool
    inputs: Mapping[Relation, Path]
    absent: tuple[Relation, ...]
    file: Path


def failure_of(message: str) -> Failure:
    """dbt's word on a failed model. Only what the model itself did wrong may count as broken."""
    # dbt wraps an error in the model's name and path, and a Python model's in a traceback too.
    causes = _CAUSE.findall(message)
    cause = causes[-1] if causes else " ".join(message.split())
    if _OUT_OF_REACH.search(message):
        return Failure("unsupported", cause)
    return Failure("limit" if _EXHAUSTED.search(message) else "error", cause)
