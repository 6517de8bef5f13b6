"""A dbt project as the rest of the code sees it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from contract_court.blind_spots import BlindSpotKind
from contract_court.engines.protocol import ExternalTable
from contract_court.errors import CourtError
from contract_court.sql.relations import Relation

Introspection = Literal["none", "columns", "values"]


class Build(StrEnum):
    """How a model's table comes about."""

    SQL = "sql"
    INCREMENTAL = "incremental"
    SNAPSHOT = "snapshot"
    DBT = "dbt"


@dataclass(frozen=True)
class Model:
    """A model or a snapshot.

    `name` is unique in the project. `sql` builds the model in full and reads only `inputs`: ephemeral
    parents are inlined, and relations named without `ref` are included. `parents` are dbt's own edges.
    `obstacle` says why the SQL cannot stand in for dbt, and what to do. `introspects` says what the
    model's macros look at while it compiles, and `macro` names one that does. `package` is empty for the
    project's own models; otherwise `path` is relative to that package.

    `is_entangled` marks an obstacle that lies outside the model, which dbt can't settle by building it
    alone. `--with-dbt` sets `by_dbt`, and keeps in `frozen_sql` what still serves outside a change's reach.
    """

    id: str
    name: str
    relation: Relation
    sql: str
    inputs: tuple[Relation, ...]
    parents: tuple[str, ...] = ()
    materialized: str = "table"
    path: str = ""
    raw_sql: str = ""
    is_report: bool = False
    team: str = ""
    meta: Mapping[str, Any] = field(default_factory=dict)
    obstacle: str = ""
    obstacle_kind: BlindSpotKind = BlindSpotKind.UNRUNNABLE_MODEL
    introspects: Introspection = "none"
    macro: str = ""
    notes: tuple[str, ...] = ()
    enforced_types: Mapping[str, str] = field(default_factory=dict)
    package: str = ""
    has_data_hooks: bool = False
    is_entangled: bool = False
    by_dbt: bool = False
    frozen_sql: str = ""

    @property
    def build(self) -> Build:
        if self.by_dbt:
            return Build.DBT
        return Build(self.materialized) if self.stores_history else Build.SQL

    @property
    def stores_history(self) -> bool:
        """Whether dbt's next run adds to a table that it has stored."""
        return self.materialized in (Build.INCREMENTAL, Build.SNAPSHOT)


@dataclass(frozen=True)
class SourceTable:
    """A dbt source or seed."""

    id: str
    relation: Relation
    owner: str = ""
    meta: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class DataTest:
    """A compiled dbt test. It fails when its query returns a row."""

    id: str
    name: str
    sql: str
    inputs: tuple[Relation, ...]


@dataclass(frozen=True)
class Exposure:
    """`models` are ids."""

    name: str
    team: str
    models: tuple[str, ...]
    meta: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Project:
    """`models` are keyed by id, each after those that it reads. `source` is the profile's, if usable.

    `source_problem` says why it is not, for a run that has no other source to raise.
    `preamble` holds the macros that `on-run-start` and `sql_header` create, as SQL.
    `table_ids` has every source and seed; `sources` has one of those that share a table.
    """

    name: str
    root: Path
    manifest: Path
    dialect: str
    database: str
    schema: str
    models: Mapping[str, Model]
    sources: tuple[SourceTable, ...] = ()
    tests: tuple[DataTest, ...] = ()
    uncompiled_tests: int = 0
    exposures: tuple[Exposure, ...] = ()
    source: str | None = field(default=None, repr=False)
    settings: Mapping[str, str] = field(default_factory=dict)
    attachments: Mapping[str, Path] = field(default_factory=dict)
    external: Mapping[Relation, ExternalTable] = field(default_factory=dict)
    seeds: Mapping[Relation, ExternalTable] = field(default_factory=dict)
    preamble: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    source_problem: CourtError | None = field(default=None, compare=False)
    target: str = ""
    table_ids: Mapping[str, Relation] = field(default_factory=dict)

    @cached_property
    def producers(self) -> Mapping[Relation, Model]:
        return {model.relation: model for model in self.models.values()}

    def downstream(self, relations: Iterable[Relation]) -> list[Model]:
        """The models that read any of these relations, directly or not, in build order."""
        reached = set(relations)
        found = []
        for model in self.models.values():
            if not reached.isdisjoint(model.inputs):
                reached.add(model.relation)
                found.append(model)
        return found
