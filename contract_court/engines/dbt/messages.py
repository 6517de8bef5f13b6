"""What the simulation and the dbt process say to each other."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from contract_court.engines.relations import Column, Relation

RESULT = "result"


@dataclass(frozen=True)
class Setup:
    """`relations` says, by dbt's id, where each node's table is. `shells` are tables to make without rows,
    so that a macro which asks whether a table exists gets the answer that it would get in the source.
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


@dataclass(frozen=True)
class Order:
    """Build one model. `file` is a DuckDB file with the nth input in the table named n.

    It is replaced by one with the RESULT. `absent` are inputs that don't exist in this pass.
    """

    model_id: str
    with_hooks: bool
    inputs: tuple[Relation, ...]
    absent: tuple[Relation, ...]
    file: Path
